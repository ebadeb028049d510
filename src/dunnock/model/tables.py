"""The tables that the methods of `Model` return, and the warning about species that a place ruled out."""

import logging
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import count
from typing import NamedTuple

import numpy as np
import pandas as pd

from dunnock.arrays import Boxes, Floats
from dunnock.audio.clip import Clip
from dunnock.audio.reader import AudioInput, Finish, Reader, Result, tabulate_each
from dunnock.audio.recorders.metadata import Metadata, clock_times, read_metadata
from dunnock.audio.recording import Source
from dunnock.backbones.languages import names_in_language
from dunnock.labels.events import UNKNOWN, box_table
from dunnock.model.model import WINDOW_S, Model
from dunnock.model.predictions import Predictions, Scored
from dunnock.model.species_filter import WORLDWIDE, SpeciesFilter
from dunnock.taxa.labels import common_name, scientific_name

log = logging.getLogger(__name__)

_MOST_SPECIES_NAMED = 12
_KEEP_THEM = "Listen, and keep any that is right with --also"


class Unexpected(NamedTuple):
    """The best score of a species in a recording whose place or week ruled it out."""

    file: str
    label: str
    probability: float


class Reading(NamedTuple):
    """The options that the tables share."""

    rate: int | None
    channel: int | None
    species_filter: SpeciesFilter
    language: str | None = None


def detections_table(
    model: Model, audio: AudioInput, reading: Reading, thresholds: Floats, keep_unknown: bool, timezone: str | None
) -> pd.DataFrame:
    model_for = _limit_by_recording(model, reading.species_filter)

    def plan(source: Source) -> tuple[Reader[Predictions], Finish[Predictions]]:
        metadata = _metadata(source, timezone)
        limited = model_for(source, metadata)

        def finish(parts: list[Predictions]) -> pd.DataFrame:
            table = limited.prediction_table(parts, thresholds, keep_unknown=keep_unknown, keep_unexpected=True)
            return table.assign(time=clock_times(metadata.start, table["start_s"].to_numpy()))

        return Reader(limited.predict_chunk, model.margin_s, reading.rate, reading.channel, model.check_rate), finish

    return _table(model, audio, plan, "Analysing", reading.language)


def identification_table(
    model: Model, audio: AudioInput, reading: Reading, thresholds: Floats, top: int | None
) -> pd.DataFrame:
    model_for = _limit_by_recording(model, reading.species_filter)

    def plan(source: Source) -> tuple[Reader[Scored], Finish[Scored]]:
        limited = model_for(source, None)

        def finish(parts: list[Scored]) -> pd.DataFrame:
            return _candidates(limited, model.recording_probabilities(parts), thresholds, top)

        return Reader(limited.evidence, model.margin_s, reading.rate, reading.channel, model.check_rate), finish

    table = _table(model, audio, plan, "Identifying", reading.language)
    return table if top and top > 1 else table.drop(columns="below_threshold")


def scores_table(model: Model, audio: AudioInput, reading: Reading) -> pd.DataFrame:
    model_for = _limit_by_recording(model, reading.species_filter)

    def plan(source: Source) -> tuple[Reader[pd.DataFrame], Finish[pd.DataFrame]]:
        limited = model_for(source, None)
        work = partial(_window_scores, limited)
        return Reader(work, model.margin_s, reading.rate, reading.channel, model.check_rate), pd.concat

    model.state_licence()
    # Until here the classes go by number, since one of them may be called `file`.
    table = tabulate_each(audio, plan, "Scoring").set_index(["file", "start_s", "end_s"]).sort_index(axis=1)
    return table.astype(np.float32).rename(columns=dict(enumerate(model.classes)))


def embeddings_table(
    model: Model, audio: AudioInput, rate: int | None, channel: int | None
) -> tuple[pd.DataFrame, Floats]:
    def finish(parts: list[tuple[Boxes, Floats]]) -> pd.DataFrame:
        boxes, values = zip(*parts, strict=True)
        return pd.concat([box_table(boxes), pd.DataFrame(np.vstack(values))], axis=1)

    model.state_licence()
    table = Reader(model.embed_chunk, model.margin_s, rate, channel).tabulate(audio, finish, "Embedding")
    return table.iloc[:, :5].rename(columns=str), np.array(table.iloc[:, 5:], np.float32, order="C")


def _window_scores(model: Model, clip: Clip) -> pd.DataFrame:
    scored, classes = model.score_chunk(clip), np.flatnonzero(model.is_possible)
    starts_s = np.arange(clip.core_s[0], min(clip.core_s[1], clip.end_s), WINDOW_S)
    best = np.zeros((len(starts_s), len(classes)), np.float32)
    np.maximum.at(best, np.searchsorted(starts_s, scored.boxes[:, 0], "right") - 1, scored.probabilities[:, classes])
    ends_s = (starts_s + WINDOW_S).clip(max=clip.end_s)
    return pd.DataFrame(best, columns=classes).assign(start_s=starts_s, end_s=ends_s)


def report_unexpected(best: "pd.Series[float]", advice: str = _KEEP_THEM) -> None:
    """Warn of the species that were found with confidence but ruled out, given each label's best score."""
    if best.empty:
        return
    names = []
    for label, score in best.sort_values(ascending=False).head(_MOST_SPECIES_NAMED).items():
        scientific = scientific_name(str(label))
        names.append(f"{common_name(str(label))}{f' ({scientific})' if scientific else ''} {score:.2f}")
    more = f"; and {len(best) - len(names)} more" if len(best) > len(names) else ""
    log.warning("Found with confidence, but ruled out by the place or week: %s%s. %s", "; ".join(names), more, advice)


def _table(
    model: Model,
    audio: AudioInput,
    plan: Callable[[Source], tuple[Reader[Result], Finish[Result]]],
    title: str,
    language: str | None,
) -> pd.DataFrame:
    """Make the table, and move its rows that are marked `unexpected` into its `attrs` and a message."""
    with names_in_language(language):
        model.state_licence()
        rows = tabulate_each(audio, plan, title)
        is_unexpected = rows.pop("unexpected").astype(bool)
        best = rows[is_unexpected].groupby(["file", "label"], sort=False)["probability"].max()
        report_unexpected(best.groupby("label").max())
        table = rows[~is_unexpected].reset_index(drop=True)
        table.attrs["unexpected"] = list(map(Unexpected._make, best.reset_index().to_numpy(object).tolist()))
        return table.assign(common_name=table["label"].map(common_name)) if language else table


def _candidates(model: Model, probabilities: Floats, thresholds: Floats, top: int | None) -> pd.DataFrame:
    """List one recording's answer and the classes that follow it, and then any that are unexpected."""
    is_named = (probabilities > 0) & (probabilities >= thresholds)
    unexpected = np.flatnonzero(is_named & ~model.is_possible)
    rows_of_unexpected = [(model.classes[k], probabilities[k], False, True) for k in unexpected]
    probabilities, is_named = probabilities * model.is_possible, is_named & model.is_possible

    order = np.lexsort([-probabilities, ~is_named] if model.keeps_species else [-probabilities])
    usual_count = max(1, is_named.sum()) if model.keeps_species else 1
    order = order[: top or usual_count]
    rows = [] if is_named[order[0]] else [(UNKNOWN, probabilities[order[0]], True, False)]
    rows += [(model.classes[k], probabilities[k], not is_named[k], False) for k in order if probabilities[k] > 0]
    rows = rows if top and top > 1 else rows[: len(order)]
    return pd.DataFrame(rows + rows_of_unexpected, columns=["label", "probability", "below_threshold", "unexpected"])


def _limit_by_recording(model: Model, given: SpeciesFilter) -> Callable[[Source, Metadata | None], Model]:
    """Return a function that limits the model by the given filter and a recording's own place and week."""
    limited, unplaced = lru_cache(model.limited), count()

    def model_for(source: Source, metadata: Metadata | None) -> Model:
        if not model.keeps_species:
            return model
        path = "" if isinstance(source, np.ndarray) else source
        own = limited(*given.completed(_metadata(source) if metadata is None else metadata, path))
        if own.is_possible.all() and given.species is None and next(unplaced) == 0:
            log.info(WORLDWIDE)
        return own

    return model_for


def _metadata(source: Source, timezone: str | None = None) -> Metadata:
    metadata = Metadata() if isinstance(source, np.ndarray) else read_metadata(source, timezone=timezone)
    if metadata.note:
        log.warning("%s: %s", source, metadata.note)
    return metadata
