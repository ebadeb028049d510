"""Feeding jobs to a pool and their outcomes to the journal, while showing how far that has come."""

import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from dunnock.progress import console, shows_progress
from dunnock.store.journal import COMMIT_EVERY_S, Journal
from dunnock.store.parts import Part
from dunnock.survey.filters import filter_key
from dunnock.survey.workers.jobs import Job, Outcome, Pool, Unfinished

if TYPE_CHECKING:
    from rich.progress import Progress

log = logging.getLogger(__name__)

# A task is a list of jobs. Short files travel together, as a task costs a cluster a few milliseconds.
_TASK_JOBS, _TASK_BYTES = 32, 64 * 1024**2
_TASKS_PER_CORE = 3
_LOG_EVERY_S = 60.0


class Dispatcher:
    """The loop of a run. For each file that is done, it calls `finish` with its id, joined parts and part count."""

    def __init__(
        self, journal: Journal, pending: Sequence[Unfinished], pool: Pool, finish: Callable[[int, Part, int], None]
    ) -> None:
        self._journal, self._pool, self._finish = journal, pool, finish
        self._unfinished = {each.file.path: each for each in pending}
        self._waiting = deque(job for file in pending for job in file.jobs())
        self._progress = _Progress(sum(self._unfinished[job.path].job_bytes for job in self._waiting))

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
            seen, file.parts, key = file.file, info.parts, filter_key(file.species_filter)
            file.id = self._journal.begin_file(seen.name, seen.size, seen.mtime_ns, seen.stamp, info, key)
        if outcome.part is None:
            self._waiting.extendleft(reversed(file.jobs()))
            return
        assert file.id is not None and file.parts is not None
        self._journal.add_part(file.id, job.part, outcome.part)
        described = None if outcome.part.described is None else ()  # The journal now has the bulky fields.
        file.done[job.part] = outcome.part._replace(predictions=b"", described=described)
        self._progress.advance(file.job_bytes, outcome.analysed_s)
        if joined := _join_parts(file.done):
            self._finish(file.id, *joined)
            self._progress.advance(file.job_bytes * (file.parts - len(file.done)), 0)
            del self._unfinished[job.path]
            file.done.clear()


def _join_parts(done: dict[int, Part]) -> tuple[Part, int] | None:
    """Join a file's parts as if it were read in one pass, and count them. Give None while one is still missing."""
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


class _Progress:
    """A bar on a terminal, or a line each minute in a log. It counts bytes, as unopened files have no duration."""

    def __init__(self, total_bytes: float) -> None:
        self.audio_s = 0.0
        self._bytes, self._total = 0.0, max(total_bytes, 1.0)
        self._started = self._logged = time.monotonic()
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        if shows_progress():
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

            columns = TextColumn("Analysing"), BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
            self._bar = Progress(*columns, console=console(), transient=True, refresh_per_second=2)
            self._task = self._bar.add_task("", total=self._total)
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, size: float, audio_s: float) -> None:
        self._bytes += size
        self.audio_s += audio_s

    def show(self) -> None:
        now = time.monotonic()
        elapsed_s = now - self._started
        text = f"{self.audio_s / 3600:,.1f} h done, {self.audio_s / max(elapsed_s, 1e-3):,.0f}× real time"
        if self._bytes > 0:
            text += f", {timedelta(seconds=round(elapsed_s * max(self._total / self._bytes - 1, 0)))} left"
        if self._bar:
            self._bar.update(self._task, completed=self._bytes, description=text)
        elif now - self._logged > _LOG_EVERY_S:
            self._logged = now
            log.info("%.0f%%: %s", 100 * self._bytes / self._total, text)
