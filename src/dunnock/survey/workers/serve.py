"""The worker process. Pickles come in on standard input, the work and then lists of jobs, and replies go out."""

import faulthandler
import gc
import os
import pickle
import signal
import sys
import threading
import time
from math import inf
from queue import SimpleQueue
from typing import Any

from dunnock.errors import DunnockError
from dunnock.survey.workers.jobs import failure

READY, ALIVE = "ready", "alive"


def serve(patience_s: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    # Whatever a library prints must not land among the replies.
    os.dup2(2, 1)
    requests: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    replying = threading.RLock()
    armed = -inf

    def reply(message: object) -> None:
        with replying:
            try:
                pickle.dump(message, replies)
                replies.flush()
            except OSError:
                os._exit(0)

    def alive() -> None:
        nonlocal armed
        with replying:
            if time.monotonic() - armed > patience_s / 20:
                armed = time.monotonic()
                # Ends an orphan that is stuck holding the interpreter lock, where `_listen` cannot run.
                faulthandler.dump_traceback_later(2 * patience_s, exit=True)
                reply(ALIVE)

    # Imports make many objects and no garbage.
    gc.disable()
    try:
        work = requests.get().prepare(alive)
    except DunnockError as error:
        reply(error)
        os._exit(1)
    gc.freeze()
    gc.enable()
    reply(READY)
    while True:
        for job in requests.get():
            alive()
            try:
                outcome = work(job)
            except Exception as error:
                outcome = failure(job, f"its analysis failed ({type(error).__name__}: {error})")
            reply(outcome)
        faulthandler.cancel_dump_traceback_later()
        armed = -inf


def _listen(requests: SimpleQueue[Any]) -> None:
    """Standard input closes when the parent dies, however it dies, and then so does this process."""
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    except (EOFError, pickle.UnpicklingError):
        pass
    except Exception:
        sys.excepthook(*sys.exc_info())
    os._exit(0)


if __name__ == "__main__":
    serve(float(sys.argv[1]))
