"""From described syllables to a calibrated model."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.base import clone

from dunnock.errors import LabelError
from dunnock.labels.events import is_negative
from dunnock.model.model import Model
from dunnock.model.pooling import average_rows
from dunnock.training.calibrating import NEGATIVE, calibrate_recordings, calibrate_syllables
from dunnock.training.extraction import Syllables
from dunnock.training.folds import ALWAYS_TRAINED, calibration_folds
from dunnock.training.recipe import Recipe
from dunnock.training.sampling import BYSTANDER, discount_thumps, draw_again, mark_bystanders, share_out

FOLDS = 5


def fit_model(recipe: Recipe, syllables: Syllables, *, seed: int = 0) -> Model:
    """`recipe` holds the detector and description, already adapted, that `syllables` came from."""
    syllables = syllables.subset(np.isin(np.arange(len(syllables.table)), syllables.owner))
    if recipe.bystander_likeness:
        syllables = replace(
            syllables,
            table=mark_bystanders(discount_thumps(syllables.table), syllables.values, recipe.bystander_likeness),
        )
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
    checkable = not (folds[~negative] == ALWAYS_TRAINED).all()
    if recipe.doubt and checkable:
        scores = classifier.held_out_scores(values, row_targets, row_groups, row_folds)
        believed = np.r_[draw_again(table, scores[: len(table)], targets, recipe.doubt), len(table) : len(values)]
        classifier.fit(values[believed], row_targets[believed], groups=row_groups[believed])
    else:
        classifier.fit(values, row_targets, groups=row_groups)
        scores = classifier.held_out_scores(values, row_targets, row_groups, row_folds)
    if not checkable:
        unit, scores = "nothing", classifier.class_scores(values)
    box_scores, invented_scores = average_rows(scores[: len(owner)], owner, len(table)), scores[len(owner) :]
    held_out = (recipe, table, box_scores, np.where(negative, NEGATIVE, targets), invented_scores, len(classes))
    recording_calibration, recording_threshold = calibrate_recordings(*held_out)

    clean = table[(table["copy"] == 0) & (table["example"] != BYSTANDER)]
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
        calibration=calibrate_syllables(*held_out),
        threshold=recipe.threshold,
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
