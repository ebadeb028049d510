"""What passes between a survey and its workers."""

from collections.abc import Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from dunnock.model.species_filter import SpeciesFilter


class Job(NamedTuple):
    """One part of a file. While `parts` is None the file has not been inspected, and the worker counts them."""

    path: str
    part: int = 0
    parts: int | None = None
    limits: "SpeciesFilter | None" = None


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
    """How one part of a file was read, and its packed guesses. `last` says that the sound ends in it.

    `digests` are its chunks', and None in format 1. `described` is None if its descriptions are not kept,
    whether by choice or as `too_large`.
    """

    status: Literal["ok", "partial", "failed"]
    message: str = ""
    end_s: float = 0.0
    last: bool = True
    guesses: bytes = b""
    rate: int = 0
    digests: bytes | None = None
    silences: Sequence[tuple[float, float]] = ()
    described: Sequence[PackedChunk] | None = None
    too_large: bool = False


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
