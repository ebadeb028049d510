"""Finding syllables without a model."""

import pandas as pd

from dunnock.audio.reader import AudioInput, Reader
from dunnock.detect.base import Detector, own_boxes
from dunnock.errors import UsageError
from dunnock.labels.events import box_table
from dunnock.model.stages import stage_class

METHODS = ("floor", "energy", "tonal")


def get_detector(method: str | Detector, **settings: float) -> Detector:
    if not isinstance(method, str):
        return method
    if method not in METHODS:
        raise UsageError(f"expected a method among {', '.join(METHODS)}, got {method!r}")
    detector: Detector = stage_class(f"{method}-detector")(**settings)
    return detector


def segment(
    audio: AudioInput,
    *,
    rate: int | None = None,
    method: str | Detector = "floor",
    frame: int | None = None,
    false_acceptance: float | None = None,
    threshold: float | None = None,
    channel: int | None = None,
) -> pd.DataFrame:
    """Box every syllable, with no model: `file,start_s,end_s,low_hz,high_hz`.

    Args:
        audio: Files, folders or arrays of samples.
        rate: The sample rate of arrays.
        method: The detector: "floor", "energy", "tonal" or one of your own.
        frame: With "tonal", the length of a frame: 32, 64 or 128 samples at 44.1 kHz.
        false_acceptance: With "tonal", the share of white-noise frames to accept.
        threshold: With "tonal", the sine-distance to accept, in place of that share.
        channel: Use only this channel, counted from 1.

    Example:
        >>> dunnock.segment("dawn.wav", method="tonal", threshold=0.24)
    """
    given = {"frame": frame, "false_acceptance": false_acceptance, "threshold": threshold}
    settings = {name: value for name, value in given.items() if value is not None}
    if settings and method != "tonal":
        raise UsageError("--frame, --false-acceptance and --threshold go with --method tonal (method='tonal')")
    if threshold is not None and false_acceptance is not None:
        raise UsageError("--false-acceptance sets the threshold, so give either it or --threshold")
    detector = get_detector(method, **settings)
    reader = Reader(lambda clip: own_boxes(detector, clip), detector.margin_s, rate, channel)
    return reader.tabulate(audio, box_table, "Segmenting")
