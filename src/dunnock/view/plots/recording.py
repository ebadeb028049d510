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
from dunnock.audio.recorders.metadata import read_metadata
from dunnock.audio.recording import Recording, Source
from dunnock.backbones.languages import names_in_language
from dunnock.detect.base import Detector, own_boxes
from dunnock.detect.tonal import TonalDetector
from dunnock.errors import UsageError
from dunnock.files import PathLike
from dunnock.labels.channels import by_channel
from dunnock.labels.events import box_table
from dunnock.labels.paths import map_distinct
from dunnock.labels.reading import read_labels
from dunnock.model.loading import load_model
from dunnock.model.model import Model, Threshold
from dunnock.model.species_filter import SpeciesFilter
from dunnock.song.segment import get_detector
from dunnock.survey.folder import Survey
from dunnock.view.plots.panels import Panel, spectrogram_figure
from dunnock.view.plots.pixels import Pixels, draw_pixels

log = logging.getLogger(__name__)

TOP_HZ = 12_000.0


def plot(
    audio: Source,
    *,
    rate: int | None = None,
    model: Model | PathLike | None = None,
    labels: PathLike | pd.DataFrame | None = None,
    method: str | Detector | None = "floor",
    threshold: Threshold = None,
    tonal: bool = False,
    start_s: float = 0.0,
    end_s: float | None = None,
    top_hz: float | None = None,
    channel: int | None = None,
    language: str | None = None,
) -> Figure:
    """Draw a recording of any length as a spectrogram with boxes and labels.

    Args:
        audio: One file, or an array of samples.
        rate: The sample rate of an array.
        model: Box and name the sounds with this model, or model file. A ready-made one is limited to the
            recording's own place and week.
        labels: Draw the boxes of this label file, survey folder or table. Each channel that they state gets a panel.
        method: With neither of those, the detector: "floor", "energy", "tonal", one of your own, or "none".
        threshold: The least probability that the model names, for all classes or by class; by default its own.
        tonal: Add the sine-distance map and the tonal mask, from the detector in use if that is a tonal one.
        start_s: Where the part shown starts.
        end_s: Where it ends; by default with the recording.
        top_hz: The highest frequency shown; by default 12 kHz, or above the highest label.
        channel: Show only this channel, counted from 1, without the labels of the others.
        language: That of the common names, such as "de".

    Example:
        >>> dunnock.plot("dawn.wav", model="birds.dunnock", start_s=60, end_s=75).savefig("dawn.png")
    """
    end_s = math.inf if end_s is None else end_s
    if not 0 <= start_s < end_s:
        raise UsageError(f"expected 0 ≤ start < end, got {start_s:g} s and {end_s:g} s")
    if model is not None and labels is not None:
        raise UsageError("give a model or labels, not both")
    if threshold is not None and model is None:
        raise UsageError("a threshold needs a model")
    if top_hz is not None and not 100 <= top_hz < math.inf:
        raise UsageError(f"expected a top frequency of 100 Hz or more, got {top_hz:g}")
    if isinstance(model, str | os.PathLike):
        model = load_model(model)
    if model is not None and model.keeps_species and not isinstance(audio, np.ndarray):
        model = model.limited(*SpeciesFilter().completed(read_metadata(audio), audio))
    events = box_table([]) if labels is None else _events_of(audio, labels, channel)
    detector = None if labels is not None or method is None or method == "none" else get_detector(method)
    if model is not None:
        detector = model.detector
        model.state_licence()
    maps_of = detector if isinstance(detector, TonalDetector) else TonalDetector()
    top_hz = top_hz or max(TOP_HZ, 1.05 * events["high_hz"].fillna(0).to_numpy().max(initial=0))
    name = "" if isinstance(audio, np.ndarray) else Path(audio).name.encode(errors="replace").decode()

    panels = []
    for shown_channel, labelled in by_channel(events, channel):
        with Recording(audio, rate=rate, channel=shown_channel) as recording:
            view = {"start_s": start_s, "end_s": end_s, "top_hz": min(top_hz, recording.rate / 2)}
            images, found = _draw_and_find(
                recording, model, threshold, detector, tonal=maps_of if tonal else None, **view
            )
        title = f"{name} (channel {shown_channel})".strip() if shown_channel and recording.channels > 1 else name
        panels.append(Panel(title, images, found if labels is None else labelled))
    if recording.problem:
        log.warning("%s: %s", recording.name, recording.problem)
    with names_in_language(language):
        return spectrogram_figure(panels)


def _draw_and_find(
    recording: Recording, model: Model | None, threshold: Threshold, detector: Detector | None, **view: Any
) -> tuple[Pixels, pd.DataFrame]:
    """Draw the images, and in the same pass over the sound run the model, or else the detector."""
    if model is not None:
        thresholds = model.class_thresholds(threshold)
        if note := model.check_rate(recording.rate)[1]:
            log.warning("%s: %s", recording.name, note)
        images, predictions = draw_pixels(recording, model.predict_chunk, model.margin_s, **view)
        return images, model.prediction_table(predictions, thresholds, keep_unknown=True)
    if detector is not None:
        images, boxes = draw_pixels(recording, lambda clip: own_boxes(detector, clip), detector.margin_s, **view)
        return images, box_table(boxes)
    return draw_pixels(recording, lambda clip: None, 0.0, **view)[0], box_table([])


def _events_of(audio: Source, labels: PathLike | pd.DataFrame, channel: int | None) -> pd.DataFrame:
    """Select this recording's timed labels. If all name one recording that is absent, they are taken for this one."""
    if not isinstance(labels, pd.DataFrame):
        if not Path(labels).exists():
            raise UsageError(f"{labels}: no such file or folder")
        labels = Survey(labels).detections() if Path(labels).is_dir() else read_labels(labels)
    if "file" in labels and not isinstance(audio, np.ndarray):
        files = map_distinct(labels["file"], os.path.realpath)
        if files.nunique() > 1 or any(Path(file).exists() for file in files[:1]):
            labels = labels[files == os.path.realpath(audio)]
    if channel is not None and "channel" in labels:
        labels = labels[labels["channel"].fillna(channel) == channel]
    columns = [*BOX_COLUMNS, *labels.columns.intersection(["label", "channel"])]
    timed = labels.reindex(columns=columns).dropna(subset="start_s")
    if timed.empty:
        log.warning("the labels hold no timed sound of this recording")
    return timed
