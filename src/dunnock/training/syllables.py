"""The described syllables that pass from each step of training to the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Bools, Boxes, Floats, Ints
from dunnock.describe.base import Described, Description, rounding_steps
from dunnock.describe.windows import WindowOutputs
from dunnock.model.examples import Examples
from dunnock.training.label_boxes import meeting

# What `source` may be.
LABELLED = "labelled"
UNLABELLED = "unlabelled"  # between the labels of a fully annotated recording
BACKGROUND = "background"  # in sound that is mostly not the classes
REVIEWED = "reviewed"  # decided in the review of a survey
INVENTED = "invented"

# What `copy` may be, besides the name of a noise condition.
CLEAN = "clean"
DETECTED = "detected"  # the detector's own box for a syllable that the user boxed
DISTANT = "distant"

_NUMBERED = ("file", "group", "example")


@dataclass(frozen=True, eq=False)
class Syllables:
    """Described boxes. `table` has one row per box; `values[i]` describes the box in position `owner[i]`.

    Columns: BOX_COLUMNS, `prominence`, `file`, `group`, `label`, `source`, `copy`, `example` (the same for the boxes
    that one label covers), `not_label` (a class that a BACKGROUND sound is known not to be, or "") and `proposed`
    (the name that a reviewer was shown, or "").
    Chosen rows also have a `weight`. `sound`, where it is known, is the id of the recording's content.
    """

    table: pd.DataFrame
    values: Floats
    owner: Ints
    windows: WindowOutputs | None = None

    @classmethod
    def of(cls, boxes: Boxes, described: Described, **columns: Any) -> Self:
        placed = dict(zip(BOX_COLUMNS, boxes.T, strict=True))
        prominence = 1.0 if described.prominence is None else described.prominence
        table = pd.DataFrame({**placed, "prominence": prominence, "not_label": "", "proposed": "", **columns})
        return cls(table, described.values, described.owner, described.windows)

    @classmethod
    def join(cls, parts: Sequence["Syllables"]) -> Self:
        tables = [part.table for part in parts]
        values, owner, _, windows = join_described(parts, list(map(len, tables)))
        return cls(pd.concat(tables, ignore_index=True), values, owner, windows)

    def take(self, boxes: Ints, **columns: Any) -> "Syllables":
        """Return the boxes at these positions, with any further columns."""
        described = self._described.take(boxes)
        table = self.table.iloc[boxes].reset_index(drop=True).assign(**columns)
        return Syllables(table, described.values, described.owner, described.windows)

    def subset(self, keep: "Bools | pd.Series[bool]") -> "Syllables":
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def as_examples(self, description: Description) -> Examples:
        """Pack chosen rows for the model file. It may be shared, so whatever could hold a path becomes a number."""
        real = self.subset(self.table["source"] != INVENTED)
        table = real.table
        numbers = {name: pd.factorize(table[name])[0] for name in _NUMBERED}
        table = table[[*BOX_COLUMNS, "prominence", "weight", "label", "not_label", "proposed", "source"]].assign(
            **numbers,
            copy=table["copy"].where(table["copy"].isin([CLEAN, DETECTED, DISTANT]), pd.factorize(table["copy"])[0]),
            sound=table["sound"].fillna("") if "sound" in table else "",
        )
        return Examples.of(table, real._described, rounding_steps(description))

    @classmethod
    def from_examples(cls, examples: Examples, description: Description) -> Self:
        table, (values, owner, _, windows) = examples.unpack(rounding_steps(description))
        return cls(table.astype(dict.fromkeys(_NUMBERED, str)), values, owner, windows)

    @property
    def _described(self) -> Described:
        return Described(self.values, self.owner, None, self.windows)


def join_described(parts: Sequence[Described | Syllables], box_counts: Sequence[int]) -> Described:
    """Concatenate the rows of all parts, numbering each part's boxes on from those before it."""
    firsts = np.cumsum([0, *box_counts[:-1]])
    owners = [part.owner + first for part, first in zip(parts, firsts, strict=True)]
    windows = [part.windows for part in parts if part.windows]
    values = np.concatenate([part.values for part in parts])
    return Described(values, np.concatenate(owners), None, WindowOutputs.join(windows) if windows else None)


def lies_on(sounds: pd.DataFrame, others: pd.DataFrame) -> Bools:
    """Mark the sounds that overlap one of `others` in the same recording. Both have `sound` and BOX_COLUMNS."""
    met = np.zeros(len(sounds), bool)
    own, their = (table.groupby("sound").indices for table in (sounds, others))
    own_boxes, their_boxes = (table[BOX_COLUMNS].to_numpy(np.float64) for table in (sounds, others))
    for recording in own.keys() & their.keys() - {""}:
        met[own[recording]] = meeting(own_boxes[own[recording]], their_boxes[their[recording]]).any(axis=1)
    return met
