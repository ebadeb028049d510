"""Finding the sounds most like some examples, with no training."""

import logging
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dunnock.arguments import as_list
from dunnock.arrays import BOX_COLUMNS, Boxes, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.audio.reader import AudioInput, FileStatus, Reader, list_sources
from dunnock.audio.recording import Source
from dunnock.discover import query
from dunnock.discover.query import Example, Extractor
from dunnock.discover.selection import Selection, chosen_rows, given_rows, narrowed, row_selections
from dunnock.errors import AudioError, UsageError
from dunnock.files import PathLike, is_survey
from dunnock.labels.columns import tidy_label
from dunnock.labels.events import UNKNOWN, box_table, is_target
from dunnock.progress import track
from dunnock.survey.exports import whole_files
from dunnock.survey.folder import Survey
from dunnock.survey.hits import check_hits_folder, write_hits

log = logging.getLogger(__name__)

APART_S = 3.0
"""Hits in one recording start at least this far apart, so that one song is not listed syllable by syllable."""
_MOST_REPORTED = 5


def search(
    example: "AudioInput | pd.DataFrame | pd.Series[Any]",
    audio: AudioInput | Survey,
    *,
    start_s: float = 0.0,
    end_s: float | None = None,
    low_hz: float | None = None,
    high_hz: float | None = None,
    row: int | None = None,
    top: int = 20,
    per_file: int | None = None,
    rate: int | None = None,
    channel: int | None = None,
    label: str | None = None,
    label_column: str | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Rank the sounds most like an example, best first: `file,start_s,end_s,low_hz,high_hz,similarity`.

    The similarity is the cosine to the nearest example, minus 1 for a sound outside that example's band. An example is
    never a hit. `attrs["examples"]` lists the box that was searched for in each example.

    Args:
        example: A file or array with the sound to look for, or several, or a folder of them; or a label file or
            table, whose rows are the examples; or one row of a table.
        audio: Where to look: files, folders, arrays of samples, or one survey, whose kept descriptions are used.
        start_s: Where the sound begins in a single example.
        end_s: Where it ends. Default: with the recording.
        low_hz: The bottom of the sound's band. Default: the label's, or that of the sounds that stand out most.
        high_hz: The top of its band.
        row: Use only this row of the labels, counted from 1.
        top: How many hits to list.
        per_file: At most this many from one recording.
        rate: The sample rate of arrays.
        channel: Use only this channel, counted from 1. With a survey, it applies only to the examples.
        label: The class of the examples, which the hits get as a column. With `output`, by default the example's name.
            Among labels of several classes, it chooses the examples.
        label_column: The column or tier that holds the labels, if it is unclear.
        output: A folder to write the hits to, for `dunnock review`.
        overwrite: Replace the hits that are in that folder. Its decisions stay.

    Example:
        >>> dunnock.search("mystery.wav", "recordings/", start_s=12, end_s=14.5, low_hz=400, high_hz=900)
        >>> dunnock.search("mystery.Table.1.selections.txt", "recordings/", row=3)
        >>> dunnock.search(["a.flac", "b.flac"], "results/", top=50, label="Hyla arborea", output="frogs/")
    """
    file_top = top if per_file is None else min(top, per_file)
    if file_top < 1:
        raise UsageError(f"expected top and per_file to be 1 or more, got {file_top}")
    places: list[Any] = [audio] if isinstance(audio, Survey) else as_list(audio)
    given: list[Any] = [example.to_frame().T] if isinstance(example, pd.Series) else as_list(example)
    if (rows := given_rows(given, label_column)) is not None:
        rows = chosen_rows(rows, row, label)
        selections, name = row_selections(rows), rows["label"].iloc[0]
    elif row is not None:
        raise UsageError("a row chooses among labels, but the example is audio")
    else:
        selections = [Selection(source) for item in given for source in list_sources(item)]
        name = Path(first).resolve().stem if given and (first := _path(given[0])) else ""
    sides = {"start_s": start_s or None, "end_s": end_s, "low_hz": low_hz, "high_hz": high_hz, "channel": channel}
    selections = narrowed(selections, {side: value for side, value in sides.items() if value is not None})
    if output is not None:
        if any(isinstance(place, np.ndarray) for place in places):
            raise UsageError("hits in an array cannot be reviewed; search files, or give no output")
        check_hits_folder(Path(output), overwrite=overwrite)
    label = None if label is None and output is None else _class_name(name if label is None else label)

    survey = _survey_among(places)
    extractor = query.description_digest(survey, is_timed=all(each.end_s < math.inf for each in selections))
    own_channel = survey.about.get("channel") if survey else channel
    paths = [_path(each.source) for each in selections]
    if survey and survey.files["file"].isin(map(os.path.realpath, paths)).any():
        selections = [each._replace(channel=each.channel or own_channel) for each in selections]
    examples = [query.read_example(extractor, each, rate) for each in selections]
    example_boxes = box_table([np.array([each.box for each in examples])])
    _report(paths, example_boxes, is_given=all((each.low_hz, each.high_hz) != (0, math.inf) for each in selections))

    if survey:
        hits = _in_survey(survey, extractor, examples, top, file_top)
    else:
        hits = _in_audio(extractor, places, examples, top, file_top, rate, channel)
    if label is not None:
        hits.insert(len(hits.columns) - 1, "label", label)
    if output is not None:
        channels = pd.Series([each.channel for each in selections], dtype="Int64")
        manifest = example_boxes.assign(label=label, channel=channels)
        manifest.insert(0, "file", paths)
        listed = hits.assign(channel=own_channel) if own_channel else hits
        write_hits(Path(output), listed, manifest[manifest["file"] != ""].dropna(axis=1, how="all"), survey)
    hits.attrs["examples"] = example_boxes.to_dict("records")
    return hits


def _report(paths: list[str], boxes: pd.DataFrame, *, is_given: bool) -> None:
    for path, box in zip(paths[:_MOST_REPORTED], boxes.to_numpy(), strict=False):
        log.info("Searching for %.2f to %.2f s, %.0f to %.0f Hz of %s", *box, Path(path).name or "an array")
    if len(boxes) > _MOST_REPORTED:
        log.info("… and for %d more examples", len(boxes) - _MOST_REPORTED)
    if not is_given:
        log.info("If you meant another band, give --low and --high")


def best_apart(boxes: Boxes, similarity: Floats, count: int) -> Ints:
    """Return the positions of the best boxes, skipping any that starts within APART_S of a better one."""
    left, kept = np.argsort(-similarity, kind="stable"), list[int]()
    while len(left) and len(kept) < count:
        kept.append(left[0])
        left = left[np.abs(boxes[left, 0] - boxes[left[0], 0]) >= APART_S]
    return np.array(kept, int)


def _survey_among(places: Sequence[object]) -> Survey | None:
    surveys = [
        place if isinstance(place, Survey) else Survey(place)
        for place in places
        if isinstance(place, Survey) or (isinstance(place, str | os.PathLike) and is_survey(place))
    ]
    if surveys and len(places) > 1:
        raise UsageError(f"{surveys[0].folder} is a survey, and must be searched by itself; examples go after -e")
    return surveys[0] if surveys else None


def _path(source: Source) -> str:
    return "" if isinstance(source, np.ndarray) else os.fspath(source)


def _class_name(label: str) -> str:
    name = tidy_label(label) or UNKNOWN
    if not is_target(pd.Series([name])).all():
        raise UsageError(f"expected the name of a class as the label, got {label!r}")
    return name


def _best(tables: Sequence[pd.DataFrame], top: int) -> pd.DataFrame:
    joined = pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)
    return joined.sort_values(["similarity", "file"], ascending=[False, True], ignore_index=True).head(top)


def _in_survey(survey: Survey, extractor: Extractor, examples: list[Example], top: int, file_top: int) -> pd.DataFrame:
    hits, problems = _in_descriptions(survey, examples, top, file_top), []
    is_analysed = (survey.files["status"] != "failed") & ~survey.is_outside
    if files := sorted(set(survey.files["file"][is_analysed]) - survey.described_files):
        log.info("The survey keeps no descriptions of %d recording(s), so their sound is read", len(files))
        try:
            from_audio = _in_audio(extractor, files, examples, top, file_top, None, survey.about.get("channel"))
            hits, problems = _best([hits, from_audio], top), from_audio.attrs["problems"]
        except (AudioError, UsageError) as error:
            if not survey.described_files:
                raise
            log.warning("Those were not searched: %s", error)
            problems = [FileStatus(file, 0.0, "failed", str(error)) for file in files]
    hits.attrs["problems"] = problems
    return hits


def _in_audio(
    extractor: Extractor,
    audio: AudioInput,
    examples: list[Example],
    top: int,
    file_top: int,
    rate: int | None,
    channel: int | None,
) -> pd.DataFrame:
    def work(clip: Clip) -> tuple[Boxes, Floats]:
        boxes = extractor.boxes(clip)
        boxes = boxes[~query.is_example(clip, boxes, examples)]
        return boxes, query.similarities(boxes, extractor.describe(clip, boxes)[0], examples)

    def finish(parts: list[tuple[Boxes, Floats]]) -> pd.DataFrame:
        found = box_table([boxes for boxes, _ in parts])
        similarity = np.concatenate([np.empty(0), *(part for _, part in parts)]).round(4)
        return found.assign(similarity=similarity).iloc[best_apart(found.to_numpy(), similarity, file_top)]

    return _best([Reader(work, extractor.margin_s, rate, channel).tabulate(audio, finish, "Searching")], top)


def _in_descriptions(survey: Survey, examples: list[Example], top: int, file_top: int) -> pd.DataFrame:
    """Search a survey's kept descriptions, holding only the best hits so far and one recording's candidates."""
    hits = box_table([]).assign(file=pd.Series(dtype=str), similarity=0.0)[["file", *BOX_COLUMNS, "similarity"]]

    def candidates() -> Iterator[pd.DataFrame]:
        for table, values in track(survey.description_batches(), "Searching"):
            similarity = query.similarities(table[BOX_COLUMNS].to_numpy(), values, examples).round(4)
            least = hits["similarity"].iloc[-1] if len(hits) == top else -math.inf
            rows = np.flatnonzero((similarity >= least) & table["low_hz"].notna().to_numpy())
            rows = rows[~query.is_described_as_example(table["start_s"].to_numpy()[rows], values[rows], examples)]
            yield table.iloc[rows].astype({"file": str}).assign(similarity=similarity[rows])[hits.columns]

    for table in whole_files(candidates()):
        boxes, similarity = table[BOX_COLUMNS].to_numpy(), table["similarity"].to_numpy()
        rows_of_files = table.groupby("file").indices.values()
        apart = [rows[best_apart(boxes[rows], similarity[rows], file_top)] for rows in rows_of_files]
        if apart:
            hits = _best([hits, table.iloc[np.concatenate(apart)]], top)
    return hits
