"""Peak and fundamental frequency, which need longer frames than Fagerlund's features do."""

from itertools import pairwise

import numpy as np

from dunnock.arrays import Boxes, Floats
from dunnock.audio.clip import Clip
from dunnock.dsp.frames import box_frames, frame_starts, hann
from dunnock.dsp.spectra import fft_size, power_spectra

PITCH_NAMES = ["peak_hz", "fundamental_hz"]
FRAME_S = 0.02
_HOP_S = 0.005
BAND_HZ = (300.0, 15000.0)  # unless the box reaches further; below it, hum often outweighs a soft syllable
_LOWEST_HZ = 230.0  # a longer period has too few repeats in a frame
_MOST_FRAMES = 24
_QUIET = 0.01  # a frame 20 dB below the loudest is more background than syllable
_PERIODIC = 0.5
_CLEAR = 0.3
_ENOUGH_FRAMES = 0.4
_NEARLY_BEST = 0.85
_LAGS_PER_PERIOD = 8  # at the top of the band


def measure_pitch(clip: Clip, boxes: Boxes) -> Floats:
    """Measure PITCH_NAMES, with shape (boxes, 2). Silence gives NaN, and so does a noisy sound's fundamental."""
    length = round(FRAME_S * clip.rate)
    window, n_fft = hann(length), fft_size(length)
    hz = np.fft.rfftfreq(n_fft, 1 / clip.rate)
    numbers, bounds = box_frames(boxes, _HOP_S)
    starts = frame_starts(clip, numbers, _HOP_S, length)
    result = np.empty((len(boxes), 2))
    for row, (first, stop) in enumerate(pairwise(bounds)):
        low_hz, high_hz = box_band_hz(boxes[row])
        bins = int(hz.searchsorted(max(high_hz, BAND_HZ[1]), side="right"))
        power = power_spectra(clip.samples, starts[first:stop], window, n_fft, bins=bins)
        result[row, 0] = peak_hz(power.sum(axis=0, keepdims=True), hz[1], low_hz, high_hz).item()
        # A box may hold only the strongest harmonic, so the fundamental is sought outside it too.
        power[:, : round(min(low_hz, BAND_HZ[0]) / hz[1])] = 0
        result[row, 1] = _fundamental_hz(power, hz[1])
    return result


def box_band_hz(box: Floats) -> Floats:
    return np.where(np.isnan(box[2:]), BAND_HZ, box[2:])


def peak_hz(spectra: Floats, bin_hz: float, low_hz: float, high_hz: float) -> Floats:
    """Find the strongest frequency of each row within a band; NaN for silence."""
    low = max(round(low_hz / bin_hz), 1)
    inside = spectra[:, low : min(round(high_hz / bin_hz) + 1, spectra.shape[1] - 1)]
    if not inside.size:
        return np.full(len(spectra), np.nan)
    peaks = low + inside.argmax(axis=1)
    around = spectra[np.arange(len(spectra)), [peaks - 1, peaks, peaks + 1]]
    shifts, _ = _vertex(*np.log(around.astype(np.float64) + 1e-300))
    return np.where(inside.any(axis=1), np.clip((peaks + shifts) * bin_hz, low_hz, high_hz), np.nan)


def _fundamental_hz(power: Floats, bin_hz: float) -> float:
    """Estimate the fundamental: the median over frames, each using its first autocorrelation peak near the highest.

    The autocorrelation is that of the magnitude spectrum, not the power, so that a weak fundamental still counts.
    """
    energy = power.sum(axis=1)
    loud = np.flatnonzero(energy > _QUIET * energy.max())
    if not len(loud):
        return np.nan
    power = power[loud[:: len(loud) // _MOST_FRAMES + 1]]
    magnitude, bins = np.sqrt(power), power.shape[1]
    size = fft_size(_LAGS_PER_PERIOD * bins)
    # Padded here, since NumPy transforms several rows at once only if it need not pad them.
    padded = np.zeros((len(power), size // 2 + 1), np.complex64)
    # Subtracting twice the median removes most broadband noise.
    padded[:, :bins] = np.maximum(magnitude - 2 * np.median(magnitude, axis=1, keepdims=True), 0)
    lag_s = 1 / (size * bin_hz)
    correlation = np.fft.irfft(padded)[:, : int(1 / (_LOWEST_HZ * lag_s)) + 2]
    # The window's taper would pull each peak early, so it is taken out to place peaks, and put back to rank them.
    taper = np.cos(np.pi * np.arange(correlation.shape[1]) * lag_s / FRAME_S) ** 2
    correlation = correlation / np.maximum(correlation[:, :1], np.finfo(np.float32).tiny) / taper
    before, at, after = correlation[:, :-2], correlation[:, 1:-1], correlation[:, 2:]
    shifts, heights = _vertex(before, at, after)
    heights *= taper[1:-1]
    # Ripples on the way down from lag 0 are not periods.
    is_peak, is_past_zero = (at > before) & (at >= after), np.minimum.accumulate(at, axis=1) < 0
    heights[~(is_peak & is_past_zero)] = 0
    chosen = (heights >= _NEARLY_BEST * heights.max(axis=1, keepdims=True)).argmax(axis=1)
    frames = np.arange(len(power))
    periods_s = (chosen + 1 + shifts[frames, chosen]) * lag_s
    # The plain autocorrelation says how much of the frame, noise included, really repeats at that period.
    phases = np.outer(2 * np.pi * bin_hz * periods_s, np.arange(bins)).astype(np.float32)
    plain = np.vecdot(power, np.cos(phases))
    periodic = (heights[frames, chosen] > _CLEAR) & (plain > _PERIODIC * power.sum(axis=1))
    return float(np.median(1 / periods_s[periodic])) if periodic.mean() >= _ENOUGH_FRAMES else np.nan


def _vertex(before: Floats, at: Floats, after: Floats) -> tuple[Floats, Floats]:
    """Fit a parabola through three points, and return the offset of its peak (within half a step) and its height."""
    shift = np.clip((after - before) / (2 * np.maximum(2 * at - before - after, 1e-12)), -0.5, 0.5)
    return shift, at + shift * (after - before) / 4
