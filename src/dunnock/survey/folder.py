"""Reading a survey's folder. Only its tables are needed, so it works while a run goes on."""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dunnock.arguments import as_list
from dunnock.arrays import BOX_COLUMNS, Floats
from dunnock.audio.identity import Identity, holds
from dunnock.backbones import get_backbone
from dunnock.errors import DunnockError, LabelError, UsageError
from dunnock.files import ABOUT, DETECTIONS, FILES, PathLike
from dunnock.labels.paths import map_distinct
from dunnock.labels.sheets.text import unguard_formulas
from dunnock.model.joining import SongJoining, joining_for
from dunnock.survey.journal import printable, read_journal
from dunnock.survey.layout import BATCH_ROWS, FORMAT_VERSION, JOURNAL, MODEL

if TYPE_CHECKING:
    from dunnock.model.model import Heard
    from dunnock.survey.descriptions.store import DescriptionStore

DETECTION_COLUMNS = ["file", *BOX_COLUMNS, "label", "probability", "time"]
_FORMAT_1_COLUMNS = ["file", "duration_s", "status", "message", "time", "site", "timezone", "latitude", "longitude"]
_CONTENT_COLUMNS = ["effort_s", "unheard_s", "sound"]
FILE_COLUMNS = [*_FORMAT_1_COLUMNS, *_CONTENT_COLUMNS]
RULED_OUT = "ruled_out"
"""In survey.json, lists of classes. In files.csv, which of them is each recording's, counted from 1; 0 for none."""
_NUMBERS = {RULED_OUT, *BOX_COLUMNS, "probability", "duration_s", "effort_s", "latitude", "longitude"}


class Survey:
    """The results in a folder that `analyze` wrote. In its tables `file` is absolute, and unknown text is "".

    Args:
        folder: The folder that holds detections.csv and files.csv.

    Attributes:
        folder: The same, as an absolute path.
        problems: From `analyze`: the `(file, status, message)` of each of its inputs that failed or was partly read. A
            survey opened later has none here; see `status` in `files`.

    Example:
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
        if about.get("recipe") == "birdnet":  # Format 1 did not store it, and had no other recipe with one.
            about.setdefault("notice", get_backbone("birdnet").licence)
        return about

    @property
    def classes(self) -> list[str]:
        """All that the model could name, found or not; of a ready-made model's thousands, those found."""
        return list(self.about.get("classes", self.about.get("thresholds", ())))

    @property
    def joining(self) -> SongJoining:
        """How its syllables make songs."""
        return joining_for(self.about.get("recipe", ""))

    @cached_property
    def ruled_out(self) -> "pd.Series[Any]":
        """For each of `files`, a tuple of the `classes` that its place, its week or a species list ruled out."""
        lists = pd.Series([(), *map(tuple, self.about.get(RULED_OUT, ()))])
        if RULED_OUT not in self.files or len(lists) == 1:
            return pd.Series([()] * len(self.files), dtype=object)
        return self.files[RULED_OUT].map(lists)

    @property
    def covariates(self) -> pd.DataFrame:
        """The other columns of the deployments table, as text, with a row for each site."""
        sites = pd.Index(sorted(set(self.files["site"])), name="site")
        table = pd.DataFrame.from_dict(self.about.get("covariates", {}), orient="index", dtype=str)
        return table.reindex(sites, fill_value="")

    @property
    def model_path(self) -> Path | None:
        """The folder's own copy of the model that made it, if it has one."""
        return self.folder / MODEL if (self.folder / MODEL).is_file() else None

    @cached_property
    def files(self) -> pd.DataFrame:
        """One row per recording: `file,duration_s,status,message,time,site,timezone,latitude,longitude` and more.

        `time` is when the recording starts, and `timezone` the zone of its days and hours. `effort_s` is its duration
        less the spans of digital silence in `unheard_s`, and `sound` is the id of its content.
        """
        files = pd.concat(self._batches(FILES, _FORMAT_1_COLUMNS, [*_CONTENT_COLUMNS, RULED_OUT]), ignore_index=True)
        is_format_1 = "sound" not in files
        return files.assign(effort_s=files["duration_s"], unheard_s="", sound="") if is_format_1 else files

    def holds(self, file: str) -> bool:
        """Whether one of `files` is there and still holds the sound that was analysed, as far as is quick to tell."""
        if (known := self._identities.get(file)) is None:
            return Path(file).is_file()
        return holds(file, known)

    @cached_property
    def _identities(self) -> dict[str, Identity]:
        """Empty while a run has the journal."""
        with suppress(DunnockError):
            if (self.folder / JOURNAL).is_file():
                with read_journal(self.folder) as journal:
                    return {absolute(str(self.folder), entry.path): entry.identity for entry in journal.entries()}
        return {}

    def detections(self) -> pd.DataFrame:
        """One row per syllable, before review: `file,start_s,end_s,low_hz,high_hz,label,probability,time`."""
        return pd.concat(self._batches(DETECTIONS, DETECTION_COLUMNS), ignore_index=True)

    def detection_batches(self) -> Iterator[pd.DataFrame]:
        """The rows of `detections` in batches of modest size, which never divide a recording's rows."""
        return whole_files(self._batches(DETECTIONS, DETECTION_COLUMNS))

    @property
    def hearing(self) -> str | None:
        """The `Model.hearing` of the kept descriptions, or None if there are none."""
        return self._descriptions.hearing

    @cached_property
    def described_files(self) -> set[str]:
        """Those of `files` whose descriptions are kept."""
        return {file for file, sound in self._sounds(None).items() if sound in self._descriptions.sounds}

    def description_batches(self, files: Iterable[str] | None = None) -> Iterator[tuple[pd.DataFrame, Floats]]:
        """The kept description of every sound that was found, named or not, a few thousand at a time.

        Args:
            files: Only these recordings, as `files` names them. Default: all whose descriptions are kept.

        Yields:
            A table of `file,start_s,end_s,low_hz,high_hz,prominence`, and float32 values with a row for each box. A
            recording's rows come together and in order of time.

        Example:
            >>> boxes, values = zip(*survey.description_batches())
            >>> boxes, values = pd.concat(boxes, ignore_index=True), np.vstack(values)
        """
        for rows in self._descriptions.read(self._sounds(files)):
            own = rows.own
            columns = {"file": pd.array(rows.names, dtype=str)[rows.owner[own]]}
            numbers = dict(zip(BOX_COLUMNS, rows.boxes[own].T, strict=True))
            prominence = np.nan_to_num(rows.prominence[own], nan=1)
            yield pd.DataFrame({**columns, **numbers, "prominence": prominence}), rows.values(own)

    def heard(
        self, files: Iterable[str] | Mapping[str, Collection[int]] | None = None
    ) -> Iterator[tuple[str, "Heard"]]:
        """What `Model.hear` gave for each chunk with a box, beside its recording's path.

        Args:
            files: Only these recordings or, if it maps each to some numbers, only those of their 60 s chunks, counted
                from 0.

        Example:
            >>> guesses = [model.guess_heard(heard) for _, heard in survey.heard()]
        """
        for rows in self._descriptions.read(self._sounds(files), files if isinstance(files, Mapping) else None):
            yield from rows.heard()

    @cached_property
    def _descriptions(self) -> "DescriptionStore":
        from dunnock.survey.descriptions.store import DescriptionStore  # It imports every stage of a model.

        return DescriptionStore(self.folder)

    def _sounds(self, files: Iterable[str] | None) -> dict[str, str]:
        if files is None:
            return self._sound_of_file
        wanted = [absolute(str(Path.cwd()), os.fspath(file)) for file in as_list(files)]
        return {file: self._sound_of_file[file] for file in wanted if file in self._sound_of_file}

    @cached_property
    def _sound_of_file(self) -> dict[str, str]:
        return dict(zip(self.files["file"].tolist(), self.files["sound"].tolist(), strict=True))

    def _batches(self, name: str, required: list[str], optional: Sequence[str] = ()) -> Iterator[pd.DataFrame]:
        path, columns = self.folder / name, [*required, *optional]
        try:
            with pd.read_csv(
                path,
                usecols=lambda column: column in columns,
                dtype={column: float if column in _NUMBERS else str for column in columns},
                keep_default_na=False,
                na_values={column: [""] for column in columns if column in _NUMBERS},
                chunksize=BATCH_ROWS,
            ) as batches:
                for batch in batches:
                    if missing := [column for column in required if column not in batch]:
                        raise ValueError(f"it has no column {missing[0]}")
                    yield self._restored(batch.filter(columns))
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
