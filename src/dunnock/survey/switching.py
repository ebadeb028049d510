"""Applying a learned model to the survey that it was learned from, and going back to the earlier one."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dunnock.errors import DunnockError, UsageError
from dunnock.files import atomic_write
from dunnock.store.descriptions.files import DescriptionStore
from dunnock.store.journal import Journal, absolute, open_journal, printable
from dunnock.store.layout import FIRST_MODEL, MODEL
from dunnock.survey.folder import Survey
from dunnock.survey.reviewed import unsought_species
from dunnock.survey.run import analyze
from dunnock.survey.running.survey_model import SurveyModel
from dunnock.survey.settings import Settings
from dunnock.taxa.labels import common_name

log = logging.getLogger(__name__)


def apply_model(survey: Survey, path: Path) -> Survey:
    """Score the survey with a model that lies in its folder. The review stays, and so does the earlier model."""
    with _switching(survey, path) as (journal, chosen):
        applied = journal.get("applied") or []
        if not applied:
            with atomic_write(survey.folder / FIRST_MODEL) as scratch:
                shutil.copyfile(survey.folder / MODEL, scratch)
        earlier = {name: journal.get(name) for name in ("analysis", "given_sha256", "settings")}
        journal.set("applied", [*applied, earlier | {"file": earlier["analysis"]["model"] if applied else FIRST_MODEL}])
        journal.set("analysis", earlier["analysis"] | {"model": path.name, "sha256": chosen.sha256})
        journal.set("given_sha256", chosen.sha256)
        (Settings.of(journal) or Settings()).for_another_model().save(journal)
    return update(survey)


def revert_model(survey: Survey) -> Survey:
    """Score the survey with the model that it had before the last `apply_model`, under that model's thresholds."""
    if survey.earlier_model is None:
        raise UsageError(f"{survey.folder} still has the model that it began with")
    with _switching(survey, survey.earlier_model) as (journal, _):
        *applied, earlier = journal.get("applied")
        journal.set("applied", applied)
        for name in ("analysis", "given_sha256"):
            journal.set(name, earlier[name])
        thresholds = {name: earlier["settings"].get(name) for name in ("threshold", "thresholds")}
        journal.set("settings", journal.get("settings") | thresholds)
    return update(survey)


def update(survey: Survey) -> Survey:
    """Bring a survey up to date with its own model and its review, without looking for new recordings."""
    return analyze(survey.folder / MODEL, survey, survey.folder)


def seek_confirmed(folder: Path) -> None:
    """Look for each species that was confirmed where it was ruled out, in the other recordings of its site."""
    survey = Survey(folder)
    if unsought := unsought_species(survey):
        log.info("Looking for %s at the sites where you confirmed them", ", ".join(map(common_name, unsought)))
        try:
            update(survey)
        except DunnockError as error:  # A reviewer's machine need not be one that can analyse.
            log.warning("That is left to the next `dunnock analyze`: %s", error)


@contextmanager
def _switching(survey: Survey, path: Path) -> Iterator[tuple[Journal, SurveyModel]]:
    """Change the survey's model in one transaction. After a kill, any `analyze` into the folder does what is left."""
    chosen = SurveyModel(path)
    chosen.download_weights()
    with open_journal(survey.folder) as journal:
        store = DescriptionStore(survey.folder)
        kept = store.sounds if store.hearing == chosen.model.hearing else {}
        for entry in journal.entries():
            file = absolute(str(survey.folder), entry.path)
            if entry.has_predictions and entry.sound not in kept and not survey.holds(printable(file)):
                raise UsageError(f"the other model needs the recordings, and {printable(file)} is not there")
        yield journal, chosen
        journal.set("at_work", path.name)
        journal.set("copy_sha256", None)
        journal.outdate_predictions()
