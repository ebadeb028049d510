"""Measuring the spectrum inside a box's band: its shape, and the contour of its strongest frequency."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from dunnock.arrays import Boxes, Floats
from dunnock.audio.clip import Clip
from dunnock.dsp.frames import box_frames, frame_starts, hann
from dunnock.dsp.spectra import fft_size, power_spectra
from dunnock.song.pitch import BAND_HZ, box_band_hz, peak_hz

SHAPE_NAMES = ["centroid_hz", "bandwidth_hz", "freq5_hz", "freq95_hz", "wiener_entropy_db"]
_FRAME_S, _HOP_S = 0.01, 0.0025
_QUIET = 1e-3  # a frame 30 dB below the box's loudest is background
_FLATNESS_FLOOR = 1e-8


def measure_shape(clip: Clip, boxes: Boxes) -> Floats:
    """Measure SHAPE_NAMES, with shape (boxes, 5); NaN for silence."""
    result = np.full((len(boxes), len(SHAPE_NAMES)), np.nan)
    for row, (_, power, hz, band) in enumerate(_loud_frames(clip, boxes)):
        if len(power):
            # Flatness depends on how much empty spectrum is taken in, so its band is not the box's own.
            top_hz = boxes[row, 3]
            low, high = round(np.fmin(BAND_HZ[0], top_hz / 2) / hz[1]), round(np.fmax(BAND_HZ[1], top_hz) / hz[1])
            whole = power[:, low : high + 1]
            spectrum, hz = power[:, band].sum(axis=0, dtype=np.float64), hz[band]
            shares = spectrum / spectrum.sum()
            centroid = shares @ hz
            tails = hz[np.searchsorted(np.cumsum(shares), [0.05, 0.95])]
            log_flatness = np.log(np.maximum(whole / whole.mean(axis=1, keepdims=True), _FLATNESS_FLOOR)).mean()
            bandwidth, entropy_db = np.sqrt(shares @ (hz - centroid) ** 2), 10 / np.log(10) * log_flatness
            result[row] = centroid, bandwidth, *tails, entropy_db
    return result


def peak_contours(clip: Clip, boxes: Boxes) -> list[Floats]:
    """Trace the strongest frequency of each box, as rows of (time in s, frequency in Hz)."""
    return [
        np.column_stack([times_s, peak_hz(power, hz[1], *box_band_hz(box))])
        for box, (times_s, power, hz, _) in zip(boxes, _loud_frames(clip, boxes), strict=True)
    ]


def _loud_frames(clip: Clip, boxes: Boxes) -> Iterator[tuple[Floats, Floats, Floats, slice]]:
    """Yield for each box the times and spectra of its loud frames, the bins' frequencies, and its band's bins."""
    length = round(_FRAME_S * clip.rate)
    window, n_fft = hann(length), fft_size(2 * length)
    hz = np.fft.rfftfreq(n_fft, 1 / clip.rate)
    numbers, bounds = box_frames(boxes, _HOP_S)
    starts = frame_starts(clip, numbers, _HOP_S, length)
    for box, (first, stop) in zip(boxes, pairwise(bounds), strict=True):
        low, high = np.rint(box_band_hz(box) / hz[1]).astype(int)
        power = power_spectra(clip.samples, starts[first:stop], window, n_fft)
        peaks = power[:, low : high + 1].max(axis=1, initial=0)
        loud = peaks > _QUIET * peaks.max()
        yield numbers[first:stop][loud] * _HOP_S, power[loud], hz, slice(low, high + 1)
