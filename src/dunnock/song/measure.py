"""Measuring syllables, found by a detector or marked by the user."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dunnock.arguments import as_list
from dunnock.arrays import BOX_COLUMNS, Boxes
from dunnock.audio.clip import Clip
from dunnock.audio.finder import is_audio
from dunnock.audio.reader import FileStatus, Reader, list_sources, tabulate_recordings
from dunnock.audio.recording import Source
from dunnock.describe.fagerlund import FagerlundDescription
from dunnock.detect.base import Detector, own_boxes
from dunnock.detect.tonal import TonalDetector
from dunnock.errors import LabelError, UsageError
from dunnock.files import PathLike, is_survey
from dunnock.labels.channels import by_channel, on_channel
from dunnock.labels.events import UNKNOWN, is_negative, is_unknown
from dunnock.labels.examples.presence import with_labels
from dunnock.model.joining import SONG_GAP_S
from dunnock.song.intervals import block_numbers, jackknife_interval
from dunnock.song.pitch import FRAME_S, PITCH_NAMES, measure_pitch
from dunnock.song.segment import get_detector
from dunnock.song.spectrum import SHAPE_NAMES, measure_shape, peak_contours
from dunnock.store.examples import gather_examples
from dunnock.survey.folder import Survey
from dunnock.survey.transcript import group_column, read_transcript, reviewed_syllables
from dunnock.training.label_boxes import END_TOLERANCE_S, check_ends, given_boxes

LONGEST_S = 120.0
MEASURES = ["duration_s", "gap_s", *PITCH_NAMES, *SHAPE_NAMES]
PAPER_MEASURES = FagerlundDescription().names
_SUMMARY = ["label", "measure", "syllables", "recordings", "mean", "sd", "median", "mean_low", "mean_high"]


def measure(
    data: Source | pd.DataFrame | Iterable[Source | pd.DataFrame],
    *,
    rate: int | None = None,
    method: str | Detector = "floor",
    detect: bool = False,
    full: bool = False,
    contours: bool = False,
    summary: bool = False,
    by: str | Iterable[str] = (),
    label_column: str | None = None,
    channel: int | None = None,
) -> pd.DataFrame:
    """Measure each syllable: a row has its box, any label columns, and its duration, gap, frequencies and entropy.

    Args:
        data: Audio (files, folders or arrays of samples), or anything that `train` takes. Timed labels are
            measured as they are, and elsewhere syllables are detected.
        rate: The sample rate of arrays.
        method: The detector: "floor", "energy", "tonal" or one of your own.
        detect: Ignore all labels.
        full: Also give Fagerlund's 19 descriptive parameters and the MFCCs, such as `T`, `mSC` and `mfcc1_mean`.
        contours: Add a `contour` column of arrays with rows of (time in s, frequency in Hz).
        summary: Give instead a row for each type and measure: `label,measure,syllables,recordings,mean,sd,median`,
            and `mean_low,mean_high`, a 95% interval over recordings.
        by: Summarize separately for each "bird", "day" or value of another column; or for several of these.
        label_column: The column or tier that holds the labels, if it is unclear.
        channel: Use only this channel, counted from 1, whichever the labels state.

    Example:
        >>> dunnock.measure("bird7/labels.csv").groupby("label")["fundamental_hz"].median()
        >>> dunnock.measure("birds/", summary=True, by="bird")
    """
    detector = get_detector(method)
    by = list(dict.fromkeys(as_list(by))) if by else []
    if contours and (summary or by):
        raise UsageError("contours belong to single syllables, so they cannot go with a summary")
    labelled, audio = _labelled_and_audio(as_list(data), detect, by)

    def finished(table: pd.DataFrame) -> pd.DataFrame:
        return _summary(_with_gaps(table), by, full) if summary or by else _with_gaps(table)

    def measure_boxes(clip: Clip, boxes: Boxes) -> pd.DataFrame:
        table = _measured(clip, boxes, full)
        return table.assign(contour=pd.Series(peak_contours(clip, boxes), dtype=object)) if contours else table

    def measure_detected(clip: Clip) -> pd.DataFrame:
        if not (contours and isinstance(detector, TonalDetector)):
            return measure_boxes(clip, own_boxes(detector, clip))
        boxes, tracks = detector.contours(clip)
        own = clip.owns(boxes[:, 0])
        return _measured(clip, boxes[own], full).assign(contour=pd.Series(list(compress(tracks, own)), dtype=object))

    reader = Reader(measure_detected, max(detector.margin_s, FRAME_S), rate, channel)
    if not labelled:
        return finished(reader.tabulate(audio, pd.concat, "Measuring"))
    examples = on_channel(_examples(labelled, audio, label_column), channel)
    is_sound = ~(is_unknown(examples["label"]) & (examples["end_s"] == 0))  # Other rows stand for empty label files.
    labels = {Path(str(file)): rows for file, rows in examples[is_sound].groupby("file")}
    files = sorted(map(Path, examples["file"].unique()))
    threads = len(files) == 1

    def table_of(file: Path) -> tuple[pd.DataFrame | None, FileStatus]:
        parts = []
        for number, rows in by_channel(labels[file] if file in labels else examples[:0], channel):
            tables, status = _measure_labels(file, rows, replace(reader, channel=number), measure_boxes, threads)
            if status.status == "failed":
                return None, status
            parts += tables
        return pd.concat(parts).reset_index(names="label_row"), status

    return finished(_with_labels(tabulate_recordings(table_of, files, "Measuring"), examples))


def contour_table(table: pd.DataFrame) -> pd.DataFrame:
    """List the contours of `measure(..., contours=True)` point by point. `syllable` is that table's row, from 1."""
    rows = np.repeat(np.arange(len(table)), [len(contour) for contour in table["contour"]])
    time_s, hz = np.concatenate([np.empty((0, 2)), *table["contour"]]).T
    return pd.DataFrame({"file": table["file"].array[rows], "syllable": rows + 1, "time_s": time_s, "frequency_hz": hz})


def _labelled_and_audio(items: list[Any], detect: bool, by: list[str]) -> tuple[list[Any], list[Source]]:
    items = [
        _syllables_of(Survey(item), by) if isinstance(item, str | os.PathLike) and is_survey(item) else item
        for item in items
    ]
    marked = with_labels([Path(item) for item in items if isinstance(item, str | os.PathLike)])
    labelled, audio = [], []
    for item in items:
        path = Path(item) if isinstance(item, str | os.PathLike) else None
        is_labelled = isinstance(item, pd.DataFrame) or path in marked
        if detect and is_labelled and not (path and (path.is_dir() or is_audio(path))):
            raise UsageError("--detect (detect=True) takes audio, not a table of labels")
        if is_labelled and not detect:
            labelled.append(item)
        else:
            audio.append(item)
    return labelled, audio


def _syllables_of(survey: Survey, by: list[str]) -> pd.DataFrame:
    syllables = read_transcript(survey) if by else reviewed_syllables(survey)
    return syllables[~is_negative(syllables["label"])]


def _examples(labelled: list[PathLike | pd.DataFrame], audio: list[Source], label_column: str | None) -> pd.DataFrame:
    """Gather the user's rows, and add a row without times or label for each other recording."""
    if any(isinstance(source, np.ndarray) for source in audio):
        raise UsageError("labels name files, so an array cannot be measured with them")
    # Columns left by an earlier measurement are measured again.
    examples = gather_examples(labelled, label_column=label_column)
    examples = examples.drop(columns=[*MEASURES, *PAPER_MEASURES], errors="ignore")
    examples["group"] = examples["group"].mask(examples["group"] == examples["file"])
    if examples["group"].isna().all():
        del examples["group"]
    bare = {os.path.realpath(str(source)) for source in list_sources(audio)} if audio else set()
    if others := sorted(bare - set(examples["file"])):
        return pd.concat([examples, pd.DataFrame({"file": others, "label": ""})], ignore_index=True)
    return examples


def _measure_labels(
    file: Path,
    rows: pd.DataFrame,
    reader: Reader[pd.DataFrame],
    measure_boxes: Callable[[Clip, Boxes], pd.DataFrame],
    threads: bool,
) -> tuple[list[pd.DataFrame], FileStatus]:
    """Measure one channel's labelled syllables: a table for each chunk, indexed by the rows of the labels.

    For a label without times, `reader` detects the syllables and measures them.
    """
    spans = rows[BOX_COLUMNS].to_numpy(np.float64)
    untimed, lengths_s = rows.index[np.isnan(spans[:, 0])], np.nan_to_num(spans[:, 1] - spans[:, 0])
    if lengths_s.max(initial=0) > LONGEST_S:
        message = f"{rows['origin'].iloc[lengths_s.argmax()]}: a sound may last at most {LONGEST_S:g} s"
        return [], FileStatus(str(file), 0.0, "failed", message)

    def work(clip: Clip) -> list[pd.DataFrame]:
        boxes, positions = given_boxes(clip, spans)
        parts = [measure_boxes(clip, boxes).set_axis(rows.index[positions])] if len(boxes) or untimed.empty else []
        if len(untimed):
            found = reader.work(clip)
            parts += [found.set_axis(np.full(len(found), label)) for label in untimed]
        return parts

    margin_s = max(reader.margin_s, lengths_s.max(initial=0) + FRAME_S)
    chunks, status = Reader(work, margin_s, channel=reader.channel).read(file, threads=threads)
    try:
        check_ends(rows, status)
    except LabelError as error:
        return [], status._replace(status="failed", message=str(error))
    # In a recording that breaks off, half a syllable would pass for a whole one.
    cut_short = rows.index[spans[:, 1] > status.duration_s + END_TOLERANCE_S]
    return [part[~part.index.isin(cut_short)] for parts in chunks for part in parts], status


def _with_labels(measured: pd.DataFrame, examples: pd.DataFrame) -> pd.DataFrame:
    """Sort by file and time, and insert the columns of each `label_row` after the box."""
    measured = measured.iloc[np.lexsort([measured["start_s"].to_numpy(), pd.factorize(measured["file"])[0]])]
    carried = examples.loc[measured.pop("label_row")].drop(columns=["origin", *measured], errors="ignore")
    place = ["file", *BOX_COLUMNS]
    parts = measured[place], carried, measured.drop(columns=place)
    table = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    table.attrs = measured.attrs
    return table


def _measured(clip: Clip, boxes: Boxes, full: bool) -> pd.DataFrame:
    columns = [boxes, boxes[:, 1] - boxes[:, 0], measure_pitch(clip, boxes), measure_shape(clip, boxes)]
    table = pd.DataFrame(np.column_stack(columns), columns=[*BOX_COLUMNS, "duration_s", *PITCH_NAMES, *SHAPE_NAMES])
    if not full:
        return table
    description = FagerlundDescription().for_rate(clip.rate)
    # Many long boxes may overlap, and their frames should not all be held at once.
    batch_numbers = np.cumsum(boxes[:, 1] - boxes[:, 0]) // LONGEST_S
    batches = np.split(boxes, np.flatnonzero(np.diff(batch_numbers)) + 1)
    values = np.concatenate([description.describe(clip, batch).values for batch in batches])
    return pd.concat([table, pd.DataFrame(values, columns=description.names)], axis=1)


def _with_gaps(table: pd.DataFrame) -> pd.DataFrame:
    """Add `gap_s`, skipping rows labelled as noise or silence. Each recording's rows must be in order of start."""
    syllables = table[~is_negative(table["label"])] if "label" in table else table
    track = syllables.groupby(list(syllables.filter(["file", "channel"])), dropna=False).ngroup()
    # A sound with several labels has a row for each.
    same_sound = [track, syllables["start_s"], syllables["end_s"]]
    next_row_start_s = syllables["start_s"].groupby(track).shift(-1)
    next_start_s = next_row_start_s.groupby(same_sound).transform("last", skipna=False)
    table.insert(list(table).index("duration_s") + 1, "gap_s", next_start_s - syllables["end_s"])
    return table


def _summary(table: pd.DataFrame, by: list[str], full: bool) -> pd.DataFrame:
    """Summarize each type. Intervals are over recordings, whose syllables share one microphone position."""
    names = [*MEASURES, *PAPER_MEASURES] if full else MEASURES
    if taken := [name for name in by if name in (*_SUMMARY, *names)]:
        raise UsageError(f"cannot summarize by {taken[0]!r}, since the results have a column of that name")
    sung = table.assign(label=table["label"].replace("", UNKNOWN) if "label" in table else UNKNOWN)
    sung = sung[~is_negative(sung["label"])]
    sung = sung.assign(gap_s=sung["gap_s"].where(sung["gap_s"] <= SONG_GAP_S))
    keys = [group_column(sung, name) for name in by if len(sung)]
    rows = []
    for key, group in sung.groupby([*keys, sung["label"]]):
        for name in names:
            known = group[["file", name]].dropna()
            values = known[name]
            sums = values.groupby(block_numbers(known["file"])).agg(["sum", "size"]).to_numpy()
            interval = jackknife_interval(sums, lambda total: total[0] / total[1])
            spread = values.mean(), values.std(), values.median()
            rows.append([*key, name, len(values), known["file"].nunique(), *spread, *interval])
    result = pd.DataFrame(rows, columns=[*by, *_SUMMARY])
    result.attrs = table.attrs
    return result
