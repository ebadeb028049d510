"""Tables as spreadsheets and people save them: any usual delimiter, title rows, empty rows, short rows."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dunnock.errors import LabelError
from dunnock.files import PathLike
from dunnock.labels.numbers import parse_numbers
from dunnock.labels.text import read_text, unguard_formulas

MAX_COLUMNS = 5_000
MAX_CELLS = 200_000_000
_HEADER_LINES = 50
TEXT = pd.StringDtype("pyarrow", np.nan)


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    line: int
    end: int

    @property
    def keys(self) -> set[str]:
        return set(map(column_key, self.names))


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
    text = read_text(path)
    header = find_header(text, lambda keys: set(required) <= keys | {others.get(key) for key in keys})
    if header is None:
        raise LabelError(f"{path}: no row names the columns {', '.join(required)}; it starts {text[:80]!r}")
    table = rename_known(parse_table(text, header, path), {*required, *numeric, *optional}, path, others)
    return parse_numbers(table, numeric, path, delimiter=header.delimiter)


def find_header(text: str, accept: Callable[[set[str]], bool]) -> Header | None:
    """The first of the top lines whose column keys are accepted, with the delimiter that splits it most."""
    end = 0
    for number, line in enumerate(text[: 1 << 20].split("\n", _HEADER_LINES)[:_HEADER_LINES], 1):
        end += len(line) + 1
        headers = []
        for delimiter in ",\t;|":
            with suppress(csv.Error):
                names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                headers.append(Header([name.strip() for name in names], delimiter, number, end))
        accepted = [header for header in headers if any(header.names) and accept(header.keys)]
        if accepted:
            return max(accepted, key=lambda header: len(header.names))
    return None


def parse_table(text: str, header: Header, path: Path) -> pd.DataFrame:
    """The rows below a header as trimmed text, indexed by line, without empty rows and nameless empty columns."""
    body = text[header.end :]
    if len(header.names) > MAX_COLUMNS or len(header.names) * body.count("\n") > MAX_CELLS:
        raise LabelError(f"{path}: past the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells; split it")
    sound_quotes = '"' not in body or _quotes_are_sound(body, header.delimiter)
    # Raven does not quote, so among tabs a stray quotation mark is part of the text.
    quoted = sound_quotes or header.delimiter != "\t"
    columns = _split_regular(body, header, quoted) if sound_quotes or not quoted else None
    if columns is None:
        rows = zip_longest(*_split_irregular(body, header, quoted, path), fillvalue="")
        columns = [pa.array(cells, pa.large_string())[1:] for cells in rows]
    cells = [pd.Series(pc.utf8_trim_whitespace(column), dtype=TEXT) for column in columns]
    table = pd.concat(map(unguard_formulas, cells), axis=1)
    table.index += header.line + 1
    filled = (table != "").to_numpy()
    names = unguard_formulas(pd.Series(header.names, dtype=TEXT))
    table.columns = pd.Index([name or f"column_{number}" for number, name in enumerate(names, 1)])
    table = table.loc[:, (names != "").to_numpy() | filled.any(axis=0)]
    return table if filled.any(axis=1).all() else table[filled.any(axis=1)]


def _quotes_are_sound(body: str, delimiter: str) -> bool:
    """Arrow would let a quotation mark that is never closed swallow the rows after it."""
    cell = rf'(?:"(?:[^"]|"")*"| *(?:[^" {delimiter}\n][^{delimiter}\n]*)?)'
    pattern = rf"\A(?:{cell}[{delimiter}\n])*{cell}\z"
    return bool(pc.match_substring_regex(pa.scalar(body, pa.large_string()), pattern).as_py())


def _split_regular(body: str, header: Header, quoted: bool) -> "list[pa.ChunkedArray] | None":
    """Quick, for the usual table in which every row is as long as the header."""
    names = [str(number) for number in range(len(header.names))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=header.delimiter,
                quote_char='"' if quoted else False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return list(table.columns)


def _split_irregular(body: str, header: Header, quoted: bool, path: Path) -> Iterator[tuple[str, ...]]:
    """The header, then the rows."""
    yield tuple(header.names)
    width, line = len(header.names), header.line
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    rows = csv.reader(
        io.StringIO(body), delimiter=header.delimiter, quoting=quoting, skipinitialspace=True, strict=True
    )  # fmt: skip
    try:
        for line, row in enumerate(rows, header.line + 1):
            if len(row) > width and "".join(row[width:]).strip():
                raise LabelError(
                    f"{path} line {line}: {len(row)} cells under {width} column names; put quotation marks around a"
                    f" cell that holds {header.delimiter!r}"
                )
            yield tuple(row[:width])
    except csv.Error as error:
        raise LabelError(f"{path} line {line + 1}: a quotation mark is not closed at the end of its cell") from error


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
        if name in known and not copies.eq(copies.iloc[:, 0], axis=0).all(axis=None):
            raise LabelError(f"{source}: more than one column gives {name}; remove or rename all but one")
    return table.loc[:, ~names.duplicated()]
