"""Features that the encoder's max-pooling loses: a syllable's exact pitch and length, and the rhythm around it."""

import numpy as np

from dunnock.arrays import Floats, Ints, unit
from dunnock.dsp.spectra import power_spectra
from dunnock.jit import jit

OUTLINE_SIZE = 108
REACH_FRAMES = 288
"""The envelope is followed this far on either side of a box's middle."""

_FFT_SIZE = 1024
_LONGEST_LAG = 300


def _soft_bins(places: Floats, centres: Floats, width: float) -> Floats:
    """Encode values as Gaussian bins, shape (places, centres). Near values come out alike, far ones equally unlike."""
    return np.asarray(np.exp(-0.5 * ((places[:, None] - centres) / width) ** 2), np.float32)


_PITCH_BANK = _soft_bins(np.arange(96.0), np.arange(0, 96, 2.0), 1.4)
_LOG_LENGTHS = np.linspace(1, 6, 12)  # of frames: 14 ms to 2 s
_LAG_BANK = _soft_bins(np.log(np.arange(1, _LONGEST_LAG)), np.log(np.geomspace(4, 280, 24)), 0.14)
_LAG_BANK /= _LAG_BANK.sum(axis=0)
# An autocorrelation is linear in the power spectrum.
_POWER_TO_LAGS = np.fft.irfft(np.eye(_FFT_SIZE // 2 + 1, dtype=np.float32))[:, :_LONGEST_LAG]
_POWER_TO_REPEATS = _POWER_TO_LAGS[:, 1:] @ _LAG_BANK
# Steps of time that are fine near the syllable, where the order of notes is exact, and coarse far from it.
_AFTER = np.geomspace(6, REACH_FRAMES, 12).round().astype(int)
_STEP_EDGES = REACH_FRAMES + np.r_[-_AFTER[::-1], 0, _AFTER]


def outline(image: Floats, boxes: Floats) -> Floats:
    """Compute each box's spectrum and length, and its band's autocorrelation and envelope: 108 values, none below 0.

    They are scaled to be joined to a unit vector. The envelope varies least between sounds, so it counts double.
    `image` is (frames, 96 bands), and `boxes` holds first and last frame, then lowest and highest band.
    """
    spectra, envelopes = _spectra_and_envelopes(image, boxes.astype(np.int64))
    length = _soft_bins(np.log(boxes[:, 1] - boxes[:, 0] + 1), _LOG_LENGTHS, 0.4)
    steps = np.sqrt(np.add.reduceat(envelopes, _STEP_EDGES[:-1], axis=1) / np.diff(_STEP_EDGES))
    starts, flat_window = np.arange(len(boxes)) * envelopes.shape[1], np.ones(envelopes.shape[1])
    power = power_spectra(envelopes.ravel(), starts, flat_window, _FFT_SIZE)
    repeats = (power @ _POWER_TO_REPEATS / (power @ _POWER_TO_LAGS[:, :1] + 1e-9)).clip(0)
    parts = unit(spectra @ _PITCH_BANK), unit(length), repeats, 2 * unit(steps)
    return np.hstack(parts, dtype=np.float32) / np.float32(4)


@jit
def _spectra_and_envelopes(image: Floats, boxes: Ints) -> tuple[Floats, Floats]:
    """Sum powers of the image, so that loud parts count most: over each box's frames, and over its bands."""
    frames, bands = image.shape
    spectra = np.zeros((len(boxes), bands), np.float32)
    envelopes = np.zeros((len(boxes), 2 * REACH_FRAMES), np.float32)
    for box in range(len(boxes)):
        first, last, low, stop = boxes[box, 0], boxes[box, 1], boxes[box, 2], min(bands, boxes[box, 3] + 2)
        origin = (first + last) // 2 - REACH_FRAMES
        for frame in range(max(0, origin), min(frames, origin + 2 * REACH_FRAMES)):
            levels, total = image[frame, low:stop], np.float32(0)
            for band in range(len(levels)):
                total += levels[band] * levels[band]
            envelopes[box, frame - origin] = total
            if first <= frame <= last:
                for band in range(len(levels)):
                    spectra[box, low + band] += levels[band] ** 4
    return spectra, envelopes
