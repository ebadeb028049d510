"""Telling a model's own bird from another, by the song around each syllable."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from dunnock.arrays import Boxes, Floats
from dunnock.detect.base import NO_SETTING, Detector, check_ranges
from dunnock.detect.fitted.detector import FittedDetector

_STRANGER_ODDS = 1e-15  # Not 0, so that the classes keep their order.


@dataclass(frozen=True)
class SingerCheck:
    """Leaves syllables unnamed unless the song around them fits the model as its own bird's does.

    One syllable cannot tell: another bird may share a type, and the model's own may slur one. A sound's fit is its best
    score. The song's is the mean over the sounds that start within `reach_s`, where those taken for one type together
    count as the root of their number, so that neither a trill nor a run of calls decides alone.

    Args:
        reach_s: How far on each side of a syllable the song is measured.
        least_fit: The share of `usual_fit` that the song must reach. With 0, any bird is named.
        usual_fit: The fit of the model's own bird, as `fitted` sets it.
    """

    reach_s: float = 2.0
    least_fit: float = 0.65
    usual_fit: float = field(default=1.0, metadata=NO_SETTING)

    def __post_init__(self) -> None:
        check_ranges(self, reach_s=(0, 30), least_fit=(0, 1), usual_fit=(0, np.inf))

    def fitted(self, held_out_scores: Floats, detector: Detector) -> Self:
        """Set `usual_fit` from the labelled syllables. Unlabelled ones may fit as badly as a stranger's, so count 0."""
        share = detector.labelled_share if isinstance(detector, FittedDetector) else 1.0
        fits = _fits(held_out_scores[~np.isnan(held_out_scores[:, 0])])
        return replace(self, usual_fit=share * float(fits.sum()) / max(len(fits), 1))

    def pooled(self, boxes: Boxes, values: Floats, scores: Floats, prominence: Floats) -> tuple[Floats, Floats]:
        """Return the scores unchanged, and the factor on each box's odds. The boxes are in order of start."""
        firsts = np.searchsorted(boxes[:, 0], boxes[:, 0] - self.reach_s)
        stops = np.searchsorted(boxes[:, 0], boxes[:, 0] + self.reach_s, side="right")

        def sum_nearby(per_box: Floats) -> Floats:
            running = np.vstack([np.zeros(per_box.shape[1]), per_box.cumsum(axis=0)])
            return np.asarray(running[stops] - running[firsts])

        is_type = np.eye(scores.shape[1])[scores.argmax(axis=1)]
        counts, fits = sum_nearby(is_type), sum_nearby(is_type * _fits(scores)[:, None])
        song_fit = (fits / np.sqrt(counts.clip(1))).sum(axis=1) / np.sqrt(counts).sum(axis=1)
        return scores, np.where(song_fit >= self.least_fit * self.usual_fit, 1.0, _STRANGER_ODDS)


def _fits(scores: Floats) -> Floats:
    """Return each sound's best score. The reject class counts, since known cage noise is no sign of another bird."""
    return np.asarray(scores.max(axis=1).clip(0))
