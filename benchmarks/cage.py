"""Whether `cluster` sets apart what is not song, on the finches' recordings with a busy cage around each."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import soxr
from common import DATA, Row, show
from finches import manifest

from dunnock.audio.chunks import read_clip
from dunnock.audio.writing import write_wav
from dunnock.discover.cluster import cluster
from dunnock.labels.events import is_target
from dunnock.labels.reading import read_labels
from dunnock.synth import weather
from dunnock.synth.rng import Rng

AROUND_S = 4.0


def calls(truth, label, rate):
    for file, rows in truth[truth["label"] == label].groupby("file"):
        clip = read_clip(file)
        samples = soxr.resample(clip.samples, clip.rate, rate)
        yield from (samples[round(row.start_s * rate) : round(row.end_s * rate)] for row in rows.itertuples())


def caged(truth, others_calls, folder):
    """Each recording between stretches of its own quiet, with rustles and calls at random times, in song too."""
    for number, (file, rows) in enumerate(truth.groupby("file")):
        rng, clip = Rng(1, number), read_clip(file)
        blocks = clip.samples[: len(clip.samples) // 512 * 512].reshape(-1, 512)
        quiet = blocks[np.argsort(blocks.std(axis=1))[: len(blocks) // 10]]
        around = np.resize(quiet, round(AROUND_S * clip.rate))
        samples, level = np.r_[around, clip.samples, around], np.diff(clip.samples).std()
        for _ in range(len(rows) // 4):
            rustle = weather.disturbance(rng, round(rng.between(0.02, 0.3) * clip.rate), weather.rustle)
            sound = rustle if rng.chance(0.5) else others_calls[rng.integers(len(others_calls))]
            start = rng.integers(len(samples) - len(sound))
            if rng.chance(0.1) or not len(around) - len(sound) < start < len(samples) - len(around):
                samples[start : start + len(sound)] += sound * rng.between(0.1, 1) * level / np.diff(sound).std()
        write_wav(path := folder / f"{number}.wav", samples / np.abs(samples).max(), clip.rate)
        yield rows.assign(file=str(path), start_s=rows["start_s"] + AROUND_S, end_s=rows["end_s"] + AROUND_S)


def row(name, truth, caller, call):
    rate = read_clip(truth["file"].iloc[0]).rate
    with tempfile.TemporaryDirectory() as folder:
        truth = pd.concat(caged(truth, list(calls(caller, call, rate)), Path(folder).resolve()))
        found = cluster(folder)
    pairs = found.reset_index().merge(truth, on="file", suffixes=("", "_true"))
    is_song = found.index.isin(pairs.query("start_s < end_s_true and start_s_true < end_s")["index"])
    typed = is_target(found["label"])
    before, after, kept = 1 - is_song.mean(), 1 - is_song[typed].mean(), typed[is_song].mean()
    return Row(name, f"not song: {before:.1%} of boxes, {after:.1%} of those typed; {kept:.1%} of song is typed")


if __name__ == "__main__":
    zebra = read_labels(DATA / "zebra-finch" / "labels.csv")
    bird0, gy6or6 = (read_labels(manifest(bird, "test")) for bird in ("bird0", "gy6or6"))
    rows = [row("bird0", bird0, zebra, "g"), row("gy6or6", gy6or6, zebra, "g"), row("zebra finch", zebra, gy6or6, "d")]
    show("Clustering in a busy cage", rows)
