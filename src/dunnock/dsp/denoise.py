"""The short-time Fourier transform and its inverse, and the reduction of steady noise."""

from functools import cache

import numpy as np
import scipy.fft
import scipy.ndimage
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dunnock.arrays import Floats

_HOP_S = 512 / 48000
_SMOOTHING = (3, 3)  # frames and bins
_OVERSUBTRACTION, _LEAST_GAIN = 1.5, 0.15


def short_time_spectra(samples: Floats, hop: int) -> NDArray[np.complex64]:
    """Give shape (frames, bins), from frames of two hops. Frame k is centred on sample k × hop."""
    frames = sliding_window_view(np.pad(samples, (hop, 2 * hop)), 2 * hop)[::hop]
    return np.asarray(scipy.fft.rfft(frames * _taper(hop)))


def from_spectra(spectra: NDArray[np.complex64], length: int) -> Floats:
    """Invert `short_time_spectra`, and give `length` samples."""
    hop = spectra.shape[1] - 1
    frames = scipy.fft.irfft(spectra) * _taper(hop)
    return np.asarray((frames[:-1, hop:] + frames[1:, :hop]).ravel()[:length])


def denoised(samples: Floats, rate: int) -> Floats:
    """Reduce steady noise by spectral subtraction. The noise is estimated from the median power at each frequency.

    The noise is measured in these samples alone, so a window gives the same in a file and in a stream.
    """
    spectra = short_time_spectra(samples, scipy.fft.next_fast_len(round(_HOP_S * rate), real=True))
    power = spectra.real**2 + spectra.imag**2
    sounding = power[power.max(axis=1) > 1e-18]  # without the silence that fills up a short window
    if not len(sounding):
        return samples
    # The power of noise in one bin is exponential, so its median is ln 2 times its mean.
    median = np.sort(sounding.T, axis=1)[:, len(sounding) // 2]
    noise = median / np.float32(np.log(2))
    smoothed = scipy.ndimage.uniform_filter(power, _SMOOTHING)
    removed = _OVERSUBTRACTION * noise
    gain = (1 - removed / np.maximum(smoothed, removed + np.float32(1e-30))).clip(_LEAST_GAIN)
    return from_spectra(spectra * gain, len(samples))


@cache
def _taper(hop: int) -> Floats:
    return np.sin(np.pi * np.arange(2 * hop) / (2 * hop)).astype(np.float32)
