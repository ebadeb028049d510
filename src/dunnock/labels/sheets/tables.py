"""Tables as spreadsheets and people save them: any usual delimiter, title rows, empty rows, short rows."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from dunnock.errors import LabelError
from dunnock.files import PathLike
from dunnock.labels.sheets.cells import quote_column, split_cells, text_table
from dunnock.labels.sheets.numbers import parse_numbers
from dunnock.labels.sheets.text import TEXT, read_bytes, read_utf8, unguard_formulas

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_HEADER_LINES = 50
_TOTAL = re.compile(r"(?i)(?:grand |sub-?)?(?:totals?|totale|totaal|sum|summe|gesamt|mean|average)(?: [a-z]+:)?:?")
_COUNT = re.compile(r"[-+]?\d[\d.,: ]*(?:e[-+]\d+| [a-z]+)?|#.*|-")


class Header(NamedTuple):
    """The column names, their `column_key`s, the number of their line, and the byte at which the rows begin."""

    names: list[str]
    keys: set[str]
    delimiter: str
    line: int
    end: int

    def names_all(self, required: Collection[str], aliases: Mapping[str, str] | None = None) -> bool:
        return self.keys.union(map((aliases or {}).get, self.keys)).issuperset(required)


@lru_cache(4096)
def column_key(name: object) -> str:
    """Reduce a column's name to what its spellings share: `Begin Time (s)` becomes begin_time_s."""
    return re.sub(r"[\W_]+", "_", str(name).casefold()).strip("_")


class Sheet:
    """A file that may hold a table. Its text is read when it is first needed, and only once."""

    def __init__(self, path: PathLike, utf8: bytes | None = None) -> None:
        self.path = Path(path)
        if utf8 is not None:
            self.utf8 = utf8

    @cached_property
    def utf8(self) -> bytes:
        if self.path.suffix.lower() in _WORKBOOK_SUFFIXES:
            return next(iter(_read_worksheets(self.path).values()), b"")
        return read_utf8(self.path)

    @property
    def opening(self) -> str:
        """Give the start of the text, which is enough to tell the format."""
        return self.utf8[:1000].decode(errors="replace")

    def headers(self, required: Collection[str], aliases: Mapping[str, str] | None = None) -> Iterator[Header]:
        """Yield the top lines that name all of these columns, themselves or by an alias."""
        return (header for header in self._top_lines if header.names_all(required, aliases))

    def has_columns(self, required: Collection[str], aliases: Mapping[str, str] | None = None) -> bool:
        return any(self.headers(required, aliases))

    def table(
        self,
        required: Collection[str],
        *,
        numeric: Collection[str] = (),
        optional: Collection[str] = (),
        aliases: Mapping[str, str] | None = None,
        unquoted: str | None = None,
        words: Mapping[str, dict[str, str]] | None = None,
    ) -> pd.DataFrame:
        """Read a table whose index is each row's line number, or raise a LabelError that names the line.

        Columns in `required`, `numeric` and `optional`, given as `column_key` spells them, are found in any case, or
        else under the first of their `aliases`. `numeric` ones are floats, NaN where empty; the rest are trimmed text.
        Those in seconds may be written like a clock. `unquoted` is a column that may hold the delimiter without quotes.
        `words` gives for a numeric column the words that stand for numbers.
        """
        header = next(self.headers(required, aliases), None)
        if header is None:
            listed = ", ".join(required)
            raise LabelError(f"{self.path}: no row names the columns {listed}; it starts {self.opening[:80]!r}")
        first_alias = {key: alias for alias, key in reversed([*(aliases or {}).items()]) if alias in header.keys}
        chosen = {alias: key for key, alias in first_alias.items()}
        keys = [chosen.get(key, key) for key in map(column_key, header.names)]
        table = self.rows(header, keys.index(unquoted) if unquoted in keys else None)
        table = rename_known(table, {*required, *numeric, *optional}, self.path, chosen)
        table = table.assign(**{name: table[name].replace(numbers) for name, numbers in (words or {}).items()})
        times = [name for name in numeric if name.endswith("_s")]
        return parse_numbers(table, numeric, self.path, delimiter=header.delimiter, times=times)

    def rows(self, header: Header, unquoted: int | None = None) -> pd.DataFrame:
        """Read the trimmed text below a header, by line, without empty rows, totals and nameless empty columns."""
        body, names = self.utf8[header.end :], header.names
        if unquoted is not None and header.delimiter == ",":
            body = quote_column(body, unquoted, len(names))
        table = text_table(split_cells(body, header.delimiter, len(names), self.path, header.line + 1), header.line + 1)
        while len(table) > 1 and _is_total(table.iloc[-1].tolist()):
            table = table.iloc[:-1].copy()
        if b"'" in self.utf8:
            table, names = table.apply(unguard_formulas), list(unguard_formulas(pd.Series(names, dtype=TEXT)))
        kept = [number for number, name in enumerate(names) if name or (table[number] != "").any()]
        table.columns = pd.Index([name or f"column_{number}" for number, name in enumerate(names, 1)])
        return table if len(kept) == len(names) else table.iloc[:, kept]

    @cached_property
    def _top_lines(self) -> list[Header]:
        """Split each top line by every delimiter. Lines come in order, each with its widest split first."""
        headers, end = [], 0
        for number, line in enumerate(self.utf8[: 1 << 18].splitlines(keepends=True)[:_HEADER_LINES], 1):
            end += len(line)
            for delimiter in ",\t;|":
                with suppress(csv.Error):
                    cells = csv.reader([line.decode(errors="replace")], delimiter=delimiter, skipinitialspace=True)
                    names = [name.strip() for name in next(cells)]
                    headers.append(Header(names, set(map(column_key, names)) - {""}, delimiter, number, end))
        return sorted(headers, key=lambda header: (header.line, -len(header.names)))


def open_sheet(path: PathLike, is_wanted: Callable[[Sheet], bool]) -> Sheet:
    """Open a file, or that worksheet of a workbook which `is_wanted`. If none is, open the first."""
    if Path(path).suffix.lower() not in _WORKBOOK_SUFFIXES:
        return Sheet(path)
    sheets = {name: Sheet(path, utf8) for name, utf8 in _read_worksheets(Path(path)).items()}
    wanted = [name for name, sheet in sheets.items() if is_wanted(sheet)]
    if len(wanted) > 1:
        raise LabelError(f"{path}: the worksheets {' and '.join(wanted)} each hold such a table; save one on its own")
    return sheets[wanted[0]] if wanted else Sheet(path)


def _is_total(cells: list[str]) -> bool:
    """Tell whether a row starts with a word such as Total, and has only figures after it."""
    first, *rest = filter(None, cells)
    return bool(_TOTAL.fullmatch(first)) and all(map(_COUNT.fullmatch, rest))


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
    return table if names.is_unique else table.loc[:, ~names.duplicated()]


def _read_worksheets(path: Path) -> dict[str, bytes]:
    """Convert each worksheet that has any cells to CSV, by its name. Its lines keep the numbers of its rows."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        has_merges = path.suffix.lower() != ".ods"  # Calamine cannot tell the merged cells of that format.
        sheets = {}
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
            rows = sheet.to_python(skip_empty_area=False)
            sheets[name] = _fill_merged(rows, sheet.merged_cell_ranges) if has_merges else rows
    except CalamineError as error:
        raise LabelError(f"{path}: not a workbook that can be read ({error}); save it again, or as CSV") from error
    return {name: _as_csv(rows) for name, rows in sheets.items() if rows}


def _fill_merged(rows: list[list[Any]], merged: list[tuple[tuple[int, int], tuple[int, int]]]) -> list[list[Any]]:
    """Repeat a cell that is merged over several rows in each of them, unless the row is otherwise empty."""
    for (top, column), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            if column < len(row) and any(cell != "" for cell in row):
                row[column] = rows[top][column]
    return rows


def _cell_text(cell: object) -> str:
    """Write a whole number without `.0`, since it may be a site's name, and keep a row on one line."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else " ".join(str(cell).splitlines())


def _as_csv(rows: Sequence[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell_text, row) for row in rows)
    return text.getvalue().encode()
