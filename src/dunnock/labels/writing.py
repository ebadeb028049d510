"""An event table in the formats that other tools open."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.audio.recording import Recording
from dunnock.errors import AudioError, LabelError, UsageError
from dunnock.files import PathLike, atomic_write, check_writable
from dunnock.labels.columns import as_text
from dunnock.labels.events import EVENT_COLUMNS, UNKNOWN
from dunnock.labels.formats import audacity, birdnet, manifest, raven, textgrid
from dunnock.labels.paths import shared_length
from dunnock.labels.sheets.csv_out import write_csv

SUFFIXES = {
    "csv": ".csv",
    "parquet": ".parquet",
    "raven": ".Table.1.selections.txt",
    "audacity": ".txt",
    "textgrid": ".TextGrid",
    "birdnet": ".BirdNET.results.csv",
}
ONE_RECORDING = ("audacity", "textgrid")


class _Extent(NamedTuple):
    length_s: float = np.nan
    # Raven needs an upper bound even where the audio is not at hand.
    nyquist_hz: float = 24_000.0


def write_labels(
    table: pd.DataFrame, path: PathLike, *, format: str = "csv", lengths_s: Mapping[str, float] | None = None
) -> None:
    """Write atomically, replacing `path`. Audacity and TextGrid hold one recording; see `write_label_files`.

    `lengths_s` gives the lengths of this table's recordings where they are known, which saves decoding them.
    """
    _check_format(format)
    if format in ONE_RECORDING and (count := table["file"].nunique()) > 1:
        raise UsageError(f"{format} holds one recording, but these labels are of {count}; write them to a folder")
    if format == "csv":
        write_csv(table, path)
        return
    with atomic_write(path) as scratch:
        if format == "parquet":
            manifest.write_parquet(table, scratch)
        else:
            _write_annotations(table, scratch, format, lengths_s or {})


def write_label_files(
    table: pd.DataFrame, folder: PathLike, *, format: str, recordings: Iterable[PathLike] = (), overwrite: bool = True
) -> list[Path]:
    """One file for each recording in the table or in `recordings`, in subfolders that mirror the recordings' own."""
    _check_format(format)
    rows = {os.path.abspath(str(file)): events for file, events in table.groupby("file", sort=False)}  # noqa: PTH100
    names = label_file_names([*rows, *recordings], format=format)
    for name in names.values():
        check_writable(Path(folder, name), overwrite=overwrite)
    for file, name in names.items():
        write_labels(rows.get(file, table.iloc[:0]), Path(folder, name), format=format)
    return [Path(folder, name) for name in names.values()]


def label_file_names(recordings: Iterable[PathLike], *, format: str) -> dict[str, Path]:
    """For each recording's absolute path, a relative one that stays inside a folder and differs in more than case."""
    files = sorted({os.path.abspath(file) for file in recordings})  # noqa: PTH100
    parts = [[part.strip("/\\:") for part in Path(file).parts] for file in files]
    shared = shared_length(each[:-1] for each in parts)
    mirrored = [Path(*each[shared:-1], each[-1] or "_") for each in parts]
    stems = Counter(str(path.parent / path.stem).casefold() for path in mirrored)
    names, taken = {}, Counter[str]()
    for file, path in zip(files, mirrored, strict=True):
        name = first = str(path.parent / path.stem if stems[str(path.parent / path.stem).casefold()] == 1 else path)
        while taken[name.casefold()]:
            taken[first.casefold()] += 1
            name = f"{first}.copy{taken[first.casefold()]}"
        taken[name.casefold()] += 1
        names[file] = Path(name + SUFFIXES[format])
    return names


def _check_format(format: str) -> None:
    if format not in SUFFIXES:
        raise UsageError(f"unknown format {format!r}; choose from {', '.join(SUFFIXES)}")


def _write_annotations(table: pd.DataFrame, scratch: Path, format: str, known_s: Mapping[str, float]) -> None:
    table = table.assign(**{name: np.nan for name in EVENT_COLUMNS if name not in table}).reset_index(drop=True)
    table = table.astype(dict.fromkeys(BOX_COLUMNS, float)).assign(label=as_text(table["label"]).replace("", UNKNOWN))
    whole = table["start_s"].isna()
    needed = table["file"] if format in ("raven", "textgrid") else table["file"][whole]
    extents = {file: _extent(file, known_s.get(file)) for file in needed.unique()}
    if whole.any():
        table.loc[whole, "start_s"] = 0.0
        table.loc[whole, "end_s"] = [extents[file].length_s for file in table["file"][whole]]
        if len(absent := table["file"][table["end_s"].isna()]):
            raise LabelError(
                f"{absent.iloc[0]}: labelled as a whole, and {format} needs its length, but it is unreadable"
            )
    last_s = table.groupby("file", sort=False)["end_s"].max()
    lengths_s = {file: float(np.fmax(extent.length_s, last_s[file])) for file, extent in extents.items()}
    if format == "raven":
        raven.write(table, scratch, lengths_s, {file: extent.nyquist_hz for file, extent in extents.items()})
    elif format == "textgrid":
        textgrid.write(table, scratch, max((lengths_s or known_s).values(), default=1.0))
    elif format == "audacity":
        audacity.write(table, scratch)
    else:
        birdnet.write(table, scratch)


def _extent(file: str, length_s: float | None) -> _Extent:
    with suppress(AudioError), Recording(file) as recording:
        if length_s is None:
            # Only the end is decoded where the format can seek.
            for _ in recording.blocks(start=1 << 62):
                pass
        return _Extent(recording.end_s if length_s is None else length_s, recording.rate / 2)
    return _Extent(np.nan if length_s is None else length_s)
