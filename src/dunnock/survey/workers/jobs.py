"""What passes between a survey and its workers. It imports nothing heavy, so that workers can be started first."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple, Protocol


class Job(NamedTuple):
    """One part of a file. While `parts` is None the file has not been looked at, and the worker decides."""

    path: str
    part: int = 0
    parts: int | None = None


class FileInfo(NamedTuple):
    """What the first look at a file finds. `start` is ISO 8601, with an offset only if the recorder stated one."""

    parts: int = 1
    fingerprint: bytes | None = None
    start: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    note: str = ""


class Part(NamedTuple):
    """How a stretch was read, and its packed guesses. `last` says that the sound ends in it."""

    status: Literal["ok", "partial", "failed"]
    message: str = ""
    end_s: float = 0.0
    last: bool = True
    guesses: bytes = b""


class Outcome(NamedTuple):
    """The first look at a long file has only `facts`, so that all cores can start on its parts at once."""

    facts: FileInfo | None
    part: Part | None
    heard_s: float = 0.0


class Work(Protocol):
    """Pickled once for each worker."""

    def prepare(self, alive: Callable[[], None]) -> Callable[[Job], Outcome]:
        """Load what is needed. The function returned calls `alive` as it advances."""


def failure(job: Job, message: str) -> Outcome:
    return Outcome(FileInfo() if job.parts is None else None, Part("failed", message))


def fingerprint(path: str) -> bytes:
    """Tells a moved recording from another of the same name and size, without reading all of it."""
    digest = hashlib.blake2b(digest_size=16)
    with Path(path).open("rb") as file:
        for place in (0, os.fstat(file.fileno()).st_size // 2):
            file.seek(place)
            digest.update(file.read(4096))
    return digest.digest()
