"""Choosing a recipe when the user names none, and suggesting a better one."""

import logging

import pandas as pd

from dunnock.labels.events import SONG_S, is_target
from dunnock.model.joining import SongJoining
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
