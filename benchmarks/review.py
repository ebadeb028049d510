"""Does a round of review teach the model, and does the page stay quick on a large survey?

python benchmarks/review.py [learning] [speed]
"""

import logging
import statistics
import sys
import tempfile
import time
from itertools import chain, islice, zip_longest
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
from common import DATA, Row, show

import dunnock
from dunnock.labels.reading import read_labels
from dunnock.survey.run import analyze
from dunnock.view.reports.survey import report
from dunnock.view.review.folder import open_folder
from dunnock.view.review.queues import Review

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from made_survey import make_survey, serving

SPECIES, SPLITS, DECISIONS = 8, 20, 100
FIRST_SPLIT = 20  # Earlier seeds were used while choosing settings.


def overlaps(found, truth):
    """Pairs of a detection and a labelled event that share half of the shorter one's time."""
    pairs = found.reset_index(names="row").merge(truth.reset_index(names="event"), on="file", suffixes=("", "_true"))
    shared = np.minimum(pairs["end_s"], pairs["end_s_true"]) - np.maximum(pairs["start_s"], pairs["start_s_true"])
    shorter = np.minimum(pairs["end_s"] - pairs["start_s"], pairs["end_s_true"] - pairs["start_s_true"])
    return pairs[shared >= 0.5 * shorter]


def review_from_truth(folder, truth, classes, careful):
    """The species take turns, each in its default queue. A hasty reviewer rejects whatever is wrong."""
    review = Review(open_folder(folder))
    heard = overlaps(review.folder.table.astype({"file": str}), truth).groupby("row")["label_true"].agg(set)
    queues = [review.queue(group, "spread") for group in range(len(review.labels))]
    for _, row in islice(filter(None, chain.from_iterable(zip_longest(*queues))), DECISIONS):
        there = heard.get(row, set())
        others = sorted(there & classes) or ["unknown"] * ("unknown" in map(str.lower, there))
        if review.sound(row).label in there:
            review.accept(row)
        elif careful and others:
            review.relabel(row, others[0])
        else:
            review.reject(row)


def curve(model, files, truth):
    """The probability at which each true event is first found, and those of the false alarms."""
    found = model.analyze(files, threshold=0)
    pairs = overlaps(found, truth)
    right = pairs[pairs["label"] == pairs["label_true"]]
    return right.groupby("event")["probability"].max().to_numpy(), found["probability"].drop(right["row"]).to_numpy()


def false_alarms(events, alarms, hits):
    return int((alarms >= np.sort(events)[-hits]).sum())


def learning():
    """Each split deals the clips at random: a quarter to train on, and the rest half to review and half to test."""
    truth = read_labels(DATA / "nips4b/labels.csv")
    birds = truth[truth["kind"] == "bird"]
    classes = set(birds.groupby("label")["file"].nunique().nlargest(SPECIES).index)
    counts = []
    for split in range(FIRST_SPLIT, FIRST_SPLIT + SPLITS):
        files = np.random.default_rng(split).permutation(truth["file"].unique()).tolist()
        taught, rest = files[: len(files) // 4], files[len(files) // 4 :]
        examples = birds[birds["file"].isin(taught) & birds["label"].isin(classes)]
        first = dunnock.train(examples)
        curves = [curve(first, rest[1::2], truth)]
        with tempfile.TemporaryDirectory() as folder:
            analyze(first, rest[::2], folder, workers=1)
            for careful in (True, False):
                Path(folder, "decisions.sqlite").unlink(missing_ok=True)
                review_from_truth(folder, truth, classes, careful)
                curves.append(curve(dunnock.train([examples, folder]), rest[1::2], truth))
        hits = min(int((curves[0][0] >= first.threshold).sum()), *(len(events) for events, _ in curves))
        targets = (truth["file"].isin(rest[1::2]) & truth["label"].isin(classes)).sum()
        counts.append([hits, targets, *(false_alarms(*each, hits) for each in curves)])
    hits, targets, before, *after = np.array(counts).T
    for name, alarms in zip(("careful reviewer", "reviewer who rejects all that is wrong"), after, strict=True):
        yield Row(
            f"False alarms at {hits.sum() / targets.sum():.0%} recall after {DECISIONS} decisions, {name}",
            f"{alarms.sum()} ({alarms.sum() / before.sum() - 1:+.0%}); lower in {(alarms < before).sum()} of {SPLITS}",
            "lower" if name.startswith("careful") else "",
            f"before: {before.sum()}",
        )


def visit(client, turn):
    """Seconds for each thing that the page asks of the server."""
    seconds = {}

    def timed(name, method, path, **fields):
        started = time.perf_counter()
        response = client.request(method, path, json=fields or None).raise_for_status()
        seconds[name] = time.perf_counter() - started
        return response

    order = ("spread", "lowest", "highest")[turn % 3]
    cards = timed("A page of cards", "POST", "queue", group=turn % 5, order=order, start=turn, reviewed=False).json()
    rows = [card["row"] for card in cards["cards"]]
    timed("A spectrogram", "GET", f"picture/{rows[0]}")
    timed("A decision", "POST", "accept", row=rows[0], shown=rows)
    timed("Precision and thresholds", "POST", "precision", wanted=0.9)
    return seconds


def speed():
    """The large survey has the small one's ten detections a second, over links to the same recording."""
    with tempfile.TemporaryDirectory() as scratch:
        small = make_survey(Path(scratch, "small"), 1000, list("abcde"), recordings=1, seconds=100)
        large = Path(scratch, "large")
        large.mkdir()
        names = [f"{number}.wav" for number in range(1000)]
        for name in names:
            (large / name).hardlink_to(small.parent / "audio/take-0.wav")
        for name in ("files.csv", "detections.csv"):
            table = pd.read_csv(small / name)
            table = pd.concat([table] * len(names)).assign(file=np.repeat(names, len(table)))
            table.to_csv(large / name, index=False)
        opening = []
        for folder in (small, large):
            started = time.process_time()
            Review(open_folder(folder))
            opening.append(time.process_time() - started)
        with serving(small) as few, serving(large) as many:
            clients = [httpx.Client(base_url=url, trust_env=False) for url in (few, many)]
            visits = [[visit(client, turn) for client in clients] for turn in range(45)]
        for name in visits[0][0]:
            short, long = (1000 * statistics.median(pair[size][name] for pair in visits) for size in (0, 1))
            yield Row(
                f"{name}, a million", f"{long:.1f} ms, {long / short:.2f}×", "≤ 2×", f"a thousand: {short:.1f} ms"
            )
        yield Row("Opening the survey, once", f"{opening[1]:.1f} s", "", f"a thousand: {opening[0]:.2f} s")
        sizes = [report(folder).stat().st_size / 1e6 for folder in (small, large)]
        yield Row("Size of the report", f"{sizes[1]:.1f} MB", "bounded", f"a thousand: {sizes[0]:.1f} MB")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    parts = {"learning": learning, "speed": speed}
    show("Review", [row for name in sys.argv[1:] or parts for row in parts[name]()])
