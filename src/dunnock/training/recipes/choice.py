"""Choosing a recipe when the user names none, and suggesting a better one."""

import logging
from collections.abc import Iterable

import pandas as pd

from dunnock.labels.events import SONG_S, is_target
from dunnock.model.joining import SongJoining
from dunnock.taxa.checklists import checklists
from dunnock.taxa.labels import name_key, split_label
from dunnock.training.label_boxes import END_TOLERANCE_S
from dunnock.training.recipes import DEFAULT_RECIPE

log = logging.getLogger(__name__)

_LEAST_IN_BOUTS = 0.75  # of the labels
_FEWEST_CHANGES = 20
_MOST_OVERLAPS = 0.05  # of the changes


def default_recipe(examples: pd.DataFrame) -> str:
    """Choose the recipe for examples from `gather_examples`, and log it if it is not the usual one."""
    if not are_syllable_types(examples):
        return DEFAULT_RECIPE
    log.info(
        "These labels are short and follow each other like the syllables of one song, so the recipe is `syllables`. "
        "If they are species, give --recipe species (recipe='species')."
    )
    return "syllables"


def are_syllable_types(examples: pd.DataFrame) -> bool:
    """Tell whether the labels are parts of a song: mostly short, in bouts of several types, and taking turns.

    Species keep to songs of their own, and where they sing at once their sounds overlap.
    """
    targets = examples[is_target(examples["label"])]
    timed = targets.dropna(subset="start_s").sort_values("start_s", kind="stable").reset_index(drop=True)
    bouts = timed.groupby(SongJoining(SONG_S, bouts=True).numbers(timed))
    is_short = timed["end_s"] - timed["start_s"] <= SONG_S
    in_mixed_bout = bouts["label"].transform("nunique") > 1
    before = bouts[["label", "end_s"]].shift()
    changes = before["label"].notna() & (before["label"] != timed["label"])
    overlaps = changes & (before["end_s"] > timed["start_s"] + END_TOLERANCE_S)
    return bool(
        (is_short & in_mixed_bout).sum() >= _LEAST_IN_BOUTS * len(targets)
        and changes.sum() >= _FEWEST_CHANGES
        and overlaps.sum() <= _MOST_OVERLAPS * changes.sum()
    )


def suggest_ready_made(recipe: str, labels: Iterable[str]) -> None:
    """Log one line if the `species` recipe is given birds that BirdNET is likely to know.

    BirdNET's own list of species comes only with its weights, so the world's checklists of birds stand in for it.
    """
    if recipe != "species":
        return
    if birds := sorted(filter(_is_bird_species, set(labels))):
        log.info(
            "BirdNET probably knows %s; for such species `--recipe birdnet` is far more accurate on passive recorders "
            "(for non-commercial use)",
            birds[0] if len(birds) == 1 else f"{len(birds)} of these classes, such as {birds[0]}",
        )


def _is_bird_species(label: str) -> bool:
    return any(checklists().knows(name_key(name)) for name in (label, *split_label(label)) if name)
