"""Telling that two recordings hold the same sound, whatever their format, sample rate or gain.

A spectrum at steps of 1 Hz is ragged, and its ups and downs are chance, so no two recordings share them. A codec
or resampling keeps most of them, and the delay that a codec adds changes none.
"""

from typing import NamedTuple

import numpy as np

from dunnock.arrays import Floats
from dunnock.audio.clip import Clip

_FREQUENCIES_HZ = np.arange(300, 12_300, 4)
_LOW_COUNT = np.count_nonzero(_FREQUENCIES_HZ < 3700)  # which even a sample rate of 8 kHz keeps

LEAST_AGREEMENT = 0.35
"""Of the signs. Unrelated recordings reach about 0.2, and copies at 32 kbit/s seldom fall below 0.4."""
_LEAST_LIKENESS = 0.4
# One syllable is so like the next that only an exact copy can be told.
_SHORT_S, _EXACT = 0.5, 0.99


class Fingerprint(NamedTuple):
    """`steps` are the changes in magnitude from each frequency to 1 Hz above it, as high as the sample rate allows."""

    steps: Floats
    sound_s: float

    @property
    def signs(self) -> Floats:
        """Scaled to length 1. Quiet frequencies count as much as loud ones here, so these follow the background."""
        return np.asarray(np.sign(self.steps[:_LOW_COUNT]) * np.float32(_LOW_COUNT**-0.5))

    def matches(self, other: "Fingerprint") -> bool:
        """Whether both the background and the loud sounds agree. Digital silence matches nothing."""
        is_short = min(self.sound_s, other.sound_s) < _SHORT_S
        if self.signs @ other.signs <= (_EXACT if is_short else LEAST_AGREEMENT):
            return False
        own, others = self.steps[: len(other.steps)], other.steps[: len(self.steps)]
        return bool(own @ others > _LEAST_LIKENESS * np.linalg.norm(own) * np.linalg.norm(others))


def fingerprint(clip: Clip) -> Fingerprint:
    # Differencing takes out the rumble, which would outweigh the birds.
    sound = np.diff(clip.samples)
    # The sum of all its seconds has the whole clip's spectrum at every whole hertz.
    seconds = np.pad(sound, (0, -len(sound) % clip.rate)).reshape(-1, clip.rate)
    magnitude = np.abs(np.fft.rfft(seconds.sum(axis=0, dtype=np.float64)))
    count = max(_LOW_COUNT, np.count_nonzero(0.45 * clip.rate > _FREQUENCIES_HZ))
    steps = np.diff(magnitude).take(_FREQUENCIES_HZ[:count], mode="wrap")
    return Fingerprint(steps.astype(np.float32), np.count_nonzero(sound) / clip.rate)
