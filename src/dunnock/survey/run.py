"""Analysing many recordings into a folder, resumably, on every core or on a cluster."""

import logging
import pickle
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from dunnock.arguments import as_list
from dunnock.errors import UsageError
from dunnock.files import PathLike
from dunnock.model.birdnet.limits import Species
from dunnock.model.model import Model
from dunnock.parallel import core_count
from dunnock.survey.folder import Survey
from dunnock.survey.identity.inputs import find_inputs, list_inputs
from dunnock.survey.journal import Journal, open_journal, printable
from dunnock.survey.layout import FORMATS
from dunnock.survey.running.pending import Unfinished
from dunnock.survey.running.problems import report_problems
from dunnock.survey.running.settings import Settings
from dunnock.survey.running.sources import Source, adopt, read_source
from dunnock.survey.running.survey_model import SurveyModel
from dunnock.survey.running.update import Update
from dunnock.survey.workers.analyser import Analyser
from dunnock.survey.workers.jobs import Limits, Pool
from dunnock.survey.workers.local_pool import LocalPool
from dunnock.survey.writing.outputs import Outputs
from dunnock.survey.writing.tables import Naming, Tables

log = logging.getLogger(__name__)

# A worker takes a second to start, which less work than this does not repay.
_BYTES_PER_WORKER, _FILES_PER_WORKER = 8 * 1024**2, 32


def analyze(
    model: Model | PathLike,
    audio: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    threshold: float | Mapping[str, float] | None = None,
    thresholds: PathLike | None = None,
    keep_unknown: bool | None = None,
    songs: bool = False,
    formats: str | Sequence[str] = (),
    channel: int | None = None,
    timezone: str | None = None,
    deployments: PathLike | None = None,
    lat: float | None = None,
    lon: float | None = None,
    week: int | None = None,
    species: Species | None = None,
    descriptions: bool | None = None,
    reset: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    timeout_s: float = 120.0,
) -> Survey:
    """Name every syllable in many recordings, and write the tables into a folder.

    The same call continues an interrupted run, and takes in new and changed files. With other options for the tables,
    it only rewrites them. The options from `threshold` to `descriptions` hold for later calls until they are changed.

    Args:
        model: A model, the path of its file, or a ready-made model's name. A folder holds the results of one model.
        audio: Recordings, or folders to search for them. Another survey's folder stands for its recordings: its kept
            descriptions are scored if they suit the model, and its settings and review decisions are carried over.
        output: The folder for the results.
        threshold: The least probability that names a syllable, for all classes or for some by name. Default: the
            model's.
        thresholds: A table of `label,threshold`, as `dunnock review` writes it. It overrides `threshold` for its
            classes.
        keep_unknown: Also list the sounds that are not named, as `unknown`.
        songs: Also write songs.csv, with syllables joined.
        formats: Also write these: "parquet", "raven", "audacity", "textgrid" or "birdnet".
        channel: Use only this channel, counted from 1. Default: all.
        timezone: The zone of clock times that state none, such as "Europe/London" or "+02:00".
        deployments: A table of `folder,site,latitude,longitude,timezone`.
        lat: Limit a ready-made model to the species likely there. Default: the deployment's or the recording's
            position.
        lon: The longitude that goes with it; west is negative.
        week: And in this week, from 1 to 48. Default: each recording's own.
        species: Limit it to these instead: names, or a file with one on each line.
        descriptions: Keep each sound's description, for another model or a search. Default: true.
        reset: Forget the options of earlier calls.
        workers: How many processes. Default: one for each core, or fewer for a small job.
        scheduler: The address of a Dask scheduler, to run on its cluster instead.
        timeout_s: How long a worker may spend on one minute of sound before it counts as hung.

    Returns:
        The results. Files that failed or were partly read are logged, and listed in its `problems`.

    Example:
        >>> survey = dunnock.analyze("birds.dunnock", "recordings/", "results", timezone="Europe/Berlin")
        >>> survey.detections()["label"].value_counts()
        >>> dunnock.analyze("better.dunnock", "results", "next")
    """
    started = time.monotonic()
    extras = {name.lower() for name in as_list(formats)}
    _check_options(extras, channel, workers, scheduler, timeout_s)
    extras = extras - {"csv"} | ({"songs"} if songs else set())
    paths, surveys = find_inputs(audio)
    chosen = SurveyModel(model)
    with chosen.blamed_if_damaged():
        limits = _checked_limits(chosen.model, lat, lon, week, species)
        sources = [read_source(survey) for survey in surveys]
        with open_journal(Path(output)) as journal:
            earlier, channel = _earlier_settings(journal, sources, chosen, channel)
            settings = (Settings() if reset else earlier).changed(
                threshold=threshold,
                thresholds=thresholds,
                keep_unknown=keep_unknown,
                timezone=timezone,
                deployments=deployments,
                descriptions=descriptions,
                **limits._asdict(),
            )
            chosen.bind(journal, channel)
            if journal.get("extras") is None and not reset:
                extras = extras.union(*(source.extras for source in sources))
            tables, outputs = Tables(journal, Naming.of(chosen.model, settings), settings, extras), Outputs(journal)
            tables.check(outputs)
            settings.save(journal)
            chosen.keep_copy(journal)

            inputs = list_inputs(paths, journal.folder)
            del paths  # A season's worth takes much memory.
            update = Update(journal, chosen, settings, channel)
            for source in sources:
                inputs |= adopt(journal, source, channel)
                update.use_descriptions_of(source)
            did_work = update.run(inputs, partial(_pool, workers, scheduler, timeout_s, journal.folder), started)
            _write_tables(tables, outputs, printable(str(output)), did_work)
            journal.compact()
            survey = Survey(output)
            survey.problems = report_problems(journal, inputs)
    return survey


def _checked_limits(
    model: Model, lat: float | None, lon: float | None, week: int | None, species: Species | None
) -> Limits:
    possible = model.limited(lat, lon, week, species).possible_classes
    lat, lon = (None if degrees is None else float(degrees) for degrees in (lat, lon))
    return Limits(lat, lon, week and int(week), None if species is None else possible)


def _earlier_settings(
    journal: Journal, sources: Sequence[Source], chosen: SurveyModel, channel: int | None
) -> tuple[Settings, int | None]:
    """The settings and channel of this folder's last run, or else of the first survey that it is made from."""
    settings = Settings.of(journal)
    analysis = journal.get("analysis") if journal.has_guesses() else None
    for source in sources[:1]:
        analysis = analysis or source.analysis
        if settings is None and source.settings:
            is_same_model = source.analysis["sha256"] == chosen.sha256
            settings = source.settings if is_same_model else source.settings.for_another_model()
    settings = settings or Settings()
    if not chosen.model.keeps_species:
        settings = replace(settings, lat=None, lon=None, week=None, species=None)
    return settings, channel or (analysis or {}).get("channel")


def _write_tables(tables: Tables, outputs: Outputs, folder: str, did_work: bool) -> None:
    if tables.are_current():
        log.info("Nothing to do: every file is analysed, and the tables in %s are up to date", folder)
        return
    if not did_work:
        log.info("Every file is already analysed, so only the tables are rewritten")
    log.info("Wrote %s detections to %s", f"{tables.write(outputs):,}", folder)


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


def _pool(
    workers: int | None,
    scheduler: str | None,
    timeout_s: float,
    folder: Path,
    pending: Sequence[Unfinished],
    model_file: bytes,
    channel: int | None,
    keep: bool,
) -> Pool:
    def make_analyser(threads: bool) -> bytes:
        return pickle.dumps(partial(Analyser, model_file, channel, threads, keep=keep))

    if scheduler:
        try:
            from dunnock.survey.workers.dask_pool import DaskPool
        except ModuleNotFoundError:
            raise UsageError("--scheduler needs Dask: in the Dunnock folder, pip install '.[dask]'") from None
        return DaskPool(make_analyser(False), timeout_s, scheduler, folder)
    cores = core_count()
    total_bytes = sum(max(each.file.size, 0) for each in pending)
    worthwhile = 1 + len(pending) // _FILES_PER_WORKER + total_bytes // _BYTES_PER_WORKER
    has_spare_cores = len(pending) < cores and (workers is None or workers >= cores)
    return LocalPool(make_analyser(has_spare_cores), timeout_s, workers or min(cores, worthwhile), start=worthwhile)
