"""Worker processes that may crash or hang without taking anything else with them.

They are fresh interpreters, not `multiprocessing` children: a user's script needs no `__main__` guard, and a Dask
worker, which may not have such children, can use them too.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from dunnock.errors import DunnockError
from dunnock.survey.workers.jobs import Job, Outcome, Work, failure
from dunnock.survey.workers.serve import ALIVE

# A worker can die through no fault of the file: the laptop slept, or memory ran out.
ATTEMPTS = 2
# The first start compiles Numba's loops.
_START_PATIENCE_S = 900.0
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)
# Otherwise glibc gives every chunk's arrays back to the system and faults them in again: a sixth of the time.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 * 1024**2), "MALLOC_TRIM_THRESHOLD_": str(128 * 1024**2)}


class _Lost(Exception):
    """The worker died or fell silent."""


class _Worker:
    def __init__(self, work: Work, patience_s: float) -> None:
        self.ready = False
        self._patience_s = patience_s
        self._replies: SimpleQueue[Any] = SimpleQueue()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "dunnock.survey.workers.serve", str(patience_s)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | _KEEP_MEMORY | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            # Ctrl-C is for the parent alone.
            start_new_session=True,
        )
        threading.Thread(target=self._pump, args=(work,), daemon=True).start()

    def run(self, jobs: Sequence[Job]) -> Iterator[Outcome]:
        if not self.ready:
            self._receive(_START_PATIENCE_S)
            self.ready = True
        self._send(jobs)
        for _ in jobs:
            while (reply := self._receive(self._patience_s)) == ALIVE:
                pass
            yield reply

    def is_running(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.kill()
        # One that is stuck on a dead disk cannot even be killed.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)

    def _send(self, message: object) -> None:
        assert self._process.stdin
        # A dead worker is noticed when its reply is due.
        with suppress(OSError, ValueError):
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def _pump(self, work: Work) -> None:
        """In a thread, since waiting on a pipe with a time limit is not portable."""
        assert self._process.stdout
        with suppress(EOFError, OSError, pickle.UnpicklingError), self._process:
            self._send(work)
            while True:
                self._replies.put(pickle.load(self._process.stdout))
        self._replies.put(_Lost(f"its worker crashed ({_cause(self._process.wait())})"))

    def _receive(self, patience_s: float) -> Any:
        try:
            reply = self._replies.get(timeout=patience_s)
        except Empty:
            raise _Lost(f"its worker hung, making no progress for {patience_s:g} s") from None
        if isinstance(reply, Exception):
            raise reply
        return reply


def _cause(code: int) -> str:
    return f"exit status {code}" if code >= 0 else signal.strsignal(-code) or f"signal {-code}"


class Crew:
    """Gives each thread that calls `run` a worker to itself, and replaces those that are lost."""

    def __init__(self, work: Work, patience_s: float, *, start: int = 0) -> None:
        self._work, self._patience_s = work, patience_s
        self._lock = threading.Lock()
        self._closed = False
        self._idle = [_Worker(work, patience_s) for _ in range(start)]
        self._all = set(self._idle)

    def run(self, jobs: Sequence[Job]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        losses: Counter[int] = Counter()
        while len(outcomes) < len(jobs):
            worker = self._take()
            try:
                for outcome in worker.run(jobs[len(outcomes) :]):
                    outcomes.append(outcome)
            except _Lost as lost:
                worker.stop()
                with self._lock:
                    self._all.discard(worker)
                losses[len(outcomes)] += 1
                if losses[len(outcomes)] < ATTEMPTS:
                    continue
                if not worker.ready:
                    raise DunnockError(f"the model could not be started: {lost}") from None
                outcomes.append(failure(jobs[len(outcomes)], str(lost)))
            else:
                self._idle.append(worker)
        return outcomes

    def close(self) -> None:
        with self._lock:
            self._closed = True
            workers = list(self._all)
        for worker in workers:
            worker.stop()

    def _take(self) -> _Worker:
        with self._lock:
            if self._closed:
                raise DunnockError("the survey was stopped")
            while self._idle:
                # One that died while it waited is not the next file's fault.
                if (worker := self._idle.pop()).is_running() or not worker.ready:
                    return worker
            worker = _Worker(self._work, self._patience_s)
            self._all.add(worker)
            return worker
