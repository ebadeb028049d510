"""Splitting the rows below a header into columns: by Arrow, or by the csv module where the quoting is irregular."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dunnock.arrays import Bools, Ints
from dunnock.errors import LabelError
from dunnock.labels.sheets.numbers import MISSING
from dunnock.labels.sheets.text import with_line_feeds

MAX_COLUMNS = 5_000
MAX_CELLS = 200_000_000
# Small enough to stay in the cache, which makes a pass several times as quick.
_PIECE_BYTES = 200_000


class Header(NamedTuple):
    """The column names, the number of their line, and the byte at which the rows begin."""

    names: list[str]
    delimiter: str
    line: int
    end: int


def split_cells(utf8: bytes, header: Header, path: Path, numeric: Sequence[bool]) -> "list[pa.ChunkedArray]":
    """One column for each name, with a cell for every row, empty ones included."""
    width, delimiter = len(header.names), header.delimiter
    body: bytes | memoryview = memoryview(utf8)[header.end :]
    if width > MAX_COLUMNS or width * _count_lines(utf8) > MAX_CELLS:
        raise LabelError(f"{path}: past the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells; split it")
    quoted, sound = utf8.find(b'"', header.end) >= 0, True
    if quoted:
        body = with_line_feeds(bytes(body)) if b"\r" in utf8 else body
        sound = _quotes_are_sound(body, delimiter)
        # Raven does not quote, so among tabs a stray quotation mark is part of the text.
        quoted = sound or delimiter != "\t"
    columns = _split_regular(body, delimiter, quoted, numeric) if sound or not quoted else None
    if columns is None and not quoted:
        padded = _padded(with_line_feeds(bytes(body)) if b"\r" in utf8 else body, delimiter, width)
        columns = _split_regular(padded, delimiter, False, numeric)
    if columns is None:
        rows = _split_irregular(with_line_feeds(bytes(body)).decode(), header, quoted, path)
        columns = [pa.array(cells, pa.large_string())[1:] for cells in zip_longest(*rows, fillvalue="")]
    return columns


def _count_lines(utf8: bytes) -> int:
    pieces = np.array_split(np.frombuffer(utf8, np.uint8), len(utf8) // _PIECE_BYTES + 1)
    ends = b"\r\n" if b"\r" in utf8 else b"\n"
    return max(sum(int(np.count_nonzero(piece == end)) for piece in pieces) for end in ends)


def _quotes_are_sound(body: bytes | memoryview, delimiter: str) -> bool:
    """Arrow would let a quotation mark that is never closed swallow the rows after it."""
    cell = rf'(?:"(?:[^"]|"")*"| *(?:[^" {delimiter}\n][^{delimiter}\n]*)?)'
    pattern = rf"\A(?:{cell}[{delimiter}\n])*{cell}\z"
    offsets = pa.py_buffer(np.array([0, len(body)], np.int64))
    uncopied = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(body)])
    return bool(pc.match_substring_regex(uncopied, pattern)[0].as_py())


def _split_regular(
    body: bytes | memoryview, delimiter: str, quoted: bool, numeric: Sequence[bool]
) -> "list[pa.ChunkedArray] | None":
    """None unless every row is as long as the header. Numbers stay text unless they are all plain."""
    names = [str(number) for number in range(len(numeric))]
    as_text = dict.fromkeys(names, pa.large_string())
    as_numbers = as_text | {name: pa.float64() for name, wanted in zip(names, numeric, strict=True) if wanted}
    reading = pyarrow.csv.ReadOptions(column_names=names, use_threads=False)
    parsing = pyarrow.csv.ParseOptions(
        delimiter=delimiter, quote_char=quoted and '"', newlines_in_values=quoted, ignore_empty_lines=False
    )
    for types, mark in [(as_numbers, "."), *([(as_numbers, ",")] if delimiter == ";" else []), (as_text, ".")]:
        converting = pyarrow.csv.ConvertOptions(
            column_types=types, decimal_point=mark, null_values=MISSING, check_utf8=False
        )
        with suppress(pa.ArrowInvalid):
            # Unlike read_csv, this gives up at the first block that does not fit.
            return list(pyarrow.csv.open_csv(pa.BufferReader(body), reading, parsing, converting).read_all().columns)
    return None


def _padded(body: bytes | memoryview, delimiter: str, width: int) -> memoryview:
    """Unquoted rows with the delimiters that short ones lack, as when Raven leaves out empty cells at the end."""
    ends: list[Ints] = [np.zeros(1, np.int64)]
    delimiters, seen = ends.copy(), 0
    for start in range(0, len(body), _PIECE_BYTES):
        piece = np.frombuffer(body[start : start + _PIECE_BYTES], np.uint8)
        places = np.flatnonzero(piece == ord("\n"))
        before = _count_before(piece == ord(delimiter), np.append(places, len(piece))) + seen
        ends.append(places + start)
        delimiters.append(before[:-1])
        seen = before[-1]
    offsets = np.r_[np.concatenate(ends), len(body)]
    lacking = np.maximum(width - 1 - np.diff(np.r_[np.concatenate(delimiters), seen]), 0)
    lacking[-1] *= body[-1:] != b"\n"
    # Each row starts with the line feed before it, so that its padding comes before the next one.
    rows = pa.Array.from_buffers(pa.large_binary(), len(lacking), [None, pa.py_buffer(offsets), pa.py_buffer(body)])
    paddings = pa.array([delimiter * count for count in range(width)], pa.large_binary())
    joined = pc.binary_join_element_wise(rows, paddings.take(lacking), paddings[0])
    return memoryview(joined.buffers()[2])[: len(body) + lacking.sum()]


def _count_before(marks: Bools, places: Ints) -> Ints:
    """How many marks come before each place. Counting them 64 to a word is far quicker than listing them."""
    bits = np.packbits(marks, bitorder="little")
    words = np.append(bits, np.zeros(8 - len(bits) % 8, np.uint8)).view("<u8")
    from_place_on = words[places // 64] >> (places % 64).astype(np.uint64)
    return np.asarray(np.bitwise_count(words).cumsum(dtype=np.int64)[places // 64] - np.bitwise_count(from_place_on))


def _split_irregular(body: str, header: Header, quoted: bool, path: Path) -> Iterator[tuple[str, ...]]:
    """The header, then the rows."""
    yield tuple(header.names)
    width, line = len(header.names), header.line
    options = {"quoting": csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE, "skipinitialspace": True, "strict": True}
    try:
        for row in csv.reader(io.StringIO(body), delimiter=header.delimiter, **options):  # type: ignore[arg-type]
            line += 1
            if len(row) > width and "".join(row[width:]).strip():
                raise LabelError(
                    f"{path} line {line}: {len(row)} cells under {width} column names; put quotation marks around a"
                    f" cell that holds {header.delimiter!r}"
                )
            yield tuple(row[:width])
    except csv.Error as error:
        raise LabelError(f"{path} line {line + 1}: a quotation mark is not closed at the end of its cell") from error
