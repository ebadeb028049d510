"""The interface of a detector."""

from collections.abc import Iterable
from types import NoneType
from typing import Protocol, Self, get_args, get_type_hints, runtime_checkable

from dunnock.arrays import Boxes
from dunnock.audio.clip import Clip
from dunnock.errors import UsageError

NO_SETTING = {"setting": False}
"""Metadata that marks a stage's field as one that `--set` may not change."""


class Detector(Protocol):
    """A frozen dataclass of settings. Its fields go into the model file."""

    @property
    def margin_s(self) -> float:
        """Give the context needed on each side of a chunk, the longest syllable included."""

    @property
    def step_s(self) -> float:
        """Give the shortest chunk that yields the same boxes as a whole one. It divides CHUNK_S."""

    def detect(self, clip: Clip) -> Boxes:
        """Find every box in the clip, margins included, in order of start. Gain and DC offset make no difference."""


@runtime_checkable
class Fittable(Protocol):
    """A detector that learns from the user's own boundaries."""

    def fitted(self, annotated: Iterable[tuple[Clip, Boxes]], *, fully_annotated: bool) -> Self:
        """Return a copy that is tuned to chunks and their true boxes, whose frequencies may be NaN."""


def all_boxes(detector: Detector, clip: Clip) -> Boxes:
    """Give `detector.detect(clip)`, which is computed once for each chunk and then cached."""
    # The key is the id, since a user's detector need not be hashable. Caching the detector keeps its id from reuse.
    _, boxes = clip.shared(("boxes", id(detector)), lambda: (detector, detector.detect(clip)))
    return boxes.copy()


def own_boxes(detector: Detector, clip: Clip) -> Boxes:
    """Give the boxes that start in the chunk's core, and so belong to no other chunk."""
    boxes = all_boxes(detector, clip)
    return boxes[clip.owns(boxes[:, 0])]


def check_ranges(stage: object, **ranges: tuple[float, float]) -> None:
    """Refuse a stage with a setting outside its (lowest, highest). None passes if the field's type allows it."""
    for name, (low, high) in ranges.items():
        value = getattr(stage, name)
        if value is None and NoneType in get_args(get_type_hints(type(stage).__init__)[name]):
            continue
        if value is None or not low <= value <= high:
            raise UsageError(f"expected {name} from {low:g} to {high:g}, got {value}")
