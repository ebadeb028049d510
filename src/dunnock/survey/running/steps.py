"""A survey's run, from locking its folder to writing its tables."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dunnock.backbones.languages import names_in_language
from dunnock.files import PathLike
from dunnock.model.model import Model
from dunnock.model.species_filter import Species
from dunnock.store.journal import Journal, open_journal, printable
from dunnock.store.migrations import migrate
from dunnock.survey.folder import Survey
from dunnock.survey.identity.copies import forget_recordings
from dunnock.survey.identity.inputs import InputFile
from dunnock.survey.running.problems import report_problems, report_unexpected_species
from dunnock.survey.running.sources import Source, adopt, read_source
from dunnock.survey.running.survey_model import SurveyModel
from dunnock.survey.running.update import Update
from dunnock.survey.settings import Settings
from dunnock.survey.workers.pools import Workers
from dunnock.survey.writing.tables import Naming, Tables

log = logging.getLogger(__name__)


def run_steps(
    model: Model | PathLike,
    inputs: dict[str, InputFile],
    surveys: Sequence[Survey],
    output: Path,
    workers: Workers,
    *,
    started: float,
    extras: set[str],
    channel: int | None,
    reset: bool,
    quick: bool | None,
    language: str | None,
    forget: Sequence[Path],
    filter_options: tuple[float | None, float | None, int | None, Species | None, Species | None],
    **options: Any,
) -> Survey:
    """Run a survey. `extras` are the formats and "songs"; `options` are other `Settings`, or None to keep them."""
    chosen = SurveyModel(model, quick)
    with chosen.blamed_if_damaged(), names_in_language(language):
        options |= chosen.model.species_filter(*filter_options)._asdict()
        chosen.model.state_licence()
        sources = [read_source(survey) for survey in surveys]
        migrate(output)
        with open_journal(output) as journal:
            chosen = chosen.for_folder(journal)
            earlier, channel = _earlier_settings(journal, sources, chosen, channel)
            settings = (Settings() if reset else earlier).changed(**options)
            chosen.bind(journal, channel)
            if journal.get("extras") is None and not reset:
                extras = extras.union(*(source.extras for source in sources))
            tables = Tables(journal, Naming.of(chosen.model, settings), settings, extras)
            settings.save(journal)
            chosen.keep_copy(journal)

            update = Update(journal, chosen, settings, channel, tables.publish)
            for source in sources:
                inputs |= adopt(journal, source, channel)
                update.use_descriptions_of(source)
            inputs = forget_recordings(journal, forget, inputs)
            did_work = update.run(inputs, workers, started)
            _write_tables(tables, printable(str(output)), did_work)
            journal.compact()
            survey = Survey(output)
            survey.problems = report_problems(journal, inputs)
            report_unexpected_species(survey)
    return survey


def _earlier_settings(
    journal: Journal, sources: Sequence[Source], chosen: SurveyModel, channel: int | None
) -> tuple[Settings, int | None]:
    """Give the settings and channel of this folder's last run, or else of the first survey that it is made from."""
    settings = Settings.of(journal)
    analysis = journal.get("analysis") if journal.has_predictions() else None
    for source in sources[:1]:
        analysis = analysis or source.analysis
        if settings is None and source.settings:
            is_same_model = source.analysis["sha256"] == chosen.sha256
            settings = source.settings if is_same_model else source.settings.for_another_model()
    settings = settings or Settings()
    if not chosen.model.keeps_species:
        settings = replace(settings, lat=None, lon=None, week=None, species=None, also=None)
    return settings, channel or (analysis or {}).get("channel")


def _write_tables(tables: Tables, folder: str, did_work: bool) -> None:
    if tables.are_current():
        log.info("Nothing to do: every file is analysed, and the tables in %s are up to date", folder)
        return
    if not did_work:
        log.info("Every file is already analysed, so only the tables are rewritten")
    log.info("Wrote %s detections to %s", f"{tables.write():,}", folder)
    log.info("For the songs after review, run `dunnock summarize` and see summary/records.csv")
