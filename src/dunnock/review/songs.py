"""The sounds under review, joined into the songs that cards show."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dunnock.arrays import Floats, Ints
from dunnock.errors import UsageError
from dunnock.labels.events import EVENT_COLUMNS
from dunnock.review.folder import stacked
from dunnock.review.sounds import Box, Sound, Sounds

LONGEST_S = 20.0
"""A longer song is cut into equal parts, since a decision must cover only what its card shows."""
_ID_MASK = 2**63 - 1


@dataclass(frozen=True)
class Song:
    """The song on one card. `sounds` are its syllables by row, as proposed on this card, and `box` is around them all.

    `number` holds only while this review is open. `id` comes from the syllables' ids, and is stored with each decision.
    """

    number: int
    id: int
    sounds: dict[int, Sound]
    box: Box
    label: str
    site: str
    day: str
    is_unexpected: bool = False

    @property
    def file(self) -> str:
        return next(iter(self.sounds.values())).file

    @property
    def is_stretch(self) -> bool:
        """Tell whether this is a stretch of time in which the model did not detect the label."""
        return any(math.isnan(sound.box[2]) and sound.score == 0 for sound in self.sounds.values())


class Songs:
    """All songs of a review, grouped once at its start. A hit or a member of a cluster is a song of one syllable."""

    def __init__(self, sounds: Sounds) -> None:
        self._sounds, self._folder = sounds, sounds.folder
        rows = _with_added(sounds)
        numbers, ids = self._grouped(rows)
        # Complex numbers sort by song and then by time, which is quick for rows that are nearly in that order.
        self._rows = np.argsort(numbers + 1j * rows["start_s"].to_numpy(float), kind="stable")
        self._bounds = np.append(np.flatnonzero(np.diff(numbers[self._rows], prepend=-1)), len(rows))
        self._song_of_row = np.empty(len(rows), int)
        self._song_of_row[self._rows] = np.repeat(np.arange(len(self._bounds) - 1), np.diff(self._bounds))
        first_rows = self._rows[self._bounds[:-1]]
        self._ids = ids[first_rows]
        is_unexpected = np.zeros(len(rows), bool)
        is_unexpected[: len(self._folder.table)] = self._folder.table.get("unexpected", False)

        firsts = rows[["file", "start_s", "label"]].iloc[first_rows]
        places = self._folder.places(firsts["file"], firsts["start_s"].to_numpy(float))
        self.table = places.assign(label=self._song_labels(firsts["label"]).array).astype("category")
        """`site,day,label,unexpected` of each song that was there at the start."""
        self.table["unexpected"] = self._is_unexpected = is_unexpected[first_rows]
        self._columns = [self.table[name].array for name in ("label", "site", "day")]
        self._made: dict[int, Song] = {}
        self._added_songs: dict[tuple[tuple[int, str], ...], Song] = {}
        self._added_song_of_row: dict[int, int] = {}

    def __getitem__(self, number: int) -> Song:
        if number not in self._made:
            if not 0 <= number < len(self.table):
                raise UsageError(f"there is no song number {number}")
            rows = self._rows[self._bounds[number] : self._bounds[number + 1]].tolist()
            label, site, day = (column[number] for column in self._columns)
            sounds = {row: self._sounds.sound(row) for row in rows}
            where = self._box_around(rows), label, site, day, bool(self._is_unexpected[number])
            self._made[number] = Song(number, int(self._ids[number]), sounds, *where)
        return self._made[number]

    def of(self, row: int) -> Song:
        self._sounds.sound(row)
        return self[self.number_of(row)]

    def number_of(self, row: int) -> int:
        return self._added_song_of_row[row] if row >= len(self._song_of_row) else int(self._song_of_row[row])

    def extends_another(self, song: Song) -> bool:
        others = {self.number_of(row) for row in song.sounds} - {song.number}
        return any(self[number].label == song.label for number in others)

    def mean(self, scores: Floats) -> Floats:
        """Average a score for each row of the folder's table by song. A song of only added sounds gets NaN."""
        known = np.flatnonzero(~np.isnan(scores))
        totals = np.bincount(self._song_of_row[known], scores[known], len(self.table))
        counts = np.bincount(self._song_of_row[known], minlength=len(self.table))
        return np.asarray(totals / np.where(counts, counts, np.nan))

    def make(self, cards: list[dict[int, Sound]]) -> list[Song]:
        """Give a song for each of these sets of sounds, making a new one unless it exists already."""
        firsts = [next(iter(sounds.values())) for sounds in cards]
        files = pd.Series([first.file for first in firsts], dtype=str)
        places = self._folder.places(files, np.array([first.box[0] for first in firsts]))
        labels = self._song_labels(pd.Series([first.label for first in firsts], dtype=str))
        return [self._make(*each) for each in zip(cards, labels, places["site"], places["day"], strict=True)]

    def extend(self, song: Song, row: int) -> None:
        song.sounds[row] = self._sounds.sound(row)
        self._added_song_of_row[row] = song.number

    def place_added(self) -> None:
        """Give a song to each sound that another reviewer has added."""
        sounds = self._sounds
        for row in range(len(self._song_of_row), len(sounds)):
            if row not in self._added_song_of_row and row in sounds.decisions:
                song = next((each for each in self._made.values() if each.id == sounds.decisions[row].song), None)
                if song and song.file == sounds.sound(row).file:
                    self.extend(song, row)
                else:
                    self.make([{row: sounds.sound(row)}])

    def _grouped(self, rows: pd.DataFrame) -> tuple[Ints, Ints]:
        """Give each row's song as a number and as an id.

        Syllables that were decided together stay together, however this table would join them. Otherwise a decided
        song could return as part of an undecided one.
        """
        joining, count = self._folder.joining, len(self._folder.table)
        if not (joining and len(rows)):
            return np.arange(len(rows)), np.zeros(len(rows), np.int64)
        card_of = {row: decision.song for row, decision in self._sounds.decisions.items() if decision.song}
        is_joined = np.arange(len(rows)) < count
        is_joined[[row for row in range(count, len(rows)) if row not in card_of]] = True
        joined = np.flatnonzero(is_joined)
        added_ids = np.array([self._sounds.id(row) for row in joined[count:]], np.int64)
        own_ids = np.r_[self._folder.table["id"].to_numpy(), added_ids]
        numbers, ids = np.full(len(rows), -1), np.zeros(len(rows), np.int64)
        if len(joined):
            songs, starts_s = joining.numbers(rows.iloc[joined]), rows["start_s"].to_numpy(float)[joined]
            order = np.argsort(songs + 1j * starts_s, kind="stable")
            bounds = _part_bounds(songs[order], starts_s[order])
            numbers[joined[order]] = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
            ids[joined] = (np.add.reduceat(own_ids[order], bounds[:-1]) & _ID_MASK)[numbers[joined]]
        is_stored = np.isin(ids, list(card_of.values()))
        files = rows["file"].cat.codes.to_numpy()
        stored_songs = zip(files[is_stored].tolist(), ids[is_stored].tolist(), strict=True)
        number_of = dict(zip(stored_songs, numbers[is_stored].tolist(), strict=True))
        first_new = int(numbers.max()) + 1
        for row, card in card_of.items():
            numbers[row] = number_of.setdefault((int(files[row]), card), first_new + len(number_of))
            ids[row] = card
        return numbers, ids

    def _make(self, sounds: dict[int, Sound], label: str, site: str, day: str) -> Song:
        key = _proposals(sounds)
        first_row = key[0][0]
        if first_row < len(self._song_of_row) and _proposals(self.of(first_row).sounds) == key:
            return self.of(first_row)
        if key not in self._added_songs:
            number = len(self.table) + len(self._added_songs)
            song_id = sum(map(self._sounds.id, sounds)) & _ID_MASK
            song = Song(number, song_id, sounds, self._box_around(list(sounds)), label, site, day)
            self._made[number] = self._added_songs[key] = song
            for row in sounds:
                self._added_song_of_row.setdefault(row, number)
        return self._added_songs[key]

    def _song_labels(self, labels: "pd.Series[str]") -> "pd.Series[str]":
        return self._folder.joining.song_labels(labels) if self._folder.joining else labels

    def _box_around(self, rows: list[int]) -> Box:
        boxes = np.array([self._sounds.box(row) for row in rows])
        (start_s, _, low_hz, _), (_, end_s, _, high_hz) = boxes.min(axis=0).tolist(), boxes.max(axis=0).tolist()
        return start_s, end_s, low_hz, high_hz


def _proposals(sounds: dict[int, Sound]) -> tuple[tuple[int, str], ...]:
    return tuple(sorted((row, sound.label) for row, sound in sounds.items()))


def _with_added(sounds: Sounds) -> pd.DataFrame:
    if not sounds.added:
        return sounds.folder.table
    added = pd.DataFrame([(file, *box, label) for file, box, label, _ in sounds.added], columns=EVENT_COLUMNS)
    return stacked([sounds.folder.table[EVENT_COLUMNS], added])


def _part_bounds(numbers: Ints, starts_s: Floats) -> Ints:
    """Find where each song or part of a long one begins, in rows sorted by song and time. Append the row count."""
    firsts = np.flatnonzero(np.diff(numbers, prepend=-1))
    sizes = np.diff(firsts, append=len(numbers))
    into_s = starts_s - np.repeat(starts_s[firsts], sizes)
    lengths_s = into_s[firsts + sizes - 1] + 1e-6
    parts = into_s // np.repeat(lengths_s / np.ceil(lengths_s / LONGEST_S), sizes)
    is_first = (np.diff(numbers, prepend=-1) != 0) | (np.diff(parts, prepend=0) != 0)
    return np.append(np.flatnonzero(is_first), len(numbers))
