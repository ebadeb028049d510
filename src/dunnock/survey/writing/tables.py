"""Writing the tables from the journal, a batch at a time, so that memory does not grow with the survey."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from dunnock import __version__
from dunnock.arrays import Bools, Floats, Ints
from dunnock.audio.recorders.timestamps import parse_timezone
from dunnock.errors import UsageError
from dunnock.files import ABOUT, DETECTIONS, FILES
from dunnock.labels.columns import tidy_label
from dunnock.labels.events import UNKNOWN, box_table
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.labels.sheets.text import TEXT
from dunnock.model.joining import joining_for
from dunnock.model.model import Model
from dunnock.model.predictions import Predictions
from dunnock.model.species_filter import SpeciesFilter
from dunnock.store import layout, results
from dunnock.store.decisions.file import count_changes, has_decisions
from dunnock.store.journal import Journal, printable
from dunnock.store.predictions import unpack_predictions
from dunnock.store.results import Search
from dunnock.survey.exports import whole_files, write_parquet, write_per_recording
from dunnock.survey.filters import limited, noted_filters
from dunnock.survey.folder import Survey
from dunnock.survey.outputs import Outputs
from dunnock.survey.places.deployments import site_covariates
from dunnock.survey.settings import Settings
from dunnock.survey.summary import Summary, write_summary
from dunnock.survey.writing.recordings import Recordings

RULED_OUT = "ruled_out"
"""In survey.json, lists of classes. In files.csv, which of them is each recording's, counted from 1; 0 for none."""
_BATCH_ROWS, _BATCH_PARTS = 20_000, 5_000
# detections.csv shows a probability to four places.
_STEPS = 10_000


class Naming(NamedTuple):
    """What the tables need of a model. Its `listed` classes are in the summaries even if they are never found."""

    classes: Sequence[str]
    listed: Sequence[str]
    thresholds: Floats
    about: Mapping[str, Any]
    search: Callable[[SpeciesFilter | None, int], Search] = lambda species_filter, rate: Search()
    """What a recording is searched for, under its filter and at its sample rate."""

    @classmethod
    def of(cls, model: Model, settings: Settings) -> Self:
        about = {
            "recipe": model.recipe,
            "keeps_species": model.keeps_species,
            "notice": model.training.get("notice", ""),
        }

        def search(species_filter: SpeciesFilter | None, rate: int) -> Search:
            is_possible = limited(model, species_filter).is_possible
            too_high = np.flatnonzero(model.class_bands_hz.mean(axis=1) > rate / 2).tolist() if rate else []
            return Search(None if is_possible.all() else tuple(np.flatnonzero(is_possible).tolist()), tuple(too_high))

        listed = [*model.listed_classes, *(settings.species or ()), *(settings.also or ())]
        return cls(model.classes, listed, model.class_thresholds(settings.threshold), about, search)


class Tables:
    """The writer of a survey's tables. It is made before the analysis, so that a wrong option fails early."""

    def __init__(self, journal: Journal, naming: Naming, settings: Settings, extras: set[str]) -> None:
        self._journal, self._naming, self._settings = journal, naming, settings
        parse_timezone(settings.timezone)
        self._labels = np.array([*naming.classes, UNKNOWN], object)
        self._thresholds, self._least_named = naming.thresholds.copy(), naming.thresholds.copy()
        numbers = {tidy_label(name): number for number, name in enumerate(naming.classes) if settings.thresholds}
        for label, threshold in (settings.thresholds or {}).items():
            if label not in numbers:
                raise UsageError(f"the model has no class {label!r} to set a threshold for")
            self._thresholds[numbers[label]] = threshold
            self._least_named[numbers[label]] = _least_shown_as(threshold)
        self._asked_for = extras
        # What an earlier run added is kept in step, or it would contradict the new tables.
        self._extras = extras | earlier_extras(journal)
        filter_options = settings.species_filter._asdict()
        self._about = {
            "format_version": layout.FORMAT_VERSION,
            "written_by": __version__,
            **journal.get("analysis"),
            **naming.about,
            "keep_unknown": settings.keep_unknown,
            "timezone": settings.timezone,
            **{name: value for name, value in filter_options.items() if value is not None},
            "covariates": site_covariates(settings.deployments),
        }
        self._outputs = Outputs(journal)
        self._outputs.check(layout.output_names(extras))

    def are_current(self) -> bool:
        names = [*layout.output_names(self._extras), *(self._journal.get("exports") or ())]
        all_exist = all((self._journal.folder / name).exists() for name in names)
        wants_label_files = not self._asked_for.isdisjoint(layout.PER_RECORDING)
        return all_exist and not wants_label_files and self._journal.get("tables") == self._state()

    def publish(self) -> tuple[Recordings, "_Searches", dict[str, Any]]:
        """Store the results that readers see, and give the recordings, what they were searched for, and survey.json."""
        journal, settings = self._journal, self._settings
        recordings = Recordings(journal, settings)
        searches = self._searches(recordings)
        hidden = {"clock_zone": recordings.clocks.zone_names, "other_sounds": recordings.other_sounds}
        table = recordings.table.assign(search=searches.numbers, **hidden)
        results.write_recordings(journal.connection, journal.folder, table)
        keys, found, unexpected = results.recording_keys(recordings.table), set(), 0
        for batch in self._named(recordings, searches):
            results.write_detections(journal.connection, batch, keys)
            found.update(batch["label"][~batch["unexpected"]].unique())
            unexpected += int(batch["unexpected"].sum())
        about = self._about | self._about_classes(found) | ({"unexpected": unexpected} if unexpected else {})
        results.finish_results(journal.connection, about, self._labels.tolist(), searches.distinct)
        journal.commit()
        return recordings, searches, about

    def write(self) -> int:
        """Publish the results and export them, and give the number of detections."""
        journal, outputs, state = self._journal, self._outputs, self._state()
        journal.mark_tables_stale()
        journal.set("extras", sorted(self._extras))
        recordings, searches, about = self.publish()
        home = Path(printable(str(journal.folder)))
        detections = partial(self._detections, recordings, searches)
        with outputs.drafting():
            count = _write_batches(detections(), outputs, DETECTIONS, home)
            outputs.remove(layout.UNEXPECTED)
            if is_placed := any(each.lat is not None for each in noted_filters(journal).values()):
                _write_batches(detections(unexpected=True), outputs, layout.UNEXPECTED, home)
            files, (numbers, ruled_out) = recordings.table, self._ruled_out(searches, about["classes"])
            if ruled_out:
                about, files = about | {RULED_OUT: ruled_out}, files.assign(**{RULED_OUT: numbers})
            _write_batches([files], outputs, FILES, home)
            with outputs.draft_text(ABOUT) as file:
                print(json.dumps(about, indent=1), file=file)
            outputs.remove(layout.COPIES)
            if len(recordings.copies):
                _write_batches([recordings.copies], outputs, layout.COPIES, home)
            self._write_extras(detections, recordings.table, home)
        exports = [layout.UNEXPECTED] * is_placed + [layout.COPIES] * bool(len(recordings.copies))
        raven, is_timed = {"songs", "raven"} <= self._extras, (recordings.table["time"] != "").any()
        if raven or is_timed or has_decisions(journal.folder) or any(map(outputs.is_ours, layout.SUMMARIES.values())):
            write_summary(Summary.as_last_saved(Survey(journal.folder)), outputs, raven=raven)
            exports += layout.SUMMARIES.values()
        journal.set("exports", exports)
        journal.set("tables", state)
        journal.commit()
        recordings.report()
        return count

    def _state(self) -> str:
        """Give all that the tables depend on, except the recordings, whose changes mark the tables as stale."""
        options = [self._about, sorted(self._extras), self._settings.deployments, self._least_named.tolist()]
        return json.dumps([*options, count_changes(self._journal.folder)])

    def _about_classes(self, found: set[str]) -> dict[str, Any]:
        shown = found.union(self._naming.listed)
        is_set = self._thresholds != self._naming.thresholds
        by_class = zip(self._naming.classes, self._thresholds.tolist(), is_set, strict=True)
        return {
            "analysed_at": self._journal.get("analysed_at") or "",
            "classes": [name for name in self._naming.classes if name in shown],
            "thresholds": {name: threshold for name, threshold, was_set in by_class if was_set or name in shown},
        }

    def _searches(self, recordings: Recordings) -> "_Searches":
        filters, search = noted_filters(self._journal), cache(self._naming.search)
        number_of: dict[Search, int] = defaultdict(lambda: len(number_of))
        number_for = cache(lambda key, rate: number_of[search(filters.get(key), rate)])
        numbers = [
            number_of[Search(())] if is_outside else number_for(entry.limits, entry.rate)
            for entry, is_outside in zip(recordings.entries, recordings.is_outside, strict=True)
        ]
        is_possible = np.ones((len(number_of), len(self._labels)), bool)
        for row, (possible, _) in zip(is_possible, number_of, strict=True):
            row[:-1] = possible is None or np.isin(np.arange(len(row) - 1), possible)
        return _Searches(np.array(numbers, int), list(number_of), is_possible)

    def _ruled_out(self, searches: "_Searches", classes: Sequence[str]) -> tuple[Ints, list[tuple[str, ...]]]:
        """Give RULED_OUT of files.csv and of survey.json: which of these classes each recording's filter left out."""
        places = pd.Index(self._labels).get_indexer(pd.Index(classes))
        number_of: dict[tuple[str, ...], int] = {(): 0}
        lists = [
            tuple(self._labels[places[~row[places]]]) if search.possible else ()
            for row, search in zip(searches.is_possible, searches.distinct, strict=True)
        ]
        numbers = np.array([number_of.setdefault(each, len(number_of)) for each in lists], int)
        return numbers[searches.numbers], list(number_of)[1:]

    def _write_extras(self, detections: Callable[[], Iterator[pd.DataFrame]], files: pd.DataFrame, home: Path) -> None:
        outputs, joining = self._outputs, joining_for(self._about["recipe"])
        if "songs" in self._extras:
            songs = (self._with_channel(joining.join(batch)) for batch in whole_files(detections()))
            _write_batches(songs, outputs, layout.SONGS, home)
        if "parquet" in self._extras:
            write_parquet(detections(), outputs.draft(layout.PARQUET), home)
        for name in self._extras.intersection(layout.PER_RECORDING):
            outputs.replace_folder(name)
            write_per_recording(whole_files(detections()), files, name, outputs)

    def _named(self, recordings: Recordings, searches: "_Searches") -> Iterator[pd.DataFrame]:
        """Yield the predictions that get a row, with `class`, `row` and `unexpected`, in order of file and time."""
        for rows, predictions in self._prediction_batches(recordings):
            whole = Predictions.join(predictions)
            owner = np.repeat(np.array(rows, int), [len(part.best) for part in predictions])
            is_named = whole.named(self._least_named)
            is_unexpected = ~searches.is_possible[searches.numbers[owner], whole.best]
            kept = np.where(is_unexpected, is_named, whole.listed(self._least_named, self._settings.keep_unknown))
            classes = np.where(is_named, whole.best, len(self._labels) - 1)[kept]
            table = box_table([whole.boxes[kept]])
            table = table.assign(label=pd.array(self._labels[classes], dtype=TEXT), probability=whole.probability[kept])
            yield table.assign(row=owner[kept], unexpected=is_unexpected[kept], **{"class": classes})

    def _detections(
        self, recordings: Recordings, searches: "_Searches", *, unexpected: bool = False
    ) -> Iterator[pd.DataFrame]:
        """Yield the rows of detections.csv, or of unexpected.csv; always at least one batch."""
        files = recordings.table
        placed = bool(self._settings.deployments) or files["latitude"].notna().any()
        for batch in self._named(recordings, searches):
            batch = batch[batch["unexpected"] == unexpected].reset_index(drop=True)
            table, owner = batch.drop(columns=["row", "unexpected", "class"]), batch["row"].to_numpy()
            table.insert(0, "file", files["file"].array[owner])
            table["time"] = pd.array(recordings.clocks.times(owner, table["start_s"].to_numpy()), dtype=TEXT)
            for column in ("site", "latitude", "longitude") if placed else ():
                table[column] = files[column].array[owner]
            yield self._with_channel(table)

    def _with_channel(self, table: pd.DataFrame) -> pd.DataFrame:
        channel = self._about["channel"]
        return table if channel is None else table.assign(channel=channel)

    def _prediction_batches(self, recordings: Recordings) -> Iterator[tuple[list[int], list[Predictions]]]:
        rows: list[int] = []
        predictions: list[Predictions] = []
        count = 0
        for row, entry in enumerate(recordings.entries):
            for packed in self._journal.predictions(entry.id):
                if count >= _BATCH_ROWS or len(rows) >= _BATCH_PARTS:
                    yield rows, predictions
                    rows, predictions, count = [], [], 0
                rows.append(row)
                predictions.append(unpack_predictions(packed))
                count += len(predictions[-1].best)
        yield rows, predictions


class _Searches(NamedTuple):
    """The `distinct` searches, each recording's number among them, and `is_possible` of shape (searches, labels)."""

    numbers: Ints
    distinct: list[Search]
    is_possible: Bools


def _write_batches(batches: Iterable[pd.DataFrame], outputs: Outputs, name: str, home: Path) -> int:
    count = 0
    with outputs.draft_text(name) as file:
        for number, batch in enumerate(batches):
            write_csv(batch, file, relative_to=home, header=number == 0)
            count += len(batch)
    return count


def earlier_extras(journal: Journal) -> set[str]:
    """Give the formats, and "songs", that a survey has written and the user has not deleted."""
    names = journal.get("extras") or ()
    return {name for name in names if (journal.folder / layout.EXTRA_FILES.get(name, name)).exists()}


def _least_shown_as(threshold: float) -> float:
    """Give the least probability that rounds up to a threshold, since thresholds are chosen on rounded values."""
    return (float(np.ceil(round(threshold * _STEPS, 6))) - 0.5) / _STEPS
