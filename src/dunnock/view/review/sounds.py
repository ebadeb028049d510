"""The sounds under review and the decisions on them, which are stored before they count."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.errors import UsageError
from dunnock.labels.channels import own_channel
from dunnock.labels.decisions import (
    CONTEXT_COLUMNS,
    DECISION_COLUMNS,
    SEEN_COLUMNS,
    add_decisions,
    match_decisions,
    read_decisions,
    remove_action,
)
from dunnock.view.review.folder import Folder

Box: TypeAlias = tuple[float, ...]


class Sound(NamedTuple):
    """What was proposed. A drawn sound has no score."""

    file: str
    box: Box
    label: str
    score: float = math.nan


class Decision(NamedTuple):
    """As `labels.decisions` stores it. `proposed`, `probability` and `seen` are what the reviewer was shown."""

    box: Box
    label: str
    verdict: str
    proposed: str
    probability: float
    seen: Box
    chosen_by: str = ""
    follows: str = ""


Changes: TypeAlias = dict[int, Decision | None]


class Sounds:
    """Numbered by their row in the table. Added ones follow: drawn, under the threshold, or from an earlier run."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        table = folder.table
        self._files, self._labels = table["file"].array, table["label"].array
        self._rows_of_file = table.groupby("file", observed=True).indices
        self._boxes = table[BOX_COLUMNS].to_numpy(np.float64)
        self._scores = table["score"].to_numpy(np.float64)
        self.added: list[Sound] = []
        self._added_to_file: dict[str, list[int]] = {}
        self.decisions: dict[int, Decision] = {}
        """By row, the latest last."""
        self._undoable: dict[int, Changes] = {}
        self._resume(read_decisions(folder.path))

    def _resume(self, stored: pd.DataFrame) -> None:
        matched = match_decisions(self.folder.table, stored)
        row_of_decision = {int(matched[row]): row for row in np.flatnonzero(matched >= 0).tolist()}
        for position, saved in enumerate(stored.to_dict("records")):
            box, seen = tuple(saved[name] for name in BOX_COLUMNS), tuple(saved[name] for name in SEEN_COLUMNS)
            said = {name: saved[name] for name in Decision._fields if name in saved}
            row = row_of_decision.get(position)
            if row is None:
                row = self.add(Sound(saved["file"], box, saved["proposed"] or saved["label"], saved["probability"]))
            self.decisions[row] = Decision(box=box, seen=seen, **said)

    def __len__(self) -> int:
        return len(self._boxes) + len(self.added)

    def sound(self, row: int) -> Sound:
        if not 0 <= row < len(self):
            raise UsageError(f"there is no sound number {row}")
        if self.is_added(row):
            return self.added[row - len(self._boxes)]
        return Sound(self._files[row], tuple(self._boxes[row].tolist()), self._labels[row], float(self._scores[row]))

    def is_added(self, row: int) -> bool:
        return row >= len(self._boxes)

    def is_drawn(self, row: int) -> bool:
        """If so, it is there only as long as its decision stands."""
        return self.is_added(row) and math.isnan(self.sound(row).score)

    def box(self, row: int) -> Box:
        return self.decisions[row].box if row in self.decisions else self.sound(row).box

    def channel(self, row: int) -> int | None:
        table, survey = self.folder.table, self.folder.survey
        stated = table["channel"].iloc[row] if "channel" in table and not self.is_added(row) else None
        return own_channel(stated, survey.about.get("channel") if survey else None)

    def during(self, file: str, start_s: float, end_s: float) -> list[int]:
        """The sounds of a recording between these times, but for added ones that have no decision."""
        rows = np.asarray(self._rows_of_file.get(file, ()), int)
        near: list[int] = rows[(self._boxes[rows, 1] > start_s) & (self._boxes[rows, 0] < end_s)].tolist()
        added = (row for row in self._added_to_file.get(file, ()) if row in self.decisions)
        return near + [row for row in added if self.box(row)[1] > start_s and self.box(row)[0] < end_s]

    def add(self, sound: Sound) -> int:
        self._added_to_file.setdefault(sound.file, []).append(len(self))
        self.added.append(sound)
        return len(self) - 1

    def decision(self, row: int, label: str, verdict: str) -> Decision:
        """A new one, about what the table proposed, in the sound's present box."""
        sound = self.sound(row)
        seen = self.decisions[row].seen if row in self.decisions else sound.box
        probability = sound.score if self.folder.kind == "survey" else math.nan
        return Decision(self.box(row), label, verdict, sound.label, probability, seen)

    def store(self, made: dict[int, Decision]) -> int | None:
        """As one action, whose number is returned; None if there is nothing to store."""
        if not made:
            return None
        rows = [
            (self.sound(row).file, *box, label, verdict, proposed, probability, *seen, *context)
            for row, (box, label, verdict, proposed, probability, seen, *context) in made.items()
        ]
        action = add_decisions(self.folder.path, pd.DataFrame(rows, columns=[*DECISION_COLUMNS, *CONTEXT_COLUMNS]))
        self._undoable[action] = {row: self.decisions.get(row) for row in made}
        self._apply({row: None if new.verdict == "cleared" else new for row, new in made.items()})
        return action

    def take_back(self, action: int) -> list[int]:
        """Undo an action of this sitting, and return its rows."""
        if action not in self._undoable:
            raise UsageError("there is nothing to undo")
        before = self._undoable[action]
        if any(later > action and not rows.keys().isdisjoint(before) for later, rows in self._undoable.items()):
            raise UsageError("this was decided again since, in another tab")
        remove_action(self.folder.path, action)
        self._apply(self._undoable.pop(action))
        return list(before)

    def _apply(self, changes: Changes) -> None:
        for row, new in changes.items():
            self.decisions.pop(row, None)
            if new is not None:
                self.decisions[row] = new
