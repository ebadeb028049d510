"""Link sinusoids through time into tracks, and keep one track for each voice."""

from typing import NamedTuple

import numpy as np

from dunnock.arrays import Bools, Boxes, Floats, Ints
from dunnock.detect.sine_distance import Analysis
from dunnock.detect.tonal_components import Components
from dunnock.jit import jit

GAP_S = 0.015  # a track survives a break this long
JUMP_BINS = 2.5  # the largest step in frequency from one of its points to the next
FEWEST_FRAMES = 20  # white noise seldom stays tonal for so long

# A chunk sees only so far ahead, so a tone that has lasted UNCUT_S is cut at every multiple of CUT_GRID_S.
UNCUT_S = 5.0
CUT_GRID_S = 2.0
LONGEST_S = UNCUT_S + CUT_GRID_S

# Whole multiples, and the neighbours 3:2 and 4:3 that are left when the fundamental is faint.
_NEIGHBOUR_RATIOS = (3 / 2, 4 / 3)
_RATIO_TOLERANCE = 0.025
_HARMONIC_SHARE = 0.6


class Tracks(NamedTuple):
    """Box i surrounds the rows `points[spans[i, 0] : spans[i, 1]]` of time in seconds and frequency in hertz."""

    boxes: Boxes
    points: Floats
    spans: Ints


def find_tracks(components: Components, analysis: Analysis) -> Tracks:
    """Boxes are in order of start, and reach half a bin beyond their track."""
    hop_s = analysis.hop / analysis.rate
    track = _link(components.frame, components.hz, round(GAP_S / hop_s), JUMP_BINS * analysis.bin_hz)
    lasting = np.flatnonzero(np.bincount(track)[track] >= FEWEST_FRAMES)
    if not len(lasting):
        return Tracks(np.empty((0, 4)), np.empty((0, 2)), np.empty((0, 2), np.int64))
    order = lasting[np.argsort(track[lasting], kind="stable")]
    frame, hz, level = (column[order] for column in components)
    time_s = analysis.centre_s(frame)
    starts = np.flatnonzero(_piece_starts(track[order], time_s))
    stops = np.append(starts[1:], len(order))
    boxes = np.column_stack(
        [
            time_s[starts] - hop_s / 2,
            time_s[stops - 1] + hop_s / 2,
            np.minimum.reduceat(hz, starts) - analysis.bin_hz / 2,
            np.maximum.reduceat(hz, starts) + analysis.bin_hz / 2,
        ]
    )
    by_start = np.lexsort((boxes[:, 2], boxes[:, 0]))
    spans = np.column_stack([starts, stops])[by_start]
    voices = ~_are_harmonics(spans, frame, hz, level)
    return Tracks(boxes[by_start][voices], np.column_stack([time_s, hz]), spans[voices])


@jit
def _link(frame: Ints, hz: Floats, longest_gap: int, largest_jump_hz: float) -> Ints:
    """Number the tracks: each component continues the recent track that ended nearest in frequency."""
    track = np.empty(len(frame), np.int64)
    continued = np.zeros(len(frame), np.bool_)
    count = 0
    for this in range(len(frame)):
        nearest, jump_hz = -1, largest_jump_hz
        earlier = this - 1
        while earlier >= 0 and frame[this] - frame[earlier] <= longest_gap + 1:
            if not continued[earlier] and frame[earlier] < frame[this] and abs(hz[earlier] - hz[this]) < jump_hz:
                nearest, jump_hz = earlier, abs(hz[earlier] - hz[this])
            earlier -= 1
        if nearest >= 0:
            track[this], continued[nearest] = track[nearest], True
        else:
            track[this], count = count, count + 1
    return track


@jit
def _piece_starts(track: Ints, time_s: Floats) -> Bools:
    starts = np.empty(len(track), np.bool_)
    began_s = 0.0
    for this in range(len(track)):
        if this == 0 or track[this] != track[this - 1]:
            starts[this], began_s = True, time_s[this]
        else:
            line_s = np.floor(time_s[this] / CUT_GRID_S) * CUT_GRID_S
            starts[this] = time_s[this - 1] < line_s and line_s - began_s >= UNCUT_S
    return starts


@jit
def _are_harmonics(spans: Ints, frame: Ints, hz: Floats, level: Floats) -> Bools:
    """Which tracks spend most of their points at a harmonic ratio to a stronger track. Spans are in order of start."""
    shadowed = np.zeros(len(frame), np.bool_)
    for one in range(len(spans)):
        for other in range(one + 1, len(spans)):
            if frame[spans[other, 0]] > frame[spans[one, 1] - 1]:
                break
            _shadow_weaker(spans[one], spans[other], frame, hz, level, shadowed)
    harmonic = np.empty(len(spans), np.bool_)
    for one in range(len(spans)):
        harmonic[one] = shadowed[spans[one, 0] : spans[one, 1]].mean() >= _HARMONIC_SHARE
    return harmonic


@jit
def _shadow_weaker(one: Ints, other: Ints, frame: Ints, hz: Floats, level: Floats, shadowed: Bools) -> None:
    """Mark the weaker track's points in the frames where the two are in tune."""
    pairs = np.empty((other[1] - other[0], 2), np.int64)
    count, lead = 0, 0.0
    this = one[0] + np.searchsorted(frame[one[0] : one[1]], frame[other[0]])
    for that in range(other[0], other[1]):
        while this < one[1] and frame[this] < frame[that]:
            this += 1
        if this == one[1]:
            break
        if frame[this] == frame[that] and _in_tune(max(hz[this], hz[that]) / min(hz[this], hz[that])):
            pairs[count, 0], pairs[count, 1] = this, that
            count, lead = count + 1, lead + level[this] - level[that]
    for pair in range(count):
        shadowed[pairs[pair, 1 if lead >= 0 else 0]] = True


@jit
def _in_tune(ratio: float) -> bool:
    # The tolerance does not grow with the multiple, or every high sound would be some low one's harmonic.
    miss = abs(ratio - max(2.0, np.rint(ratio))) / 2
    for neighbours in _NEIGHBOUR_RATIOS:
        miss = min(miss, abs(ratio - neighbours))
    return bool(miss < _RATIO_TOLERANCE)
