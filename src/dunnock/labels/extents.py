"""The length, sample rate and channels of labelled recordings, which may be absent."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from dunnock.errors import AudioError


class Extent(NamedTuple):
    """A recording's length, sample rate and number of channels; NaN where it is not known."""

    length_s: float = np.nan
    rate: float = np.nan
    channels: float = np.nan


def read_extent(file: str, length_s: float | None = None) -> Extent:
    """Read a recording's extent. Giving `length_s` saves decoding the recording to find its end."""
    from dunnock.audio.recording import Recording  # Slow to import, and most tables need no sound.

    with suppress(AudioError), Recording(file) as recording:
        if length_s is None:
            # Only the end is decoded where the format can seek.
            for _ in recording.blocks(start=1 << 62):
                pass
        return Extent(recording.end_s if length_s is None else length_s, recording.rate, recording.channels)
    return Extent(np.nan if length_s is None else length_s)


def read_extents(events: pd.DataFrame, lengths_s: Mapping[str, float]) -> pd.DataFrame:
    """Read the Extent of each recording, indexed by file. No length is shorter than the recording's last event."""
    last_s = events.groupby("file", sort=False)["end_s"].max()
    rows = [read_extent(file, lengths_s.get(file)) for file in last_s.index]
    extents = pd.DataFrame(rows, index=last_s.index, columns=Extent._fields, dtype=float)
    return extents.assign(length_s=np.fmax(extents["length_s"], last_s))
