"""Splitting delimited lines into columns of text.

Arrow's reader is ten times as quick as the csv module, but refuses short rows. pandas' takes those, but cuts long rows
short and lets an unclosed quotation mark swallow the rows after it.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dunnock.errors import LabelError
from dunnock.labels.sheets.text import TEXT

MAX_COLUMNS = 5_000
MAX_CELLS = 200_000_000
_BATCH_CELLS = 100_000


def split_cells(body: bytes, delimiter: str, width: int, path: Path, first_line: int) -> list["pa.Array"]:
    """Split lines into `width` columns, with a cell for every row, empty ones included."""
    if width > MAX_COLUMNS or width * body.count(b"\n") > MAX_CELLS:
        raise LabelError(f"{path}: past the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells; split it")
    schema = pa.schema((str(number), pa.large_string()) for number in range(width))
    irregular = b'"' in body and not _is_well_quoted(body, delimiter)
    # Raven does not quote, so among tabs a stray quotation mark is part of the text.
    quoted = b'"' in body and not (irregular and delimiter == "\t")
    if not irregular:
        with suppress(pa.ArrowInvalid):
            regular = pyarrow.csv.read_csv(
                pa.BufferReader(body),
                pyarrow.csv.ReadOptions(column_names=schema.names, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=quoted, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=schema),
            )
            return list(regular.columns)
    if not quoted:
        *columns, rest = split_unquoted(body, delimiter, width + 1)
        if (row := pc.index(pc.match_substring_regex(rest, rf"[^\s\pZ{delimiter}]"), True).as_py()) >= 0:
            raise _too_long(path, first_line + row, width + 1 + rest[row].as_py().count(delimiter), width, delimiter)
        return columns
    rows, tables = _quoted_rows(body, delimiter, width, path, first_line), [schema.empty_table()]
    while batch := list(islice(rows, _BATCH_CELLS // width)):
        tables.append(pa.table(list(zip(*batch, strict=True)), schema=schema))
    return list(pa.concat_tables(tables).columns)


def split_unquoted(body: bytes, delimiter: str, width: int) -> list["pa.Array"]:
    """Split lines without regard to quotes. The last column takes the rest of a line; short lines get empty cells."""
    lines = pc.split_pattern(pa.array([body.removesuffix(b"\n")], pa.large_string()), "\n").flatten()
    rows = pc.split_pattern(lines, delimiter, max_splits=width - 1)
    firsts, ends = rows.offsets[:-1].to_numpy(), rows.offsets[1:].to_numpy()
    places = (pa.array(firsts + column, mask=firsts + column >= ends) for column in range(width))
    return [rows.values.take(cells).fill_null("") for cells in places]


def quote_column(body: bytes, column: int, width: int) -> bytes:
    """Put quotation marks around a column's cells in the lines that its commas make too long."""
    if b'"' in body or body.count(b",") <= (width - 1) * body.count(b"\n"):
        return body
    lines = body.split(b"\n")
    for number, line in enumerate(lines):
        cells = line.split(b",")
        pieces = cells[column : column + len(cells) - width + 1]
        # An empty piece or a bare number means a stray or a decimal comma elsewhere, which must stay an error.
        if len(cells) > width and not any(re.fullmatch(rb"[\d.]*", piece) for piece in pieces):
            cells[column : column + len(pieces)] = [b'"' + b",".join(pieces) + b'"']
            lines[number] = b",".join(cells)
    return b"\n".join(lines)


def text_table(columns: list["pa.Array"], first_line: int) -> pd.DataFrame:
    """Build a table of trimmed text in numbered columns, indexed by line, without the empty rows."""
    columns = [pc.utf8_trim_whitespace(column) for column in columns]
    cells = {number: pd.array(column, TEXT) for number, column in enumerate(columns)}
    table = pd.DataFrame(cells, pd.RangeIndex(first_line, first_line + len(columns[0])), copy=False)
    filled = np.any([pc.binary_length(column).to_numpy() > 0 for column in columns], axis=0)
    return table if filled.all() else table[filled]


def _is_well_quoted(body: bytes, delimiter: str) -> bool:
    """Tell whether each cell that opens with a quotation mark closes with one. Arrow's reader does not check."""
    cell = rf'(?:"(?:[^"]|"")*"| *(?:[^" {delimiter}\n][^{delimiter}\n]*)?)'
    whole = pa.scalar(body, pa.large_binary())
    return bool(pc.match_substring_regex(whole, rf"\A(?:{cell}[{delimiter}\n])*{cell}\z").as_py())


def _quoted_rows(body: bytes, delimiter: str, width: int, path: Path, line: int) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(body), encoding="utf-8")
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            if "".join(row[width:]).strip():
                raise _too_long(path, line, len(row), width, delimiter)
            yield row[:width] + [""] * (width - len(row))
            line += 1
    except csv.Error as error:
        raise LabelError(f"{path} line {line}: a quotation mark is not closed at the end of its cell") from error


def _too_long(path: Path, line: int, count: int, width: int, delimiter: str) -> LabelError:
    return LabelError(
        f"{path} line {line}: {count} cells under {width} column names; put quotation marks around a cell that holds"
        f" {delimiter!r}"
    )
