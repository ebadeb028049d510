"""Finding syllables without a model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Boxes
from dunnock.audio.clip import Clip
from dunnock.detect.base import Detector
from dunnock.errors import UsageError
from dunnock.recognise.inputs import AudioInput, Reader
from dunnock.recognise.stages import stage_class

METHODS = ("floor", "energy", "tonal")


def get_detector(method: str | Detector, **settings: float) -> Detector:
    if not isinstance(method, str):
        return method
    if method not in METHODS:
        raise UsageError(f"expected a method among {', '.join(METHODS)}, got {method!r}")
    detector: Detector = stage_class(f"{method}-detector")(**settings)
    return detector


def own_boxes(detector: Detector, clip: Clip) -> Boxes:
    """The boxes that start in the chunk's core, and so belong to no other chunk."""
    boxes = detector.detect(clip)
    return boxes[clip.owns(boxes[:, 0])]


def box_table(parts: Sequence[Boxes]) -> pd.DataFrame:
    return pd.DataFrame(np.concatenate([np.empty((0, 4)), *parts]), columns=BOX_COLUMNS)


def segment(
    audio: AudioInput, *, rate: int | None = None, method: str | Detector = "floor", channel: int | None = None
) -> pd.DataFrame:
    """Box every syllable in files, folders, or an array with its `rate`: `file,start_s,end_s,low_hz,high_hz`."""
    detector = get_detector(method)
    reader = Reader(lambda clip: own_boxes(detector, clip), detector.margin_s, rate, channel)
    return reader.tabulate(audio, lambda parts, _: box_table(parts), "Segmenting")
