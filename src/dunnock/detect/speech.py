"""Whether somebody is talking in an excerpt, by Silero's voice activity detector.

`weights/silero_vad.onnx` is `silero_vad_16k_sequence.onnx` of silero-vad 6.3, unchanged. Its MIT licence is beside it.
"""

from functools import lru_cache

import numpy as np
import soxr

from dunnock.arrays import Floats
from dunnock.dsp.network import shipped

_RATE = 16_000
_FRAME, _CONTEXT = 512, 64  # The network takes each frame after the end of the one before.
_STATE_SHAPE = (1, 1, 128)
_FFT_STEP = 4096
_PEAK = 0.7
# Chosen with benchmarks/records.py, on other birds and voices than those that it reports.
_BANDS_HZ = ((100, 8000), (100, 2000))
_THRESHOLD = 0.5
_SHORTEST_S = 0.25


def has_speech(samples: Floats, rate: int, played: slice = slice(None)) -> bool:
    """Tell whether any channel of (channels, n) samples holds speech, however quiet the recording is.

    The sound is normalised to the peak of its `played` part. A loud bird masks a voice, so each channel is
    also tried without the frequencies at which most birds sing.
    """
    if not samples.size:
        return False
    start, stop = (place * _RATE // rate for place in played.indices(samples.shape[1])[:2])
    for channel in samples:
        resampled = soxr.resample(np.nan_to_num(channel, posinf=0, neginf=0).astype(np.float32), rate, _RATE)
        # Padded, so that the filter does not carry the end round to the start.
        size = _FFT_STEP * (len(resampled) // _FFT_STEP + 2)
        spectrum = np.fft.rfft(resampled, size)
        for band_hz in _BANDS_HZ:
            band = np.fft.irfft(spectrum * _band_gains(size, *band_hz), size)[: len(resampled)]
            loud = np.clip(band * (_PEAK / max(np.abs(band[start:stop]).max(initial=0), 1e-6)), -1, 1)
            if (_scores(loud) > _THRESHOLD).sum() * _FRAME / _RATE >= _SHORTEST_S:
                return True
    return False


def _scores(samples: Floats) -> Floats:
    """Score each 32 ms of sound at 16 kHz from 0 to 1."""
    count = len(samples) // _FRAME + 1
    padded = np.zeros(_CONTEXT + count * _FRAME, np.float32)
    padded[_CONTEXT : _CONTEXT + len(samples)] = samples
    frames = np.lib.stride_tricks.sliding_window_view(padded, _CONTEXT + _FRAME)[::_FRAME]
    state = np.zeros(_STATE_SHAPE, np.float32)
    return shipped("silero_vad").run(input=np.ascontiguousarray(frames), h=state, c=state)[0].ravel()


@lru_cache(maxsize=8)
def _band_gains(size: int, low_hz: float, high_hz: float) -> Floats:
    """Compute a band-pass filter's gains. The slopes are gentle, like Butterworth's, so that clicks do not ring."""
    hertz = np.fft.rfftfreq(size, 1 / _RATE)
    return np.asarray((1 - 1 / (1 + (hertz / low_hz) ** 8)) / (1 + (hertz / high_hz) ** 16), np.float32)
