"""Triangular filter banks for any sample rate, and cepstra from their energies."""

import numpy as np

from dunnock.arrays import Floats

_RANGE = 1e-8  # bands more than 80 dB below a frame's strongest hold only rounding error and codec holes


def triangular_bank(corners_hz: Floats, rate: int, n_fft: int) -> Floats:
    """Build a bank of shape (filters, n_fft / 2 + 1). Filter i spans corners i to i + 2, and is 1 at corner i + 1."""
    hz = np.fft.rfftfreq(n_fft, 1 / rate)
    low, peak, high = corners_hz[:-2, None], corners_hz[1:-1, None], corners_hz[2:, None]
    return np.asarray(np.minimum((hz - low) / (peak - low), (high - hz) / (high - peak)).clip(0), dtype=np.float32)


def mel_bank(rate: int, n_fft: int, filters: int, low_hz: float, high_hz: float) -> Floats:
    """Build triangles evenly spaced on the mel scale, 2595 log10(1 + f / 700). Any above half the rate are empty."""
    return triangular_bank(np.geomspace(low_hz + 700, high_hz + 700, filters + 2) - 700, rate, n_fft)


def cepstra(band_power: Floats, count: int) -> Floats:
    """Compute MFCCs 1 to `count` of each frame: c(i) = Σ log X(k) cos(i (k − ½) π / K), over bands k = 1..K.

    Coefficient 0 is left out, so gain makes no difference. A silent frame gives zeros.
    """
    filters = band_power.shape[1]
    strongest = np.maximum(band_power.max(axis=1, keepdims=True), np.finfo(np.float32).tiny)
    levels = np.log(np.maximum(band_power / strongest * np.float32(1 / _RANGE), np.float32(1)))
    basis = np.cos(np.outer(np.arange(filters) + 0.5, np.arange(1, count + 1)) * np.pi / filters)
    return np.asarray(levels @ basis.astype(np.float32), dtype=np.float32)
