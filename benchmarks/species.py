"""The species recipe on close recordings: naming, saying `unknown`, and whole soundscapes.

python benchmarks/species.py [--recipe species|birdnet] [--no-peer] [SET ...]
"""

import argparse
import logging
from collections import Counter, defaultdict

import numpy as np
import soxr
from common import DATA, Row, show

from dunnock.audio.chunks import read_clip
from dunnock.audio.clip import Clip
from dunnock.audio.finder import find_audio
from dunnock.audio.reader import Reader
from dunnock.detect.base import own_boxes
from dunnock.evaluation.metrics import calibration_error
from dunnock.model.joining import SongJoining
from dunnock.model.predictions import DescribedChunk
from dunnock.parallel import map_threads
from dunnock.store.examples import gather_examples
from dunnock.training.recipes import get_recipe
from dunnock.training.run import fit_prepared, prepare

RATE = 44100
PAUSE_S = 3
NOISE_DB = -20  # the waterfall under the joined recordings, beside each one's own power
SETS = ("puerto-rico", "germany")


def listen(recipe, clip):
    """Described once, to be scored by every fold's model."""
    boxes = own_boxes(recipe.detector, clip)
    return boxes, recipe.description.describe(clip, boxes)


def listen_to_file(recipe, path):
    return Reader(lambda clip: listen(recipe, clip), recipe.detector.margin_s).read(path)[0]


def scores_of(model, heard):
    return [model.score(*chunk) for chunk in heard]


def noise_clips():
    for path in find_audio([DATA / "noise"]):
        clip = read_clip(path)
        size = 5 * clip.rate
        yield from (
            Clip(clip.samples[at : at + size], clip.rate) for at in range(0, len(clip.samples) - size + 1, size)
        )


def resampled(path):
    clip = read_clip(path)
    samples = soxr.resample(clip.samples, clip.rate, RATE)
    return samples / samples.std()


def joined(files):
    """The recordings at equal power with pauses between, over a waterfall; and where each starts."""
    parts = [np.r_[resampled(file), np.zeros(PAUSE_S * RATE, np.float32)] for file in files]
    samples = np.concatenate(parts)
    samples += np.resize(resampled(DATA / "noise" / "waterfall.mp3"), len(samples)) * np.float32(10 ** (NOISE_DB / 20))
    return samples * np.float32(0.01), np.cumsum([0] + [len(part) for part in parts[:-1]]) / RATE


def measure(name, recipe_name):
    examples = gather_examples(DATA / name)
    recipe, syllables, _ = prepare(get_recipe(recipe_name), examples)
    noise_files = find_audio([DATA / "noise"])
    files = [*examples["file"], *find_audio([DATA / "other-species"]), *noise_files]
    heard = dict(zip(files, map_threads(lambda file: listen_to_file(recipe, file), files), strict=True))
    clips = list(map_threads(lambda clip: [listen(recipe, clip)], noise_clips()))
    strangers = [heard[file] for file in files[len(examples) : -len(noise_files)]]
    found, false_songs = defaultdict(list), Counter()
    for _, test in examples.groupby("fold"):
        model, _ = fit_prepared(recipe, syllables.subset(~syllables.table["file"].isin(test["file"])), (), 0)

        def best(sounds, model=model):
            chances = np.array([model.recording_probabilities(scores_of(model, sound)) for sound in sounds])
            return np.array(model.classes)[chances.argmax(axis=1)], chances.max(axis=1)

        label, probability = best([heard[file] for file in test["file"]])
        found["right"] += list((label == test["label"]) & (probability > 0))
        found["probability"] += list(probability)
        found["named"] += list(probability >= model.recording_threshold)
        found["stranger probability"] += list(best(strangers)[1])
        found["stranger named"] += list(best(strangers)[1] >= model.recording_threshold)
        found["clip named"] += list(best(clips)[1] >= model.recording_threshold)
        for file in noise_files:
            guesses = [model.guess_heard(DescribedChunk(*chunk, np.ones(len(chunk[0]), bool))) for chunk in heard[file]]
            named = model.prediction_table(guesses, model.class_thresholds(None))
            false_songs[file.stem] += len(SongJoining().join(named.assign(file="")))

        samples, starts_s = joined(test["file"])
        songs = model.analyze(samples, rate=RATE, songs=True)
        within = np.searchsorted(starts_s, (songs["start_s"] + songs["end_s"]) / 2) - 1
        right = songs["label"].to_numpy() == test["label"].to_numpy()[within]
        found["song right"] += list(right)
        found["has song"] += list(np.isin(np.arange(len(test)), within[right]))
    return {key: np.array(values) for key, values in found.items()}, false_songs, examples["fold"].nunique()


def birdnet_accuracy(name):
    """Its own classifier, asked only about the set's species."""
    from birdnet_peer import recording_scores

    examples = gather_examples(DATA / name)
    scores = recording_scores(DATA / name, sorted(set(examples["label"]))).loc[examples["file"]]
    return f"{(scores.idxmax(axis=1).to_numpy() == examples['label']).mean():.1%}, knowing {scores.any().sum()} species"


def rows(name, recipe_name, peer):
    found, false_songs, folds = measure(name, recipe_name)
    right = found["right"]
    at_15 = found["probability"] > np.quantile(found["stranger probability"], 0.85)
    sources = ", ".join(f"{source} {count / folds:g}" for source, count in false_songs.items() if count)
    return [
        Row("Recordings named right, threshold 0", f"{right.mean():.1%}", peer=birdnet_accuracy(name) if peer else ""),
        Row("Named right at the default threshold", f"{(right & found['named']).mean():.1%}"),
        Row("… while other species get a name", f"{found['stranger named'].mean():.1%}", "≤ 15%"),
        Row("Named right at the threshold that names 15% of them", f"{(right & at_15).mean():.1%}"),
        Row("5 s clips of noise that get a name", f"{found['clip named'].mean():.1%}", "≤ 2%"),
        Row("False songs in all the noise, per model", f"{false_songs.total() / folds:g} ({sources or 'none'})", "0"),
        Row("Joined recordings: songs with the right label", f"{found['song right'].mean():.1%}", "≥ 80%"),
        Row("Joined recordings: with a right song", f"{found['has song'].mean():.1%}", "≥ 60%"),
        Row("Calibration error of identify", f"{calibration_error(found['probability'], right):.3f}", "≤ 0.08"),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--recipe", default="species")
    parser.add_argument("--no-peer", action="store_true", help="leave out BirdNET")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in options.sets:
        show(f"{options.recipe} on {name}", rows(name, options.recipe, not options.no_peer))
