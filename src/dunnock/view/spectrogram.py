"""Spectrograms for display: a fixed grid of pixels, whatever the sample rate or the length."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dunnock.arrays import Floats
from dunnock.audio.clip import Clip

_CYCLES_PER_FRAME = 90
"""Cycles of the top frequency: 9 ms frames for a picture up to 10 kHz, and shorter ones for bats."""
_GRAIN_DB = 2.0
"""Noise strays above its own floor, and this much of that stays white."""
_SPAN_DB = (22.0, 43.0)
"""From white to black: enough that noise alone stays pale, and few enough that a faint bird shows by a loud one."""
_FRAMES_AT_ONCE = 128


def pixel_power(clip: Clip, edges_s: Floats, top_hz: float, rows: int) -> Floats:
    """Compute the greatest power in each pixel, shape (rows, columns), from 0 Hz up; 0 where the clip has no sound.

    Column i spans `edges_s[i]` to `edges_s[i + 1]`, evenly spaced. Only the clip's core counts.
    """
    length = int(np.clip(_CYCLES_PER_FRAME / top_hz, 0.001, 0.04) * clip.rate)
    column_s, frame_s = float(edges_s[1] - edges_s[0]), length / clip.rate
    hop_s = min(column_s, frame_s / 2)
    # Padding draws a whistle's slope smoothly, which is not seen once a column holds a whole syllable.
    n_fft = 128 * math.ceil((1.5 if column_s < 10 * frame_s else 1) * length / 128)
    span_s = np.clip(edges_s[[0, -1]], clip.start_s, clip.end_s)
    times_s = hop_s * np.arange(*np.ceil(span_s / hop_s - 1e-6))
    times_s = times_s[clip.owns(times_s)]
    bank = _row_bank(clip.rate, n_fft, top_hz, rows)
    return bank @ pool_columns(_power_spectra(clip, times_s, length, n_fft, bank.shape[1]), times_s, edges_s)


def pool_columns(frames: Floats, times_s: Floats, edges_s: Floats, pool: Callable[..., Floats] = np.max) -> Floats:
    """Pool (frames, rows) into (rows, columns), by the maximum of each column's frames or by another `pool`.

    A column between two frames repeats one, and a column beyond them is 0.
    """
    image = np.zeros((len(edges_s) - 1, frames.shape[1]), np.float32)
    bounds = np.searchsorted(times_s, edges_s - 1e-9)
    reached = np.flatnonzero((bounds[1:] > 0) & (bounds[:-1] < len(frames)))
    counts = np.diff(bounds)[reached, None]
    # A column with fewer frames than the fullest takes some twice, so that all are pooled in one step.
    most = counts.max(initial=1)
    image[reached] = pool(frames[bounds[reached, None] + np.arange(most) * counts // most], axis=1)
    return image.T


def darkness(power: Floats) -> Floats:
    """Scale power from 0 at each row's noise floor to 1 for the sound highest above its floor, whatever the gain."""
    sounding = power > 0
    if not sounding.any():
        return np.zeros_like(power)
    levels_db = 10 * np.log10(np.maximum(power, power[sounding].min()))
    rows, columns = sounding.any(axis=1), sounding.any(axis=0)
    white_db = np.full(len(power), np.inf, np.float32)
    white_db[rows] = _floor_db(levels_db[rows].compress(columns, axis=1)) + _GRAIN_DB
    above_db = levels_db - white_db[:, None]
    span_db = np.clip(_quantile(above_db[sounding], 0.9995), *_SPAN_DB)
    return np.asarray(np.clip(above_db / span_db, 0, 1) * sounding)


def _floor_db(levels_db: Floats) -> Floats:
    """Estimate each row's background. A tone that lasts the whole picture is a narrow peak in it, and is left out."""
    usual_db = _quantile(levels_db, 0.4)
    width = len(usual_db) // 4 | 1
    # Rumble is a peak too, but at the very bottom: carried on below the picture, it becomes a slope, which stays.
    lowest = len(usual_db) // 40 + 1
    usual_db[:lowest] = np.maximum.accumulate(usual_db[lowest - 1 :: -1])[::-1]
    troughs_db = sliding_window_view(np.pad(usual_db, width - 1, mode="edge"), width).min(axis=1)
    floor_db = sliding_window_view(troughs_db, width).max(axis=1)
    # Without a lower bound, the residue in bands that a codec has emptied, or in digital silence, would look loud.
    least_db = np.maximum(_quantile(floor_db, 0.75) - 12, _quantile(levels_db.ravel(), 0.9995) - 65)
    return np.asarray(np.maximum(floor_db, least_db))


def _quantile(values: Floats, share: float) -> Floats:
    """Take a quantile along the last axis. `np.quantile` interpolates, which takes several times as long."""
    rank = round(share * (values.shape[-1] - 1))
    return np.partition(values, rank)[..., rank]


def _power_spectra(clip: Clip, times_s: Floats, length: int, n_fft: int, bins: int) -> Floats:
    """Compute shape (frames, bins). `dsp.spectra` is quicker, but takes longer to load than a report takes to draw."""
    power = np.empty((len(times_s), bins), np.float32)
    if not len(times_s):
        return power
    centred_on = sliding_window_view(np.pad(clip.samples, (length // 2, length), mode="edge"), length)
    centres = np.rint(times_s * clip.rate).astype(int) - clip.offset
    window, padded = np.hanning(length).astype(np.float32), np.zeros((_FRAMES_AT_ONCE, n_fft), np.float32)
    for first in range(0, len(centres), _FRAMES_AT_ONCE):
        frames = centred_on[centres[first : first + _FRAMES_AT_ONCE]]
        # The mean of a constant is exact in float64, so silence with an offset is still silence.
        frames -= frames.mean(axis=1, keepdims=True, dtype=np.float64).astype(np.float32)
        padded[: len(frames), :length] = frames * window
        # With the default `norm`, NumPy would work in float64.
        spectra = np.fft.rfft(padded[: len(frames)], norm="ortho")
        power[first : first + len(frames)] = np.abs(spectra[:, :bins]) ** 2
    return power


@lru_cache(8)
def _row_bank(rate: int, n_fft: int, top_hz: float, rows: int) -> Floats:
    """Build triangles that interpolate between bins, or average them where a row is wider than a bin."""
    centres_hz = (np.arange(rows)[:, None] + 0.5) * top_hz / rows
    reach_hz, bins_hz = max(top_hz / rows, rate / n_fft), np.fft.rfftfreq(n_fft, 1 / rate)
    bank = (1 - np.abs(bins_hz[bins_hz < top_hz + reach_hz] - centres_hz) / reach_hz).clip(0) * (centres_hz < rate / 2)
    return np.asarray(bank / np.maximum(bank.sum(axis=1, keepdims=True), 1e-9), np.float32)
