"""Bar charts by hour of day and by date. Only the bars are a picture, so that their text is readable at any width."""

import math
from collections.abc import Iterable
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from dunnock.arrays import Bools, Floats
from dunnock.survey.places.sun import clock_daylight_h
from dunnock.survey.summary.counts import Counts
from dunnock.view.card import Tick
from dunnock.view.html import day_name

MOST_BARS = 92
THIN_SHARE = 0.25
"""A bar with less than this share of the usual effort may owe its height to one song, so it does not set the scale."""


class Axis(NamedTuple):
    """A chart's hours or dates, as `key` says. `bar_of` gives the bar of each, and `names` what each bar covers."""

    key: str
    title: str
    bar_of: pd.Series
    names: list[str]
    ticks: list[Tick]


class SunMark(NamedTuple):
    """The earliest and the latest sunrise or sunset: as text, and as percentages of the axis."""

    name: str
    times: str
    first: float
    last: float


class Chart(NamedTuple):
    """A bar chart, whose arrays have a number for each bar. `values` are in `unit`; only `solid` ones set the scale."""

    axis: Axis
    unit: str
    values: Floats
    songs: Floats
    effort_s: Floats
    solid: Bools
    sun: list[SunMark]

    @property
    def peak(self) -> int:
        solid_values = self.values * self.solid
        return int(np.argmax(solid_values if solid_values.any() else self.values))

    @property
    def top(self) -> float:
        """Give the round number at the top of the scale."""
        highest = float(self.values[self.peak]) or 1.0
        power = 10.0 ** math.floor(math.log10(highest))
        return next(step * power for step in (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10) if step * power >= highest * (1 - 1e-9))

    def paths(self) -> dict[str, str]:
        """Give the bars, and the ground behind those with effort, as SVG paths: 1 wide for each, and 100 high."""
        heights = np.minimum(100 * self.values / self.top, 100)
        return {
            "recorded": _path(100.0 * (self.effort_s > 0), 0),
            "thin": _path(heights * ~self.solid, 0.1),
            "solid": _path(heights * self.solid, 0.1),
        }


class Activity:
    """A survey's charts. There are none if no recording has a clock time, and none by date for a single day.

    The sun is marked for the sites that have a `latitude` and a `longitude` in `positions`.
    """

    def __init__(self, counts: Counts, positions: pd.DataFrame) -> None:
        self._effort, self._first_hour = counts.effort, 12 if counts.nights else 0
        self._axes = [_hours(self._first_hour)] if len(self._effort) else []
        if self._effort["date"].nunique() > 1:
            self._axes.append(_dates(counts))
        self._songs = {
            axis.key: dict(iter(_with_bars(counts.where_found(axis.key), axis).groupby("label"))) for axis in self._axes
        }
        self._daylight_h = _daylight_by_site(self._effort, positions)

    def effort_charts(self) -> list[Chart]:
        charts = []
        for axis in self._axes:
            effort_s = _totals(_with_bars(self._effort, axis), axis, "effort_s")
            unit, unit_s = ("hours", 3600) if effort_s.max() >= 7200 else ("minutes", 60)
            sun = self._sun(axis, self._daylight_h)
            charts.append(Chart(axis, unit, effort_s / unit_s, 0 * effort_s, effort_s, effort_s > 0, sun))
        return charts

    def song_charts(self, label: str) -> list[Chart]:
        """Give the songs for each hour of sound that could hold this species; none if no song has a clock time.

        Sites where it was never found are left out, or their schedule would shape its day.
        """
        tables = [(axis, self._songs[axis.key].get(label)) for axis in self._axes]
        return [chart for axis, rows in tables if rows is not None and (chart := self._song_chart(axis, rows))]

    def site_charts(self, label: str) -> dict[str, list[Chart]]:
        """Give the `song_charts` of each site apart."""
        charts: dict[str, list[Chart]] = {}
        for axis in self._axes:
            for site, rows in self._songs[axis.key][label].groupby("site") if label in self._songs[axis.key] else ():
                if chart := self._song_chart(axis, rows):
                    charts.setdefault(str(site), []).append(chart)
        return charts

    def _song_chart(self, axis: Axis, rows: pd.DataFrame) -> Chart | None:
        songs, effort_s = (_totals(rows, axis, column) for column in ("songs", "effort_s"))
        rates = np.divide(3600 * songs, effort_s, out=np.zeros(len(songs)), where=effort_s > 0)
        if not rates.any():
            return None
        solid = effort_s >= THIN_SHARE * np.median(effort_s[effort_s > 0])
        return Chart(axis, "per hour of sound", rates, songs, effort_s, solid, self._sun(axis, set(rows["site"])))

    def _sun(self, axis: Axis, sites: Iterable[str]) -> list[SunMark]:
        known = [self._daylight_h[site] for site in sites if site in self._daylight_h]
        if axis.key != "hour" or not known:
            return []
        marks = []
        for name, hours in zip(("Sunrise", "Sunset"), np.vstack(known).T, strict=True):
            # Far north, the sunsets of one survey may lie on both sides of midnight.
            around = hours[0] + (hours - hours[0] + 12) % 24 - 12
            times = " to ".join(dict.fromkeys(map(_clock_text, (around.min(), around.max()))))
            first = 100 * ((around.min() - self._first_hour) % 24) / 24
            marks.append(SunMark(name, times, round(first, 2), round(min(first + 100 * np.ptp(around) / 24, 100), 2)))
        return marks


def _daylight_by_site(effort: pd.DataFrame, positions: pd.DataFrame) -> dict[str, Floats]:
    """Give the clock hours of sunrise and sunset, with a row for each recorded day that has both."""
    days = effort[["site", "date", "timezone"]].drop_duplicates().merge(positions.dropna().reset_index())
    found: dict[str, list[tuple[float, float]]] = {}
    for site, day, timezone, latitude, longitude in days.itertuples(index=False):
        if hours := clock_daylight_h(latitude, longitude, timezone, date.fromisoformat(day)):
            found.setdefault(site, []).append(hours)
    return {site: np.array(hours) for site, hours in found.items()}


def _clock_text(hours: float) -> str:
    return "{:02}:{:02}".format(*divmod(round(60 * hours) % (24 * 60), 60))


def _with_bars(rows: pd.DataFrame, axis: Axis) -> pd.DataFrame:
    return rows.assign(bar=axis.bar_of.loc[rows[axis.key]].to_numpy())


def _totals(rows: pd.DataFrame, axis: Axis, column: str) -> Floats:
    return np.bincount(rows["bar"].to_numpy(), rows[column].to_numpy(), len(axis.names)).astype(float)


def _path(heights: Floats, margin: float) -> str:
    """Draw bars as an SVG path, with a least height so that a low bar does not look like none."""
    return "".join(
        f"M{place + margin:g} 100v-{max(height, 3):.0f}h{1 - 2 * margin:g}V100z"
        for place, height in enumerate(heights)
        if height > 0
    )


def _hours(first: int) -> Axis:
    hours = [(first + place) % 24 for place in range(24)]
    names = [f"{hour:02}:00 to {hour + 1:02}:00" for hour in hours]
    ticks = [Tick(100 * place / 24, f"{(first + place) % 24:02}:00") for place in range(0, 25, 6)]
    return Axis("hour", "by hour of day", pd.Series(range(24), hours), names, ticks)


def _dates(counts: Counts) -> Axis:
    days = math.ceil(len(counts.occasions(1)) / MOST_BARS)
    occasions = counts.occasions(days)
    bar_of, starts = pd.factorize(occasions)
    firsts = [date.fromisoformat(start) for start in starts]
    names = [day_name(first) + (f" to {day_name(first + timedelta(days - 1))}" if days > 1 else "") for first in firsts]
    one_year = firsts[0].year == firsts[-1].year
    places = np.unique(np.linspace(0, len(firsts) - 1, 4 if one_year else 3).round().astype(int))
    ticks = [Tick(100 * (place + 0.5) / len(firsts), day_name(firsts[place], year=not one_year)) for place in places]
    unit = "night" if counts.nights else "day"
    title = ("by night" if counts.nights else "by date") + (f", {days} {unit}s to a bar" if days > 1 else "")
    if (firsts[-1] - firsts[0]).days > days * len(firsts):
        title += ", without the long pauses"
    return Axis("date", title, pd.Series(bar_of, occasions.index), names, ticks)
