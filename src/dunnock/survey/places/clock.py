"""From seconds into a recording to the day and hour at its site."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dunnock.arrays import Bools, Floats, Ints, ragged_ranges
from dunnock.audio.recorders.metadata import clock_times
from dunnock.audio.recorders.timestamps import parse_timezone
from dunnock.audio.silence import parse_spans
from dunnock.survey.places.sun import DAY_WITHOUT_POSITION_H, daylight_h, solar_lead_h

# Every zone's hours begin on a quarter hour of UTC.
_QUARTER_MS = 900_000
_HOUR_MS = 3_600_000
_DAY_MS = 24 * _HOUR_MS
_EPOCH = datetime(2000, 1, 1)


class Clock:
    """The local time in recordings, from a table with `time`, `duration_s`, `site` and `timezone`.

    Where the zone is "", days and hours are those of the recorder's own clock. With `nights`, a date runs from its noon
    to the next, and only the time from sunset to sunrise counts; the table then needs `latitude` and `longitude`.
    """

    def __init__(self, files: pd.DataFrame, *, nights: bool = False) -> None:
        self._files, self._nights = files, nights
        starts = pd.to_datetime(files["time"], format="ISO8601", utc=True)
        self._timed = starts.notna().to_numpy()
        self._start_ms = np.where(self._timed, starts.to_numpy("datetime64[ms]").astype(np.int64), 0)
        self._zone, self._zones = pd.factorize(files["timezone"])

    def hours(self, rows: Ints, offsets_s: Floats) -> pd.DataFrame:
        """Give `site,date,hour,timezone` at these offsets into these rows; "" and −1 where there is no clock time."""
        times_ms = self._local_ms(rows, offsets_s)
        dated_ms = self._solar_ms(rows, offsets_s) - _DAY_MS // 2 if self._nights else times_ms
        days, which = np.unique(dated_ms // _DAY_MS, return_inverse=True)
        dates = pd.array([*np.datetime_as_string(days.astype("datetime64[D]")), ""], dtype=str)
        timed = self._timed[rows]
        return pd.DataFrame(
            {
                "site": self._files["site"].array[rows],
                "date": dates[np.where(timed, which, -1)],
                "hour": np.where(timed, times_ms // _HOUR_MS % 24, -1),
                "timezone": self._files["timezone"].array[rows],
            }
        )

    def is_counted(self, rows: Ints, *offsets_s: Floats) -> Bools:
        """Tell which rows count: all, or with `nights` those known to be at night at any of their offsets."""
        if not self._nights:
            return np.ones(len(rows), bool)
        is_night: Bools = np.zeros(len(rows), bool)
        for each in offsets_s:
            to_sunrise_ms, to_sunset_ms = self._to_daylight_ms(rows, each)
            is_night |= (to_sunrise_ms > 0) | (to_sunset_ms <= 0)
        return is_night & self._timed[rows]

    def effort(self) -> pd.DataFrame:
        """Cut the timed recordings into pieces that each lie in one hour: `site,date,hour,timezone,effort_s,row`.

        The spans in `unheard_s` are no effort.
        """
        timed = np.flatnonzero(self._timed)
        start = self._start_ms[timed]
        end = start + np.round(self._files["duration_s"].to_numpy(float)[timed] * 1000).astype(np.int64)
        first = start // _QUARTER_MS
        counts = np.maximum((end - 1) // _QUARTER_MS - first + 1, 0)
        owner: Ints = np.repeat(np.arange(len(timed)), counts)
        quarter = ragged_ranges(first, counts)
        begins = np.maximum(quarter * _QUARTER_MS, start[owner])
        ends = np.minimum((quarter + 1) * _QUARTER_MS, end[owner])
        if self._nights:
            owner, begins, ends = self._at_night(timed, owner, begins, ends)
        hours = self.hours(timed[owner], (begins - start[owner]) / 1000)
        effort_ms = ends - begins
        silences = self._files.reindex(columns=["unheard_s"], fill_value="")["unheard_s"].to_numpy()[timed]
        for file in np.flatnonzero(silences != ""):
            pieces = slice(*np.searchsorted(owner, [file, file + 1]))
            for span_s in parse_spans(silences[file]):
                since, until = start[file] + np.round(np.multiply(span_s, 1000)).astype(np.int64)
                effort_ms[pieces] -= ends[pieces].clip(since, until) - begins[pieces].clip(since, until)
        return hours.assign(effort_s=effort_ms / 1000, row=timed[owner])

    def _at_night(self, rows: Ints, owner: Ints, begins: Ints, ends: Ints) -> tuple[Ints, Ints, Ints]:
        """Cut each piece into its part before sunrise and its part after sunset, and keep those that are not empty."""
        middles = (begins + ends) // 2
        offsets_s = (middles - self._start_ms[rows[owner]]) / 1000
        sunrise, sunset = (middles + to_ms for to_ms in self._to_daylight_ms(rows[owner], offsets_s))
        firsts = np.column_stack([begins, sunset.clip(begins, ends)]).ravel()
        lasts = np.column_stack([sunrise.clip(begins, ends), ends]).ravel()
        kept = lasts > firsts
        return owner.repeat(2)[kept], firsts[kept], lasts[kept]

    def _local_ms(self, rows: Ints, offsets_s: Floats) -> Ints:
        times_ms: Ints = self._start_ms[rows] + np.round(offsets_s * 1000).astype(np.int64)
        for zone in np.unique(self._zone[rows]):
            if name := self._zones[zone]:
                here = self._zone[rows] == zone
                instants = pd.DatetimeIndex(times_ms[here].astype("datetime64[ms]"), tz="UTC")
                local = instants.tz_convert(parse_timezone(name)).tz_localize(None)
                times_ms[here] = local.to_numpy("datetime64[ms]").astype(np.int64)
        return times_ms

    def _solar_ms(self, rows: Ints, offsets_s: Floats) -> Ints:
        """Give the mean solar time, or the clock's where the position is unknown."""
        times_ms: Ints = self._solar_start_ms[rows] + np.round(offsets_s * 1000).astype(np.int64)
        return times_ms

    @cached_property
    def _positions(self) -> Floats:
        """Give the positions to about 10 km, so that the effort of a night does not reveal a secret site."""
        return self._files[["latitude", "longitude"]].to_numpy(float).round(1)

    @cached_property
    def _solar_start_ms(self) -> Ints:
        starts_ms = self._local_ms(np.arange(len(self._files)), np.zeros(len(self._files)))
        for row in np.flatnonzero(self._timed & ~np.isnan(self._positions[:, 0])).tolist():
            start, zone = datetime.fromisoformat(self._files["time"].iat[row]), self._zones[self._zone[row]]
            if zone:  # Its own offset, which is not that of noon on a night when the clocks change.
                zone = f"{start.astimezone(parse_timezone(zone)):%z}"
            latitude, longitude = self._positions[row].tolist()
            starts_ms[row] += round(_HOUR_MS * solar_lead_h(latitude, longitude, zone, start.date()))
        return starts_ms

    def _to_daylight_ms(self, rows: Ints, offsets_s: Floats) -> tuple[Ints, Ints]:
        """Give the time from each moment to the sunrise and to the sunset of its solar day."""
        days, within_ms = np.divmod(self._solar_ms(rows, offsets_s), _DAY_MS)
        latitudes = self._positions[rows, 0]
        is_placed = ~np.isnan(latitudes)
        pairs, which = np.unique(np.column_stack([latitudes, days])[is_placed], axis=0, return_inverse=True)
        known_h = [daylight_h(latitude, date(1970, 1, 1) + timedelta(day)) for latitude, day in pairs.tolist()]
        hours = np.tile(DAY_WITHOUT_POSITION_H, (len(rows), 1))
        hours[is_placed] = np.reshape(known_h, (-1, 2))[which.ravel()]
        # The midnight sun has no night, not even in a piece that reaches into the next day.
        hours[np.ptp(hours, axis=1) == 24] = (-24, 48)
        sunrise_ms, sunset_ms = np.round(hours.T * _HOUR_MS).astype(np.int64)
        return sunrise_ms - within_ms, sunset_ms - within_ms


class RecorderClocks:
    """The recordings' starts as their own clocks have them, for the column `time`. A start may be None."""

    def __init__(self, starts: Sequence[datetime | None]) -> None:
        self._by_zone: dict[tzinfo | None, int] = defaultdict(lambda: len(self._by_zone))
        self._zone = np.array([self._by_zone[start.tzinfo] if start else -1 for start in starts], int)
        self._start_ms = np.array([_instant_ms(start) if start else 0 for start in starts], np.int64)
        self.zone_names = [getattr(start and start.tzinfo, "key", "") for start in starts]

    @classmethod
    def parse(cls, times: Iterable[str], zone_names: Iterable[str]) -> Self:
        starts = (datetime.fromisoformat(time) if time else None for time in times)
        named = zip(starts, zone_names, strict=True)
        return cls([start.astimezone(parse_timezone(zone)) if start and zone else start for start, zone in named])

    def times(self, rows: Ints, offsets_s: Floats) -> NDArray[np.object_]:
        """Give the times at offsets into these recordings, one zone at a time, as one file at a time would be slow."""
        times = np.full(len(rows), "", object)
        instants_ms = self._start_ms[rows] + np.round(offsets_s * 1000)
        for zone, number in self._by_zone.items():
            here = self._zone[rows] == number
            epoch = _EPOCH.replace(tzinfo=zone)
            times[here] = clock_times(epoch, (instants_ms[here] - _instant_ms(epoch)) / 1000)
        return times


def _instant_ms(time: datetime) -> int:
    return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH.replace(tzinfo=UTC)) // timedelta(milliseconds=1)
