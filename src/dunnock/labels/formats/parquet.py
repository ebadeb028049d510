"""A manifest as Parquet, which keeps numbers unrounded."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from dunnock.errors import LabelError
from dunnock.labels.formats import manifest
from dunnock.labels.paths import for_table
from dunnock.labels.sheets.cells import MAX_CELLS
from dunnock.labels.sheets.tables import Sheet
from dunnock.labels.sheets.text import read_bytes


def sniff(sheet: Sheet) -> bool:
    return sheet.path.suffix.lower() == ".parquet"


def read(sheet: Sheet, label_column: str | None) -> pd.DataFrame:
    table = read_table(sheet)
    return manifest.events(table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row")), sheet.path, label_column)


def column_names(sheet: Sheet) -> list[str]:
    """Read only the names. A damaged file has none, and `read_table` reports it."""
    with suppress(pa.ArrowException, OSError, ValueError):
        if sheet.path.is_file():
            with sheet.path.open("rb") as file:
                return list(pyarrow.parquet.read_schema(file).names)
    return []


def read_table(sheet: Sheet) -> pd.DataFrame:
    try:
        parquet = pyarrow.parquet.ParquetFile(pa.BufferReader(read_bytes(sheet.path)))
        if parquet.metadata.num_rows * parquet.metadata.num_columns > MAX_CELLS:
            raise LabelError(f"{sheet.path}: past the limit of {MAX_CELLS:,} cells; split it")
        stored = parquet.read()
        stored.validate(full=True)
        table: pd.DataFrame = stored.replace_schema_metadata().to_pandas()
    except (pa.ArrowException, OSError, ValueError) as error:
        raise LabelError(f"{sheet.path}: not a readable Parquet file") from error
    return table


def write(table: pd.DataFrame, path: Path, lengths_s: Mapping[str, float]) -> None:
    stored = table.assign(file=for_table(table["file"], path.parent)) if "file" in table else table
    stored.to_parquet(path, index=False)
