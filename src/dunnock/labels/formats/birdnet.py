"""BirdNET-Analyzer's CSV, the names in its Raven tables, and the CSV of its makers' `birdnet` package."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.labels.columns import choose_labels
from dunnock.labels.paths import for_table, map_distinct
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.labels.sheets.numbers import parse_numbers
from dunnock.labels.sheets.tables import Sheet, column_key, rename_known

_REQUIRED = ["start_s", "common_name", "confidence"]
_ALIASES = {"start": "start_s", "end": "end_s", "filepath": "file"}
_NUMERIC = ["start_s", "end_s", "confidence"]
_NAMES = ["scientific_name", "common_name"]
_OF_PACKAGE = ["input", "start_time", "end_time", "species_name", "confidence"]


def sniff(sheet: Sheet) -> bool:
    return sheet.has_columns(_OF_PACKAGE) or any(
        "label" not in header.keys for header in sheet.headers(_REQUIRED, _ALIASES)
    )


def read(sheet: Sheet, label_column: str | None) -> pd.DataFrame:
    if sheet.has_columns(_OF_PACKAGE):
        return named(_of_package(sheet), sheet.path, label_column)
    table = sheet.table(_REQUIRED, numeric=_NUMERIC, optional=["file"], aliases=_ALIASES)
    return named(table.assign(file=table.get("file", "")), sheet.path, label_column)


def _of_package(sheet: Sheet) -> pd.DataFrame:
    """With BirdNET-Analyzer's columns."""
    table = sheet.table(_OF_PACKAGE).rename(columns={"input": "file", "start_time": "start_s", "end_time": "end_s"})
    table = parse_numbers(table, _NUMERIC, sheet.path, delimiter=",", times=["start_s", "end_s"])
    labels = table.pop("species_name")
    return table.assign(
        scientific_name=map_distinct(labels, lambda label: label.split("_", 1)[0]),
        common_name=map_distinct(labels, lambda label: label.split("_", 1)[-1]),
    )


def has_names(table: pd.DataFrame) -> bool:
    """Whether it was BirdNET that wrote this table in another program's format."""
    return {"common_name", "confidence"} <= set(map(column_key, table.columns))


def named(table: pd.DataFrame, path: Path, label_column: str | None) -> pd.DataFrame:
    """Labels as in BirdNET's training folders, `Scientific name_Common name`, without the `nocall` rows."""
    table = rename_known(table, _NAMES, path, {})
    table = table[table["common_name"].str.lower() != "nocall"]
    table = table.drop(columns="probability", errors="ignore").rename(columns={"confidence": "probability"})
    if label_column is not None:
        return choose_labels(table, path, label_column)
    common = table["common_name"]
    scientific = table.get("scientific_name", common)
    scientific = scientific.mask(scientific == "", common)
    labels = scientific.where((scientific == common) | (common == ""), scientific + "_" + common)
    return table.drop(columns=_NAMES, errors="ignore").assign(label=labels)


def split_label(label: str) -> tuple[str, str]:
    """The scientific and the common name; a label with one name gives it for both."""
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
