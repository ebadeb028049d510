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
        """The label of the song that a syllable with each of these labels is in."""
        if not self.bouts:
            return labels
        labels = labels.astype(str)
        return labels.mask(is_target(labels), BOUT)

    def numbers(self, detections: pd.DataFrame) -> Ints:
        """Each row's song, counted from 0. The rows may be in any order."""
        voice = [pd.factorize(detections[column])[0] for column in ("file", "channel") if column in detections]
        voice.append(pd.factorize(self.song_labels(detections["label"]), sort=True)[0])
        order = np.lexsort([detections["start_s"].to_numpy(), *reversed(voice)])
        voice = [codes[order] for codes in voice]
        ends_s = pd.Series(detections["end_s"].to_numpy(float)[order])
        quiet_since = ends_s.groupby(voice).cummax().groupby(voice).shift().to_numpy()
        # Rounded, since in floating point 0.9 − 0.7 is longer than 0.2.
        pauses_s = (detections["start_s"].to_numpy(float)[order] - quiet_since).round(9)
        numbers = np.empty(len(detections), int)
        numbers[order] = np.cumsum(~(pauses_s <= self.gap_s)) - 1
        return numbers

    def join(self, detections: pd.DataFrame) -> pd.DataFrame:
        """Each song with the box around its syllables, their count and mean probability, and the first one's rest.

        A bout also has its `sequence`: the labels in order with a space between them, and `_` for a space inside one.
        """
        table = detections.assign(_file=pd.factorize(detections["file"])[0], _song=self.numbers(detections))
        table = table.sort_values("start_s", kind="stable")
        rules = {"end_s": "max", "low_hz": "min", "high_hz": "max", "probability": "mean"}
        grouped = table.groupby("_song")
        songs = grouped.agg({column: rules.get(column, "first") for column in [*detections.columns, "_file"]})
        songs["syllables"] = grouped.size()
        if self.bouts:
            words = table["label"].astype(str).str.replace(" ", "_")
            songs["sequence"] = words.groupby(table["_song"].to_numpy()).agg(" ".join)
            songs["label"] = self.song_labels(songs["label"])
        return songs.sort_values(["_file", "start_s"], kind="stable").drop(columns="_file").reset_index(drop=True)


def joining_for(recipe: str, gap_s: float | None = None) -> SongJoining:
    """What a song is for a model of this recipe. `gap_s` replaces its usual gap."""
    return SongJoining(SONG_GAP_S if gap_s is None else gap_s, bouts=recipe == "syllables")
