"""BirdNET-Analyzer's CSV columns, as Parquet."""

import pandas as pd

from dunnock.labels.formats import birdnet, parquet
from dunnock.labels.sheets.tables import Sheet


def sniff(sheet: Sheet) -> bool:
    return parquet.sniff(sheet) and birdnet.sniff(Sheet(sheet.path, ",".join(parquet.column_names(sheet)).encode()))


def read(sheet: Sheet, label_column: str | None) -> pd.DataFrame:
    table = birdnet.read(Sheet(sheet.path, parquet.read_table(sheet).to_csv(index=False).encode()), label_column)
    return table.set_axis(pd.Index(table.index - 1, name="row"))
