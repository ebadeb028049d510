"""Dunnock's own table: `file` and `label`, with times, frequencies, `group` and `fold` if they are known."""

import os
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from dunnock.arrays import BOX_COLUMNS
from dunnock.errors import LabelError
from dunnock.labels.columns import LABEL_KEYS, as_text, choose_labels
from dunnock.labels.paths import for_table, from_table, map_distinct
from dunnock.labels.sheets.cells import MAX_CELLS
from dunnock.labels.sheets.numbers import parse_numbers
from dunnock.labels.sheets.tables import TEXT, rename_known
from dunnock.labels.sheets.text import read_bytes

NUMERIC = [*BOX_COLUMNS, "probability"]
# Without these, a table with columns `start` and `end` would silently label whole files.
_SPELLINGS = {
    "file": "filename file_name filepath file_path path audio_file audio_path sound_file sound_files",
    "start_s": "start start_time start_time_s start_sec start_seconds begin begin_s begin_time onset onset_s",
    "end_s": "end end_time end_time_s end_sec end_seconds stop stop_s stop_time offset offset_s",
    "low_hz": "low_freq low_freq_hz low_frequency_hz",
    "high_hz": "high_freq high_freq_hz high_frequency_hz",
}
_ALIASES = {spelling: key for key, spellings in _SPELLINGS.items() for spelling in spellings.split()}


def recognises(keys: set[str]) -> bool:
    return "file" in map(_ALIASES.get, keys, keys) and len(keys - {""}) > 1


def is_labelled(keys: set[str]) -> bool:
    """A surer sign of the header, which a title row such as `File: field notes` does not give."""
    return recognises(keys) and "label" in keys


def events(table: pd.DataFrame, source: object, label_column: str | None, delimiter: str = ",") -> pd.DataFrame:
    """From a table of text or of typed columns, with `file` left as it is written."""
    timed = any(_ALIASES.get(str(name).lower(), str(name).lower()) == "start_s" for name in table.columns)
    aliases = {name: key for name, key in _ALIASES.items() if timed or not name.startswith("offset")}
    table = rename_known(table, ["file", "label", "group", "fold", *NUMERIC], source, aliases)
    if "file" not in table:
        raise LabelError(f"{source}: there is no column `file`; it has {', '.join(map(str, table.columns))}")
    as_written = [name for name in NUMERIC if name in table and table[name].dtype.kind not in "fiu"]
    table = table.assign(**{name: as_text(table[name]) for name in as_written})
    table = parse_numbers(table, as_written, source, delimiter=delimiter)
    if table["file"].dtype != TEXT:
        table["file"] = map_distinct(table["file"], lambda file: os.fspath(file) if isinstance(file, Path) else file)
    table["file"] = table["file"].fillna("")
    if "fold" in table and as_text(table["fold"]).str.fullmatch(r"[0-9]{1,9}(?:\.0)?").all():
        table["fold"] = as_text(table["fold"]).astype(float).astype(int)
    return choose_labels(table, source, label_column, [("label",), *LABEL_KEYS])


def read_parquet(path: Path, label_column: str | None) -> pd.DataFrame:
    try:
        with pa.BufferReader(read_bytes(path)) as file:
            parquet = pyarrow.parquet.ParquetFile(file)
            if parquet.metadata.num_rows * parquet.metadata.num_columns > MAX_CELLS:
                raise LabelError(f"{path}: past the limit of {MAX_CELLS:,} cells; split it")
            stored = parquet.read()
        stored.validate(full=True)
        table = stored.replace_schema_metadata().to_pandas()
    except (pa.ArrowException, OSError, ValueError) as error:
        raise LabelError(f"{path}: not a readable Parquet file") from error
    table.index += 1
    table = events(table, path, label_column)
    return table.assign(file=from_table(table["file"], path.parent))


def write_parquet(table: pd.DataFrame, scratch: Path) -> None:
    stored = table.assign(file=for_table(table["file"], scratch.parent)) if "file" in table else table
    stored.to_parquet(scratch, index=False)
