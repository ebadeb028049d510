"""The program that a worker process runs.

Pickles come in on standard input: a function that makes the analyser, and then lists of jobs. Pickles go out on
standard output: READY, and then each job's outcome, with heartbeats in between.
"""

import faulthandler
import gc
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from math import inf

from dunnock.errors import DunnockError
from dunnock.survey.workers.jobs import failure

READY, HEARTBEAT = "ready", "heartbeat"


class _Parent:
    """The pipe back to the pool, which any thread may use."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s, self._last_heartbeat = timeout_s, -inf
        self._lock = threading.RLock()
        self._pipe = os.fdopen(os.dup(1), "wb")
        # Whatever a library prints must not land among the replies.
        os.dup2(2, 1)

    def send(self, message: object) -> None:
        with self._lock:
            try:
                pickle.dump(message, self._pipe)
                self._pipe.flush()
            except OSError:
                os._exit(0)

    def heartbeat(self) -> None:
        """Say that the work advances. If it then stalls, the process ends itself, in case the parent is gone."""
        with self._lock:
            if time.monotonic() - self._last_heartbeat > min(self._timeout_s / 20, 1):
                self._last_heartbeat = time.monotonic()
                # Unlike a thread, this timer also fires while stuck code holds the interpreter lock.
                faulthandler.dump_traceback_later(2 * self._timeout_s, exit=True)
                self.send(HEARTBEAT)

    def go_idle(self) -> None:
        faulthandler.cancel_dump_traceback_later()
        self._last_heartbeat = -inf


def serve(timeout_s: float) -> None:
    """Run jobs until the pipe closes. Only this thread reads it: on Windows, another would hang NumPy's import."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_when_orphaned, args=(os.getppid(),), daemon=True).start()
    parent = _Parent(timeout_s)
    gc.disable()  # Imports make many objects and no garbage.
    try:
        import_module("dunnock.survey.workers.analyser")  # Now, as the parent may not yet have loaded the model.
        analyse = pickle.load(sys.stdin.buffer)(parent.heartbeat)
    except (DunnockError, ImportError, MemoryError) as error:
        parent.send(DunnockError(f"a worker could not load the model: {str(error) or 'out of memory'}"))
        return
    gc.freeze()
    gc.enable()
    parent.send(READY)
    while True:
        for job in pickle.load(sys.stdin.buffer):
            parent.heartbeat()
            try:
                outcome = analyse(job)
            except Exception as error:
                outcome = failure(job, f"its analysis failed ({type(error).__name__}: {error})")
            parent.send(outcome)
        parent.go_idle()


def _exit_when_orphaned(parent_id: int) -> None:
    """End the process once its parent is gone. Windows keeps the parent's id, so there the next heartbeat does it."""
    while os.getppid() == parent_id:
        time.sleep(0.2)
    os._exit(0)


if __name__ == "__main__":
    with suppress(EOFError, pickle.UnpicklingError):  # The parent has closed the pipe.
        serve(float(sys.argv[1]))
