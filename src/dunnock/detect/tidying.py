"""Fitting the network's boxes to the sound, and joining those of one syllable. Boxes are in frames and bands."""

import numpy as np

from dunnock.arrays import Floats
from dunnock.jit import jit

# In the natural logarithm of the power over the floor.
_RANGE = 5.5  # a syllable reaches 24 dB below its peak
_NOISE = 2.0  # what noise alone reaches now and then
_LEAST_RANGE = 2.5


@jit
def trim_boxes(boxes: Floats, above: Floats) -> Floats:
    """Cut off the frames at either end of a box in which its bands are quiet."""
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
    narrower, wider = min(first[3] - first[2], second[3] - second[2]), max(first[3] - first[2], second[3] - second[2])
    continues = shared_frames > -gap and shared_bands > (wider + narrower - shared_bands) / 2
    at_once = shared_frames > min(first[1] - first[0], second[1] - second[0]) / 2
    together = shared_frames > 0.6 * (max(first[1], second[1]) - first[0])
    # A whistle inside a far broader box is more likely another bird.
    return bool(
        continues or (at_once and shared_bands > (0.2 if together else 0.6) * narrower and wider < 3 * narrower + 3)
    )
