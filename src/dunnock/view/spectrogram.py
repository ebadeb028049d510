"""Spectrograms for the eye: a fixed grid of pixels, whatever the sample rate or the length."""

import numpy as np
from scipy.ndimage import grey_opening

from dunnock.arrays import Floats
from dunnock.audio.clip import Clip
from dunnock.dsp.frames import first_frame_from, frame_starts, hann
from dunnock.dsp.spectra import band_power, fft_size

_CYCLES_PER_FRAME = 90
"""Of the top frequency: 9 ms frames for a picture up to 10 kHz, and shorter ones for bats."""
_GRAIN_DB = 2.0
"""Noise strays above its own floor, and this much of that stays white."""
_SPAN_DB = (22.0, 43.0)
"""From white to black: enough that noise alone stays pale, and few enough that a faint bird shows by a loud one."""


def pixel_power(clip: Clip, edges_s: Floats, top_hz: float, rows: int) -> Floats:
    """The greatest power in each pixel, shape (rows, columns), from 0 Hz upwards; 0 where the clip has no sound.

    Column i spans `edges_s[i]` to `edges_s[i + 1]`, evenly spaced. Only the clip's core counts.
    """
    length = int(np.clip(_CYCLES_PER_FRAME / top_hz, 0.001, 0.04) * clip.rate)
    n_fft = fft_size(2 * length)
    hop_s = min(float(edges_s[1] - edges_s[0]), length / clip.rate / 2)
    numbers = np.arange(*first_frame_from(np.clip(edges_s[[0, -1]], clip.start_s, clip.end_s), hop_s))
    numbers = numbers[clip.owns(numbers * hop_s)]
    starts = frame_starts(clip, numbers, hop_s, length)
    frames = band_power(clip.samples, starts, hann(length), n_fft, _row_bank(clip.rate, n_fft, top_hz, rows))
    return pool_columns(frames, numbers * hop_s, edges_s)


def pool_columns(frames: Floats, times_s: Floats, edges_s: Floats, *, mean: bool = False) -> Floats:
    """The greatest or the mean of each column's frames: shape (rows, columns) from (frames, rows).

    A column between two frames repeats one, and a column beyond them is 0.
    """
    image = np.zeros((frames.shape[1], len(edges_s) - 1), np.float32)
    bounds = np.searchsorted(times_s, edges_s - 1e-9)
    reached = np.flatnonzero((bounds[1:] > 0) & (bounds[:-1] < len(frames)))
    if len(reached):
        firsts = bounds[reached]
        pooled = (np.add if mean else np.maximum).reduceat(frames[: max(bounds[-1], firsts[-1] + 1)], firsts).T
        image[:, reached] = pooled / np.maximum(np.diff(bounds)[reached], 1) if mean else pooled
    return image


def darkness(power: Floats) -> Floats:
    """From 0 at each row's noise floor to 1 for the sound that stands highest above its own, whatever the gain."""
    heard = power > 0
    if not heard.any():
        return np.zeros_like(power)
    levels_db = 10 * np.log10(np.maximum(power, power[heard].min()))
    rows, columns = heard.any(axis=1), heard.any(axis=0)
    above_db = np.zeros_like(levels_db)
    above_db[rows] = levels_db[rows] - _floor_db(levels_db[rows][:, columns])[:, None] - _GRAIN_DB
    span_db = np.clip(np.quantile(above_db[heard], 0.9995), *_SPAN_DB)
    return np.asarray(np.clip(above_db / span_db, 0, 1) * heard)


def _floor_db(levels_db: Floats) -> Floats:
    """Each row's background. A voice that fills the whole picture is a narrow peak in it, and so is left out."""
    usual_db = np.quantile(levels_db, 0.4, axis=1)
    width = len(usual_db) // 4 | 1
    # Rumble is a peak too, but at the very bottom: carried on below the picture, it becomes a slope, which stays.
    lowest = len(usual_db) // 40 + 1
    usual_db[:lowest] = np.maximum.accumulate(usual_db[lowest - 1 :: -1])[::-1]
    floor_db = grey_opening(np.pad(usual_db, width, mode="edge"), width)[width:-width]
    # Or the residue in bands that a codec has emptied, and in digital silence, would look loud.
    least_db = max(np.quantile(floor_db, 0.75) - 12, np.quantile(levels_db, 0.9995) - 65)
    return np.asarray(np.maximum(floor_db, least_db))


def _row_bank(rate: int, n_fft: int, top_hz: float, rows: int) -> Floats:
    """Triangles that interpolate between bins, or average them where a row is the wider."""
    centres_hz = (np.arange(rows)[:, None] + 0.5) * top_hz / rows
    reach_hz = max(top_hz / rows, rate / n_fft)
    bank = (1 - np.abs(np.fft.rfftfreq(n_fft, 1 / rate) - centres_hz) / reach_hz).clip(0) * (centres_hz < rate / 2)
    return np.asarray(bank / np.maximum(bank.sum(axis=1, keepdims=True), 1e-9), np.float32)
