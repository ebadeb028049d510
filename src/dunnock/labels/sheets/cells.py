"""Splitting delimited lines into columns of text.

Arrow's reader is ten times as quick as the csv module, but refuses short rows. pandas' takes those, but cuts long rows
short and lets an unclosed quotation mark swallow the rows after it.
"""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dunnock.errors import LabelError

MAX_COLUMNS = 5_000
MAX_CELLS = 200_000_000
_BATCH_CELLS = 100_000


def split_cells(body: bytes, delimiter: str, width: int, path: Path, first_line: int) -> "pa.Table":
    """`width` columns with a cell for every row, empty ones included."""
    if width > MAX_COLUMNS or width * body.count(b"\n") > MAX_CELLS:
        raise LabelError(f"{path}: past the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells; split it")
    schema = pa.schema((str(number), pa.large_string()) for number in range(width))
    irregular = b'"' in body and not _is_well_quoted(body, delimiter)
    # Raven does not quote, so among tabs a stray quotation mark is part of the text.
    quoted = b'"' in body and not (irregular and delimiter == "\t")
    if not irregular:
        with suppress(pa.ArrowInvalid):
            return pyarrow.csv.read_csv(
                pa.BufferReader(body),
                pyarrow.csv.ReadOptions(column_names=schema.names, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=quoted, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=schema),
            )
    rows, tables = _padded_rows(body, delimiter, width, quoted, path, first_line), [schema.empty_table()]
    while batch := list(islice(rows, _BATCH_CELLS // width)):
        tables.append(pa.table(list(zip(*batch, strict=True)), schema=schema))
    return pa.concat_tables(tables)


def _is_well_quoted(body: bytes, delimiter: str) -> bool:
    """Whether each cell that opens with a quotation mark closes with one. Arrow's reader does not check."""
    cell = rf'(?:"(?:[^"]|"")*"| *(?:[^" {delimiter}\n][^{delimiter}\n]*)?)'
    whole = pa.scalar(body, pa.large_binary())
    return bool(pc.match_substring_regex(whole, rf"\A(?:{cell}[{delimiter}\n])*{cell}\z").as_py())


def _padded_rows(body: bytes, delimiter: str, width: int, quoted: bool, path: Path, line: int) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(body), encoding="utf-8")
    if quoted:
        rows: Iterator[list[str]] = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    else:
        rows = (text.removesuffix("\n").split(delimiter) for text in lines)
    try:
        for row in rows:
            if "".join(row[width:]).strip():
                raise LabelError(
                    f"{path} line {line}: {len(row)} cells under {width} column names; put quotation marks around a"
                    f" cell that holds {delimiter!r}"
                )
            yield row[:width] + [""] * (width - len(row))
            line += 1
    except csv.Error as error:
        raise LabelError(f"{path} line {line}: a quotation mark is not closed at the end of its cell") from error
