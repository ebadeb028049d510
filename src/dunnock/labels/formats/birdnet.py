"""Detections with a confidence: the CSV of BirdNET-Analyzer, the `birdnet` package, BirdNET-Go and Chirpity."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dunnock.labels.columns import choose_labels
from dunnock.labels.paths import for_table, map_distinct
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.labels.sheets.numbers import clock_seconds
from dunnock.labels.sheets.tables import Header, Sheet, column_key, rename_known

SCORE_ALIASES = {"score": "confidence"}
_NAMES = ["scientific_name", "common_name"]
_WINDOW_S = 3.0
# Chirpity's confidence for a detection that a person has confirmed.
_CONFIRMED = 2


class _Layout(NamedTuple):
    """One program's header: it has the `required` columns, or their `aliases`, and none of those `ruled_out`."""

    required: list[str]
    aliases: dict[str, str]
    ruled_out: tuple[str, ...] = ()

    def fits(self, header: Header) -> bool:
        return header.names_all(self.required, self.aliases) and header.keys.isdisjoint(self.ruled_out)


_LAYOUTS = [
    # The `birdnet` package.
    _Layout(
        ["file", "start_s", "end_s", "species_name", "confidence"],
        {"input": "file", "start_time": "start_s", "end_time": "end_s"},
        ruled_out=("file",),
    ),
    # Chirpity, whose `Label` is a tag such as Nocmig.
    _Layout(
        ["file", "start_s", "detection_start", "detection_end", "common_name", "confidence"],
        {"position_s": "start_s", "file_offset": "start_s", "latin_name": "scientific_name"},
    ),
    # BirdNET-Analyzer, its tables for R, and BirdNET-Go. With a `label`, it is a manifest.
    _Layout(
        ["start_s", "end_s", "common_name", "confidence"],
        {"start": "start_s", "end": "end_s", "filepath": "file", **SCORE_ALIASES},
        ruled_out=("label",),
    ),
]


def _layout(sheet: Sheet) -> _Layout | None:
    return next((layout for header in sheet.headers([]) for layout in _LAYOUTS if layout.fits(header)), None)


def sniff(sheet: Sheet) -> bool:
    return _layout(sheet) is not None


def read(sheet: Sheet, label_column: str | None) -> pd.DataFrame:
    layout = _layout(sheet)
    assert layout is not None
    table = sheet.table(
        layout.required,
        numeric=["start_s", "end_s", "confidence"],
        optional=["file", *_NAMES],
        aliases=layout.aliases,
        unquoted="file",
        words={"confidence": {"confirmed": str(_CONFIRMED)}},
    )
    if "species_name" in layout.required:
        labels = table.pop("species_name")
        table["scientific_name"] = map_distinct(labels, lambda label: label.split("_", 1)[0])
        table["common_name"] = map_distinct(labels, lambda label: label.split("_", 1)[-1])
    if "detection_end" in layout.required:
        table["end_s"] = table["start_s"] + _length_s(table.pop("detection_start"), table.pop("detection_end"))
        table = table.rename(columns={name: "tag" for name in table.columns if column_key(name) == "label"})
    return named(table.assign(file=table.get("file", "")), sheet.path, label_column)


def _length_s(starts: "pd.Series[str]", ends: "pd.Series[str]") -> "pd.Series[float]":
    """Measure the time between clock times. Where a spreadsheet has dropped their seconds, give one window's length."""
    start_s, end_s = (clock_seconds(times.str.extract(r"(\d+:\d\d:[\d.,]+)")[0].fillna("")) for times in (starts, ends))
    length_s = ((end_s - start_s) % 86_400).round(3)
    return length_s.where(length_s > 0, _WINDOW_S)


def has_names(table: pd.DataFrame) -> bool:
    """Tell whether it was BirdNET that wrote this table in another program's format."""
    return {"common_name", "confidence"} <= set(map(column_key, table.columns))


def named(table: pd.DataFrame, path: Path, label_column: str | None) -> pd.DataFrame:
    """Label the rows as `Scientific name_Common name`, like BirdNET's training folders, and drop the `nocall` rows."""
    table = rename_known(table, _NAMES, path, {})
    table = table[table["common_name"].str.lower() != "nocall"]
    table = table.drop(columns="probability", errors="ignore").rename(columns={"confidence": "probability"})
    table["probability"] = table["probability"].mask(table["probability"] == _CONFIRMED, 1.0)
    if label_column is not None:
        return choose_labels(table, path, label_column)
    common = table["common_name"]
    scientific = table.get("scientific_name", common)
    scientific = scientific.mask(scientific == "", common)
    labels = scientific.where((scientific == common) | (common == ""), scientific + "_" + common)
    return table.drop(columns=_NAMES, errors="ignore").assign(label=labels)


def split_label(label: str) -> tuple[str, str]:
    """Split a label into its scientific and its common name. A label with one name gives it for both."""
    scientific, _, common = label.partition("_")
    is_padded = scientific != scientific.strip() or common != common.strip()
    return (scientific, common) if scientific and common not in ("", scientific) and not is_padded else (label, label)


def write(table: pd.DataFrame, path: Path, lengths_s: Mapping[str, float]) -> None:
    columns = {
        "Start (s)": table["start_s"],
        "End (s)": table["end_s"],
        "Scientific name": map_distinct(table["label"], lambda label: split_label(label)[0]),
        "Common name": map_distinct(table["label"], lambda label: split_label(label)[1]),
        "Confidence": table.get("probability", np.nan),
        "File": for_table(table["file"], None),
    }
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(pd.DataFrame(columns), file)
