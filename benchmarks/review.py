"""How much a round of review teaches the model, and how long the button takes.

python benchmarks/review.py [--splits N] [cards] [button] [reviewers]
"""

import argparse
import logging
import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, Row, cpu_seconds, show
from field import manifest
from sklearn.metrics import average_precision_score

import dunnock
from dunnock.arrays import BOX_COLUMNS
from dunnock.labels.events import UNKNOWN
from dunnock.review.learning import active_learning
from dunnock.review.learning.run import learn
from dunnock.store.decisions import add_decisions

SPLITS, CARDS = range(20), 100  # Settings were chosen on splits 100 to 119.
active_learning.MOST_CARDS = 10_000  # so that random cards are drawn from all that there are
SCRATCH = tempfile.TemporaryDirectory()
TRUTH = manifest("nips4b")


@cache
def whole_survey(train):
    return dunnock.analyze(train(DATA / "germany"), DATA / "nips4b", tempfile.mkdtemp(dir=SCRATCH.name), workers=1)


def half_survey(whole, split):
    """Give a survey of a random half of the clips, and the other half."""
    folder = Path(SCRATCH.name, "half")
    files = np.random.default_rng(split).permutation(sorted(whole.files["file"]))
    reviewed, tested = (half.tolist() for half in np.array_split(files, 2))
    shutil.rmtree(folder, ignore_errors=True)
    half = dunnock.analyze(whole.model_path, whole, folder, forget=tested, workers=1)
    assert set(half.files["file"]) == set(reviewed)
    return half, tested


def true_label(card):
    """The label on at least half of the card's syllables, by half of the shorter one's time; the proposal if it is."""
    pairs = card.reset_index(names="syllable").merge(TRUTH, on="file", suffixes=("", "_true"))
    shared = np.minimum(pairs["end_s"], pairs["end_s_true"]) - np.maximum(pairs["start_s"], pairs["start_s_true"])
    shorter = np.minimum(pairs["end_s"] - pairs["start_s"], pairs["end_s_true"] - pairs["start_s_true"])
    shares = pairs[shared >= 0.5 * shorter].groupby("label_true")["syllable"].nunique() / len(card)
    there = shares[shares >= 0.5]
    return card["label"].iloc[0] if card["label"].iloc[0] in there else there.idxmax() if len(there) else "noise"


def careful(true, proposed, classes):
    return true if true in classes else UNKNOWN if true.lower() == UNKNOWN else "noise"


def naming_everything(true, proposed, classes):
    return true


def hasty(true, proposed, classes):
    return true if true == proposed else "noise"


def review(survey, reviewer, shuffled_by=None):
    queue = active_learning.active_learning_queue(survey, survey.detections().rename(columns={"probability": "score"}))
    cards = [card for _, card in queue.groupby("card")]
    if shuffled_by is not None:
        np.random.default_rng(shuffled_by).shuffle(cards)
    decided = []
    for card in cards[:CARDS]:
        proposed = card["label"].iloc[0]
        label = reviewer(true_label(card), proposed, survey.classes)
        verdict = "accepted" if label == proposed else "rejected" if label == "noise" else "relabelled"
        seen = {f"seen_{name}": card[name] for name in BOX_COLUMNS}
        decided.append(card.assign(label=label, verdict=verdict, proposed=proposed, **seen))
    add_decisions(survey.folder, pd.concat(decided))


def scores(path, whole, files):
    """As in field.py: pooled AP, then how many pairs of a clip and a class are named rightly, named, and true."""
    model, classes = dunnock.load_model(path), whole.classes
    best = pd.DataFrame(0.0, index=files, columns=classes)
    for file, heard in whole.heard(files):
        guesses, highest = model.guess_heard(heard), np.zeros(len(model.classes))
        np.maximum.at(highest, guesses.best, guesses.probability)
        best.loc[file] = np.maximum(best.loc[file], pd.Series(highest, model.classes)[classes])
    truth = pd.crosstab(TRUTH["file"], TRUTH["label"]).reindex(index=files, columns=classes, fill_value=0) > 0
    best, truth = best.to_numpy().ravel(), truth.to_numpy().ravel()
    named = best >= model.threshold
    return average_precision_score(truth, best), (named & truth).sum(), named.sum(), truth.sum()


@cache
def outcomes(reviewer=None, at_random=False, train=dunnock.train, splits=None):
    """`scores` for each split, after a review or without one."""
    whole, results = whole_survey(train), []
    for split in splits or SPLITS:
        survey, tested = half_survey(whole, split)
        if reviewer:
            review(survey, reviewer, split if at_random else None)
        results.append(scores(learn(survey) if reviewer else survey.model_path, whole, tested))
    return np.array(results)


def outcome_row(check, results, target=""):
    gains, (right, named, true) = results[:, 0] - outcomes()[:, 0], results[:, 1:].sum(axis=0)
    error = gains.std(ddof=1) / len(gains) ** 0.5
    gain = f" ({gains.mean():+.3f} ± {error:.3f})" if gains.any() else ""
    return Row(
        check, f"AP {results[:, 0].mean():.3f}{gain}; precision {right / named:.2f}, recall {right / true:.2f}", target
    )


def cards():
    taught, drawn = outcomes(careful), outcomes(careful, at_random=True)
    yield outcome_row("germany's model on half of nips4b", outcomes())
    yield outcome_row(f"… after {CARDS} cards from the other half", taught, "+0.08")
    yield outcome_row(f"… after {CARDS} random cards", drawn)
    yield Row("Splits where the queue beats random cards", f"{(taught > drawn)[:, 0].sum()} of {len(SPLITS)}")


def reviewers():
    yield outcome_row("… if the reviewer also names the species that the model lacks", outcomes(naming_everything))
    yield outcome_row("… if the reviewer rejects whatever is wrong", outcomes(hasty))


def button():
    survey, _ = half_survey(whole_survey(dunnock.train), 0)
    review(survey, careful)
    data, background = [DATA / "germany", survey.folder], list(survey.files["file"])
    learning = cpu_seconds(lambda: learn(survey), repeats=2)
    training = cpu_seconds(lambda: dunnock.train(data, background=background), repeats=1)
    yield Row("The button", f"{learning:.1f} s, {learning / training:.2f}×", "≤ 1.5×", f"train: {training:.1f} s")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    parts = {"cards": cards, "button": button, "reviewers": reviewers}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--splits", type=int, default=len(SPLITS), help="how many")
    options = parser.parse_args()
    SPLITS = range(options.splits)
    with SCRATCH:
        for name in options.parts:
            show(f"Learning from review: {name}", list(parts[name]()))
