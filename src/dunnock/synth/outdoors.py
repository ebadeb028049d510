"""What distance and trees do to a sound."""

import numpy as np
import scipy.fft

from dunnock.arrays import Floats
from dunnock.dsp.frames import hann
from dunnock.dsp.spectra import power_spectra
from dunnock.synth.rng import Rng
from dunnock.synth.voice import RATE

ECHO_S = 0.5
_FAR_ECHO_S = 1.0
_FRAME = 512


def echo_response(rng: Rng, *, wetness: float | None = None) -> Floats:
    """Make an impulse response: direct sound, reflections and a diffuse tail. `wetness` is echo over direct energy."""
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


def from_afar(samples: Floats, rng: Rng) -> Floats:
    """Make a sound seem far off among trees: dulled, and smeared by a long diffuse echo. Its level is arbitrary."""
    time_s = np.arange(round(_FAR_ECHO_S * RATE)) / RATE
    response = rng.standard_normal(len(time_s)) * np.exp(-time_s / rng.between(0.04, 0.4)) * (1 - time_s / _FAR_ECHO_S)
    response *= np.sqrt(rng.between(0.1, 4) / (response**2).sum())
    response[0] = 1
    size = scipy.fft.next_fast_len(len(samples) + len(response), real=True)
    # Air takes out the high frequencies, as their square.
    loss_db = rng.uniform(0, 20) * (np.fft.rfftfreq(size, 1 / RATE) / 10_000) ** 2
    gain = np.exp((-np.log(10) / 20 * loss_db).astype(np.float32))  # NumPy vectorises this, and not a power of 10.
    transfer = scipy.fft.rfft(response.astype(np.float32), size) * gain
    far: Floats = scipy.fft.irfft(scipy.fft.rfft(samples, size) * transfer, size)
    return far[: len(samples)]


def under_noise(samples: Floats, noise: Floats, box: Floats, snr_db: float) -> Floats:
    """Add a sound to noise, so that its peak in the box lies `snr_db` over the noise at that frequency."""
    window = hann(_FRAME)
    starts = np.arange(round(box[0] * RATE), round(box[1] * RATE) + 1, _FRAME // 4) - _FRAME // 2
    hz = np.fft.rfftfreq(_FRAME, 1 / RATE)
    outside = (hz < box[2] - hz[1]) | (hz > box[3] + hz[1])
    peaks = np.where(outside, 0, power_spectra(samples, starts, window, _FRAME).max(axis=0))
    noise_level = power_spectra(noise, np.arange(0, len(noise), 2 * _FRAME), window, _FRAME).mean(axis=0)
    gain = np.sqrt(noise_level[peaks.argmax()] / (float(peaks.max()) + 1e-30)) * 10 ** (snr_db / 20)
    return np.asarray(noise + gain * samples, np.float32)
