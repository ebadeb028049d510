"""A syllable as a small spectrogram of fixed size, with the noise taken out."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dunnock.arrays import Boxes, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.describe.base import Described
from dunnock.detect.base import check_ranges
from dunnock.detect.fitted.detector import LONGEST_S
from dunnock.detect.fitted.levels import CONTEXT_S, measure_levels
from dunnock.dsp.bands import BandLayout
from dunnock.dsp.frames import box_frames
from dunnock.errors import UsageError
from dunnock.jit import jit

_LAYOUT = BandLayout(64, 300.0, 12_000.0, knee_hz=1500.0, hop_s=0.004, window_s=0.016)
_NOISY_BANDS = 0.4  # the share of a box's bands that is taken to hold only noise
_OVER_SUBTRACTION = 1.1
_ALWAYS_KEPT = 0.02  # so that a steady sound, which is its own noise floor, still has a shape


@dataclass(frozen=True)
class SyllableDescription:
    """Features of one row per box: `slices` spectra from start to end, together of length 1, then the log duration.

    Euclidean distance between rows says how alike two syllables are. Power is raised to `exponent`, which unlike a
    logarithm leaves the faint parts, where noise gets in first, near zero. With a `clarity_weight`, a last value says
    how far the surroundings rise above their noise, which tells a faint knock from a syllable in loud noise.
    """

    layout: BandLayout = _LAYOUT
    slices: int = 12
    exponent: float = 0.3
    duration_weight: float = 0.6
    clarity_weight: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.layout, BandLayout):
            raise UsageError(f"expected a band layout, got {type(self.layout).__name__}")
        check_ranges(self, slices=(1, 100), exponent=(0.001, 1), duration_weight=(0, 100), clarity_weight=(0, 100))

    @property
    def margin_s(self) -> float:
        return max(CONTEXT_S, LONGEST_S) + self.layout.window_s

    @property
    def band_hz(self) -> tuple[float, float]:
        return self.layout.low_hz, self.layout.high_hz

    def for_rate(self, rate: int) -> Self:
        return replace(self, layout=replace(self.layout, high_hz=min(self.layout.high_hz, 0.47 * rate)))

    def describe(self, clip: Clip, boxes: Boxes) -> Described:
        levels = measure_levels(clip, self.layout)
        numbers, bounds = box_frames(boxes, self.layout.hop_s)
        rows = np.clip(numbers - levels.first, 0, len(levels.power) - 1)
        step = levels.step[rows[bounds[:-1]]]
        peak = levels.peak[step, None]
        sliced, floor = _sliced(levels.power, rows, bounds, self.slices) / peak[:, None], levels.floor[step] / peak
        pictures = _without_noise(sliced, floor) ** np.float32(self.exponent)
        shapes = pictures.reshape(len(boxes), self.slices * self.layout.bands)
        shapes /= np.maximum(np.linalg.norm(shapes, axis=1, keepdims=True), 1e-12)
        log_duration = np.log(np.maximum(boxes[:, 1] - boxes[:, 0], self.layout.hop_s) / 0.1)
        extras = [self.duration_weight * log_duration]
        if self.clarity_weight:
            extras.append(-self.clarity_weight * np.log(np.median(floor, axis=1)))
        return Described(np.hstack([shapes, np.column_stack(extras)], dtype=np.float32), np.arange(len(boxes)))


def _without_noise(pictures: Floats, floor: Floats) -> Floats:
    """Subtract the noise. Its shape comes from the floor, and its level from the box's quiet bands, to follow gusts."""
    rank = int(_NOISY_BANDS * floor.shape[1])
    level = np.partition(pictures.mean(axis=1) / floor, rank)[:, rank, None]
    noise = (floor * level)[:, None]
    left = np.maximum(pictures - _OVER_SUBTRACTION * noise, _ALWAYS_KEPT * pictures)
    # A Wiener gain quietens the speckle that subtraction leaves.
    return np.asarray(left * (left / (left + 2 * noise + np.finfo(np.float32).tiny)))


@jit
def _sliced(power: Floats, rows: Ints, bounds: Ints, slices: int) -> Floats:
    """Average each box's frames into shape (boxes, slices, bands). Overlapping triangles forgive a shifted boundary."""
    pictures = np.zeros((len(bounds) - 1, slices, power.shape[1]), np.float32)
    for box in range(len(pictures)):
        count = bounds[box + 1] - bounds[box]
        reach = max(1.0, count / slices)
        for part in range(slices):
            centre = (part + 0.5) * count / slices - 0.5
            spectrum, total = pictures[box, part], np.float32(0)
            for frame in range(max(0, int(np.ceil(centre - reach))), min(count, int(centre + reach) + 1)):
                weight = np.float32(max(0.0, 1 - abs(frame - centre) / reach))
                frame_power = power[rows[bounds[box] + frame]]
                for band in range(len(spectrum)):
                    spectrum[band] += weight * frame_power[band]
                total += weight
            spectrum /= total
    return pictures
