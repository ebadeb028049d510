"""Kaleidoscope's cluster.csv and id.csv, and BirdNET's imitation of them."""

import logging

import pandas as pd

from dunnock.errors import LabelError
from dunnock.labels.columns import choose_labels
from dunnock.labels.formats import birdnet
from dunnock.labels.sheets.tables import Sheet

log = logging.getLogger(__name__)

_REQUIRED = ["in_file", "offset", "duration"]
_NUMERIC = ["offset", "duration", "channel", "fmin", "fmax", "confidence"]
# BirdNET-Analyzer after 2.4 puts its confidence where Kaleidoscope has a distance, and writes none of these columns.
_NOT_BY_LATER_BIRDNET = {"channel", "fmin", "fmax", "manual_id", "top2match", "common_name"}
_BIRDNET_ALIASES = {"top1match": "common_name", "top1dist": "confidence"}
_AUTOMATIC = {"top1match": "TOP1MATCH", "auto_id": '"AUTO ID"'}


def sniff(sheet: Sheet) -> bool:
    return sheet.has_columns(_REQUIRED)


def read(sheet: Sheet, label_column: str | None) -> pd.DataFrame:
    scored = sheet.headers([*_REQUIRED, "indir", "common_name", "confidence"], _BIRDNET_ALIASES)
    by_birdnet = any(header.keys.isdisjoint(_NOT_BY_LATER_BIRDNET) for header in scored)
    optional = ["indir", "folder", "manual_id", "common_name", *_AUTOMATIC]
    aliases = _BIRDNET_ALIASES if by_birdnet else None
    table = sheet.table(_REQUIRED, numeric=_NUMERIC, optional=optional, aliases=aliases, unquoted="indir")
    if len(nameless := table.index[table["in_file"] == ""]):
        raise LabelError(f"{sheet.path} line {nameless[0]}: IN FILE is empty")
    file = table["in_file"]
    for name in ("folder", "indir"):
        if name in table:
            file = file.where(table[name] == "", table[name] + "/" + file)
    events = pd.DataFrame({"file": file, "start_s": table["offset"]})
    events["end_s"] = (table["offset"] + table["duration"]).round(9)
    if "channel" in table:
        events["channel"] = table["channel"] + 1  # Its left channel is 0.
    if "fmin" in table and "fmax" in table:
        # Bat analysis gives kilohertz, and cluster analysis hertz.
        unit = 1000 if "auto_id" in table and table["fmax"].max() < 500 else 1
        events["low_hz"], events["high_hz"] = table["fmin"] * unit, table["fmax"] * unit
    if birdnet.has_names(table) and "manual_id" not in table:
        return events.join(birdnet.named(table, sheet.path, label_column)[["label", "probability"]], how="inner")
    return events.assign(label=_labels(table, sheet, label_column).replace("NoID", ""))


def _labels(table: pd.DataFrame, sheet: Sheet, label_column: str | None) -> "pd.Series[str]":
    """Take MANUAL ID if any row has one, which leaves the other rows unknown; else take the program's own matches."""
    automatic = [key for key in _AUTOMATIC if key in table and (table[key] != "").any()]
    if label_column is None and automatic and "manual_id" in table and (table["manual_id"] == "").nunique() == 2:
        advice = "%s: rows without a MANUAL ID are unknown; --label-column %s takes the automatic ones"
        log.info(advice, sheet.path, _AUTOMATIC[automatic[0]])
    return choose_labels(table, sheet.path, label_column, [(key,) for key in ("manual_id", *automatic)])["label"]
