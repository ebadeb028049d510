"""Reading recordings chunk by chunk, so that a bad file does not stop the others."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from dunnock.arguments import as_list
from dunnock.audio.chunks import Inspect, chunks
from dunnock.audio.clip import Clip
from dunnock.audio.finder import find_audio
from dunnock.audio.recording import Recording, Source, named_array, source_name
from dunnock.errors import AudioError, UsageError
from dunnock.parallel import map_threads
from dunnock.progress import track

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")
AudioInput: TypeAlias = Source | Iterable[Source]
Status: TypeAlias = Literal["ok", "partial", "failed"]
Finish: TypeAlias = Callable[[list[Result]], "pd.DataFrame"]
"""Makes a recording's table from the results of its chunks."""


class FileStatus(NamedTuple):
    file: str
    duration_s: float
    status: Status
    message: str


def map_recordings(
    work: Callable[[Item], tuple[Result, FileStatus]],
    items: Sequence[Item],
    title: str,
    *,
    earlier: Iterable[FileStatus] | None = None,
) -> tuple[list[Result], list[FileStatus]]:
    """Do `work` for each recording on threads, under a progress bar, and log what each status says.

    Returns every result, in order, and the statuses of the recordings that failed or were partly read. A second
    pass over the same recordings gives the problems of the first as `earlier`: they are kept, and only new ones
    are logged.
    """
    results, problems = [], {status.file: status for status in earlier or ()}
    remarks: Counter[str] = Counter()
    # A lone recording stays on this thread, where Ctrl-C can stop it.
    outcomes = map_threads(work, items) if len(items) > 1 else map(work, items)
    for result, status in track(outcomes, title, total=len(items)):
        results.append(result)
        is_new_problem = status.status != "ok" and status.file not in problems
        if is_new_problem:
            problems[status.file] = status
        if status.message and (is_new_problem or earlier is None):
            remarks[status.message] += status.status == "ok"
            if status.status != "ok" or remarks[status.message] == 1:
                log.warning("%s: %s", status.file, status.message)
    for remark, count in remarks.items():
        if count > 1:
            log.warning("and in %d more recording(s): %s", count - 1, remark)
    return results, list(problems.values())


@dataclass(frozen=True)
class Reader(Generic[Result]):
    """A function `work`, to be applied to every chunk of a recording.

    `check_rate` says whether a sample rate is good enough, and if not, why.
    """

    work: Callable[[Clip], Result]
    margin_s: float
    rate: int | None = None
    channel: int | None = None
    check_rate: Callable[[int], tuple[Status, str]] = lambda rate: ("ok", "")
    inspect: Inspect | None = None

    def read(
        self, source: Source, *, first: int = 0, stop: int | None = None, threads: bool = False
    ) -> tuple[list[Result], FileStatus]:
        """Give the results of chunks `first` to `stop`, and the file's status, which is "failed" on an AudioError."""
        name = source_name(source)
        try:
            with Recording(source, rate=self.rate, channel=self.channel) as recording:
                status, rate_note = self.check_rate(recording.rate)
                if status == "failed":
                    raise AudioError(rate_note)
                clips = chunks(recording, margin_s=self.margin_s, first=first, stop=stop, inspect=self.inspect)
                results = list(map_threads(self.work, clips) if threads else map(self.work, clips))
                if not results and not first:  # An array of no samples still gets a table with all its columns.
                    results = [self.work(Clip(np.zeros(0, np.float32), recording.rate))]
                message = "; ".join(filter(None, [recording.problem, recording.remark, rate_note]))
                return results, FileStatus(name, recording.end_s, "partial" if recording.problem else status, message)
        except AudioError as error:
            return [], FileStatus(name, 0.0, "failed", str(error).removeprefix(f"{name}: "))

    def tabulate(self, audio: AudioInput, finish: Finish[Result], title: str) -> "pd.DataFrame":
        """Make one table of all the recordings, each read with this reader and turned into rows by `finish`."""
        return tabulate_each(audio, lambda _: (self, finish), title)


def tabulate_each(
    audio: AudioInput, plan: Callable[[Source], tuple[Reader[Result], Finish[Result]]], title: str
) -> "pd.DataFrame":
    """Make one table of all the recordings, each with the reader and the `Finish` that `plan` gives for it."""
    sources = list_sources(audio)

    def table_of(source: Source) -> tuple["pd.DataFrame | None", FileStatus]:
        reader, finish = plan(source)
        results, status = reader.read(source, threads=len(sources) == 1)
        return None if status.status == "failed" else finish(results), status

    return tabulate_recordings(table_of, sources, title)


def tabulate_recordings(
    table_of: Callable[[Item], tuple["pd.DataFrame | None", FileStatus]], items: Sequence[Item], title: str
) -> "pd.DataFrame":
    """Join the recordings' tables, with `file` as the first column.

    `table_of` gives None for one that failed. Those that failed or were partly read are listed in `attrs["problems"]`.
    If all failed, that is an error.
    """
    import pandas as pd  # A survey's workers read without it.

    def named(item: Item) -> tuple[pd.DataFrame | None, FileStatus]:
        table, status = table_of(item)
        if table is not None:
            table.insert(0, "file", status.file)
        elif len(items) == 1:
            raise AudioError(f"{status.file}: {status.message}")
        return table, status

    tables, problems = map_recordings(named, items, title)
    if all(table is None for table in tables):
        raise AudioError(f"none of the {len(items)} recordings could be analysed")
    joined = pd.concat(tables, ignore_index=True)
    joined.attrs["problems"] = problems
    return joined


def list_sources(audio: AudioInput) -> Sequence[Source]:
    """List the recordings: files in sorted order, with folders searched, and then arrays, named by their positions."""
    given = as_list(audio)
    if odd := [source for source in given if not isinstance(source, str | os.PathLike | np.ndarray)]:
        raise UsageError(
            f"expected paths or arrays as audio, got {type(odd[0]).__name__}; "
            "give samples as a NumPy array, and their rate as rate="
        )
    if len(given) == 1 and isinstance(given[0], np.ndarray):
        return given
    arrays = [named_array(source, place) for place, source in enumerate(given) if isinstance(source, np.ndarray)]
    paths = [source for source in given if not isinstance(source, np.ndarray)]
    return [*(find_audio(paths) if paths or not arrays else ()), *arrays]
