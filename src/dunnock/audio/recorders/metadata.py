"""When and where a recording was made, as its recorder noted it."""

import mmap
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dunnock.arrays import Floats
from dunnock.audio.recorders import song_meter
from dunnock.audio.recorders.coordinates import parse_position
from dunnock.audio.recorders.header import Header
from dunnock.audio.recorders.timestamps import (
    clock_doubt,
    parse_timestamp,
    parse_timezone,
    start_in_name,
    summer_time_note,
)
from dunnock.files import PathLike

_AUDIOMOTH = re.compile(r"Recorded at (\d\d:\d\d:\d\d) (\d\d)/(\d\d)/(\d{4})(?: \((UTC[^)]*)\))?")
_TRIGGERED_NAME = re.compile(r"(?<!\d)\d{6}T$")
_TRIGGERED_COMMENT = re.compile(r"Amplitude threshold was|Frequency trigger")
# In place of a quiet stretch, an AudioMoth writes its length as 32 samples of ±1, the last of them −1, and 224 zeros.
_GAP_LENGTH_ENDING, _GAP_ZEROS = b"\xff" * 16, bytes(448)
# A triggered file may begin with plain zeros, so the search goes on this far past the first of them.
_GAP_SEARCH_BYTES = 1 << 24
# Fields of the Broadcast Wave chunk, EBU Tech 3285.
_BEXT_ORIGINATOR, _BEXT_DATE, _BEXT_TIME = slice(256, 288), slice(320, 330), slice(330, 338)
_EDITORS = re.compile(rb"(?i)pro ?tools|reaper|adobe|logic|cubase|nuendo|wavelab|izotope|audacity|sound forge")
# Of Frontier Labs' recorders, iPhones and Android phones.
_POSITION_TAGS = ("sensorlocation", "com.apple.quicktime.location.iso6709", "location")
# Frontier Labs' names hold `[-27.3888 152.8808]` or `-27.3888+152.8808`. Without signs, `1.5000-4.5000` is a clip.
_NAMED_POSITION = re.compile(
    r"(?<=[\[_ ])[+-]\d\d?\.\d{3,} ?[+-]\d{1,3}\.\d{3,}|(?<=[\[_])[+-]?\d\d?\.\d{4,} [+-]?\d{1,3}\.\d{4,}(?=[\]_])"
)


@dataclass(frozen=True)
class Metadata:
    """A start, with its zone if known, and a position. `note` says what the file states that is ignored or in doubt."""

    start: datetime | None = None
    latitude: float | None = None
    longitude: float | None = None
    note: str = ""


def read_metadata(path: PathLike, *, timezone: str | None = None) -> Metadata:
    """Read a recording's start and position. `timezone` applies if the file states no zone for its start."""
    return header_metadata(Header(Path(path)), parse_timezone(timezone))


def header_metadata(header: Header, zone: tzinfo | None = None) -> Metadata:
    """Find the start and position in a header that is already read."""
    notes: list[str] = []
    start = _start(header, zone, notes)
    latitude, longitude = _position(header, start, notes)
    if header.time_expansion > 1:
        notes.append(f"it is time-expanded {header.time_expansion} times, and is read at its true speed")
    return Metadata(start, latitude, longitude, "; ".join(filter(None, notes)))


def _start(header: Header, zone: tzinfo | None, notes: list[str]) -> datetime | None:
    if _lacks_quiet_stretches(header):
        notes.append(
            "no clock times: the AudioMoth left out quiet stretches (T.WAV); expand it with the AudioMoth app first"
        )
        return None
    starts = _starts(header, notes)
    start = next(starts, None)
    if start and start.tzinfo is None:
        # The name, say, may give the same time with its zone.
        same = (other for other in starts if other.replace(tzinfo=None, microsecond=0) == start.replace(microsecond=0))
        start = start.replace(tzinfo=next((other.tzinfo for other in same if other.tzinfo), zone))
        notes.append(summer_time_note(start))
    notes.append(clock_doubt(start, header.path.stem) if start else "")
    return start


def _starts(header: Header, notes: list[str]) -> Iterator[datetime]:
    """Yield the stated starts, the most trusted first. What cannot be read is added to `notes`."""

    def parsed(text: str | None, source: str) -> Iterator[datetime]:
        try:
            yield from [parse_timestamp(text)] if text else []
        except ValueError:
            notes.append(f"its {source}, {str(text)[:40]!r}, cannot be read as a date and time")

    yield from parsed(header.guano.get("Timestamp"), "GUANO Timestamp")
    wamd_timestamp = header.wamd.get(song_meter.TIMESTAMP, b"").decode(errors="replace").strip(" \0")
    yield from parsed(wamd_timestamp, "Song Meter timestamp")
    if comment := _audiomoth_comment(header):
        time, day, month, year, zone = comment.groups("")
        yield from parsed(f"{year}-{month}-{day} {time}{zone}", "AudioMoth comment")
    yield from parsed(header.container.tags.get("recordingstart"), "RecordingStart tag")
    start, note = start_in_name(header.path.stem)
    notes.append(note)
    if start:
        yield start
    elif _EDITORS.search(header.bext[_BEXT_ORIGINATOR]):
        notes.append("its Broadcast Wave time is not used, as it says when an editor saved the file")
    elif re.search(b"[1-9]", header.bext[_BEXT_DATE]):
        stamp = header.bext[_BEXT_DATE] + b" " + header.bext[_BEXT_TIME]
        yield from parsed(stamp.decode(errors="replace"), "Broadcast Wave time")
    elif header.container.is_mp4:
        yield from _phone_starts(header)


def _phone_starts(header: Header) -> Iterator[datetime]:
    tags = header.container.tags
    for key in ("com.apple.quicktime.creationdate", "date", "creation_time"):
        with suppress(ValueError):  # A `date` is often only a year. FFmpeg joins repeated tags with `;`.
            time = parse_timestamp(tags.get(key, "").partition(";")[0])
            # Android notes the time as it closes the file.
            is_end = key == "creation_time" and "com.android.version" in tags
            if time.year > 1970:
                yield time - timedelta(seconds=round(header.duration_s) if is_end else 0)


def _audiomoth_comment(header: Header) -> re.Match[str] | None:
    """Match an AudioMoth's comment, only at the start: a clip cut by another program may quote its source's comment."""
    tags = header.container.tags
    return _AUDIOMOTH.match(tags.get("comment", "")) or _AUDIOMOTH.match(tags.get("description", ""))


def _lacks_quiet_stretches(header: Header) -> bool:
    """Tell whether this is a triggered AudioMoth recording, in which an offset is not the time that has passed."""
    if _TRIGGERED_NAME.search(header.path.stem):
        return True
    comment = _audiomoth_comment(header)
    if not (comment and _TRIGGERED_COMMENT.search(comment.string)):
        return False
    # The comment stays when the AudioMoth app puts the stretches back as zeros, so the samples must tell.
    with suppress(OSError), header.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as raw:
        if raw[:4] == b"RIFF" and (zeros := raw.find(_GAP_ZEROS, raw.find(b"data"))) > 0:
            return raw.find(_GAP_LENGTH_ENDING + _GAP_ZEROS, 0, zeros + _GAP_SEARCH_BYTES) >= 0
    # The app names what it has expanded by its start.
    return start_in_name(header.path.stem)[0] is None


def _position(header: Header, start: datetime | None, notes: list[str]) -> tuple[float | None, float | None]:
    is_unset = False
    for source, text in _positions(header, start):
        try:
            if text and any(position := parse_position(text)):
                return position
            is_unset = is_unset or bool(text)
        except ValueError:
            notes.append(f"its {source}, {text[:40]!r}, cannot be read as a latitude and a longitude")
    if is_unset:
        notes.append("its position of 0, 0 is not used, as recorders write that when they have none")
    return None, None


def _positions(header: Header, start: datetime | None) -> Iterator[tuple[str, str]]:
    """Yield each source of a position with its text, the most trusted first."""
    yield "GUANO Loc Position", header.guano.get("Loc Position", "")
    for text in song_meter.wamd_positions(header.wamd):
        yield "Song Meter position", text
    for key in _POSITION_TAGS:
        # People use such a tag for the name of a place, too.
        if re.search(r"\d\.\d", text := header.container.tags.get(key, "")):
            yield "location tag", text
    if named := _NAMED_POSITION.search(header.path.stem):
        yield "name's position", named[0]
    yield "position in the Song Meter's summary", song_meter.summary_position(header.path, start)


def stated_metadata(path: str) -> dict[str, Any]:
    """Read a file's `start`, `latitude`, `longitude` and `note`, in the form that the journal stores."""
    found = read_metadata(path)
    return vars(found) | {"start": found.start.isoformat() if found.start else None}


def clock_times(start: datetime | None, offsets_s: Floats | Sequence[float]) -> NDArray[np.str_]:
    """Format times as ISO 8601 to the millisecond, each with its UTC offset if known. Without a start, all are ""."""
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
