"""Each recording's deployment, site, position and zone, from what it states and what the user said."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from datetime import timezone as fixed_zone
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Protocol

from dunnock.audio.recorders.coordinates import Position
from dunnock.audio.recorders.timestamps import clock_change, is_unset, parse_timezone, summer_time_note
from dunnock.survey.places.deployments import Deployment, deployments_by_folder
from dunnock.survey.places.sites import site_names, zone_at

_zone = lru_cache(parse_timezone)
# After a longer pause, a recorder may have been collected and set anew.
_LONGEST_PAUSE = timedelta(days=7)


class Stated(Protocol):
    """What a recording says of itself: its `Metadata`, or the journal's copy with `start` as ISO 8601."""

    @property
    def start(self) -> datetime | str | None: ...
    @property
    def latitude(self) -> float | None: ...
    @property
    def longitude(self) -> float | None: ...


class Place(NamedTuple):
    """Where and when a recording was made.

    `start` has a zone if one is known, and `timezone` is then that of the site's days and hours. `outside` says why
    the recording is in none of its folder's deployments; `deployment` is then the nearest in time. `doubt` says how a
    change of summer time was settled.
    """

    deployment: Deployment
    site: str
    position: Position | None
    start: datetime | None
    timezone: str = ""
    outside: str = ""
    doubt: str = ""

    @property
    def local_start(self) -> datetime | None:
        """Give the start as the site's clock showed it."""
        zone: tzinfo | None = _zone(self.timezone or None)
        return self.start and (self.start.astimezone(zone) if zone else self.start).replace(tzinfo=None)


def place_recordings(
    recordings: Mapping[str, Stated],
    deployments: Sequence[Deployment],
    timezone: str | None = None,
    near: Position | None = None,
) -> dict[str, Place]:
    """Place the recordings of a survey, which are given by their absolute paths. `near` is its --lat and --lon."""
    by_folder: dict[str, list[str]] = defaultdict(list)
    for path in recordings:
        by_folder[path.rpartition(os.sep)[0] + os.sep].append(path)
    places: dict[str, Place] = {}
    days: dict[str, set[date]] = {}
    for folder, rows in deployments_by_folder(by_folder, deployments).items():
        places |= {path: _place(rows, recordings[path], timezone, near) for path in by_folder[folder]}
        starts = {path: start for path in by_folder[folder] if (start := places[path].start)}
        for path, (start, doubt) in _settle_summer_time(starts).items():
            places[path] = places[path]._replace(start=start, doubt=doubt)
        days[folder] = {start.date() for start in starts.values()}
    for folder, name in site_names(days).items():
        places |= {path: places[path]._replace(site=name) for path in by_folder[folder] if not places[path].site}
    return places


def _place(rows: Sequence[Deployment], stated: Stated, timezone: str | None, near: Position | None) -> Place:
    """Place a recording in the deployment that it starts in. Each may read the recorder's clock in another zone."""
    places = [_place_in(row, stated, timezone, near) for row in rows or [Deployment()]]
    first = places[0]
    if not any(row.start or row.end for row in rows):
        return first
    if first.start is None or is_unset(first.start):
        if all(row.agrees_with(rows[0]) for row in rows):
            return first
        return first._replace(outside="it has no true date to tell which of its folder's deployments it is of")
    inside = [place for place in places if _time_outside(place) is None]
    if not inside:
        nearest = min(places, key=lambda place: _time_outside(place) or timedelta())
        return nearest._replace(outside="it starts outside the dates of its folder's deployments")
    if others := [place.site for place in inside if not place.deployment.agrees_with(inside[0].deployment)]:
        both = f"{inside[0].site} and {others[0]}"
        return inside[0]._replace(outside=f"it is in the deployments of both {both}; give these a time of day")
    return inside[0]


def _place_in(row: Deployment, stated: Stated, timezone: str | None, near: Position | None) -> Place:
    position = row.position
    if position is None and stated.latitude is not None and stated.longitude is not None:
        position = stated.latitude, stated.longitude
    start = datetime.fromisoformat(stated.start) if isinstance(stated.start, str) else stated.start
    if start is None:
        return Place(row, row.site, position, None)
    clock_zone = row.clock_timezone or timezone or (str(start.tzinfo) if start.tzinfo else None)
    # Neither a clock set to UTC nor a column for the clock's zone says which zone the site is in.
    needs_lookup = row.clock_timezone or _zone(clock_zone) in (None, UTC)
    # The survey's rough place is good enough for local days and hours, but not to say how a clock was set.
    looked_up_at = position or (near if clock_zone else None)
    site_zone = row.timezone or (looked_up_at and needs_lookup and zone_at(looked_up_at)) or clock_zone
    if start.tzinfo is None:
        start = start.replace(tzinfo=_zone(clock_zone or site_zone))
    return Place(row, row.site, position, start, site_zone or "")


def _time_outside(place: Place) -> timedelta | None:
    """Measure how long before or after its deployment a recording starts. Return None if it starts within."""

    def since(boundary: str) -> timedelta:
        assert place.start and place.local_start
        moment = datetime.fromisoformat(boundary)
        if moment.tzinfo and place.start.tzinfo:
            return place.start - moment
        return place.local_start - moment.replace(tzinfo=None)

    row = place.deployment
    if row.start and since(row.start) < timedelta():
        return -since(row.start)
    return since(row.end) if row.end and since(row.end) >= timedelta() else None


def _settle_summer_time(starts: Mapping[str, datetime]) -> dict[str, tuple[datetime, str]]:
    """Give a start and a note for each of one folder's recordings whose time a change of the clocks puts in doubt."""
    if not any(map(clock_change, starts.values())):
        return {}
    return _in_repeated_hour(starts) | _after_skipped_hour(starts)


def _in_repeated_hour(starts: Mapping[str, datetime]) -> dict[str, tuple[datetime, str]]:
    """Settle starts in the hour that repeats. If the times step back once in the order of names, that is the change."""
    twice = {path: start for path, start in starts.items() if clock_change(start) < timedelta()}
    order = sorted(starts, key=lambda path: Path(path).stem)
    neighbours = [(a, b) for a, b in pairwise(order) if Path(a).stem != Path(b).stem]
    steps_back = [(a, b) for a, b in neighbours if _clock(starts[b]) <= _clock(starts[a])]
    if len(steps_back) != 1 or not twice.keys() >= set(steps_back[0]):
        return {path: (start, summer_time_note(start)) for path, start in twice.items()}
    first_after = steps_back[0][1]
    night = twice[first_after].date()
    for path in twice.keys() & order[order.index(first_after) :]:
        twice[path] = twice[path].replace(fold=int(twice[path].date() == night))
    return {
        path: (start, summer_time_note(start) + (", by the order of the names" if start.date() == night else ""))
        for path, start in twice.items()
    }


def _after_skipped_hour(starts: Mapping[str, datetime]) -> dict[str, tuple[datetime, str]]:
    """Keep a recorder's offset from the first time that its zone skipped, which shows that it ignores summer time."""
    settled, skipped, previous = {}, None, datetime.min
    for path, start in sorted(starts.items(), key=lambda item: _clock(item[1])):
        if clock_change(start) > timedelta():
            skipped = start
        elif _clock(start) - previous > _LONGEST_PAUSE:
            skipped = None
        if skipped and start.tzinfo == skipped.tzinfo:
            fixed_offset = fixed_zone(skipped.utcoffset() or timedelta())
            settled[path] = start.replace(tzinfo=fixed_offset), summer_time_note(skipped)
        previous = _clock(start)
    return settled


def _clock(time: datetime) -> datetime:
    return time.replace(tzinfo=None)
