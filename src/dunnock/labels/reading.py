"""Any label file as an event table. The format is told by the content, not by the name."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from dunnock.errors import LabelError
from dunnock.files import PathLike
from dunnock.labels.columns import checked_events
from dunnock.labels.formats import audacity, birdnet, kaleidoscope, manifest, notmat, raven, textgrid
from dunnock.labels.paths import AudioIndex, from_table
from dunnock.labels.sheets.tables import find_header, parse_table, possible_headers
from dunnock.labels.sheets.text import NotLabels, opening, read_utf8, with_line_feeds

_ANNOTATION_TABLES = (raven, kaleidoscope, birdnet)


class LabelFile(NamedTuple):
    """`place` and a row's index say where the row came from, as in "labels.csv line" 12."""

    events: pd.DataFrame
    place: str
    is_manifest: bool


def read_labels(path: PathLike, *, label_column: str | None = None) -> pd.DataFrame:
    """EVENT_COLUMNS with `file` absolute, then the file's other columns. The audio need not be present."""
    path = Path(path)
    return read_label_file(path, label_column, AudioIndex(path.parent)).events.reset_index(drop=True)


def read_label_file(path: Path, label_column: str | None, audio: AudioIndex, *, manifests: bool = True) -> LabelFile:
    unit, is_manifest = "line", False
    if path.name.lower().endswith(".not.mat"):
        table, unit = notmat.events(path), "syllable"
    elif path.suffix.lower() == ".parquet":
        table, unit, is_manifest = manifest.read_parquet(path, label_column), "row", True
    else:
        table, is_manifest = _from_text(read_utf8(path), path, label_column, manifests)
    if not is_manifest:
        # Only in a manifest does a row without times stand for its whole file.
        if len(untimed := table.index[table.reindex(columns=["start_s", "end_s"]).isna().any(axis=1)]):
            raise LabelError(f"{path} {unit} {untimed[0]}: expected a start and an end in seconds")
        table = table.assign(file=audio.locate(table["file"], path))
    return LabelFile(checked_events(table, f"{path} {unit}"), f"{path} {unit}", is_manifest)


def _from_text(utf8: bytes, path: Path, label_column: str | None, manifests: bool) -> tuple[pd.DataFrame, bool]:
    if textgrid.recognises(opening(utf8)):
        return textgrid.events(with_line_feeds(utf8).decode(), path, label_column), False
    if audacity.recognises(opening(utf8)) and (path.suffix.lower() != ".csv" or utf8.strip()):
        return audacity.events(with_line_feeds(utf8).decode(), path), False
    headers = possible_headers(utf8)
    for format_ in _ANNOTATION_TABLES:
        if header := find_header(headers, format_.recognises):
            table = parse_table(utf8, header, path, format_.NUMERIC)
            return format_.events(table, path, label_column, header.delimiter), False
    header = find_header(headers, manifest.is_labelled) or find_header(headers, manifest.recognises)
    if header is None:
        raise NotLabels(
            f"{path}: not a Raven, Audacity, TextGrid, BirdNET or Kaleidoscope file, nor a manifest with the columns"
            f" file and label; it starts {opening(utf8, 60)!r}"
        )
    if not manifests:
        raise NotLabels(f"{path}: a manifest, which is read only when it is named")
    table = manifest.events(parse_table(utf8, header, path, manifest.NUMERIC), path, label_column, header.delimiter)
    return table.assign(file=from_table(table["file"], path.parent)), True
