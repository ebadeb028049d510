"""Analysing many recordings into a folder, resumably, on every core or on a cluster."""

import logging
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from dunnock.audio.finder import find_audio
from dunnock.errors import UsageError
from dunnock.files import PathLike
from dunnock.parallel import core_count
from dunnock.survey.journal import Journal, open_journal, printable
from dunnock.survey.layout import FILES, FORMATS, output_names
from dunnock.survey.outputs import Outputs
from dunnock.survey.plan import Plan, claim, count_files, make_plan
from dunnock.survey.workers.model_copy import Analysis, ModelCopy
from dunnock.survey.workers.pool import LocalPool, Pool

if TYPE_CHECKING:
    from dunnock.model.model import Model
    from dunnock.survey.folder import Survey

log = logging.getLogger(__name__)

TIMEOUT_S = 120.0
_BYTES_PER_WORKER = 8 * 1024**2
_PROBLEMS_SHOWN = 10


def analyze(
    model: "Model | PathLike",
    audio: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    threshold: float | Mapping[str, float] | None = None,
    thresholds: PathLike | None = None,
    keep_unknown: bool = False,
    songs: bool = False,
    formats: str | Sequence[str] = (),
    channel: int | None = None,
    timezone: str | None = None,
    deployments: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    timeout_s: float = TIMEOUT_S,
) -> "Survey":
    """Name every syllable in files and folders, and write the tables into the folder `output`.

    The same call continues an interrupted run and takes in new and changed files. `thresholds` is a table of
    `label,threshold` that overrides `threshold` for its classes. `timeout_s` is how long a worker may spend on one
    minute of sound before it counts as hung. Files that fail are logged and listed in the result's `problems`.
    """
    extras = {name.lower() for name in ([formats] if isinstance(formats, str) else formats)}
    _check(extras, channel, workers, scheduler, timeout_s)
    extras = extras - {"csv"} | ({"songs"} if songs else set())
    started = time.monotonic()
    copy, files = ModelCopy.of(model), find_audio(audio, any_name=True)
    with open_journal(Path(output)) as journal, ExitStack() as running:
        outputs = Outputs(journal)
        outputs.check(output_names(extras))
        claim(journal, copy, channel)
        plan = make_plan(journal, files)
        del files
        pool = _start_pool(copy, channel, plan, workers, scheduler, timeout_s) if plan.pending else None
        if pool:
            running.enter_context(closing(pool))

        # Imported while the workers start.
        from dunnock.survey.dispatch import Dispatcher
        from dunnock.survey.folder import Survey
        from dunnock.survey.tables import Tables

        tables = Tables(
            journal,
            copy.peek(),
            threshold=threshold,
            thresholds=thresholds,
            keep_unknown=keep_unknown,
            extras=extras,
            timezone=timezone,
            deployments=deployments,
        )
        if pool:
            try:
                audio_s = Dispatcher(journal, plan.pending, pool).run()
            except KeyboardInterrupt:
                log.info("Stopped. What is done is kept, and the same command continues")
                raise
            running.close()
            speed = audio_s / (time.monotonic() - started)
            log.info("Analysed %s, %s, at %.0f× real time", count_files(len(plan.pending)), _span(audio_s), speed)
        elif tables.are_current():
            log.info(
                "Nothing to do: every file is analysed, and the tables in %s are up to date", printable(str(output))
            )
        else:
            log.info("Every file is already analysed, so only the tables are rewritten")
        if not tables.are_current():
            log.info("Wrote %s detections to %s", f"{tables.write(outputs):,}", printable(str(output)))
        survey = Survey(output)
        survey.problems = _report(journal, plan)
    return survey


def _check(
    formats: set[str], channel: int | None, workers: int | None, scheduler: str | None, timeout_s: float
) -> None:
    if foreign := sorted(formats - set(FORMATS)):
        raise UsageError(f"expected a format among {', '.join(FORMATS)}, got {foreign[0]!r}")
    for name, count in (("channel", channel), ("workers", workers)):
        if count is not None and count < 1:
            raise UsageError(f"expected {name} to be 1 or more, got {count}")
    if workers and scheduler:
        raise UsageError("give --workers for this machine or --scheduler for a cluster, not both")
    if not 0 < timeout_s <= 86_400:
        raise UsageError(f"expected a timeout above 0 s and up to a day, got {timeout_s}")


def _start_pool(
    model: ModelCopy, channel: int | None, plan: Plan, workers: int | None, scheduler: str | None, timeout_s: float
) -> Pool:
    if scheduler:
        try:
            from dunnock.survey.workers.dask_pool import DaskPool
        except ModuleNotFoundError:
            raise UsageError("--scheduler needs Dask: in the Dunnock folder, pip install '.[dask]'") from None
        return DaskPool(Analysis(model, channel, False), timeout_s, scheduler, plan.folder)
    cores = core_count()
    # A worker takes a second to start, which a few short files do not repay.
    worthwhile = (
        1 + len(plan.pending) // 32 + sum(file.size for file in plan.pending if file.size > 0) // _BYTES_PER_WORKER
    )
    count = workers or min(cores, worthwhile)
    work = Analysis(model, channel, threads=(workers or cores) >= cores > len(plan.pending))
    return LocalPool(work, timeout_s, count, start=worthwhile)


def _span(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} h" if seconds >= 3600 else f"{seconds / 60:.1f} min"


def _report(journal: Journal, plan: Plan) -> list[tuple[str, str, str]]:
    """Say what went wrong with this run's inputs, and return it."""
    problems, noted = [], 0
    for entry in journal.entries():
        if entry.path in plan.inputs and entry.status in ("failed", "partial"):
            problems.append((os.path.normpath(journal.folder / entry.path), entry.status, entry.message))
        elif entry.path in plan.inputs and (remark := entry.message or entry.note):
            noted, example = noted + 1, remark
    if noted:
        log.warning("Remarks on %s are in %s, such as: %s", count_files(noted), FILES, example)
    problems.sort(key=lambda problem: (problem[1], problem[0]))
    for path, status, message in problems[:_PROBLEMS_SHOWN]:
        log.warning("%s: %s%s", printable(path), "only partly analysed: " * (status == "partial"), message)
    if problems:
        failed = sum(status == "failed" for _, status, _ in problems)
        total = count_files(len(plan.inputs))
        log.warning(
            "Of %s, %d failed and %d were partly analysed; see %s", total, failed, len(problems) - failed, FILES
        )
    return problems
