"""Choosing which of the found syllables to train on."""

import numpy as np
import pandas as pd

from dunnock.arrays import Floats, Ints
from dunnock.labels.events import REJECT_LABEL, is_negative
from dunnock.training.label_boxes import UNLABELLED

NEGATIVES_PER_CLASS_CAP = 4
"""Negatives are of many kinds, so they may be this many times as numerous as a class."""
BYSTANDER = -2
"""In place of the example, for a background sound in a labelled recording."""
_BYSTANDERS_PER_LABEL = 12
_PROMINENT, _FAINT = 0.25, 0.1  # of the most prominent sound under the same label
_THUMP = 0.02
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


def discount_thumps(table: pd.DataFrame) -> pd.DataFrame:
    """Lower the prominence of sounds an octave or more below where most recordings of their class start.

    Wind and handling on the microphone are often the loudest thing in a recording, and alike from one to the next.
    """
    loudest = table.groupby(["example", "copy"])["prominence"].transform("max")
    prominent = table[table["prominence"] >= _PROMINENT * loudest]
    usual_hz = prominent.groupby(["label", "file"])["low_hz"].median().groupby("label").median()
    thump = table["high_hz"] < table["label"].map(usual_hz) / 2
    return table.assign(prominence=table["prominence"] * np.where(thump, _THUMP, 1))


def mark_bystanders(table: pd.DataFrame, values: Floats, likeness: float) -> pd.DataFrame:
    """Relabel as negatives some faint sounds that are unlike the prominent ones under the same label.

    They are the other birds and noises of the user's own places, which no invented negative can match.
    """
    prominence, chosen = table["prominence"].to_numpy(), np.zeros(len(table), bool)
    for rows in table.groupby(["example", "copy"]).indices.values():
        share = prominence[rows] / prominence[rows].max()
        faint, prominent = rows[share < _FAINT], rows[share >= _PROMINENT]
        unlike = faint[(values[faint] @ values[prominent].T).max(axis=1, initial=0) < likeness]
        chosen[unlike[:: len(unlike) // _BYSTANDERS_PER_LABEL + 1]] = True
    chosen &= ~is_negative(table["label"]).to_numpy()
    return table.assign(
        label=table["label"].mask(chosen, REJECT_LABEL), example=table["example"].mask(chosen, BYSTANDER)
    )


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
    places = np.flatnonzero(loose)
    # A sound that the user singled out as a negative must weigh more than one of thousands of invented ones.
    alone = table.groupby(["example", "copy"])["example"].transform("size") == 1
    rejected = (table["prominence"].notna() & alone & (table["example"] >= 0)).to_numpy()
    drawn: list[Ints] = [np.repeat(np.flatnonzero(~loose), np.where(rejected[~loose], _MOST_REPEATS, 1))]
    for members in table[loose].groupby(["example", "copy"]).indices.values():
        rows = places[members]
        share = max(_FEWEST_DRAWS, per_class // labels_in_class[rows[0]])
        draws = min(share, _MOST_REPEATS * (len(rows) - 1) + 1)
        drawn.append(_draw(rows, prominence[rows], draws))
    return np.concatenate(drawn)


def draw_again(table: pd.DataFrame, held_out: Floats, targets: Ints, doubt: float) -> Ints:
    """As many rows from each label as before, favouring those that other recordings say are of its class.

    A whole-file label also covers neighbours, wind and footsteps. Those score as another class, or as no bird;
    and a bystander that scores as a class is likely one.
    """
    own = np.arange(held_out.shape[1]) == targets[:, None]
    lead = held_out[own].clip(0, 0.6) - np.where(own, 0, held_out).max(axis=1).clip(0, 0.6)
    belief = np.exp(doubt * np.nan_to_num(lead))
    belief[is_negative(table["label"]) & (table["example"] != BYSTANDER)] = 1  # The user's word stands.
    labels = table.groupby(["example", "copy"]).indices.values()
    return np.sort(np.concatenate([_draw(np.asarray(rows), belief[rows], len(rows)) for rows in labels]))


def _draw(rows: Ints, odds: Floats, count: int) -> Ints:
    """Systematic sampling: each row comes up as often as its odds say, to within one."""
    reach = np.cumsum(odds)
    return np.asarray(rows[np.searchsorted(reach, (np.arange(count) + 0.5) / count * reach[-1])])
