"""The interface of a description, which turns boxes into features."""

from typing import NamedTuple, Protocol, Self, runtime_checkable

import numpy as np

from dunnock.arrays import Boxes, Floats, Ints, ragged_ranges
from dunnock.audio.clip import Clip
from dunnock.backbones import get_backbone
from dunnock.backbones.base import Backbone
from dunnock.describe.windows import WindowOutputs
from dunnock.detect.base import Detector


class Described(NamedTuple):
    """Features as finite float32 rows, and in `owner`, in ascending order, the box that each row belongs to.

    Most descriptions give one row per box. Those for GMMs give one per frame, and none for a box with nothing to score.
    """

    values: Floats
    owner: Ints
    prominence: Floats | None = None
    """How much each box should count beside the others of its recording; all alike if None."""
    windows: WindowOutputs | None = None
    """The backbone's outputs for each row's window, if the description uses a backbone."""

    def take(self, boxes: Ints) -> "Described":
        """Select the rows of these boxes, which may repeat, and number the boxes anew."""
        first = np.searchsorted(self.owner, boxes)
        counts = np.searchsorted(self.owner, boxes, side="right") - first
        owner = np.repeat(np.arange(len(boxes)), counts)
        rows = ragged_ranges(first, counts)
        prominence = None if self.prominence is None else self.prominence[boxes]
        return Described(self.values[rows], owner, prominence, self.windows and self.windows.take(rows))


class Description(Protocol):
    """A frozen dataclass of settings. Its fields go into the model file."""

    @property
    def margin_s(self) -> float:
        """Give the context needed on each side of a chunk."""

    @property
    def band_hz(self) -> tuple[float, float]:
        """Give the range of frequencies that it analyses."""

    def __hash__(self) -> int: ...

    def for_rate(self, rate: int) -> Self:
        """Return a copy for training audio of this sample rate, so that higher rates are later described alike."""

    def describe(self, clip: Clip, boxes: Boxes) -> Described:
        """Describe boxes of any length, or none. A user's boxes may have NaN frequencies."""


@runtime_checkable
class FollowsDetector(Protocol):
    """A description that is made from what its detector finds, and so must have the recipe's."""

    def for_detector(self, detector: Detector) -> Description: ...


@runtime_checkable
class Rounded(Protocol):
    """A description that can round its values to a byte each, so that a survey keeps them small and exact."""

    @property
    def steps(self) -> Floats | None:
        """Give the float32 rounding step of each column, or None if this description does not round."""


@runtime_checkable
class OnBackbone(Protocol):
    """A description whose weights are not in the model file."""

    @property
    def backbone(self) -> str:
        """Give the backbone's name."""


def backbone_of(description: Description) -> Backbone | None:
    return get_backbone(description.backbone) if isinstance(description, OnBackbone) else None


def rounding_steps(description: Description) -> Floats | None:
    return description.steps if isinstance(description, Rounded) else None


def rounded(values: Floats, steps: Floats) -> Floats:
    return np.asarray(np.rint(values / steps).clip(-127, 127) * steps, np.float32)
