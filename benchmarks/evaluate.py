"""Whether `evaluate` can be believed: its intervals, its background control and its agreement with `analyze`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
import pandas as pd
import soxr
from common import DATA, Row, show
from finches import manifest

import dunnock
from dunnock.audio.chunks import read_clip
from dunnock.audio.finder import find_audio
from dunnock.evaluation.metrics import cautious_share, grouped_share, syllable_error_rate
from dunnock.evaluation.precision import wilson_interval
from dunnock.evaluation.run import evaluate_fully
from dunnock.evaluation.splits import cross_validation, recording_numbers
from dunnock.evaluation.tables.background import background_control
from dunnock.store.examples import gather_examples

DRAWS = 2000
SETS = ["germany", "puerto-rico", "nips4b", "finches", "sites"]
CODECS = [
    ("pcm_s16le", "wav", 8000, 128),
    ("libmp3lame", "mp3", 48_000, 128),  # At 44.1 kHz, av 19.2 fails to flush the encoder.
    ("libmp3lame", "mp3", 22_050, 32),
    ("aac", "aac", 44_100, 64),
    ("libopus", "opus", 48_000, 32),
]


def coverage(birds, accuracy, alike):
    """Birds with 10 to 100 syllables each, whose own accuracies scatter about the true one, less if more `alike`."""
    rng = np.random.default_rng(0)
    covered = np.zeros(3)
    for _ in range(DRAWS):
        bird = np.arange(birds).repeat(rng.integers(10, 101, birds))
        right = rng.random(len(bird)) < rng.beta(alike * accuracy, alike * (1 - accuracy), birds)[bird]
        intervals = [share(right, bird)[1:] for share in (grouped_share, cautious_share)]
        intervals.append(wilson_interval(right.sum(), len(right)))
        covered += [low <= accuracy <= high for low, high in intervals]
    ours, cautious, plain = covered / DRAWS
    check = f"Interval holds the truth: {birds} birds, {accuracy:.0%} right, α + β = {alike}"
    return Row(check, f"{ours:.1%}; cautious {cautious:.1%}", "95%", f"Wilson {plain:.1%}")


def background(name, target=""):
    control = background_control(cross_validation(gather_examples(DATA / name)))
    verdict = "gives it away" if control["gives_away"] else "weak clue" if control["above_chance"] else "no sign"
    measured = f"{control['accuracy']:.0%} ({control['low']:.0%} to {control['high']:.0%}), {verdict}"
    return Row(f"Background control, {name}", measured, target, f"chance {control['chance']:.0%}")


def copies():
    """Which of the real recordings are taken for one, and how many re-encodings of a sample of them are known."""
    files = [str(file) for file in find_audio([DATA / name for name in SETS])]
    joined = pd.Series(recording_numbers(files), files).duplicated(keep=False)
    yield Row(f"Taken for copies, of {len(files)}", ", ".join(Path(file).name for file in joined.index[joined]))
    sample = files[::25]
    for codec, suffix, rate, kbit in CODECS:
        with TemporaryDirectory() as folder:
            made = [f"{folder}/{number}.{suffix}" for number in range(len(sample))]
            for file, copy in zip(sample, made, strict=True):
                encode(read_clip(file), copy, codec, rate, kbit)
            originals, found = np.split(recording_numbers(sample + made), 2)
        yield Row(f"Copies known: {suffix}, {rate} Hz, {kbit} kbit/s", f"{(originals == found).sum()} of {len(sample)}")


def encode(clip, path, codec, rate, kbit):
    samples = soxr.resample(clip.samples, clip.rate, rate)
    frame = av.AudioFrame.from_ndarray(0.7 * samples[None] / np.abs(samples).max(), "flt", "mono")
    frame.sample_rate, frame.pts = rate, 0
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=rate, layout="mono", bit_rate=1000 * kbit)
        container.mux(stream.encode(frame) + stream.encode(None))


def agreement(bird):
    train, test = manifest(bird, "train"), manifest(bird, "test")
    result = evaluate_fully(train, test=test, recipe="syllables", fully_annotated=True, background=False)
    truth = pd.read_csv(test).sort_values("start_s")
    model = dunnock.train(train, recipe="syllables", fully_annotated=True)
    direct = syllable_error_rate(
        (list(rows["label"]), list(model.analyze(test.parent / file)["label"])) for file, rows in truth.groupby("file")
    )
    measured = result.summary["syllable_error_rate"].item()
    return Row(f"Syllable error rate, {bird}", f"{measured:.3%}", "equal", f"train, then analyze {direct:.3%}")


if __name__ == "__main__":
    rows = [coverage(birds, accuracy, alike) for birds in (4, 20) for alike in (20, 2) for accuracy in (0.7, 0.95)]
    rows += [
        background("nips4b", "gives it away"),
        background("puerto-rico"),
        background("germany"),
        agreement("bird0"),
        *copies(),
    ]
    show("Evaluation", rows)
