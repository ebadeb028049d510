"""A review in progress: queues of sounds, and decisions that are stored before they count."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Ints
from dunnock.audio.reader import own_channel
from dunnock.errors import UsageError
from dunnock.labels.decisions import (
    DECISION_COLUMNS,
    REJECTED_LABEL,
    SEEN_COLUMNS,
    add_decisions,
    match_decisions,
    read_decisions,
    remove_action,
)
from dunnock.labels.events import NEGATIVE_LABELS
from dunnock.view.review.folder import Folder

Order: TypeAlias = Literal["spread", "lowest", "highest"]
Box: TypeAlias = tuple[float, ...]

LONGEST_LABEL = 200
MOST_NEIGHBOURS = 100
ADDED = -1
"""The group of the sounds that the table lacks: those drawn in, and those reviewed after an earlier run."""


class Sound(NamedTuple):
    """A row of the table, or an added sound, which has no label or score of its own."""

    file: str
    box: Box
    label: str = ""
    score: float = math.nan


class Decision(NamedTuple):
    """`proposed`, `probability` and `seen` are the label, score and box that the reviewer was shown."""

    box: Box
    label: str
    verdict: str
    proposed: str
    probability: float
    seen: Box


Changes: TypeAlias = dict[int, Decision | None]


class Review:
    """Sounds are numbered by their row, and added ones follow. Groups are numbered by label. For one thread at a time.

    Everything that depends on the size of the table is done here, once.
    """

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        table = folder.table
        self._file_codes, files = pd.factorize(table["file"])
        self._files: list[str] = files.tolist()
        self._rows_of_file = table.groupby("file", observed=True, sort=False).indices
        self._group, labels = pd.factorize(table["label"], sort=True)
        self.labels: list[str] = list(labels)
        self._boxes = table[BOX_COLUMNS].to_numpy(np.float64)
        self._scores = table["score"].to_numpy(np.float64)
        by_score = np.lexsort([self._scores, self._group])
        self.members: Sequence[Ints] = np.split(by_score, np.cumsum(np.bincount(self._group)))[:-1]
        self.ranks = np.empty(len(table), int)
        for rows in self.members:
            self.ranks[rows] = np.arange(len(rows))

        self.decisions: dict[int, Decision] = {}
        self.reviewed = Counter[int]()
        self.given_labels = [Counter[str]() for _ in self.labels]
        self._added: list[Sound] = []
        self._undoable: list[tuple[int, Changes]] = []
        self._resume(read_decisions(folder.path))

    def _resume(self, stored: pd.DataFrame) -> None:
        matched = match_decisions(self.folder.table, stored)
        row_of_decision = {int(matched[row]): row for row in np.flatnonzero(matched >= 0).tolist()}
        for position, saved in enumerate(stored.to_dict("records")):
            box, seen = tuple(saved[name] for name in BOX_COLUMNS), tuple(saved[name] for name in SEEN_COLUMNS)
            decision = Decision(box, saved["label"], saved["verdict"], saved["proposed"], saved["probability"], seen)
            row = row_of_decision[position] if position in row_of_decision else self._add(saved["file"], box)
            self._apply({row: decision})

    def sound(self, row: int) -> Sound:
        if not 0 <= row < len(self._boxes) + len(self._added):
            raise UsageError(f"there is no sound number {row}")
        if row >= len(self._boxes):
            return self._added[row - len(self._boxes)]
        file, label = self._files[self._file_codes[row]], self.labels[self._group[row]]
        return Sound(file, tuple(self._boxes[row].tolist()), label, float(self._scores[row]))

    def box(self, row: int) -> Box:
        return self.decisions[row].box if row in self.decisions else self.sound(row).box

    def channel(self, row: int) -> int | None:
        table = self.folder.table
        stated = table["channel"].iloc[row] if "channel" in table and row < len(table) else None
        return own_channel(stated, self.folder.channel)

    def group_of(self, row: int) -> int:
        return int(self._group[row]) if row < len(self._group) else ADDED

    def group_name(self, group: int) -> str:
        """A cluster goes by the name given to most of it."""
        for label, count in self.given_labels[group].most_common(1):
            if self.folder.is_clusters and count > len(self.members[group]) / 2:
                return label
        return self.labels[group]

    def queue(self, group: int, order: Order, start: int = 0, *, reviewed: bool = False) -> Iterator[tuple[int, int]]:
        """Places in the queue, and their rows. Only the score sets the order, which keeps precision estimable."""
        first = len(self._boxes)
        rows = np.arange(first, first + len(self._added)) if group == ADDED else self._members(group)
        count = len(rows)
        offset, step = {"spread": (count // 2, _golden_step(count)), "lowest": (0, 1), "highest": (-1, -1)}[order]
        for place in range(start, count):
            row = int(rows[(offset + place * step) % count])
            decision = self.decisions.get(row)
            if group == ADDED:
                is_listed = decision is not None  # Without one, it was removed.
            else:
                is_listed = reviewed or decision is None or decision.verdict == "grouped"
            if is_listed:
                yield place, row

    def neighbours(self, row: int, start_s: float, end_s: float) -> list[int]:
        """The other sounds of the same recording that start between these times."""
        file = self.sound(row).file
        rows = np.asarray(self._rows_of_file.get(file, ()), int)
        starts_s = self._boxes[rows, 0]
        near: list[int] = rows[(start_s <= starts_s) & (starts_s < end_s)][:MOST_NEIGHBOURS].tolist()
        for other, added in enumerate(self._added, len(self._boxes)):
            if added.file == file and start_s <= added.box[0] < end_s and other in self.decisions:
                near.append(other)
        return [other for other in near if other != row]

    def accept(self, row: int) -> list[int]:
        """Each of these methods returns the rows that it changed."""
        return self.relabel(row, self._proposal(row))

    def relabel(self, row: int, label: str, box: Sequence[float] | None = None) -> list[int]:
        label = _checked_label(label)
        if label.lower() in NEGATIVE_LABELS:
            verdict = "rejected"
        elif self.group_of(row) == ADDED:
            verdict = "drawn"
        else:
            verdict = "accepted" if label == self._proposal(row) else "relabelled"
        if box is not None:
            box, band = _checked_box(box), self.box(row)[2:]
            if math.isnan(band[0]):  # A sound that came without a band stays so.
                box = (*box[:2], *band)
        return self._store({row: self._decision(row, verdict, label, box)})

    def reject(self, row: int) -> list[int]:
        return self.relabel(row, REJECTED_LABEL)

    def move(self, row: int, box: Sequence[float]) -> list[int]:
        """Correcting the box of an unreviewed sound also accepts it."""
        return self.relabel(row, self.decisions[row].label if row in self.decisions else self._proposal(row), box)

    def draw(self, beside: int, box: Sequence[float]) -> list[int]:
        """Add a missed sound to the recording of another, at first under the same label."""
        label, drawn = self._proposal(beside), _checked_box(box)
        return self.relabel(self._add(self.sound(beside).file, drawn), label)

    def clear(self, row: int) -> list[int]:
        return self._store({row: self._decision(row, "cleared", "")}) if row in self.decisions else []

    def name_group(self, group: int, label: str) -> list[int]:
        """Label a whole cluster, but for the members that were rejected or relabelled one by one."""
        if not self.folder.is_clusters:
            raise UsageError("only clusters can be named as a whole")
        label, rows = _checked_label(label), self._members(group).tolist()
        rows = [n for n in rows if n not in self.decisions or self.decisions[n].verdict in ("accepted", "grouped")]
        return self._store({row: self._decision(row, "grouped", label) for row in rows})

    def undo(self) -> list[int]:
        if not self._undoable:
            raise UsageError("there is nothing to undo")
        action, before = self._undoable[-1]
        remove_action(self.folder.path, action)
        self._undoable.pop()
        self._apply(before)
        return list(before)

    def _members(self, group: int) -> Ints:
        if not 0 <= group < len(self.members):
            raise UsageError(f"there is no group number {group}")
        return self.members[group]

    def _proposal(self, row: int) -> str:
        sound = self.sound(row)
        if sound.label:
            return self.group_name(self.group_of(row))
        if row not in self.decisions:
            raise UsageError("this sound was removed; give it a label to bring it back")
        return self.decisions[row].label

    def _add(self, file: str, box: Box) -> int:
        self._added.append(Sound(file, box))
        return len(self._boxes) + len(self._added) - 1

    def _decision(self, row: int, verdict: str, label: str, box: Sequence[float] | None = None) -> Decision:
        sound = self.sound(row)
        seen = self.decisions[row].seen if row in self.decisions else sound.box
        probability = math.nan if self.folder.is_clusters else sound.score
        return Decision(tuple(box or self.box(row)), label, verdict, sound.label, probability, seen)

    def _store(self, made: dict[int, Decision]) -> list[int]:
        if made:
            rows = [
                (self.sound(row).file, *box, label, verdict, proposed, probability, *seen)
                for row, (box, label, verdict, proposed, probability, seen) in made.items()
            ]
            action = add_decisions(self.folder.path, pd.DataFrame(rows, columns=DECISION_COLUMNS))
            self._undoable.append((action, {row: self.decisions.get(row) for row in made}))
            self._apply({row: None if new.verdict == "cleared" else new for row, new in made.items()})
        return list(made)

    def _apply(self, changes: Changes) -> None:
        for row, new in changes.items():
            if row in self.decisions:
                self._count(row, self.decisions.pop(row).label, -1)
            if new is not None:
                self.decisions[row] = new
                self._count(row, new.label, 1)

    def _count(self, row: int, label: str, change: int) -> None:
        group = self.group_of(row)
        self.reviewed[group] += change
        if group != ADDED:
            self.given_labels[group][label] += change


def _golden_step(count: int) -> int:
    """Steps of the golden section visit every place once, and any number of them cover the scores evenly."""
    return next(step for step in range(round(0.618 * count), 2 * count + 2) if math.gcd(step, count) == 1)


def _checked_label(label: str) -> str:
    label = unicodedata.normalize("NFC", " ".join(label.split()))
    if not 0 < len(label) <= LONGEST_LABEL or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in label):
        raise UsageError(f"expected a label of 1 to {LONGEST_LABEL} printable characters")
    return label


def _checked_box(box: Sequence[float]) -> Box:
    if not (len(box) == 4 and 0 <= box[0] < box[1] < math.inf and 0 <= box[2] < box[3] < math.inf):
        raise UsageError(f"expected a box with 0 ≤ start < end and 0 ≤ low < high, got {list(box)}")
    return round(box[0], 4), round(box[1], 4), float(round(box[2])), float(round(box[3]))
