"""The sounds under review, joined into the songs that cards show."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dunnock.arrays import Floats, Ints
from dunnock.errors import UsageError
from dunnock.labels.events import EVENT_COLUMNS
from dunnock.view.review.folder import stacked
from dunnock.view.review.sounds import Box, Sound, Sounds

LONGEST_S = 20.0
"""A longer song is cut into equal parts, since a decision must cover only what its card shows."""


@dataclass(frozen=True)
class Song:
    """`sounds` are its syllables by row, each as it is proposed on this card. `box` is around them all."""

    number: int
    sounds: dict[int, Sound]
    box: Box
    label: str
    site: str
    day: str

    @property
    def file(self) -> str:
        return next(iter(self.sounds.values())).file


class Songs:
    """A hit or a member of a cluster is a song of one syllable. What depends on the table's size is done here, once."""

    def __init__(self, sounds: Sounds) -> None:
        self._sounds, self._folder = sounds, sounds.folder
        rows, joining = _with_added(sounds), sounds.folder.joining
        starts_s = rows["start_s"].to_numpy(float)
        numbers = joining.numbers(rows) if joining and len(rows) else np.arange(len(rows))
        # Complex numbers sort by song and then by time, which is quick for rows that are nearly in that order.
        self._rows = np.argsort(numbers + 1j * starts_s, kind="stable")
        self._bounds = _part_bounds(numbers[self._rows], starts_s[self._rows])
        self._song_of_row = np.empty(len(rows), int)
        self._song_of_row[self._rows] = np.repeat(np.arange(len(self._bounds) - 1), np.diff(self._bounds))

        firsts = rows[["file", "start_s", "label"]].iloc[self._rows[self._bounds[:-1]]]
        places = self._folder.places(firsts["file"], firsts["start_s"].to_numpy(float))
        self.table = places.assign(label=self._song_labels(firsts["label"]).array).astype("category")
        """`site,day,label` of each song that was there at the start."""
        self._columns = [self.table[name].array for name in ("label", "site", "day")]
        self._made: dict[int, Song] = {}
        self._later: dict[tuple[tuple[int, str], ...], Song] = {}
        self._later_song_of_row: dict[int, int] = {}

    def __getitem__(self, number: int) -> Song:
        if number not in self._made:
            if not 0 <= number < len(self.table):
                raise UsageError(f"there is no song number {number}")
            rows = self._rows[self._bounds[number] : self._bounds[number + 1]].tolist()
            label, site, day = (column[number] for column in self._columns)
            sounds = {row: self._sounds.sound(row) for row in rows}
            self._made[number] = Song(number, sounds, self._around(rows), label, site, day)
        return self._made[number]

    def of(self, row: int) -> Song:
        self._sounds.sound(row)
        return self[self.number_of(row)]

    def number_of(self, row: int) -> int:
        return self._later_song_of_row[row] if row >= len(self._song_of_row) else int(self._song_of_row[row])

    def extends_another(self, song: Song) -> bool:
        others = {self.number_of(row) for row in song.sounds} - {song.number}
        return any(self[number].label == song.label for number in others)

    def mean(self, scores: Floats) -> Floats:
        """Each song's mean of a score for every row of the folder's table. NaN for one of added sounds alone."""
        known = np.flatnonzero(~np.isnan(scores))
        totals, counts = (
            np.bincount(self._song_of_row[known], each, len(self.table)) for each in (scores[known], None)
        )
        return np.asarray(totals / np.where(counts, counts, np.nan))

    def make(self, cards: list[dict[int, Sound]]) -> list[Song]:
        """A song for each of these sets of sounds, which is a new one unless it is there already."""
        firsts = [next(iter(sounds.values())) for sounds in cards]
        files = pd.Series([first.file for first in firsts], dtype=str)
        places = self._folder.places(files, np.array([first.box[0] for first in firsts]))
        labels = self._song_labels(pd.Series([first.label for first in firsts], dtype=str))
        return [self._make(*each) for each in zip(cards, labels, places["site"], places["day"], strict=True)]

    def extend(self, song: Song, row: int) -> None:
        song.sounds[row] = self._sounds.sound(row)
        self._later_song_of_row[row] = song.number

    def _make(self, sounds: dict[int, Sound], label: str, site: str, day: str) -> Song:
        key = _proposals(sounds)
        if key[0][0] < len(self._song_of_row) and _proposals((known := self.of(key[0][0])).sounds) == key:
            return known
        if key not in self._later:
            number = len(self.table) + len(self._later)
            self._made[number] = self._later[key] = Song(number, sounds, self._around(list(sounds)), label, site, day)
            for row in sounds:
                self._later_song_of_row.setdefault(row, number)
        return self._later[key]

    def _song_labels(self, labels: "pd.Series[str]") -> "pd.Series[str]":
        return self._folder.joining.song_labels(labels) if self._folder.joining else labels

    def _around(self, rows: list[int]) -> Box:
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
    """Where each song, or part of a long one, begins among rows in order of song and time; then their count."""
    firsts = np.flatnonzero(np.diff(numbers, prepend=-1))
    sizes = np.diff(firsts, append=len(numbers))
    into_s = starts_s - np.repeat(starts_s[firsts], sizes)
    lengths_s = into_s[firsts + sizes - 1] + 1e-6
    parts = into_s // np.repeat(lengths_s / np.ceil(lengths_s / LONGEST_S), sizes)
    is_first = (np.diff(numbers, prepend=-1) != 0) | (np.diff(parts, prepend=0) != 0)
    return np.append(np.flatnonzero(is_first), len(numbers))
