"""From the tonal mask to sinusoids: one for each run of tonal bins in a frame."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dunnock.arrays import Bools, Floats, Ints
from dunnock.detect.sine_distance import Analysis, Tile
from dunnock.jit import jit


class Components(NamedTuple):
    """In order of frame, then of frequency. `level` is the natural logarithm of the magnitude."""

    frame: Ints
    hz: Floats
    level: Floats


def find_components(tiles: Iterable[Tile], analysis: Analysis) -> Components:
    rows = [_peaks(tile.mask, tile.magnitude, tile.first, tile.own.start, tile.own.stop) for tile in tiles]
    frame, peak_bin, *magnitudes = np.concatenate([np.empty((0, 5)), *rows]).T
    below, top, above = np.log(np.maximum(magnitudes, np.finfo(np.float32).tiny))
    # A parabola through three log magnitudes puts a clean tone within a few hertz, where bins are hundreds apart.
    bend = np.maximum(2 * top - below - above, 1e-6)
    shift = np.clip((above - below) / (2 * bend), -0.5, 0.5)
    return Components(frame.astype(np.int64), (peak_bin + shift) * analysis.bin_hz, top)


@jit
def _peaks(mask: Bools, magnitude: Floats, first: int, start: int, stop: int) -> Floats:
    """Rows of frame, bin and the three magnitudes around it, for the strongest bin of each run."""
    bins, count = mask.shape
    points = np.zeros(count, np.uint8)
    for k in range(1, bins - 1):
        for frame in range(count):
            points[frame] += mask[k, frame]
    rows = np.empty((int(points.sum()), 5))
    found = 0
    for frame in range(start, stop):
        left, k = int(points[frame]), 1
        while left:
            while not mask[k, frame]:
                k += 1
            best = k
            while left and mask[k, frame]:
                best = k if magnitude[k, frame] > magnitude[best, frame] else best
                left, k = left - 1, k + 1
            if magnitude[best, frame] > 0:
                rows[found, 0], rows[found, 1] = first + frame, best
                for side in range(3):
                    rows[found, 2 + side] = magnitude[best - 1 + side, frame]
                found += 1
    return rows[:found]
