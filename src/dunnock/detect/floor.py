"""Dunnock's own detector: a small network that boxes whatever birdlike rises above the noise floor."""

from dataclasses import dataclass, field

import numpy as np

from dunnock.arrays import Boxes
from dunnock.audio.clip import Clip
from dunnock.detect.tidying import join_boxes, trim_boxes
from dunnock.detect.voting import elect_boxes
from dunnock.dsp.foreground import MARGIN_S, Foreground
from dunnock.dsp.network import Network, shipped
from dunnock.errors import UsageError


@dataclass(frozen=True)
class FloorDetector:
    """Boxes whatever birdlike rises above each band's own noise floor. It needs no training.

    Args:
        threshold: How sure the network must be. A lower one finds fainter birds, and more rain.
        join_s: Boxes in one band with less than this between them become one.
        longest_s: Boxes are not joined beyond this length.
        foreground: The image that the network sees.
        network: Its weights.

    Example:
        >>> FloorDetector(threshold=0.3).detect(read_clip("dawn.wav"))  # start_s, end_s, low_hz, high_hz
    """

    threshold: float = 0.45
    join_s: float = 0.02
    longest_s: float = 2.0
    foreground: Foreground = field(default_factory=Foreground)
    network: Network = field(default_factory=lambda: shipped("detector"))

    margin_s = MARGIN_S
    step_s = 2.0

    def __post_init__(self) -> None:
        if not (0 < self.threshold < 1 and 0 <= self.join_s < self.longest_s):
            raise UsageError(f"expected a threshold between 0 and 1 and join_s below longest_s, got {self.threshold}")

    def detect(self, clip: Clip) -> Boxes:
        images, layout = self.foreground.images(clip), self.foreground.layout
        (cells,) = self.network.run(above=images.above)
        if cells.ndim != 3 or cells.shape[2] != 6 or not (np.abs(cells) < 1e9).all():
            raise UsageError("the detector's network does not give boxes")
        found = trim_boxes(elect_boxes(cells, self.threshold), images.above)
        found = found[np.argsort(found[:, 0], kind="stable")]
        found = join_boxes(found, self.join_s / layout.hop_s, self.longest_s / layout.hop_s)
        found = trim_boxes(found, images.above)
        # The truth that it learned from has sharp ends, while a syllable fades in and out.
        times_s = images.start_s + (found[:, :2] + np.array([-0.5, 0.5])) * layout.hop_s
        times_s = np.round(times_s, 4).clip(clip.start_s, clip.end_s)
        boxes = np.hstack([times_s, layout.hz(found[:, 2:]).clip(0, clip.rate / 2)])
        boxes = boxes[np.argsort(boxes[:, 0], kind="stable")]
        return np.asarray(boxes[(boxes[:, 1] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 2])])
