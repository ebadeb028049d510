"""Columns of numbers, with a decimal point or a decimal comma."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dunnock.arrays import Floats
from dunnock.errors import LabelError
from dunnock.labels.sheets.text import TEXT, as_text

MISSING = ["", "NA", "N/A", "n/a", "NaN", "nan", "None", "null", "NULL", "#N/A", "-"]
_PLAIN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
# BirdNET-Go counts from its language's day zero, and writes that too.
_CLOCK = r"^(?:0001-01-01 )?(?:([0-9]+):)?([0-9]+):([0-5][0-9](?:[.,][0-9]+)?)$"
_SPACES = " \u00a0\u202f'’"


def parse_numbers(
    table: pd.DataFrame, columns: Iterable[str], source: object, *, delimiter: str, times: Iterable[str] = ()
) -> pd.DataFrame:
    """Turn columns into floats, NaN where empty. The table's index holds the line numbers, for errors.

    They are read together, since any of them may show what a comma means. Those that are `times`, in seconds, may also
    be written as 1:02:03.5 or 2:03.5.
    """
    cells = {name: table[name].astype(TEXT) for name in columns if name in table and table[name].dtype.kind != "f"}
    with suppress(pa.ArrowInvalid):
        return table.assign(**{name: _cast(column) for name, column in cells.items()})
    cells = {name: _without_unit(as_text(column), str(name)) for name, column in cells.items()}
    clock_s = {name: clock_seconds(cells[name]) for name in times if name in cells and _has(cells[name], ":")}
    cells |= {name: cells[name].mask(seconds.notna(), "") for name, seconds in clock_s.items()}
    mark = _decimal_mark(cells, source, delimiter)
    table = table.assign(**{name: _parse(column, mark, source) for name, column in cells.items()})
    return table.assign(**{name: table[name].fillna(seconds) for name, seconds in clock_s.items()})


def _has(cells: "pd.Series[str]", character: str) -> bool:
    return bool(cells.str.contains(character, regex=False).any())


def clock_seconds(cells: "pd.Series[str]") -> "pd.Series[float]":
    """Convert clock times such as 1:02:03.5 or 2:03.5 to seconds, and anything else to NaN."""
    parts = cells.str.replace(",", ".").str.extract(_CLOCK).astype(float)
    return (3600 * parts[0].fillna(0) + 60 * parts[1] + parts[2]).round(9)


def _cast(cells: "pd.Series[str]") -> Floats:
    text = pa.array(cells.array)
    return np.array(pc.cast(pc.if_else(pc.is_in(text, pa.array(MISSING, text.type)), None, text), pa.float64()))


def _without_unit(cells: "pd.Series[str]", name: str) -> "pd.Series[str]":
    """Remove the unit from cells such as `12.5 s`, if it is the unit that the column's name implies."""
    unit = name.rpartition("_")[2]
    if unit in ("s", "hz") and cells.str.endswith((unit[-1], unit[-1].upper())).any():
        return cells.str.replace(rf"(?i)(\d) ?{unit}$", r"\1", regex=True)
    return cells


def _thousands_pattern(separators: str) -> str:
    return rf"[+-]?[1-9]\d{{0,2}}(?:[{separators}]\d{{3}})+"


def _decimal_mark(cells: "dict[str, pd.Series[str]]", source: object, delimiter: str) -> str:
    """Find the decimal mark. 1,250 is ambiguous, so the table's other numbers decide, or else its semicolons."""
    for mark in ",.":
        for column in cells.values():
            marked = column[column.str.contains(mark, regex=False)].head(10_000)
            ends_in_decimals = marked.str.contains(rf"[{mark}]\d*(?:[eE].*)?$")
            if (ends_in_decimals & ~marked.str.fullmatch(_thousands_pattern(mark))).any():
                return mark
    for name, column in cells.items():
        if delimiter != ";" and len(doubtful := column[column.str.fullmatch(_thousands_pattern(","))]):
            raise LabelError(
                f"{source} line {doubtful.index[0]}: in {name} {doubtful.iloc[0]!r}, the comma could mark decimals or"
                " thousands; save numbers with a decimal point and no thousands separator"
            )
    return "," if any(_has(column, ",") for column in cells.values()) else "."


def _parse(cells: "pd.Series[str]", mark: str, source: object) -> Floats:
    other = "." if mark == "," else ","
    if not _has(cells, other):
        with suppress(pa.ArrowInvalid):
            return _cast(cells.str.replace(mark, ".", regex=False))
    grouped = cells.str.fullmatch(rf"{_thousands_pattern(other + _SPACES)}(?:[{mark}]\d*)?")
    plain = cells.mask(grouped, cells.str.replace(f"[{other}{_SPACES}]", "", regex=True))
    # Where the two marks are mixed, 1.250 cannot be trusted to mean thousands.
    if (~grouped & cells.str.contains(other, regex=False)).any():
        plain = cells.mask(grouped & cells.str.contains(other, regex=False), "?")
    plain = plain.str.replace(",", ".", regex=False).str.replace("−", "-", regex=False)
    if len(bad := cells[~(plain.str.fullmatch(_PLAIN) | plain.isin(MISSING))]):
        raise LabelError(
            f"{source} line {bad.index[0]}: {cells.name} is {bad.iloc[0][:40]!r}; expected a plain number such as 12.5"
        )
    return _cast(plain)
