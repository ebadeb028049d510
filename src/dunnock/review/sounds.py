"""The sounds under review and the decisions on them. A decision takes effect only once it is on disk."""

import hashlib
import math
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.errors import UsageError
from dunnock.labels.channels import own_channel
from dunnock.labels.events import is_target
from dunnock.review.folder import Folder
from dunnock.store.decisions import (
    PENDING,
    SEEN_COLUMNS,
    add_decisions,
    match_decisions,
    read_decisions,
    undo_decisions,
)
from dunnock.store.decisions.file import count_changes
from dunnock.survey.summary.songs import CHANGED, has_changed

Box: TypeAlias = tuple[float, ...]


class Sound(NamedTuple):
    """A sound with the label that was proposed for it. A drawn sound has no score."""

    file: str
    box: Box
    label: str
    score: float = math.nan


class Opinion(NamedTuple):
    """One reviewer's decision that no other has replaced."""

    uid: str
    reviewer: str
    verdict: str
    label: str


class Decision(NamedTuple):
    """A row of `read_decisions`. `proposed`, `probability` and `seen` are what the reviewer was shown."""

    box: Box
    label: str
    verdict: str
    proposed: str
    probability: float
    seen: Box
    chosen_by: str = ""
    follows: str = ""
    note: str = ""
    song: int = 0
    opinions: tuple[Opinion, ...] = ()


class _Action(NamedTuple):
    """One action of the reviewer: the uid that it stored for each row, and those stored in a searched survey."""

    uids: dict[int, str]
    in_survey: list[str]


class Sounds:
    """The sounds by their row in the table, then the added ones: drawn, under the threshold, or of an earlier run."""

    def __init__(self, folder: Folder, reviewer: str = "") -> None:
        self.folder, self.reviewer = folder, reviewer
        table = folder.table
        self._files, self._labels = table["file"].array, table["label"].array
        self._rows_of_file = table.groupby("file", observed=True).indices
        self._boxes = table[BOX_COLUMNS].to_numpy(np.float64)
        self._scores = table["score"].to_numpy(np.float64)
        self._ids = table["id"].to_numpy() if "id" in table else None
        self.added: list[Sound] = []
        self._added_to_file: dict[str, list[int]] = {}
        self._row_of_added: dict[tuple[str, str, str], int] = {}
        self.decisions: dict[int, Decision] = {}
        """The decision on each row, the latest last."""
        self.shown: Mapping[int, Collection[Opinion]] = {}
        """The opinions that this reviewer last saw on each row. A decision never replaces one that they did not see."""
        self._row_of_uid: dict[str, int] = {}
        self._actions: list[_Action] = []
        self._undone: set[int] = set()
        self._changes = -1
        self.read_changes()

    def read_changes(self) -> list[int]:
        """Take in what others have decided since the last call, and give the rows that changed."""
        if (changes := count_changes(self.folder.path)) == self._changes:
            return []
        stored, before = read_decisions(self.folder.path, pending=True), self.decisions
        self._changes, self.decisions = changes, {}
        matched = match_decisions(self.folder.table, stored)
        row_of_decision = {int(matched[row]): row for row in np.flatnonzero(matched >= 0).tolist()}
        for position, saved in enumerate(stored.to_dict("records")):
            box, seen = tuple(saved[name] for name in BOX_COLUMNS), tuple(saved[name] for name in SEEN_COLUMNS)
            opinions = tuple(map(Opinion._make, saved.pop("opinions")))
            sound = Sound(saved["file"], seen, saved["proposed"] or saved["label"], saved["probability"])
            known = (self._row_of_uid.get(opinion.uid) for opinion in opinions)
            rows = (*known, row_of_decision.get(position), self.find_added(sound))
            row = next((row for row in rows if row is not None and row not in self.decisions), None)
            row = self.add(sound) if row is None else row
            said = {name: saved[name] for name in Decision._fields if name in saved}
            self.decisions[row] = Decision(box=box, seen=seen, opinions=opinions, **said)
            self._row_of_uid |= {opinion.uid: row for opinion in opinions}
        rows_of_both = [*(row for row in before if row not in self.decisions), *self.decisions]
        return [row for row in rows_of_both if self.opinions(row) != (before[row].opinions if row in before else ())]

    def __len__(self) -> int:
        return len(self._boxes) + len(self.added)

    def sound(self, row: int) -> Sound:
        if not 0 <= row < len(self):
            raise UsageError(f"there is no sound number {row}")
        if self.is_added(row):
            return self.added[row - len(self._boxes)]
        return Sound(self._files[row], tuple(self._boxes[row].tolist()), self._labels[row], float(self._scores[row]))

    def id(self, row: int) -> int:
        """Give a number that is the same for this sound in every review of the folder."""
        if self._ids is not None and not self.is_added(row):
            return int(self._ids[row])
        file, box, label, _ = self.sound(row)
        return int.from_bytes(hashlib.blake2b(repr((Path(file).name, box, label)).encode(), digest_size=7).digest())

    def is_added(self, row: int) -> bool:
        return row >= len(self._boxes)

    def is_drawn(self, row: int) -> bool:
        """Tell whether a reviewer drew this sound. If so, it exists only as long as its decision stands."""
        return self.is_added(row) and math.isnan(self.sound(row).score)

    def box(self, row: int) -> Box:
        return self.decisions[row].box if row in self.decisions else self.sound(row).box

    def opinions(self, row: int) -> tuple[Opinion, ...]:
        return self.decisions[row].opinions if row in self.decisions else ()

    def channel(self, row: int) -> int | None:
        table, survey = self.folder.table, self.folder.survey
        stated = table["channel"].iloc[row] if "channel" in table and not self.is_added(row) else None
        return own_channel(stated, survey.about.get("channel") if survey else None)

    def during(self, file: str, start_s: float, end_s: float) -> list[int]:
        """List the rows of a recording between these times, except added ones that have no decision."""
        rows = np.asarray(self._rows_of_file.get(file, ()), int)
        near: list[int] = rows[(self._boxes[rows, 1] > start_s) & (self._boxes[rows, 0] < end_s)].tolist()
        added = (row for row in self._added_to_file.get(file, ()) if row in self.decisions)
        return near + [row for row in added if self.box(row)[1] > start_s and self.box(row)[0] < end_s]

    def add(self, sound: Sound) -> int:
        self._added_to_file.setdefault(sound.file, []).append(len(self))
        self._row_of_added[_key(sound)] = len(self)
        self.added.append(sound)
        return len(self) - 1

    def find_added(self, sound: Sound) -> int | None:
        return self._row_of_added.get(_key(sound))

    def decision(self, row: int, label: str, verdict: str) -> Decision:
        """Make a new decision on what the table proposed, with the sound's present box."""
        sound, earlier = self.sound(row), self.decisions.get(row)
        probability = sound.score if self.folder.kind == "survey" else math.nan
        seen, note = (earlier.seen, earlier.note) if earlier else (sound.box, "")
        return Decision(self.box(row), label, verdict, sound.label, probability, seen, note=note)

    def store(self, made: dict[int, Decision]) -> int | None:
        """Store decisions as one action, and give its number; None if there is nothing to store."""
        if not made:
            return None
        replaced = {row: self._replaced(row) for row in made}
        table = self._table(made).assign(replaces=[" ".join(each.uid for each in own) for own in replaced.values()])
        uids = add_decisions(self.folder.path, table)
        self._actions.append(_Action(dict(zip(made, uids, strict=True)), self._store_in_survey(table, replaced)))
        self._row_of_uid |= dict(zip(uids, made, strict=True))
        # Where another's decision still stands, `read_changes` must combine the two.
        if all(len(own) == len(self.opinions(row)) for row, own in replaced.items()):
            self._changes += len(made)
            for (row, new), uid in zip(made.items(), uids, strict=True):
                self.decisions.pop(row, None)
                if new.verdict != "cleared":
                    self.decisions[row] = new._replace(opinions=(Opinion(uid, self.reviewer, new.verdict, new.label),))
        return len(self._actions)

    def take_back(self, number: int) -> None:
        """Undo an action by its number. Asking twice, as a page may if the reply is lost, undoes nothing more."""
        if not 0 < number <= len(self._actions):
            raise UsageError("there is nothing to undo")
        if number in self._undone:
            return
        action = self._actions[number - 1]
        later = (each for place, each in enumerate(self._actions[number:], number + 1) if place not in self._undone)
        standing = {opinion.uid for row in action.uids for opinion in self.opinions(row)}
        if any(uid not in standing and row in each.uids for each in later for row, uid in action.uids.items()):
            raise UsageError("this was decided again since, in another tab")
        undo_decisions(self.folder.path, action.uids.values())
        if action.in_survey and self.folder.survey:
            undo_decisions(self.folder.survey.folder, action.in_survey)
        self._undone.add(number)

    def _replaced(self, row: int) -> list[Opinion]:
        """List the opinions that a new decision replaces: the reviewer's own, doubts, and all sides of a dispute.

        Another reviewer's verdict stays beside it, unless it is unsigned, as those of earlier releases are.
        """
        seen = [each for each in self.shown.get(row, self.opinions(row)) if each in self.opinions(row)]
        verdicts = {each.label for each in seen if each.verdict not in PENDING}
        replaceable = (*PENDING, "grouped")
        return [
            each
            for each in seen
            if each.reviewer == self.reviewer or each.verdict in replaceable or len(verdicts) > 1 or not each.reviewer
        ]

    def _table(self, made: dict[int, Decision]) -> pd.DataFrame:
        files = [self.sound(row).file for row in made]
        survey, sounds = self.folder.survey, self.folder.recordings["sound"]
        for file in set(files):
            if survey and has_changed(survey, file):
                raise UsageError(f"{file}: {CHANGED}; run `dunnock analyze` again, and reload this page")
        table = pd.DataFrame(made.values(), columns=Decision._fields)
        table[BOX_COLUMNS], table[SEEN_COLUMNS] = (np.array(table.pop(name).tolist()) for name in ("box", "seen"))
        ids = [0 if self._ids is None or self.is_added(row) else self.id(row) for row in made]
        return table.assign(
            file=files, sound=[sounds.get(file, "") for file in files], detection=ids, reviewer=self.reviewer
        )

    def _store_in_survey(self, table: pd.DataFrame, replaced: Mapping[int, list[Opinion]]) -> list[str]:
        """Store named hits in the searched survey as records. A rejected hit says nothing of the survey's classes."""
        if self.folder.kind != "hits" or self.folder.survey is None:
            return []
        is_named = is_target(table["label"]) & ~table["verdict"].isin([*PENDING, "cleared"])
        records = table.assign(
            verdict=table["verdict"].where(is_named, "cleared"), label=table["label"].where(is_named, "")
        )
        records = records[is_named | np.array([bool(own) for own in replaced.values()])].drop(columns="replaces")
        return add_decisions(self.folder.survey.folder, records.assign(chosen_by="search")) if len(records) else []


def _key(sound: Sound) -> tuple[str, str, str]:
    """Give a dictionary key for a sound. Its box is text, since one without a band holds NaN, which equals nothing."""
    return os.path.realpath(sound.file), repr(sound.box), sound.label
