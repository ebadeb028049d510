"""Any label file as an event table. The format is told by the content, not by the name."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from dunnock.errors import LabelError
from dunnock.files import PathLike
from dunnock.labels import audacity, birdnet, kaleidoscope, manifest, notmat, raven, textgrid
from dunnock.labels.columns import as_text, checked_events
from dunnock.labels.paths import AudioIndex, from_table
from dunnock.labels.tables import find_header, parse_table
from dunnock.labels.text import read_text

_ANNOTATION_TABLES = (raven, kaleidoscope, birdnet)


class NotLabels(LabelError):
    """A file that is in no label format at all, as opposed to a damaged one."""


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
        table, is_manifest = _from_text(read_text(path), path, label_column, manifests)
    if not is_manifest:
        table = table.assign(file=audio.locate(as_text(table["file"]), path))
    return LabelFile(checked_events(table, f"{path} {unit}"), f"{path} {unit}", is_manifest)


def _from_text(text: str, path: Path, label_column: str | None, manifests: bool) -> tuple[pd.DataFrame, bool]:
    if textgrid.recognises(text):
        return textgrid.events(text, path, label_column), False
    if audacity.recognises(text) and (path.suffix.lower() != ".csv" or text.strip()):
        return audacity.events(text, path), False
    for format_ in _ANNOTATION_TABLES:
        if header := find_header(text, format_.recognises):
            return format_.events(parse_table(text, header, path), path, label_column, header.delimiter), False
    header = find_header(text, manifest.is_labelled) or find_header(text, manifest.recognises)
    if header is None:
        raise NotLabels(
            f"{path}: not a Raven, Audacity, TextGrid, BirdNET or Kaleidoscope file, nor a manifest with the columns"
            f" file and label; it starts {text[:60]!r}"
        )
    if not manifests:
        raise NotLabels(f"{path}: a manifest, which is read only when it is named")
    table = manifest.events(parse_table(text, header, path), path, label_column, header.delimiter)
    return table.assign(file=from_table(table["file"], path.parent)), True
