"""An analyser for real worker processes that misbehaves as a file's name says. It starts at once."""

import ctypes
import os
import resource
import signal
import sys
import time
import zlib
from pathlib import Path

from dunnock.store.parts import FileInfo, Part
from dunnock.survey.workers.jobs import Outcome, failure


class FaultyAnalyser:
    def __init__(self, _model_file, _channel, _threads, heartbeat, **_options):
        self.heartbeat = heartbeat
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    def __call__(self, job):
        path = Path(job.path)
        if not path.exists() or "UNMOUNTED" in os.environ:
            return failure(job, "cannot be opened")
        visits = path.with_suffix(".visits")
        first_visit = not visits.exists()
        with visits.open("a") as file:
            print(os.getpid(), os.getppid(), file=file)
        if path.stem == "crash" or (path.stem == "unlucky" and first_visit):
            ctypes.string_at(0)
        if path.stem == "hang":
            time.sleep(600)
        if path.stem == "deadlock":
            ctypes.PyDLL(None).sleep(600)
        if path.stem == "raise":
            raise MemoryError("no room")
        if path.stem == "assassin" or (path.stem == "accident" and first_visit):
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(600)
        if path.stem == "chatty":
            print("a library's remark", flush=True)
        if path.stem == "stdin":
            # Waits for any other thread that is reading it, as importing NumPy does on Windows.
            sys.stdin.buffer.flush()
        for _ in range(9 if path.stem == "slow" else 0):
            time.sleep(0.2)
            self.heartbeat()
        return Outcome(FileInfo(), Part("ok", os.environ["OMP_NUM_THREADS"], 1.0, True, zlib.compress(b"")), 1.0)


def make_files(folder, *names):
    folder.mkdir(exist_ok=True)
    for name in names:
        (folder / f"{name}.wav").write_bytes(b"x")
    return folder


def statuses(survey):
    return {Path(row.file).stem: row.status for row in survey.files.itertuples()}


def wait_until(condition, limit_s=60):
    deadline = time.monotonic() + limit_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
