"""From seconds into a recording to the day and hour at its site."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dunnock.arrays import Floats, Ints, ragged_ranges
from dunnock.audio.metadata import clock_times
from dunnock.audio.silence import parse_spans
from dunnock.audio.timestamps import parse_timezone

# Every zone's hours begin on a quarter hour of UTC.
_QUARTER_MS = 900_000
_HOUR_MS = 3_600_000
_EPOCH = datetime(2000, 1, 1)


class Clock:
    """For a table of recordings with `time`, `duration_s`, `site` and `timezone`.

    Where the zone is "", days and hours are those of the recorder's own clock.
    """

    def __init__(self, files: pd.DataFrame) -> None:
        self._files = files
        starts = pd.to_datetime(files["time"], format="ISO8601", utc=True)
        self._timed = starts.notna().to_numpy()
        self._start_ms = np.where(self._timed, starts.to_numpy("datetime64[ms]").astype(np.int64), 0)
        self._zone, self._zones = pd.factorize(files["timezone"])

    def hours(self, rows: Ints, offsets_s: Floats) -> pd.DataFrame:
        """`site,date,hour,timezone` at these offsets into these rows; "" and −1 where there is no clock time."""
        times_ms = self._start_ms[rows] + np.round(offsets_s * 1000).astype(np.int64)
        for zone in np.unique(self._zone[rows]):
            if name := self._zones[zone]:
                here = self._zone[rows] == zone
                instants = pd.DatetimeIndex(times_ms[here].astype("datetime64[ms]"), tz="UTC")
                local = instants.tz_convert(parse_timezone(name)).tz_localize(None)
                times_ms[here] = local.to_numpy("datetime64[ms]").astype(np.int64)
        days, which = np.unique(times_ms // (24 * _HOUR_MS), return_inverse=True)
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

    def effort(self) -> pd.DataFrame:
        """The timed recordings, cut so that each piece lies in one hour: `site,date,hour,timezone,effort_s,row`.

        The spans in `unheard_s` are no effort.
        """
        timed = np.flatnonzero(self._timed)
        start = self._start_ms[timed]
        end = start + np.round(self._files["duration_s"].to_numpy(float)[timed] * 1000).astype(np.int64)
        first = start // _QUARTER_MS
        counts = np.maximum((end - 1) // _QUARTER_MS - first + 1, 0)
        owner = np.repeat(np.arange(len(timed)), counts)
        quarter = ragged_ranges(first, counts)
        begins = np.maximum(quarter * _QUARTER_MS, start[owner])
        ends = np.minimum((quarter + 1) * _QUARTER_MS, end[owner])
        hours = self.hours(timed[owner], (begins - start[owner]) / 1000)
        effort_ms = ends - begins
        unheard = self._files.reindex(columns=["unheard_s"], fill_value="")["unheard_s"].to_numpy()[timed]
        for file in np.flatnonzero(unheard != ""):
            pieces = slice(*np.searchsorted(owner, [file, file + 1]))
            for span_s in parse_spans(unheard[file]):
                since, until = start[file] + np.round(np.multiply(span_s, 1000)).astype(np.int64)
                effort_ms[pieces] -= ends[pieces].clip(since, until) - begins[pieces].clip(since, until)
        return hours.assign(effort_s=effort_ms / 1000, row=timed[owner])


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
