"""The models of one recipe: one for each fold, way of training and number of components."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import pandas as pd

from dunnock.audio.reader import FileStatus
from dunnock.detect.base import Fittable
from dunnock.errors import LabelError
from dunnock.evaluation.splits import Splits
from dunnock.model.model import Model
from dunnock.progress import track
from dunnock.training.extraction.extractor import class_sizes
from dunnock.training.extraction.noise import WHITE, Noise
from dunnock.training.recipes import get_recipe
from dunnock.training.recipes.base import Recipe
from dunnock.training.run import Prepared, fit_prepared, prepare
from dunnock.training.syllables import Syllables

STANDARD, MATCHED, MISMATCHED = "standard", "matched", "mismatched"
NO_NOISE = "none"


class Variant(NamedTuple):
    components: int | None
    training: str


class Trial(NamedTuple):
    """One model and one test condition. These are the first columns of most tables."""

    recipe: str
    components: int | None
    training: str
    noise: str
    snr_db: float | None


TRIAL_COLUMNS = list(Trial._fields)
FoldModels: TypeAlias = Mapping[int, Mapping[Variant, Model]]
"""The models of one fold share their detector and description."""


@dataclass(frozen=True)
class Conditions:
    """The noise, GMM sizes and options with which every recipe is tested."""

    test_noise: tuple[Noise, ...] = ()
    components: Sequence[int] = ()
    fully_annotated: bool = False
    channel: int | None = None
    seed: int = 0

    @property
    def training_noise(self) -> dict[str, list[Noise]]:
        matched = [replace(noise, part="train") for noise in self.test_noise]
        mismatched = [replace(noise, source=WHITE) for noise in matched if noise.source != WHITE]
        return {STANDARD: []} | {name: used for name, used in ((MATCHED, matched), (MISMATCHED, mismatched)) if used}


def fit_folds(recipe: Recipe, splits: Splits, conditions: Conditions) -> tuple[FoldModels, set[FileStatus], Syllables]:
    """Fit every fold's models. Also give the recordings that could not be read whole, and the last fold's syllables."""
    noises = [noise for used in conditions.training_noise.values() for noise in used]
    sizes = {fold: class_sizes(splits.trained(fold)) for fold in splits.fold_names}
    fewest = pd.DataFrame(sizes).min(axis=1)

    def prepared(examples: pd.DataFrame) -> Prepared:
        return prepare(
            recipe,
            examples,
            fully_annotated=conditions.fully_annotated,
            noises=noises,
            channel=conditions.channel,
            seed=conditions.seed,
            fewest_labels=fewest,
        )

    # A detector that learns must not see the held-out boundaries. Any other lets the folds share one description.
    per_fold = isinstance(recipe.detector, Fittable) or len(splits.fold_names) == 1
    shared = None if per_fold else prepared(splits.examples)
    models, problems = {}, set[FileStatus]()
    for fold, name in track(splits.fold_names.items(), f"Fitting {recipe.name}", total=len(splits.fold_names)):
        try:
            adapted, syllables, unread = shared or prepared(splits.trained(fold))
            table = syllables.table
            # Of the distant copies, those that `train` would make for classes of this fold's sizes.
            surplus = table["label"].map(sizes[fold]) > table["most_labels"]
            trained = syllables.subset(table["file"].isin(splits.trained(fold)["file"]) & ~surplus)
            models[fold] = _fit_variants(adapted, trained, noises, conditions)
        except LabelError as error:
            raise LabelError(f"training without {name}: {error}") from None
        problems.update(unread)
    return models, problems, syllables


def _fit_variants(
    recipe: Recipe, syllables: Syllables, noises: list[Noise], conditions: Conditions
) -> dict[Variant, Model]:
    default = recipe.classifier.get_params().get("n_components")
    sized = {default: recipe}
    if default is not None and conditions.components:
        sized = {count: get_recipe(recipe, n_components=count) for count in conditions.components}
    models = {}
    for training, used in conditions.training_noise.items():
        unused = [noise.name for noise in noises if noise not in (*used, *recipe.noisy_copies)]
        subset = syllables.subset(~syllables.table["copy"].isin(unused))
        for count, variant in sized.items():
            models[Variant(count, training)], _ = fit_prepared(variant, subset, used, conditions.seed)
    return models
