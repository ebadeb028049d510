"""Fingerprints that tell whether two recordings hold the same sound, whatever their format, sample rate or gain.

The fine detail of a spectrum at steps of 1 Hz is random, so no two recordings share it. A codec or resampling keeps
most of that detail, and the delay that a codec adds changes none.
"""

from typing import NamedTuple

import numpy as np

from dunnock.arrays import Floats
from dunnock.audio.clip import Clip

_FREQUENCIES_HZ = np.arange(300, 12_300, 4)
_LOW_COUNT = np.count_nonzero(_FREQUENCIES_HZ < 3700)  # Even a sample rate of 8 kHz keeps these.

LEAST_AGREEMENT = 0.35
"""The least correlation of signs. Unrelated recordings reach about 0.2; copies at 32 kbit/s seldom fall below 0.4."""
_LEAST_STEP_SIMILARITY = 0.4
# One syllable is so like the next that a shorter sound matches only its exact copy.
_SHORT_S, _EXACT_AGREEMENT = 0.5, 0.99


class Fingerprint(NamedTuple):
    """The change in magnitude from each frequency to 1 Hz above it (`steps`), as high as the sample rate allows."""

    steps: Floats
    sound_s: float

    @property
    def signs(self) -> Floats:
        """Give the signs of the steps, scaled to length 1. They follow the background, since loudness has no weight."""
        return np.asarray(np.sign(self.steps[:_LOW_COUNT]) * np.float32(_LOW_COUNT**-0.5))

    def matches(self, other: "Fingerprint") -> bool:
        """Tell whether both the background and the loud sounds agree. Digital silence matches nothing."""
        is_short = min(self.sound_s, other.sound_s) < _SHORT_S
        if self.signs @ other.signs <= (_EXACT_AGREEMENT if is_short else LEAST_AGREEMENT):
            return False
        own, others = self.steps[: len(other.steps)], other.steps[: len(self.steps)]
        return bool(own @ others > _LEAST_STEP_SIMILARITY * np.linalg.norm(own) * np.linalg.norm(others))


def fingerprint(clip: Clip) -> Fingerprint:
    # Differencing takes out the rumble, which would outweigh the birds.
    sound = np.diff(clip.samples)
    # Adding up the clip's one-second pieces keeps its spectrum at every whole hertz.
    seconds = np.pad(sound, (0, -len(sound) % clip.rate)).reshape(-1, clip.rate)
    magnitude = np.abs(np.fft.rfft(seconds.sum(axis=0, dtype=np.float64)))
    count = max(_LOW_COUNT, np.count_nonzero(0.45 * clip.rate > _FREQUENCIES_HZ))
    steps = np.diff(magnitude).take(_FREQUENCIES_HZ[:count], mode="wrap")
    return Fingerprint(steps.astype(np.float32), np.count_nonzero(sound) / clip.rate)
