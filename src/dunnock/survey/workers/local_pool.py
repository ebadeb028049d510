"""Worker processes on this machine, which may crash or hang without taking anything else with them.

They are fresh interpreters, so a user's script needs no `__main__` guard. loky and Pebble would not do: neither can
start a process inside a Dask worker, and one crash in loky fails every task under way.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from dunnock.errors import DunnockError
from dunnock.survey.workers import process
from dunnock.survey.workers.jobs import Job, Outcome, failure

# A worker can die through no fault of the file: the laptop slept, or memory ran out.
ATTEMPTS = 2
# Long enough to compile Numba's loops, or to download weights.
_START_TIMEOUT_S = 900.0
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)
# Otherwise glibc gives every chunk's arrays back to the system and faults them in again: a sixth of the time.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 * 1024**2), "MALLOC_TRIM_THRESHOLD_": str(128 * 1024**2)}


class LocalPool:
    """Up to `size` worker processes, `start` of which begin importing now. One that is lost is replaced."""

    def __init__(self, timeout_s: float, size: int, *, start: int = 0) -> None:
        self._timeout_s, self._size = timeout_s, size
        self._make_analyser: Future[bytes] = Future()
        self._threads = ThreadPoolExecutor(size)
        self._lock = threading.Lock()
        self._closed = False
        self._idle = [_Worker(self._make_analyser, timeout_s) for _ in range(min(start, size))]
        self._workers = set(self._idle)

    def load(self, make_analyser: bytes, most_workers: int | None = None) -> None:
        """Give the workers a pickled function that takes a heartbeat callback and returns their analyser."""
        # Those that started early and are one too many get no job, so they never load a backbone.
        if most_workers and most_workers < self._size:
            self._size, self._threads = most_workers, ThreadPoolExecutor(most_workers)
        self._make_analyser.set_result(make_analyser)

    def cores(self) -> int:
        return self._size

    def submit(self, jobs: Sequence[Job]) -> Future[list[Outcome]]:
        return self._threads.submit(self._run, jobs)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._make_analyser.cancel()
        with self._lock:
            self._closed = True
            workers = list(self._workers)
        for worker in workers:
            worker.stop()

    def _run(self, jobs: Sequence[Job]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        losses: Counter[Job] = Counter()
        while len(outcomes) < len(jobs):
            worker = self._take_worker()
            try:
                for outcome in worker.run(jobs[len(outcomes) :]):
                    outcomes.append(outcome)
                self._idle.append(worker)
            except _WorkerLost as lost:
                worker.stop()
                with self._lock:
                    self._workers.discard(worker)
                job = jobs[len(outcomes)]
                losses[job] += 1
                if losses[job] == ATTEMPTS:
                    if not worker.ready:
                        raise DunnockError(f"the model could not be started: {lost}") from None
                    outcomes.append(failure(job, str(lost)))
        return outcomes

    def _take_worker(self) -> "_Worker":
        with self._lock:
            if self._closed:
                raise DunnockError("the survey was stopped")
            while self._idle:
                # One that died while it waited is not the next file's fault.
                if (worker := self._idle.pop()).is_running() or not worker.ready:
                    return worker
            worker = _Worker(self._make_analyser, self._timeout_s)
            self._workers.add(worker)
            return worker


class _WorkerLost(Exception):
    """The worker crashed or hung."""


class _Worker:
    """The pool's end of one process."""

    def __init__(self, make_analyser: Future[bytes], timeout_s: float) -> None:
        self.ready = False
        self._timeout_s = timeout_s
        self._replies: SimpleQueue[Any] = SimpleQueue()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", process.__name__, str(timeout_s)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | _KEEP_MEMORY | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent alone.
        )
        threading.Thread(target=self._queue_replies, args=(make_analyser,), daemon=True).start()

    def run(self, jobs: Sequence[Job]) -> Iterator[Outcome]:
        if not self.ready:
            self.ready = self._receive(_START_TIMEOUT_S) == process.READY
        self._send(pickle.dumps(jobs))
        for _ in jobs:
            yield self._receive(self._timeout_s)

    def is_running(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.kill()
        # One that is stuck on a dead disk cannot even be killed.
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)

    def _send(self, pickled: bytes) -> None:
        assert self._process.stdin
        # A dead worker is noticed when its reply is due.
        with suppress(OSError, ValueError):
            self._process.stdin.write(pickled)
            self._process.stdin.flush()

    def _queue_replies(self, make_analyser: Future[bytes]) -> None:
        """Send the analyser, then queue the replies. It needs a thread, as a timeout on a pipe is not portable."""
        assert self._process.stdout
        with suppress(CancelledError, EOFError, OSError, pickle.UnpicklingError), self._process:
            self._send(make_analyser.result())
            while True:
                self._replies.put(pickle.load(self._process.stdout))
        code = self._process.wait()
        cause = f"exit status {code}" if code >= 0 else signal.strsignal(-code) or f"signal {-code}"
        self._replies.put(_WorkerLost(f"its worker crashed ({cause})"))

    def _receive(self, timeout_s: float) -> Any:
        """Wait for the next reply that is not a heartbeat. Each heartbeat restarts the timeout."""
        try:
            while (reply := self._replies.get(timeout=timeout_s)) == process.HEARTBEAT:
                pass
        except Empty:
            raise _WorkerLost(f"its worker hung, making no progress for {timeout_s:g} s") from None
        if isinstance(reply, Exception):
            raise reply
        return reply
