"""Grouping unlabelled syllables into types."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.audio.finder import is_audio
from dunnock.audio.reader import AudioInput, FileStatus, Reader
from dunnock.describe.syllable import SyllableDescription
from dunnock.detect.base import Detector
from dunnock.detect.fitted.detector import FittedDetector
from dunnock.discover.cluster_types import find_types
from dunnock.errors import LabelError, UsageError
from dunnock.labels.events import EVENT_COLUMNS, UNKNOWN
from dunnock.labels.reading import read_labels
from dunnock.parallel import map_threads
from dunnock.progress import track
from dunnock.song.segment import segment
from dunnock.training.extraction import check_ends
from dunnock.training.label_boxes import given_boxes

log = logging.getLogger(__name__)


def cluster(
    audio: AudioInput | pd.DataFrame,
    *,
    rate: int | None = None,
    method: str | Detector | None = None,
    types: int | None = None,
    channel: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Give every syllable a type, `type-01` being the commonest: EVENT_COLUMNS and `typicality`, from 0 to 1.

    Syllables are found by `method`, by default the `syllables` recipe's segmenter, or given by label files or a table.
    Given rows all come back, in order, with their other columns and their old labels as `previous_label`; those that
    could not be heard are `unknown`.
    The number of `types` is found unless it is given. Unreadable recordings are listed in `attrs["problems"]`.
    """
    if types is not None and types < 1:
        raise UsageError(f"expected 1 or more types, got {types}")
    table = _given_rows(audio)
    if table is None:
        assert not isinstance(audio, pd.DataFrame)
        table = segment(audio, rate=rate, method=method or FittedDetector(), channel=channel)
    if table.empty:
        raise LabelError("there are no syllables to cluster")
    problems = {status.file: status for status in table.attrs.get("problems", [])}
    rows, values = _describe(table, audio if isinstance(audio, np.ndarray) else None, rate, channel, problems)
    found, typicality = find_types(values, count=types, seed=seed)
    labels, scores = np.full(len(table), UNKNOWN, object), np.zeros(len(table))
    digits = max(2, len(str(found.max() + 1)))
    labels[rows], scores[rows] = [f"type-{number + 1:0{digits}}" for number in found], typicality.round(4)
    if "label" in table and (table["label"] != UNKNOWN).any():
        table = table.assign(previous_label=table["label"])
    table = table.assign(label=labels, typicality=scores)
    table = table[[*EVENT_COLUMNS, *(column for column in table.columns if column not in EVENT_COLUMNS)]]
    table.attrs["problems"] = list(problems.values())
    return table


def _given_rows(audio: AudioInput | pd.DataFrame) -> pd.DataFrame | None:
    if isinstance(audio, pd.DataFrame):
        if "file" not in audio:
            raise LabelError(f"expected a table with a column `file`; it has {', '.join(map(str, audio.columns))}")
        absent = dict.fromkeys(set(BOX_COLUMNS) - set(audio.columns), np.nan)
        return audio.assign(**absent).reset_index(drop=True)
    given: Iterable[object] = [audio] if isinstance(audio, str | os.PathLike | np.ndarray) else audio
    paths = [Path(each) for each in given if isinstance(each, str | os.PathLike)]
    label_files = [path for path in paths if path.is_file() and not is_audio(path)]
    if not label_files:
        return None
    if len(label_files) < len(paths):
        raise UsageError(f"give audio or label files, not both; {label_files[0]} is not named like a recording")
    return pd.concat(map(read_labels, label_files), ignore_index=True)


def _describe(
    table: pd.DataFrame, array: Floats | None, rate: int | None, channel: int | None, problems: dict[str, FileStatus]
) -> tuple[Ints, Floats]:
    """The rows that could be heard, and their features. A row without times stands for its whole recording."""
    features = SyllableDescription()

    def recording(rows: pd.DataFrame) -> tuple[list[tuple[Ints, Floats]], FileStatus]:
        spans = rows[BOX_COLUMNS].fillna({"start_s": 0, "end_s": np.inf}).to_numpy(np.float64)

        def work(clip: Clip) -> tuple[Ints, Floats]:
            boxes, source = given_boxes(clip, spans)
            return rows.index.to_numpy()[source], features.describe(clip, boxes).values.astype(np.float16)

        source = rows["file"].iloc[0] if array is None else array
        parts, status = Reader(work, features.margin_s, rate, channel).read(source)
        check_ends(rows.assign(origin="a given syllable"), status)
        return parts, status

    parts = []
    recordings = table.groupby("file", sort=False)
    for found, status in track(
        map_threads(recording, (rows for _, rows in recordings)), "Describing", total=len(recordings)
    ):
        parts += found
        if status.status != "ok" and problems.setdefault(status.file, status) is status:
            log.warning("%s: %s", status.file, status.message)
    if not any(len(rows) for rows, _ in parts):
        raise LabelError("none of the syllables could be heard, since their recordings cannot be read")
    return np.concatenate([rows for rows, _ in parts]), np.concatenate([values for _, values in parts])
