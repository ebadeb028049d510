"""From the journal to the tables. They are written a batch at a time, so memory does not grow with the survey."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock import __version__
from dunnock.audio.timestamps import parse_timezone
from dunnock.errors import LabelError
from dunnock.files import PathLike
from dunnock.labels.columns import tidy_label
from dunnock.labels.events import UNKNOWN
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.labels.sheets.tables import Sheet
from dunnock.labels.sheets.text import TEXT
from dunnock.model.joining import joining_for
from dunnock.model.model import Guesses, Model, Threshold
from dunnock.survey import layout
from dunnock.survey.deployments import read_deployments
from dunnock.survey.exports import write_parquet, write_per_recording
from dunnock.survey.folder import Survey, whole_files
from dunnock.survey.journal import Journal, printable
from dunnock.survey.outputs import Outputs
from dunnock.survey.recordings import Recordings
from dunnock.survey.starts import reread_starts
from dunnock.survey.summary import Summary, write_summary
from dunnock.survey.workers.analyser import unpack

_BATCH_PARTS = 5_000


class Tables:
    """Checks the options that shape the tables, before the long work, and writes the tables after it."""

    def __init__(
        self,
        journal: Journal,
        model: Model,
        *,
        threshold: Threshold,
        thresholds: PathLike | None,
        keep_unknown: bool,
        extras: set[str],
        timezone: str | None,
        deployments: PathLike | None,
    ) -> None:
        self._journal, self._model = journal, model
        self._keep_unknown, self._timezone = keep_unknown, timezone
        parse_timezone(timezone)
        self._deployments = [] if deployments is None else read_deployments(deployments)
        limits = dict(zip(model.classes, model.class_thresholds(threshold).tolist(), strict=True))
        if thresholds is not None:
            classes = {tidy_label(name): name for name in model.classes}
            limits |= {classes.get(label, label): limit for label, limit in read_thresholds(thresholds).items()}
        self._limits = model.class_thresholds(limits)
        self._asked_for_files = not extras.isdisjoint(layout.PER_RECORDING)
        # What an earlier run added is kept in step, or it would contradict the new tables.
        earlier = journal.get("extras") or []
        self._extras = extras | {x for x in earlier if (journal.folder / layout.EXTRA_FILES.get(x, x)).exists()}
        self._about = {
            "format_version": layout.FORMAT_VERSION,
            "written_by": __version__,
            **journal.get("analysis"),
            "recipe": model.recipe,
            "thresholds": limits,
            "keep_unknown": keep_unknown,
            "timezone": timezone,
        }
        self._state = json.dumps([self._about, sorted(self._extras), self._deployments])
        reread_starts(journal)

    def are_current(self) -> bool:
        there = all((self._journal.folder / name).exists() for name in layout.output_names(self._extras))
        return there and not self._asked_for_files and self._journal.get("tables") == self._state

    def write(self, outputs: Outputs) -> int:
        """Returns the number of detections."""
        self._journal.set("tables", None)
        self._journal.set("extras", sorted(self._extras))
        recordings = Recordings(self._journal, self._timezone, self._deployments)
        home = Path(printable(str(self._journal.folder)))
        count = 0
        with outputs.drafting():
            with outputs.draft_text(layout.DETECTIONS) as file:
                for number, batch in enumerate(self._detections(recordings)):
                    write_csv(batch, file, relative_to=home, header=number == 0)
                    count += len(batch)
            with outputs.draft_text(layout.FILES) as file:
                write_csv(recordings.table, file, relative_to=home)
            with outputs.draft_text(layout.ABOUT) as file:
                print(json.dumps(self._about, indent=1), file=file)
            self._write_extras(outputs, recordings, home)
        if (recordings.table["time"] != "").any() or any(map(outputs.is_ours, layout.SUMMARIES.values())):
            write_summary(Summary(Survey(self._journal.folder)), outputs)
        self._journal.set("tables", self._state)
        recordings.report_times()
        return count

    def _write_extras(self, outputs: Outputs, recordings: Recordings, home: Path) -> None:
        if "songs" in self._extras:
            with outputs.draft_text(layout.SONGS) as file:
                for number, batch in enumerate(whole_files(self._detections(recordings))):
                    songs = joining_for(self._model.recipe).join(batch)
                    write_csv(self._with_channel(songs), file, relative_to=home, header=number == 0)
        if "parquet" in self._extras:
            write_parquet(self._detections(recordings), outputs.draft(layout.PARQUET), home)
        for name in self._extras.intersection(layout.PER_RECORDING):
            write_per_recording(whole_files(self._detections(recordings)), recordings.table, name, outputs)

    def _detections(self, recordings: Recordings) -> Iterator[pd.DataFrame]:
        """In file and time order; always at least one batch."""
        files = recordings.table
        placed = bool(self._deployments) or files["latitude"].notna().any()
        for rows, guesses in self._guesses(recordings):
            table = self._model.name_guesses(guesses, self._limits, keep_unknown=True)
            owner = np.repeat(np.array(rows, int), [len(part.best) for part in guesses])
            if not self._keep_unknown:
                named = (table["label"] != UNKNOWN).to_numpy()
                table, owner = table[named].reset_index(drop=True), owner[named]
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
        for row, file in enumerate(recordings.ids):
            for packed in self._journal.guesses(file):
                if count >= layout.BATCH_ROWS or len(rows) >= _BATCH_PARTS:
                    yield rows, guesses
                    rows, guesses, count = [], [], 0
                rows.append(row)
                guesses.append(unpack(packed))
                count += len(guesses[-1].best)
        yield rows, guesses


def read_thresholds(path: PathLike) -> Mapping[str, float]:
    """A table of `label,threshold`. A class with an empty threshold keeps the usual one."""
    table = Sheet(path).table(["label", "threshold"], numeric=["threshold"]).dropna(subset="threshold")
    limits: dict[str, float] = {}
    for line, label, limit in zip(table.index, map(tidy_label, table["label"]), table["threshold"], strict=True):
        if not label:
            raise LabelError(f"{path} line {line}: a threshold with no label")
        if not 0 <= limit <= 1:
            raise LabelError(f"{path} line {line}: expected a threshold from 0 to 1, got {limit:g}")
        if limits.setdefault(label, limit) != limit:
            raise LabelError(f"{path} line {line}: an earlier line gives {label} another threshold")
    return limits
