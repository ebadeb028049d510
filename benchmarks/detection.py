"""The floor detector against people's labels, synthetic truth and plain noise.

python benchmarks/detection.py
"""

import numpy as np
import pandas as pd
from common import DATA, Row, show
from scipy.optimize import linear_sum_assignment

import dunnock
from dunnock.arrays import BOX_COLUMNS
from dunnock.evaluation.matching import EventScores, box_iou, match_events
from dunnock.labels.reading import read_labels
from dunnock.model.joining import SongJoining
from dunnock.synth.aviary import soundscape
from dunnock.synth.voice import RATE


def nips4b_clips():
    """The labels of each clip without insects or amphibians. Settings were chosen on the even ones."""
    labels = pd.read_csv(DATA / "nips4b" / "labels.csv")
    clips = enumerate(labels.groupby("file"))
    return [(n % 2, file, rows) for n, (file, rows) in clips if not rows["kind"].isin(["insect", "amphibian"]).any()]


def event_scores(clips, method):
    counts = np.zeros(3, int)
    for _, file, rows in clips:
        true = rows[["start_s", "end_s"]].dropna().to_numpy()
        found = dunnock.segment(DATA / "nips4b" / file, method=method)[["start_s", "end_s"]].to_numpy()
        counts += len(match_events(true, found, min_iou=0.3)), len(true), len(found)
    return EventScores.from_counts(*counts)


def overlaps(true, found):
    """Each true box's IoU with the found box that it is paired with, one to one; 0 where it has none."""
    true, found = true[BOX_COLUMNS].to_numpy(), found[BOX_COLUMNS].to_numpy()
    iou = box_iou(true[:, None], found[None])
    paired = np.zeros(len(true))
    rows, columns = linear_sum_assignment(iou, maximize=True)
    paired[rows] = iou[rows, columns]
    return paired


def synthetic_iou(method, seeds):
    scenes = (soundscape(6, 20, snr_db=10, seed=seed) for seed in seeds)
    return np.concatenate([overlaps(truth, dunnock.segment(x, rate=RATE, method=method)) for x, truth in scenes]).mean()


def rows():
    clips = nips4b_clips()
    for name, part in (("half not used for settings", [clip for clip in clips if clip[0]]), ("all clips", clips)):
        floor, energy = event_scores(part, "floor"), event_scores(part, "energy")
        measured = f"{floor.f1:.3f} (precision {floor.precision:.2f}, recall {floor.recall:.2f})"
        yield Row(f"Event F1 on nips4b, {name}", measured, "≥ 0.60", f"energy {energy.f1:.2f}")
    floor, energy = (synthetic_iou(method, range(100, 120)) for method in ("floor", "energy"))
    yield Row("Mean box IoU, synthetic song at 10 dB", f"{floor:.3f}", "≥ 0.6", f"energy {energy:.2f}")

    folder = DATA / "formats" / "scikit-maad"
    truth, found = read_labels(folder / "spinetail.txt"), dunnock.segment(folder / "spinetail.wav")
    yield Row("Mean box IoU, spinetail.txt", f"{overlaps(truth, found).mean():.3f}")
    middle_s, middle_hz = (found[list(pair)].mean(axis=1) for pair in (BOX_COLUMNS[:2], BOX_COLUMNS[2:]))
    inside = [found[middle_s.between(a, b) & middle_hz.between(c, d)] for a, b, c, d in truth[BOX_COLUMNS].to_numpy()]
    hulls = pd.concat([SongJoining(60).join(part.assign(label="")) for part in inside])
    yield Row(
        "… around the syllables inside each of its boxes, which hold whole songs",
        f"{overlaps(truth, hulls).mean():.3f}",
    )

    noise = dunnock.segment(DATA / "noise")
    for path in sorted((DATA / "noise").iterdir()):
        yield Row(f"Boxes in {path.name}", str((noise["file"] == str(path)).sum()))


if __name__ == "__main__":
    show("The floor detector", list(rows()))
