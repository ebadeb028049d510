"""Telling song from cage noise and calls by when they happen: a syllable of song has other sounds close around it."""

import numpy as np
import pandas as pd

from dunnock.arrays import Bools, Floats, Ints
from dunnock.labels.events import SONG_S

_SPARSE = 0.25  # of the company that song has
_LONE = 0.05
_PART_OF_SONG = 0.05


def not_song(boxes: pd.DataFrame, types: Ints) -> tuple[Bools, Bools]:
    """Which boxes are of a type that song does not use, and which stand alone.

    Song is whatever type has the most company, so a bird that always sings slowly loses nothing. A type that is mostly
    heard outside song still belongs to it if it makes up a fair part of it, as a zebra finch's call may.
    """
    company = _company_s(boxes)
    in_song_s = pd.Series(company).groupby(types).median().max()
    in_song = company >= _SPARSE * in_song_s
    sung = np.bincount(types, in_song)
    is_foreign = (sung < np.bincount(types) / 2) & (sung < _PART_OF_SONG * in_song.sum())
    return is_foreign[types], company < _LONE * in_song_s


def _company_s(boxes: pd.DataFrame) -> Floats:
    """The length of the other sounds that come within SONG_S of each box."""
    company = np.empty(len(boxes))
    all_starts_s, all_ends_s = boxes["start_s"].to_numpy(), boxes["end_s"].to_numpy()
    for rows in boxes.groupby("file").indices.values():
        rows = np.asarray(rows)[np.argsort(all_starts_s[rows])]
        starts_s, ends_s = all_starts_s[rows], all_ends_s[rows]
        running_s = np.r_[0, np.cumsum(ends_s - starts_s)]
        firsts = np.searchsorted(np.maximum.accumulate(ends_s), starts_s - SONG_S)
        stops = np.searchsorted(starts_s, ends_s + SONG_S)
        company[rows] = (running_s[stops] - running_s[firsts] - (ends_s - starts_s)).round(6)
    return company
