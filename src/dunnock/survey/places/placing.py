"""Each recording's deployment, site, position and zone, from what it states and what the user said."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple, Protocol

from dunnock.audio.coordinates import Position
from dunnock.audio.timestamps import is_unset, parse_timezone
from dunnock.survey.places.deployments import Deployment, deployments_by_folder
from dunnock.survey.places.sites import site_names, zone_at
from dunnock.survey.places.starts import settle_summer_time

_zone = lru_cache(parse_timezone)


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
    recordings: Mapping[str, Stated], deployments: Sequence[Deployment], timezone: str | None
) -> dict[str, Place]:
    """Place the recordings of a survey, which are given by their absolute paths."""
    by_folder: dict[str, list[str]] = defaultdict(list)
    for path in recordings:
        by_folder[path.rpartition(os.sep)[0] + os.sep].append(path)
    places: dict[str, Place] = {}
    days: dict[str, set[date]] = {}
    for folder, rows in deployments_by_folder(by_folder, deployments).items():
        places |= {path: _place(rows, recordings[path], timezone) for path in by_folder[folder]}
        starts = {path: start for path in by_folder[folder] if (start := places[path].start)}
        for path, (start, doubt) in settle_summer_time(starts).items():
            places[path] = places[path]._replace(start=start, doubt=doubt)
        days[folder] = {start.date() for start in starts.values()}
    for folder, name in site_names(days).items():
        places |= {path: places[path]._replace(site=name) for path in by_folder[folder] if not places[path].site}
    return places


def _place(rows: Sequence[Deployment], stated: Stated, timezone: str | None) -> Place:
    """Choose among a folder's rows. Each may read the recorder's clock in another zone."""
    places = [_place_in(row, stated, timezone) for row in rows or [Deployment()]]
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


def _place_in(row: Deployment, stated: Stated, timezone: str | None) -> Place:
    position = row.position
    if position is None and stated.latitude is not None and stated.longitude is not None:
        position = stated.latitude, stated.longitude
    start = datetime.fromisoformat(stated.start) if isinstance(stated.start, str) else stated.start
    if start is None:
        return Place(row, row.site, position, None)
    clock_zone = row.clock_timezone or timezone or (str(start.tzinfo) if start.tzinfo else None)
    # A recorder is set to UTC wherever it stands, and a column for the clock speaks only of the clock.
    is_only_the_clocks = row.clock_timezone or _zone(clock_zone) in (None, UTC)
    site_zone = row.timezone or (position and is_only_the_clocks and zone_at(position)) or clock_zone
    if start.tzinfo is None:
        start = start.replace(tzinfo=_zone(clock_zone or site_zone))
    return Place(row, row.site, position, start, site_zone or "")


def _time_outside(place: Place) -> timedelta | None:
    """Measure how long before or after its deployment a recording starts. Return None if it starts within."""

    def since(limit: str) -> timedelta:
        assert place.start and place.local_start
        moment = datetime.fromisoformat(limit)
        if moment.tzinfo and place.start.tzinfo:
            return place.start - moment
        return place.local_start - moment.replace(tzinfo=None)

    row = place.deployment
    if row.start and since(row.start) < timedelta():
        return -since(row.start)
    return since(row.end) if row.end and since(row.end) >= timedelta() else None
