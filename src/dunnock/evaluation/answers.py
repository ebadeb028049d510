"""The models' predictions on recordings that they were not trained on."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dunnock.arrays import BOX_COLUMNS, Boxes, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.audio.reader import FileStatus, Reader
from dunnock.detect.base import own_boxes
from dunnock.evaluation.matching import meeting_pairs
from dunnock.evaluation.splits import Splits
from dunnock.evaluation.trials import NO_NOISE, Conditions, FoldModels, Trial, Variant
from dunnock.labels.channels import by_channel
from dunnock.labels.events import UNKNOWN, is_negative, is_target
from dunnock.model.model import Model
from dunnock.model.predictions import Predictions, Scored
from dunnock.parallel import map_threads
from dunnock.progress import track
from dunnock.training.extraction.noise import Noise
from dunnock.training.label_boxes import check_ends, label_margin_s, training_boxes
from dunnock.training.recipes.base import Recipe

PREDICTION_COLUMNS = ["guess", "probability", "named"]
_Columns: TypeAlias = dict[str, NDArray[Any]]


class Answers(NamedTuple):
    """One trial's tables: `file`, `unit`, PREDICTION_COLUMNS, and where they apply BOX_COLUMNS and the true `label`.

    `named` says whether the prediction passes the threshold. It is `unknown`, at probability 0, where there was nothing
    to score. `syllables` has the boxes that training would take from the labels; `detections` has what `analyze`
    finds by itself, in clean audio only.
    """

    recordings: pd.DataFrame
    syllables: pd.DataFrame
    detections: pd.DataFrame


class _ScoredChunk(NamedTuple):
    """One chunk: the boxes that training would take, the position of the label of each, and what `analyze` finds."""

    labelled: Scored
    labels: Ints
    detected: Scored


def collect_answers(
    recipe: Recipe, models: FoldModels, splits: Splits, conditions: Conditions
) -> tuple[dict[Trial, Answers], list[FileStatus]]:
    """Test each recording with all of its fold's models. It is decoded once, and described once per noise condition."""
    tested = splits.tested.assign(target=is_target(splits.tested["label"]))
    recordings = [rows for _, rows in tested.groupby("file", sort=True)]
    parts: dict[Trial, list[tuple[_Columns, ...]]] = defaultdict(list)
    statuses = []
    results = map_threads(
        lambda rows: _RecordingTest(rows, models[rows["fold"].iloc[0]], recipe.recut_over_s, conditions).run(),
        recordings,
    )
    for answers, status in track(results, "Testing", total=len(recordings)):
        statuses.append(status)
        for trial, part in answers.items():
            parts[trial].append(part)
    return {trial: _joined(found) for trial, found in parts.items()}, statuses


def _joined(parts: list[tuple[_Columns, ...]]) -> Answers:
    recordings, syllables, detections = (
        pd.DataFrame({name: np.concatenate([table[name] for table in tables]) for name in tables[0]})
        for tables in zip(*parts, strict=True)
    )
    # A sound that several labels claim is scored once, and is right if it gets any of them.
    right_first = syllables.iloc[np.argsort(syllables["label"] != syllables["guess"], kind="stable")]
    return Answers(recordings, right_first.drop_duplicates(["file", *BOX_COLUMNS]).sort_index(), detections)


class _RecordingTest:
    """The test of one recording by the models of its fold."""

    def __init__(
        self, rows: pd.DataFrame, models: Mapping[Variant, Model], recut_over_s: float | None, conditions: Conditions
    ) -> None:
        self.models, self.conditions = models, conditions
        self.model = next(iter(models.values()))
        self.detector, self.recut_over_s = self.model.detector, recut_over_s
        self.rows, self.file, self.unit = rows, rows["file"].iloc[0], rows["unit"].iloc[0]
        self.spans, self.labels = rows[BOX_COLUMNS].to_numpy(np.float64), rows["label"].to_numpy(object)
        self.is_target, self.is_whole = rows["target"].to_numpy(), np.isnan(self.spans[:, 0])
        self.timed, self.recording_labels = not self.is_whole.any(), self._recording_labels()

    def _recording_labels(self) -> list[str]:
        """List the right answers for the recording as a whole; none if timed labels give it several classes."""
        classes = sorted(set(self.labels[self.is_target]))
        if (self.is_whole & self.is_target).any():
            return sorted(set(self.labels[self.is_whole & self.is_target]))
        if classes:
            return classes if len(classes) == 1 else []
        return [self.labels[0]] if self.is_whole.any() and is_negative(self.rows["label"]).all() else []

    def run(self) -> tuple[dict[Trial, tuple[_Columns, ...]], FileStatus]:
        """Give this recording's part of the `Answers` tables for each trial, and its status."""
        # A recording gets one answer, so with labels on several channels their mix is analysed.
        labelled_on = [channel for channel, _ in by_channel(self.rows, self.conditions.channel)]
        channel = labelled_on[0] if len(labelled_on) == 1 else None
        margin_s = max(self.model.margin_s, label_margin_s(self.spans, self.recut_over_s))
        reader = Reader(self._score_chunk, margin_s, channel=channel, check_rate=self.model.check_rate)
        chunks, status = reader.read(self.file)
        check_ends(self.rows, status)
        answers: dict[Trial, tuple[_Columns, ...]] = {}
        for (variant, model), noise in product(self.models.items(), (None, *self.conditions.test_noise)):
            parts = [chunk[variant, noise] for chunk in chunks]
            trial = Trial(model.recipe, *variant, *((noise.source, noise.snr_db) if noise else (NO_NOISE, None)))
            boxes, probabilities = _stacked(model, [] if noise else [part.detected for part in parts])
            detections = self._prediction_columns(model, boxes, probabilities, model.threshold) | _box_columns(boxes)
            answers[trial] = self._recording_columns(model, parts), self._syllable_columns(model, parts), detections
        return answers, status

    def _score_chunk(self, clip: Clip) -> dict[tuple[Variant, Noise | None], _ScoredChunk]:
        scored = {}
        for noise, copy in self._noisy_copies(clip):
            around = copy.widened(self.model.song_reach_s)
            given, labels = training_boxes(around, self.spans, self.detector, self.recut_over_s)
            asked = self.is_target[labels] & copy.owns(given[:, 0])
            given, labels = given[asked], labels[asked]
            found = own_boxes(self.detector, around) if noise is None or self.recording_labels else given[:0]
            described = self.model.description.describe(around, found)
            same = np.array_equal(given, found)
            given_described = described if same else self.model.description.describe(around, given)
            for variant, model in self.models.items():
                detected = model.score(found, described)
                labelled = detected if same else model.score(given, given_described)
                scored[variant, noise] = _ScoredChunk(labelled, labels, detected.take(copy.owns(found[:, 0])))
        return scored

    def _noisy_copies(self, clip: Clip) -> Iterator[tuple[Noise | None, Clip]]:
        yield None, clip
        for noise in self.conditions.test_noise:
            signal = self.spans
            if not self.timed:
                found = own_boxes(self.detector, clip.widened(self.model.song_reach_s))
                signal = found[clip.owns(found[:, 0])]
            yield noise, noise.added_to(clip, signal, per_syllable=self.timed, seed=self.conditions.seed)

    def _recording_columns(self, model: Model, parts: list[_ScoredChunk]) -> _Columns:
        asked = min(1, len(self.recording_labels))
        probabilities = model.recording_probabilities([part.detected for part in parts])[None][:asked]
        predicted = self._prediction_columns(model, np.empty((asked, 4)), probabilities, model.recording_threshold)
        label = [name if name in self.recording_labels else self.recording_labels[0] for name in predicted["guess"]]
        return predicted | {"label": np.array(label, object)}

    def _syllable_columns(self, model: Model, parts: list[_ScoredChunk]) -> _Columns:
        boxes, probabilities = _stacked(model, [part.labelled for part in parts])
        labels = np.concatenate([np.empty(0, int), *(part.labels for part in parts)])
        # A label under which nothing of its class was scored still counts, as a wrong answer.
        unscored = np.setdiff1d(np.flatnonzero(self.is_target), labels)
        extents = np.where(np.isnan(self.spans[unscored, :2]), [0, np.inf], self.spans[unscored, :2])
        empty, box = meeting_pairs(extents, boxes)
        unscored = np.delete(unscored, empty[self.labels[unscored[empty]] == self.labels[labels[box]]])
        probabilities = np.vstack([probabilities, np.zeros((len(unscored), len(model.classes)))])
        boxes, label = np.vstack([boxes, self.spans[unscored]]), self.labels[np.r_[labels, unscored]]
        return (
            self._prediction_columns(model, boxes, probabilities, model.threshold)
            | _box_columns(boxes)
            | {"label": label}
        )

    def _prediction_columns(self, model: Model, boxes: Boxes, probabilities: Floats, threshold: float) -> _Columns:
        predicted = Predictions.of(boxes, probabilities)
        return {
            "file": np.full(len(boxes), self.file, object),
            "unit": np.full(len(boxes), self.unit),
            "guess": np.array([*model.classes, UNKNOWN], object)[predicted.best],
            "probability": predicted.probability,
            "named": predicted.named(model.class_thresholds(threshold)),
        }


def _stacked(model: Model, parts: list[Scored]) -> tuple[Boxes, Floats]:
    """Join the boxes and probabilities of any number of chunks."""
    boxes = np.concatenate([np.empty((0, 4)), *(part.boxes for part in parts)])
    return boxes, np.concatenate([np.empty((0, len(model.classes))), *(part.probabilities for part in parts)])


def _box_columns(boxes: Boxes) -> _Columns:
    return dict(zip(BOX_COLUMNS, boxes.T, strict=True))
