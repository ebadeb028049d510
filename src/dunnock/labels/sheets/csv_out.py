"""Every CSV that Dunnock writes: rounded, safe to open in a spreadsheet, and readable as a manifest."""

import os
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from dunnock.files import PathLike, atomic_write
from dunnock.labels.paths import for_table
from dunnock.labels.sheets.text import TEXT, guard_formulas

_SIGNIFICANT = 8


def write_csv(
    table: pd.DataFrame, file_or_path: PathLike | IO[str], *, relative_to: Path | None = None, header: bool = True
) -> None:
    """Write to a path, atomically, or to an open text file.

    `file` becomes relative to the folder `relative_to`: by default a path's own folder. In an open file it is
    absolute by default, since nobody knows where the table will end up.
    """
    if isinstance(file_or_path, str | os.PathLike):
        with atomic_write(file_or_path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            write_csv(table, file, relative_to=relative_to or scratch.parent, header=header)
        return
    if "file" in table:
        table = table.assign(file=for_table(table["file"], relative_to))
    tidied(table).to_csv(file_or_path, index=False, header=header, lineterminator="\n")


def tidied(table: pd.DataFrame) -> pd.DataFrame:
    """Round numbers by their unit, and guard text and column names against being run as formulas."""
    columns = {number: _tidy(column, str(name)) for number, (name, column) in enumerate(table.items())}
    names = guard_formulas(pd.Series(table.columns, dtype=TEXT))
    return pd.DataFrame(columns, copy=False).set_axis(pd.Index(names), axis=1)


def _tidy(column: pd.Series, name: str) -> pd.Series:
    column = column.reset_index(drop=True)
    if column.dtype.kind == "f":
        if name.lower() == "channel":
            return column.round().astype("Int64")
        return pd.Series(rounded(column, name))
    if column.dtype.kind in "iubM":
        return column
    # The csv module does not quote a lone carriage return, which would end the row.
    return guard_formulas(column.astype(TEXT).str.replace("\r\n?", "\n", regex=True))


def rounded(column: pd.Series, name: str) -> "pd.Series[float]":
    """Round times to a microsecond, frequencies to 0.1 Hz, probabilities to 4 places and the rest to 8 digits."""
    values = column.astype(float)
    if name.endswith(("_s", "(s)")):
        return values.round(6)
    if name.endswith(("_hz", "(Hz)")):
        return values.round(1)
    if name in ("probability", "Confidence"):
        return values.round(4)
    digits = 6 if column.dtype == np.float32 else _SIGNIFICANT
    size = np.log10(values.abs().where(lambda size: (size > 0) & (size < np.inf), 1).to_numpy())
    scale = 10.0 ** np.clip(digits - 1 - np.floor(size), 0, 22)
    return pd.Series(np.round(values.to_numpy() * scale) / scale, index=values.index)
