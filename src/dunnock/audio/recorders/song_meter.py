"""What Wildlife Acoustics' Song Meters note: the `wamd` chunk of a recording, and the summary file of a card."""

import os
import re
import struct
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import groupby, product
from pathlib import Path
from typing import NamedTuple

TIMESTAMP, TIME_EXPANSION = 0x05, 0x0F
_GPS_POSITION, _SET_POSITION = 0x06, 0x14
# The recorder's prefix, perhaps its channels, and the start.
_NAME = re.compile(r"(.+?)(?:_+[01](?:\+1)?)?_+\d{8}[_$]+\d{6}")
_SUMMARY_ENDINGS = ("_Summary.txt", "_A_Summary.txt", "_B_Summary.txt")
# A date, a time, and the latitude and the longitude with a column for each one's hemisphere.
_SUMMARY_ROW = re.compile(r"(?mi)^(\d{4}-[a-z]{3}-\d\d,\d\d:\d\d:\d\d),([\d.-]+,[NS],[\d.-]+,[EW])")
_AS_PLAIN_CSV = str.maketrans(";\t", ",,", ' "')


class _Stay(NamedTuple):
    """Consecutive rows of a summary that give one position."""

    first: datetime
    last: datetime
    position: str


def wamd_fields(chunk: bytes) -> dict[int, bytes]:
    """Split the chunk into its fields, each of which starts with a 16-bit kind and a 32-bit length."""
    fields, at = {}, 0
    while at + 6 <= len(chunk):
        kind, size = struct.unpack_from("<HI", chunk, at)
        fields[kind] = chunk[at + 6 : at + 6 + size]
        at += 6 + size
    return fields


def wamd_positions(fields: dict[int, bytes]) -> list[str]:
    """Take the positions from fields such as `WGS84,52.4,N,1.2,W,80` or `WGS84,52.4,-1.2`, the GPS's first."""
    positions = []
    for kind in (_GPS_POSITION, _SET_POSITION):
        _datum, *cells = fields.get(kind, b"").decode(errors="replace").strip(" \0").split(",")
        has_hemispheres = any(cell.strip().isalpha() for cell in cells[:2])
        positions.append(" ".join(cells[:4] if has_hemispheres else cells[:2]).strip())
    return positions


def summary_position(path: Path, start: datetime | None) -> str:
    """Look up where the recorder stood, in the summary that lies beside the recording or beside its `Data` folder."""
    name = _NAME.match(path.stem)
    if name is None or start is None:
        return ""
    folder = os.path.dirname(path.absolute())  # noqa: PTH120
    names = ["Summary.txt", *(name[1] + ending for ending in _SUMMARY_ENDINGS)]
    stays: list[_Stay] = []
    for place, summary in product((folder, os.path.dirname(folder)), names):  # noqa: PTH120
        with suppress(OSError):
            status = os.stat(file := f"{place}{os.sep}{summary}")  # noqa: PTH116
            stays += _read_summary(file, (status.st_size, status.st_mtime_ns))
    clock = start.replace(tzinfo=None)
    nearest = min(stays, key=lambda stay: max(stay.first - clock, clock - stay.last, timedelta()), default=None)
    return nearest.position if nearest else ""


@lru_cache(64)
def _read_summary(file: str, version: tuple[int, int]) -> list[_Stay]:
    """Read the positions in a summary file. `version` only tells the cache that the file has changed."""
    stays = []
    text = Path(file).read_text("latin-1").translate(_AS_PLAIN_CSV)
    for position, rows in groupby(_SUMMARY_ROW.findall(text), key=lambda row: row[1]):
        times = [time for time, _ in rows]
        with suppress(ValueError):
            first, last = (datetime.strptime(time, "%Y-%b-%d,%H:%M:%S") for time in (times[0], times[-1]))
            stays.append(_Stay(first, last, position.replace(",", " ")))
    return stays
