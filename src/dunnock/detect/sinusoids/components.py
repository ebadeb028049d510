"""The sinusoids in a tonal mask: one for each run of tonal bins in a frame."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dunnock.arrays import Bools, Floats, Ints
from dunnock.detect.sinusoids.sine_distance import SHAPE_REACH, Framing, Tile, median_below
from dunnock.jit import jit


class Components(NamedTuple):
    """Sinusoids in order of frame, then of frequency. `level` is the natural logarithm of the magnitude.

    Those that are not `sure` pass only the lenient threshold: they may describe a box, but cannot make one.
    """

    frame: Ints
    hz: Floats
    level: Floats
    sure: Bools


def find_components(
    tiles: Iterable[Tile], framing: Framing, lenient_threshold: float, codec_hz: float | None, interpolate: bool
) -> Components:
    rows: list[Floats] = [np.empty((0, 6))]
    codec_bin = framing.bins if codec_hz is None else round(codec_hz / framing.bin_hz)
    for first, own, magnitude, distance, mask in tiles:
        lenient = median_below(distance, lenient_threshold)
        rows.append(_peaks(lenient, mask, magnitude, first, own.start, own.stop, codec_bin))
    frame, peak_bin, sure, *magnitudes = np.concatenate(rows).T
    below, top, above = np.log(np.maximum(magnitudes, np.finfo(np.float32).tiny))
    # A parabola through three log magnitudes puts a clean tone within a few hertz, where bins are hundreds apart.
    bend = np.maximum(2 * top - below - above, 1e-6)
    shift = np.clip((above - below) / (2 * bend), -0.5, 0.5) * interpolate
    return Components(frame.astype(np.int64), (peak_bin + shift) * framing.bin_hz, top, sure > 0)


@jit
def _peaks(
    mask: Bools, sure_mask: Bools, magnitude: Floats, first: int, start: int, stop: int, codec_bin: int
) -> Floats:
    """Find the strongest bin of each run, as a row of frame, bin, `sure` and the three magnitudes around it."""
    bins, count = mask.shape
    points = np.zeros(count, np.uint8)
    for k in range(1, bins - 1):
        for frame in range(count):
            points[frame] += mask[k, frame]
    rows = np.empty((int(points.sum()), 6))
    found = 0
    for frame in range(start, stop):
        remaining, k = int(points[frame]), 1
        while remaining:
            while not mask[k, frame]:
                k += 1
            best, sure = k, False
            while remaining and mask[k, frame]:
                best = k if magnitude[k, frame] > magnitude[best, frame] else best
                sure |= sure_mask[k, frame]
                remaining, k = remaining - 1, k + 1
            if sure and best > codec_bin:
                sure = bool(magnitude[best, frame] >= magnitude[SHAPE_REACH:, frame].max())
            if magnitude[best, frame] > 0:
                rows[found, 0], rows[found, 1], rows[found, 2] = first + frame, best, sure
                for side in range(3):
                    rows[found, 3 + side] = magnitude[best - 1 + side, frame]
                found += 1
    return rows[:found]
