"""Models built on a backbone, which scores whole windows and may find several species in one."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.special import expit, logit

from dunnock.arrays import Bools, Boxes, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.backbones import get_backbone
from dunnock.backbones.languages import names_in_language, translations
from dunnock.classify.calibration import Calibration
from dunnock.classify.scorers.base import Scorer
from dunnock.classify.scorers.blend import BlendScorer
from dunnock.describe.backbone.description import BackboneDescription
from dunnock.describe.base import Described
from dunnock.detect.base import own_boxes
from dunnock.detect.floor import FloorDetector
from dunnock.errors import ModelError
from dunnock.model.file import stages_digest
from dunnock.model.model import Model
from dunnock.model.predictions import DescribedChunk, Predictions, Scored
from dunnock.model.species_filter import Species, check_place, listed_names
from dunnock.taxa.index import NameIndex
from dunnock.taxa.kinds import is_species
from dunnock.taxa.labels import common_name, scientific_name
from dunnock.taxa.lists import match_list

if TYPE_CHECKING:
    import pandas as pd

_LOGITS_PER_SCORE = 10.0
# A bird that is run alone seldom loses this many logits, and another sound in its window nearly always does.
_MOST_LOST_ALONE = 5.0
_MOST_CANDIDATES = 5  # in each window
_LEAST_CANDIDATE = {False: 0.002, True: 0.0002}  # with one look, and with two, whose low scores still rank well
# A species that is ruled out is still reported from the first score, or from the second if it is of another region.
_CONFIDENT, _CONFIDENT_OF_STRANGER = 0.7, 0.95
_LEAST_IN_REGION = 0.001  # occurrence over the whole year


@dataclass(frozen=True, eq=False)
class BackboneModel(Model):
    """A model whose first `trained` classes were learned from examples. Any others are the backbone's own.

    `outputs` has the backbone's output for each class, or −1. Where there is one, a class's logit is the backbone's,
    raised by the classifier's score and lowered by that of `rejections`. Another class has its calibrated probability.
    """

    description: BackboneDescription = field(repr=False)
    trained: int = 0
    outputs: Ints = field(default_factory=lambda: np.empty(0, int), repr=False)
    rejections: Scorer | None = field(default=None, repr=False)
    """Scores how much a sound resembles those that the user rejected, for each of `rejected_classes`."""
    rejected_classes: Ints = field(default_factory=lambda: np.empty(0, int), repr=False)
    possible: Ints | None = field(default=None, repr=False)
    """The classes that `limited` left; None for all."""
    unexpected_from: Floats | None = field(default=None, repr=False)
    """For each class that a place ruled out, the score from which it is reported as unexpected; 1 for the others."""
    labels_sha256: str = field(default="", repr=False)
    """The digest of the backbone's labels, which give `outputs` their meaning; "" in a model of format 3."""

    @property
    def step_s(self) -> float:
        return math.lcm(self.description.network.window_s, math.ceil(self.detector.step_s))

    @property
    def keeps_species(self) -> bool:
        return len(self.classes) > self.trained

    @property
    def listed_classes(self) -> tuple[str, ...]:
        return self.classes[: self.trained]

    @cached_property
    def is_possible(self) -> Bools:
        return np.isin(np.arange(len(self.classes)), self._possible)

    def limited(
        self,
        lat: float | None = None,
        lon: float | None = None,
        week: int | None = None,
        species: Species | None = None,
        also: Species | None = None,
    ) -> Self:
        if not self.keeps_species:
            return super().limited(lat, lon, week, species, also)
        check_place(lat, lon, week)
        is_possible, unexpected_from = self.is_possible.copy(), self.unexpected_from
        if species is not None:
            is_possible, unexpected_from = self._is_listed(species), None
        elif lat is not None and lon is not None and self.possible is None:
            least = self.description.network.range_model.least_occurrence
            occurrence = self._occurrence(lat, lon, week)
            is_possible = ~(occurrence < min(least, float(np.nanmax(occurrence, initial=0))))  # NaN stays possible.
            is_in_region = self._occurrence(lat, lon, None) > _LEAST_IN_REGION
            unexpected_from = np.where(is_in_region, _CONFIDENT, _CONFIDENT_OF_STRANGER)
        elif also is None:
            return self
        if also is not None:
            is_possible |= self._is_listed(also)
        if unexpected_from is not None:
            unexpected_from = np.where(is_possible, 1.0, unexpected_from)
        possible = None if species is None and is_possible.all() and lat is None else np.flatnonzero(is_possible)
        limited = replace(self, possible=possible, unexpected_from=unexpected_from)
        vars(limited)["_index"] = self._index
        return limited

    def likely_species(
        self, lat: float, lon: float, week: int | None = None, *, language: str | None = None
    ) -> "pd.DataFrame":
        import pandas as pd

        places = np.flatnonzero(self.limited(lat, lon, week).is_possible)
        table = pd.DataFrame({"label": pd.array([self.classes[place] for place in places], dtype=str)})
        with names_in_language(language):
            table["scientific_name"] = table["label"].map(scientific_name)
            table["common_name"] = table["label"].map(common_name)
        table["occurrence"] = self._occurrence(lat, lon, week)[places].round(4)
        return table.sort_values("occurrence", ascending=False, kind="stable", ignore_index=True)

    def with_looks(self, quick: bool | None) -> Self:
        if quick is None or quick != self.description.second_look:
            return self
        description = replace(self.description, second_look=not quick)
        own = {} if self.trained else dict.fromkeys(("threshold", "recording_threshold"), description.threshold)
        changed = replace(self, description=description, **own)  # type: ignore[arg-type]
        if self.file_sha256:
            object.__setattr__(changed, "file_sha256", stages_digest([self.file_sha256, quick]))
        return changed

    def hear(self, clip: Clip) -> DescribedChunk:
        boxes, described = self.description.describe_with_windows(clip, own_boxes(self.detector, clip))
        return DescribedChunk(boxes, described, np.ones(len(boxes), bool))

    def embed_chunk(self, clip: Clip) -> tuple[Boxes, Floats]:
        boxes, described = self.description.describe_with_windows(clip, np.empty((0, 4)))
        return self.embeddings(DescribedChunk(boxes, described, np.ones(len(boxes), bool)))

    def embeddings(self, chunk: DescribedChunk) -> tuple[Boxes, Floats]:
        assert chunk.described.windows
        whole = np.flatnonzero(np.isnan(chunk.boxes[:, 2]))
        return chunk.boxes[whole], self.description.embeddings(chunk.described.windows)[whole]

    def score(self, boxes: Boxes, described: Described) -> Scored:
        scores = self.scorer.scores(described.values).astype(np.float64)
        probabilities = np.zeros((len(boxes), len(self.classes)), np.float32)
        probabilities[:, self._possible] = expit(self._logits(boxes, described, scores, self._possible))
        prominence = np.ones(len(boxes)) if described.prominence is None else described.prominence
        return Scored(boxes, scores, prominence, probabilities)

    def evidence(self, clip: Clip) -> Scored:
        """Score a chunk, and keep only each class's best probability. All of a long recording's would fill memory."""
        boxes, described, _ = self.hear(clip)
        scored = self.score(boxes, described)
        best = scored.probabilities.max(axis=0, initial=0)
        unexpected = self._unexpected(boxes, described, scored.scores)
        np.maximum.at(best, unexpected.best, unexpected.probability)
        return scored._replace(probabilities=best[None])

    def recording_probabilities(self, parts: Sequence[Scored]) -> Floats:
        best = np.vstack([np.zeros(len(self.classes)), *(part.probabilities for part in parts)]).max(axis=0)
        if len(own := np.flatnonzero(self.outputs < 0)):
            best[own] = np.where(best[own] > 0, super().recording_probabilities(parts)[own], 0)
        return np.asarray(best)

    def guess_heard(self, chunk: DescribedChunk) -> Predictions:
        """Predict among the possible classes, and add any confident predictions of classes that were ruled out."""
        boxes, described, _ = chunk
        scores = self.scorer.scores(described.values).astype(np.float64)
        expected = self._predict(boxes, described, scores, self._possible)
        predictions = Predictions.join([expected, self._unexpected(boxes, described, scores)])
        return predictions.take(np.argsort(predictions.boxes[:, 0], kind="stable"))

    def default_thresholds(self, threshold: float) -> Floats:
        return np.where(np.arange(len(self.classes)) < self.trained, threshold, self.description.threshold)

    def fits_together(self) -> bool:
        blank = np.zeros((1, len(self.description.steps)), np.float32)
        rejects = self.scorer.scores(blank).shape[1] - self.trained
        return self.outputs.shape == (len(self.classes),) and self.trained <= len(self.classes) and rejects in (0, 1)

    @cached_property
    def _index(self) -> NameIndex:
        return NameIndex(self.classes, translations)

    @cached_property
    def _possible(self) -> Ints:
        return np.arange(len(self.classes)) if self.possible is None else self.possible

    @cached_property
    def _checked_outputs(self) -> Ints:
        """`outputs`, checked to mean the same species with the backbone's files on this machine."""
        labels = self.description.network.labels
        is_same = self.labels_sha256 in ("", labels_digest(labels)) and bool((self.outputs < len(labels)).all())
        if not (is_same and tuple(labels[k] for k in self.outputs[self.trained :]) == self.classes[self.trained :]):
            raise ModelError(f"this model was made with other files of {self.description.backbone} than are here now")
        return self.outputs

    def _is_listed(self, species: Species) -> Bools:
        return np.isin(np.arange(len(self.classes)), match_list(self._index, *listed_names(species)))

    def _occurrence(self, lat: float, lon: float, week: int | None) -> Floats:
        """Return each class's occurrence. It is NaN, never ruled out, if trained or absent from the range model."""
        by_output = _occurrence(self.description.backbone, float(lat), float(lon), week)
        return np.concatenate([np.full(self.trained, np.nan), by_output[self._checked_outputs[self.trained :]]])

    def _predict(self, boxes: Boxes, described: Described, scores: Floats, classes: Ints) -> Predictions:
        """Predict each box's likeliest class. A class found in a window but best on no box gets the whole window."""
        logits = self._logits(boxes, described, scores, classes)
        firsts, window = _window_positions(self.description.window_numbers(boxes))
        window_best = np.maximum.reduceat(logits, firsts)
        is_whole = np.isnan(boxes[:, 2])
        banded, whole = np.flatnonzero(~is_whole), np.flatnonzero(is_whole)

        # Each box gets its best class. `is_boxed` marks the classes whose best logit in a window is then on a box.
        best = logits[banded].argmax(axis=1)
        best_logits = logits[banded, best]
        is_boxed, is_top = np.zeros(window_best.shape, bool), best_logits == window_best[window[banded], best]
        is_boxed[window[banded][is_top], best[is_top]] = True

        # Those of a window's few likeliest classes that have no box go on the window's own row.
        found_in, candidate = np.nonzero(window_best > logit(_LEAST_CANDIDATE[self.description.second_look]))
        by_rank = np.lexsort([-window_best[found_in, candidate], found_in])
        rank = np.arange(len(found_in)) - np.searchsorted(found_in, found_in)
        boxless = by_rank[(rank < _MOST_CANDIDATES) & ~is_boxed[found_in, candidate][by_rank]]
        found_in, candidate = found_in[boxless], candidate[boxless]

        rows, best = np.r_[banded, whole[found_in]], np.r_[best, candidate]
        probability = expit(np.r_[best_logits, window_best[found_in, candidate]].astype(np.float64))
        return Predictions(boxes[rows], classes[best], probability).take(np.argsort(rows, kind="stable"))

    def _unexpected(self, boxes: Boxes, described: Described, scores: Floats) -> Predictions:
        """Return the confident predictions that the model would make if the place had not ruled their species out."""
        if self.unexpected_from is None or not len(boxes):
            return Predictions.join([])
        assert described.windows
        watched = np.flatnonzero(self.unexpected_from < 1)
        windows = described.windows.take(_window_positions(self.description.window_numbers(boxes))[0])
        highest = expit(self.description.logits(windows, self._checked_outputs[watched])[0].max(axis=0))
        confident = [k for k in watched[highest >= self.unexpected_from[watched]] if is_species(self.classes[k])]
        if not confident:
            return Predictions.join([])
        predictions = self._predict(boxes, described, scores, np.union1d(self._possible, confident))
        is_kept = np.isin(predictions.best, confident) & predictions.named(self.unexpected_from)
        return predictions.take(np.flatnonzero(is_kept))

    def _logits(self, boxes: Boxes, described: Described, scores: Floats, classes: Ints) -> Floats:
        """Return each box's logit for each of `classes`, which ascend. `scores` are the classifier's."""
        assert described.windows
        outputs = self._checked_outputs[classes]
        numbers, is_whole = self.description.window_numbers(boxes), np.isnan(boxes[:, 2:3])
        # The boxes of one voice have the same logits, so only the first of each is scored.
        voices = np.column_stack([numbers, described.windows.window, described.windows.voice, is_whole])
        _, firsts, voice = np.unique(voices, axis=0, return_index=True, return_inverse=True)
        together, alone = self.description.logits(described.windows.take(firsts), outputs.clip(0))
        together[:, outputs < 0] = alone[:, outputs < 0] = 0
        logits = _share_among_boxes(numbers[firsts], is_whole[firsts], together, alone)[voice.ravel()]

        trained = classes[classes < self.trained]
        if len(trained):
            own = logit(self.calibration.probabilities(scores, self.trained)[:, trained].clip(1e-12, 1 - 1e-12))
            raised = logits[:, : len(trained)] + _LOGITS_PER_SCORE * scores[:, trained]
            logits[:, : len(trained)] = np.where((outputs[: len(trained)] < 0) & (raised > -np.inf), own, raised)
        if self.rejections is not None:
            is_asked: Bools = np.isin(self.rejected_classes, classes)
            places = np.searchsorted(classes, self.rejected_classes[is_asked])
            logits[:, places] -= _LOGITS_PER_SCORE * self.rejections.scores(described.values)[:, is_asked].clip(0)
        return logits


def labels_digest(labels: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(labels).encode()).hexdigest()


@lru_cache(maxsize=256)
def _occurrence(backbone: str, lat: float, lon: float, week: int | None) -> Floats:
    return get_backbone(backbone).range_model.occurrence(lat, lon, week)


def _window_positions(numbers: Ints) -> tuple[Ints, Ints]:
    """Return each window's first box and each box's window counted from 0, given the ascending window numbers."""
    is_first = np.diff(numbers, prepend=-1) != 0
    return np.flatnonzero(is_first), np.cumsum(is_first) - 1


def _share_among_boxes(numbers: Ints, is_whole: Bools, together: Floats, alone: Floats) -> Floats:
    """Share a window's logits out among its boxes.

    `together` has the whole window's logits, and `alone` those of each box's voice by itself. A class's logit is
    lowered on the voices that are not its own, and to −∞ on the window's own row if one of its boxes has the class.
    """
    firsts, window = _window_positions(numbers)
    best_voice = np.maximum.reduceat(np.where(is_whole, -np.inf, alone), firsts)[window]
    is_boxed = best_voice > together - _MOST_LOST_ALONE
    # The best voice keeps the backbone's logit, and so does any that reaches it alone.
    enough = np.where(is_boxed, np.minimum(together, best_voice), together)
    return np.where(is_whole & is_boxed, -np.inf, together - (enough - alone).clip(0))


def ready_made(name: str, description: BackboneDescription | None = None) -> BackboneModel:
    """Build the backbone's model with no trained classes. `description` replaces its usual one."""
    description = description or BackboneDescription(name, second_look=get_backbone(name).takes_second_look)
    classes = description.network.labels
    unused = Calibration(1.0, 0.0, 0.0, 0.0, 0.0)
    model = BackboneModel(
        recipe=name,
        classes=classes,
        class_bands_hz=np.zeros((len(classes), 2)),
        detector=FloorDetector(),
        description=description,
        scorer=BlendScorer(),
        songs=None,
        pooling="mean",
        calibration=unused,
        threshold=description.threshold,
        recording_calibration=unused,
        recording_threshold=description.threshold,
        training={"notice": description.network.licence, "counts": {}},
        outputs=np.arange(len(classes)),
        labels_sha256=labels_digest(classes),
    )
    # It has no file, and a survey must know it again under a later Dunnock that describes sound alike.
    object.__setattr__(model, "file_sha256", stages_digest([model.hearing, classes]))
    return model
