"""The spectrogram that the floor detector and the encoder share: the same image at any sample rate."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dunnock.arrays import Floats
from dunnock.audio.clip import Clip
from dunnock.dsp.frames import first_frame_from, frame_starts, hann
from dunnock.dsp.spectra import band_power, fft_size
from dunnock.errors import UsageError

BLOCK = 16
"""Images start and end on a multiple of this many frames, so that strided networks treat every chunk alike."""


@dataclass(frozen=True)
class BandLayout:
    """Bands evenly spaced in log(frequency + `knee_hz`): logarithmic for songbirds, and nearly linear for low calls."""

    bands: int = 96
    low_hz: float = 60.0
    high_hz: float = 12500.0
    knee_hz: float = 600.0
    hop_s: float = 0.005
    window_s: float = 1024 / 48000

    def __post_init__(self) -> None:
        sizes_fit = 2 <= self.bands <= 1024 and 0.001 <= self.hop_s <= self.window_s <= 0.2
        if not (sizes_fit and 0 <= self.low_hz < self.high_hz and self.knee_hz > 0):
            raise UsageError(f"not a usable band layout: {self}")

    def hz(self, band: Floats) -> Floats:
        """Convert band numbers, which may be fractional, to centre frequencies in hertz."""
        span = (self.high_hz + self.knee_hz) / (self.low_hz + self.knee_hz)
        return np.asarray((self.low_hz + self.knee_hz) * span ** (band / (self.bands - 1)) - self.knee_hz)

    def band(self, hz: Floats) -> Floats:
        """Convert frequencies in hertz to fractional band numbers."""
        low, high = np.log([self.low_hz + self.knee_hz, self.high_hz + self.knee_hz])
        return np.asarray((np.log(hz + self.knee_hz) - low) / (high - low) * (self.bands - 1))

    def window_and_bank(self, rate: int) -> tuple[Floats, Floats]:
        """Give the frame's window, and the filter bank over a spectrum of `fft_size(len(window))` points."""
        return _window_and_bank(self, rate)

    def image(self, clip: Clip) -> tuple[Floats, float]:
        """Compute the band power, shape (frames, bands), and the time of the first frame."""

        def compute() -> tuple[Floats, float]:
            first, stop = first_frame_from(np.array([clip.start_s, clip.end_s]), self.hop_s)
            numbers = np.arange(first // BLOCK * BLOCK, (stop // BLOCK + 1) * BLOCK)
            window, bank = self.window_and_bank(clip.rate)
            starts = frame_starts(clip, numbers, self.hop_s, len(window))
            power = band_power(clip.samples, starts, window, fft_size(len(window)), bank)
            # A frame that hangs over the end of the sound would show the cut as a click.
            power[(starts < 0) | (starts + len(window) > len(clip.samples))] = 0
            return power, float(numbers[0] * self.hop_s)

        return clip.shared(self, compute)


@lru_cache(maxsize=16)
def _window_and_bank(layout: BandLayout, rate: int) -> tuple[Floats, Floats]:
    # Squaring the window shortens its effective length, and keeps a loud bird's leakage out of far bands.
    window = hann(round(layout.window_s * rate)) ** 2
    hz = np.fft.rfftfreq(fft_size(len(window)), 1 / rate)
    bands = np.arange(layout.bands, dtype=np.float64)
    centres = layout.hz(bands)
    reach_hz = np.maximum(layout.hz(bands + 0.5) - layout.hz(bands - 0.5), 1 / layout.window_s)
    bank = (1 - np.abs(hz - centres[:, None]) / reach_hz[:, None]).clip(0)
    bank[centres > rate / 2] = 0
    # Scaled so that a steady tone gives about the same power at every rate.
    return window, (bank / (fft_size(len(window)) * (window**2).sum())).astype(np.float32)
