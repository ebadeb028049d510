"""A survey's detections in the formats that other tools open."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from dunnock.labels.formats import raven
from dunnock.labels.paths import for_table
from dunnock.labels.sheets.text import one_line
from dunnock.labels.writing import label_file_names, write_labels
from dunnock.survey.outputs import Outputs

_RAVEN_EXTRAS = {
    "site": "Site",
    "time": "Clock Time",
    "state": "State",
    "syllables": "Syllables",
    "sequence": "Sequence",
}


def write_parquet(batches: Iterable[pd.DataFrame], path: Path, home: Path) -> None:
    """Write one Parquet file, with a row group for each batch and `file` relative to `home`."""
    with ExitStack() as stack:
        file, writer = stack.enter_context(path.open("wb")), None
        for batch in batches:
            rows = pa.Table.from_pandas(batch.assign(file=for_table(batch["file"], home)), preserve_index=False)
            writer = writer or stack.enter_context(pyarrow.parquet.ParquetWriter(file, rows.schema))
            writer.write_table(rows)


def write_raven_songs(batches: Iterable[pd.DataFrame], files: pd.DataFrame, file: TextIO) -> None:
    """Write one table for all recordings with songs. Raven opens them as one long sound, so begin times run on."""
    lengths_s = dict(zip(files["file"], files["duration_s"], strict=True))
    count, before_s = 0, 0.0
    for number, songs in enumerate(batches):
        table = raven.selections(songs, lengths_s)
        table["Selection"] += count
        table[["Begin Time (s)", "End Time (s)"]] += before_s
        # Every batch needs the same columns.
        table["Channels Mixed"] = table.get("Channels Mixed", "")
        for column in songs.columns.intersection(list(_RAVEN_EXTRAS)):
            table[_RAVEN_EXTRAS[column]] = one_line(songs[column].astype(str))
        raven.write_selections(table, file, header=number == 0)
        count += len(songs)
        last_ends_s = songs.groupby("file")["end_s"].max()
        before_s += sum(max(lengths_s[str(name)], end_s) for name, end_s in last_ends_s.items())


def write_per_recording(batches: Iterable[pd.DataFrame], files: pd.DataFrame, format: str, outputs: Outputs) -> None:
    """Write a label file for each analysed recording, even an empty one, in folders that mirror the recordings'."""
    names = label_file_names(files["file"], format=format)
    analysed = files[files["status"] != "failed"]
    unwritten = dict(zip(analysed["file"], analysed["duration_s"], strict=True))

    def write(file: str, events: pd.DataFrame) -> None:
        draft = outputs.draft(f"{format}/{names[file].as_posix()}")
        write_labels(events, draft, format=format, lengths_s={file: unwritten.pop(file)})

    for batch in batches:
        for file, events in batch.groupby("file", sort=False):
            write(str(file), events)
    for file in sorted(unwritten):
        write(file, batch[:0])


def whole_files(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Regroup batches that are in file order, so that no file is divided. At least one comes out if one goes in."""
    held: list[pd.DataFrame] = []
    for batch in batches:
        if len(batch) and any(len(earlier) for earlier in held):
            # The last file may go on in the next batch; all before it are whole.
            last_file = batch["file"].iloc[-1]
            before_last = batch["file"] != last_file
            if before_last.any() or held[-1]["file"].iloc[-1] != last_file:
                yield pd.concat([*held, batch[before_last]], ignore_index=True)
                held, batch = [], batch[~before_last]
        if len(batch) or not held:
            held.append(batch)
    if held:
        yield pd.concat(held, ignore_index=True)
