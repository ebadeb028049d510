"""When and where a recording was made, as its recorder noted it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from datetime import timezone as fixed_offset
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dunnock.arrays import Floats
from dunnock.audio.container import open_container
from dunnock.audio.riff import wav_chunks
from dunnock.errors import AudioError, UsageError
from dunnock.files import PathLike

_OFFSET = r"([+-])(\d{1,2})(?::?(\d\d))?"
_AUDIOMOTH = re.compile(rf"Recorded at (\d\d:\d\d:\d\d \d\d/\d\d/\d{{4}}) \((UTC(?:{_OFFSET})?)\)")
_NAME = re.compile(r"(?<![0-9A-Za-z])(\d{8})(?:_\$?|\$)(\d{6})(?!\d)")
_TRIGGERED = re.compile(r"(?<!\d)\d{6}T$")
_YEARS = range(1900, 2200)


@dataclass(frozen=True)
class Metadata:
    """`start` has a time zone only if one is known. `note` says why a time was withheld."""

    start: datetime | None = None
    latitude: float | None = None
    longitude: float | None = None
    note: str = ""


def parse_timezone(name: str | None) -> tzinfo | None:
    """A zone such as Europe/Berlin, or an offset such as UTC, UTC-4 or +05:30."""
    if name is None:
        return None
    if name.upper() in ("UTC", "Z"):
        return UTC
    with suppress(ZoneInfoNotFoundError, ValueError, OSError):
        if match := re.fullmatch(rf"(?:UTC|GMT)?{_OFFSET}", name, re.IGNORECASE):
            offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
            return fixed_offset(-offset if match[1] == "-" else offset)
        return ZoneInfo(name)
    raise UsageError(f"unknown time zone {name!r}; give one such as Europe/Berlin, UTC or UTC-4")


def read_metadata(path: PathLike, *, timezone: str | None = None) -> Metadata:
    """From GUANO, else an AudioMoth comment, else the name. `timezone` applies to times that state no offset."""
    path, zone = Path(path), parse_timezone(timezone)
    start, latitude, longitude = _from_guano(path)
    if _TRIGGERED.search(path.stem):
        note = "no clock times: the AudioMoth left out quiet stretches (T.WAV); expand it with the AudioMoth app first"
        return Metadata(None, latitude, longitude, note)
    start = start or _from_comment(path) or _from_name(path)
    if start is None or start.year not in _YEARS:
        return Metadata(None, latitude, longitude)
    return Metadata(start if start.tzinfo else start.replace(tzinfo=zone), latitude, longitude)


def _from_guano(path: Path) -> tuple[datetime | None, float | None, float | None]:
    fields = _guano_fields(path)
    start = latitude = longitude = None
    with suppress(KeyError, ValueError):
        start = datetime.fromisoformat(fields["Timestamp"])
    with suppress(KeyError, ValueError):
        north, east = map(float, fields["Loc Position"].split())
        if abs(north) <= 90 and abs(east) <= 180:
            latitude, longitude = north, east
    return start, latitude, longitude


def _guano_fields(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    with suppress(OSError), path.open("rb") as file:
        for chunk in wav_chunks(file):
            if chunk.name == b"guan":
                file.seek(chunk.start)
                lines = file.read(min(chunk.size, 1 << 20)).decode(errors="replace").splitlines()
                return {key.strip(): text.strip(" \t\0") for key, _, text in (line.partition(":") for line in lines)}
    return {}


def _from_comment(path: Path) -> datetime | None:
    with suppress(AudioError, ValueError), open_container(path) as container:
        comments = [text for key, text in container.metadata.items() if key.lower() in ("comment", "description")]
        # Only at the start: a clip that another program cut out may quote its source's comment.
        if match := next(filter(None, map(_AUDIOMOTH.match, comments)), None):
            return datetime.strptime(match[1], "%H:%M:%S %d/%m/%Y").replace(tzinfo=parse_timezone(match[2]))
    return None


def _from_name(path: Path) -> datetime | None:
    for day, time in reversed(_NAME.findall(path.stem)):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{day}T{time}")
    return None


def clock_times(start: datetime | None, offsets_s: Floats | Sequence[float]) -> NDArray[np.str_]:
    """ISO 8601 to the millisecond, with the UTC offset in force at each instant if it is known; "" without a start."""
    elapsed = np.round(np.asarray(offsets_s, float) * 1000).astype("timedelta64[ms]")
    if start is None or not len(elapsed):
        return np.full(len(elapsed), "")
    instants = np.datetime64(start.replace(tzinfo=None) - (start.utcoffset() or timedelta()), "ms") + elapsed
    if start.tzinfo is None:
        return np.asarray(np.datetime_as_string(instants), np.str_)
    local = pd.DatetimeIndex(instants, tz=UTC).tz_convert(start.tzinfo).tz_localize(None).to_numpy("datetime64[ms]")
    minutes, which = np.unique((local - instants).astype(int) // 60_000, return_inverse=True)
    suffixes = np.array([f"{'-' if each < 0 else '+'}{abs(each) // 60:02}:{abs(each) % 60:02}" for each in minutes])
    times: NDArray[np.str_] = np.char.add(np.datetime_as_string(local), suffixes[which])
    return times
