"""The work on one job, which is the same on a laptop and on a cluster."""

import tempfile
import zlib
from collections.abc import Callable, Sequence
from math import ceil
from pathlib import Path

import numpy as np

from dunnock.audio.chunks import CHUNK_S
from dunnock.audio.clip import Clip
from dunnock.audio.metadata import read_metadata
from dunnock.audio.reader import Reader
from dunnock.audio.recording import Recording
from dunnock.errors import AudioError
from dunnock.model.model import Guesses, load_model
from dunnock.survey.workers.jobs import FileInfo, Job, Outcome, Part, failure, fingerprint

# Part of the journal's format, since a resumed run continues from the parts that it finds.
PART_CHUNKS = 5
# A smaller file is not worth opening a second time to ask for its length.
_SPLIT_BYTES = 2 * 1024**2


class Analyser:
    """Turns a job into its outcome, calling `heartbeat` after each chunk.

    With `threads`, a file that cannot be split into parts is shared among the cores inside this one worker.
    """

    def __init__(self, model_file: bytes, channel: int | None, threads: bool, heartbeat: Callable[[], None]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "model").write_bytes(model_file)
            model = load_model(Path(folder, "model"))

        def guess(clip: Clip) -> Guesses:
            guesses = model.guess(clip)
            heartbeat()
            return guesses

        self._reader = Reader(guess, model.margin_s, channel=channel, check_rate=model.check_rate)
        self._threads = threads

    def __call__(self, job: Job) -> Outcome:
        try:
            before = Path(job.path).stat()
            info = _inspect(job.path, before.st_size) if job.parts is None else None
            if info and info.parts > 1:
                return Outcome(info, None)
            part = self._read(job.path, job.part, job.parts or 1)
            # A disk pulled out half way would otherwise be remembered as a file that is cut short.
            after = Path(job.path).stat()
        except OSError as error:
            return failure(job, f"cannot be opened: {error.strerror}")
        if (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
            return failure(job, "it changed while it was being read")
        part_s = PART_CHUNKS * CHUNK_S
        analysed_s = max(part.end_s - job.part * part_s, 0) if part.last else part_s
        return Outcome(info, part, analysed_s)

    def _read(self, path: str, part: int, parts: int) -> Part:
        # The last part reads to the end, however wrong the header was about the length.
        stop = None if part == parts - 1 else (part + 1) * PART_CHUNKS
        guesses, read = self._reader.read(
            path, first=part * PART_CHUNKS, stop=stop, threads=self._threads and parts == 1
        )
        last = stop is None or read.duration_s < stop * CHUNK_S
        return Part(read.status, read.message, read.duration_s, last, pack(guesses))


def _inspect(path: str, size: int) -> FileInfo:
    if not Path(path).is_file():
        return FileInfo()
    found = read_metadata(path)
    start = found.start.isoformat() if found.start else None
    parts = _count_parts(path, size) if size > _SPLIT_BYTES else 1
    return FileInfo(parts, fingerprint(path), start, found.latitude, found.longitude, found.note)


def _count_parts(path: str, size: int) -> int:
    try:
        with Recording(path) as recording:
            wanted = ceil((recording.expected_s or 0) / CHUNK_S / PART_CHUNKS) if recording.seekable else 1
    except AudioError:
        return 1
    # A damaged header can claim years.
    return max(1, min(wanted, size // 100_000))


def pack(guesses: Sequence[Guesses]) -> bytes:
    """Six columns of little-endian doubles, one after the other, deflated: the box, the class and the probability."""
    rows = np.concatenate([np.empty((0, 6)), *(np.column_stack(part) for part in guesses)])
    return zlib.compress(rows.T.astype("<f8").tobytes(), 1)


def unpack(packed: bytes) -> Guesses:
    columns = np.frombuffer(zlib.decompress(packed), "<f8").reshape(6, -1)
    return Guesses(columns[:4].T, columns[4].astype(int), columns[5])
