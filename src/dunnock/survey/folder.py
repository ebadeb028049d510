"""Reading a survey's folder. Only its tables are needed, so it works while a run goes on."""

import json
import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.errors import LabelError, UsageError
from dunnock.files import PathLike
from dunnock.labels.paths import map_distinct
from dunnock.labels.sheets.text import unguard_formulas
from dunnock.survey.journal import printable
from dunnock.survey.layout import ABOUT, BATCH_ROWS, DETECTIONS, FILES, FORMAT_VERSION, MODEL

DETECTION_COLUMNS = ["file", *BOX_COLUMNS, "label", "probability", "time"]
FILE_COLUMNS = ["file", "duration_s", "status", "message", "time", "site", "timezone", "latitude", "longitude"]
_NUMBERS = {*BOX_COLUMNS, "probability", "duration_s", "latitude", "longitude"}


class Survey:
    """The results in a folder that `analyze` wrote. In its tables `file` is absolute, and unknown text is "".

    Parameters
    ----------
    folder
        The folder that holds detections.csv and files.csv.

    Attributes
    ----------
    folder
        The same, as an absolute path.
    problems
        From `analyze`: the `(file, status, message)` of each of its inputs that failed or was partly read.
        A survey opened later has none here; see `status` in `files`.

    Examples
    --------
    >>> survey = dunnock.Survey("results")
    >>> survey.files["duration_s"].sum()
    >>> survey.detections().groupby("label")["probability"].max()
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).resolve()
        for name in (DETECTIONS, FILES):
            if not (self.folder / name).is_file():
                raise UsageError(f"{folder} has no {name}; give the folder that `dunnock analyze` wrote")
        self.problems: list[tuple[str, str, str]] = []

    def __repr__(self) -> str:
        return f"Survey({str(self.folder)!r})"

    @cached_property
    def about(self) -> dict[str, Any]:
        """`model`, `recipe`, `thresholds` by class, and the other settings; empty if survey.json is gone."""
        path = self.folder / ABOUT
        try:
            about = dict(json.loads(path.read_bytes())) if path.is_file() else {}
            newer = about.get("format_version", 0) > FORMAT_VERSION
        except (ValueError, TypeError) as error:
            raise LabelError(f"{path} is damaged: {error}") from None
        if newer:
            raise LabelError(f"{path} was written by a newer Dunnock; upgrade Dunnock to read it")
        return about

    @property
    def classes(self) -> list[str]:
        """All that the model could name, found or not."""
        return list(self.about.get("thresholds", ()))

    @property
    def model_path(self) -> Path | None:
        """The folder's own copy of the model that made it, if it has one."""
        return self.folder / MODEL if (self.folder / MODEL).is_file() else None

    @cached_property
    def files(self) -> pd.DataFrame:
        """One row per recording: `file,duration_s,status,message,time,site,timezone,latitude,longitude`.

        `time` is when the recording starts, and `timezone` the zone of its days and hours.
        """
        files = pd.concat(self._batches(FILES, FILE_COLUMNS), ignore_index=True)
        return files.assign(effort_s=files["duration_s"])

    def detections(self) -> pd.DataFrame:
        """One row per syllable, before review: `file,start_s,end_s,low_hz,high_hz,label,probability,time`."""
        return pd.concat(self._batches(DETECTIONS, DETECTION_COLUMNS), ignore_index=True)

    def detection_batches(self) -> Iterator[pd.DataFrame]:
        """The rows of `detections` in batches of modest size, which never divide a recording's rows."""
        return whole_files(self._batches(DETECTIONS, DETECTION_COLUMNS))

    def _batches(self, name: str, columns: list[str]) -> Iterator[pd.DataFrame]:
        path = self.folder / name
        try:
            with pd.read_csv(
                path,
                usecols=columns,
                dtype={column: float if column in _NUMBERS else str for column in columns},
                keep_default_na=False,
                na_values={column: [""] for column in columns if column in _NUMBERS},
                chunksize=BATCH_ROWS,
            ) as batches:
                for batch in batches:
                    yield self._restored(batch[columns])
        except ValueError as error:
            raise LabelError(f"{path} is not as `dunnock analyze` wrote it: {error}") from None

    def _restored(self, table: pd.DataFrame) -> pd.DataFrame:
        table = table.assign(**{name: unguard_formulas(table[name]) for name in table.columns if name not in _NUMBERS})
        home = printable(str(self.folder))
        return table.assign(file=map_distinct(table["file"], lambda name: absolute(home, name)))


def absolute(home: str, name: str) -> str:
    """The path of a recording that the tables in the folder `home` call `name`."""
    return os.path.normpath(os.path.join(home, name))  # noqa: PTH118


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
