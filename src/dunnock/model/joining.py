"""Joining named syllables into one row for each song."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dunnock.arrays import Ints
from dunnock.errors import UsageError

SONG_GAP_S = 1.0


@dataclass(frozen=True)
class SongJoining:
    """A song is a run of syllables with the same file and label and no pause longer than `gap_s`."""

    gap_s: float = SONG_GAP_S

    def __post_init__(self) -> None:
        if not self.gap_s >= 0:
            raise UsageError(f"expected a gap of 0 s or more, got {self.gap_s}")

    def numbers(self, detections: pd.DataFrame) -> Ints:
        """Each row's song, counted from 0. The rows may be in any order."""
        files, labels = (pd.factorize(detections[column], sort=column == "label")[0] for column in ("file", "label"))
        order = np.lexsort([detections["start_s"].to_numpy(), labels, files])
        voice = [files[order], labels[order]]
        ends_s = pd.Series(detections["end_s"].to_numpy()[order])
        quiet_since = ends_s.groupby(voice).cummax().groupby(voice).shift().to_numpy()
        numbers = np.empty(len(detections), int)
        numbers[order] = np.cumsum(~(detections["start_s"].to_numpy()[order] - quiet_since <= self.gap_s)) - 1
        return numbers

    def join(self, detections: pd.DataFrame) -> pd.DataFrame:
        """Each song with the box around its syllables, their count and mean probability, and the first one's rest."""
        table = detections.assign(_file=pd.factorize(detections["file"])[0], _song=self.numbers(detections))
        rules = {"end_s": "max", "low_hz": "min", "high_hz": "max", "probability": "mean"}
        grouped = table.sort_values("start_s", kind="stable").groupby("_song")
        songs = grouped.agg({column: rules.get(column, "first") for column in [*detections.columns, "_file"]})
        songs = songs.assign(syllables=grouped.size()).sort_values(["_file", "start_s"], kind="stable")
        return songs.drop(columns="_file").reset_index(drop=True)


def joining_for(recipe: str, gap_s: float | None = None) -> SongJoining:
    """What a song is for a model of this recipe. `gap_s` replaces its usual gap."""
    return SongJoining() if gap_s is None else SongJoining(gap_s)
