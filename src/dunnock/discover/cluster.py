"""Grouping unlabelled syllables into types."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from dunnock.arguments import as_list
from dunnock.arrays import BOX_COLUMNS, Bools, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.audio.reader import FileStatus, Reader, list_sources, map_recordings
from dunnock.audio.recording import Source, source_name
from dunnock.describe.syllable import SyllableDescription
from dunnock.detect.base import Detector
from dunnock.detect.fitted.detector import FittedDetector
from dunnock.discover.density_clustering import find_types
from dunnock.discover.not_song import not_song
from dunnock.discover.selection import given_rows
from dunnock.errors import LabelError, UsageError
from dunnock.labels.channels import by_channel, on_channel
from dunnock.labels.events import EVENT_COLUMNS, REJECT_LABEL, UNKNOWN
from dunnock.song.segment import segment
from dunnock.training.label_boxes import check_ends, given_boxes


def cluster(
    audio: Source | pd.DataFrame | Iterable[Source | pd.DataFrame],
    *,
    rate: int | None = None,
    method: str | Detector | None = None,
    types: int | None = None,
    keep_all: bool = False,
    channel: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Give every syllable a type: `file,start_s,end_s,low_hz,high_hz,label`, and its `typicality` from 0 to 1.

    `type-01` is the commonest. In audio, cage noise and calls are labelled `noise`, and a song syllable that stands
    alone `unknown`. Given labels, every row comes back in order, with its other columns and its old label as
    `previous_label`. Rows of unreadable recordings are `unknown`, and `attrs["problems"]` lists those recordings.

    Args:
        audio: Files, folders or arrays of samples; or label files or tables that give the syllables.
        rate: The sample rate of arrays.
        method: The detector: "floor", "energy", "tonal" or one of your own; by default the `syllables` recipe's.
        types: The number of types. By default it is found from the data.
        keep_all: Give a type to every sound, and set none apart.
        channel: Use only this channel, counted from 1, whichever the labels state.
        seed: The same syllables and seed give the same types.

    Example:
        >>> dunnock.cluster(Path("songs").rglob("*.wav"))["label"].value_counts()
    """
    if types is not None and types < 1:
        raise UsageError(f"expected 1 or more types, got {types}")
    items = as_list(audio)
    table = given_rows(items)
    keep_all = keep_all or table is not None
    if table is None:
        table = segment(items, rate=rate, method=method or FittedDetector(), channel=channel)
    if channel is not None:  # Recorded, so that review and training read the same channel.
        table = on_channel(table, channel).assign(channel=channel)
    if table.empty:
        raise LabelError("there are no syllables to cluster")
    sources = list_sources(items) if any(isinstance(item, np.ndarray) for item in items) else []
    rows, values, problems = _describe(table, {source_name(source): source for source in sources}, rate)
    labels, scores = np.full(len(table), UNKNOWN, object), np.zeros(len(table))
    recordings = pd.factorize(table["file"])[0]
    if not keep_all:
        found, scores[rows] = find_types(values, recordings=recordings[rows], seed=seed)
        is_noise, is_lone = not_song(table.iloc[rows], found)
        labels[rows[is_noise]] = REJECT_LABEL
        rows, values = rows[~(is_noise | is_lone)], values[~(is_noise | is_lone)]
    found, scores[rows] = find_types(values, recordings=recordings[rows], count=types, seed=seed)
    digits = max(2, len(str(found.max() + 1)))
    labels[rows] = [f"type-{number + 1:0{digits}}" for number in found]
    if "label" in table and (table["label"] != UNKNOWN).any():
        table = table.assign(previous_label=table["label"])
    table = table.assign(label=labels, typicality=scores.round(4))
    table = table[[*EVENT_COLUMNS, *(column for column in table.columns if column not in EVENT_COLUMNS)]]
    table.attrs["problems"] = problems
    return table


def split_type(syllables: pd.DataFrame, *, seed: int = 0) -> Bools:
    """Divide the syllables of one type in two by their sound, and mark those of the smaller part.

    Their audio is read again, so any table will do. Those of unreadable recordings stay in the larger part.

    Args:
        syllables: Rows with an absolute `file`, the box, and `channel` if they have one.
        seed: The same syllables and seed give the same parts.

    Example:
        >>> rows = types[types["label"] == "type-03"]
        >>> types.loc[rows.index[split_type(rows)], "label"] = "type-03b"
    """
    in_smaller = np.zeros(len(syllables), bool)
    if len(syllables) > 1:
        rows, values, _ = _describe(syllables.astype({"file": str}).reset_index(drop=True), {}, None)
        in_smaller[rows] = find_types(values, count=2, seed=seed)[0] == 1
    if not in_smaller.any():
        raise UsageError("these syllables cannot be split, since no two of them differ")
    return in_smaller


def _describe(
    table: pd.DataFrame, sources: dict[str, Source], rate: int | None
) -> tuple[Ints, Floats, list[FileStatus]]:
    """Return the readable rows, their descriptions and the problems. A row without times covers its recording."""
    description = SyllableDescription()
    all_spans = table[BOX_COLUMNS].fillna({"start_s": 0, "end_s": np.inf}).to_numpy(np.float64)

    def describe_channel(task: tuple[int | None, pd.DataFrame]) -> tuple[list[tuple[Ints, Floats]], FileStatus]:
        channel, rows = task
        spans = all_spans[rows.index]

        def work(clip: Clip) -> tuple[Ints, Floats]:
            boxes, positions = given_boxes(clip, spans)
            return rows.index.to_numpy()[positions], description.describe(clip, boxes).values.astype(np.float16)

        source = sources.get(rows["file"].iloc[0], rows["file"].iloc[0])
        parts, status = Reader(work, description.margin_s, rate, channel).read(source)
        check_ends(rows, status)
        return parts, status

    tasks = [task for _, rows in table.groupby("file", sort=False) for task in by_channel(rows, None)]
    described, problems = map_recordings(describe_channel, tasks, "Describing", earlier=table.attrs.get("problems", []))
    parts = [part for chunks in described for part in chunks]
    if not any(len(rows) for rows, _ in parts):
        raise LabelError("none of the syllables could be described, since their recordings cannot be read")
    return np.concatenate([rows for rows, _ in parts]), np.concatenate([values for _, values in parts]), problems
