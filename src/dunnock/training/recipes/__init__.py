"""The table of recipes. It imports none of them, so that the command line can list their names at once."""

from importlib import import_module
from typing import TYPE_CHECKING

from dunnock.backbones import READY_MADE
from dunnock.errors import UsageError

if TYPE_CHECKING:
    from dunnock.training.recipes.base import Recipe

DEFAULT_RECIPE = "species"

# Each name, and the module here whose `recipe(name)` makes it.
RECIPES = {
    "species": "species",
    "syllables": "syllables",
    **dict.fromkeys(READY_MADE, "backbone"),
    "fagerlund-2007": "fagerlund",
    "svm-descriptive": "fagerlund",
    "svm-mfcc": "fagerlund",
    "svm-mfcc-delta": "fagerlund",
    "svm-mfcc-delta2": "fagerlund",
    "svm-mixture": "fagerlund",
    "nn-mfcc": "fagerlund",
    "jancovic-2011": "jancovic",
    "gmm-tonal": "jancovic",
    "gmm-mfcc": "jancovic",
}


def get_recipe(recipe: "str | Recipe", /, **settings: object) -> "Recipe":
    """Return a recipe by name, with any settings changed: `n_components=16`, or `**{"detector.threshold": 0.24}`."""
    from dunnock.training.recipes.changing import changed_recipes

    if not isinstance(recipe, str):
        return changed_recipes([recipe], settings)[0]
    if recipe not in RECIPES:
        raise UsageError(f"expected a recipe among {', '.join(RECIPES)}, got {recipe!r}")
    return get_recipe(import_module(f"{__name__}.{RECIPES[recipe]}").recipe(recipe), **settings)
