"""Where jobs run."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from dunnock.survey.workers.jobs import Job, Outcome, Work
from dunnock.survey.workers.processes import Crew


class Pool(Protocol):
    def cores(self) -> int:
        """How many tasks can run at this moment."""

    def submit(self, jobs: Sequence[Job]) -> Future[list[Outcome]]: ...

    def collect(self, jobs: Sequence[Job], task: Future[list[Outcome]]) -> list[Outcome] | None:
        """The outcomes of a finished task, or None if its jobs should be submitted again."""

    def close(self) -> None: ...


class LocalPool:
    """Up to `workers` processes on this machine, `start` of which begin loading the model now."""

    def __init__(self, work: Work, patience_s: float, workers: int, start: int) -> None:
        self._workers = workers
        self._crew = Crew(work, patience_s, start=min(start, workers))
        self._threads = ThreadPoolExecutor(workers)

    def cores(self) -> int:
        return self._workers

    def submit(self, jobs: Sequence[Job]) -> Future[list[Outcome]]:
        return self._threads.submit(self._crew.run, jobs)

    def collect(self, jobs: Sequence[Job], task: Future[list[Outcome]]) -> list[Outcome]:
        return task.result()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._crew.close()
