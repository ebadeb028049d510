"""What the models say about recordings that they never heard."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Boxes, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.detect.base import Detector
from dunnock.evaluation.splits import Splits
from dunnock.evaluation.trials import CLEAN, FoldModels, Plan, Trial, Variant
from dunnock.labels.events import UNKNOWN, is_negative, is_target
from dunnock.parallel import map_threads
from dunnock.progress import track
from dunnock.recognise.extraction import check_ends
from dunnock.recognise.inputs import FileStatus, Reader
from dunnock.recognise.label_boxes import training_boxes
from dunnock.recognise.model import Model
from dunnock.recognise.noise import Noise
from dunnock.recognise.segment import own_boxes

GUESS_COLUMNS = ["guess", "probability", "named"]
COLUMNS = {
    "recordings": ["file", "unit", "label", *GUESS_COLUMNS],
    "syllables": ["file", "unit", *BOX_COLUMNS, "label", *GUESS_COLUMNS],
    "detections": ["file", *BOX_COLUMNS, *GUESS_COLUMNS],
}


class Answers(NamedTuple):
    """One trial's tables, with COLUMNS. `label` is the truth, and `named` whether the guess passes the threshold.

    The guess is `unknown`, at probability 0, where there was nothing to score. `syllables` has the boxes that
    training would take from the labels; `detections` has what `analyze` finds by itself, in clean audio only.
    """

    recordings: pd.DataFrame
    syllables: pd.DataFrame
    detections: pd.DataFrame


class _Scored(NamedTuple):
    labelled: Boxes
    source: Ints
    labelled_scores: Floats
    detected: Boxes
    detected_scores: Floats


@dataclass(frozen=True)
class _Remembering:
    """Stands in for a detector, so that a chunk is searched once however often it is asked."""

    detector: Detector

    @property
    def margin_s(self) -> float:
        return self.detector.margin_s

    @property
    def step_s(self) -> float:
        return self.detector.step_s

    def detect(self, clip: Clip) -> Boxes:
        return clip.shared("detected boxes", lambda: self.detector.detect(clip))


def collect_answers(models: FoldModels, splits: Splits, plan: Plan) -> tuple[dict[Trial, Answers], list[FileStatus]]:
    """Each tested recording is decoded once, and described once per noise condition, for all of its fold's models."""
    recordings = [rows for _, rows in splits.tested.groupby("file", sort=True)]
    parts: dict[Trial, list[Answers]] = defaultdict(list)
    statuses = []
    heard = map_threads(lambda rows: _Examination(rows, models[rows["fold"].iloc[0]], plan).run(), recordings)
    for answers, status in track(heard, "Testing", total=len(recordings)):
        statuses.append(status)
        for trial, part in answers.items():
            parts[trial].append(part)
    joined = {
        trial: Answers(*(pd.concat(tables, ignore_index=True) for tables in zip(*found, strict=True)))
        for trial, found in parts.items()
    }
    return joined, statuses


class _Examination:
    """One recording before the models of its fold."""

    def __init__(self, rows: pd.DataFrame, models: Mapping[Variant, Model], plan: Plan) -> None:
        self.models, self.plan = models, plan
        self.model = next(iter(models.values()))
        self.detector = _Remembering(self.model.detector)
        self.conditions = (None, *plan.test_noise)
        self.place = {"file": rows["file"].iloc[0], "unit": rows["unit"].iloc[0]}
        whole, target = rows["start_s"].isna(), is_target(rows["label"])
        self.timed = not whole.any()
        self.whole_labels = sorted(set(rows["label"][whole & target]))
        # Several whole-file labels claim the same sounds, which are scored once and may take any of them.
        self.rows = pd.concat([rows[~whole], rows[whole & target if self.whole_labels else whole].iloc[:1]])
        self.spans = self.rows[BOX_COLUMNS].to_numpy(np.float64)
        self.is_target = is_target(self.rows["label"]).to_numpy()
        targets = sorted(set(rows["label"][target]))
        self.recording_labels = self.whole_labels or (targets if len(targets) == 1 else [])
        if not targets and is_negative(rows["label"]).all() and not self.timed:
            self.recording_labels = [rows["label"].iloc[0]]

    def run(self) -> tuple[dict[Trial, Answers], FileStatus]:
        reader = Reader(self._chunk, self.model.margin_s, channel=self.plan.channel, check_rate=self.model.check_rate)
        chunks, status = reader.read(self.place["file"])
        check_ends(self.rows, status)
        answers = {}
        for variant, model in self.models.items():
            none = np.empty((0, 4)), np.empty((0, 1))
            for noise in self.conditions:
                parts = [chunk[variant, noise] for chunk in chunks] or [
                    _Scored(none[0], np.empty(0, int), none[1], *none)
                ]
                scored = _Scored(*map(np.concatenate, zip(*parts, strict=True)))
                trial = Trial(model.recipe, *variant, *((noise.source, noise.snr_db) if noise else (CLEAN, None)))
                answers[trial] = Answers(
                    self._recording(model, scored),
                    self._syllables(model, scored),
                    self._detections(model, scored, noise),
                )
        return answers, status

    def _chunk(self, clip: Clip) -> dict[tuple[Variant, Noise | None], _Scored]:
        scored = {}
        for noise, heard in self._copies(clip):
            labelled, source = training_boxes(heard, self.spans, self.detector, fully_annotated=False)
            labelled, source = labelled[self.is_target[source]], source[self.is_target[source]]
            detected = own_boxes(self.detector, heard) if noise is None or self.recording_labels else labelled[:0]
            features = self.model.description.describe(heard, detected)
            same = np.array_equal(labelled, detected)
            labelled_features = features if same else self.model.description.describe(heard, labelled)
            for variant, model in self.models.items():
                scores = model.score_features(features, len(detected))
                labelled_scores = scores if same else model.score_features(labelled_features, len(labelled))
                scored[variant, noise] = _Scored(labelled, source, labelled_scores, detected, scores)
        return scored

    def _copies(self, clip: Clip) -> Iterator[tuple[Noise | None, Clip]]:
        yield None, clip
        for noise in self.plan.test_noise:
            signal = self.spans if self.timed else own_boxes(self.detector, clip)
            yield noise, noise.added_to(clip, signal, per_syllable=self.timed, seed=self.plan.seed)

    def _recording(self, model: Model, scored: _Scored) -> pd.DataFrame:
        chances = model.recording_probabilities(scored.detected_scores)[None][: len(self.recording_labels)]
        guesses = _guesses(model, chances, model.class_thresholds(None, default=model.recording_threshold))
        label = [guess if guess in self.recording_labels else self.recording_labels[0] for guess in guesses["guess"]]
        return _table("recordings", self.place | guesses | {"label": np.array(label, str)})

    def _syllables(self, model: Model, scored: _Scored) -> pd.DataFrame:
        # A label under which nothing was found is still a question, and its answer is wrong.
        silent = np.setdiff1d(np.flatnonzero(self.is_target), scored.source)
        source, boxes = np.r_[scored.source, silent], np.vstack([scored.labelled, self.spans[silent]])
        chances = np.vstack([model.probabilities(scored.labelled_scores), np.zeros((len(silent), len(model.classes)))])
        guesses = _guesses(model, chances, model.class_thresholds(None))
        also_right = np.isnan(self.spans[source, 0]) & np.isin(guesses["guess"], self.whole_labels)
        label = np.where(also_right, guesses["guess"], self.rows["label"].to_numpy(str)[source])
        return _table("syllables", self.place | guesses | _box_columns(boxes) | {"label": label})

    def _detections(self, model: Model, scored: _Scored, noise: Noise | None) -> pd.DataFrame:
        kept = slice(None if noise is None else 0)
        guesses = _guesses(model, model.probabilities(scored.detected_scores[kept]), model.class_thresholds(None))
        return _table("detections", self.place | guesses | _box_columns(scored.detected[kept]))


def _guesses(model: Model, chances: Floats, limits: Floats) -> dict[str, np.ndarray]:
    best, probability = np.where(chances.any(axis=1), chances.argmax(axis=1), -1), chances.max(axis=1)
    named = (best >= 0) & (probability >= limits[best])
    return {"guess": np.array([*model.classes, UNKNOWN])[best], "probability": probability, "named": named}


def _box_columns(boxes: Boxes) -> dict[str, Floats]:
    return dict(zip(BOX_COLUMNS, boxes.T, strict=True))


def _table(name: str, columns: Mapping[str, object]) -> pd.DataFrame:
    return pd.DataFrame({column: columns[column] for column in COLUMNS[name]})
