"""The separation of a window into its voices. A backbone classifies whole windows, not the sounds in them."""

from collections.abc import Iterator

import numpy as np

from dunnock.arrays import Bools, Boxes, Floats, Ints
from dunnock.dsp.denoise import from_spectra, short_time_spectra

_HOP = 256
# A sound reaches past its box, and its echo follows it.
_PADDING_S, _PADDING_RATIO = np.array([-0.03, 0.2]), np.array([0.85, 1.15])


def separate_voices(window: Floats, rate: int, boxes: Boxes, voices: Ints) -> Iterator[Floats]:
    """Yield the window once for each voice, with all other sound lowered to the noise. Times are within the window."""
    spectra = short_time_spectra(window, _HOP)
    magnitudes = np.abs(spectra) + 1e-12
    sounding = magnitudes[magnitudes.max(axis=1) > 1e-9]  # without the silence that fills up a short window
    # The noise is about three times the 0.1 quantile, which holds even if a bird sings most of the time.
    lowered = spectra * np.minimum(1, 3 * np.quantile(sounding[::4], 0.1, axis=0) / magnitudes)
    for voice in range(voices.max() + 1):
        own, around = (_cells(boxes[voices == voice], spectra.shape, rate, padded=each) for each in (False, True))
        others = _cells(boxes[voices != voice], spectra.shape, rate, padded=False)
        yield from_spectra(np.where(own | (around & ~others), spectra, lowered), len(window))


def _cells(boxes: Boxes, shape: tuple[int, ...], rate: int, *, padded: bool) -> Bools:
    """Mark the time-frequency cells that the boxes cover."""
    frames = (boxes[:, :2] + _PADDING_S * padded) * rate / _HOP
    bins = boxes[:, 2:] * _PADDING_RATIO**padded * 2 * _HOP / rate
    cells = np.zeros(shape, bool)
    for first, last, low, high in np.rint(np.hstack([frames, bins])).clip(0).astype(int):
        cells[first : last + 1, low : high + 1] = True
    return cells
