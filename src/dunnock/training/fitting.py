"""From described syllables to a calibrated model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from dunnock.arrays import Bools, Floats, Ints
from dunnock.classify.estimator import ScoringClassifier
from dunnock.classify.kernel import KernelMachine
from dunnock.classify.scorers.base import Scorer
from dunnock.describe.backbone.description import BackboneDescription
from dunnock.errors import LabelError
from dunnock.labels.events import is_negative
from dunnock.model.backbone import ready_made
from dunnock.model.model import Model
from dunnock.model.pooling import average_rows
from dunnock.model.singer import SingerCheck
from dunnock.training.backbone import with_backbone
from dunnock.training.folds import ALWAYS_TRAINED, calibration_folds
from dunnock.training.recipes.base import Recipe
from dunnock.training.syllables import BACKGROUND, CLEAN, INVENTED, REVIEWED, Syllables

_TYPICAL = 0.5  # A background sound is taken for a class if it scores as well as this share of held-out examples.


class _Fit(NamedTuple):
    """A scorer and each box's held-out scores. `unit` names what was held out: group, recording or stretch."""

    scorer: Scorer
    scores: Floats
    unit: str


def choose_rows(recipe: Recipe, syllables: Syllables, seed: int) -> Syllables:
    """Choose the rows to fit, and their weights. Boxes with an empty description are left out."""
    described = syllables.subset(np.isin(np.arange(len(syllables.table)), syllables.owner))
    return recipe.rows.choose(described, recipe.description, seed)


def fit_model(recipe: Recipe, chosen: Syllables, seed: int) -> tuple[Model, Syllables]:
    """Fit a model. Return it, without its `examples`, and those of the chosen rows that it was fitted to.

    `recipe` holds the detector and description, already adapted, that the rows came from.
    """
    model: Model
    if recipe.keeps_species and is_negative(chosen.table["label"]).all():
        assert isinstance(recipe.description, BackboneDescription)
        # Only rejections, which is how the review of a ready-made model often begins.
        model, fitted = ready_made(recipe.name, recipe.description), chosen
    else:
        classifier, classes = clone(recipe.classifier), _classes(chosen.table, recipe.name)
        if "random_state" in classifier.get_params():
            classifier.set_params(random_state=seed)
        fitted = _without_birds_in_background(classifier, chosen, classes, seed)
        model = _calibrated_model(recipe, classifier, fitted, classes, seed)
    if isinstance(recipe.description, BackboneDescription):
        model = with_backbone(model, recipe.description, chosen, recipe.keeps_species)
    return model, fitted


def _calibrated_model(
    recipe: Recipe, classifier: ScoringClassifier, chosen: Syllables, classes: list[str], seed: int
) -> Model:
    fit = _fit(classifier, chosen, classes, seed)
    held_out = (chosen.table, fit.scores, _targets(chosen.table, classes), len(classes))
    songs = recipe.songs
    if isinstance(songs, SingerCheck):
        own = (chosen.table["copy"] == CLEAN) & ~is_negative(chosen.table["label"])
        songs = songs.fitted(fit.scores[own], recipe.detector)

    clean = chosen.table[(chosen.table["copy"] == CLEAN) & (chosen.table["source"] != INVENTED)].groupby("label")
    counts = clean.agg(syllables=("file", "size"), recordings=("file", "nunique"), groups=("group", "nunique"))
    return Model(
        recipe=recipe.name,
        classes=tuple(classes),
        class_bands_hz=clean[["low_hz", "high_hz"]].median().reindex(classes).fillna(0.0).to_numpy(np.float64),
        detector=recipe.detector,
        description=recipe.description,
        scorer=fit.scorer,
        songs=songs,
        pooling=recipe.pooling,
        calibration=recipe.calibration.for_syllables(*held_out, is_one_vs_rest=isinstance(classifier, KernelMachine)),
        threshold=recipe.calibration.threshold,
        recording_calibration=recipe.calibration.for_recordings(*held_out, recipe.pooling),
        recording_threshold=recipe.calibration.recording_threshold,
        training={
            "seed": seed,
            "classifier": {"name": type(classifier).__name__, **classifier.get_params()},
            "calibrated_on": fit.unit,
            "notice": recipe.notice,
            "counts": counts.to_dict("index"),
        },
    )


def _classes(table: pd.DataFrame, recipe: str) -> list[str]:
    negative = is_negative(table["label"])
    classes = sorted(set(table["label"][~negative]))
    if len(classes) < (1 if negative.any() else 2):
        found = ", ".join(sorted(set(table["label"][table["source"] != INVENTED]))) or "none"
        raise LabelError(f"the {recipe} recipe needs syllables of two classes, or of one and of `noise`; found {found}")
    return classes


def _targets(table: pd.DataFrame, classes: Sequence[str]) -> Ints:
    """Return each box's position among the classes. Negatives come after them all, as the reject class."""
    positions = pd.Index(classes).get_indexer(pd.Index(table["label"]))
    return np.where(positions < 0, len(classes), positions)


def _without_birds_in_background(
    classifier: ScoringClassifier, chosen: Syllables, classes: Sequence[str], seed: int
) -> Syllables:
    background = (chosen.table["source"] == BACKGROUND).to_numpy()
    # Without other negatives, a first fit could only choose among the classes, and would name everything.
    if not (background.any() and is_negative(chosen.table["label"][~background]).any()):
        return chosen
    first, unlabelled = _fit(classifier, chosen.subset(~background), classes, seed), chosen.subset(background)
    scores = np.empty((len(background), len(classes) + 1))
    scores[~background] = first.scores
    scores[background] = average_rows(first.scorer.scores(unlabelled.values), unlabelled.owner, len(unlabelled.table))
    return chosen.subset(~sounds_like_a_class(chosen.table, scores, _targets(chosen.table, classes), classes))


def sounds_like_a_class(table: pd.DataFrame, scores: Floats, targets: Ints, classes: Sequence[str]) -> Bools:
    """Mark the background rows that score like a class.

    `scores` come from a fit without the background, and are held out for the other rows. The reject class's is last.
    """
    lead = scores[:, :-1] - scores[:, -1:]
    examples = np.flatnonzero((targets < len(classes)) & ~np.isnan(scores[:, 0]))
    weights = table["weight"].to_numpy()[examples]
    typical = float(np.quantile(lead[examples, targets[examples]], _TYPICAL, weights=weights, method="inverted_cdf"))
    if (table["source"] == REVIEWED).any():  # A reviewed survey does hold the classes, so any lead is enough.
        typical = min(typical, 0)
    possible = table["not_label"].to_numpy()[:, None] != np.array(classes, object)
    return np.asarray((table["source"] == BACKGROUND).to_numpy() & ((lead >= typical) & possible).any(axis=1))


def _fit(classifier: ScoringClassifier, chosen: Syllables, classes: Sequence[str], seed: int) -> _Fit:
    table, owner, targets = chosen.table, chosen.owner, _targets(chosen.table, classes)
    folds, unit = calibration_folds(table, targets, seed=seed)
    groups, weights = pd.factorize(table["group"], sort=True)[0], table["weight"].to_numpy()
    by_row = targets[owner], groups[owner], folds[owner], weights[owner]
    scorer, scores = classifier.fit_with_folds(chosen.values, *by_row)
    if (folds[targets < len(classes)] == ALWAYS_TRAINED).all():
        unit, scores = "nothing", scorer.scores(chosen.values)
    return _Fit(scorer, average_rows(scores, owner, len(table)).astype(np.float64), unit)
