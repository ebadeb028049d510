"""The table of recipes. It imports none of them, so that the command line can list their names at once."""

from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from dunnock.errors import UsageError

if TYPE_CHECKING:
    from dunnock.training.recipes.base import Recipe

DEFAULT_RECIPE = "species"

# Each name, and the module here whose `recipe(name)` makes it.
RECIPES = {
    "species": "species",
    "syllables": "syllables",
    "birdnet": "birdnet",
    "svm-descriptive": "fagerlund",
    "svm-mfcc": "fagerlund",
    "svm-mfcc-delta": "fagerlund",
    "svm-mfcc-delta2": "fagerlund",
    "svm-mixture": "fagerlund",
    "nn-mfcc": "fagerlund",
    "gmm-tonal": "jancovic",
    "gmm-mfcc": "jancovic",
}


def get_recipe(recipe: "str | Recipe", **settings: object) -> "Recipe":
    """A recipe by name, with some of its classifier's settings changed, such as `n_components`."""
    from sklearn.base import clone

    if isinstance(recipe, str) and recipe not in RECIPES:
        raise UsageError(f"expected a recipe among {', '.join(RECIPES)}, got {recipe!r}")
    chosen: Recipe = (
        import_module(f"{__name__}.{RECIPES[recipe]}").recipe(recipe) if isinstance(recipe, str) else recipe
    )
    if "random_state" in settings:
        raise UsageError("give seed= and not random_state=; it sets every random choice, the classifier's too")
    known = chosen.classifier.get_params()
    if foreign := sorted(set(settings) - set(known)):
        raise UsageError(f"the {chosen.name} recipe has no setting {foreign[0]}; it has {', '.join(known)}")
    return replace(chosen, classifier=clone(chosen.classifier).set_params(**settings))
