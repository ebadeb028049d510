"""Fitting a model again, to its own examples and to sounds that were reviewed since."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from dunnock.model.model import Model
from dunnock.training.fitting import choose_rows, fit_model
from dunnock.training.recipes import get_recipe
from dunnock.training.recipes.base import Recipe
from dunnock.training.syllables import BACKGROUND, REVIEWED, Syllables, lies_on


def retrain(
    model: Model, reviewed: Syllables, decided: pd.DataFrame, background: Callable[[], list[Syllables]]
) -> Model:
    """Refit the classifier, and keep the detector and features.

    Args:
        model: It has `examples`, or is ready-made.
        reviewed: Sounds whose source is REVIEWED. One with a `not_label` may be any other class, or none.
        decided: `sound` and BOX_COLUMNS of all that was ever decided on. The model's examples there are dropped,
            so that a decision counts once, and as it stands now.
        background: Gives unlabelled sound, if the recipe has a use for it. The new model does not keep that.
    """
    recipe, seed = recipe_of(model), model.training.get("seed", 0)
    known = [Syllables.from_examples(model.examples, model.description)] if model.examples else []
    known = [each.subset(~lies_on(each.table, decided)) for each in known]
    if recipe.rows.adds_strangers:
        taken = pd.concat([decided, *(each.table[decided.columns] for each in known)])
        added = [reviewed, *(part.subset(~lies_on(part.table, taken)) for part in background())]
    else:
        added = [reviewed.subset(reviewed.table["not_label"] == "")]
    chosen = choose_rows(recipe, Syllables.join(added), seed)
    is_reviewed = chosen.table["source"] == REVIEWED
    # As background, these are left out if they sound like a class that they may be.
    chosen.table.loc[chosen.table["not_label"] != "", "source"] = BACKGROUND

    fitted, _ = fit_model(recipe, Syllables.join([*known, chosen]), seed)
    examples = Syllables.join([*known, chosen.subset(is_reviewed)]).as_examples(model.description)
    examples = examples.with_fingerprints(model.examples.fingerprints()) if model.examples else examples
    return replace(fitted, examples=examples, training=model.training | fitted.training)


def recipe_of(model: Model) -> Recipe:
    """Rebuild a model's recipe, with its settings and its adapted detector and description."""
    recipe = get_recipe(model.recipe, **model.training.get("settings", {}))
    notice = model.training.get("notice", recipe.notice)
    return replace(
        recipe, detector=model.detector, description=model.description, keeps_species=model.keeps_species, notice=notice
    )
