"""The channel that each label belongs to."""

import logging
from typing import Any

import numpy as np
import pandas as pd

log = logging.getLogger(__name__)


def own_channel(stated: Any, default: int | None) -> int | None:
    """Give the channel that a label states, or `default` if that is NaN. None is the mix of all channels."""
    return default if pd.isna(stated) else int(stated)


def by_channel(events: pd.DataFrame, default: int | None) -> list[tuple[int | None, pd.DataFrame]]:
    """Group the events by the channel that `own_channel` gives."""
    if "channel" not in events or events.empty:
        return [(default, events)]
    stated = pd.to_numeric(events["channel"]).fillna(default or np.nan)
    return [(own_channel(number, None), rows) for number, rows in events.groupby(stated.to_numpy(), dropna=False)]


def on_channel(events: pd.DataFrame, channel: int | None) -> pd.DataFrame:
    """Move the events to the channel that the user chose, if any. Many tools write channel 1 whatever they analysed."""
    if channel is None or "channel" not in events:
        return events
    if moved := (events["channel"].fillna(channel) != channel).sum():
        log.warning("%d label(s) state another channel, but are read from channel %d as you asked", moved, channel)
    return events.assign(channel=channel)
