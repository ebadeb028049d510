"""What passes between a survey and its workers."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Literal, NamedTuple, Protocol


class Job(NamedTuple):
    """One part of a file. While `parts` is None the file has not been inspected, and the worker counts them."""

    path: str
    part: int = 0
    parts: int | None = None


class FileInfo(NamedTuple):
    """What inspecting a file finds. `start` is ISO 8601, with an offset only if the recorder stated one."""

    parts: int = 1
    fingerprint: bytes | None = None
    start: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    note: str = ""


class Part(NamedTuple):
    """How one part of a file was read, and its packed guesses. `last` says that the sound ends in it."""

    status: Literal["ok", "partial", "failed"]
    message: str = ""
    end_s: float = 0.0
    last: bool = True
    guesses: bytes = b""


class Outcome(NamedTuple):
    """A file's first job gives its `info`. For a long file that is all, so that every core can start on its parts."""

    info: FileInfo | None
    part: Part | None
    analysed_s: float = 0.0


class Pool(Protocol):
    def cores(self) -> int:
        """How many tasks can run at this moment."""

    def submit(self, jobs: Sequence[Job]) -> Future[list[Outcome]]:
        """Run the jobs as one task. A job that crashes or hangs gives a `failure`, and the others go on."""

    def close(self) -> None: ...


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
