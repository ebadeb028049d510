"""Pairing found events with true ones. Events are rows that begin `start_s, end_s`, as boxes do."""

from typing import NamedTuple

import numpy as np

from dunnock.arrays import Boxes, Floats, Ints, ragged_ranges
from dunnock.evaluation.metrics import ratio

MIN_IOU = 0.3


class EventScores(NamedTuple):
    """Precision, recall and F1. Precision is NaN if nothing was found, recall if nothing was true, and F1 if both."""

    precision: float
    recall: float
    f1: float

    @classmethod
    def from_counts(cls, hits: int, true: int, found: int) -> "EventScores":
        return cls(ratio(hits, found), ratio(hits, true), ratio(2 * hits, true + found))


def overlap(first: Floats, second: Floats) -> Floats:
    """Give the length that intervals share, row by row, or minus the gap if they are apart."""
    return np.asarray(np.minimum(first[..., 1], second[..., 1]) - np.maximum(first[..., 0], second[..., 0]))


def time_iou(first: Floats, second: Floats) -> Floats:
    """Compute shared time over joint time, row by row. The shapes broadcast."""
    return _iou(overlap(first, second).clip(0), first[..., 1] - first[..., 0], second[..., 1] - second[..., 0])


def box_iou(first: Boxes, second: Boxes) -> Floats:
    """Compute shared area over joint area in time and frequency, row by row. The shapes broadcast."""
    shared = overlap(first, second).clip(0) * overlap(first[..., 2:], second[..., 2:]).clip(0)
    areas = [(box[..., 1] - box[..., 0]) * (box[..., 3] - box[..., 2]) for box in (first, second)]
    return _iou(shared, *areas)


def meeting_pairs(first: Floats, second: Floats) -> tuple[Ints, Ints]:
    """Find the positions of all pairs that overlap or touch in time, without trying every pair."""
    early_first, late_second = _starting_within(first, second, ties=True)
    early_second, late_first = _starting_within(second, first, ties=False)
    return np.r_[early_first, late_first], np.r_[late_second, early_second]


def match_events(true: Floats, found: Floats, *, min_iou: float = MIN_IOU, priority: Floats | None = None) -> Ints:
    """Pair as many true and found events as possible, one to one, at a time IoU of `min_iou` or more: (pairs, 2).

    With a `priority` for each found event, the pairing stays the largest possible above every threshold on it.
    """
    labels, events = meeting_pairs(true, found)
    close = time_iou(true[labels], found[events]) >= min_iou - 1e-9
    choices: dict[int, list[int]] = {}
    for event, label in zip(events[close].tolist(), labels[close].tolist(), strict=True):
        choices.setdefault(event, []).append(label)
    # An event that has a partner may later be given another but never loses it, so the order is all priority needs.
    # SciPy's weighted matching would also do, but takes quadratic time on a long recording.
    holder: dict[int, int] = {}
    settled: set[int] = set()
    in_turn = sorted(choices) if priority is None else sorted(choices, key=lambda event: -priority[event])
    for event in in_turn:
        _augment(event, choices, holder, settled)
    return np.array(sorted(holder.items()), int).reshape(-1, 2)


def event_f1(true: Floats, found: Floats, *, min_iou: float = MIN_IOU) -> EventScores:
    """Score one recording. For several, add up the pairs of `match_events` and use `EventScores.from_counts`."""
    return EventScores.from_counts(len(match_events(true, found, min_iou=min_iou)), len(true), len(found))


def _augment(event: int, choices: dict[int, list[int]], holder: dict[int, int], settled: set[int]) -> None:
    """Pair the event with a label, moving others along an augmenting path. Dead ends go into `settled` for good."""
    came_from: dict[int, tuple[int, int | None]] = {}
    queue: list[tuple[int, int | None]] = [(event, None)]
    for seeker, held in queue:
        for label in choices[seeker]:
            if label in settled or label in came_from:
                continue
            came_from[label] = seeker, held
            if label not in holder:
                free: int | None = label
                while free is not None:
                    holder[free], free = came_from[free]
                return
            queue.append((holder[label], label))
    settled.update(came_from)


def _iou(shared: Floats, first_size: Floats, second_size: Floats) -> Floats:
    return np.asarray(shared / np.maximum(first_size + second_size - shared, np.finfo(np.float64).tiny))


def _starting_within(outer: Floats, inner: Floats, *, ties: bool) -> tuple[Ints, Ints]:
    order = np.argsort(inner[:, 0], kind="stable")
    firsts = np.searchsorted(inner[order, 0], outer[:, 0], "left" if ties else "right")
    counts = np.searchsorted(inner[order, 0], outer[:, 1], "right") - firsts
    return np.repeat(np.arange(len(outer)), counts), order[ragged_ranges(firsts, counts)]
