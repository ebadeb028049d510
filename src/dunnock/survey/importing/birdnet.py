"""BirdNET-Analyzer's result tables, with their recordings, as a survey."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.arguments import as_list
from dunnock.audio.finder import find_audio, walk
from dunnock.errors import LabelError, UsageError
from dunnock.files import PathLike, is_survey
from dunnock.labels.formats import may_be_annotation
from dunnock.labels.pairing import AudioIndex
from dunnock.labels.reading import file_examples
from dunnock.labels.sheets.text import NotLabels
from dunnock.survey.folder import Survey
from dunnock.survey.importing.rows import write_survey

log = logging.getLogger(__name__)


def import_birdnet(
    results: PathLike | Iterable[PathLike],
    audio: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    threshold: float | None = None,
    thresholds: PathLike | None = None,
    timezone: str | None = None,
    deployments: PathLike | None = None,
) -> Survey:
    """Make a survey of what BirdNET-Analyzer found, to review, summarise and report. BirdNET is not run.

    Args:
        results: Its tables, or folders of them, as CSV or for Raven or Audacity.
        audio: The recordings that it analysed, wherever they now are.
        output: The folder for the survey.
        threshold: Leave out rows of less confidence.
        thresholds: A table of `label,threshold`, as `dunnock review` writes it.
        timezone: The zone of clock times that state none.
        deployments: A table of `folder,site,latitude,longitude,timezone`.

    Example:
        >>> dunnock.import_birdnet("birdnet-output/", "recordings/", "results")
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise UsageError(f"expected a threshold from 0 to 1, got {threshold}")
    recordings = find_audio(audio)
    tables = _read_tables(results, AudioIndex(Path(), recordings))
    rows = pd.concat(tables.values(), ignore_index=True)
    if len(lost := rows[~rows["file"].isin([file for file in rows["file"].unique() if Path(file).is_file()])]):
        raise LabelError(
            f"{lost['origin'].iloc[0]}: its recording {Path(lost['file'].iloc[0]).name} is not among the audio, or is "
            f"there more than once ({lost['file'].nunique():,} in all); give the folder that BirdNET analysed"
        )
    return write_survey(
        _detections(rows),
        output,
        name="BirdNET-Analyzer",
        recordings=_analysed(recordings, tables, rows),
        threshold=threshold,
        thresholds=thresholds,
        timezone=timezone,
        deployments=deployments,
    )


def _read_tables(results: PathLike | Iterable[PathLike], audio: AudioIndex) -> dict[Path, pd.DataFrame]:
    """A table with nothing in it gives one row, without a probability, that names its recording."""
    tables = {}
    for given in map(Path, as_list(results)):
        if not given.exists():
            raise UsageError(f"{given}: no such file or folder")
        files = [file for file in walk(given) if may_be_annotation(file)] if given.is_dir() else [given]
        surveys = {file.parent for file in files if is_survey(file.parent)}
        for file in (file for file in files if surveys.isdisjoint(file.parents)):
            try:
                table = file_examples(file, None, audio, manifests=False)
            except NotLabels:  # Its settings and species list lie among the results.
                if given.is_dir():
                    continue
                raise
            is_empty = (table["end_s"] == 0).all() and _is_of_one_recording(file)
            if is_empty or ("probability" in table and table["probability"].notna().all()):
                tables[file] = table.reindex(columns=["file", "start_s", "end_s", "label", "probability", "origin"])
            elif not given.is_dir():
                raise LabelError(f"{file}: not one of BirdNET's tables, which give each row a confidence")
    if not tables:
        raise LabelError("none of BirdNET-Analyzer's result tables was found; give their folder, and then the audio")
    return tables


def _detections(rows: pd.DataFrame) -> pd.DataFrame:
    """Each once, though it is in several formats and a combined table. Raven's has only the common name."""
    rows = rows.dropna(subset="probability")
    if len(wrong := rows[~rows["probability"].between(0, 1)]):
        raise LabelError(f"{wrong['origin'].iloc[0]}: expected a confidence from 0 to 1")
    whole_labels = {label.split("_", 1)[-1]: label for label in sorted(rows["label"].unique(), key=len)}
    rows = rows.assign(label=rows["label"].map(lambda label: whole_labels.get(label, label)))
    rows = rows.round({"start_s": 3, "end_s": 3}).drop_duplicates(["file", "start_s", "end_s", "label"])
    return rows.assign(low_hz=np.nan, high_hz=np.nan)


def _analysed(recordings: list[Path], tables: Iterable[Path], rows: pd.DataFrame) -> list[Path]:
    """Only what BirdNET heard is effort. It writes a table for each recording, unless it combines them."""
    named = set(map(os.path.realpath, rows["file"].unique()))
    unnamed = {file for file in recordings if os.path.realpath(file) not in named}
    is_combined = not any(map(_is_of_one_recording, tables))
    if unnamed and is_combined:
        log.info("%d recording(s) have no row in the combined table, and count as analysed", len(unnamed))
    elif unnamed:
        log.warning("%d recording(s) have no result table, and are left out, such as %s", len(unnamed), min(unnamed))
    return [file for file in recordings if is_combined or file not in unnamed]


def _is_of_one_recording(table: Path) -> bool:
    """Such as `dawn.BirdNET.results.csv`; a combined one is `BirdNET_CombinedTable.csv`."""
    return ".birdnet." in table.name.lower()
