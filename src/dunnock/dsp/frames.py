"""Frames on a grid that counts from the recording's first sample.

Frame number k is centred on k × hop_s seconds, at every sample rate and in every chunk.
"""

import numpy as np

from dunnock.arrays import Boxes, Floats, Ints, ragged_ranges
from dunnock.audio.clip import Clip
from dunnock.jit import jit

_ROUNDING = 1e-6  # of a hop; a time that is on the grid must not slip off it


def first_frame_from(times_s: Floats | float, hop_s: float) -> Ints:
    """Give the number of the first frame centred at or after each time."""
    return np.asarray(np.ceil(np.divide(times_s, hop_s) - _ROUNDING), dtype=np.int64)


def clip_frames(clip: Clip, hop_s: float) -> Ints:
    """Give the numbers of the frames centred inside the clip."""
    return np.arange(int(first_frame_from(clip.start_s, hop_s)), int(first_frame_from(clip.end_s, hop_s)))


def box_frames(boxes: Boxes, hop_s: float) -> tuple[Ints, Ints]:
    """Give the numbers of the frames centred in each box, and bounds: box i has `numbers[bounds[i]:bounds[i + 1]]`.

    A box that falls between two frames gets the nearer one.
    """
    first = first_frame_from(boxes[:, 0], hop_s)
    counts = first_frame_from(boxes[:, 1], hop_s) - first
    first = np.where(counts > 0, first, np.rint(boxes[:, :2].mean(axis=1) / hop_s).astype(np.int64))
    counts = np.maximum(counts, 1)
    bounds = np.concatenate([[0], np.cumsum(counts)])
    return ragged_ranges(first, counts), bounds


def frame_starts(clip: Clip, numbers: Ints, hop_s: float, length: int) -> Ints:
    """Find where in `clip.samples` these frames of `length` samples start, which may be beyond either end."""
    return np.asarray(np.rint(numbers * (hop_s * clip.rate)).astype(np.int64) - length // 2 - clip.offset)


def hann(length: int) -> Floats:
    """Give the periodic Hann window."""
    return np.hanning(length + 1)[:-1].astype(np.float32)


@jit
def cut_frame(samples: Floats, start: int, window: Floats, frame: Floats) -> None:
    """Fill `frame[:len(window)]` with the samples from `start`, less their mean and windowed; zero beyond the ends."""
    length = len(window)
    first = min(max(-start, 0), length)
    stop = max(min(len(samples) - start, length), first)
    for i in range(first):
        frame[i] = 0
    for i in range(stop, length):
        frame[i] = 0
    if stop == first:
        return
    inside, taper, filled = samples[start + first : start + stop], window[first:stop], frame[first:stop]
    # The mean of a constant is taken exactly, so that silence with an offset is still silence.
    origin, total = inside[0], np.float32(0)
    for i in range(len(inside)):
        total += inside[i] - origin
    mean = origin + total / np.float32(len(inside))
    for i in range(len(inside)):
        filled[i] = (inside[i] - mean) * taper[i]
