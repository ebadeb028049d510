"""A survey's detections in the formats that other tools open."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from dunnock.labels.paths import for_table
from dunnock.labels.writing import label_file_names, write_labels
from dunnock.survey.outputs import Outputs


def write_parquet(batches: Iterable[pd.DataFrame], path: Path, home: Path) -> None:
    """One file, with a row group for each batch and `file` relative to `home`."""
    with ExitStack() as stack:
        file, writer = stack.enter_context(path.open("wb")), None
        for batch in batches:
            rows = pa.Table.from_pandas(batch.assign(file=for_table(batch["file"], home)), preserve_index=False)
            writer = writer or stack.enter_context(pyarrow.parquet.ParquetWriter(file, rows.schema))
            writer.write_table(rows)


def write_per_recording(batches: Iterable[pd.DataFrame], files: pd.DataFrame, format: str, outputs: Outputs) -> None:
    """A file for each recording that was analysed, also where nothing was found, in folders that mirror theirs."""
    names = label_file_names(files["file"], format=format)
    analysed = files[files["status"] != "failed"]
    owed = dict(zip(analysed["file"], analysed["duration_s"], strict=True))

    def write(file: str, events: pd.DataFrame) -> None:
        draft = outputs.draft(f"{format}/{names[file].as_posix()}")
        write_labels(events, draft, format=format, lengths_s={file: owed.pop(file)})

    for batch in batches:
        for file, events in batch.groupby("file", sort=False):
            write(str(file), events)
    for file in sorted(owed):
        write(file, batch[:0])
