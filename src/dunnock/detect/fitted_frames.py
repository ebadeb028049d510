"""What the fitted segmenter knows about each frame: levels against the noise and the loudest sound nearby."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dunnock.arrays import Floats, Ints
from dunnock.detect.fitted_levels import Levels

LAGS = np.array([-24, -14, -8, -4, -2, 0, 2, 4, 8, 14, 24])
"""The frames around its own that the network sees."""
INSET = 2
"""Frames that the network learns to leave off each end of a syllable, so that two which touch still have a gap."""

_OVER_FLOOR_DB = 9.0
_UNDER_PEAK_DB = 35.0
_UNIT_DB = 20.0  # inputs are in these steps, which keeps them near 1


@dataclass(frozen=True, eq=False)
class Frames:
    """`values` has a row per frame: each band over its floor, then all bands over the floor and under the peak."""

    values: Floats

    @classmethod
    def of(cls, levels: Levels) -> Self:
        count, bands = levels.power.shape
        ratios = np.empty((count, bands + 2), np.float32)
        over_floor = levels.power / levels.floor[levels.step]
        ratios[:, :bands] = over_floor + 1
        ratios[:, bands] = np.einsum("fb->f", over_floor) / bands + 1
        ratios[:, bands + 1] = np.einsum("fb->f", levels.power) / bands / levels.peak[levels.step] + 1e-5
        return cls(np.log10(ratios) * np.float32(10 / _UNIT_DB))

    def in_context(self, rows: Ints) -> Floats:
        """The network's input for these frames."""
        around = self.values.take(rows[:, None] + LAGS, axis=0, mode="clip")
        return around.reshape(len(rows), len(LAGS) * self.values.shape[1])

    def loudness(self) -> Floats:
        """Positive where plain thresholds hear a sound: the verdict when there is nothing to learn from."""
        return np.asarray(np.minimum(*(self.values[:, -2:] * _UNIT_DB + [-_OVER_FLOOR_DB, _UNDER_PEAK_DB]).T))
