"""From held-out scores to the probabilities and default thresholds of syllables and of whole recordings."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dunnock.arrays import Floats, Ints
from dunnock.classify.calibration import Calibration, fit_calibration
from dunnock.model.model import split_reject
from dunnock.model.pooling import pool
from dunnock.training.recipe import Recipe
from dunnock.training.sampling import BYSTANDER

NEGATIVE = -1
_MOST_SOUNDS = 15_000  # Plenty for five numbers, and it bounds the memory that hundreds of classes take.
_HIGHEST_THRESHOLD = 0.88
_MOST_SURPRISE = 0.1  # Some recordings are mislabelled, or led by another bird.
# A few classes are too unlike each other to stand in for all the birds that the model will meet.
_FEW_CLASSES, _THRESHOLD_FOR_FEW = 10, 0.75


class _HeldOut(NamedTuple):
    """Scores from classifiers that never saw these sounds, with the right class or NEGATIVE, and each one's weight."""

    scores: Floats
    answers: Ints
    weights: Floats

    def with_negatives(self, scores: Floats, share: float) -> "_HeldOut":
        weights = np.full(len(scores), share * self.weights.sum() / max(1, len(scores)))
        answers = np.r_[self.answers, np.full(len(scores), NEGATIVE)]
        return _HeldOut(np.vstack([self.scores, scores]), answers, np.r_[self.weights, weights])


def calibrate_syllables(
    recipe: Recipe, table: pd.DataFrame, scores: Floats, answers: Ints, invented: Floats, classes: int
) -> Calibration:
    weights = np.empty(len(table))
    for bag in _bags(table):
        weights[bag] = len(bag) ** -0.5  # They share their fate, so together they count as the root of their number.
    held_out = _HeldOut(scores, answers, weights).with_negatives(invented, _strangers(classes))
    return _calibrate(recipe, held_out, classes, most_surprise=0)[0]


def calibrate_recordings(
    recipe: Recipe, table: pd.DataFrame, scores: Floats, answers: Ints, invented: Floats, classes: int
) -> tuple[Calibration, float]:
    bags = _bags(table)
    firsts = np.array([bag[0] for bag in bags])
    # Prominent syllables were drawn more often, which is all the weighting that they need.
    pooled = np.stack([pool(scores[bag], np.ones(len(bag)), recipe.pooling) for bag in bags])
    real = table["example"].to_numpy()[firsts] != BYSTANDER
    recordings = _HeldOut(pooled[real], answers[firsts[real]], np.ones(real.sum()))
    share = _strangers(classes)
    return _calibrate(
        recipe,
        recordings.with_negatives(pooled[~real], share).with_negatives(invented, share / 4),
        classes,
        most_surprise=_MOST_SURPRISE,
    )


def _bags(table: pd.DataFrame) -> list[Ints]:
    """The syllables of each label in each recording."""
    keys = [table["file"], table["label"], table["copy"], table["example"] == BYSTANDER]
    return [np.asarray(rows) for rows in table.groupby(keys).indices.values()]


def _strangers(classes: int) -> float:
    """The fewer birds a model knows, the more of those that it meets are others."""
    return 0.5 / classes


def _calibrate(recipe: Recipe, held_out: _HeldOut, classes: int, *, most_surprise: float) -> tuple[Calibration, float]:
    """The calibration, and a threshold that few strangers pass."""
    scored = np.flatnonzero(~np.isnan(held_out.scores[:, 0]))
    if len(scored) > _MOST_SOUNDS:
        scored = np.random.default_rng(0).choice(scored, _MOST_SOUNDS, replace=False)
    answers, weights = held_out.answers[scored], held_out.weights[scored]
    scores, reject = split_reject(held_out.scores[scored], classes)
    calibration = fit_calibration(
        scores, reject, answers, weights, strangers=recipe.strangers, most_surprise=most_surprise
    )
    known = answers != NEGATIVE
    lowest = _THRESHOLD_FOR_FEW if recipe.strangers_named < 1 and classes < _FEW_CLASSES else 0.5
    if classes == 1 or not known.any():
        return calibration, lowest
    others = np.arange(classes) != answers[known, None]
    as_strangers = np.where(others, scores[known], scores[known].min(axis=1, keepdims=True))
    best = calibration.probabilities(as_strangers, reject[known]).max(axis=1)
    needed = np.quantile(best, 1 - recipe.strangers_named, weights=weights[known], method="inverted_cdf")
    return calibration, round(float(np.clip(needed, lowest, _HIGHEST_THRESHOLD)), 2)
