"""When each recording starts, where the time that the journal holds does not settle it."""

from collections.abc import Mapping
from datetime import datetime, timedelta, timezone
from itertools import pairwise
from pathlib import Path

from dunnock.audio.timestamps import clock_change, summer_time_note

# After a longer pause, a recorder may have been collected and set anew.
_LONGEST_PAUSE = timedelta(days=7)


def settle_summer_time(starts: Mapping[str, datetime]) -> dict[str, tuple[datetime, str]]:
    """A start and a note for each of one folder's recordings whose time a change of the clocks puts in doubt."""
    if not any(map(clock_change, starts.values())):
        return {}
    return _repeated(starts) | _after_skipped(starts)


def _repeated(starts: Mapping[str, datetime]) -> dict[str, tuple[datetime, str]]:
    """If the names are in the order of the times but for one step back in the repeated hour, that is the change."""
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


def _after_skipped(starts: Mapping[str, datetime]) -> dict[str, tuple[datetime, str]]:
    """A time that the zone skipped shows that the recorder ignores summer time, so it keeps its offset from then on."""
    settled, skipped, previous = {}, None, datetime.min
    for path, start in sorted(starts.items(), key=lambda item: _clock(item[1])):
        if clock_change(start) > timedelta():
            skipped = start
        elif _clock(start) - previous > _LONGEST_PAUSE:
            skipped = None
        if skipped and start.tzinfo == skipped.tzinfo:
            settled[path] = (
                start.replace(tzinfo=timezone(skipped.utcoffset() or timedelta())),
                summer_time_note(skipped),
            )
        previous = _clock(start)
    return settled


def _clock(time: datetime) -> datetime:
    return time.replace(tzinfo=None)
