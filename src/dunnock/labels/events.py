"""The event table: one row per labelled sound, or per whole recording where the times are NaN."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from dunnock.arrays import BOX_COLUMNS, Boxes

if TYPE_CHECKING:
    import pandas as pd

EVENT_COLUMNS = ["file", *BOX_COLUMNS, "label"]
NEGATIVE_LABELS = frozenset({"noise", "other", "background", "silence"})
REJECT_LABEL = "noise"
UNKNOWN = "unknown"
SONG_S = 0.5
"""A longer label may be a whole song, so it is not taken to give one syllable's boundaries."""


def is_negative(labels: "pd.Series[str]") -> "pd.Series[bool]":
    """Mark the sounds that are known not to be targets."""
    return labels.str.lower().isin(NEGATIVE_LABELS)


def is_unknown(labels: "pd.Series[str]") -> "pd.Series[bool]":
    """Mark the sounds that are neither target nor negative."""
    return labels.str.lower() == UNKNOWN


def is_target(labels: "pd.Series[str]") -> "pd.Series[bool]":
    return ~labels.str.lower().isin({*NEGATIVE_LABELS, UNKNOWN})


def box_table(parts: Sequence[Boxes]) -> "pd.DataFrame":
    import pandas as pd  # A survey's workers do without it.

    return pd.DataFrame(np.concatenate([np.empty((0, 4)), *parts]), columns=BOX_COLUMNS)
