"""BirdNET-Analyzer's CSV, and the names in its Raven tables."""

from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.labels.columns import choose_labels
from dunnock.labels.paths import for_table, map_distinct
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.labels.sheets.numbers import parse_numbers
from dunnock.labels.sheets.tables import rename_known

NUMERIC = ["start_s", "end_s", "confidence"]
_NAMES = ["scientific_name", "common_name"]


def recognises(keys: set[str]) -> bool:
    return {"common_name", "confidence"} <= keys and bool(keys & {"start_s", "start"}) and "label" not in keys


def events(table: pd.DataFrame, path: Path, label_column: str | None, delimiter: str) -> pd.DataFrame:
    aliases = {"start": "start_s", "end": "end_s", "filepath": "file"}
    table = rename_known(table, ["start_s", "end_s", "file"], path, aliases)
    table = parse_numbers(table, ["start_s", "end_s"], path, delimiter=delimiter)
    return named(table.assign(file=table.get("file", "")), path, label_column, delimiter)


def named(table: pd.DataFrame, path: Path, label_column: str | None, delimiter: str) -> pd.DataFrame:
    """Labels as in BirdNET's training folders, `Scientific name_Common name`, without the `nocall` rows."""
    table = rename_known(table, [*_NAMES, "confidence"], path, {})
    table = parse_numbers(
        table[table["common_name"].str.lower() != "nocall"], ["confidence"], path, delimiter=delimiter
    )
    table = table.drop(columns="probability", errors="ignore").rename(columns={"confidence": "probability"})
    if label_column is not None:
        return choose_labels(table, path, label_column)
    common = table["common_name"]
    scientific = (
        table["scientific_name"].mask(lambda name: name == "", common) if "scientific_name" in table else common
    )
    labels = scientific.where((scientific == common) | (common == ""), scientific + "_" + common)
    return table.drop(columns=_NAMES, errors="ignore").assign(label=labels)


def split_label(label: str) -> tuple[str, str]:
    """The scientific and the common name; a label with one name gives it for both."""
    scientific, _, common = label.partition("_")
    clean = (
        scientific and common and scientific != common and (scientific, common) == (scientific.strip(), common.strip())
    )
    return (scientific, common) if clean else (label, label)


def write(table: pd.DataFrame, scratch: Path) -> None:
    columns = {
        "Start (s)": table["start_s"],
        "End (s)": table["end_s"],
        "Scientific name": map_distinct(table["label"], lambda label: split_label(label)[0]),
        "Common name": map_distinct(table["label"], lambda label: split_label(label)[1]),
        "Confidence": table.get("probability", np.nan),
        "File": for_table(table["file"], None),
    }
    with scratch.open("w", encoding="utf-8", newline="") as file:
        write_csv(pd.DataFrame(columns), file)
