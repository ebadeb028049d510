"""Feeding jobs to a pool and their outcomes to the journal."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

from dunnock.store.journal import COMMIT_EVERY_S, Journal
from dunnock.store.parts import Part
from dunnock.survey.running.filters import filter_key
from dunnock.survey.running.pending import Unfinished
from dunnock.survey.workers.jobs import Job, Outcome, Pool
from dunnock.survey.workers.progress import SurveyProgress

# A task is a list of jobs. Short files travel together, as a task costs a cluster a few milliseconds.
_TASK_JOBS, _TASK_BYTES = 32, 64 * 1024**2
_TASKS_PER_CORE = 3


class Dispatcher:
    """`finish` is given the id of each file whose parts are all done, those parts as one, and their number."""

    def __init__(
        self, journal: Journal, pending: Sequence[Unfinished], pool: Pool, finish: Callable[[int, Part, int], None]
    ) -> None:
        self._journal, self._pool, self._finish = journal, pool, finish
        self._unfinished = {each.file.path: each for each in pending}
        self._waiting = deque(job for file in pending for job in file.jobs())
        self._progress = SurveyProgress(sum(self._unfinished[job.path].job_bytes for job in self._waiting))

    def run(self) -> float:
        """Do all that is pending, and return the seconds of audio analysed."""
        running: dict[Future[list[Outcome]], list[Job]] = {}
        with self._progress:
            while self._unfinished:
                cores = self._pool.cores()
                while len(running) < _TASKS_PER_CORE * cores and (jobs := self._next_task(cores)):
                    running[self._pool.submit(jobs)] = jobs
                for task in wait(running, COMMIT_EVERY_S, FIRST_COMPLETED).done:
                    for job, outcome in zip(running.pop(task), task.result(), strict=True):
                        self._record(job, outcome)
                if self._journal.commit_at_intervals():
                    self._progress.show()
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
        if info := outcome.info:
            seen, file.parts = file.file, info.parts
            file.id = self._journal.begin_file(
                seen.name, seen.size, seen.mtime_ns, seen.stamp, info, filter_key(file.limits)
            )
        if outcome.part is None:
            self._waiting.extendleft(reversed(file.jobs()))
            return
        assert file.id is not None and file.parts is not None
        self._journal.add_part(file.id, job.part, outcome.part)
        file.done[job.part] = outcome.part._replace(
            predictions=b"", described=None if outcome.part.described is None else ()
        )
        self._progress.advance(file.job_bytes, outcome.analysed_s)
        if joined := _join_parts(file.done):
            self._finish(file.id, *joined)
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
        # The first damage found is the one to tell. In format 1, every part ends with a note about the sample rate.
        if part.message.endswith(whole.message):
            whole = part
        if part.last:
            parts = [done[each] for each in range(number)]
            digests = [each.digests for each in parts if each.digests is not None]
            return whole._replace(
                end_s=part.end_s,
                rate=part.rate,
                digests=b"".join(digests) if len(digests) == number else None,
                silences=[span for each in parts for span in each.silences],
                described=None if any(each.described is None for each in parts) else (),
                too_large=any(each.too_large for each in parts),
            ), number
    return None
