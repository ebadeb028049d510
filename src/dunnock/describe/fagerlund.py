"""The five representations of a syllable in Fagerlund (2007)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dunnock.arrays import Boxes
from dunnock.audio.clip import Clip
from dunnock.describe.base import Described
from dunnock.describe.descriptive import DESCRIPTIVE_NAMES, descriptive_features
from dunnock.describe.mfcc import FILTERS, mfcc_features, mfcc_names
from dunnock.detect.base import check_ranges
from dunnock.dsp.mel import mel_bank
from dunnock.dsp.short_spectra import BAND_HZ, FRAME_S, check_settings, short_spectra
from dunnock.errors import UsageError

# For each: whether it has the descriptive parameters, and its order of deltas, or None if it has no cepstra.
REPRESENTATIONS: dict[str, tuple[bool, int | None]] = {
    "descriptive": (True, None),
    "mfcc": (False, 0),
    "mfcc-delta": (False, 1),
    "mfcc-delta2": (False, 2),
    "mixture": (True, 2),
}


@dataclass(frozen=True)
class FagerlundDescription:
    """Features with one row per syllable, from the band `low_hz` to `high_hz` whatever the frequencies of its box.

    Training lowers `high_hz` to `usable_share` of the sample rate, above which lies a recorder's anti-aliasing filter.
    """

    representation: str = "mixture"
    frame_s: float = FRAME_S
    low_hz: float = BAND_HZ[0]
    high_hz: float = BAND_HZ[1]
    delta_frames: int = 2
    usable_share: float = 15 / 32

    def __post_init__(self) -> None:
        if self.representation not in REPRESENTATIONS:
            raise UsageError(f"expected one of {', '.join(REPRESENTATIONS)}; got {self.representation!r}")
        check_settings(self.frame_s, self.low_hz, self.high_hz)
        check_ranges(self, usable_share=(0.1, 0.5))
        if not isinstance(self.delta_frames, int | np.integer) or not 1 <= self.delta_frames <= 50:
            raise UsageError(f"expected delta_frames from 1 to 50, got {self.delta_frames}")

    @property
    def names(self) -> list[str]:
        """List the columns that `describe` gives."""
        descriptive, order = REPRESENTATIONS[self.representation]
        return (DESCRIPTIVE_NAMES if descriptive else []) + ([] if order is None else mfcc_names(order))

    @property
    def margin_s(self) -> float:
        return 2 * self.frame_s

    @property
    def band_hz(self) -> tuple[float, float]:
        return self.low_hz, self.high_hz

    def for_rate(self, rate: int) -> Self:
        return replace(self, high_hz=min(self.high_hz, self.usable_share * rate))

    def describe(self, clip: Clip, boxes: Boxes) -> Described:
        if not len(boxes):
            return Described(np.empty((0, len(self.names)), dtype=np.float32), np.arange(0))
        descriptive, order = REPRESENTATIONS[self.representation]
        spectra = short_spectra(clip, self.frame_s, self.high_hz)
        parts = [descriptive_features(clip, boxes, spectra, *self.band_hz)] if descriptive else []
        if order is not None:
            bank = mel_bank(clip.rate, spectra.n_fft, FILTERS, *self.band_hz)
            parts.append(mfcc_features(spectra, bank, *spectra.rows_of(boxes), order=order, reach=self.delta_frames))
        return Described(np.hstack(parts, dtype=np.float32), np.arange(len(boxes)))
