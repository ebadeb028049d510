"""Songs for each hour of listening, by hour of day and by date, under the effort that they rest on."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import LinearSegmentedColormap

from dunnock.survey.summary import Summary
from dunnock.view.style import MUTED, figure, figure_uri

MOST_SPECIES = 40
_MOST_DAYS = 1100
"""Over a longer span, as after a recorder's clock was reset, the days without recordings are left out."""
_SHADES = LinearSegmentedColormap.from_list("songs", colormaps["Blues"](np.linspace(0.25, 1, 9)))


class Chart(NamedTuple):
    title: str
    image: str


def activity_charts(summary: Summary, labels: list[str]) -> list[Chart]:
    """For the first of these labels; none if no recording has a clock time."""
    keys = ["date", "hour", "timezone"]
    labels, efforts, counts = labels[:MOST_SPECIES], [], []
    for batch in summary.hourly_batches():
        efforts.append(batch.drop_duplicates(["site", *keys])[[*keys, "effort_s"]])
        counts.append(batch.loc[(batch["songs"] > 0) & batch["label"].isin(labels), [*keys, "label", "songs"]])
    effort, songs = pd.concat(efforts), pd.concat(counts)
    if songs.empty:
        return []
    zones = ", ".join(sorted({zone or "the recorders' clocks" for zone in effort["timezone"]}))
    dates = sorted(set(effort["date"]))
    span = np.arange(np.datetime64(dates[0]), np.datetime64(dates[-1]) + 1)
    days = np.datetime_as_string(span).tolist() if len(span) <= _MOST_DAYS else dates
    return [
        Chart("By hour of day", _chart(effort, songs, labels, "hour", pd.RangeIndex(24), f"Hour ({zones})")),
        Chart("By date", _chart(effort, songs, labels, "date", pd.Index(days), "Date")),
    ]


def song_rates(
    effort: pd.DataFrame, songs: pd.DataFrame, key: str, columns: pd.Index
) -> tuple[pd.Series, pd.DataFrame]:
    """Hours recorded in each column, and each label's songs per hour there; NaN where nothing was recorded."""
    hours = effort.groupby(key)["effort_s"].sum().reindex(columns, fill_value=0.0) / 3600
    counts = songs.pivot_table("songs", "label", key, aggfunc="sum").reindex(columns=columns).fillna(0)
    return hours, counts / hours.where(hours > 0)


def _chart(effort: pd.DataFrame, songs: pd.DataFrame, labels: list[str], key: str, columns: pd.Index, axis: str) -> str:
    hours, rates = song_rates(effort, songs, key, columns)
    rates = rates.reindex([label for label in labels if label in rates.index])
    peaks, rows_in = rates.max(axis=1), 0.27 * len(rates)
    with figure(11.8, 1.6 + rows_in) as drawn:
        above, below = drawn.subplots(2, sharex=True, height_ratios=[0.8, rows_in])
        in_minutes = hours.max() < 1
        above.bar(range(len(columns)), hours * (60 if in_minutes else 1), 0.9, color=MUTED)
        above.set_ylabel(f"{'Minutes' if in_minutes else 'Hours'}\nrecorded", rotation=0, ha="right", va="center")
        above.tick_params(bottom=False)
        # Each row is shaded against its own peak, or one common bird would wash out the rest.
        shades = _SHADES.with_extremes(under="white", bad="#e6e9ec")
        below.imshow(rates.div(peaks, axis=0), shades, vmin=1e-9, vmax=1, aspect="auto", interpolation="none")
        below.hlines(np.arange(len(rates) - 1) + 0.5, -0.5, len(columns) - 0.5, "white", linewidth=1.5)
        below.set_yticks(range(len(rates)), [label[:40] for label in rates.index])
        step = 1 if key == "hour" else -(-len(columns) // 8)
        below.set_xticks(range(0, len(columns), step), [str(column) for column in columns[::step]])
        below.set(xlabel=axis, xlim=(-0.5, len(columns) - 0.5))
        for row, peak in enumerate(peaks):
            text = f"peak {peak:,.0f}/h" if peak >= 10 else f"peak {peak:.2g}/h"
            below.text(1.01, row, text, transform=below.get_yaxis_transform(), va="center", color=MUTED, size=9)
    return figure_uri(drawn)
