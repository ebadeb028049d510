"""How often the interval for recall holds the true value, when the labels of real sets stand in for a reviewer.

Run: python benchmarks/recall.py
"""

import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, Row, show

import dunnock
from dunnock.review.folder import open_folder
from dunnock.review.precision import FAIR_QUEUE
from dunnock.review.queues import Queues, View
from dunnock.review.recall import MISSED_QUEUE, Tally, estimate_recall, survey_estimates
from dunnock.review.review import Review
from dunnock.review.stretches import Stretches
from dunnock.taxa.index import NameIndex

SONGS, STRETCHES, REVIEWS = 30, 60, 100
FEWEST_HOLDING = 5


class Truth:
    """One species in one survey, by the labels."""

    def __init__(self, survey, label, calls):
        self.label, self.stretches = label, Stretches(survey)
        self.rows = dict(zip(survey.files["file"], survey.files.index, strict=True))
        self.calls = calls.assign(row=calls["file"].map(self.rows))
        self.holding = set(self.stretches.under(self.calls)["stretch"])
        detections = pd.concat(survey.detection_batches()).query("label == @label")
        songs = survey.joining.numbers(detections)
        is_right = [self.overlaps(*song) for song in self.spans(detections, songs).itertuples(index=False)]
        self.detections = self.stretches.under(detections.assign(song=songs, right=np.array(is_right, bool)[songs]))
        found = set(self.detections["stretch"][self.detections["right"]])
        self.recall = len(found & self.holding) / len(self.holding)

    @staticmethod
    def spans(detections, songs):
        return detections.groupby(songs).agg({"file": "first", "start_s": "min", "end_s": "max"})

    def overlaps(self, file, start_s, end_s):
        calls = self.calls
        return bool(((calls["file"] == file) & (calls["start_s"] < end_s) & (calls["end_s"] > start_s)).any())

    def simulated(self, rng):
        """Yield the estimates of REVIEWS other random samples of the same strata."""
        rows = self.detections.assign(share=1 / self.detections.groupby("stretch")["song"].transform("size"))
        songs = rows.groupby("song").agg({"share": "sum", "right": "first"})
        doubtful, rest = self.stretches.strata(self.label)
        assert doubtful.size == len(doubtful.sample), "the whole stratum must be known"
        in_doubtful = len(self.holding & set(doubtful.sample))
        in_rest = len(self.holding - set(rows["stretch"])) - in_doubtful
        for _ in range(REVIEWS):
            drawn = rng.permutation(len(songs))[:SONGS]
            shares, is_right = songs["share"].to_numpy()[drawn], songs["right"].to_numpy(bool)[drawn]
            trials = shares.sum() ** 2 / (shares**2).sum() if len(drawn) else 0
            missed = []
            for size, holding in ((doubtful.size, in_doubtful), (rest.size, in_rest)):
                count = min(size, STRETCHES // 2)
                hits = rng.hypergeometric(holding, size - holding, count) if count else 0
                missed.append(Tally(size, count, hits, count))
            yield estimate_recall(
                Tally(rows["stretch"].nunique(), shares.sum(), shares[is_right].sum(), trials), missed
            )

    def review(self, review):
        """Decide the cards that the page would show."""
        queues = Queues(review)
        for queue, count in ((FAIR_QUEUE, SONGS), (MISSED_QUEUE, STRETCHES)):
            for number in queues.page(View(queue, self.label), 0, count).songs:
                song = review.songs[number]
                decide = review.accept if self.overlaps(song.file, *song.box[:2]) else review.reject
                decide(None, song=number, chosen_by=queue)


def coverage(name, model, folder):
    labels = pd.read_csv(DATA / name / "labels.csv").dropna(subset="start_s")
    labels["file"] = [str((DATA / name / file).resolve()) for file in labels["file"]]
    index = NameIndex(model.classes)
    labels["label"] = [next((model.classes[k] for k in index.find(label)), None) for label in labels["label"]]
    labels = labels.dropna(subset="label")
    species = {"species": sorted(set(labels["label"]))} if model.keeps_species else {}
    survey = dunnock.analyze(model, DATA / name, folder, **species)
    truths = [Truth(survey, label, calls) for label, calls in labels.groupby("label")]
    truths = [truth for truth in truths if len(truth.holding) >= FEWEST_HOLDING]
    rng, draws = np.random.default_rng(0), []
    for truth in truths:
        draws += [(truth.label, truth.recall, *estimate) for estimate in truth.simulated(rng)]
    draws = pd.DataFrame(draws, columns=["label", "true", "recall", "low", "high"]).dropna()
    held = draws["true"].between(draws["low"] - 1e-9, draws["high"] + 1e-9)
    review = Review(open_folder(folder))
    for truth in truths:
        truth.review(review)
    true = pd.Series({truth.label: truth.recall for truth in truths}, name="true")
    real = survey_estimates(dunnock.Survey(folder)).join(true, on="label").dropna(subset="recall")
    return (
        f"{held.mean():.1%} (worst species {held.groupby(draws['label']).mean().min():.0%}); "
        f"median width {(draws['high'] - draws['low']).median():.2f}; "
        f"mean error {(draws['recall'] - draws['true']).mean():+.2f}; "
        f"through the queues {real['true'].between(real['recall_low'] - 1e-9, real['recall_high'] + 1e-9).sum()} "
        f"of {len(real)} species"
    )


def main():
    logging.disable(logging.WARNING)
    birdnet, trained = dunnock.load_model("birdnet"), dunnock.train(DATA / "germany" / "labels.csv")
    rows = []
    for name, recipe, model in (
        ("nips4b", "birdnet", birdnet),
        ("nips4b", "species", trained),
        ("boobook", "birdnet", birdnet),
    ):
        with tempfile.TemporaryDirectory() as folder:
            rows.append(Row(f"{name}, {recipe}", coverage(name, model, Path(folder) / "survey"), "95%"))
    show(f"Intervals that hold the true recall, after {SONGS} songs and {STRETCHES} stretches of a species", rows)


if __name__ == "__main__":
    main()
