"""A survey of detections that another program made, so that they can be reviewed, summarised and reported."""

import os
from collections.abc import Iterable
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.audio.reader import Reader
from dunnock.files import PathLike
from dunnock.model.predictions import Predictions
from dunnock.parallel import map_threads
from dunnock.progress import track
from dunnock.store.journal import open_journal
from dunnock.store.layout import IMPORTED
from dunnock.store.migrations import migrate
from dunnock.store.parts import FileInfo, Part
from dunnock.store.predictions import pack_predictions
from dunnock.survey.folder import Survey
from dunnock.survey.identity.copies import forget_old_paths
from dunnock.survey.identity.inputs import InputFile, list_inputs
from dunnock.survey.identity.recognition import identify_reviewed
from dunnock.survey.running.problems import report_problems
from dunnock.survey.settings import Settings
from dunnock.survey.workers.analyser import inspect_file, read_part
from dunnock.survey.writing.tables import Naming, Tables
from dunnock.taxa.index import one_label_each


def write_survey(
    detections: pd.DataFrame,
    output: PathLike,
    *,
    name: str,
    recordings: Iterable[PathLike] = (),
    threshold: float | None = None,
    thresholds: PathLike | None = None,
    timezone: str | None = None,
    deployments: PathLike | None = None,
) -> Survey:
    """Make a survey's folder from rows of `file`, BOX_COLUMNS, `label` and `probability`.

    `name` says what made them, and `recordings` are those that it analysed without finding anything. Each recording
    is decoded once, for its identity and effort. A second call replaces the rows of its recordings, and keeps the
    others and the review. The other options are those of `analyze`.
    """
    migrate(Path(output))
    with open_journal(Path(output)) as journal:
        journal.bind({"model": name, "sha256": f"imported from {name}", "channel": None})
        earlier = Settings.of(journal) or Settings()
        settings = earlier.changed(
            threshold=threshold, thresholds=thresholds, timezone=timezone, deployments=deployments
        )
        detections = _under_known_labels(detections, journal.get("classes") or [])
        # The journal's predictions hold class numbers, so new classes follow the earlier ones.
        classes = list(dict.fromkeys([*(journal.get("classes") or ()), *detections["label"].unique()]))
        usual = np.full(len(classes), settings.threshold or 0.0)
        tables = Tables(journal, Naming(classes, (), usual, {"recipe": IMPORTED}), settings, set())
        settings.save(journal)
        journal.set("classes", classes)
        journal.set("analysed_at", date.today().isoformat())

        ordered = detections.sort_values("start_s", kind="stable")
        boxes, probability = ordered[BOX_COLUMNS].to_numpy(float), ordered["probability"].to_numpy(float)
        best = pd.Index(classes).get_indexer(pd.Index(ordered["label"]))
        rows_of = {os.path.realpath(str(file)): rows for file, rows in ordered.groupby("file").indices.items()}
        inputs = list_inputs([*ordered["file"].unique(), *recordings], journal.folder)
        read = track(map_threads(_read, inputs.values()), "Reading", total=len(inputs))
        for (info, part), file in zip(read, inputs.values(), strict=True):
            rows = rows_of.get(os.path.realpath(file.path), [])
            number = journal.begin_file(file.name, file.size, file.mtime_ns, file.stamp, info, "")
            predictions = pack_predictions([Predictions(boxes[rows], best[rows], probability[rows])])
            journal.add_part(number, 0, part._replace(predictions=predictions))
            journal.finish_file(number, part, int(part.status != "failed"), lambda rate: ("ok", ""), None)
        absent = {entry.path for entry in journal.entries() if not (journal.folder / entry.path).exists()}
        forget_old_paths(journal, absent - inputs.keys(), settings.deployments)
        identify_reviewed(journal)
        tables.write()
        survey = Survey(output)
        survey.problems = report_problems(journal, inputs)
    return survey


def _under_known_labels(detections: pd.DataFrame, known: list[str]) -> pd.DataFrame:
    """Give a species the label that it has from an earlier import, which may have been in another language."""
    new = set(detections["label"].unique()) - set(known)
    if not (known and new):
        return detections
    chosen = one_label_each([*known, *sorted(new)])
    known_as = {chosen[label]: label for label in reversed(known)}
    renamed = {label: known_as[chosen[label]] for label in new if chosen[label] in known_as}
    return detections.assign(label=detections["label"].replace(renamed))


def _read(file: InputFile) -> tuple[FileInfo, Part]:
    part = read_part(Reader(lambda clip: None, 0), file.path)[1]
    return FileInfo() if part.status == "failed" else inspect_file(file.path, 0), part
