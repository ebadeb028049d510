"""Reading a survey's results, which also works while a run goes on."""

import logging
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dunnock.arguments import as_list
from dunnock.arrays import BOX_COLUMNS, Bools, Floats
from dunnock.audio.identity import Identity, holds
from dunnock.errors import UsageError
from dunnock.files import PathLike, is_survey
from dunnock.labels.events import UNKNOWN, box_table
from dunnock.labels.sheets.text import TEXT
from dunnock.model.joining import SongJoining, joining_for
from dunnock.store.journal import absolute, read_journal
from dunnock.store.layout import MODEL
from dunnock.store.migrations import migrate
from dunnock.store.results import FILE_COLUMNS, Results, read_edition
from dunnock.survey.places.clock import RecorderClocks

if TYPE_CHECKING:
    from dunnock.model.predictions import DescribedChunk
    from dunnock.store.descriptions.files import DescriptionStore

log = logging.getLogger(__name__)

DETECTION_COLUMNS = ["file", *BOX_COLUMNS, "label", "probability", "time"]


class Survey:
    """The results in a folder that `analyze` wrote. In its tables `file` is absolute, and unknown text is "".

    Args:
        folder: The folder that `analyze` wrote. One of an earlier release is migrated.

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
        if not is_survey(self.folder):
            raise UsageError(f"{folder} holds no survey; give the folder that `dunnock analyze` wrote")
        migrate(self.folder)
        self._results = Results(self.folder)
        self.problems: list[tuple[str, str, str]] = []

    def __repr__(self) -> str:
        return f"Survey({str(self.folder)!r})"

    @property
    def about(self) -> dict[str, Any]:
        """Give `model`, `recipe`, `thresholds` by class, and the other settings, as in survey.json."""
        return self._results.about

    @property
    def classes(self) -> list[str]:
        """List the classes that the model could name; of a ready-made model's thousands, those found or asked for."""
        return list(self.about["classes"])

    @property
    def model_classes(self) -> list[str]:
        """List all the model's classes, including those that a place ruled out."""
        return self._results.labels[: self._results.labels.index(UNKNOWN)]

    @property
    def joining(self) -> SongJoining:
        """Give the rule by which the survey's syllables are joined into songs."""
        return joining_for(self.about.get("recipe", ""))

    def searched(self, labels: Sequence[str]) -> tuple["pd.Series[int]", Bools]:
        """Tell which recordings the model could have named each label in.

        Returns:
            A number for each of `files`, and an array with a row for each number and a column for each label. A label
            is not searched for where place, week, a species list or the sample rate rule it out.
        """
        return self._results.recordings["search"], self._results.is_searched(labels)

    @property
    def covariates(self) -> pd.DataFrame:
        """Give the other columns of the deployments table, as text, with a row for each site."""
        sites = pd.Index(sorted(set(self.files["site"])), name="site")
        table = pd.DataFrame.from_dict(self.about.get("covariates", {}), orient="index", dtype=str)
        return table.reindex(sites, fill_value="")

    @property
    def model_path(self) -> Path | None:
        """Give the folder's own copy of the model that made it, if it has one."""
        return self.folder / MODEL if (self.folder / MODEL).is_file() else None

    @property
    def earlier_model(self) -> Path | None:
        """Give the model that was in use before a learned one took its place, if any."""
        with read_journal(self.folder) as journal:
            applied = journal.get("applied")
        return self.folder / applied[-1]["file"] if applied else None

    @cached_property
    def files(self) -> pd.DataFrame:
        """Give one row per recording: `file,duration_s,status,message,time,site,timezone,latitude,longitude` and more.

        `time` is when the recording starts, and `timezone` the zone of its days and hours. `effort_s` is its duration
        less the spans of digital silence in `unheard_s`, and `sound` is the id of its content.
        """
        return self._results.recordings[FILE_COLUMNS]

    @cached_property
    def is_outside(self) -> "pd.Series[bool]":
        """Tell which of `files` lie outside their deployments, and so were searched for nothing."""
        searches = self._results.searches
        return self._results.recordings["search"].isin([k for k, each in enumerate(searches) if each.possible == []])

    def is_current(self) -> bool:
        """Tell whether these are still the folder's results, and no run has replaced them."""
        with read_journal(self.folder) as journal:
            return read_edition(journal.connection) == self._results.edition

    def holds(self, file: str) -> bool:
        """Tell whether one of `files` is there and still holds the sound that was analysed, by a quick check."""
        if (known := self._identities.get(file)) is None:
            return Path(file).is_file()
        return holds(file, known)

    @cached_property
    def _identities(self) -> dict[str, Identity]:
        with read_journal(self.folder) as journal:
            known = {absolute(str(self.folder), entry.path): entry.identity for entry in journal.entries()}
        # A run may have found other sound at a path since these results were read.
        for file, sound in self._sound_of_file.items():
            if sound and (file not in known or known[file].sound != sound):
                known[file] = Identity(sound, -1, 0, None)
        return known

    def detections(self) -> pd.DataFrame:
        """Give one row per syllable, before review: `file,start_s,end_s,low_hz,high_hz,label,probability,time`."""
        return self._with_times(pd.concat(self.detection_batches(), ignore_index=True))

    def unexpected(self) -> pd.DataFrame:
        """Give the confident detections that place or week ruled out, with the columns of `detections`."""
        batches = self.detection_batches(unexpected=True)
        return self._with_times(pd.concat((batch[batch["unexpected"]] for batch in batches), ignore_index=True))

    def detection_batches(self, *, unexpected: bool = False) -> Iterator[pd.DataFrame]:
        """Yield the detections in batches of modest size, which never divide a recording's rows.

        In place of `time` they have `id`, `row`, which is the recording's in `files`, and `unexpected`.
        """
        for batch in self._results.detection_batches():
            yield batch if unexpected or not batch["unexpected"].any() else batch[~batch["unexpected"]]

    def _with_times(self, table: pd.DataFrame) -> pd.DataFrame:
        recordings = self._results.recordings
        clocks = RecorderClocks.parse(recordings["time"], recordings["clock_zone"])
        times = clocks.times(table["row"].to_numpy(), table["start_s"].to_numpy())
        return table.assign(time=pd.array(times, dtype=TEXT))[DETECTION_COLUMNS]

    @property
    def hearing(self) -> str | None:
        """Give the `Model.hearing` of the kept descriptions, or None if there are none."""
        return self._descriptions.hearing

    @cached_property
    def described_files(self) -> set[str]:
        """Give the `files` whose descriptions are kept."""
        return {file for file, sound in self._sounds(None).items() if sound in self._descriptions.sounds}

    def embeddings(self, files: Iterable[str] | None = None) -> tuple[pd.DataFrame, Floats]:
        """Give what `Model.embed` gives, from the kept descriptions and without the audio.

        Args:
            files: Only these recordings, as `files` names them. Default: all whose descriptions are kept.

        Returns:
            A table of `file,start_s,end_s,low_hz,high_hz`, and float32 of shape (rows of the table, features).

        Example:
            >>> windows, embeddings = dunnock.Survey("results").embeddings()
        """
        from dunnock.model.loading import load_model

        wanted = self._sounds(files)
        model = load_model(self.model_path, trial=False) if self.model_path and self.hearing else None
        kept = self.heard(wanted.keys()) if model and model.hearing == self.hearing else ()
        parts = sorted(((file, *model.embeddings(chunk)) for file, chunk in kept if model), key=lambda part: part[0])
        if not parts:
            raise UsageError(f"{self.folder} keeps no embeddings of these recordings; use `Model.embed` on the audio")
        if missing := len(wanted.keys() - self.described_files):
            log.warning("%d recording(s) have no kept embeddings, and are left out", missing)
        names, boxes, values = zip(*parts, strict=True)
        table = box_table(boxes)
        table.insert(0, "file", pd.array(names, dtype=str).repeat(list(map(len, boxes))))
        return table, np.vstack(values)

    def description_batches(self, files: Iterable[str] | None = None) -> Iterator[tuple[pd.DataFrame, Floats]]:
        """Yield the kept description of every sound that was found, named or not, a few thousand at a time.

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
    ) -> Iterator[tuple[str, "DescribedChunk"]]:
        """Yield what `Model.hear` gave for each chunk with a box, beside its recording's path.

        Args:
            files: Only these recordings or, if it maps each to some numbers, only those of their 60 s chunks, counted
                from 0.

        Example:
            >>> predictions = [model.guess_heard(heard) for _, heard in survey.heard()]
        """
        for rows in self._descriptions.read(self._sounds(files), files if isinstance(files, Mapping) else None):
            yield from rows.heard()

    @cached_property
    def _descriptions(self) -> "DescriptionStore":
        from dunnock.store.descriptions.files import DescriptionStore  # It imports every stage of a model.

        return DescriptionStore(self.folder)

    def _sounds(self, files: Iterable[str] | None) -> dict[str, str]:
        if files is None:
            return self._sound_of_file
        wanted = [absolute(str(Path.cwd()), os.fspath(file)) for file in as_list(files)]
        return {file: self._sound_of_file[file] for file in wanted if file in self._sound_of_file}

    @cached_property
    def _sound_of_file(self) -> dict[str, str]:
        counted = self.files[~self.is_outside]
        return dict(zip(counted["file"].tolist(), counted["sound"].tolist(), strict=True))
