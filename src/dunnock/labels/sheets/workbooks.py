"""The worksheets of an Excel or OpenDocument file, as the CSV that a spreadsheet would save."""

import csv
import io
from pathlib import Path

from dunnock.errors import LabelError
from dunnock.labels.sheets.text import read_bytes

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read_worksheets(path: Path) -> dict[str, bytes]:
    """Read each worksheet that has any cells, by its name. Its lines keep the numbers of its rows."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        sheets = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names}
    except CalamineError as error:
        raise LabelError(f"{path}: not a workbook that can be read ({error}); save it again, or as CSV") from error
    return {name: _as_csv([[_text(cell) for cell in row] for row in rows]) for name, rows in sheets.items() if rows}


def _text(cell: object) -> str:
    """Write a whole number without `.0`, since it may be a site's name, and keep a row on one line."""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else " ".join(str(cell).splitlines())


def _as_csv(rows: list[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
