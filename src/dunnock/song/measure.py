"""Measuring syllables, found by a detector or marked by the user."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Boxes
from dunnock.audio.clip import Clip
from dunnock.audio.finder import is_audio
from dunnock.audio.reader import FileStatus, Reader, list_sources
from dunnock.audio.recording import Source
from dunnock.describe.fagerlund import FagerlundDescription
from dunnock.describe.pitch import FRAME_S, PITCH_NAMES, measure_pitch
from dunnock.detect.base import Detector, own_boxes
from dunnock.detect.tonal import TonalDetector
from dunnock.errors import LabelError, UsageError
from dunnock.files import PathLike
from dunnock.labels.events import is_negative, is_unknown
from dunnock.labels.examples import gather_examples
from dunnock.labels.presence import with_labels
from dunnock.song.segment import get_detector
from dunnock.training.extraction import END_TOLERANCE_S, check_ends
from dunnock.training.label_boxes import given_boxes

LONGEST_S = 120.0
MEASURES = [*PITCH_NAMES, *FagerlundDescription().names]


def measure(
    data: Source | pd.DataFrame | Iterable[Source | pd.DataFrame],
    *,
    rate: int | None = None,
    method: str | Detector = "floor",
    detect: bool = False,
    contours: bool = False,
    label_column: str | None = None,
    channel: int | None = None,
) -> pd.DataFrame:
    """One row per syllable: its box, any labels and carried columns, `gap_s`, and MEASURES.

    `data` is audio (files, folders, or an array with its `rate`) or anything that `train` takes. Timed labels are
    measured as they are; elsewhere `method` finds the syllables. `detect` ignores all labels. `contours`, with the
    tonal method, adds a `contour` column of (time in s, frequency in Hz) arrays.
    """
    detector = get_detector(method)
    if contours and not isinstance(detector, TonalDetector):
        raise UsageError("contours come from the tonal detector; add --method tonal (method='tonal')")
    items = [data] if isinstance(data, str | os.PathLike | np.ndarray | pd.DataFrame) else list(data)
    marked = with_labels([Path(item) for item in items if isinstance(item, str | os.PathLike)])
    labelled: list[PathLike | pd.DataFrame] = []
    audio: list[Source] = []
    for item in items:
        if isinstance(item, np.ndarray) or not (isinstance(item, pd.DataFrame) or Path(item) in marked):
            audio.append(item)
        elif not detect:
            labelled.append(item)
        elif isinstance(item, pd.DataFrame) or not (Path(item).is_dir() or is_audio(Path(item))):
            raise UsageError("--detect (detect=True) takes audio, not a table of labels")
        else:
            audio.append(item)

    def found(clip: Clip) -> pd.DataFrame:
        if not (contours and isinstance(detector, TonalDetector)):
            return _measured(clip, own_boxes(detector, clip))
        boxes, tracks = detector.contours(clip)
        own = clip.owns(boxes[:, 0])
        return _measured(clip, boxes[own]).assign(contour=pd.Series(list(compress(tracks, own)), dtype=object))

    margin_s = max(detector.margin_s, FRAME_S)
    if not labelled:
        return Reader(found, margin_s, rate, channel).tabulate(audio, _with_gaps, "Measuring")
    examples = _examples(labelled, audio, label_column)
    if contours and examples["start_s"].notna().any():
        raise UsageError("contours belong to detected syllables, not to given boundaries; add --detect (detect=True)")
    labels = {Path(str(file)): rows for file, rows in examples.groupby("file")}
    return _LabelReader(found, margin_s, rate, channel, labels=labels).tabulate(labels, _with_gaps, "Measuring")


def contour_table(table: pd.DataFrame) -> pd.DataFrame:
    """From `measure(..., contours=True)`, one row per point; `syllable` counts that table's rows from 1."""
    rows = np.repeat(np.arange(len(table)), [len(contour) for contour in table["contour"]])
    time_s, hz = np.concatenate([np.empty((0, 2)), *table["contour"]]).T
    return pd.DataFrame({"file": table["file"].array[rows], "syllable": rows + 1, "time_s": time_s, "frequency_hz": hz})


def _examples(labelled: list[PathLike | pd.DataFrame], audio: list[Source], label_column: str | None) -> pd.DataFrame:
    """The user's rows, then one without times or label for each other recording."""
    if any(isinstance(source, np.ndarray) for source in audio):
        raise UsageError("labels name files, so an array cannot be measured with them")
    # Columns left by an earlier measurement are measured again.
    examples = gather_examples(labelled, label_column=label_column).drop(columns=["gap_s", *MEASURES], errors="ignore")
    examples["group"] = examples["group"].mask(examples["group"] == examples["file"])
    if examples["group"].isna().all():
        del examples["group"]
    bare = {os.path.realpath(str(source)) for source in list_sources(audio)} if audio else set()
    if others := sorted(bare - set(examples["file"])):
        return pd.concat([examples, pd.DataFrame({"file": others, "label": ""})], ignore_index=True)
    return examples


@dataclass(frozen=True)
class _LabelReader(Reader[pd.DataFrame]):
    """Measures each recording's timed labels; `work` finds the syllables that a label without times stands for."""

    labels: dict[Path, pd.DataFrame] = field(default_factory=dict)

    def read(self, source: Source, **options: Any) -> tuple[list[pd.DataFrame], FileStatus]:
        rows = self.labels[Path(str(source))]
        rows = rows[~(is_unknown(rows["label"]) & (rows["end_s"] == 0))]  # These only say that nothing was marked.
        spans = rows[BOX_COLUMNS].to_numpy(np.float64)
        whole, lengths_s = np.flatnonzero(np.isnan(spans[:, 0])), np.nan_to_num(spans[:, 1] - spans[:, 0])
        if lengths_s.max(initial=0) > LONGEST_S:
            message = f"{rows['origin'].iloc[lengths_s.argmax()]}: a sound may last at most {LONGEST_S:g} s"
            return [], FileStatus(str(source), 0.0, "failed", message)

        def work(clip: Clip) -> pd.DataFrame:
            boxes, positions = given_boxes(clip, spans)
            parts = [_measured(clip, boxes).set_axis(positions)]
            if len(whole):
                found = self.work(clip)
                parts += [found.set_axis(np.full(len(found), position)) for position in whole]
            return pd.concat(parts)

        margin_s = max(self.margin_s, lengths_s.max(initial=0) + FRAME_S)
        parts, status = Reader(work, margin_s, self.rate, self.channel).read(source, **options)
        try:
            check_ends(rows, status)
        except LabelError as error:
            status = status._replace(status="failed", message=str(error))
        if status.status == "failed":
            return [], status
        measured = pd.concat(parts).sort_values("start_s", kind="stable")
        # In a recording that breaks off, half a syllable would pass for a whole one.
        measured = measured[~(spans[measured.index, 1] > status.duration_s + END_TOLERANCE_S)]
        carried = rows.iloc[measured.index].drop(columns=["file", "origin", *measured], errors="ignore")
        columns = (measured[BOX_COLUMNS], carried, measured.drop(columns=BOX_COLUMNS))
        return [pd.concat([part.reset_index(drop=True) for part in columns], axis=1)], status


def _measured(clip: Clip, boxes: Boxes) -> pd.DataFrame:
    description = FagerlundDescription().for_rate(clip.rate)
    # Many long boxes may overlap, and their frames should not all be held at once.
    batches = np.split(boxes, np.flatnonzero(np.diff(np.cumsum(boxes[:, 1] - boxes[:, 0]) // LONGEST_S)) + 1)
    values = np.concatenate([description.describe(clip, batch).values for batch in batches])
    placed = pd.DataFrame(np.column_stack([boxes, measure_pitch(clip, boxes)]), columns=[*BOX_COLUMNS, *PITCH_NAMES])
    return pd.concat([placed, pd.DataFrame(values, columns=description.names)], axis=1)


def _with_gaps(parts: list[pd.DataFrame], _: Source) -> pd.DataFrame:
    """One recording's rows, in order of start. A stretch labelled as noise or silence is not a syllable."""
    table = pd.concat(parts, ignore_index=True)
    syllables = table[~is_negative(table["label"])] if "label" in table else table
    table.insert(list(table).index(MEASURES[0]), "gap_s", syllables["start_s"].shift(-1) - syllables["end_s"])
    return table
