"""Identifying a recording by its sound, whatever its name or lossless format."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dunnock.arrays import Floats
from dunnock.audio.chunks import chunks
from dunnock.audio.recording import Recording
from dunnock.audio.silence import Span, find_silences
from dunnock.errors import AudioError
from dunnock.files import PathLike

# A cryptographic hash of every sample would add a tenth to an analysis. So the samples' bits are laid out in rows of
# this many 64-bit words, and the sums of each row and of each column are hashed. A changed or moved sample shows.
_ROW_WORDS = 1000
_SAMPLED_BYTES = 4096
# Memory cards and some copying programs round a file's time to 2 s.
_TIME_SLACK_NS = 2 * 10**9
_LOSSY_SUFFIXES = (".mp3", ".ogg", ".oga", ".opus", ".m4a", ".mp4", ".aac", ".wma", ".webm")


class ChunkContent(NamedTuple):
    digest: bytes
    silences: list[Span]


class Identity(NamedTuple):
    """A recording's `sound_id`, or "" if that is not known, and the file that held it."""

    sound: str
    size: int
    mtime_ns: int
    fingerprint: bytes | None


class Fingerprint(NamedTuple):
    """A digest of two samples of a file's bytes. One that fell on digital silence is `blank`, and proves nothing."""

    digest: bytes
    blank: bool


def chunk_content(core: Floats, offset: int, rate: int) -> ChunkContent:
    """Hash a chunk's core (channels, n), which begins at sample `offset`, and find its silences."""
    digest = hashlib.blake2b(f"{rate} {core.shape}".encode(), digest_size=16)
    for samples in core:
        summed = len(samples) - len(samples) % (2 * _ROW_WORDS)
        words = samples[:summed].view(np.uint64).reshape(-1, _ROW_WORDS)
        for numbers in (words.sum(axis=0), words.sum(axis=1), samples[summed:]):
            digest.update(numbers.tobytes())
    return ChunkContent(digest.digest(), find_silences(core, offset, rate))


def sound_id(digests: Iterable[bytes], channel: int | None) -> str:
    """Combine the digests of a recording's chunks into its id. The id of a single channel ends in its number."""
    return hashlib.blake2b(b"".join(digests), digest_size=12).hexdigest() + (f"-{channel}" if channel else "")


def read_sound(path: PathLike, channel: int | None = None) -> tuple[str, list[Span]]:
    """Decode a whole file for its `sound_id` and its silences. The id is "" if it cannot be read."""
    found: list[ChunkContent] = []
    try:
        with Recording(path, channel=channel) as recording:
            for _ in chunks(recording, margin_s=0, inspect=lambda *core: found.append(chunk_content(*core))):
                pass
    except AudioError:
        return "", []
    return sound_id((chunk.digest for chunk in found), channel), [span for chunk in found for span in chunk.silences]


def read_fingerprint(path: PathLike) -> Fingerprint:
    with Path(path).open("rb", buffering=0) as file:
        first = file.read(_SAMPLED_BYTES)
        file.seek(os.fstat(file.fileno()).st_size // 2)
        middle = file.read(_SAMPLED_BYTES)
    is_blank = middle[24:] == middle[:-24]  # Any frame of 1, 2, 3, 4, 6 or 8 bytes, repeated.
    return Fingerprint(hashlib.blake2b(first + middle, digest_size=16).digest(), is_blank)


def file_identity(path: PathLike, sound: str = "") -> Identity:
    """Read a file's size, time and fingerprint, without decoding it."""
    with suppress(OSError):
        status = Path(path).stat()
        return Identity(sound, status.st_size, status.st_mtime_ns, read_fingerprint(path).digest)
    return Identity(sound, -1, 0, None)


def same_time(mtime_ns: int, other_ns: int) -> bool:
    return abs(mtime_ns - other_ns) <= _TIME_SLACK_NS


def is_lossy(path: PathLike) -> bool:
    """Tell whether a file is lossy. It may decode differently elsewhere, but any edit shows in its fingerprint."""
    return os.fspath(path).lower().endswith(_LOSSY_SUFFIXES)


def holds(path: PathLike, known: Identity, *, decode: bool = True) -> bool:
    """Tell whether a file holds the known recording. `decode` settles doubts that size, time and fingerprint leave."""
    try:
        status, fingerprint = Path(path).stat(), read_fingerprint(path)
    except OSError:
        return False
    looks_the_same = (status.st_size, fingerprint.digest) == (known.size, known.fingerprint)
    if not known.sound:
        return looks_the_same or known.fingerprint is None
    if looks_the_same and not fingerprint.blank and (status.st_mtime_ns == known.mtime_ns or is_lossy(path)):
        return True
    channel = known.sound.partition("-")[2]
    return decode and read_sound(path, int(channel) if channel else None)[0] == known.sound
