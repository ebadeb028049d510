"""Audacity label tracks: start, end and text, each followed perhaps by a line of frequencies."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dunnock.errors import LabelError
from dunnock.labels.sheets.csv_out import rounded
from dunnock.labels.sheets.numbers import parse_numbers
from dunnock.labels.sheets.tables import TEXT
from dunnock.labels.sheets.text import one_line

_TIME = r"-?[\d.,]+(?:[eE][+-]?\d+)?"


def recognises(text: str) -> bool:
    """A track without labels is an empty file."""
    return bool(re.match(rf"\s*+(?:\Z|{_TIME} *\t *{_TIME} *(?:[\t\n]|\Z))", text))


def events(text: str, path: Path) -> pd.DataFrame:
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
    cells = pc.split_pattern(
        pc.binary_join_element_wise(lines, *pa.array(["\t\t", ""], lines.type)), "\t", max_splits=2
    )
    columns = (pd.Series(pc.utf8_trim_whitespace(pc.list_element(cells, at)), dtype=TEXT) for at in range(3))
    table = pd.concat(columns, axis=1, keys=["start_s", "end_s", "label"])
    table.index += 1
    table = table[(table != "").any(axis=1)]
    is_band = (table["start_s"] == "\\").to_numpy()
    if (stray := is_band & np.r_[True, is_band[:-1]][: len(table)]).any():
        raise LabelError(f"{path} line {table.index[stray][0]}: frequencies with no label above them")
    bands = table.loc[is_band, ["end_s", "label"]].set_axis(["low_hz", "high_hz"], axis=1)
    bands.index = table.index[np.flatnonzero(is_band) - 1]
    table = table[~is_band].join(bands).fillna("")
    # Audacity never groups thousands, so a comma marks decimals.
    table = parse_numbers(table, ["start_s", "end_s", "low_hz", "high_hz"], path, delimiter=";")
    # -1 stands for a bound that is not set.
    return table.assign(file="", **{name: table[name].mask(table[name] < 0) for name in ("low_hz", "high_hz")})


def write(table: pd.DataFrame, scratch: Path) -> None:
    bands = (rounded(table[name], name).fillna(-1) for name in ("low_hz", "high_hz"))
    rows = zip(table["start_s"], table["end_s"], one_line(table["label"]), *bands, strict=True)
    with scratch.open("w", encoding="utf-8", newline="") as file:
        for start_s, end_s, label, low_hz, high_hz in rows:
            file.write(f"{start_s:.6f}\t{end_s:.6f}\t{label}\n")
            if max(low_hz, high_hz) >= 0:
                file.write(f"\\\t{low_hz:.6f}\t{high_hz:.6f}\n")
