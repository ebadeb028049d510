"""A recording as a picture: its spectrogram with boxes and labels, and on request the tonal detector's maps."""

import logging
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dunnock.arrays import BOX_COLUMNS
from dunnock.audio.recording import Recording, Source
from dunnock.detect.base import Detector, own_boxes
from dunnock.errors import UsageError
from dunnock.files import PathLike
from dunnock.labels.events import box_table
from dunnock.labels.paths import map_distinct
from dunnock.labels.reading import read_labels
from dunnock.model.model import Model, Threshold
from dunnock.song.segment import get_detector
from dunnock.survey.layout import DETECTIONS
from dunnock.view.plots.figure import spectrogram_figure
from dunnock.view.plots.pixels import draw_pixels

log = logging.getLogger(__name__)

TOP_HZ = 12_000.0


def plot(
    audio: Source,
    *,
    rate: int | None = None,
    model: Model | None = None,
    labels: PathLike | pd.DataFrame | None = None,
    method: str | Detector | None = "floor",
    threshold: Threshold = None,
    tonal: bool = False,
    start_s: float = 0.0,
    end_s: float | None = None,
    top_hz: float | None = None,
    channel: int | None = None,
) -> Figure:
    """Boxes come from `model`, or from `labels` (a label file, a survey or a table), or else from `method`, if any.

    `tonal` adds the sine-distance map and its mask. The recording is read in chunks, so it may be of any length.
    """
    if model is not None and labels is not None:
        raise UsageError("give a model or labels, not both")
    if threshold is not None and model is None:
        raise UsageError("a threshold needs a model")
    if top_hz is not None and not 100 <= top_hz < math.inf:
        raise UsageError(f"expected a top frequency of 100 Hz or more, got {top_hz:g}")
    events = None if labels is None else _events_of(audio, labels)
    with Recording(audio, rate=rate, channel=channel) as recording:
        highest_hz = 0.0 if events is None else 1.05 * events["high_hz"].fillna(0).to_numpy().max(initial=0)
        top_hz = min(top_hz or max(TOP_HZ, highest_hz), recording.rate / 2)
        view: dict[str, Any] = {"start_s": start_s, "end_s": end_s, "top_hz": top_hz, "tonal": tonal}
        if model is not None:
            limits = model.class_thresholds(threshold)
            if note := model.check_rate(recording.rate)[1]:
                log.warning("%s: %s", recording.name, note)
            images, guesses = draw_pixels(recording, model.guess, model.margin_s, **view)
            events = model.name_guesses(guesses, limits, keep_unknown=True)
        elif events is None and method is not None:
            detector = get_detector(method)
            images, boxes = draw_pixels(recording, lambda clip: own_boxes(detector, clip), detector.margin_s, **view)
            events = box_table(boxes)
        else:
            images, _ = draw_pixels(recording, lambda clip: None, 0.0, **view)
    if recording.problem:
        log.warning("%s: %s", recording.name, recording.problem)
    title = "" if isinstance(audio, np.ndarray) else Path(audio).name.encode(errors="replace").decode()
    return spectrogram_figure(images, {title: box_table([]) if events is None else events})


def _events_of(audio: Source, labels: PathLike | pd.DataFrame) -> pd.DataFrame:
    """The timed rows about this recording. Labels of a single recording that is not there are taken as its own."""
    if not isinstance(labels, pd.DataFrame):
        if not Path(labels).exists():
            raise UsageError(f"{labels}: no such file or folder")
        labels = read_labels(Path(labels, DETECTIONS) if Path(labels).is_dir() else labels)
    if "file" in labels and not isinstance(audio, np.ndarray):
        files = map_distinct(labels["file"], os.path.realpath)
        if files.nunique() > 1 or any(Path(file).exists() for file in files[:1]):
            labels = labels[files == os.path.realpath(audio)]
    timed = labels.reindex(columns=[*BOX_COLUMNS, *labels.columns.intersection(["label"])]).dropna(subset="start_s")
    if timed.empty:
        log.warning("the labels hold no timed sound of this recording")
    return timed
