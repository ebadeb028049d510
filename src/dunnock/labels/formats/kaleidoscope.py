"""Kaleidoscope's cluster.csv and id.csv."""

import logging
from pathlib import Path

import pandas as pd

from dunnock.errors import LabelError
from dunnock.labels.columns import choose_labels
from dunnock.labels.sheets.numbers import parse_numbers
from dunnock.labels.sheets.tables import rename_known

log = logging.getLogger(__name__)

NUMERIC = ["offset", "duration", "fmin", "fmax"]
_AUTOMATIC = [("top1match",), ("auto_id",)]


def recognises(keys: set[str]) -> bool:
    return {"in_file", "offset", "duration"} <= keys


def events(table: pd.DataFrame, path: Path, label_column: str | None, delimiter: str) -> pd.DataFrame:
    """MANUAL ID if anyone filled some in, and the other rows are then unknown; else the program's own matches."""
    table = rename_known(table, ["indir", "folder", "in_file", "manual_id", "auto_id", *NUMERIC], path, {})
    table = parse_numbers(table, NUMERIC, path, delimiter=delimiter)
    if len(nameless := table.index[table["in_file"] == ""]):
        raise LabelError(f"{path} line {nameless[0]}: IN FILE is empty")
    if label_column is None and "manual_id" in table and 0 < (table["manual_id"] == "").sum() < len(table):
        log.info("%s: rows without a MANUAL ID are unknown; --label-column TOP1MATCH takes the automatic ones", path)
    bats = "auto_id" in table
    table = choose_labels(table, path, label_column, [("manual_id",), *_AUTOMATIC])
    file = table["in_file"]
    for name in ("folder", "indir"):
        if name in table:
            file = file.where(table[name] == "", table[name] + "/" + file)
    found = pd.DataFrame({"file": file, "start_s": table["offset"], "label": table["label"]})
    found["end_s"] = (table["offset"] + table["duration"]).round(9)
    if "fmin" in table and "fmax" in table:
        # Bat analysis gives kilohertz, and cluster analysis hertz.
        unit = 1000 if bats and table["fmax"].max() < 500 else 1
        found["low_hz"], found["high_hz"] = table["fmin"] * unit, table["fmax"] * unit
    return found
