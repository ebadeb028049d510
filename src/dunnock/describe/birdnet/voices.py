"""Hearing the voices of a window one at a time, since BirdNET names a window and not the sounds in it."""

from collections.abc import Iterator

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from dunnock.arrays import Bools, Boxes, Floats, Ints

MOST_VOICES = 3
_UNLIKE = 0.82  # the cosine below which the encoder's descriptions are of different sounds
_HOP = 256
_TAPER = np.sin(np.pi * np.arange(2 * _HOP) / (2 * _HOP)).astype(np.float32)
# A sound reaches past its box, and its echo follows it.
_PADDING_S, _PADDING_RATIO = np.array([-0.03, 0.2]), np.array([0.85, 1.15])


def group_voices(directions: Floats) -> Ints:
    """Each box's voice, from 0, by average linkage of their unit vectors."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(directions) < 2:
        return np.zeros(len(directions), int)
    distances = (1 - directions @ directions.T)[np.triu_indices(len(directions), 1)].clip(0)
    tree = linkage(distances, "average")
    count = min(MOST_VOICES, 1 + int((tree[:, 2] > 1 - _UNLIKE).sum()))
    return np.asarray(fcluster(tree, count, "maxclust") - 1)


def each_alone(window: Floats, rate: int, boxes: Boxes, voices: Ints) -> Iterator[Floats]:
    """The window once for each voice, with the other voices' boxes lowered to the noise. Times count from its start."""
    padded = np.pad(window, (_HOP, 2 * _HOP))
    spectra = scipy.fft.rfft(sliding_window_view(padded, 2 * _HOP)[::_HOP] * _TAPER)
    magnitudes = np.abs(spectra) + 1e-12
    heard = magnitudes[magnitudes.max(axis=1) > 1e-9]  # without the silence that fills up a short window
    lowered = spectra * np.minimum(1, np.median(heard[::4], axis=0) / magnitudes)
    for voice in range(voices.max() + 1):
        others = _cells(boxes[voices != voice], spectra.shape, rate, padded=True)
        own = _cells(boxes[voices == voice], spectra.shape, rate, padded=False)
        frames = scipy.fft.irfft(np.where(others & ~own, lowered, spectra)) * _TAPER
        yield (frames[:-1, _HOP:] + frames[1:, :_HOP]).ravel()[: len(window)]


def _cells(boxes: Boxes, shape: tuple[int, ...], rate: int, *, padded: bool) -> Bools:
    frames = (boxes[:, :2] + _PADDING_S * padded) * rate / _HOP
    bins = boxes[:, 2:] * _PADDING_RATIO**padded * 2 * _HOP / rate
    cells = np.zeros(shape, bool)
    for first, last, low, high in np.rint(np.hstack([frames, bins])).clip(0).astype(int):
        cells[first : last + 1, low : high + 1] = True
    return cells
