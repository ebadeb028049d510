"""When and where a recording was made, as its recorder noted it."""

import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dunnock.arrays import Floats
from dunnock.audio.container import open_container
from dunnock.audio.riff import wav_chunks
from dunnock.audio.timestamps import clock_doubt, parse_timestamp, parse_timezone, start_in_name, summer_time_note
from dunnock.errors import AudioError
from dunnock.files import PathLike

_AUDIOMOTH = re.compile(r"Recorded at (\d\d:\d\d:\d\d) (\d\d)/(\d\d)/(\d{4})(?: \((UTC[^)]*)\))?")
_TRIGGERED = re.compile(r"(?<!\d)\d{6}T$")
# Fields of the Broadcast Wave chunk, EBU Tech 3285.
_BEXT_ORIGINATOR, _BEXT_DATE, _BEXT_TIME = slice(256, 288), slice(320, 330), slice(330, 338)
_EDITORS = re.compile(rb"(?i)pro ?tools|reaper|adobe|logic|cubase|nuendo|wavelab|izotope|audacity|sound forge")
_WAMD_TIMESTAMP = 5


@dataclass(frozen=True)
class Metadata:
    """`start` has a time zone only if one is known. `note` says what is stated but not used, or is in doubt."""

    start: datetime | None = None
    latitude: float | None = None
    longitude: float | None = None
    note: str = ""


def read_metadata(path: PathLike, *, timezone: str | None = None) -> Metadata:
    """The first start that `_starts` can read. `timezone` applies if the file states no zone for it."""
    path, zone = Path(path), parse_timezone(timezone)
    chunks = _chunks(path)
    lines = (line.partition(":") for line in chunks.get(b"guan", b"").decode(errors="replace").splitlines())
    guano = {key.strip(): text.strip(" \t\0") for key, _, text in lines}
    notes: list[str] = []
    latitude, longitude = _position(guano.get("Loc Position", ""), notes)
    if _TRIGGERED.search(path.stem):
        note = "no clock times: the AudioMoth left out quiet stretches (T.WAV); expand it with the AudioMoth app first"
        return Metadata(None, latitude, longitude, note)
    starts = _starts(path, guano, chunks, notes)
    start = next(starts, None)
    if start and start.tzinfo is None:
        # The name, say, may give the same time with its zone.
        same = (other for other in starts if other.replace(tzinfo=None, microsecond=0) == start.replace(microsecond=0))
        start = start.replace(tzinfo=next((other.tzinfo for other in same if other.tzinfo), zone))
        notes.append(summer_time_note(start))
    notes.append(clock_doubt(start, path.stem) if start else "")
    return Metadata(start, latitude, longitude, "; ".join(filter(None, notes)))


def _starts(path: Path, guano: dict[str, str], chunks: dict[bytes, bytes], notes: list[str]) -> Iterator[datetime]:
    """The most trusted first. What cannot be read is added to `notes`."""

    def parsed(text: str | None, source: str) -> Iterator[datetime]:
        try:
            yield from [parse_timestamp(text)] if text else []
        except ValueError:
            notes.append(f"its {source}, {str(text)[:40]!r}, cannot be read as a date and time")

    yield from parsed(guano.get("Timestamp"), "GUANO Timestamp")
    yield from parsed(_wamd_timestamp(chunks.get(b"wamd", b"")), "Song Meter timestamp")
    yield from parsed(_audiomoth_timestamp(path), "AudioMoth comment")
    start, note = start_in_name(path.stem)
    notes.append(note)
    bext = chunks.get(b"bext", b"")
    if start:
        yield start
    elif _EDITORS.search(bext[_BEXT_ORIGINATOR]):
        notes.append("its Broadcast Wave time is not used, as it says when an editor saved the file")
    elif re.search(b"[1-9]", bext[_BEXT_DATE]):
        stamp = bext[_BEXT_DATE] + b" " + bext[_BEXT_TIME]
        yield from parsed(stamp.decode(errors="replace"), "Broadcast Wave time")


def _chunks(path: Path) -> dict[bytes, bytes]:
    found: dict[bytes, bytes] = {}
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            for chunk in wav_chunks(file):
                if chunk.name in (b"guan", b"wamd", b"bext"):
                    file.seek(chunk.start)
                    found.setdefault(chunk.name, file.read(min(chunk.size, 1 << 20)))
    return found


def _position(text: str, notes: list[str]) -> tuple[float | None, float | None]:
    with suppress(ValueError):
        north, east = map(float, re.split(r",? +|,", text))
        if north == east == 0:
            notes.append("its position of 0, 0 is not used, as recorders write that when they have none")
            return None, None
        if abs(north) <= 90 and abs(east) <= 180:
            return north, east
    if text:
        notes.append(f"its GUANO Loc Position, {text[:40]!r}, cannot be read as a latitude and a longitude")
    return None, None


def _wamd_timestamp(chunk: bytes) -> str | None:
    """Wildlife Acoustics' own chunk is a row of fields, each with a 16-bit kind and a 32-bit length."""
    at = 0
    while at + 6 <= len(chunk):
        kind, size = struct.unpack_from("<HI", chunk, at)
        if kind == _WAMD_TIMESTAMP:
            return chunk[at + 6 : at + 6 + size].decode(errors="replace").strip(" \0")
        at += 6 + size
    return None


def _audiomoth_timestamp(path: Path) -> str | None:
    with suppress(AudioError), open_container(path, for_tags=True) as container:
        comments = [text for key, text in container.metadata.items() if key.lower() in ("comment", "description")]
        # Only at the start: a clip that another program cut out may quote its source's comment.
        if match := next(filter(None, map(_AUDIOMOTH.match, comments)), None):
            time, day, month, year, zone = match.groups("")
            return f"{year}-{month}-{day} {time}{zone}"
    return None


def clock_times(start: datetime | None, offsets_s: Floats | Sequence[float]) -> NDArray[np.str_]:
    """ISO 8601 to the millisecond, with the UTC offset in force at each instant if it is known; "" without a start."""
    elapsed = np.round(np.asarray(offsets_s, float) * 1000).astype("timedelta64[ms]")
    if start is None or not len(elapsed):
        return np.full(len(elapsed), "")
    instants = np.datetime64(start.replace(tzinfo=None) - (start.utcoffset() or timedelta()), "ms") + elapsed
    if start.tzinfo is None:
        return np.asarray(np.datetime_as_string(instants), np.str_)
    import pandas as pd

    local = pd.DatetimeIndex(instants, tz=UTC).tz_convert(start.tzinfo).tz_localize(None).to_numpy("datetime64[ms]")
    minutes, which = np.unique((local - instants).astype(int) // 60_000, return_inverse=True)
    suffixes = np.array([f"{'-' if each < 0 else '+'}{abs(each) // 60:02}:{abs(each) % 60:02}" for each in minutes])
    times: NDArray[np.str_] = np.char.add(np.datetime_as_string(local), suffixes[which])
    return times
