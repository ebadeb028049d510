"""Bringing a survey's journal up to date with its recordings: recognise, score what is described, analyse the rest."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from datetime import date

from dunnock.model.species_filter import WORLDWIDE, SpeciesFilter
from dunnock.store.decisions.history import PENDING, standing_decisions
from dunnock.store.descriptions.files import FILE_BYTES, DescriptionStore
from dunnock.store.journal import Journal
from dunnock.store.parts import Part
from dunnock.survey.filters import filters_by_path, note_filters
from dunnock.survey.identity.copies import forget_old_paths
from dunnock.survey.identity.inputs import InputFile, count_files
from dunnock.survey.identity.recognition import Recogniser, identify_reviewed
from dunnock.survey.places.overview import read_headers, sites_overview
from dunnock.survey.places.placing import Place, Stated, place_recordings
from dunnock.survey.running.pending import find_pending
from dunnock.survey.running.scoring import score_kept
from dunnock.survey.running.sources import Source, usable_descriptions
from dunnock.survey.running.survey_model import SurveyModel
from dunnock.survey.settings import Settings
from dunnock.survey.workers.dispatch import Dispatcher
from dunnock.survey.workers.jobs import Unfinished
from dunnock.survey.workers.pools import Workers

log = logging.getLogger(__name__)

# A long run shows its results so far to reviewers this often, or less often if that would take over a fiftieth of it.
_PUBLISH_EVERY_S, _WORK_PER_PUBLISHING = 60.0, 50


class Update:
    """One update of a journal. It calls `publish` now and then, to store the results so far."""

    def __init__(
        self,
        journal: Journal,
        chosen: SurveyModel,
        settings: Settings,
        channel: int | None,
        publish: Callable[[], object],
    ) -> None:
        self._journal, self._chosen, self._model = journal, chosen, chosen.model
        self._settings, self._channel = settings, channel
        self._own = DescriptionStore(journal.folder)
        self._others: list[DescriptionStore] = []
        self._is_too_large = journal.get("too_large_to_keep") == chosen.sha256
        self._publish, self._publish_at = publish, time.monotonic() + _PUBLISH_EVERY_S

    def use_descriptions_of(self, source: Source) -> None:
        if source.folder != self._journal.folder and (store := usable_descriptions(source, self._model.hearing)):
            if self._settings.descriptions:
                self._own.share(store)
            else:
                self._others.append(store)

    def run(self, inputs: Mapping[str, InputFile], workers: Workers, started: float) -> bool:
        """Score or analyse all that is pending, and tell whether there was anything."""
        journal, deployments = self._journal, self._settings.deployments
        self._write_descriptions()  # Those that a killed run left.
        known = Recogniser(journal, inputs, self._channel)
        known.recognise()
        forget_old_paths(journal, known.absent, deployments)
        places, durations_s = self._places(known.files, known.absent)
        filters = self._filters(places, known.files)
        to_analyse, to_score = find_pending(
            journal, known.files, inputs, known.absent, lambda file: filters.get(file.path), self._is_described
        )
        if to_analyse or to_score:
            log.info("%s", sites_overview(self._as_filtered(places), durations_s, deployments))
            journal.set("analysed_at", date.today().isoformat())
        note_filters(journal, set(filters.values()))
        journal.commit()
        if to_score:
            lost = score_kept(journal, self._model, self._stores(), to_score)
            to_analyse += [Unfinished(known.files[entry.path], species_filter) for entry, species_filter in lost]
            duration = _duration(sum(entry.duration_s for entry, _ in to_score) - sum(e.duration_s for e, _ in lost))
            log.info("Scored the kept descriptions of %s, %s", count_files(len(to_score) - len(lost)), duration)
        if to_analyse:
            self._chosen.download_weights()
            audio_s = self._analyse(to_analyse, workers)
            speed = audio_s / (time.monotonic() - started)
            log.info("Analysed %s, %s, at %.0f× real time", count_files(len(to_analyse)), _duration(audio_s), speed)
            known.identify_finished()
            forget_old_paths(journal, known.absent, deployments)
            identify_reviewed(journal)
        if (to_analyse or to_score) and SpeciesFilter() in filters.values():
            unplaced = sum(each == SpeciesFilter() for each in filters.values())
            log.warning("%s%s", WORLDWIDE, "" if unplaced == len(filters) else f" (for {count_files(unplaced)})")
        return bool(to_analyse or to_score)

    def _places(self, files: Mapping[str, InputFile], absent: set[str]) -> tuple[dict[str, Place], dict[str, float]]:
        """Place every recording, from the journal or else from its header, and give its duration."""
        stated: dict[str, tuple[Stated, float]] = {
            files[entry.path].path: (entry, entry.duration_s)
            for entry in self._journal.entries()
            if entry.status in ("ok", "partial") or entry.path in absent
        }
        unread = [file.path for name, file in files.items() if not (file.path in stated or name in absent)]
        stated |= read_headers(unread)
        recordings, settings = {path: each for path, (each, _) in stated.items()}, self._settings
        places = place_recordings(recordings, settings.deployments, settings.timezone, settings.position)
        return places, {path: duration_s for path, (_, duration_s) in stated.items()}

    def _as_filtered(self, places: Mapping[str, Place]) -> Mapping[str, Place]:
        """Give every place the position from --lat and --lon, if set, since that one chooses the species."""
        given = self._settings.position
        return {path: place._replace(position=given) for path, place in places.items()} if given else places

    def _filters(self, places: Mapping[str, Place], files: Mapping[str, InputFile]) -> dict[str, SpeciesFilter]:
        if not self._model.keeps_species:
            return {}
        self._journal.commit()  # Decisions are read through another connection.
        decisions = standing_decisions(self._journal.folder)
        decisions = decisions[~decisions["verdict"].isin(PENDING)]
        by_sound = {entry.sound: files[entry.path].path for entry in self._journal.entries() if entry.sound}
        said = zip(decisions["file"], decisions["sound"], decisions["label"], strict=True)
        confirmed = [(file if file in places else by_sound.get(sound, ""), label) for file, sound, label in said]
        return filters_by_path(self._model, self._settings.species_filter, places, confirmed)

    def _analyse(self, files: Sequence[Unfinished], workers: Workers) -> float:
        keep = self._settings.descriptions and not self._is_too_large
        inputs, chosen = [each.file for each in files], self._chosen
        try:
            pool = workers.pool(inputs, chosen.content, self._channel, keep=keep, memory_bytes=chosen.memory_bytes)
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
        if (began := time.monotonic()) >= self._publish_at and self._journal.is_fully_scored():
            self._publish()
            self._publish_at = began + max(_PUBLISH_EVERY_S, _WORK_PER_PUBLISHING * (time.monotonic() - began))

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


def _duration(seconds: float) -> str:
    return f"{seconds / 3600:,.1f} h" if seconds >= 3600 else f"{seconds / 60:.1f} min"
