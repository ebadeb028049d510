"""What passes between a survey and its workers."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from dunnock.store.parts import FileInfo, Part
from dunnock.survey.identity.inputs import InputFile

if TYPE_CHECKING:
    from dunnock.model.species_filter import SpeciesFilter


class Job(NamedTuple):
    """One part of a file. While `parts` is None the file has not been inspected, and the worker counts them."""

    path: str
    part: int = 0
    parts: int | None = None
    species_filter: "SpeciesFilter | None" = None


@dataclass(slots=True)
class Unfinished:
    """A file to analyse, and how far that has come. `id`, which is the journal's, and `parts` follow its inspection."""

    file: InputFile
    species_filter: "SpeciesFilter | None"
    id: int | None = None
    parts: int | None = None
    done: dict[int, Part] = field(default_factory=dict)

    def jobs(self) -> list[Job]:
        numbers = (part for part in range(self.parts or 1) if part not in self.done)
        return [Job(self.file.path, part, self.parts, self.species_filter) for part in numbers]

    @property
    def job_bytes(self) -> float:
        return self.file.size / (self.parts or 1)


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
