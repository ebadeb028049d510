"""The fitted detector's features: each frame's levels against the noise and the loudest sound nearby."""

import numpy as np

from dunnock.arrays import Floats, Ints
from dunnock.detect.fitted.levels import Levels

INSET = 2
"""Frames that the network learns to leave off each end of a syllable, so that two which touch still have a gap."""

_LAGS = np.array([-24, -14, -8, -4, -2, 0, 2, 4, 8, 14, 24])  # the frames around its own that the network sees
_SPAN = 64  # frames; the loudest of each such span nearby says whether the bird is in song
_SPAN_LAGS = np.array([-240, -176, -112, -48, 48, 112, 176, 240])
_OVER_FLOOR_DB = 9.0
_UNDER_PEAK_DB = 35.0
_UNIT_DB = 20.0  # inputs are in these steps, which keeps them near 1


def input_width(bands: int) -> int:
    return len(_LAGS) * (bands + 2) + 2 * len(_SPAN_LAGS) + bands


class Frames:
    """A row of `values` per frame: each band over its floor, then all bands over the floor and under the peak."""

    def __init__(self, levels: Levels) -> None:
        count, bands = levels.power.shape
        ratios = np.empty((count, bands + 2), np.float32)
        over_floor = levels.power / levels.floor[levels.step]
        ratios[:, :bands] = over_floor + 1
        ratios[:, bands] = np.einsum("fb->f", over_floor) / bands + 1
        ratios[:, bands + 1] = np.einsum("fb->f", levels.power) / bands / levels.peak[levels.step] + 1e-5
        self.values = _in_units(ratios)
        self._loudest = np.column_stack([_loudest_nearby(column) for column in self.values[:, -2:].T])
        noise_shapes = _in_units(levels.floor)
        self._noise_shapes, self._step = noise_shapes - noise_shapes.mean(axis=1, keepdims=True), levels.step

    def in_context(self, rows: Ints) -> Floats:
        """Build the network's input for these frames: their neighbours, the song around them and the noise spectrum."""
        near, far = _lagged(self.values, rows, _LAGS), _lagged(self._loudest, rows, _SPAN_LAGS)
        return np.hstack([near, far, self._noise_shapes[self._step[rows]]])

    def over_thresholds_db(self) -> Floats:
        """Score each frame by fixed thresholds, positive for a sound. A detector that is not fitted uses this."""
        over_floor_db, over_peak_db = (self.values[:, -2:] * _UNIT_DB).T.astype(np.float64)
        return np.asarray(np.minimum(over_floor_db - _OVER_FLOOR_DB, over_peak_db + _UNDER_PEAK_DB))


def _lagged(table: Floats, rows: Ints, lags: Ints) -> Floats:
    """Gather, for each of `rows`, the table's rows at these distances from it, side by side."""
    return table.take(rows[:, None] + lags, axis=0, mode="clip").reshape(len(rows), len(lags) * table.shape[1])


def _in_units(power: Floats) -> Floats:
    return np.asarray(np.log10(power) * np.float32(10 / _UNIT_DB))


def _loudest_nearby(level: Floats) -> Floats:
    """Compute the running maximum of a level over _SPAN frames, by doubling. Smoothing first removes clicks."""
    loudest = np.convolve(np.pad(level, _SPAN // 2 + 3, "edge"), np.full(8, 1 / 8, np.float32), "valid")
    for shift in 2 ** np.arange(_SPAN.bit_length() - 1):
        loudest = np.maximum(loudest[:-shift], loudest[shift:])
    return loudest
