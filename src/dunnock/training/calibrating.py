"""Calibrating held-out scores into the probabilities of syllables and of whole recordings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dunnock.arrays import Bools, Floats, Ints
from dunnock.classify.calibration import Calibration, fit_calibration
from dunnock.classify.one_vs_rest import OneVsRestCalibration, score_spreads
from dunnock.detect.base import check_ranges
from dunnock.model.pooling import Pooling, pool
from dunnock.training.syllables import BACKGROUND, INVENTED, REVIEWED

_BAG = ["file", "label", "copy"]  # A bag is the syllables of one class in one copy of a recording.
_MOST_SOUNDS = 15_000  # Plenty for five numbers, and it bounds the memory that hundreds of classes take.
_MOST_LABEL_NOISE = 0.1  # Some recordings are mislabelled, or led by another bird.
_LOGITS_PER_Z = 0.65  # Logistic regression on held-out scores gave 0.6 to 0.9 for each set of real birds.
_MOST_WIDENING, _ENOUGH_CLASSES = 0.3, 20  # of a spread: by this share with one class, and by nothing from 20
_OWN_SCORES = (0.1, 0.35)  # the mean held-out scores at which a class gets none of that widening, and all of it


@dataclass(frozen=True)
class CalibrationPolicy:
    """How many sounds of unknown birds (strangers) the probabilities allow for, and the default thresholds.

    Two things stand in for birds that the model never met. Each held-out sound is used again with its own class struck
    out, with the weight `struck_out`. And invented sounds, if any were trained on, together weigh as much as
    `invented_sounds` classes among syllables: a site has as many other birds whether the model knows one or fifty.
    Recordings are chosen by people, who ask less about strangers the more classes a model knows; there invented sounds
    weigh as much as `invented_recordings` over the root of the number of classes.

    With `even_odds_z`, a kernel machine's syllables get a OneVsRestCalibration instead. Close examples say little about
    how faint birds will score, so its curve is not fitted to them: it was set on passive sound.
    """

    struck_out: float = 0.1
    invented_sounds: float = 1.0
    invented_recordings: float = 1.0
    even_odds_z: float | None = None
    threshold: float = 0.5
    recording_threshold: float = 0.5

    def __post_init__(self) -> None:
        check_ranges(self, struck_out=(0, np.inf), invented_sounds=(0, np.inf), invented_recordings=(0, np.inf))
        check_ranges(self, threshold=(0, 1), recording_threshold=(0, 1), even_odds_z=(0, 100))

    def for_syllables(
        self, table: pd.DataFrame, scores: Floats, targets: Ints, classes: int, *, is_one_vs_rest: bool
    ) -> Calibration | OneVsRestCalibration:
        """Calibrate single sounds. `is_one_vs_rest` says that each score is near 1 for its class and 0 for others."""
        if is_one_vs_rest and self.even_odds_z is not None:
            # A background may hold the classes, and cards are reviewed because they are doubtful: no fair samples.
            is_fair = ~table["source"].isin([BACKGROUND, REVIEWED])
            spreads = score_spreads(scores, targets, (table["weight"] * is_fair).to_numpy(), classes)
            spreads *= spread_factors(scores, targets, table["weight"].to_numpy(), classes)
            return OneVsRestCalibration(spreads, _LOGITS_PER_Z, self.even_odds_z)
        # The syllables of a bag are right or wrong together, so they count as the root of their number.
        bags = table.groupby(_BAG)["weight"]
        weights = (table["weight"] * (bags.transform("size") ** 0.5 / bags.transform("sum"))).to_numpy()
        invented = (table["source"] == INVENTED).to_numpy()
        return self._fitted(scores, targets, weights, classes, invented, self.invented_sounds, 0.0)

    def for_recordings(
        self, table: pd.DataFrame, scores: Floats, targets: Ints, classes: int, pooling: Pooling
    ) -> Calibration:
        bags, weights = list(map(np.asarray, table.groupby(_BAG).indices.values())), table["weight"].to_numpy()
        pooled = np.stack([pool(scores[bag], weights[bag], pooling) for bag in bags])
        firsts = np.array([bag[0] for bag in bags])
        invented = (table["source"] == INVENTED).to_numpy()[firsts]
        strangers = self.invented_recordings / classes**0.5
        equal = np.ones(len(bags))
        return self._fitted(pooled, targets[firsts], equal, classes, invented, strangers, _MOST_LABEL_NOISE)

    def _fitted(
        self,
        scores: Floats,
        targets: Ints,
        weights: Floats,
        classes: int,
        invented: Bools,
        invented_classes: float,
        most_label_noise: float,
    ) -> Calibration:
        scored = np.flatnonzero(~np.isnan(scores[:, 0]))
        if invented.any():
            known = scored[targets[scored] < classes]
            one_class = weights[known].sum() / len(np.unique(targets[known]))
            weights = np.where(invented, invented_classes * one_class / invented.sum(), weights)
        if len(scored) > _MOST_SOUNDS:
            scored = np.random.default_rng(0).choice(scored, _MOST_SOUNDS, replace=False)
        return fit_calibration(
            scores[scored],
            targets[scored],
            weights[scored],
            classes,
            struck_out=self.struck_out,
            most_label_noise=most_label_noise,
        )


def spread_factors(scores: Floats, targets: Ints, weights: Floats, classes: int) -> Floats:
    """Return the factor that widens each class's spread, since real strangers score higher than invented ones.

    A model of few classes has met few real birds. A class can afford a wider spread the higher its own held-out sounds
    score. One that could not be held out is treated with the most caution.
    """
    own_scores = np.ones(classes)
    for column in range(classes):
        if (is_own := (targets == column) & ~np.isnan(scores[:, column])).any():
            own_scores[column] = np.average(scores[is_own, column].clip(0), weights=weights[is_own])
    widening = np.interp(classes, (1, _ENOUGH_CLASSES), (_MOST_WIDENING, 0))
    return np.asarray(1 + widening * np.interp(own_scores, _OWN_SCORES, (0, 1)))
