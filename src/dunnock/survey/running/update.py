"""Bringing a survey's journal up to date with its recordings: recognise, score what is described, analyse the rest."""

import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import date
from functools import cache
from pathlib import Path

from dunnock.model.species_filter import WORLDWIDE, SpeciesFilter
from dunnock.survey.descriptions.scoring import score_kept
from dunnock.survey.descriptions.store import FILE_BYTES, DescriptionStore
from dunnock.survey.identity.copies import forget_old_paths
from dunnock.survey.identity.inputs import InputFile, count_files
from dunnock.survey.identity.recognition import Recogniser, tell_decisions
from dunnock.survey.journal import Journal
from dunnock.survey.places.deployments import assign_deployments
from dunnock.survey.running.limits import completed, note_limits
from dunnock.survey.running.pending import Unfinished, find_pending
from dunnock.survey.running.settings import Settings
from dunnock.survey.running.sources import Source, usable_descriptions
from dunnock.survey.running.survey_model import SurveyModel
from dunnock.survey.workers.dispatch import Dispatcher
from dunnock.survey.workers.jobs import Part
from dunnock.survey.workers.pools import Workers

log = logging.getLogger(__name__)


class Update:
    def __init__(self, journal: Journal, chosen: SurveyModel, settings: Settings, channel: int | None) -> None:
        self._journal, self._chosen, self._model = journal, chosen, chosen.model
        self._settings, self._channel = settings, channel
        self._own = DescriptionStore(journal.folder)
        self._others: list[DescriptionStore] = []
        self._is_too_large = journal.get("too_large_to_keep") == chosen.sha256
        self._limits_in = cache(self._folder_limits)

    def use_descriptions_of(self, source: Source) -> None:
        if source.folder != self._journal.folder and (store := usable_descriptions(source, self._model.hearing)):
            if self._settings.descriptions:
                self._own.share(store)
            else:
                self._others.append(store)

    def run(self, inputs: Mapping[str, InputFile], workers: Workers, started: float) -> bool:
        """Returns whether anything was scored or analysed."""
        journal, deployments = self._journal, self._settings.deployments
        self._write_descriptions()  # Those that a killed run left.
        known = Recogniser(journal, inputs, self._channel)
        known.recognise()
        forget_old_paths(journal, known.absent, deployments)
        to_analyse, to_score = find_pending(
            journal, known.files, inputs, known.absent, self._limits, self._is_described
        )
        if to_analyse or to_score:
            journal.set("analysed_at", date.today().isoformat())
        journal.commit()
        if to_score:
            score_kept(journal, self._model, self._stores(), to_score)
            duration = _duration(sum(entry.duration_s for entry, _ in to_score))
            log.info("Scored the kept descriptions of %s, %s", count_files(len(to_score)), duration)
        if to_analyse:
            self._chosen.download_weights(self._limits(each.file) for each in to_analyse)
            audio_s = self._analyse(to_analyse, workers)
            speed = audio_s / (time.monotonic() - started)
            log.info("Analysed %s, %s, at %.0f× real time", count_files(len(to_analyse)), _duration(audio_s), speed)
            known.identify_finished()
            forget_old_paths(journal, known.absent, deployments)
            tell_decisions(journal)
        if self._model.keeps_species:
            entries = list(journal.entries())
            note_limits(journal, {completed(self._limits(known.files[entry.path]), entry) for entry in entries})
            if (to_analyse or to_score) and not any(entry.limits for entry in entries):
                log.warning(WORLDWIDE)
        return bool(to_analyse or to_score)

    def _analyse(self, files: Sequence[Unfinished], workers: Workers) -> float:
        keep = self._settings.descriptions and not self._is_too_large
        try:
            pool = workers.pool(
                [each.file for each in files],
                self._chosen.content,
                self._channel,
                keep=keep,
                memory_bytes=self._chosen.memory_bytes,
            )
            with closing(pool):
                audio_s = Dispatcher(self._journal, files, pool, self._finish).run()
        except KeyboardInterrupt:
            log.info("Stopped. What is done is kept, and the same command continues")
            raise
        self._write_descriptions()
        return audio_s

    def _finish(self, file: int, whole: Part, parts: int) -> None:
        if whole.too_large and not self._is_too_large:
            self._is_too_large = True
            self._journal.set("too_large_to_keep", self._chosen.sha256)
        self._journal.finish_file(file, whole, parts, self._model.check_rate, self._channel)
        if self._journal.staged_bytes >= FILE_BYTES:
            self._write_descriptions()

    def _write_descriptions(self) -> None:
        if self._is_too_large:
            self._journal.drop_staged()  # Those of recordings in which nothing was found.
        elif staged := self._journal.staged():
            self._own.begin(self._model.hearing, self._model.steps)
            self._own.write(self._journal, staged)

    def _stores(self) -> list[DescriptionStore]:
        return [store for store in (self._own, *self._others) if store.hearing == self._model.hearing]

    def _is_described(self, sound: str) -> bool:
        return any(sound in store.sounds for store in self._stores())

    def _limits(self, file: InputFile) -> SpeciesFilter | None:
        return self._limits_in(str(Path(file.path).parent)) if self._model.keeps_species else None

    def _folder_limits(self, folder: str) -> SpeciesFilter:
        settings = self._settings
        position = assign_deployments([folder], settings.deployments)[folder].position
        lat, lon = position if position and settings.lat is None else (settings.lat, settings.lon)
        return SpeciesFilter(lat, lon, settings.week, settings.species, settings.also)


def _duration(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} h" if seconds >= 3600 else f"{seconds / 60:.1f} min"
