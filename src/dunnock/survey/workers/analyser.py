"""The work on one job, which is the same on a laptop and on a cluster."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from math import ceil
from pathlib import Path
from typing import TypeVar

from dunnock.audio.chunks import CHUNK_S
from dunnock.audio.clip import Clip
from dunnock.audio.identity import ChunkContent, chunk_content, read_fingerprint
from dunnock.audio.reader import Reader, Status
from dunnock.audio.recorders.metadata import stated_metadata
from dunnock.audio.recording import Recording
from dunnock.describe.base import backbone_of
from dunnock.errors import AudioError
from dunnock.model.loading import load_model
from dunnock.model.predictions import Predictions
from dunnock.store.descriptions.packing import pack_described
from dunnock.store.parts import FileInfo, PackedChunk, Part
from dunnock.store.predictions import pack_predictions
from dunnock.survey.filters import limited
from dunnock.survey.workers.jobs import Job, Outcome, failure

Result = TypeVar("Result")

# Part of the journal's format, since a resumed run continues from the parts that it finds.
PART_CHUNKS = 5
# A file with less than this for each chunk of a part is soon done, and not worth opening twice to ask for its length.
_SPLIT_BYTES = 3 * 1024**2


class Analyser:
    """A callable that turns a job into its outcome, and calls `heartbeat` after each chunk.

    With `threads`, a file that cannot be split into parts is shared among the cores inside this one worker.
    """

    def __init__(
        self, model_file: bytes, channel: int | None, threads: bool, heartbeat: Callable[[], None], *, keep: bool = True
    ) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "model").write_bytes(model_file)
            self._model = load_model(Path(folder, "model"))
        if backbone := backbone_of(self._model.description):
            backbone.fetch()  # A node that lacks it must fail to start, and not fail every file.
        self._model_for = lru_cache(partial(limited, self._model))
        self._channel, self._threads, self._heartbeat, self._keep = channel, threads, heartbeat, keep

    def __call__(self, job: Job) -> Outcome:
        try:
            before = Path(job.path).stat()
            info = inspect_file(job.path, before.st_size) if job.parts is None else None
            if info and info.parts > 1:
                return Outcome(info, None)
            part = self._read(job)
            # A disk pulled out half way would otherwise be remembered as a file that is cut short.
            after = Path(job.path).stat()
        except OSError as error:
            return failure(job, f"cannot be opened: {error.strerror}")
        if (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
            return failure(job, "it changed while it was being read")
        part_s = PART_CHUNKS * CHUNK_S
        analysed_s = max(part.end_s - job.part * part_s, 0) if part.last else part_s
        return Outcome(info, part, analysed_s)

    def _read(self, job: Job) -> Part:
        model, parts = self._model_for(job.species_filter), job.parts or 1

        def predict(clip: Clip) -> tuple[Predictions, PackedChunk | None]:
            extracted, chunk = model.hear(clip), round(clip.core_s[0] / CHUNK_S)
            self._heartbeat()
            return model.guess_heard(extracted), pack_described(extracted, chunk, model.steps) if self._keep else None

        # The last part reads to the end, however wrong the header was about the length.
        stop = None if job.part == parts - 1 else (job.part + 1) * PART_CHUNKS
        reader = Reader(predict, model.margin_s, channel=self._channel, check_rate=model.check_rate)
        results, part = read_part(reader, job.path, job.part * PART_CHUNKS, stop, threads=self._threads and parts == 1)
        packed = [chunk for _, chunk in results if chunk]
        too_large = self._keep and len(packed) < len(results)
        described = packed if self._keep and not too_large else None
        predictions = pack_predictions([of_chunk for of_chunk, _ in results])
        return part._replace(predictions=predictions, described=described, too_large=too_large)


def read_part(
    reader: Reader[Result], path: str, first: int = 0, stop: int | None = None, *, threads: bool = False
) -> tuple[list[Result], Part]:
    """Read chunks `first` to `stop`, and give the reader's results and a Part that says how decoding went.

    A sample rate that is too low for only some classes is not noted, as another model may yet score the same sound.
    """
    contents: list[ChunkContent] = []
    rates = [0]

    def check_rate(rate: int) -> tuple[Status, str]:
        rates.append(rate)
        return verdict if (verdict := reader.check_rate(rate))[0] == "failed" else ("ok", "")

    inspecting = replace(reader, check_rate=check_rate, inspect=lambda *core: contents.append(chunk_content(*core)))
    results, read = inspecting.read(path, first=first, stop=stop, threads=threads)
    last = stop is None or read.duration_s < stop * CHUNK_S
    digests = b"".join(chunk.digest for chunk in contents)
    silences = [span for chunk in contents for span in chunk.silences]
    return results, Part(
        read.status, read.message, read.duration_s, last, pack_predictions([]), rates[-1], digests, silences
    )


def inspect_file(path: str, size: int) -> FileInfo:
    if not Path(path).is_file():
        return FileInfo()
    parts = _count_parts(path, size) if size > PART_CHUNKS * _SPLIT_BYTES else 1
    return FileInfo(parts, read_fingerprint(path).digest, **stated_metadata(path))


def _count_parts(path: str, size: int) -> int:
    try:
        with Recording(path) as recording:
            wanted = ceil((recording.expected_s or 0) / CHUNK_S / PART_CHUNKS) if recording.seekable else 1
    except AudioError:
        return 1
    # A damaged header can claim years.
    return max(1, min(wanted, size // 100_000))
