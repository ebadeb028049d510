"""The result tables of BirdNET-Analyzer and of programs built on BirdNET, with their recordings, as a survey."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dunnock.arguments import as_list
from dunnock.audio.finder import find_audio, is_audio, walk
from dunnock.audio.recorders.header import Header
from dunnock.errors import LabelError, UsageError
from dunnock.files import PathLike, is_survey
from dunnock.labels.extents import read_extent
from dunnock.labels.formats import ENDINGS
from dunnock.labels.pairing import AudioIndex
from dunnock.labels.reading import file_events
from dunnock.labels.sheets.numbers import parse_numbers
from dunnock.labels.sheets.tables import Sheet, column_key
from dunnock.labels.sheets.text import NotLabels
from dunnock.parallel import map_threads
from dunnock.survey.folder import Survey
from dunnock.survey.importing.birdnet_pi import is_detection_list, read_detection_list
from dunnock.survey.importing.rows import write_survey
from dunnock.taxa.index import one_label_each

log = logging.getLogger(__name__)

_COLUMNS = ["file", "start_s", "end_s", "label", "probability", "origin"]
_COMBINED_LABELS = "birdnet_audacitylabels.txt"
# The last window of a recording is padded, so it may end this far past the sound. Perch's is the longest.
_LONGEST_WINDOW_S = 5.0
# BirdNET-Analyzer saves its settings above its tables, and these tell the versions apart.
_SETTINGS, _LATER_SETTINGS = "BirdNET_analysis_params.csv", "birdnet.analyze-params.csv"
_EARLIER_SETTING = b"File splitting duration"


class _ResultTable(NamedTuple):
    """One of BirdNET's tables. Even without `rows`, it has its recording in `files` if it `is_of_one_recording`."""

    path: Path
    rows: pd.DataFrame
    files: set[str]
    is_of_one_recording: bool


def import_birdnet(
    results: PathLike | Iterable[PathLike],
    audio: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    threshold: float | None = None,
    thresholds: PathLike | None = None,
    timezone: str | None = None,
    deployments: PathLike | None = None,
    all_analysed: bool | None = None,
) -> Survey:
    """Make a survey of what BirdNET found, to review, summarise and report. BirdNET is not run.

    Args:
        results: Tables of BirdNET-Analyzer, BirdNET-Go, BirdNET-Pi or Chirpity, or folders of them.
        audio: The recordings that it analysed, wherever they now are.
        output: The folder for the survey.
        threshold: Leave out rows of less confidence.
        thresholds: A table of `label,threshold`, as `dunnock review` writes it.
        timezone: The zone of clock times that state none.
        deployments: A table of `folder,site,latitude,longitude,timezone`.
        all_analysed: Whether recordings that no table names were analysed, and so are effort. Default: as the tables
            show.

    Example:
        >>> dunnock.import_birdnet("birdnet-output/", "recordings/", "results")
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise UsageError(f"expected a threshold from 0 to 1, got {threshold}")
    recordings = find_audio(audio)
    tables = list(_read_tables(results, recordings))
    if not tables:
        raise LabelError("none of BirdNET's result tables was found; give their folder, and then the audio")
    _check_recordings(tables)
    rows = pd.concat([table.rows for table in tables], ignore_index=True)
    _check_rows(rows)
    return write_survey(
        _detections(rows),
        output,
        name="BirdNET-Analyzer",
        recordings=_analysed_recordings(recordings, tables, all_analysed),
        threshold=threshold,
        thresholds=thresholds,
        timezone=timezone,
        deployments=deployments,
    )


def _read_tables(results: PathLike | Iterable[PathLike], recordings: list[Path]) -> Iterator[_ResultTable]:
    audio = AudioIndex(Path(), recordings)
    for given in map(Path, as_list(results)):
        if not given.exists():
            raise UsageError(f"{given}: no such file or folder")
        found, unplaced = 0, []
        for file in _candidates(given):
            if file.name.lower() == _COMBINED_LABELS and len(recordings) > 1:
                unplaced.append(file)
                continue
            try:
                yield _read_table(file, recordings, audio)
                found += 1
            except NotLabels:  # Settings, species lists and people's own labels lie among the results.
                if not given.is_dir():
                    raise
        if unplaced and not found:
            raise LabelError(
                f"{unplaced[0]}: it does not say which recording each row is of; give another of BirdNET's formats, or"
                " only the one recording that it analysed"
            )
        for file in unplaced:
            log.info("%s names no recordings, so only the other tables are read", file)


def _candidates(given: Path) -> list[Path]:
    if not given.is_dir():
        return [given]
    files = [file for file in walk(given) if file.name.lower().endswith(ENDINGS)]
    surveys = set(filter(is_survey, {file.parent for file in files}))
    return [file for file in files if surveys.isdisjoint(file.parents)]


def _read_table(file: Path, recordings: list[Path], audio: AudioIndex) -> _ResultTable:
    sheet = Sheet(file)
    if is_detection_list(sheet):
        rows = read_detection_list(sheet, recordings)
        return _ResultTable(file, rows, set(rows["file"]), is_of_one_recording=False)
    rows = _with_probability(file_events(sheet, audio), file).reindex(columns=_COLUMNS)
    # `dawn.BirdNET.results.csv` is BirdNET-Analyzer's, and `dawn.wav.csv` BirdNET-Go's.
    is_of_one_recording = ".birdnet." in file.name.lower() or is_audio(Path(file.stem))
    if file.name.lower() == _COMBINED_LABELS:
        rows["file"] = str(recordings[0].absolute())
    files = {str(audio.paired_with(file))} if rows.empty and is_of_one_recording else set(rows["file"].unique())
    return _ResultTable(file, rows, files, is_of_one_recording)


def _with_probability(rows: pd.DataFrame, file: Path) -> pd.DataFrame:
    """Read the confidence as `probability`, also from a Raven table whose labels lack BirdNET's heading."""
    scores = [name for name in rows.columns if column_key(name) in ("probability", "confidence", "score")]
    if scores and "probability" not in rows:
        rows = parse_numbers(rows.rename(columns={scores[0]: "probability"}), ["probability"], file, delimiter=";")
    # An Audacity track without labels has no columns to tell by.
    if not scores and (len(rows) or "birdnet" not in file.name.lower()):
        raise NotLabels(f"{file}: not one of BirdNET's tables, which give each row a confidence")
    return rows


def _check_recordings(tables: list[_ResultTable]) -> None:
    lost = {file: table for table in tables for file in table.files if not os.path.isfile(file)}  # noqa: PTH113
    if lost:
        file = min(lost)
        origins = lost[file].rows["origin"][lost[file].rows["file"] == file]
        raise LabelError(
            f"{next(iter(origins), lost[file].path)}: its recording {Path(file).name} is not among the audio, or is "
            f"there more than once ({len(lost):,} in all); give the folder that BirdNET analysed"
        )


def _check_rows(rows: pd.DataFrame) -> None:
    """Refuse a wrong confidence, and a row past its recording's end, which shows that they do not belong together."""
    if len(wrong := rows[~rows["probability"].between(0, 1)]):
        raise LabelError(f"{wrong['origin'].iloc[0]}: expected a confidence from 0 to 1")
    needed_s = np.maximum(rows["start_s"], rows["end_s"] - _LONGEST_WINDOW_S)
    last_s = pd.Series(needed_s).groupby(rows["file"]).max()
    lengths_s = pd.Series(list(map_threads(_length_s, zip(last_s.index, last_s, strict=True))), last_s.index, float)
    if len(late := rows[needed_s >= lengths_s.reindex(rows["file"]).to_numpy()]):
        row = late.iloc[0]
        raise LabelError(
            f"{row['origin']}: it runs from {row['start_s']:g} to {row['end_s']:g} s, past the end of {row['file']} at "
            f"{lengths_s[row['file']]:g} s ({len(late):,} such row(s)); give the recordings that BirdNET analysed"
        )


def _length_s(needed: tuple[str, float]) -> float:
    """Decode a recording only if its header does not show it to be long enough. NaN means that it is unreadable."""
    file, needed_s = needed
    stated_s = Header(Path(file)).duration_s
    return stated_s if stated_s > needed_s else read_extent(file).length_s


def _detections(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep each detection once, even if several tables hold it, and give each species one label."""
    # Raven's tables have only the common name, in any language.
    whole_labels = {label.split("_", 1)[-1]: label for label in sorted(rows["label"].unique(), key=len)}
    labels = rows["label"].map(lambda label: whole_labels.get(label, label))
    rows = rows.assign(label=labels.map(one_label_each(labels.unique())))
    rows = rows.round({"start_s": 3, "end_s": 3}).drop_duplicates(["file", "start_s", "end_s", "label"])
    return rows.assign(low_hz=np.nan, high_hz=np.nan)


def _analysed_recordings(
    recordings: list[Path], tables: Sequence[_ResultTable], all_analysed: bool | None
) -> list[Path]:
    """Choose the recordings that count as effort: those in the tables, and those analysed without a detection."""
    named = {os.path.realpath(file) for table in tables for file in table.files}
    unnamed = {file for file in recordings if os.path.realpath(file) not in named}
    if all_analysed is None:
        all_analysed = _were_all_analysed(tables)
    if all_analysed is None:
        # BirdNET is given whole folders, so a table shows that its recording's neighbours were analysed too.
        folders = {file.parent for file in recordings if file not in unnamed}
        left_out = {file for file in unnamed if file.parent not in folders}
    else:
        left_out = set() if all_analysed else unnamed
    if empty := unnamed - left_out:
        message = "%d recording(s) have no row, and count as analysed, such as %s; if not, give --not-all-analysed"
        log.info(message, len(empty), min(empty))
    if left_out:
        message = "%d recording(s) have no result table, and are left out, such as %s; --all-analysed counts them"
        log.warning(message, len(left_out), min(left_out))
    return [file for file in recordings if file not in left_out]


def _were_all_analysed(tables: Sequence[_ResultTable]) -> bool | None:
    """Tell whether recordings without a table were analysed too, or give None if nothing shows it.

    BirdNET-Go, and BirdNET-Analyzer up to 2.4, write a table for every recording. Later versions write none where they
    found nothing.
    """
    single = [table for table in tables if table.is_of_one_recording]
    if not single:
        return True
    if any(table.rows.empty or ".birdnet." not in table.path.name.lower() for table in single):
        return False
    above = {folder for table in single for folder in table.path.absolute().parents}
    for folder in sorted(above, reverse=True):
        if (folder / _LATER_SETTINGS).is_file():
            return True
        with suppress(OSError):
            return _EARLIER_SETTING not in (folder / _SETTINGS).read_bytes()
    return True if any(table.path.suffix == ".parquet" for table in single) else None
