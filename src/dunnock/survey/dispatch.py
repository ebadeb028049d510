"""Feeding jobs to a pool and their outcomes to the journal."""

import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

from dunnock.survey.journal import Journal
from dunnock.survey.meter import Meter
from dunnock.survey.plan import Pending
from dunnock.survey.workers.jobs import Job, Outcome, Part
from dunnock.survey.workers.pool import Pool

# Each commit waits for the disk, so they are spaced; a kill loses this much work, and the tasks under way.
_COMMIT_EVERY_S = 0.5
# Short files travel together, as a task costs a cluster a few milliseconds.
_TASK_FILES, _TASK_BYTES = 32, 64 * 1024**2
_TASKS_PER_CORE = 3


class Dispatcher:
    def __init__(self, journal: Journal, pending: Sequence[Pending], pool: Pool) -> None:
        self._journal, self._pool = journal, pool
        self._open = {file.path: file for file in pending}
        self._waiting = deque(job for file in pending for job in file.jobs())
        self._suspects: deque[Job] = deque()
        self._meter = Meter(sum(self._open[job.path].job_bytes for job in self._waiting))

    def run(self) -> float:
        """Do all that is pending, and return the seconds of audio analysed."""
        flying: dict[Future[list[Outcome]], list[Job]] = {}
        on_trial, committed = None, time.monotonic()
        with self._meter:
            while self._open:
                cores = self._pool.cores()
                # Jobs that were on a worker when it died go again one by one, so that only the cause dies twice.
                if self._suspects and on_trial not in flying:
                    jobs = [self._suspects.popleft()]
                    flying[on_trial := self._pool.submit(jobs)] = jobs
                while len(flying) < _TASKS_PER_CORE * cores and (jobs := self._next_task(cores)):
                    flying[self._pool.submit(jobs)] = jobs
                for task in wait(flying, _COMMIT_EVERY_S, FIRST_COMPLETED).done:
                    jobs = flying.pop(task)
                    if (outcomes := self._pool.collect(jobs, task)) is None:
                        self._suspects.extend(jobs)
                        continue
                    for job, outcome in zip(jobs, outcomes, strict=True):
                        self._record(job, outcome)
                if time.monotonic() - committed >= _COMMIT_EVERY_S:
                    self._journal.commit()
                    self._meter.show()
                    committed = time.monotonic()
        self._journal.commit()
        return self._meter.audio_s

    def _next_task(self, cores: int) -> list[Job]:
        jobs: list[Job] = []
        size = 0.0
        # Smaller tasks towards the end, so that the cores finish together.
        most = min(_TASK_FILES, 1 + len(self._waiting) // (2 * _TASKS_PER_CORE * cores))
        while self._waiting and len(jobs) < most and size < _TASK_BYTES:
            job = self._waiting.popleft()
            if file := self._open.get(job.path):
                jobs.append(job)
                size += file.job_bytes
        return jobs

    def _record(self, job: Job, outcome: Outcome) -> None:
        if (file := self._open.get(job.path)) is None:
            return
        if outcome.facts is not None:
            file.id = self._journal.begin_file(file.name, file.size, file.mtime_ns, outcome.facts)
            file.parts = outcome.facts.parts
        if outcome.part is None:
            self._waiting.extendleft(reversed(file.jobs()))
            return
        assert file.id is not None and file.parts is not None
        self._journal.add_part(file.id, job.part, outcome.part)
        file.done[job.part] = outcome.part._replace(guesses=b"")
        self._meter.advance(file.job_bytes, outcome.heard_s)
        if joined := join_parts(file.done):
            self._journal.finish_file(file.id, *joined)
            self._meter.advance(file.job_bytes * (file.parts - len(file.done)), 0)
            del self._open[job.path]
            file.done.clear()


def join_parts(done: dict[int, Part]) -> tuple[Part, int] | None:
    """How one pass through the file would have gone and how many parts it would reach, or None if not yet known."""
    whole = Part("ok")
    number = 0
    while (part := done.get(number)) is not None:
        number += 1
        if part.status == "failed":
            return part, 0
        # Every part repeats a note about the sample rate, at the end; the first damage found goes before it.
        if part.message.endswith(whole.message):
            whole = part
        if part.last:
            return whole._replace(end_s=part.end_s), number
    return None
