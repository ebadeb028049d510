"""Jančovič and Köküer's detector of tonal sound, which needs no estimate of the noise."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dunnock.arrays import Bools, Boxes, Floats
from dunnock.audio.clip import Clip
from dunnock.detect.sinusoids.components import Components, find_components
from dunnock.detect.sinusoids.sine_distance import FAR, Framing, Tile, analysis_for, threshold_accepting, tiles
from dunnock.detect.sinusoids.tracks import LONGEST_S, Tracks, find_tracks
from dunnock.errors import UsageError

FRAMES = (32, 64, 128)


@dataclass(frozen=True)
class TonalDetector:
    """`frame` is in samples at 44.1 kHz. Without a `threshold`, that share of white-noise frames is accepted.

    Inside a box, features also take the sinusoids that pass `leniency` times the threshold.
    Maps have shape (bins, frames), with the axes `frequencies_hz` and `times_s`.
    """

    frame: int = 64
    threshold: float | None = None
    false_acceptance: float = 0.014
    leniency: float = 1.3

    def __post_init__(self) -> None:
        if self.frame not in FRAMES:
            raise UsageError(f"expected a frame of 32, 64 or 128 samples, got {self.frame}")
        if self.threshold is not None and not 0 < self.threshold < FAR:
            raise UsageError(f"expected a sine-distance threshold between 0 and {FAR:g}, got {self.threshold}")
        if not 0.001 <= self.false_acceptance <= 0.5:
            raise UsageError(f"expected a false-acceptance rate from 0.001 to 0.5, got {self.false_acceptance}")
        if not 1 <= self.leniency <= 2:
            raise UsageError(f"expected a leniency from 1 to 2, got {self.leniency}")

    @property
    def margin_s(self) -> float:
        return LONGEST_S + 1.0

    @property
    def step_s(self) -> float:
        return 1.0

    def analysis(self, rate: int) -> Framing:
        return analysis_for(rate, self.frame)

    def threshold_at(self, rate: int) -> float:
        """The sine-distance below which a point is tonal."""
        if self.threshold is not None:
            return float(self.threshold)
        return threshold_accepting(self.analysis(rate), self.false_acceptance)

    def times_s(self, clip: Clip) -> Floats:
        """The centre of each frame."""
        analysis = self.analysis(clip.rate)
        frames = analysis.frames_in(clip)
        return analysis.centre_s(np.arange(frames.start, frames.stop))

    def frequencies_hz(self, clip: Clip) -> Floats:
        analysis = self.analysis(clip.rate)
        return np.arange(analysis.bins, dtype=np.float64) * analysis.bin_hz

    def spectrogram(self, clip: Clip) -> Floats:
        """Magnitudes."""
        return self._map(clip, lambda tile: tile.magnitude, np.float32)

    def distance_map(self, clip: Clip) -> Floats:
        """The sine-distance before the median filter: 0 at a pure tone, 1 away from any peak."""
        return self._map(clip, lambda tile: tile.distance, np.float32)

    def mask(self, clip: Clip) -> Bools:
        """The points whose median distance is below the threshold."""
        return clip.shared((self, "mask"), lambda: self._map(clip, lambda tile: tile.mask, np.bool_))

    def tonal_frames(self, clip: Clip) -> Bools:
        """The frames with any tonal point."""
        return np.asarray(self.mask(clip).any(axis=0))

    def components(self, clip: Clip) -> Components:
        """The mask as a short list of sinusoids, which is all that tracks and features need."""
        lenient = min(self.leniency * self.threshold_at(clip.rate), FAR)
        return clip.shared(
            (self, "components"), lambda: find_components(self._tiles(clip), self.analysis(clip.rate), lenient)
        )

    def detect(self, clip: Clip) -> Boxes:
        """One box for each track that is not a harmonic of a stronger one."""
        return self._tracks(clip).boxes

    def contours(self, clip: Clip) -> tuple[Boxes, list[Floats]]:
        """The boxes, and for each its track as rows of time in seconds and frequency in hertz."""
        boxes, points, spans = self._tracks(clip)
        return boxes, [points[start:stop] for start, stop in spans]

    def _tracks(self, clip: Clip) -> Tracks:
        return find_tracks(self.components(clip), self.analysis(clip.rate))

    def _tiles(self, clip: Clip) -> Iterator[Tile]:
        return tiles(clip, self.analysis(clip.rate), self.threshold_at(clip.rate))

    def _map(self, clip: Clip, pick: Callable[[Tile], NDArray[Any]], dtype: type) -> NDArray[Any]:
        nothing: NDArray[Any] = np.empty((self.analysis(clip.rate).bins, 0), dtype)
        return np.hstack([nothing, *(pick(tile)[:, tile.own] for tile in self._tiles(clip))])
