"""Audacity label tracks: start, end and text, each followed perhaps by a line of frequencies."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.errors import LabelError
from dunnock.labels.paths import map_distinct
from dunnock.labels.sheets.cells import split_unquoted, text_table
from dunnock.labels.sheets.csv_out import rounded
from dunnock.labels.sheets.numbers import parse_numbers
from dunnock.labels.sheets.tables import Sheet
from dunnock.labels.sheets.text import one_line

_BAND = ["low_hz", "high_hz"]
_TIME = r"-?[\d.,]+(?:[eE][+-]?\d+)?"
# Recognisers put a score after the label: BirdNET after a tab, HawkEars after a semicolon, Nighthawk in brackets.
_SCORE = r"(?:0[.,]\d+|1[.,]0+|\d(?:\.\d+)?e-\d+)"
_SCORED = rf"(?:\t\s*({_SCORE}|0|1)|; ?({_SCORE})|\(({_SCORE})\))$"
# BirdNET writes `Engine, Engine` and `Pica pica, Magpie` here, for what is `Engine` and `Pica pica_Magpie` elsewhere.
_REPEATED_NAME = r"^(.+), \1(?=\t)"
_BIRDNET_NAME = r"^([A-Z][a-z]+ [a-z]+), (.*\t)"
# Its first versions put a comma before the score.
_FIRST_BIRDNET = rf"^([^,]+, [^,]+), ({_SCORE})$"


def sniff(sheet: Sheet) -> bool:
    if not sheet.utf8 or sheet.utf8.isspace():  # A track without labels is an empty file.
        return sheet.path.suffix.lower() != ".csv"
    return bool(re.match(rf"\s*+{_TIME} *\t *{_TIME} *(?:[\t\n]|\Z)", sheet.opening))


def read(sheet: Sheet, label_column: str | None) -> pd.DataFrame:
    table = text_table(split_unquoted(sheet.utf8, "\t", 3), 1).set_axis(["start_s", "end_s", "label"], axis=1)
    is_band = (table["start_s"] == "\\").to_numpy()
    if (stray := is_band & np.r_[True, is_band[:-1]][: len(table)]).any():
        raise LabelError(f"{sheet.path} line {table.index[stray][0]}: frequencies with no label above them")
    if is_band.any():
        bands = table.loc[is_band, ["end_s", "label"]].set_axis(_BAND, axis=1)
        table = table[~is_band].join(bands.set_axis(table.index[np.flatnonzero(is_band) - 1]))
    # Audacity never groups thousands, so a comma marks decimals.
    table = parse_numbers(table, BOX_COLUMNS, sheet.path, delimiter=";")
    # -1 stands for a bound that is not set.
    table = table.assign(file="", **{name: table[name].mask(table[name] < 0) for name in _BAND if name in table})
    if table["label"].str.match(_FIRST_BIRDNET).all():
        table["label"] = table["label"].str.replace(_FIRST_BIRDNET, "\\1\t\\2", regex=True)
    return _with_scores(table) if any(re.search(_SCORED, label) for label in table["label"].unique()) else table


def _with_scores(table: pd.DataFrame) -> pd.DataFrame:
    scores = table["label"].str.extract(_SCORED).bfill(axis=1)[0].str.replace(",", ".").astype(float)
    labels = map_distinct(table["label"], lambda label: re.sub(_REPEATED_NAME, r"\1", label))
    labels = labels.str.replace(_BIRDNET_NAME, r"\1_\2", regex=True).str.replace(_SCORED, "", regex=True)
    return table.assign(label=labels, probability=scores)


def write(table: pd.DataFrame, path: Path, lengths_s: Mapping[str, float]) -> None:
    bands = (rounded(table[name], name).fillna(-1) for name in _BAND)
    rows = zip(table["start_s"], table["end_s"], one_line(table["label"]), *bands, strict=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        for start_s, end_s, label, low_hz, high_hz in rows:
            file.write(f"{start_s:.6f}\t{end_s:.6f}\t{label}\n")
            if max(low_hz, high_hz) >= 0:
                file.write(f"\\\t{low_hz:.6f}\t{high_hz:.6f}\n")
