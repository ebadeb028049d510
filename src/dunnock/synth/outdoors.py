"""What distance and trees do to a sound."""

import numpy as np
import scipy.fft

from dunnock.arrays import Floats
from dunnock.synth.rng import Rng
from dunnock.synth.voice import RATE

ECHO_S = 0.5


def echo_response(rng: Rng, *, wetness: float | None = None) -> Floats:
    """The direct sound, a few reflections and a diffuse tail; `wetness` is their energy beside the direct sound's."""
    time_s = np.arange(round(ECHO_S * RATE)) / RATE
    decay_s = rng.between(0.015, 0.16)
    fading = np.exp(-time_s / decay_s) + rng.between(0.02, 0.3) * np.exp(-time_s / (2.5 * decay_s))
    tail = rng.standard_normal(len(time_s)) * fading * np.minimum(1, time_s / rng.between(0.003, 0.04))
    tail *= np.minimum(1, (ECHO_S - time_s) / 0.15) / np.sqrt((tail**2).sum())
    for _ in range(rng.integers(4)):
        tail[round(rng.between(0.0005, 0.15) * RATE)] += rng.normal(0, 0.4)
    tail *= np.sqrt((rng.between(0.02, 3) if wetness is None else wetness) / (tail**2).sum())
    tail[0] = 1
    return tail.astype(np.float32)


def reverberate(samples: Floats, response: Floats) -> Floats:
    size = scipy.fft.next_fast_len(len(samples) + len(response), real=True)
    wet: Floats = scipy.fft.irfft(scipy.fft.rfft(samples, size) * scipy.fft.rfft(response, size), size)
    return wet[: len(samples)]
