"""Any label file as an event table. The format is told by the content, not by the name."""

from pathlib import Path

import pandas as pd

from dunnock.errors import LabelError
from dunnock.files import PathLike
from dunnock.labels.columns import checked_events
from dunnock.labels.events import UNKNOWN
from dunnock.labels.formats import FORMATS, Format
from dunnock.labels.pairing import AudioIndex
from dunnock.labels.sheets.tables import Sheet
from dunnock.labels.sheets.text import NotLabels


def read_labels(path: PathLike, *, label_column: str | None = None) -> pd.DataFrame:
    """Read a label file of any format, as in `read_labels("dawn.Table.1.selections.txt", label_column="Species")`.

    `label_column` is the column or tier with the labels, where several could be. Returns EVENT_COLUMNS with `file`
    absolute, then the file's other columns. The audio need not be present.
    """
    sheet = Sheet(path)
    return _events(sheet, _format(sheet), label_column, AudioIndex(sheet.path.parent)).reset_index(drop=True)


def file_events(sheet: Sheet, audio: AudioIndex) -> pd.DataFrame:
    """Read the rows of an annotation file, each with its `origin`. Raise NotLabels for a manifest."""
    return _with_origins(sheet, _format(sheet, manifests=False), None, audio)


def file_examples(path: Path, label_column: str | None, audio: AudioIndex, *, manifests: bool = True) -> pd.DataFrame:
    """Read the rows of one label file, each with its `origin`, such as "labels.csv line 12"."""
    sheet = Sheet(path)
    format_ = _format(sheet, manifests=manifests)
    events = _with_origins(sheet, format_, label_column, audio)
    if events.empty and not format_.is_manifest:
        nothing = {"file": [str(audio.paired_with(path))], "start_s": 0.0, "end_s": 0.0, "label": UNKNOWN}
        return checked_events(pd.DataFrame(nothing), str(path)).assign(origin=str(path))
    return events


def _with_origins(sheet: Sheet, format_: Format, label_column: str | None, audio: AudioIndex) -> pd.DataFrame:
    events = _events(sheet, format_, label_column, audio)
    return events.assign(origin=f"{_place(sheet.path, events)} " + events.index.astype(str))


def _format(sheet: Sheet, *, manifests: bool = True) -> Format:
    for format_ in FORMATS.values():
        if format_.module.sniff(sheet):
            if format_.is_manifest and not manifests:
                raise NotLabels(f"{sheet.path}: a manifest, which is read only when it is named")
            return format_
    raise NotLabels(
        f"{sheet.path}: not a Raven, Audacity or other annotation file, nor a manifest with the columns file and label;"
        f" it starts {sheet.opening[:60]!r}"
    )


def _events(sheet: Sheet, format_: Format, label_column: str | None, audio: AudioIndex) -> pd.DataFrame:
    table = format_.module.read(sheet, label_column)
    place = _place(sheet.path, table)
    if not format_.is_manifest:
        lacks_time = table.reindex(columns=["start_s", "end_s"]).isna().any(axis=1)
        if len(untimed := table.index[lacks_time]):
            raise LabelError(f"{place} {untimed[0]}: expected a start and an end in seconds")
        table = table.assign(file=audio.locate(table["file"], sheet.path, table.get("site")))
    return checked_events(table, place)


def _place(path: Path, table: pd.DataFrame) -> str:
    return f"{path} {table.index.name or 'line'}"
