"""Jančovič and Köküer's tonal features: the strongest sinusoid of each frame, and how it moves."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from dunnock.arrays import Bools, Boxes, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.describe.base import Described
from dunnock.detect.base import NO_SETTING, Detector, check_ranges
from dunnock.detect.sinusoids.sine_distance import PAPER_RATE, SHAPE_REACH
from dunnock.detect.tonal import TonalDetector
from dunnock.errors import UsageError
from dunnock.jit import jit

# A faint sinusoid counts only where the box has this share of its peak tonal energy, within 500 Hz.
_SUPPORT = 0.3
_CELL_HZ = 200.0
_CELLS_EACH_SIDE = 2


@dataclass(frozen=True)
class TonalDescription:
    """Features per tonal frame: frequency in kHz, log magnitude below the box's loudest, and their slopes per frame.

    With `own_band`, only the box's band is used, so that birds singing at once are described apart. The sinusoids
    are those of `detector`, which in a recipe is the one that finds the boxes: see `for_detector`.
    """

    detector: TonalDetector = field(default_factory=TonalDetector, metadata=NO_SETTING)
    delta_reach: int = 4
    high_hz: float = PAPER_RATE / 2
    own_band: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.detector, TonalDetector):
            raise UsageError(f"expected a tonal detector, got {type(self.detector).__name__}")
        check_ranges(self, delta_reach=(1, 100), high_hz=(1, np.inf))

    @property
    def margin_s(self) -> float:
        return self.detector.margin_s

    @property
    def band_hz(self) -> tuple[float, float]:
        return SHAPE_REACH * self.detector.framing(PAPER_RATE).bin_hz, self.high_hz

    def for_rate(self, rate: int) -> Self:
        return replace(self, high_hz=min(self.high_hz, rate / 2))

    def for_detector(self, detector: Detector) -> Self:
        """Return a copy that describes the same sinusoids that a recipe's detector boxes, if that one is tonal."""
        if not isinstance(detector, TonalDetector):
            return self
        if self.detector not in (detector, TonalDetector()):
            raise UsageError("the recipe and its description have different tonal detectors; set only the recipe's")
        return replace(self, detector=detector)

    def describe(self, clip: Clip, boxes: Boxes) -> Described:
        frame, hz, level, sure = self.detector.components(clip)
        spans = np.searchsorted(self.detector.framing(clip.rate).centre_s(frame), boxes[:, :2])
        bands = boxes[:, 2:] if self.own_band else np.full((len(boxes), 2), np.nan)
        bands = np.column_stack([np.fmax(bands[:, 0], 0), np.fmin(bands[:, 1], self.high_hz)])
        chosen, owner = _strongest(frame, hz, level, sure, spans, bands)
        return Described(_with_slopes(frame[chosen], hz[chosen] / 1000, level[chosen], owner, self.delta_reach), owner)


@jit
def _strongest(frame: Ints, hz: Floats, level: Floats, sure: Bools, spans: Ints, bands: Floats) -> tuple[Ints, Ints]:
    """Find, for each box and frame, the strongest component in the box's band."""
    most = np.maximum(spans[:, 1] - spans[:, 0], 0).sum()
    chosen, owner = np.empty(most, np.int64), np.empty(most, np.int64)
    count = 0
    for box in range(len(spans)):
        start, stop = spans[box]
        in_band = start + np.flatnonzero((hz[start:stop] >= bands[box, 0]) & (hz[start:stop] <= bands[box, 1]))
        if not len(in_band):
            continue
        for this in in_band[sure[in_band] | _supported(hz[in_band], level[in_band])]:
            if count == 0 or owner[count - 1] != box or frame[chosen[count - 1]] != frame[this]:
                chosen[count], owner[count] = this, box
                count += 1
            elif level[this] > level[chosen[count - 1]]:
                chosen[count - 1] = this
    return chosen[:count], owner[:count]


@jit
def _supported(hz: Floats, level: Floats) -> Bools:
    """Mark the sinusoids at frequencies where the box has at least _SUPPORT of its peak tonal energy."""
    cells = (hz / _CELL_HZ).astype(np.int64)
    energy = np.zeros(cells.max() + 2 * _CELLS_EACH_SIDE + 1)
    for cell, power in zip(cells, np.exp(2 * (level - level.max()))):  # noqa: B905 (Numba's zip has no `strict`)
        for near in range(cell, cell + 2 * _CELLS_EACH_SIDE + 1):
            energy[near] += power
    supported: Bools = energy[cells + _CELLS_EACH_SIDE] >= _SUPPORT * energy.max()
    return supported


@jit
def _with_slopes(frame: Ints, khz: Floats, level: Floats, owner: Ints, reach: int) -> Floats:
    """Build the rows. Slopes are least-squares fits to the tonal frames within reach, since others have no value."""
    values = np.empty((len(frame), 4), np.float32)
    start = 0
    while start < len(frame):
        stop = np.searchsorted(owner, owner[start], side="right")
        loudest = level[start:stop].max()
        for this in range(start, stop):
            count = lags = squares = khz_sum = level_sum = lag_khz_sum = lag_level_sum = 0.0
            for near in range(max(start, this - reach), min(stop, this + reach + 1)):
                lag = frame[near] - frame[this]
                if abs(lag) <= reach:
                    count, lags, squares = count + 1, lags + lag, squares + lag * lag
                    khz_sum, lag_khz_sum = khz_sum + khz[near], lag_khz_sum + lag * khz[near]
                    level_sum, lag_level_sum = level_sum + level[near], lag_level_sum + lag * level[near]
            spread = max(count * squares - lags * lags, 1.0)
            values[this, 0], values[this, 1] = khz[this], level[this] - loudest
            values[this, 2] = (count * lag_khz_sum - lags * khz_sum) / spread
            values[this, 3] = (count * lag_level_sum - lags * level_sum) / spread
        start = stop
    return values
