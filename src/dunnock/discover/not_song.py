"""Telling song from cage noise and calls by when they happen: a syllable of song has other sounds close around it."""

import numpy as np
import pandas as pd

from dunnock.arrays import Bools, Floats, Ints
from dunnock.labels.events import SONG_S

_SPARSE = 0.25  # of the nearby sound that is usual in song
_LONE = 0.05
_PART_OF_SONG = 0.05


def not_song(boxes: pd.DataFrame, types: Ints) -> tuple[Bools, Bools]:
    """Mark the boxes whose type is not part of song, and the boxes that stand alone.

    The type with the most sound around it sets the standard for song, so a bird that always sings slowly loses nothing.
    A type that occurs mostly outside song is kept if it makes up a fair part of the song, as a zebra finch's call may.
    """
    nearby_s = _nearby_sound_s(boxes)
    usual_s = pd.Series(nearby_s).groupby(types).median().max()
    in_song = nearby_s >= _SPARSE * usual_s
    counts_in_song = np.bincount(types, in_song)
    is_noise = (counts_in_song < np.bincount(types) / 2) & (counts_in_song < _PART_OF_SONG * in_song.sum())
    return is_noise[types], nearby_s < _LONE * usual_s


def _nearby_sound_s(boxes: pd.DataFrame) -> Floats:
    """Sum the durations of the other sounds that come within SONG_S of each box."""
    nearby_s = np.empty(len(boxes))
    all_starts_s, all_ends_s = boxes["start_s"].to_numpy(), boxes["end_s"].to_numpy()
    for rows in boxes.groupby("file").indices.values():
        rows = np.asarray(rows)[np.argsort(all_starts_s[rows])]
        starts_s, ends_s = all_starts_s[rows], all_ends_s[rows]
        running_s = np.r_[0, np.cumsum(ends_s - starts_s)]
        firsts = np.searchsorted(np.maximum.accumulate(ends_s), starts_s - SONG_S)
        stops = np.searchsorted(starts_s, ends_s + SONG_S)
        nearby_s[rows] = (running_s[stops] - running_s[firsts] - (ends_s - starts_s)).round(6)
    return nearby_s
