"""The layout of a WAV file, where recorders leave lengths wrong and keep their notes."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

_MAX_CHUNKS = 200


class Chunk(NamedTuple):
    name: bytes
    start: int
    size: int


def wav_chunks(file: BinaryIO) -> Iterator[Chunk]:
    """Yield the chunks for as long as their lengths lead from one to the next; none if this is not a WAV."""
    file_size = file.seek(0, 2)
    file.seek(0)
    head = file.read(36)
    if head[:4] not in (b"RIFF", b"RF64", b"BW64") or head[8:12] != b"WAVE":
        return
    position = 12
    for _ in range(_MAX_CHUNKS):
        file.seek(position)
        header = file.read(9)
        # Chunks are padded to an even length, but not by every writer.
        if position % 2 and header[:1] == b"\0":
            position, header = position + 1, header[1:]
        if len(header) < 8:
            return
        name, size = struct.unpack_from("<4sI", header)
        if name == b"data" and head[12:16] == b"ds64":
            size = int.from_bytes(head[28:36], "little")
        if not all(32 <= letter < 127 for letter in name) or (name != b"data" and position + 8 + size > file_size + 1):
            return
        yield Chunk(name, position + 8, size)
        position += 8 + size


def missing_bytes(path: Path) -> int:
    """Count the bytes that a WAV or Wave64 header states and the file lacks."""
    with path.open("rb") as file:
        head, file_size = file.read(24), file.seek(0, 2)
        if head.startswith(b"riff"):
            size = end = int.from_bytes(head[16:], "little")
        else:
            size, end = next(((c.size, c.start + c.size) for c in wav_chunks(file) if c.name == b"data"), (0, 0))
    is_unknown = -size % 2**31 <= 2**16  # A program that writes to a pipe states a length just under 2 or 4 GB.
    return 0 if is_unknown else max(end - file_size, 0)


def understates_length(file: BinaryIO, last: Chunk) -> bool:
    """Tell whether sound goes on past the header's length, as when a recorder stops before it can correct that."""
    if last.name != b"data":
        return False
    left = file.seek(0, 2) - last.start - last.size
    # Some recorders pad the file to a whole sector.
    if left < (4096 if last.size else 1):
        return False
    file.seek(last.start + last.size)
    return not file.read(8).lstrip(b"\0").startswith((b"ID3", b"TAG", b"APETAGEX"))
