"""A trained recogniser."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, TypeAlias, get_args

import numpy as np
import pandas as pd

from dunnock.arrays import Boxes, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.audio.metadata import clock_times, read_metadata
from dunnock.audio.reader import AudioInput, Reader, Status
from dunnock.audio.recording import Source
from dunnock.classify.calibration import Calibration
from dunnock.classify.scorers.base import Scorer
from dunnock.describe.base import Described, Description
from dunnock.detect.base import Detector, own_boxes
from dunnock.errors import ModelError, UsageError
from dunnock.files import PathLike, check_writable
from dunnock.labels.events import UNKNOWN, box_table
from dunnock.model.file import read_model, write_model
from dunnock.model.pooling import Pooling, average_rows, pool
from dunnock.model.songs import merge_songs

MOST_OF_BAND = 0.85
"""A recording that holds this much of the band that a description hears is as good as a full one."""

Threshold: TypeAlias = float | Mapping[str, float] | None
"""One for all classes, one for some of them by name, or the model's own."""


class Guesses(NamedTuple):
    """Each box's likeliest class and its probability, before any threshold; −1 and 0 where nothing could be scored."""

    boxes: Boxes
    best: Ints
    probability: Floats


def split_reject(scores: Floats, classes: int) -> tuple[Floats, Floats]:
    """The classes' columns, and the reject class's, which is last if there is one."""
    return scores[:, :classes], scores[:, classes:].sum(axis=1)


@dataclass(frozen=True, eq=False)
class Model:
    """Made by `dunnock.train` or `dunnock.load_model`. Its fields are exactly what the model file holds."""

    recipe: str
    classes: tuple[str, ...]
    class_bands_hz: Floats = field(repr=False)
    detector: Detector = field(repr=False)
    description: Description = field(repr=False)
    scorer: Scorer = field(repr=False)
    pooling: Pooling = field(repr=False)
    calibration: Calibration = field(repr=False)
    threshold: float
    recording_calibration: Calibration = field(repr=False)
    recording_threshold: float
    training: dict[str, Any] = field(repr=False)

    def analyze(
        self,
        audio: AudioInput,
        *,
        rate: int | None = None,
        threshold: Threshold = None,
        keep_unknown: bool = False,
        songs: bool = False,
        channel: int | None = None,
        timezone: str | None = None,
    ) -> pd.DataFrame:
        """One row per named syllable, or per song: `file,start_s,end_s,low_hz,high_hz,label,probability,time`."""
        limits = self.class_thresholds(threshold)

        def finish(guesses: list[Guesses], source: Source) -> pd.DataFrame:
            table = self.name_guesses(guesses, limits, keep_unknown=keep_unknown)
            start = None if isinstance(source, np.ndarray) else read_metadata(source, timezone=timezone).start
            return table.assign(time=clock_times(start, table["start_s"].to_numpy()))

        table = Reader(self.guess, self.margin_s, rate, channel, self.check_rate).tabulate(audio, finish, "Analysing")
        if not songs:
            return table
        merged = merge_songs(table)
        merged.attrs = table.attrs
        return merged

    def identify(
        self,
        audio: AudioInput,
        *,
        rate: int | None = None,
        top: int = 1,
        threshold: Threshold = None,
        channel: int | None = None,
    ) -> pd.DataFrame:
        """The `top` classes of each recording, best first: `file,label,probability`.

        A recording whose best class falls below the threshold gets one `unknown` row, with that class's probability.
        """
        if top < 1:
            raise UsageError(f"expected top to be 1 or more, got {top}")
        limits = self.class_thresholds(threshold, default=self.recording_threshold)

        def finish(scores: list[Floats], _: Source) -> pd.DataFrame:
            chances = self.recording_probabilities(np.concatenate(scores) if scores else np.empty((0, 1)))
            order = np.argsort(-chances, kind="stable")[:top]
            if not chances.any() or chances[order[0]] < limits[order[0]]:
                return pd.DataFrame({"label": [UNKNOWN], "probability": chances[order[:1]]})
            return pd.DataFrame({"label": [self.classes[k] for k in order], "probability": chances[order]})

        reader = Reader(lambda clip: self.score_chunk(clip)[1], self.margin_s, rate, channel, self.check_rate)
        return reader.tabulate(audio, finish, "Identifying")

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        check_writable(path, overwrite=overwrite)
        write_model(path, {stored.name: getattr(self, stored.name) for stored in fields(self)})

    @property
    def margin_s(self) -> float:
        return max(self.detector.margin_s, self.description.margin_s)

    def score_chunk(self, clip: Clip) -> tuple[Boxes, Floats]:
        boxes = own_boxes(self.detector, clip)
        return boxes, self.score_features(self.description.describe(clip, boxes), len(boxes))

    def score_features(self, features: Described, count: int) -> Floats:
        """Each box's class scores, any reject class's, and last its prominence. Scores are NaN if it has no rows."""
        scores = average_rows(self.scorer.scores(features.values), features.owner, count)
        return np.column_stack([scores, np.ones(count) if features.prominence is None else features.prominence])

    def probabilities(self, scores: Floats) -> Floats:
        """Shape (boxes, classes); all 0 for a box that could not be scored."""
        return self._calibrated(self.calibration, scores[:, :-1])

    def recording_probabilities(self, scores: Floats) -> Floats:
        """Shape (classes,), from the scores of a recording's boxes; all 0 if there was nothing to score."""
        if not len(scores):
            return np.zeros(len(self.classes))
        pooled = pool(scores[:, :-1], scores[:, -1], self.pooling)
        return self._calibrated(self.recording_calibration, pooled[None]).ravel()

    def guess(self, clip: Clip) -> Guesses:
        """All the work on one chunk, whether it comes from a file, a worker or a stream."""
        boxes, scores = self.score_chunk(clip)
        chances = self.probabilities(scores)
        return Guesses(boxes, np.where(chances.any(axis=1), chances.argmax(axis=1), -1), chances.max(axis=1))

    def name_guesses(self, guesses: Sequence[Guesses], limits: Floats, *, keep_unknown: bool = False) -> pd.DataFrame:
        """BOX_COLUMNS, `label` and `probability`, under the limits from `class_thresholds`."""
        best = np.concatenate([np.empty(0, int), *(part.best for part in guesses)])
        probability = np.concatenate([np.empty(0), *(part.probability for part in guesses)])
        named = (best >= 0) & (probability >= limits[best])
        keep = named | keep_unknown
        boxes = np.concatenate([np.empty((0, 4)), *(part.boxes for part in guesses)])
        labels = np.array([*self.classes, UNKNOWN])[np.where(named, best, -1)[keep]]
        return box_table([boxes[keep]]).assign(label=labels, probability=probability[keep])

    def class_thresholds(self, threshold: Threshold, *, default: float | None = None) -> Floats:
        limits = dict.fromkeys(self.classes, self.threshold if default is None else default)
        if isinstance(threshold, Mapping):
            if foreign := sorted(set(threshold) - set(limits)):
                raise UsageError(f"the model has no class {foreign[0]!r} to set a threshold for")
            limits.update(threshold)
        elif threshold is not None:
            limits = dict.fromkeys(self.classes, threshold)
        if wrong := [limit for limit in limits.values() if not 0 <= limit <= 1]:
            raise UsageError(f"expected a threshold from 0 to 1, got {wrong[0]}")
        return np.array(list(limits.values()), np.float64)

    def check_rate(self, rate: int) -> tuple[Status, str]:
        """Whether recordings at this rate hold the sound that the model learned from."""
        top_hz = rate / 2
        holds = f"a sample rate of {rate} Hz holds sound only up to {top_hz:g} Hz"
        lost = [name for name, band in zip(self.classes, self.class_bands_hz, strict=True) if band.mean() > top_hz]
        if len(lost) == len(self.classes):
            return "failed", f"{holds}, too low for every class of this model"
        if lost:
            return "partial", f"{holds}, too low to hear {', '.join(lost)}"
        if top_hz < MOST_OF_BAND * self.description.band_hz[1]:
            return "ok", f"{holds}, and the model listens up to {self.description.band_hz[1]:g} Hz; names are less sure"
        return "ok", ""

    def _calibrated(self, calibration: Calibration, scores: Floats) -> Floats:
        chances = np.zeros((len(scores), len(self.classes)))
        scored = ~np.isnan(scores).any(axis=1)
        if scored.any():
            # Never exactly 0, which is kept for "nothing to score".
            chances[scored] = calibration.probabilities(*split_reject(scores[scored], len(self.classes))) + 1e-300
        return chances


def load_model(path: PathLike) -> Model:
    """Open a model file. One that is damaged, foreign or from a newer Dunnock raises ModelError."""
    return read_model(path, _checked_model)


def _checked_model(**stored: Any) -> Model:
    """Try the stages on a whistle, so that parts which do not fit fail now and not hours into a survey."""
    model = Model(**stored)
    rate = 32000
    whistle = Clip(np.sin(np.arange(rate // 4, dtype=np.float32) * 0.6), rate)
    model.detector.detect(whistle)
    scores = model.score_features(model.description.describe(whistle, np.array([[0.05, 0.2, 2000, 4000]])), 1)
    sound = (
        all(isinstance(name, str) for name in (model.recipe, *model.classes))
        and 0 < len(set(model.classes)) == len(model.classes)
        and scores.shape[1] - len(model.classes) in (1, 2)
        and model.class_bands_hz.shape == (len(model.classes), 2)
        and model.pooling in get_args(Pooling)
        and 0 <= model.margin_s <= 60
        and isinstance(model.training, dict)
        and np.isfinite([model.probabilities(scores)[0], model.recording_probabilities(scores)]).all()
        and all(0 <= limit <= 1 for limit in (model.threshold, model.recording_threshold))
    )
    if not sound:
        raise ModelError("damaged: its parts do not fit each other")
    return model
