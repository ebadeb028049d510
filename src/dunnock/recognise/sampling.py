"""Choosing which of the found syllables to train on."""

import numpy as np
import pandas as pd

from dunnock.arrays import Floats, Ints
from dunnock.labels.events import is_negative
from dunnock.recognise.label_boxes import UNLABELLED

NEGATIVES_PER_CLASS_CAP = 4
"""Negatives are of many kinds, so they may be this many times as numerous as a class."""
_MOST_REPEATS = 4
_FEWEST_DRAWS = 4


def thin_out(source: Ints, prominence: Floats | None, most: int) -> Ints:
    """The positions to keep so that no label has more than `most` boxes: the most prominent, or else evenly spaced."""
    keep = np.ones(len(source), bool)
    labels, counts = np.unique(source, return_counts=True)
    for label in labels[(counts > most) & (labels != UNLABELLED)]:
        places = np.flatnonzero(source == label)
        evenly = np.linspace(0, len(places) - 1, most).round().astype(int)
        keep[places] = False
        keep[places[evenly if prominence is None else np.argsort(-prominence[places])[:most]]] = True
    return np.flatnonzero(keep)


def share_out(table: pd.DataFrame, per_class: int, seed: int) -> Ints:
    """Rows to train on, in order: at most `per_class` of each class and copy, its recordings taking turns."""
    drawn = table.iloc[_draw_by_prominence(table, per_class)].sample(frac=1, random_state=seed)
    drawn = drawn.iloc[np.argsort(drawn.groupby(["label", "copy", "file"]).cumcount(), kind="stable")]
    cap = np.where(is_negative(drawn["label"]), NEGATIVES_PER_CLASS_CAP * per_class, per_class)
    return np.sort(drawn.index[drawn.groupby(["label", "copy"]).cumcount().to_numpy() < cap])


def _draw_by_prominence(table: pd.DataFrame, per_class: int) -> Ints:
    """A label over many sounds mostly means the prominent ones, so those are drawn most, some more than once."""
    loose = (table["prominence"].notna() & ~is_negative(table["label"])).to_numpy()
    labels_in_class = table.groupby("label")["example"].transform("nunique").to_numpy()
    prominence = table["prominence"].to_numpy()
    drawn, places = [np.flatnonzero(~loose)], np.flatnonzero(loose)
    for members in table[loose].groupby(["example", "copy"]).indices.values():
        rows = places[members]
        share = max(_FEWEST_DRAWS, per_class // labels_in_class[rows[0]])
        draws = min(share, _MOST_REPEATS * (len(rows) - 1) + 1)
        reach = np.cumsum(prominence[rows])
        drawn.append(rows[np.searchsorted(reach, (np.arange(draws) + 0.5) / draws * reach[-1])])
    return np.concatenate(drawn)
