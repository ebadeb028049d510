"""Analysing many recordings into a folder, resumably, on every core or on a cluster."""

import hashlib
import logging
import os
import pickle
import tempfile
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from dunnock.arguments import as_list
from dunnock.audio.finder import find_audio
from dunnock.errors import UsageError
from dunnock.files import PathLike, atomic_write
from dunnock.model.model import Model, load_model
from dunnock.parallel import core_count
from dunnock.survey.folder import Survey
from dunnock.survey.journal import Journal, open_journal, printable
from dunnock.survey.layout import FILES, FORMATS, MODEL, output_names
from dunnock.survey.outputs import Outputs
from dunnock.survey.pending import InputFile, count_files, find_pending, list_inputs
from dunnock.survey.tables import Tables
from dunnock.survey.workers.analyser import Analyser
from dunnock.survey.workers.dispatch import Dispatcher
from dunnock.survey.workers.jobs import Pool
from dunnock.survey.workers.local_pool import LocalPool

log = logging.getLogger(__name__)

# A worker takes a second to start, which less work than this does not repay.
_BYTES_PER_WORKER, _FILES_PER_WORKER = 8 * 1024**2, 32
_PROBLEMS_SHOWN = 10


def analyze(
    model: Model | PathLike,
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
    timeout_s: float = 120.0,
) -> Survey:
    """Name every syllable in many recordings, and write the tables into a folder.

    The same call continues an interrupted run, and takes in new and changed files. With other options for the tables,
    it only rewrites them.

    Parameters
    ----------
    model
        A model, or the path of its file. A folder holds the results of one model.
    audio
        Recordings, or folders to search for them.
    output
        The folder for the results.
    threshold
        The least probability that names a syllable, for all classes or for some by name. Default: the model's.
    thresholds
        A table of `label,threshold`, as `dunnock review` writes it. It overrides `threshold` for its classes.
    keep_unknown
        Also list the sounds that are not named, as `unknown`.
    songs
        Also write songs.csv, with syllables joined.
    formats
        Also write these: "parquet", "raven", "audacity", "textgrid" or "birdnet".
    channel
        Use only this channel, counted from 1. Default: all.
    timezone
        The zone of clock times that state none, such as "Europe/London" or "+02:00".
    deployments
        A table of `folder,site,latitude,longitude,timezone`.
    workers
        How many processes. Default: one for each core, or fewer for a small job.
    scheduler
        The address of a Dask scheduler, to run on its cluster instead.
    timeout_s
        How long a worker may spend on one minute of sound before it counts as hung.

    Returns
    -------
    Survey
        The results. Files that failed or were partly read are logged, and listed in its `problems`.

    Examples
    --------
    >>> survey = dunnock.analyze("birds.dunnock", "recordings/", "results", timezone="Europe/Berlin")
    >>> survey.detections()["label"].value_counts()
    """
    started = time.monotonic()
    extras = {name.lower() for name in as_list(formats)}
    _check_options(extras, channel, workers, scheduler, timeout_s)
    extras = extras - {"csv"} | ({"songs"} if songs else set())
    paths = find_audio(audio, any_name=True)
    # Loading checks the model, and downloads or compiles what it needs once, before any worker starts.
    loaded = model if isinstance(model, Model) else load_model(model)
    model_file, identity = _model_file(model)

    with open_journal(Path(output)) as journal:
        outputs = Outputs(journal)
        outputs.check(output_names(extras))
        journal.bind(identity | {"channel": channel})
        with atomic_write(journal.folder / MODEL) as scratch:
            scratch.write_bytes(model_file)
        inputs = list_inputs(paths, journal.folder)
        del paths  # A season's worth takes much memory.
        pending = find_pending(journal, inputs)
        tables = Tables(
            journal,
            loaded,
            threshold=threshold,
            thresholds=thresholds,
            keep_unknown=keep_unknown,
            extras=extras,
            timezone=timezone,
            deployments=deployments,
        )
        if pending:
            if scheduler:
                pool = _dask_pool(model_file, channel, timeout_s, scheduler, journal.folder)
            else:
                pool = _local_pool(model_file, channel, timeout_s, workers, pending)
            _run_jobs(journal, pending, pool, started)
        elif tables.are_current():
            log.info(
                "Nothing to do: every file is analysed, and the tables in %s are up to date", printable(str(output))
            )
        else:
            log.info("Every file is already analysed, so only the tables are rewritten")
        if not tables.are_current():
            count = tables.write(outputs)
            log.info("Wrote %s detections to %s", f"{count:,}", printable(str(output)))
        survey = Survey(output)
        survey.problems = _report_problems(journal, inputs)
    return survey


def _check_options(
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


def _model_file(model: Model | PathLike) -> tuple[bytes, dict[str, object]]:
    """The model's bytes, which replacing its file during the run does not change, and its name and digest."""
    if isinstance(model, Model):
        with tempfile.TemporaryDirectory() as folder:
            model.save(Path(folder, "model"))
            content, name = Path(folder, "model").read_bytes(), f"a {model.recipe} model"
        # A loaded model goes by the digest of its file: if another version wrote that, saving gives other bytes.
        digest = model.file_sha256
    else:
        content, name, digest = Path(model).read_bytes(), os.fspath(model), None
    return content, {"model": name, "sha256": digest or hashlib.sha256(content).hexdigest()}


def _local_pool(
    model_file: bytes, channel: int | None, timeout_s: float, workers: int | None, pending: Sequence[InputFile]
) -> Pool:
    cores = core_count()
    total_bytes = sum(max(file.size, 0) for file in pending)
    worthwhile = 1 + len(pending) // _FILES_PER_WORKER + total_bytes // _BYTES_PER_WORKER
    has_spare_cores = len(pending) < cores and (workers is None or workers >= cores)
    make_analyser = pickle.dumps(partial(Analyser, model_file, channel, has_spare_cores))
    return LocalPool(make_analyser, timeout_s, workers or min(cores, worthwhile), start=worthwhile)


def _dask_pool(model_file: bytes, channel: int | None, timeout_s: float, scheduler: str, folder: Path) -> Pool:
    try:
        from dunnock.survey.workers.dask_pool import DaskPool
    except ModuleNotFoundError:
        raise UsageError("--scheduler needs Dask: in the Dunnock folder, pip install '.[dask]'") from None
    return DaskPool(pickle.dumps(partial(Analyser, model_file, channel, False)), timeout_s, scheduler, folder)


def _run_jobs(journal: Journal, pending: Sequence[InputFile], pool: Pool, started: float) -> None:
    try:
        with closing(pool):
            audio_s = Dispatcher(journal, pending, pool).run()
    except KeyboardInterrupt:
        log.info("Stopped. What is done is kept, and the same command continues")
        raise
    duration = f"{audio_s / 3600:,.1f} h" if audio_s >= 3600 else f"{audio_s / 60:.1f} min"
    speed = audio_s / (time.monotonic() - started)
    log.info("Analysed %s, %s, at %.0f× real time", count_files(len(pending)), duration, speed)


def _report_problems(journal: Journal, inputs: Collection[str]) -> list[tuple[str, str, str]]:
    """Say what went wrong with this run's inputs, and return it. Only the first few are named, as files.csv has all."""
    problems, remarks = [], []
    for entry in journal.entries():
        if entry.path not in inputs:
            continue
        if entry.status in ("failed", "partial"):
            problems.append((os.path.normpath(journal.folder / entry.path), entry.status, entry.message))
        elif remark := entry.message or entry.note:
            remarks.append(remark)
    if remarks:
        log.warning("Remarks on %s are in %s, such as: %s", count_files(len(remarks)), FILES, remarks[-1])
    failed = sorted(problem for problem in problems if problem[1] == "failed")
    partly_read = sorted(problem for problem in problems if problem[1] == "partial")
    for path, status, message in (failed + partly_read)[:_PROBLEMS_SHOWN]:
        log.warning("%s: %s", printable(path), f"only partly analysed: {message}" if status == "partial" else message)
    if problems:
        total = count_files(len(inputs))
        log.warning("Of %s, %d failed and %d were partly analysed; see %s", total, len(failed), len(partly_read), FILES)
    return failed + partly_read
