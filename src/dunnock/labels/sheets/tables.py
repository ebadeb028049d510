"""Tables as spreadsheets and people save them: any usual delimiter, title rows, empty rows, short rows."""

import csv
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dunnock.errors import LabelError
from dunnock.files import PathLike
from dunnock.labels.sheets.cells import Header, split_cells
from dunnock.labels.sheets.numbers import parse_numbers
from dunnock.labels.sheets.text import opening, read_utf8, unguard_formulas

_HEADER_LINES = 50
TEXT = pd.StringDtype("pyarrow", np.nan)


@lru_cache(4096)
def column_key(name: object) -> str:
    """What a column's spellings share: `Begin Time (s)` is begin_time_s."""
    return re.sub(r"[\W_]+", "_", str(name).casefold()).strip("_")


def read_table(
    path: PathLike,
    required: Collection[str] = (),
    *,
    numeric: Collection[str] = (),
    optional: Collection[str] = (),
    aliases: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """A table whose index is each row's line number, or a LabelError that names the line.

    Columns in `required`, `numeric` and `optional`, given as `column_key` spells them, are found in any case, also
    under the keys of `aliases`. `numeric` ones are floats, NaN where empty; the rest are trimmed text.
    """
    path, others = Path(path), aliases or {}
    utf8 = read_utf8(path)
    header = find_header(possible_headers(utf8), lambda keys: set(required) <= keys | set(map(others.get, keys)))
    if header is None:
        raise LabelError(f"{path}: no row names the columns {', '.join(required)}; it starts {opening(utf8, 80)!r}")
    table = rename_known(parse_table(utf8, header, path, numeric), {*required, *numeric, *optional}, path, others)
    return parse_numbers(table, numeric, path, delimiter=header.delimiter)


def possible_headers(utf8: bytes) -> list[Header]:
    """The top lines in order, each split by every delimiter, the one that gives most columns first."""
    headers, end = [], 0
    for number, line in enumerate(utf8[: 1 << 18].splitlines(keepends=True)[:_HEADER_LINES], 1):
        end += len(line)
        for delimiter in ",\t;|":
            with suppress(csv.Error):
                names = next(csv.reader([line.decode(errors="replace")], delimiter=delimiter, skipinitialspace=True))
                headers.append(Header([name.strip() for name in names], delimiter, number, end))
    return sorted(headers, key=lambda header: (header.line, -len(header.names)))


def find_header(headers: list[Header], accept: Callable[[set[str]], bool]) -> Header | None:
    return next((each for each in headers if any(each.names) and accept(set(map(column_key, each.names)))), None)


def parse_table(utf8: bytes, header: Header, path: Path, numeric: Collection[str]) -> pd.DataFrame:
    """The rows below a header, indexed by line, without empty rows and nameless empty columns.

    Cells are trimmed text, except that the `numeric` columns are floats already if all of them are plainly written.
    """
    columns = split_cells(utf8, header, path, [column_key(name) in numeric for name in header.names])
    guarded = b"'" in utf8
    table = pd.concat([_as_series(column, guarded) for column in columns], axis=1)
    table.index += header.line + 1
    filled = [(cells.notna() if cells.dtype.kind == "f" else cells != "").to_numpy() for _, cells in table.items()]
    names = unguard_formulas(pd.Series(header.names, dtype=TEXT))
    table.columns = pd.Index([name or f"column_{number}" for number, name in enumerate(names, 1)])
    if "" in header.names:
        table = table.loc[:, [bool(name or cells.any()) for name, cells in zip(names, filled, strict=True)]]
    rows = np.logical_or.reduce(filled)
    return table if rows.all() else table[rows]


def _as_series(column: "pa.ChunkedArray", guarded: bool) -> pd.Series:
    if column.type == pa.float64():
        numbers = column.to_numpy()
        return pd.Series(numbers, copy=not numbers.flags.writeable)
    cells = pd.Series(pc.utf8_trim_whitespace(column), dtype=TEXT)
    return unguard_formulas(cells) if guarded else cells


def rename_known(
    table: pd.DataFrame, known: Collection[str], source: object, aliases: Mapping[str, str]
) -> pd.DataFrame:
    """Give known columns their keys as names. An alias counts only where the column it stands for is absent."""
    keys = [column_key(name) for name in table.columns]
    present = set(keys)
    keys = [aliases[key] if key in aliases and aliases[key] not in present else key for key in keys]
    names = pd.Index([key if key in known else name for key, name in zip(keys, table.columns, strict=True)])
    table = table.set_axis(names, axis=1)
    for name in names[names.duplicated()].unique():
        copies = table.loc[:, names == name]
        if name in known and not all(copy.equals(copies.iloc[:, 0]) for _, copy in copies.items()):
            raise LabelError(f"{source}: more than one column gives {name}; remove or rename all but one")
    return table.loc[:, ~names.duplicated()]
