"""Hearing the voices of a window one at a time, since BirdNET names a window and not the sounds in it."""

from collections.abc import Iterator

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from dunnock.arrays import Bools, Boxes, Floats, Ints

_HOP = 256
_TAPER = np.sin(np.pi * np.arange(2 * _HOP) / (2 * _HOP)).astype(np.float32)
# A sound reaches past its box, and its echo follows it.
_PADDING_S, _PADDING_RATIO = np.array([-0.03, 0.2]), np.array([0.85, 1.15])


def each_alone(window: Floats, rate: int, boxes: Boxes, voices: Ints) -> Iterator[Floats]:
    """The window once for each voice, with all but its boxes lowered to the noise. Times count from its start."""
    padded = np.pad(window, (_HOP, 2 * _HOP))
    spectra = scipy.fft.rfft(sliding_window_view(padded, 2 * _HOP)[::_HOP] * _TAPER)
    magnitudes = np.abs(spectra) + 1e-12
    heard = magnitudes[magnitudes.max(axis=1) > 1e-9]  # without the silence that fills up a short window
    # Noise is about three times its quietest tenth, which a bird that sings most of the time leaves alone.
    lowered = spectra * np.minimum(1, 3 * np.quantile(heard[::4], 0.1, axis=0) / magnitudes)
    for voice in range(voices.max() + 1):
        own, around = (_cells(boxes[voices == voice], spectra.shape, rate, padded=each) for each in (False, True))
        others = _cells(boxes[voices != voice], spectra.shape, rate, padded=False)
        frames = scipy.fft.irfft(np.where(own | (around & ~others), spectra, lowered)) * _TAPER
        yield (frames[:-1, _HOP:] + frames[1:, :_HOP]).ravel()[: len(window)]


def _cells(boxes: Boxes, shape: tuple[int, ...], rate: int, *, padded: bool) -> Bools:
    frames = (boxes[:, :2] + _PADDING_S * padded) * rate / _HOP
    bins = boxes[:, 2:] * _PADDING_RATIO**padded * 2 * _HOP / rate
    cells = np.zeros(shape, bool)
    for first, last, low, high in np.rint(np.hstack([frames, bins])).clip(0).astype(int):
        cells[first : last + 1, low : high + 1] = True
    return cells
