"""Jančovič and Köküer's sine-distance: how unlike a pure tone the spectrum is around each of its peaks.

Maps have shape (bins, frames), so that the inner loops run along time, in vector registers.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from dunnock.arrays import Bools, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.jit import jit

PAPER_RATE = 44_100
SHAPE_REACH = 3  # the paper's M
MEDIAN_FRAMES = 15
MEDIAN_BINS = 3
FAR = 1.0  # the distance of a point with no peak beside it, and the cap on all others

_CONTEXT = MEDIAN_FRAMES // 2
_TILE = 512  # frames handled at once, context included; they stay in the processor's cache
_CALIBRATION_FRAMES = 2**17


@dataclass(frozen=True)
class Framing:
    """Half-overlapping Hamming frames, zero-padded to twice their length. Frame i starts at sample i × hop."""

    rate: int
    hop: int

    @property
    def bin_hz(self) -> float:
        return self.rate / (4 * self.hop)

    @property
    def bins(self) -> int:
        """Count the bins. At high sample rates, those above the paper's top frequency are left out."""
        return min(2 * self.hop, round(PAPER_RATE / 2 / self.bin_hz)) + 1

    def frames_in(self, clip: Clip) -> range:
        first = -(-clip.offset // self.hop)
        return range(first, max(first, (clip.offset + len(clip.samples)) // self.hop - 1))

    def centre_s(self, frames: Ints) -> Floats:
        return np.asarray((frames + 1) * self.hop / self.rate)

    @cached_property
    def _basis(self) -> Floats:
        """Build the windowed DFT matrix about the frame's centre, where symmetry halves its cost."""
        phase = np.outer(np.arange(self.bins), np.arange(self.hop) + 0.5) * np.pi / (2 * self.hop)
        return np.asarray(np.stack([np.cos(phase), np.sin(phase)]) * np.hamming(2 * self.hop)[self.hop :], np.float32)

    def magnitude(self, clip: Clip, first: int, count: int) -> Floats:
        """Compute the spectra of `count` frames from `first`, less their common DC offset; zero outside the clip."""
        present = self.frames_in(clip)
        start, stop = max(first, present.start), min(first + count, present.stop)
        samples = clip.samples[start * self.hop - clip.offset : (stop + 1) * self.hop - clip.offset]
        folded = np.zeros((2, self.hop, count), np.float32)
        _fold(np.ascontiguousarray(samples, np.float32), start - first, folded)
        parts = self._basis @ folded
        return _modulus(parts[0], parts[1])

    def distance(self, magnitude: Floats) -> Floats:
        """Compute the sine-distance at each spectral peak, and give it also to the bin on either side.

        Computed at every bin, a pure tone would score about 0.34 beside its peak, and the median would erase it.
        """
        window_spectrum = np.abs(self._basis[0, : SHAPE_REACH + 1].sum(axis=1))
        return _sine_distance(magnitude, window_spectrum / window_spectrum[0])


@lru_cache
def framing_for(rate: int, frame: int) -> Framing:
    """Choose frames that last as long as `frame` samples do at the paper's rate."""
    return Framing(rate, max(SHAPE_REACH + 1, round(frame / 2 * rate / PAPER_RATE)))


class Tile(NamedTuple):
    """The maps of consecutive frames. Only the columns `own` are final; the rest are the median filter's context."""

    first: int
    own: slice
    magnitude: Floats
    distance: Floats
    mask: Bools


def tiles(clip: Clip, framing: Framing, threshold: float) -> Iterator[Tile]:
    """Yield a clip's maps in tiles. These lie on the recording's own grid, so chunking cannot change the rounding."""
    frames = framing.frames_in(clip)
    if not frames:
        return
    step = _TILE - 2 * _CONTEXT
    for start in range(frames.start // step * step, frames.stop, step):
        first = start - _CONTEXT
        magnitude = framing.magnitude(clip, first, _TILE)
        distance = framing.distance(magnitude)
        own = slice(max(start, frames.start) - first, min(start + step, frames.stop) - first)
        yield Tile(first, own, magnitude, distance, median_below(distance, threshold))


@lru_cache
def threshold_accepting(framing: Framing, share: float) -> float:
    """Find the threshold at which this share of white-noise frames is tonal. It depends on the number of bins."""
    count = 8 * _TILE
    rng = np.random.default_rng(0)
    clips = (
        Clip(rng.standard_normal((count + 1) * framing.hop, np.float32), framing.rate)
        for _ in range(_CALIBRATION_FRAMES // count)
    )
    distances = [framing.distance(framing.magnitude(clip, 0, count)) for clip in clips]
    low, high = 0.0, FAR
    for _ in range(11):
        middle = (low + high) / 2
        accepted = np.mean([median_below(distance, middle).any(axis=0).mean() for distance in distances])
        low, high = (middle, high) if accepted < share else (low, middle)
    return (low + high) / 2


@jit
def _fold(samples: Floats, first_column: int, folded: Floats) -> None:
    """Write each frame's even and odd parts."""
    hop = folded.shape[1]
    count = len(samples) // hop - 1
    total = 0.0
    for index in range(len(samples)):
        total += samples[index]
    offset = np.float32(total / len(samples))
    halves = samples.reshape(count + 1, hop)
    for lag in range(hop):
        before, after = halves[:, hop - 1 - lag], halves[1:, lag]
        even, odd = folded[0, lag, first_column:], folded[1, lag, first_column:]
        for frame in range(count):
            even[frame] = (after[frame] - offset) + (before[frame] - offset)
            odd[frame] = after[frame] - before[frame]


@jit
def _modulus(real: Floats, imaginary: Floats) -> Floats:
    modulus = np.empty_like(real)
    for k in range(len(real)):
        for frame in range(real.shape[1]):
            modulus[k, frame] = np.sqrt(real[k, frame] ** 2 + imaginary[k, frame] ** 2)
    return modulus


@jit
def _sine_distance(magnitude: Floats, lobe: Floats) -> Floats:
    bins, count = magnitude.shape
    far, terms = np.float32(FAR), np.float32(2 * SHAPE_REACH + 1)
    one, two, three = lobe[1], lobe[2], lobe[3]
    at_peaks = np.full((bins + 2, count), far)
    for k in range(SHAPE_REACH, bins - SHAPE_REACH):
        around, row = magnitude[k - SHAPE_REACH : k + SHAPE_REACH + 1], at_peaks[k + 1]
        for frame in range(count):
            below, top, above = around[2, frame], around[3, frame], around[4, frame]
            squares = (
                (below - top * one) ** 2
                + (above - top * one) ** 2
                + (around[1, frame] - top * two) ** 2
                + (around[5, frame] - top * two) ** 2
                + (around[0, frame] - top * three) ** 2
                + (around[6, frame] - top * three) ** 2
            )
            value = np.sqrt(squares / terms) / top
            row[frame] = value if (top > below) & (top >= above) & (value < far) else far
    distance = np.empty_like(magnitude)
    for k in range(bins):
        lower, middle, upper, row = at_peaks[k], at_peaks[k + 1], at_peaks[k + 2], distance[k]
        for frame in range(count):
            row[frame] = min(lower[frame], middle[frame], upper[frame])
    return distance


@jit
def median_below(distance: Floats, threshold: float) -> Bools:
    """Find where the median-filtered distance is below the threshold. A median of 45 is below when 23 values are."""
    bins, count = distance.shape
    limit = np.float32(threshold)
    near = np.zeros((bins + MEDIAN_BINS - 1, count), np.uint8)
    for k in range(bins):
        row, values = near[k + 1], distance[k]
        for frame in range(count):
            row[frame] = values[frame] < limit
    mask = np.empty((bins, count), np.bool_)
    across = np.zeros(count + 2 * _CONTEXT, np.uint8)
    inner = across[_CONTEXT:]
    majority = np.uint8(MEDIAN_FRAMES * MEDIAN_BINS // 2)
    for k in range(bins):
        lower, middle, upper, tonal = near[k], near[k + 1], near[k + 2], mask[k]
        for frame in range(count):
            inner[frame] = lower[frame] + middle[frame] + upper[frame]
        for frame in range(count):
            votes = np.uint8(0)
            for lag in range(MEDIAN_FRAMES):
                votes = np.uint8(votes + across[frame + lag])
            tonal[frame] = votes > majority
    return mask
