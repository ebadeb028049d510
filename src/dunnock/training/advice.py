"""Telling the user when another recipe would serve them better."""

import logging
from collections.abc import Iterable

from dunnock.taxa.checklists import checklists
from dunnock.taxa.labels import name_key, split_label
from dunnock.training.recipes.base import Recipe

log = logging.getLogger(__name__)


def suggest_ready_made(recipe: Recipe, labels: Iterable[str]) -> None:
    """Log one line if the `species` recipe is given birds that BirdNET is likely to know.

    BirdNET's own list of species comes only with its weights, so the world's checklists of birds stand in for it.
    """
    if recipe.name != "species":
        return
    if birds := sorted(filter(_is_bird_species, set(labels))):
        log.info(
            "BirdNET probably knows %s; for such species `--recipe birdnet` is far more accurate on passive recorders "
            "(for non-commercial use)",
            birds[0] if len(birds) == 1 else f"{len(birds)} of these classes, such as {birds[0]}",
        )


def _is_bird_species(label: str) -> bool:
    return any(checklists().knows(name_key(name)) for name in (label, *split_label(label)) if name)
