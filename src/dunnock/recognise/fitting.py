"""From described syllables to a calibrated model."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from dunnock.arrays import Floats, Ints
from dunnock.classify.calibration import Calibration, fit_calibration
from dunnock.errors import LabelError
from dunnock.labels.events import is_negative
from dunnock.recognise.extraction import Syllables
from dunnock.recognise.folds import ALWAYS_TRAINED, calibration_folds
from dunnock.recognise.model import Model, split_reject
from dunnock.recognise.pooling import average_rows, pool
from dunnock.recognise.recipe import Recipe
from dunnock.recognise.sampling import share_out

FOLDS = 5
NEGATIVE = -1


class _HeldOut(NamedTuple):
    """Scores from classifiers that never saw these sounds, with the right class or NEGATIVE, and each one's weight."""

    scores: Floats
    answers: Ints
    weights: Floats

    def with_negatives(self, scores: Floats, share: float) -> "_HeldOut":
        weights = np.full(len(scores), share * self.weights.sum() / max(1, len(scores)))
        return _HeldOut(*map(np.concatenate, zip(self, (scores, np.full(len(scores), NEGATIVE), weights), strict=True)))


def fit_model(recipe: Recipe, syllables: Syllables, *, seed: int = 0) -> Model:
    """`recipe` holds the detector and description, already adapted, that `syllables` came from."""
    syllables = syllables.subset(np.isin(np.arange(len(syllables.table)), syllables.owner))
    syllables = syllables.take(share_out(syllables.table, recipe.syllables_per_class, seed))
    table, owner = syllables.table, syllables.owner
    negative = is_negative(table["label"]).to_numpy()
    classes = sorted(set(table["label"][~negative]))
    if len(classes) < (1 if negative.any() or recipe.invent_negatives else 2):
        raise LabelError(
            f"the {recipe.name} recipe needs syllables of two classes, or of one and of `noise`; "
            f"found {', '.join(sorted(set(table['label']))) or 'none'}"
        )
    targets = np.where(negative, len(classes), pd.Index(classes).get_indexer(pd.Index(table["label"])))
    folds, unit = calibration_folds(table, targets, FOLDS, seed=seed)
    rows = [syllables.values, targets[owner], pd.factorize(table["group"], sort=True)[0][owner], folds[owner]]
    if recipe.invent_negatives:
        invented = recipe.invent_negatives(recipe.description)
        number = np.arange(len(invented))
        extra = [invented, np.full(len(invented), len(classes)), len(table) + number, number * FOLDS // len(invented)]
        rows = [np.concatenate(pair) for pair in zip(rows, extra, strict=True)]
    values, row_targets, row_groups, row_folds = rows

    classifier = clone(recipe.classifier)
    if "random_state" in classifier.get_params():
        classifier.set_params(random_state=seed)
    classifier.fit(values, row_targets, groups=row_groups)
    if (folds[~negative] == ALWAYS_TRAINED).all():
        unit, scores = "nothing", classifier.class_scores(values)
    else:
        scores = classifier.held_out_scores(values, row_targets, row_groups, row_folds)
    box_scores = average_rows(scores[: len(owner)], owner, len(table))
    # With one class, no other can stand in for strangers, so the invented negatives weigh as much as it does.
    invented_share = recipe.strangers if len(classes) > 1 else 1.0
    (calibration, threshold), (recording_calibration, recording_threshold) = (
        _calibrate(recipe, level.with_negatives(scores[len(owner) :], invented_share), len(classes))
        for level in _both_levels(recipe, table, box_scores, np.where(negative, NEGATIVE, targets))
    )

    clean = table[table["copy"] == 0]
    counts = (
        clean.drop_duplicates()
        .groupby("label")
        .agg(syllables=("file", "size"), recordings=("file", "nunique"), groups=("group", "nunique"))
    )
    bands_hz = clean.groupby("label")[["low_hz", "high_hz"]].median().reindex(classes).fillna(0.0)
    return Model(
        recipe=recipe.name,
        classes=tuple(classes),
        class_bands_hz=bands_hz.to_numpy(np.float64),
        detector=recipe.detector,
        description=recipe.description,
        scorer=classifier.scorer_,
        pooling=recipe.pooling,
        calibration=calibration,
        threshold=threshold,
        recording_calibration=recording_calibration,
        recording_threshold=recording_threshold,
        training={
            "seed": seed,
            "classifier": {"name": type(classifier).__name__, **classifier.get_params()},
            "calibrated_on": unit,
            "notice": recipe.notice,
            "counts": counts.to_dict("index"),
        },
    )


def _both_levels(recipe: Recipe, table: pd.DataFrame, scores: Floats, answers: Ints) -> tuple[_HeldOut, _HeldOut]:
    """Single syllables, and the pooled syllables of each label in each recording."""
    bags = list(table.groupby(["file", "label", "copy"]).indices.values())
    weights = np.empty(len(table))
    for bag in bags:
        weights[bag] = len(bag) ** -0.5  # They share their fate, so together they count as the root of their number.
    # Prominent syllables were drawn more often, which is all the weighting that they need.
    pooled = np.stack([pool(scores[bag], np.ones(len(bag)), recipe.pooling) for bag in bags])
    return _HeldOut(scores, answers, weights), _HeldOut(pooled, answers[[bag[0] for bag in bags]], np.ones(len(bags)))


def _calibrate(recipe: Recipe, held_out: _HeldOut, classes: int) -> tuple[Calibration, float]:
    """The calibration, and the default threshold that goes with it."""
    scored = ~np.isnan(held_out.scores[:, 0])
    answers, weights = held_out.answers[scored], held_out.weights[scored]
    scores, reject = split_reject(held_out.scores[scored], classes)
    calibration = fit_calibration(scores, reject, answers, weights, strangers=recipe.strangers)
    known = answers != NEGATIVE
    if classes == 1 or not known.any():
        return calibration, 0.5
    others = np.arange(classes) != answers[known, None]
    as_strangers = np.where(others, scores[known], scores[known].min(axis=1, keepdims=True))
    best = calibration.probabilities(as_strangers, reject[known]).max(axis=1)
    needed = np.quantile(best, 1 - recipe.strangers_named, weights=weights[known], method="inverted_cdf")
    return calibration, round(float(np.clip(needed, 0.5, 0.95)), 2)
