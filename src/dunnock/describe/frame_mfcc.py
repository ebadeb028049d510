"""Jančovič and Köküer's baseline for their tonal features: 20 MFCCs from 30 filters, and deltas, per frame."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dunnock.arrays import Boxes
from dunnock.audio.clip import Clip
from dunnock.describe.base import Described
from dunnock.detect.base import check_ranges
from dunnock.detect.sinusoids.sine_distance import PAPER_RATE
from dunnock.dsp.deltas import deltas
from dunnock.dsp.frames import box_frames, frame_starts
from dunnock.dsp.mel import cepstra, mel_bank
from dunnock.dsp.spectra import band_power, fft_size

FILTERS = 30
COEFFICIENTS = 20


@dataclass(frozen=True)
class FrameMfccDescription:
    """Features with a row of 40 values for each half-overlapping frame of a box, from the whole band."""

    frame_s: float = 256 / PAPER_RATE
    delta_reach: int = 2
    high_hz: float = PAPER_RATE / 2

    def __post_init__(self) -> None:
        check_ranges(self, frame_s=(0.001, 0.1), delta_reach=(1, 100), high_hz=(1, 1e6))

    @property
    def margin_s(self) -> float:
        return self.frame_s

    @property
    def band_hz(self) -> tuple[float, float]:
        return 0.0, self.high_hz

    def for_rate(self, rate: int) -> Self:
        return replace(self, high_hz=min(self.high_hz, rate / 2))

    def describe(self, clip: Clip, boxes: Boxes) -> Described:
        hop_s, length = self.frame_s / 2, max(2, round(self.frame_s * clip.rate))
        numbers, bounds = box_frames(boxes, hop_s)
        n_fft = fft_size(length)
        bank = mel_bank(clip.rate, n_fft, FILTERS, *self.band_hz)
        power = band_power(clip.samples, frame_starts(clip, numbers, hop_s, length), np.hamming(length), n_fft, bank)
        mfcc = cepstra(power, COEFFICIENTS)
        owner = np.repeat(np.arange(len(boxes)), np.diff(bounds))
        sounding = power.any(axis=1)
        return Described(np.hstack([mfcc, deltas(mfcc, bounds, self.delta_reach)])[sounding], owner[sounding])
