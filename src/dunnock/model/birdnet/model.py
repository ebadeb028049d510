"""Models that stand on BirdNET. It names windows, and several species in one, so they name in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit, logit

from dunnock.arrays import Bools, Boxes, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.classify.scorers.base import Scorer
from dunnock.describe.base import Described
from dunnock.describe.birdnet import files
from dunnock.describe.birdnet.description import BirdnetDescription, window_numbers
from dunnock.detect.base import own_boxes
from dunnock.model.birdnet.limits import NameIndex, Species, check_place, unlikely_species
from dunnock.model.model import Guesses, Heard, Model, Scored

BIRDNET_THRESHOLD = 0.25  # BirdNET-Analyzer's default
_LOGITS_PER_SCORE = 10.0
# A bird heard alone seldom loses this many logits, and another sound in its window nearly always does.
_MOST_LOST_ALONE = 5.0
_MOST_CANDIDATES, _LEAST_CANDIDATE = 5, 0.002  # in each window


@dataclass(frozen=True, eq=False)
class BirdnetModel(Model):
    """The first `trained` classes were learned from examples. Any others are BirdNET's, as it knows them.

    `outputs` has BirdNET's output for each class, or −1. Where there is one, a class's logit is BirdNET's, raised by
    the classifier's score and lowered by that of `rejections`. Another class has its calibrated probability.
    """

    description: BirdnetDescription = field(repr=False)
    trained: int = 0
    outputs: Ints = field(default_factory=lambda: np.empty(0, int), repr=False)
    rejections: Scorer | None = field(default=None, repr=False)
    """How like the user's rejected sounds a sound is, for each of `rejected_classes`."""
    rejected_classes: Ints = field(default_factory=lambda: np.empty(0, int), repr=False)
    possible: Ints | None = field(default=None, repr=False)
    """The classes that `limited` left; None for all."""

    @property
    def step_s(self) -> float:
        return 6.0  # whole windows, and whole steps of the detector

    @property
    def keeps_species(self) -> bool:
        return len(self.classes) > self.trained

    @property
    def listed_classes(self) -> tuple[str, ...]:
        return self.classes[: self.trained]

    @property
    def possible_classes(self) -> tuple[str, ...]:
        return tuple(self.classes[place] for place in self._possible)

    def limited(
        self,
        lat: float | None = None,
        lon: float | None = None,
        week: int | None = None,
        species: Species | None = None,
    ) -> Self:
        if not self.keeps_species:
            return super().limited(lat, lon, week, species)
        check_place(lat, lon, week)
        if species is not None:
            possible = self._index.listed(species)
        elif lat is None or lon is None or self.possible is not None:
            return self
        else:
            unlikely = unlikely_species(self.description.version, float(lat), float(lon), week)
            is_likely = [name.partition("_")[0] not in unlikely for name in self.classes[self.trained :]]
            possible = np.flatnonzero([True] * self.trained + is_likely).tolist()
        return replace(self, possible=np.array(possible, int))

    def hear(self, clip: Clip) -> Heard:
        boxes, described = self.description.describe_with_windows(clip, own_boxes(self.detector, clip))
        return Heard(boxes, described, np.ones(len(boxes), bool))

    def score(self, boxes: Boxes, described: Described) -> Scored:
        scores, logits = self._logits(boxes, described.values)
        probabilities = np.zeros((len(boxes), len(self.classes)), np.float32)
        probabilities[:, self._possible] = expit(logits)
        prominence = np.ones(len(boxes)) if described.prominence is None else described.prominence
        return Scored(boxes, scores, prominence, probabilities)

    def evidence(self, clip: Clip) -> Scored:
        """Only each class's best probability, since a long recording's would fill the memory."""
        scored = self.score_chunk(clip)
        return scored._replace(probabilities=scored.probabilities.max(axis=0, keepdims=True, initial=0))

    def recording_probabilities(self, parts: Sequence[Scored]) -> Floats:
        best = np.vstack([np.zeros(len(self.classes)), *(part.probabilities for part in parts)]).max(axis=0)
        if len(own := np.flatnonzero(self.outputs < 0)):
            best[own] = np.where(best[own] > 0, super().recording_probabilities(parts)[own], 0)
        return np.asarray(best)

    def guess_heard(self, heard: Heard) -> Guesses:
        """Each box gets its likeliest class. A class that is heard in a window but best on no box gets the window."""
        boxes = heard.boxes
        logits = self._logits(boxes, heard.described.values)[1]
        firsts, window = _windows(boxes)
        tops = np.maximum.reduceat(logits, firsts)

        banded, whole = (np.flatnonzero(np.isnan(boxes[:, 2]) == is_whole) for is_whole in (False, True))
        best = logits[banded].argmax(axis=1)
        values = logits[banded, best]
        is_boxed, is_top = np.zeros(tops.shape, bool), values == tops[window[banded], best]
        is_boxed[window[banded][is_top], best[is_top]] = True

        heard_in, candidate = np.nonzero(tops > logit(_LEAST_CANDIDATE))
        by_rank = np.lexsort([-tops[heard_in, candidate], heard_in])
        rank = np.arange(len(heard_in)) - np.searchsorted(heard_in, heard_in)
        boxless = by_rank[(rank < _MOST_CANDIDATES) & ~is_boxed[heard_in, candidate][by_rank]]
        heard_in, candidate = heard_in[boxless], candidate[boxless]

        rows, best = np.r_[banded, whole[heard_in]], np.r_[best, candidate]
        values, order = np.r_[values, tops[heard_in, candidate]].astype(np.float64), np.argsort(rows, kind="stable")
        return Guesses(boxes[rows[order]], self._possible[best[order]], expit(values[order]))

    def default_thresholds(self, threshold: float) -> Floats:
        return np.where(np.arange(len(self.classes)) < self.trained, threshold, BIRDNET_THRESHOLD)

    def fits_together(self) -> bool:
        known = len(files.labels(self.description.version))
        return (
            self.outputs.shape == (len(self.classes),)
            and 0 <= self.trained <= len(self.classes)
            and bool((self.outputs < known).all())
            and tuple(files.labels(self.description.version)[k] for k in self.outputs[self.trained :])
            == self.classes[self.trained :]
        )

    @cached_property
    def _index(self) -> NameIndex:
        return NameIndex(self.classes)

    @cached_property
    def _possible(self) -> Ints:
        return np.arange(len(self.classes)) if self.possible is None else self.possible

    def _logits(self, boxes: Boxes, values: Floats) -> tuple[Floats, Floats]:
        """The classifier's scores, and each box's logit for each possible class."""
        outputs = self.outputs[self._possible]
        logits, alone = self.description.logits(values, outputs.clip(0))
        logits[:, outputs < 0] = alone[:, outputs < 0] = 0
        logits = _shared_out(boxes, logits, alone)

        scores = self.scorer.scores(values).astype(np.float64)
        trained = self._possible[self._possible < self.trained]
        if len(trained):
            own = logit(self.calibration.probabilities(scores, self.trained)[:, trained].clip(1e-12, 1 - 1e-12))
            raised = logits[:, : len(trained)] + _LOGITS_PER_SCORE * scores[:, trained]
            logits[:, : len(trained)] = np.where((outputs[: len(trained)] < 0) & (raised > -np.inf), own, raised)
        if self.rejections is not None:
            is_possible: Bools = np.isin(self.rejected_classes, self._possible)
            places = np.searchsorted(self._possible, self.rejected_classes[is_possible])
            logits[:, places] -= _LOGITS_PER_SCORE * self.rejections.scores(values)[:, is_possible].clip(0)
        return scores, logits


def _windows(boxes: Boxes) -> tuple[Ints, Ints]:
    """For boxes in order of start: the first of each window, and each box's window, counted from 0."""
    is_first = np.diff(window_numbers(boxes), prepend=-1) != 0
    return np.flatnonzero(is_first), np.cumsum(is_first) - 1


def _shared_out(boxes: Boxes, together: Floats, alone: Floats) -> Floats:
    """Logits that are lower on the voices that are not a class's, and −∞ on a window that leaves it to its boxes."""
    firsts, window = _windows(boxes)
    whole = np.isnan(boxes[:, 2:3])
    best_voice = np.maximum.reduceat(np.where(whole, -np.inf, alone), firsts)[window]
    is_boxed = best_voice > together - _MOST_LOST_ALONE
    # The best voice keeps BirdNET's logit, and so does any that reaches it alone.
    enough = np.where(is_boxed, np.minimum(together, best_voice), together)
    return np.where(whole & is_boxed, -np.inf, together - (enough - alone).clip(0))
