"""Dunnock's own detector: a small network that boxes birdlike sounds above the noise floor."""

from dataclasses import dataclass, field

import numpy as np

from dunnock.arrays import Boxes, Floats
from dunnock.audio.clip import Clip
from dunnock.detect.voting import elect_boxes
from dunnock.dsp.foreground import MARGIN_S, Foreground
from dunnock.dsp.network import Network, shipped
from dunnock.errors import UsageError
from dunnock.jit import jit

# Levels for trimming boxes, in the natural logarithm of the power over the floor.
_RANGE = 5.5  # a syllable reaches 24 dB below its peak
_NOISE = 2.0  # what noise alone reaches now and then
_LEAST_RANGE = 2.5


@dataclass(frozen=True)
class FloorDetector:
    """A detector of birdlike sounds above each band's own noise floor. It needs no training.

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
        if not 0 < self.threshold < 1:
            raise UsageError(f"expected a threshold between 0 and 1, got {self.threshold}")
        if not 0 <= self.join_s < self.longest_s:
            raise UsageError(f"expected join_s from 0 to below longest_s, which is {self.longest_s}; got {self.join_s}")

    def detect(self, clip: Clip) -> Boxes:
        images, layout = self.foreground.images(clip), self.foreground.layout
        (cells,) = self.network.run(above=images.above)
        if cells.ndim != 3 or cells.shape[2] != 6 or not (np.abs(cells) < 1e9).all():
            raise UsageError("the detector's network does not give boxes")
        found = trim_boxes(elect_boxes(cells, self.threshold), images.above)
        found = found[np.argsort(found[:, 0], kind="stable")]
        found = join_boxes(found, self.join_s / layout.hop_s, self.longest_s / layout.hop_s)
        found = trim_boxes(found, images.above)
        # The network learned from boxes with sharp ends, while a real syllable fades in and out.
        times_s = images.start_s + (found[:, :2] + np.array([-0.5, 0.5])) * layout.hop_s
        times_s = np.round(times_s, 4).clip(clip.start_s, clip.end_s)
        boxes = np.hstack([times_s, layout.hz(found[:, 2:]).clip(0, clip.rate / 2)])
        boxes = boxes[np.argsort(boxes[:, 0], kind="stable")]
        return np.asarray(boxes[(boxes[:, 1] > boxes[:, 0]) & (boxes[:, 3] > boxes[:, 2])])


@jit
def trim_boxes(boxes: Floats, above: Floats) -> Floats:
    """Cut off the frames at either end of a box in which its bands are quiet. Boxes are in frames and bands."""
    trimmed = boxes.copy()
    frames, bands = above.shape
    levels = np.empty(frames)
    for number in range(len(boxes)):
        box = trimmed[number]  # Numba drops writes to the rows that iteration yields.
        first, last = max(0, int(box[0])), min(frames - 1, int(box[1]) + 1)
        peak = 0.0
        for frame in range(first, last + 1):
            levels[frame] = 0.0
            for band in range(max(0, int(box[2])), min(bands, int(box[3]) + 2)):
                levels[frame] = max(levels[frame], above[frame, band])
            peak = max(peak, levels[frame])
        quiet = max(peak - _RANGE, min(_NOISE, peak - _LEAST_RANGE))
        while first < last and levels[first] < quiet:
            first += 1
        while first < last and levels[last] < quiet:
            last -= 1
        box[0], box[1] = max(box[0], first - 0.5), min(box[1], last + 0.5)
    return trimmed


@jit
def join_boxes(boxes: Floats, gap: float, longest: float) -> Floats:
    """Join each box, in order of start, to an earlier one that it continues within `gap` or merely repeats."""
    joined = boxes.copy()
    count = 0
    for box in boxes:
        earlier = count - 1
        while earlier >= 0 and box[1] - joined[earlier, 0] <= longest:
            other = joined[earlier]
            if _belong_together(other, box, gap):
                other[1], other[2], other[3] = max(box[1], other[1]), min(box[2], other[2]), max(box[3], other[3])
                break
            earlier -= 1
        else:
            for edge in range(4):  # Assigning a whole row would take seconds longer to compile.
                joined[count, edge] = box[edge]
            count += 1
    return joined[:count]


@jit
def _belong_together(first: Floats, second: Floats, gap: float) -> bool:
    shared_bands = min(first[3], second[3]) - max(first[2], second[2])
    shared_frames = min(first[1], second[1]) - second[0]
    heights = first[3] - first[2], second[3] - second[2]
    narrower, wider = min(heights), max(heights)
    continues = shared_frames > -gap and shared_bands > (wider + narrower - shared_bands) / 2
    overlaps_shorter = shared_frames > min(first[1] - first[0], second[1] - second[0]) / 2
    coincides = shared_frames > 0.6 * (max(first[1], second[1]) - first[0])
    shares_band = shared_bands > (0.2 if coincides else 0.6) * narrower
    alike_in_height = wider < 3 * narrower + 3  # A whistle inside a far broader box is more likely another bird.
    return bool(continues or (overlaps_shorter and shares_band and alike_in_height))
