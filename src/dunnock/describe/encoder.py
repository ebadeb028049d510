"""Dunnock's own encoder: a syllable and the song around it as 768 numbers, learned from invented birds."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from dunnock.arrays import Boxes, Floats, Ints, unit
from dunnock.audio.clip import Clip
from dunnock.describe.base import Described, rounded
from dunnock.describe.outline import OUTLINE_SIZE, outline
from dunnock.detect.base import check_ranges
from dunnock.dsp.bands import BLOCK
from dunnock.dsp.foreground import MARGIN_S, Foreground
from dunnock.dsp.network import Network, shipped
from dunnock.errors import UsageError
from dunnock.jit import jit

_SIZE = 768
_LONGEST_FRAMES = 360  # A longer box is described from its first part, whose context lies within the margin.
_REACH_FRAMES = 320  # what the gates and the convolutions below them can see on either side of a box's middle


@dataclass(frozen=True)
class EncoderDescription:
    """Embeddings of length 1, whose dot product says how alike two sounds are. `with_outline` adds pitch and rhythm.

    With a `step`, each value is rounded to a multiple of it.
    """

    foreground: Foreground = field(default_factory=Foreground)
    network: Network = field(default_factory=lambda: shipped("encoder"))
    with_outline: bool = False
    step: float = 0.0

    margin_s = MARGIN_S

    def __post_init__(self) -> None:
        check_ranges(self, step=(0, 0.1))

    @property
    def band_hz(self) -> tuple[float, float]:
        return self.foreground.layout.low_hz, self.foreground.layout.high_hz

    @property
    def size(self) -> int:
        return _SIZE + OUTLINE_SIZE * self.with_outline

    @property
    def steps(self) -> Floats | None:
        return np.full(self.size, self.step, np.float32) if self.step else None

    def for_rate(self, rate: int) -> Self:
        """Return this description unchanged, since pre-training included low sample rates."""
        return self

    def describe(self, clip: Clip, boxes: Boxes) -> Described:
        images = self.foreground.images(clip)
        image_boxes = self.foreground.to_image(images, boxes).astype(np.float32)
        image_boxes[:, 1] = np.minimum(image_boxes[:, 1], image_boxes[:, 0] + _LONGEST_FRAMES)
        middles = image_boxes[:, :2].mean(axis=1)
        order = np.argsort(middles, kind="stable")
        # The network runs once over each stretch that has boxes, and not at all over the quiet between.
        parts = []
        breaks = np.flatnonzero(np.diff(middles[order]) > 2 * _REACH_FRAMES) + 1
        for stretch in np.split(order, breaks):
            earliest, latest = middles[stretch[[0, -1]]] if len(stretch) else (0, -_REACH_FRAMES)
            first = max(0, int(earliest - _REACH_FRAMES) // BLOCK * BLOCK)
            stop = (int(latest + _REACH_FRAMES) // BLOCK + 1) * BLOCK
            within_stretch = image_boxes[stretch] - np.array([first, first, 0, 0], np.float32)
            parts.append(self._embed(images.loudest[first:stop], within_stretch))
        values = np.concatenate(parts)[np.argsort(order)]
        if self.with_outline:
            values = unit(np.hstack([values, outline(images.loudest, image_boxes)]))
        if self.steps is not None:
            values = rounded(values, self.steps)
        return Described(values, np.arange(len(boxes)), self.foreground.prominence(clip, boxes))

    def _embed(self, image: Floats, boxes: Floats) -> Floats:
        cells, place, gate = self.network.run(
            loudest=image, boxes=boxes if len(boxes) else np.zeros((1, 4), np.float32)
        )
        if gate.shape != (*place.shape, cells.shape[1]) or not 0 <= place.min() <= place.max() < len(cells):
            raise UsageError("the encoder's outputs do not fit each other")
        return unit(_gated_maxima(cells, place, gate)[: len(boxes)])


@jit
def _gated_maxima(cells: Floats, place: Ints, gate: Floats) -> Floats:
    """Pool the cells near each box: the maximum of each value times its gate, in each zone of bands."""
    zones, size = cells.shape[1:]
    pooled = np.zeros((len(place), zones * size), np.float32)
    for box in range(len(place)):
        for zone in range(zones):
            best = pooled[box, zone * size : (zone + 1) * size]
            for step in range(place.shape[1]):
                values, share = cells[place[box, step], zone], gate[box, step, zone]
                for i in range(size):
                    gated = share * values[i]
                    best[i] = gated if gated > best[i] else best[i]
    return pooled
