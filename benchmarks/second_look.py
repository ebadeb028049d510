"""Whether a second look helps a ready-made model on your own labelled recordings.

    python benchmarks/second_look.py birdnet-3 LABELS [--lat DEGREES --lon DEGREES]

LABELS is whatever `dunnock train` reads, and should name every bird in each recording. The classes are the labelled
species and, with a place, those that are likely there. If two looks score clearly higher, use `--no-quick`.
"""

import argparse
import logging
import time

import numpy as np
import pandas as pd
from common import Row, show
from field import best_scores
from sklearn.metrics import average_precision_score, precision_recall_curve

import dunnock
from dunnock.store.examples import gather_examples
from dunnock.taxa.index import NameIndex


def compare(model, examples, place):
    index = NameIndex(model.classes)
    labels = examples["label"].map(
        {n: model.classes[k[0]] for n in set(examples["label"]) if len(k := index.find(n)) == 1}
    )
    classes = sorted({*labels.dropna(), *(model.limited(*place).possible_classes if place[0] is not None else ())})
    files = sorted(set(examples["file"]))
    truth = (pd.crosstab(examples["file"], labels).reindex(index=files, columns=classes, fill_value=0) > 0).to_numpy()

    scores, wanted = [], None
    for title, quick in (("One look", True), ("Two looks", False)):
        started, listed = time.perf_counter(), model.with_looks(quick).limited(species=classes)
        scores.append(best_scores(listed, files)[classes].to_numpy())
        seconds = time.perf_counter() - started
        yield Row(f"{title}: pooled AP", f"{average_precision_score(truth.ravel(), scores[-1].ravel()):.3f}")
        wanted = wanted or truth[scores[0] >= listed.threshold].mean()
        precisions, recalls, thresholds = precision_recall_curve(truth.ravel(), scores[-1].ravel())
        best = np.argmax(recalls[:-1] * (precisions[:-1] >= wanted))
        yield Row(
            f"… recall at a precision of {wanted:.2f}", f"{recalls[best]:.2f}, at --threshold {thresholds[best]:.2f}"
        )
        yield Row("… time", f"{seconds:.0f} s")

    draws = np.random.default_rng(0).integers(len(files), size=(200, len(files)))
    precision = [
        [average_precision_score(truth[rows].ravel(), each[rows].ravel()) for each in scores] for rows in draws
    ]
    low, high = np.quantile(np.diff(precision), [0.025, 0.975])
    yield Row("Gain in AP: 95% interval over recordings", f"{low:+.3f} to {high:+.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("labels")
    parser.add_argument("--lat", type=float)
    parser.add_argument("--lon", type=float)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    rows = compare(dunnock.load_model(given.model), gather_examples([given.labels]), (given.lat, given.lon))
    show(f"A second look with {given.model}", list(rows))
