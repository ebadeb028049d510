"""Jančovič and Köküer's detector of tonal sound, which needs no estimate of the noise."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dunnock.arrays import Bools, Boxes, Floats
from dunnock.audio.clip import Clip
from dunnock.detect.base import check_ranges
from dunnock.detect.sinusoids.components import Components, find_components
from dunnock.detect.sinusoids.sine_distance import FAR, Framing, Tile, framing_for, threshold_accepting, tiles
from dunnock.detect.sinusoids.tracks import LONGEST_S, Tracks, find_tracks
from dunnock.errors import UsageError

FRAMES = (32, 64, 128)


@dataclass(frozen=True)
class TonalDetector:
    """A detector that boxes each track of sinusoids. Its maps are (bins, frames), on `frequencies_hz` and `times_s`.

    Args:
        frame: 32, 64 or 128 samples at 44.1 kHz; frames last as long at other rates.
        threshold: The sine-distance below which a point is tonal, such as the paper's 0.24.
        false_acceptance: Without a `threshold`, the one that accepts this share of white-noise frames is used.
        leniency: Inside a box, the description also takes the sinusoids that pass this many times the threshold.
            Without that, about one clean finch syllable in eight has no tonal frame.
        codec_hz: Above this, where lossy codecs leave islands of noise that look like faint tones, only a frame's
            strongest peak is sure to be one. With None, all frequencies are treated alike.
        interpolate: A sinusoid's frequency is refined between the bins.

    Example:
        >>> boxes, contours = TonalDetector(frame=128).contours(read_clip("dawn.wav", end_s=30))
    """

    frame: int = 64
    threshold: float | None = None
    false_acceptance: float = 0.014
    leniency: float = 1.3
    codec_hz: float | None = 12_000.0
    interpolate: bool = True

    margin_s = LONGEST_S + 1.0
    step_s = 1.0

    def __post_init__(self) -> None:
        if self.frame not in FRAMES:
            raise UsageError(f"expected a frame of 32, 64 or 128 samples, got {self.frame}")
        if self.threshold is not None and not 0 < self.threshold < FAR:
            raise UsageError(f"expected a sine-distance threshold between 0 and {FAR:g}, got {self.threshold}")
        check_ranges(self, false_acceptance=(0.001, 0.5), leniency=(1, 2), codec_hz=(0, 1e6))

    def framing(self, rate: int) -> Framing:
        return framing_for(rate, self.frame)

    def threshold_at(self, rate: int) -> float:
        """Give the sine-distance below which a point is tonal."""
        if self.threshold is not None:
            return float(self.threshold)
        return threshold_accepting(self.framing(rate), self.false_acceptance)

    def times_s(self, clip: Clip) -> Floats:
        """Give the centre of each frame."""
        framing = self.framing(clip.rate)
        frames = framing.frames_in(clip)
        return framing.centre_s(np.arange(frames.start, frames.stop))

    def frequencies_hz(self, clip: Clip) -> Floats:
        """Give the centre of each bin."""
        framing = self.framing(clip.rate)
        return np.arange(framing.bins, dtype=np.float64) * framing.bin_hz

    def spectrogram(self, clip: Clip) -> Floats:
        """Compute the magnitude spectrogram."""
        return self._map(clip, lambda tile: tile.magnitude, np.float32)

    def distance_map(self, clip: Clip) -> Floats:
        """Compute the sine-distance before the median filter: 0 at a pure tone, 1 away from any peak."""
        return self._map(clip, lambda tile: tile.distance, np.float32)

    def mask(self, clip: Clip) -> Bools:
        """Mark the points whose median distance is below the threshold."""
        return clip.shared((self, "mask"), lambda: self._map(clip, lambda tile: tile.mask, np.bool_))

    def tonal_frames(self, clip: Clip) -> Bools:
        """Mark the frames with any tonal point."""
        return np.asarray(self.mask(clip).any(axis=0))

    def components(self, clip: Clip) -> Components:
        """Reduce the mask to a short list of sinusoids, which is all that tracks and the description need."""
        lenient = min(self.leniency * self.threshold_at(clip.rate), FAR)
        return clip.shared(
            (self, "components"),
            lambda: find_components(
                self._tiles(clip), self.framing(clip.rate), lenient, self.codec_hz, self.interpolate
            ),
        )

    def detect(self, clip: Clip) -> Boxes:
        """Give one box for each track that is not a harmonic of a stronger one."""
        return self._tracks(clip).boxes

    def contours(self, clip: Clip) -> tuple[Boxes, list[Floats]]:
        """Give the boxes, and for each its track as rows of time in seconds and frequency in hertz."""
        boxes, points, spans = self._tracks(clip)
        return boxes, [points[start:stop] for start, stop in spans]

    def _tracks(self, clip: Clip) -> Tracks:
        return find_tracks(self.components(clip), self.framing(clip.rate))

    def _tiles(self, clip: Clip) -> Iterator[Tile]:
        return tiles(clip, self.framing(clip.rate), self.threshold_at(clip.rate))

    def _map(self, clip: Clip, pick: Callable[[Tile], NDArray[Any]], dtype: type) -> NDArray[Any]:
        nothing: NDArray[Any] = np.empty((self.framing(clip.rate).bins, 0), dtype)
        return np.hstack([nothing, *(pick(tile)[:, tile.own] for tile in self._tiles(clip))])
