"""Feeding jobs to a pool and their outcomes to the journal."""

import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

from dunnock.survey.journal import Journal
from dunnock.survey.pending import InputFile
from dunnock.survey.workers.jobs import Job, Outcome, Part, Pool
from dunnock.survey.workers.progress import SurveyProgress

# Each commit waits for the disk, so they are spaced; a kill loses this much work, and the tasks under way.
_COMMIT_EVERY_S = 0.5
# A task is a list of jobs. Short files travel together, as a task costs a cluster a few milliseconds.
_TASK_JOBS, _TASK_BYTES = 32, 64 * 1024**2
_TASKS_PER_CORE = 3


class Dispatcher:
    def __init__(self, journal: Journal, pending: Sequence[InputFile], pool: Pool) -> None:
        self._journal, self._pool = journal, pool
        self._unfinished = {file.path: file for file in pending}
        self._waiting = deque(job for file in pending for job in file.jobs())
        self._progress = SurveyProgress(sum(self._unfinished[job.path].job_bytes for job in self._waiting))

    def run(self) -> float:
        """Do all that is pending, and return the seconds of audio analysed."""
        running: dict[Future[list[Outcome]], list[Job]] = {}
        committed_at = time.monotonic()
        with self._progress:
            while self._unfinished:
                cores = self._pool.cores()
                while len(running) < _TASKS_PER_CORE * cores and (jobs := self._next_task(cores)):
                    running[self._pool.submit(jobs)] = jobs
                for task in wait(running, _COMMIT_EVERY_S, FIRST_COMPLETED).done:
                    for job, outcome in zip(running.pop(task), task.result(), strict=True):
                        self._record(job, outcome)
                if time.monotonic() - committed_at >= _COMMIT_EVERY_S:
                    self._journal.commit()
                    self._progress.show()
                    committed_at = time.monotonic()
        self._journal.commit()
        return self._progress.audio_s

    def _next_task(self, cores: int) -> list[Job]:
        jobs: list[Job] = []
        size = 0.0
        # Smaller tasks towards the end, so that the cores finish together.
        most_jobs = min(_TASK_JOBS, 1 + len(self._waiting) // (2 * _TASKS_PER_CORE * cores))
        while self._waiting and len(jobs) < most_jobs and size < _TASK_BYTES:
            job = self._waiting.popleft()
            if file := self._unfinished.get(job.path):
                jobs.append(job)
                size += file.job_bytes
        return jobs

    def _record(self, job: Job, outcome: Outcome) -> None:
        if (file := self._unfinished.get(job.path)) is None:
            return  # An earlier part failed, or was the end of the sound.
        if outcome.info is not None:
            file.id = self._journal.begin_file(file.name, file.size, file.mtime_ns, outcome.info)
            file.parts = outcome.info.parts
        if outcome.part is None:
            self._waiting.extendleft(reversed(file.jobs()))
            return
        assert file.id is not None and file.parts is not None
        self._journal.add_part(file.id, job.part, outcome.part)
        file.done[job.part] = outcome.part._replace(guesses=b"")
        self._progress.advance(file.job_bytes, outcome.analysed_s)
        if joined := _join_parts(file.done):
            self._journal.finish_file(file.id, *joined)
            self._progress.advance(file.job_bytes * (file.parts - len(file.done)), 0)
            del self._unfinished[job.path]
            file.done.clear()


def _join_parts(done: dict[int, Part]) -> tuple[Part, int] | None:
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
