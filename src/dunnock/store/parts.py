"""What workers hand to the journal about a file and about each part of it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple


class FileInfo(NamedTuple):
    """What inspecting a file finds. `start` is ISO 8601, with an offset only if the recorder stated one."""

    parts: int = 1
    fingerprint: bytes | None = None
    start: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    note: str = ""


class PackedChunk(NamedTuple):
    """The descriptions of one chunk's boxes, each of `width` bytes."""

    chunk: int
    rows: int
    width: int
    content: bytes


class Part(NamedTuple):
    """How one part of a file was decoded, and its packed predictions. It is the `last` if the sound ends in it.

    `digests` are the hashes of its chunks, or None if they are not known. `described` is None if its descriptions are
    not kept, whether by choice or because they are `too_large`.
    """

    status: Literal["ok", "partial", "failed"]
    message: str = ""
    end_s: float = 0.0
    last: bool = True
    predictions: bytes = b""
    rate: int = 0
    digests: bytes | None = None
    silences: Sequence[tuple[float, float]] = ()
    described: Sequence[PackedChunk] | None = None
    too_large: bool = False
