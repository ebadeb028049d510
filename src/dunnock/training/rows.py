"""Choosing which of the found syllables to train on, and how much each counts."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from dunnock.arrays import Floats, Ints
from dunnock.describe.base import Description
from dunnock.detect.base import check_ranges
from dunnock.labels.events import is_negative
from dunnock.training.extraction.invented import invented_negatives
from dunnock.training.syllables import DISTANT, LABELLED, REVIEWED, Syllables

_NEGATIVES_PER_CLASS_CAP = 4  # Negatives are of many kinds, so they may be this many times as numerous as a class.


@dataclass(frozen=True)
class InTurns:
    """Takes at most `per_class` syllables of each class and copy, from its recordings in turn, with equal weights."""

    per_class: int = 400

    adds_strangers = False

    def __post_init__(self) -> None:
        check_ranges(self, per_class=(1, np.inf))

    def choose(self, syllables: Syllables, description: Description, seed: int) -> Syllables:
        shuffled = syllables.table.sample(frac=1, random_state=seed)
        turn = shuffled.groupby(["label", "copy", "file"]).cumcount()
        queue = shuffled.iloc[np.argsort(turn, kind="stable")]
        cap = np.where(is_negative(queue["label"]), _NEGATIVES_PER_CLASS_CAP * self.per_class, self.per_class)
        place = queue.groupby(["label", "copy"]).cumcount().to_numpy()
        return syllables.take(np.sort(queue.index[place < cap]), weight=1.0)


@dataclass(frozen=True)
class ByProminence:
    """Draws the syllables under each label by the root of their prominence, and adds invented strangers.

    A label over many sounds mostly means the prominent ones. Every class gets the same weight, `class_weight` when
    close and as much again when distant, where one invented stranger has 1. A negative label has `negative_weight`
    times the root of the number of its sounds, and an unlabelled sound has 1, up to a limit for each kind.
    Reviewed songs weigh as negative labels do, whatever their label, but together never less than `class_weight`.
    They come from the user's own sites, so that weight is multiplied by `reviewed_factor`.
    """

    per_class: int = 200
    class_weight: float = 40.0
    negative_weight: float = 4.0
    reviewed_factor: float = 1.0

    adds_strangers = True

    def __post_init__(self) -> None:
        check_ranges(self, per_class=(1, 1e6), class_weight=(0, np.inf), negative_weight=(0, np.inf))
        check_ranges(self, reviewed_factor=(0.01, 100))

    def choose(self, syllables: Syllables, description: Description, seed: int) -> Syllables:
        table = syllables.table
        weight, most = np.zeros(len(table)), _NEGATIVES_PER_CLASS_CAP * self.per_class
        negative = is_negative(table["label"])
        kinds = [table["label"].mask(negative, ""), table["source"], table["copy"] == DISTANT]
        for _, rows in table.groupby(kinds):
            if negative[rows.index[0]]:
                draws, total = most, self._weight_by_count(rows)
            elif rows["source"].iloc[0] == REVIEWED:
                draws, total = most, max(self.class_weight, self._weight_by_count(rows))
            else:
                draws, total = self.per_class, self.class_weight
            if rows["source"].iloc[0] == REVIEWED:
                total *= self.reviewed_factor
            odds = rows["prominence"] ** 0.5
            shares = (odds / odds.groupby(rows["example"]).transform("sum")).to_numpy()
            weight[rows.index] = total / draws * _draw(shares, draws)
        chosen = np.flatnonzero(weight)
        return Syllables.join([syllables.take(chosen, weight=weight[chosen]), invented_negatives(description)])

    def _weight_by_count(self, rows: pd.DataFrame) -> float:
        sounds = rows.groupby("example").size()
        # A sound that the user singled out counts for more than one among many in a stretch of noise.
        singled_out = rows["source"].iloc[0] in (LABELLED, REVIEWED)
        total = (self.negative_weight * np.sqrt(sounds)).sum() if singled_out else sounds.sum()
        return float(min(total, _NEGATIVES_PER_CLASS_CAP * self.per_class))


RowChooser: TypeAlias = InTurns | ByProminence
"""`choose` gives the rows to fit, each with its `weight`. One that `adds_strangers` always has negatives among them."""


def _draw(odds: Floats, count: int) -> Ints:
    """Count how often each row comes up in `count` systematic draws: as often as its odds say, to within one."""
    reach = np.cumsum(odds)
    drawn = np.searchsorted(reach, (np.arange(count) + 0.5) / count * reach[-1])
    return np.bincount(drawn, minlength=len(odds))
