"""Joining named syllables into one row for each song."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dunnock.arrays import Ints
from dunnock.errors import UsageError
from dunnock.labels.events import is_target

SONG_GAP_S = 1.0
BOUT = "bout"
"""The label of every bout."""


@dataclass(frozen=True)
class SongJoining:
    """A song is a run of syllables with the same file, channel and label and no pause longer than `gap_s`.

    With `bouts`, the labels are the syllable types of one bird, so a song runs across them and is labelled BOUT.
    `unknown` sounds and negatives are no part of a bout, and are joined label by label.
    """

    gap_s: float = SONG_GAP_S
    bouts: bool = False

    def __post_init__(self) -> None:
        if not self.gap_s >= 0:
            raise UsageError(f"expected a gap of 0 s or more, got {self.gap_s}")

    def song_labels(self, labels: "pd.Series[str]") -> "pd.Series[str]":
        """Return, for each syllable's label, the label of its song."""
        if not self.bouts:
            return labels
        labels = labels.astype(str)
        return labels.mask(is_target(labels), BOUT)

    def numbers(self, detections: pd.DataFrame) -> Ints:
        """Return the number of each row's song, counted from 0. The rows may be in any order."""
        voice = np.zeros(len(detections), int)  # one number for each combination of file, channel and label
        keys = [pd.factorize(detections[column]) for column in ("file", "channel") if column in detections]
        for codes, values in (*keys, pd.factorize(self.song_labels(detections["label"]), sort=True)):
            voice = voice * (len(values) + 1) + codes
        order = np.lexsort([detections["start_s"].to_numpy(), voice])
        voice = voice[order]
        ends_s = pd.Series(detections["end_s"].to_numpy(float)[order]).groupby(voice, sort=False).cummax()
        quiet_since = ends_s.shift().where(voice == np.roll(voice, 1)).to_numpy()
        # Rounded, since in floating point 0.9 − 0.7 is longer than 0.2.
        pauses_s = (detections["start_s"].to_numpy(float)[order] - quiet_since).round(9)
        numbers = np.empty(len(detections), int)
        numbers[order] = np.cumsum(~(pauses_s <= self.gap_s)) - 1
        return numbers

    def join(self, detections: pd.DataFrame, numbers: Ints | None = None) -> pd.DataFrame:
        """Make one row for each song, with the box around its syllables, their count and their mean probability.

        Other columns are its first syllable's. A bout also has its `sequence`: the labels in order with a space between
        them, and `_` for a space inside one. A caller that has the rows' `numbers` can pass them.
        """
        numbers = self.numbers(detections) if numbers is None else numbers
        order = np.lexsort([detections["start_s"].to_numpy(), numbers])
        firsts = order[np.diff(numbers[order], prepend=-1) > 0]
        rules = {"end_s": "max", "low_hz": "min", "high_hz": "max", "probability": "mean"}
        grouped = detections.groupby(numbers)
        songs = detections.iloc[firsts].reset_index(drop=True)
        songs = songs.assign(**{name: grouped[name].agg(rule) for name, rule in rules.items() if name in songs})
        songs["syllables"] = np.bincount(numbers)
        if self.bouts:
            words = detections["label"].astype(str).str.replace(" ", "_").to_numpy(object)[order]
            bouts = np.split(words, np.bincount(numbers).cumsum())[:-1]
            songs["sequence"] = pd.array([" ".join(bout) for bout in bouts], dtype=str)
            songs["label"] = self.song_labels(songs["label"])
        file = pd.factorize(detections["file"])[0][firsts]
        return songs.iloc[np.lexsort([songs["start_s"].to_numpy(), file])].reset_index(drop=True)


def joining_for(recipe: str, gap_s: float | None = None) -> SongJoining:
    """Return the rule that joins syllables into songs for this recipe. `gap_s` replaces its usual gap."""
    return SongJoining(SONG_GAP_S if gap_s is None else gap_s, bouts=recipe == "syllables")
