"""Changing recipes by settings named `STAGE.NAME`, as `--set` does."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
from sklearn.base import clone

from dunnock.audio.clip import Clip
from dunnock.errors import UsageError
from dunnock.model.settings import changed_stage, spelled, stage_settings
from dunnock.training.recipes import RECIPES, get_recipe
from dunnock.training.recipes.base import STAGES, Recipe

_WHOLE_STAGES = {f"recipe.{stage}": stage for stage in STAGES}


def recipe_settings(recipe: Recipe) -> dict[str, str]:
    """List every setting of a recipe, as `--set` takes it."""
    found = {name: source for name, source in recipe.changed.items() if name in _WHOLE_STAGES}
    for stage in STAGES:
        found |= stage_settings(getattr(recipe, stage), stage)
    return found | stage_settings(recipe, "recipe")


def noted_settings(recipe: Recipe) -> dict[str, Any]:
    """Return notes for `Model.training`. Passing their "settings" to `get_recipe` rebuilds this recipe."""
    return {"settings": dict(recipe.changed), "all_settings": recipe_settings(recipe)}


def merged_settings(*given: Mapping[str, object] | None) -> dict[str, object]:
    """Merge the `set` mapping and the keyword settings, and refuse a name that is given twice."""
    merged: dict[str, object] = {}
    for settings in filter(None, given):
        if not isinstance(settings, Mapping):
            example = {"detector.threshold": 0.24}
            raise UsageError(f"expected settings as a mapping, such as {example}; got {settings!r}")
        if twice := merged.keys() & settings.keys():
            raise UsageError(f"{min(twice)} is given twice; give it once")
        merged.update(settings)
    return merged


def changed_recipes(recipes: Sequence[Recipe], settings: Mapping[str, object]) -> list[Recipe]:
    """Apply to each recipe those of the settings that it has. A name without a stage is the classifier's."""
    texts = {name if "." in name else f"classifier.{name}": spelled(value) for name, value in settings.items()}
    if "classifier.random_state" in texts:
        raise UsageError("give seed= or --seed, and not random_state; it sets every random choice")
    if len(texts) < len(settings):
        raise UsageError("a setting of the classifier is given twice, once without `classifier.`; give it once")
    recipes = [_with_whole_stages(recipe, texts) for recipe in recipes]
    known = [recipe_settings(recipe) for recipe in recipes]
    for given, name in zip(settings, texts, strict=True):
        if not any(name in own for own in known):
            raise UsageError(_no_such_setting(given, recipes, [each for own in known for each in own]))
    return [
        _with_settings(recipe, {name: text for name, text in texts.items() if name in own})
        for recipe, own in zip(recipes, known, strict=True)
    ]


def try_out(recipe: Recipe) -> None:
    """Run a changed recipe on a moment of noise, so that values which cannot work fail before the long work."""
    stages = {_WHOLE_STAGES.get(name, name.partition(".")[0]) for name in recipe.changed}
    if stages.isdisjoint({"detector", "description", "classifier"}):
        return
    rng = np.random.default_rng(0)
    try:
        clip = Clip(rng.standard_normal(11025, np.float32), 44100)
        recipe.detector.detect(clip)
        width = recipe.description.describe(clip, np.array([[0.05, 0.2, 2000, 4000]])).values.shape[1]
        clone(recipe.classifier).fit(rng.standard_normal((8, width)), np.arange(8) % 2)
    except Exception as error:  # A value out of range can fail in any library that a stage uses.
        given = ", ".join(f"{name}={text}" for name, text in recipe.changed.items())
        raise UsageError(f"the {recipe.name} recipe cannot work with {given}: {error}") from None


def _with_whole_stages(recipe: Recipe, texts: Mapping[str, str]) -> Recipe:
    """Apply each `recipe.STAGE=OTHER`, which takes that whole stage from another recipe."""
    for name, stage in _WHOLE_STAGES.items():
        if name not in texts:
            continue
        if texts[name] not in RECIPES:
            raise UsageError(f"expected a recipe to take {name} from, among {', '.join(RECIPES)}; got {texts[name]!r}")
        other = get_recipe(texts[name])
        kept = {key: text for key, text in recipe.changed.items() if not key.startswith(f"{stage}.")}
        notice = other.notice if stage == "description" else recipe.notice  # It is about the description's weights.
        recipe = replace(recipe, **{stage: getattr(other, stage)}, notice=notice, changed=kept | {name: texts[name]})
    return recipe


def _with_settings(recipe: Recipe, texts: Mapping[str, str]) -> Recipe:
    stages = {stage: changed_stage(getattr(recipe, stage), stage, texts) for stage in STAGES}
    changed: Recipe = changed_stage(replace(recipe, **stages, changed={**recipe.changed, **texts}), "recipe", texts)
    return changed


def _no_such_setting(name: str, recipes: Sequence[Recipe], known: Sequence[str]) -> str:
    stage, _, last = name.rpartition(".")
    known = list(dict.fromkeys(known))
    alike = [each for each in known if each.endswith(f".{last}")] or get_close_matches(name, known, 1, 0.8)
    beside = [each for each in known if each.startswith(f"{stage or 'classifier'}.")]
    hint = f" Did you mean {' or '.join(alike)}?" if alike else f" There are {', '.join(beside)}." if beside else ""
    return (
        f"there is no setting {name} in {' or '.join(recipe.name for recipe in recipes)}.{hint} "
        f"`dunnock info --recipe {recipes[0].name}` lists them all"
    )
