"""A detector that learns where its user puts the boundaries of syllables."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Self

import numpy as np

from dunnock.arrays import Boxes, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.detect.base import NO_SETTING, check_ranges
from dunnock.detect.fitted.frames import INSET, Frames, input_width
from dunnock.detect.fitted.levels import CONTEXT_S, Levels, measure_levels
from dunnock.detect.runs import find_runs, join_runs
from dunnock.dsp.bands import BandLayout
from dunnock.errors import UsageError

LONGEST_S = 3.0
_BAND_RANGE = 10**-2.5  # a box spans the bands within 25 dB of its strongest
_BATCH = 1024
_LEAST_PEAK_SCORE = 4.0  # the score, in log odds or decibels, that some frame of a syllable must reach
_LAYOUT = BandLayout(24, 300.0, 10_000.0, knee_hz=1500.0, hop_s=0.002, window_s=0.008)


@dataclass(frozen=True, eq=False)
class FittedDetector:
    """A small network that classifies each frame as inside a syllable or not. Until fitted, it uses thresholds.

    Args:
        layout: The bands and frames that it analyses.
        layers: The network, as `fitted` sets it: matrices whose last rows hold the biases.
        shortest_s: Shorter syllables are dropped.
        shortest_gap_s: Syllables closer than this are joined.
        labelled_share: How much of the sound in its training recordings the labels accounted for, as `fitted` sets it.

    Example:
        >>> dunnock.segment("song.wav", method=dunnock.load_model("bird.dunnock").detector)
    """

    layout: BandLayout = _LAYOUT
    layers: tuple[Floats, ...] = ()
    shortest_s: float = 0.012
    shortest_gap_s: float = 0.005
    labelled_share: float = field(default=0.0, metadata=NO_SETTING)

    margin_s = LONGEST_S + CONTEXT_S + 1.0
    step_s = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.layout, BandLayout):
            raise UsageError(f"expected a band layout, got {type(self.layout).__name__}")
        check_ranges(self, shortest_s=(0, LONGEST_S), shortest_gap_s=(0, 0.5), labelled_share=(0, 1))
        width = input_width(self.layout.bands)
        for layer in self.layers:
            if np.ndim(layer) != 2 or len(layer) != width + 1 or not np.isfinite(layer).all():
                raise UsageError("the detector's layers do not fit each other")
            width = layer.shape[1]
        if self.layers and width != 1:
            raise UsageError(f"expected one output from the detector's network, got {width}")

    def fitted(self, annotated: Iterable[tuple[Clip, Boxes]], *, fully_annotated: bool) -> Self:
        """Return a copy that is trained on the boxes, or this detector if too few of them are syllable-sized."""
        from dunnock.detect.fitted.training import learn  # It imports scikit-learn, which analysis does without.

        chunks = iter(annotated)
        if (first := next(chunks, None)) is None:
            return self
        layout = replace(self.layout, high_hz=min(self.layout.high_hz, 0.47 * first[0].rate))
        learned = learn(chain([first], chunks), layout, fully_annotated=fully_annotated)
        return self if learned is None else replace(self, layout=layout, **learned._asdict())

    def detect(self, clip: Clip) -> Boxes:
        levels = measure_levels(clip, self.layout)
        frames = Frames(levels)
        scores = self._log_odds(frames) if self.layers else frames.over_thresholds_db()
        inside = (np.convolve(scores, np.ones(3), "same") > 0) & levels.power.any(axis=1)
        runs = find_runs(inside)
        runs = runs[np.array([scores[start:stop].max() > _LEAST_PEAK_SCORE for start, stop in runs], bool)]
        if not len(runs):
            return np.empty((0, 4))
        hop_s, inset = self.layout.hop_s, INSET if self.layers else 0
        runs = join_runs(runs, self.shortest_gap_s / hop_s)
        runs = runs[runs[:, 1] - runs[:, 0] + 2 * inset >= self.shortest_s / hop_s]
        runs[:, 1] = np.minimum(runs[:, 1], runs[:, 0] + round(LONGEST_S / hop_s))
        # Each syllable gets back its inset, but no more than half of the gap beside it.
        middles = (runs[:-1, 1] + runs[1:, 0]) / 2
        starts = np.maximum(runs[:, 0] - inset, np.r_[-np.inf, middles])
        ends = np.minimum(runs[:, 1] + inset, np.r_[middles, np.inf])
        times_s = (levels.first + np.column_stack([starts, ends]) - 0.5) * hop_s
        bands_hz = np.minimum(self._bands_hz(levels, runs), clip.rate / 2)
        return np.hstack([np.clip(times_s, clip.start_s, clip.end_s), bands_hz])

    def _log_odds(self, frames: Frames) -> Floats:
        """Compute for each frame the log odds that it is inside a syllable."""
        odds = np.empty(len(frames.values), np.float32)
        for start in range(0, len(odds), _BATCH):
            values = frames.in_context(np.arange(start, min(start + _BATCH, len(odds))))
            for layer in self.layers[:-1]:
                values = np.maximum(values @ layer[:-1] + layer[-1], 0)
            odds[start : start + _BATCH] = values @ self.layers[-1][:-1, 0] + self.layers[-1][-1, 0]
        return odds

    def _bands_hz(self, levels: Levels, runs: Ints) -> Floats:
        means = np.array([levels.power[start:stop].mean(axis=0) for start, stop in runs]).reshape(-1, self.layout.bands)
        excess = means - 5 * levels.floor[levels.step[runs[:, 0]]]
        strongest = excess.max(axis=1, keepdims=True)
        strong = excess >= np.minimum(strongest, _BAND_RANGE * strongest)
        lowest, stop = strong.argmax(axis=1), self.layout.bands - strong[:, ::-1].argmax(axis=1)
        return self.layout.hz(np.column_stack([lowest, stop]) - 0.5)
