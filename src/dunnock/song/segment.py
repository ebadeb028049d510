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
    audio: AudioInput, *, rate: int | None = None, method: str | Detector = "floor", channel: int | None = None
) -> pd.DataFrame:
    """Box every syllable in files, folders, or an array with its `rate`: `file,start_s,end_s,low_hz,high_hz`."""
    detector = get_detector(method)
    reader = Reader(lambda clip: own_boxes(detector, clip), detector.margin_s, rate, channel)
    return reader.tabulate(audio, lambda parts, _: box_table(parts), "Segmenting")
