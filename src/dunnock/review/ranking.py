"""Songs in order of score, sorted once so that any species, site or day is quick to pick out."""

from functools import cache, lru_cache, partial

import numpy as np
import pandas as pd

from dunnock.arrays import Bools, Floats, Ints
from dunnock.labels.events import UNKNOWN
from dunnock.taxa.kinds import is_species


class Ranking:
    """The songs that have a score, from a table of `label,site,day` as categories. In a filter, "" stands for any."""

    def __init__(self, songs: pd.DataFrame, scores: Floats) -> None:
        self.scores = scores
        order = np.argsort(scores, kind="stable")
        self._by_score = songs.iloc[order[~np.isnan(scores[order])]]
        self._cells = cache(partial(_Cells, self._by_score[::-1]))
        self.rising = lru_cache(16)(self._rising)
        self.sizes = lru_cache(16)(self._sizes)

    def _rising(self, label: str, site: str, day: str) -> Ints:
        """Give the numbers of the songs that pass a filter, the lowest score first."""
        return np.asarray(self._by_score.index.to_numpy()[_passes(self._by_score, label, site, day)])

    def _sizes(self, site: str, day: str) -> dict[str, int]:
        """Count the songs of each label, including labels that have none."""
        labels = self._by_score["label"].array
        counts = np.bincount(labels.codes[is_at(self._by_score, site, day)], minlength=len(labels.categories))
        return dict(zip(labels.categories, counts.tolist(), strict=True))

    def cells(self, label: str, site: str, day: str, *, by_day: bool) -> tuple[Ints, Ints]:
        """Give songs grouped by species, site and perhaps day, best first, and the range of each group that passes."""
        cells = self._cells(by_day or bool(day))
        return cells.songs, cells.ranges[_passes(cells.table, label, site, day)]


class _Cells:
    def __init__(self, best_first: pd.DataFrame, by_day: bool) -> None:
        keys = [best_first[name].cat.codes.to_numpy() for name in ("label", "site", "day")[: 3 if by_day else 2]]
        order = np.lexsort(keys[::-1])
        firsts = np.flatnonzero(np.any([np.diff(key[order], prepend=-1) != 0 for key in keys], axis=0))
        self.songs = best_first.index.to_numpy()[order]
        best = best_first.iloc[order[firsts]]
        cells = np.flatnonzero(best["label"].map(is_species).to_numpy(bool))
        # An unexpected species is in no summary until it is accepted, so it must not be overlooked.
        cells = cells[np.argsort(~best["unexpected"].to_numpy()[cells], kind="stable")]
        self.table = best.iloc[cells]
        self.ranges = np.column_stack([firsts, np.append(firsts, len(order))[1:]])[cells]


def _passes(songs: pd.DataFrame, label: str, site: str, day: str) -> Bools:
    """Tell which songs pass a filter. `unknown` is no species, so it passes only when it is asked for."""
    labels = songs["label"].array
    return np.asarray((labels == label if label else labels != UNKNOWN) & is_at(songs, site, day))


def is_at(songs: pd.DataFrame, site: str, day: str) -> Bools:
    passes = np.ones(len(songs), bool)
    for name, wanted in (("site", site), ("day", day)):
        if wanted:
            passes &= songs[name].array == wanted
    return passes
