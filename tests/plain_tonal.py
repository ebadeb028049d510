"""The tonal detector written plainly from the paper, for the tests and the speed benchmark to compare with."""

import numpy as np
from scipy.ndimage import median_filter, minimum_filter1d


def plain_distance(samples, frame, dtype=np.float64):
    """Shape (bins, frames)."""
    window = np.hamming(frame).astype(dtype)
    frames = np.lib.stride_tricks.sliding_window_view(samples, frame)[:: frame // 2]
    spectra = np.abs(np.fft.rfft(frames * window, 2 * frame)).T
    lobe = np.abs(np.fft.rfft(window, 2 * frame))
    shifted = {m: spectra[3 + m : len(spectra) - 3 + m] for m in range(-3, 4)}
    distance = np.sqrt(np.mean([(shifted[m] / shifted[0] - lobe[abs(m)] / lobe[0]) ** 2 for m in shifted], axis=0))
    at_peaks = np.where((shifted[0] > shifted[-1]) & (shifted[0] >= shifted[1]), np.minimum(distance, 1), 1)
    return minimum_filter1d(np.pad(at_peaks, ((3, 3), (0, 0)), constant_values=1), 3, axis=0)


def plain_mask(samples, frame, threshold):
    return median_filter(plain_distance(samples, frame), (3, 15), mode="constant", cval=1) < threshold
