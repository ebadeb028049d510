"""From the journal to the tables. They are written a batch at a time, so memory does not grow with the survey."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from dunnock import __version__
from dunnock.arrays import Floats
from dunnock.audio.timestamps import parse_timezone
from dunnock.errors import UsageError
from dunnock.files import ABOUT, DETECTIONS, FILES
from dunnock.labels.columns import tidy_label
from dunnock.labels.decisions import read_decisions
from dunnock.labels.events import UNKNOWN, box_table
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.labels.sheets.text import TEXT
from dunnock.model.joining import joining_for
from dunnock.model.model import Guesses, Model
from dunnock.model.species_filter import SpeciesFilter
from dunnock.survey import layout
from dunnock.survey.folder import RULED_OUT, Survey, whole_files
from dunnock.survey.journal import Journal, printable
from dunnock.survey.places.deployments import site_covariates
from dunnock.survey.running.limits import noted_limits
from dunnock.survey.running.settings import Settings
from dunnock.survey.summary import Summary, write_summary
from dunnock.survey.workers.analyser import pack, unpack
from dunnock.survey.writing.exports import write_parquet, write_per_recording
from dunnock.survey.writing.outputs import Outputs
from dunnock.survey.writing.recordings import Recordings

_BATCH_ROWS, _BATCH_PARTS = 20_000, 5_000
# detections.csv shows a probability to four places.
_STEPS = 10_000


class Naming(NamedTuple):
    """What the tables need of a model. Its `listed` classes are in the summaries even if they are never found."""

    classes: Sequence[str]
    listed: Sequence[str]
    thresholds: Floats
    about: Mapping[str, Any]
    possible: Callable[[SpeciesFilter], Sequence[str]] = lambda limits: ()
    """The classes that a ready-made model can name under these limits."""

    @classmethod
    def of(cls, model: Model, settings: Settings) -> Self:
        about = {
            "recipe": model.recipe,
            "keeps_species": model.keeps_species,
            "notice": model.training.get("notice", ""),
        }

        def possible(limits: SpeciesFilter) -> Sequence[str]:
            return model.limited(*limits).possible_classes

        return cls(model.classes, model.listed_classes, model.class_thresholds(settings.threshold), about, possible)


class Tables:
    """Checks the options that shape the tables, before the long work, and writes the tables after it."""

    def __init__(self, journal: Journal, naming: Naming, settings: Settings, extras: set[str]) -> None:
        self._journal, self._naming, self._settings = journal, naming, settings
        parse_timezone(settings.timezone)
        self._labels = np.array([*naming.classes, UNKNOWN], object)
        self._thresholds, self._least = naming.thresholds.copy(), naming.thresholds.copy()
        numbers = {tidy_label(name): number for number, name in enumerate(naming.classes) if settings.thresholds}
        for label, threshold in (settings.thresholds or {}).items():
            if label not in numbers:
                raise UsageError(f"the model has no class {label!r} to set a threshold for")
            self._thresholds[numbers[label]], self._least[numbers[label]] = threshold, _least_shown_as(threshold)
        self._asked_for = extras
        # What an earlier run added is kept in step, or it would contradict the new tables.
        self._extras = extras | earlier_extras(journal)
        self._about = {
            "format_version": layout.FORMAT_VERSION,
            "written_by": __version__,
            **journal.get("analysis"),
            **naming.about,
            "keep_unknown": settings.keep_unknown,
            "timezone": settings.timezone,
            **{
                name: value
                for name in ("lat", "lon", "week", "species")
                if (value := getattr(settings, name)) is not None
            },
            "covariates": site_covariates(settings.deployments),
        }
        self._state = json.dumps([self._about, sorted(self._extras), settings.deployments, self._least.tolist()])
        self._outputs = Outputs(journal)
        self._outputs.check(layout.output_names(extras))

    def are_current(self) -> bool:
        there = all((self._journal.folder / name).exists() for name in layout.output_names(self._extras))
        return there and self._asked_for.isdisjoint(layout.PER_RECORDING) and self._journal.get("tables") == self._state

    def write(self) -> int:
        """Returns the number of detections."""
        self._journal.mark_tables_stale()
        self._journal.set("extras", sorted(self._extras))
        recordings = Recordings(self._journal, self._settings.timezone, self._settings.deployments)
        home = Path(printable(str(self._journal.folder)))
        outputs, count, found = self._outputs, 0, set()
        with outputs.drafting():
            with outputs.draft_text(DETECTIONS) as file:
                for number, batch in enumerate(self._detections(recordings)):
                    write_csv(batch, file, relative_to=home, header=number == 0)
                    count += len(batch)
                    found.update(batch["label"].unique())
            about, files = self._about | self._about_classes(found), recordings.table
            numbers, ruled_out = self._ruled_out(recordings, about["classes"])
            if ruled_out:
                about[RULED_OUT], files = ruled_out, files.assign(**{RULED_OUT: numbers})
            with outputs.draft_text(FILES) as file:
                write_csv(files, file, relative_to=home)
            with outputs.draft_text(ABOUT) as file:
                print(json.dumps(about, indent=1), file=file)
            outputs.remove(layout.COPIES)
            if len(recordings.copies):
                with outputs.draft_text(layout.COPIES) as file:
                    write_csv(recordings.copies, file, relative_to=home)
            self._write_extras(outputs, recordings, home)
        raven = {"songs", "raven"} <= self._extras
        if raven or (recordings.table["time"] != "").any() or any(map(outputs.is_ours, layout.SUMMARIES.values())):
            write_summary(Summary(Survey(self._journal.folder)), outputs, raven=raven)
        else:
            read_decisions(self._journal.folder)  # Which mentions those that are set aside, as a summary does.
        self._journal.set("tables", self._state)
        recordings.report()
        return count

    def _about_classes(self, found: set[str]) -> dict[str, Any]:
        shown = found.union(self._naming.listed)
        is_set = self._thresholds != self._naming.thresholds
        by_class = zip(self._naming.classes, self._thresholds.tolist(), is_set, strict=True)
        return {
            "analysed_at": self._journal.get("analysed_at") or "",
            "classes": [name for name in self._naming.classes if name in shown],
            "thresholds": {name: threshold for name, threshold, was_set in by_class if was_set or name in shown},
        }

    def _ruled_out(self, recordings: Recordings, classes: Sequence[str]) -> tuple[list[int], list[tuple[str, ...]]]:
        """RULED_OUT of files.csv and of survey.json: which of these classes each recording's limits left out."""
        number_of_list: dict[tuple[str, ...], int] = {(): 0}
        number_of_key: dict[str | None, int] = {}
        for key, limits in noted_limits(self._journal).items():
            possible = set(self._naming.possible(limits))
            left_out = tuple(name for name in classes if name not in possible)
            number_of_key[key] = number_of_list.setdefault(left_out, len(number_of_list))
        return [number_of_key.get(entry.limits, 0) for entry in recordings.entries], list(number_of_list)[1:]

    def _write_extras(self, outputs: Outputs, recordings: Recordings, home: Path) -> None:
        if "songs" in self._extras:
            with outputs.draft_text(layout.SONGS) as file:
                for number, batch in enumerate(whole_files(self._detections(recordings))):
                    songs = joining_for(self._about["recipe"]).join(batch)
                    write_csv(self._with_channel(songs), file, relative_to=home, header=number == 0)
        if "parquet" in self._extras:
            write_parquet(self._detections(recordings), outputs.draft(layout.PARQUET), home)
        for name in self._extras.intersection(layout.PER_RECORDING):
            outputs.replace_folder(name)
            write_per_recording(whole_files(self._detections(recordings)), recordings.table, name, outputs)

    def _detections(self, recordings: Recordings) -> Iterator[pd.DataFrame]:
        """In file and time order; always at least one batch."""
        files = recordings.table
        placed = bool(self._settings.deployments) or files["latitude"].notna().any()
        for rows, guesses in self._guesses(recordings):
            whole = Guesses(*map(np.concatenate, zip(unpack(pack([])), *guesses, strict=True)))
            kept = whole.listed(self._least, self._settings.keep_unknown)
            labels = self._labels[np.where(whole.named(self._least), whole.best, -1)[kept]]
            table = box_table([whole.boxes[kept]])
            table = table.assign(label=pd.array(labels, dtype=TEXT), probability=whole.probability[kept])
            owner = np.repeat(np.array(rows, int), [len(part.best) for part in guesses])[kept]
            table.insert(0, "file", files["file"].array[owner])
            table["time"] = pd.array(recordings.times(owner, table["start_s"].to_numpy()), dtype=TEXT)
            for column in ("site", "latitude", "longitude") if placed else ():
                table[column] = files[column].array[owner]
            yield self._with_channel(table)

    def _with_channel(self, table: pd.DataFrame) -> pd.DataFrame:
        channel = self._about["channel"]
        return table if channel is None else table.assign(channel=channel)

    def _guesses(self, recordings: Recordings) -> Iterator[tuple[list[int], list[Guesses]]]:
        rows: list[int] = []
        guesses: list[Guesses] = []
        count = 0
        for row, entry in enumerate(recordings.entries):
            for packed in self._journal.guesses(entry.id):
                if count >= _BATCH_ROWS or len(rows) >= _BATCH_PARTS:
                    yield rows, guesses
                    rows, guesses, count = [], [], 0
                rows.append(row)
                guesses.append(unpack(packed))
                count += len(guesses[-1].best)
        yield rows, guesses


def earlier_extras(journal: Journal) -> set[str]:
    """ "songs" and the formats that a survey has written, unless the user has deleted them."""
    names = journal.get("extras") or ()
    return {name for name in names if (journal.folder / layout.EXTRA_FILES.get(name, name)).exists()}


def _least_shown_as(threshold: float) -> float:
    """A table of thresholds is chosen on rounded probabilities, and the detection that set one must still reach it."""
    return (float(np.ceil(round(threshold * _STEPS, 6))) - 0.5) / _STEPS
