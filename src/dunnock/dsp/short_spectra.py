"""The half-overlapping spectra of Fagerlund (2007), computed once for the detector and the features."""

from typing import NamedTuple

import numpy as np

from dunnock.arrays import Boxes, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.dsp.frames import box_frames, clip_frames, first_frame_from, frame_starts, hann
from dunnock.dsp.spectra import fft_size, power_spectra
from dunnock.errors import UsageError

FRAME_S = 256 / 44100
BAND_HZ = (200.0, 15000.0)  # what a 32 kHz recording and an MP3 both still hold
TOP_HZ = 192000.0


class ShortSpectra(NamedTuple):
    """A clip's spectra. Row i of `power` is frame `first + i`, which starts at sample `starts[i]`; columns are `hz`."""

    power: Floats
    hz: Floats
    first: int
    starts: Ints
    length: int
    n_fft: int
    hop_s: float

    def band(self, low_hz: float, high_hz: float) -> slice:
        """Select the columns in a band: at least one, even if the recording does not reach the band."""
        low = min(int(np.searchsorted(self.hz, low_hz)), len(self.hz) - 1)
        return slice(low, max(int(np.searchsorted(self.hz, high_hz, side="right")), low + 1))

    def rows_of(self, boxes: Boxes) -> tuple[Ints, Ints]:
        """Find the rows of each box, and bounds: box i has `rows[bounds[i]:bounds[i + 1]]`, which is never empty."""
        last = self.first + len(self.power) - 1
        numbers, bounds = box_frames(boxes[:, :2].clip(self.first * self.hop_s, last * self.hop_s), self.hop_s)
        return numbers - self.first, bounds


def check_settings(frame_s: float, low_hz: float, high_hz: float) -> None:
    if not 0.001 <= frame_s <= 0.1:
        raise UsageError(f"expected frame_s from 0.001 to 0.1, got {frame_s}")
    if not 0 <= low_hz < high_hz <= TOP_HZ:
        raise UsageError(f"expected 0 ≤ low_hz < high_hz ≤ {TOP_HZ:.0f}, got {low_hz} and {high_hz}")


def short_spectra(clip: Clip, frame_s: float, high_hz: float) -> ShortSpectra:
    """Compute Hann-windowed spectra of the whole clip, up to `high_hz` at least. There is always at least one frame."""
    length, hop_s = max(round(frame_s * clip.rate), 2), frame_s / 2
    # Padding samples the spectrum finely enough that narrow filters read alike at every sample rate.
    n_fft = fft_size(1.5 * length)
    hz = np.fft.rfftfreq(n_fft, 1 / clip.rate)
    hz = hz[hz <= max(high_hz, BAND_HZ[1])]

    def compute() -> ShortSpectra:
        numbers = np.append(clip_frames(clip, hop_s), first_frame_from(clip.end_s, hop_s))
        starts = frame_starts(clip, numbers, hop_s, length)
        power = power_spectra(clip.samples, starts, hann(length), n_fft, bins=len(hz))
        return ShortSpectra(power, hz, int(numbers[0]), starts, length, n_fft, hop_s)

    return clip.shared(("short spectra", frame_s, len(hz)), compute)
