"""The separation of a window into its voices. A backbone classifies whole windows, not the sounds in them."""

from collections.abc import Callable, Iterator

import numpy as np

from dunnock.arrays import Bools, Boxes, Floats, Ints
from dunnock.backbones.base import Spectrogram
from dunnock.dsp.denoise import from_spectra, short_time_spectra

_HOP = 256
# A sound reaches past its box, and its echo follows it.
_PADDING_S, _PADDING_RATIO = np.array([-0.03, 0.2]), np.array([0.85, 1.15])
_BLUR_S, _BLUR_HZ = 0.015, 47.0  # how far a backbone's spectrogram spreads a sound


def separate_voices(window: Floats, rate: int, boxes: Boxes, voices: Ints) -> Iterator[Floats]:
    """Yield the window once for each voice, with all other sound lowered to the noise. Times are within the window."""
    spectra = short_time_spectra(window, _HOP)
    magnitudes = np.abs(spectra) + 1e-12
    sounding = magnitudes[magnitudes.max(axis=1) > 1e-9]  # without the silence that fills up a short window
    # The noise is about three times the 0.1 quantile, which holds even if a bird sings most of the time.
    lowered = spectra * np.minimum(1, 3 * np.quantile(sounding[::4], 0.1, axis=0) / magnitudes)

    def covered(boxes: Boxes) -> Bools:
        cells = np.zeros(spectra.shape, bool)
        frames, bins = boxes[:, :2] * rate / _HOP, boxes[:, 2:] * 2 * _HOP / rate
        for first, last, low, high in np.rint(np.hstack([frames, bins])).clip(0).astype(int):
            cells[first : last + 1, low : high + 1] = True
        return cells

    for cells in _voice_cells(boxes, voices, covered):
        yield from_spectra(np.where(cells, spectra, lowered), len(window))


def mask_voices(window: Floats, spectrogram: Spectrogram, boxes: Boxes, voices: Ints) -> Iterator[Floats]:
    """Yield the window's spectrogram once for each voice. Unlike `separate_voices`, this needs no transforms."""
    levels, times_s, hz = spectrogram
    sounding_frames = 1 + levels.shape[1] * np.flatnonzero(window != 0)[-1] // len(window)
    ascending = np.sort(levels[:, :sounding_frames:2].swapaxes(1, 2))
    # The levels are compressed, so nearly all noise lies under 1.8 times their lower quartile.
    lowered = np.minimum(levels, 1.8 * ascending[:, None, :, ascending.shape[2] // 4])

    def covered(boxes: Boxes) -> Bools:
        frames, bands = times_s[:, :, None], hz[:, None, :]
        in_time = (frames >= boxes[:, 0] - _BLUR_S) & (frames <= boxes[:, 1] + _BLUR_S)
        in_band = (bands >= boxes[:, 2:3] - _BLUR_HZ) & (bands <= boxes[:, 3:4] + _BLUR_HZ)
        return np.asarray(in_time.astype(np.float32) @ in_band.astype(np.float32) > 0)

    for cells in _voice_cells(boxes, voices, covered):
        yield np.where(cells, levels, lowered)


def _voice_cells(boxes: Boxes, voices: Ints, covered: Callable[[Boxes], Bools]) -> Iterator[Bools]:
    """Mark each voice's cells: those that its boxes cover, and their padding where no other voice is."""
    padded = np.hstack([boxes[:, :2] + _PADDING_S, boxes[:, 2:] * _PADDING_RATIO])
    boxed = covered(boxes)
    for voice in range(voices.max() + 1):
        yield covered(boxes[voices == voice]) | (covered(padded[voices == voice]) & ~boxed)
