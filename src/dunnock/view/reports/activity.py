"""Bar charts by hour of day and by date. Only the bars are a picture, so that their text is readable at any width."""

import math
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from dunnock.arrays import Bools, Floats
from dunnock.survey.summary.counts import Counts
from dunnock.view.card import Tick
from dunnock.view.html import day_name

MOST_BARS = 92
THIN_SHARE = 0.25
"""A bar with less than this share of the usual effort may owe its height to one song, so it does not set the scale."""


class Axis(NamedTuple):
    """`bar_of` gives the bar of each hour or date, and `names` what each bar covers."""

    title: str
    bar_of: pd.Series
    names: list[str]
    ticks: list[Tick]


class Chart(NamedTuple):
    """The bars as SVG paths in a box one unit wide for each and 100 high, and the facts of the tallest."""

    axis: Axis
    bars: str
    thin_bars: str
    unrecorded: str
    peak: str
    peak_songs: int
    peak_effort_s: float


class Activity:
    """No charts if no recording has a clock time, and none by date for a single day."""

    def __init__(self, counts: Counts) -> None:
        self._effort = counts.effort
        self._axes = {"hour": _hours()} if len(self._effort) else {}
        if self._effort["date"].nunique() > 1:
            self._axes["date"] = _dates(counts)
        self._songs = {key: dict(iter(counts.where_found(key).groupby("label"))) for key in self._axes}

    def effort_charts(self) -> list[Chart]:
        charts = []
        for key, axis in self._axes.items():
            effort_s = _totals(self._effort, key, axis, "effort_s")
            charts.append(_chart(axis, effort_s, np.zeros(len(effort_s)), effort_s, effort_s > 0))
        return charts

    def song_charts(self, label: str) -> list[Chart]:
        """Songs for each hour of sound that could hold this species; none if it has no song with a clock time.

        Sites where it was never found are left out, or their schedule would shape its day.
        """
        charts = []
        for key, axis in self._axes.items():
            rows = self._songs[key].get(label)
            if rows is not None and rows.loc[rows["effort_s"] > 0, "songs"].any():
                songs, effort_s = (_totals(rows, key, axis, column) for column in ("songs", "effort_s"))
                rates = np.divide(songs, effort_s, out=np.zeros(len(songs)), where=effort_s > 0)
                solid = effort_s >= THIN_SHARE * np.median(effort_s[effort_s > 0])
                charts.append(_chart(axis, rates, songs, effort_s, solid))
        return charts


def _totals(rows: pd.DataFrame, key: str, axis: Axis, column: str) -> Floats:
    return np.bincount(axis.bar_of.loc[rows[key]], rows[column], len(axis.names)).astype(float)


def _chart(axis: Axis, values: Floats, songs: Floats, effort_s: Floats, solid: Bools) -> Chart:
    peak = int(np.argmax(values * solid if (values * solid).any() else values))
    heights = np.minimum(100 * values / values[peak], 100)
    return Chart(
        axis,
        bars=_path(heights * solid, 0.1),
        thin_bars=_path(heights * ~solid, 0.1),
        unrecorded=_path(100.0 * (effort_s == 0), 0),
        peak=axis.names[peak],
        peak_songs=int(songs[peak]),
        peak_effort_s=float(effort_s[peak]),
    )


def _path(heights: Floats, margin: float) -> str:
    """No bar is so low that it would look like none."""
    return "".join(
        f"M{place + margin:g} 100v-{max(height, 3):.0f}h{1 - 2 * margin:g}V100z"
        for place, height in enumerate(heights)
        if height > 0
    )


def _hours() -> Axis:
    names = [f"{hour:02}:00 to {hour + 1:02}:00" for hour in range(24)]
    ticks = [Tick(100 * hour / 24, f"{hour:02}:00") for hour in range(0, 25, 6)]
    return Axis("by hour of day", pd.Series(range(24)), names, ticks)


def _dates(counts: Counts) -> Axis:
    days = math.ceil(len(counts.occasions(1)) / MOST_BARS)
    occasions = counts.occasions(days)
    bar_of, starts = pd.factorize(occasions)
    firsts = [date.fromisoformat(start) for start in starts]
    names = [day_name(first) + (f" to {day_name(first + timedelta(days - 1))}" if days > 1 else "") for first in firsts]
    one_year = firsts[0].year == firsts[-1].year
    places = np.unique(np.linspace(0, len(firsts) - 1, 4 if one_year else 3).round().astype(int))
    ticks = [Tick(100 * (place + 0.5) / len(firsts), day_name(firsts[place], year=not one_year)) for place in places]
    title = "by date" if days == 1 else f"by date, {days} days to a bar"
    if (firsts[-1] - firsts[0]).days > days * len(firsts):
        title += ", without the long pauses"
    return Axis(title, pd.Series(bar_of, occasions.index), names, ticks)
