"""Judging what `analyze` finds by itself against timed labels and negatives."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Bools, Boxes, Floats, Ints
from dunnock.evaluation.matching import match_events, meeting_pairs, overlap
from dunnock.labels.events import SONG_S, UNKNOWN, is_negative, is_unknown

HIT, FALSE, REPEAT, EXCUSED, UNJUDGED = "hit", "false", "repeat", "excused", "unjudged"


class Judged(NamedTuple):
    """Detections with `verdict`, `on_target`, `on_negative` and `in_full` (fully annotated), and the labels' totals."""

    detections: pd.DataFrame
    true_counts: "pd.Series[int]"
    transcripts: list[tuple[list[str], list[str]]]
    negative_s: float
    full_s: float


@dataclass(frozen=True)
class Judge:
    """The rules that give each detection a verdict, which holds at every threshold that keeps the detection.

    - HIT: paired one-to-one with a syllable's label of its class, or the likeliest of its class in a song's label.
    - REPEAT: another syllable under the same name in that song, which is not counted again, right or wrong.
    - EXCUSED: on a sound labelled `unknown`, or only covered by a whole-file label.
    - FALSE: on any other label, or on no label in a fully annotated recording.
    - UNJUDGED: on no label, where not every sound is labelled.
    """

    examples: pd.DataFrame
    classes: Sequence[str]
    durations_s: Mapping[str, float]
    fully_annotated: bool

    def judge(self, detections: pd.DataFrame) -> Judged:
        detections = detections[detections["guess"] != UNKNOWN].sort_values(["file", "start_s"], ignore_index=True)
        places = detections.groupby("file").indices
        verdict = np.full(len(detections), UNJUDGED, object)
        on_target, on_negative, in_full = np.zeros((3, len(detections)), bool)
        boxes, probability = detections[BOX_COLUMNS].to_numpy(np.float64), detections["probability"].to_numpy()
        predicted, named = detections["guess"].to_numpy(str), detections["named"].to_numpy()
        examples = self.examples.sort_values("start_s", kind="stable")
        examples = examples.assign(negative=is_negative(examples["label"]), unknown=is_unknown(examples["label"]))
        transcripts, negative_s, full_s = [], 0.0, 0.0
        for file, rows in examples.groupby("file", sort=True):
            here, duration_s = np.asarray(places.get(file, np.empty(0, int))), self.durations_s[str(file)]
            labels = _Labels(rows, duration_s)
            full = self.fully_annotated and not (labels.whole & ~labels.negative).any()
            found = boxes[here], predicted[here], probability[here]
            verdict[here], on_target[here], on_negative[here] = labels.verdicts(*found, full)
            in_full[here] = full
            negative_s += labels.negative_s()
            full_s += duration_s * full
            if labels.is_transcript:
                transcribed = here[named[here] & (verdict[here] != EXCUSED)]
                transcripts.append((list(labels.names[labels.target]), list(predicted[transcribed])))
        timed = self.examples[self.examples["start_s"].notna() & self.examples["label"].isin(self.classes)]
        judged = detections.assign(verdict=verdict, on_target=on_target, on_negative=on_negative, in_full=in_full)
        return Judged(judged, timed["label"].value_counts().sort_index(), transcripts, negative_s, full_s)


class _Labels:
    """The labels of one recording, from rows in time order that say which are `negative` and `unknown`."""

    def __init__(self, rows: pd.DataFrame, duration_s: float) -> None:
        # An `unknown` row that ends at 0 s stands for "annotated, with no events".
        kept = ~(rows["unknown"].to_numpy() & (rows["end_s"].to_numpy() == 0))
        self.names, self.boxes = rows["label"].to_numpy(str)[kept], rows[BOX_COLUMNS].to_numpy(np.float64)[kept]
        self.negative, self.unknown = rows["negative"].to_numpy()[kept], rows["unknown"].to_numpy()[kept]
        self.target, self.whole = ~(self.negative | self.unknown), np.isnan(self.boxes[:, 0])
        self.boxes[self.whole, :2] = 0, duration_s
        self.boxes[self.negative, :2] = self.boxes[self.negative, :2].clip(max=duration_s)
        lengths = self.boxes[:, 1] - self.boxes[:, 0]
        self.syllable = self.target & ~self.whole & (lengths > 0) & (lengths <= SONG_S)
        self.song = self.target & ~self.whole & ~self.syllable
        # The odd long syllable does not spoil a transcript; labels that are mostly songs are not one.
        self.is_transcript = not self.whole.any() and self.syllable.sum() >= 9 * self.song.sum()

    def negative_s(self) -> float:
        """Measure the time that is labelled negative and nothing else."""
        return _covered_s(self.boxes) - _covered_s(self.boxes[~self.negative])

    def verdicts(
        self, boxes: Boxes, predicted: np.ndarray, probability: Floats, fully_annotated: bool
    ) -> tuple[np.ndarray, Bools, Bools]:
        """Give each detection's verdict, whether it meets a target's label, and whether it lies in negative time."""
        label, event = meeting_pairs(self.boxes, boxes)
        in_band = ~(overlap(self.boxes[label, 2:], boxes[event, 2:]) < 0)  # Also true for a label with no band.

        def on(kind: Bools, pairs: Bools | bool = True) -> Bools:
            return np.bincount(event[kind[label] & pairs], minlength=len(boxes)) > 0

        verdict = np.full(len(boxes), FALSE if fully_annotated else UNJUDGED, object)
        verdict[on(self.negative, in_band)] = FALSE
        verdict[on(self.whole & ~self.negative)] = EXCUSED
        verdict[on(self.target & ~self.whole, in_band)] = FALSE
        verdict[on(self.unknown & ~self.whole, in_band)] = EXCUSED
        for name in np.intersect1d(self.names[self.syllable], predicted):
            same = np.flatnonzero(predicted == name)
            true = self.boxes[self.syllable & (self.names == name)]
            matched = match_events(true, boxes[same], priority=probability[same])[:, 1]
            verdict[same[matched]] = HIT

        shorter_s = np.minimum(self.boxes[label, 1] - self.boxes[label, 0], boxes[event, 1] - boxes[event, 0])
        inside = self.song[label] & in_band & (overlap(self.boxes[label], boxes[event]) >= shorter_s / 2)
        pairs = np.flatnonzero(inside & (verdict[event] != HIT))
        pairs = pairs[np.argsort(-probability[event[pairs]], kind="stable")]
        for position, outcome in self._song_verdicts(label[pairs], event[pairs], predicted):
            if outcome == HIT or verdict[position] != EXCUSED:
                verdict[position] = outcome
        return verdict, on(self.target, in_band), on(self.negative, in_band) & ~on(~self.negative)

    def _song_verdicts(self, songs: Ints, events: Ints, predicted: np.ndarray) -> Iterator[tuple[int, str]]:
        """Judge pairs of a song and a detection in it, given likeliest first. A song of the detection's class wins."""
        right = self.names[songs] == predicted[events]
        kept = right | ~np.isin(events, events[right])
        seen, counted = set(), set()
        for song, event, is_right in zip(songs[kept], events[kept], right[kept], strict=True):
            if event in counted:
                continue
            if (song, predicted[event]) in seen:
                yield event, REPEAT
            else:
                seen.add((song, predicted[event]))
                counted.add(event)
                yield event, HIT if is_right else FALSE


def _covered_s(spans: Boxes) -> float:
    spans = spans[np.argsort(spans[:, 0])]
    reached = np.maximum.accumulate(np.r_[0, spans[:, 1]])
    return float((reached[1:] - np.maximum(spans[:, 0], reached[:-1])).sum())
