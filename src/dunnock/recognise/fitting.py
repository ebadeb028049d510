"""From described syllables to a calibrated model."""

import logging

import numpy as np
import pandas as pd
from sklearn.base import clone

from dunnock.arrays import Bools, Floats, Ints
from dunnock.classify.calibration import Calibration, fit_calibration
from dunnock.errors import LabelError
from dunnock.labels.events import is_negative
from dunnock.recognise.extraction import Syllables
from dunnock.recognise.folds import ALWAYS_TRAINED, calibration_folds
from dunnock.recognise.model import Model, split_reject
from dunnock.recognise.pooling import average_rows, pool
from dunnock.recognise.recipe import Recipe

log = logging.getLogger(__name__)

FOLDS = 4
NEGATIVES_PER_CLASS_CAP = 4
"""Negatives are of many kinds, so they may be this many times as numerous as a class."""


def fit_model(recipe: Recipe, syllables: Syllables, *, seed: int = 0) -> Model:
    """`recipe` holds the detector and description, already adapted, that `syllables` came from."""
    syllables = syllables.subset(np.isin(np.arange(len(syllables.table)), syllables.owner))
    found = syllables.table[syllables.table["copy"] == 0]
    syllables = syllables.subset(_share_out(syllables.table, recipe.syllables_per_class, seed))
    table, owner = syllables.table, syllables.owner
    negative = is_negative(table["label"]).to_numpy()
    classes = sorted(set(table["label"][~negative]))
    targets = np.where(negative, len(classes), pd.Index(classes).get_indexer(pd.Index(table["label"])))
    folds, unit = calibration_folds(table, targets, FOLDS, seed=seed)
    rows = [syllables.values, targets[owner], pd.factorize(table["group"], sort=True)[0][owner], folds[owner]]
    if recipe.invent_negatives:
        invented = recipe.invent_negatives(recipe)
        number = np.arange(len(invented))
        extra = [invented, np.full(len(invented), len(classes)), len(table) + number, number * FOLDS // len(invented)]
        rows = [np.concatenate(pair) for pair in zip(rows, extra, strict=True)]
    values, row_targets, row_groups, row_folds = rows
    if not classes or len(np.unique(row_targets)) < 2:
        raise LabelError(
            f"the {recipe.name} recipe needs syllables of two classes, or of one and of `noise`; "
            f"found {', '.join(sorted(set(table['label']))) or 'none'}"
        )

    classifier = clone(recipe.classifier)
    if "random_state" in classifier.get_params():
        classifier.set_params(random_state=seed)
    classifier.fit(values, row_targets, groups=row_groups)
    row_scores = classifier.held_out_scores(values, row_targets, row_groups, row_folds)
    if (folds == ALWAYS_TRAINED).all():
        unit, row_scores = "nothing", classifier.class_scores(values)
    held_out = average_rows(row_scores[: len(owner)], owner, len(table))
    answers = np.where(negative, -1, targets)
    # The syllables of one label in one recording share their fate, so together they count as the root of their number.
    bags = table.groupby(["file", "label", "copy"]).ngroup().to_numpy()
    weights = np.bincount(bags)[bags] ** -0.5
    members = np.split(np.argsort(bags, kind="stable"), np.cumsum(np.bincount(bags))[:-1])
    pooled = np.stack([pool(held_out[bag], recipe.pooling) for bag in members])
    pooled_answers = answers[[bag[0] for bag in members]]
    if len(classes) == 1:  # No other class can stand in for strangers, so the invented negatives do.
        invented_scores = row_scores[len(owner) :]
        share = np.full(len(invented_scores), 1 / max(1, len(invented_scores)))
        held_out, pooled = np.vstack([held_out, invented_scores]), np.vstack([pooled, invented_scores])
        weights, bag_weights = np.r_[weights, share * weights.sum()], np.r_[np.ones(len(members)), share * len(members)]
        answers, pooled_answers = (np.r_[a, np.full(len(share), -1)] for a in (answers, pooled_answers))
    else:
        bag_weights = np.ones(len(members))
    calibration, threshold = _calibrate(recipe, held_out, answers, weights, len(classes))
    recording_calibration, recording_threshold = _calibrate(recipe, pooled, pooled_answers, bag_weights, len(classes))

    by_class = found.groupby("label")
    return Model(
        recipe=recipe.name,
        classes=tuple(classes),
        class_bands_hz=by_class[["low_hz", "high_hz"]].median().reindex(classes).fillna(0.0).to_numpy(np.float64),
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
            "counts": by_class.agg(
                syllables=("file", "size"), recordings=("file", "nunique"), groups=("group", "nunique")
            ).to_dict("index"),
        },
    )


def _share_out(table: pd.DataFrame, per_class: int, seed: int) -> Bools:
    """Keep at most `per_class` syllables of each class and copy, its recordings taking turns."""
    shuffled = table.sample(frac=1, random_state=seed)
    shuffled = shuffled.iloc[np.argsort(shuffled.groupby(["label", "copy", "file"]).cumcount(), kind="stable")]
    place = shuffled.groupby(["label", "copy"]).cumcount().sort_index().to_numpy()
    return np.asarray(place < np.where(is_negative(table["label"]), NEGATIVES_PER_CLASS_CAP * per_class, per_class))


def _calibrate(
    recipe: Recipe, scores: Floats, answers: Ints, weights: Floats, classes: int
) -> tuple[Calibration, float]:
    """The calibration, and the default threshold that goes with it."""
    scored = ~np.isnan(scores[:, 0])
    (scores, reject), answers, weights = split_reject(scores[scored], classes), answers[scored], weights[scored]
    calibration = fit_calibration(scores, reject, answers, weights, strangers=recipe.strangers)
    known = answers >= 0
    if classes == 1 or not known.any():
        return calibration, 0.5
    others = np.arange(classes) != answers[known, None]
    as_strangers = np.where(others, scores[known], scores[known].min(axis=1, keepdims=True))
    best = calibration.probabilities(as_strangers, reject[known]).max(axis=1)
    needed = np.quantile(best, 1 - recipe.strangers_named, weights=weights[known], method="inverted_cdf")
    return calibration, round(float(np.clip(needed, 0.5, 0.95)), 2)
