"""What passes between a survey and its workers."""

from collections.abc import Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, NamedTuple, Protocol

from dunnock.store.parts import FileInfo, Part

if TYPE_CHECKING:
    from dunnock.model.species_filter import SpeciesFilter


class Job(NamedTuple):
    """One part of a file. While `parts` is None the file has not been inspected, and the worker counts them."""

    path: str
    part: int = 0
    parts: int | None = None
    species_filter: "SpeciesFilter | None" = None


class Outcome(NamedTuple):
    """A job's result. A file's first job gives its `info`: for a long file only that, so its parts can be shared."""

    info: FileInfo | None
    part: Part | None
    analysed_s: float = 0.0


class Pool(Protocol):
    def cores(self) -> int:
        """Count the tasks that can run at this moment."""

    def submit(self, jobs: Sequence[Job]) -> Future[list[Outcome]]:
        """Run the jobs as one task. A job that crashes or hangs gives a `failure`, and the others go on."""

    def close(self) -> None: ...


def failure(job: Job, message: str) -> Outcome:
    return Outcome(FileInfo() if job.parts is None else None, Part("failed", message))
