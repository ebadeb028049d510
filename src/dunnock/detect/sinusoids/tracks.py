"""Tracks of sinusoids through time, one for each voice."""

from typing import NamedTuple

import numpy as np

from dunnock.arrays import Bools, Boxes, Floats, Ints
from dunnock.detect.sinusoids.components import Components
from dunnock.detect.sinusoids.sine_distance import Framing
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
_HARMONIC_SHARE = 0.6  # a track is a harmonic if this share of its points is in tune with a stronger track


class Tracks(NamedTuple):
    """Boxes and their tracks. Box i surrounds `points[spans[i, 0] : spans[i, 1]]`, rows of seconds and hertz."""

    boxes: Boxes
    points: Floats
    spans: Ints


def find_tracks(components: Components, framing: Framing) -> Tracks:
    """Link components into tracks, without harmonics. Boxes are in order of start, and reach half a bin beyond."""
    hop_s = framing.hop / framing.rate
    sure = components.sure
    frame, hz, level = components.frame[sure], components.hz[sure], components.level[sure]
    track = _link(frame, hz, round(GAP_S / hop_s), JUMP_BINS * framing.bin_hz)
    lasting = np.flatnonzero(np.bincount(track)[track] >= FEWEST_FRAMES)
    if not len(lasting):
        return Tracks(np.empty((0, 4)), np.empty((0, 2)), np.empty((0, 2), np.int64))
    order = lasting[np.argsort(track[lasting], kind="stable")]
    time_s = framing.centre_s(frame[order])
    starts = np.flatnonzero(_piece_starts(track[order], time_s))
    stops = np.append(starts[1:], len(order))
    lengths = stops - starts
    strength, harmonic = np.empty(len(frame)), np.empty(len(frame), np.bool_)
    strength[order] = np.repeat(np.add.reduceat(level[order], starts) / lengths, lengths)
    harmonic[lasting] = _in_tune_with_stronger(frame[lasting], hz[lasting], strength[lasting])
    harmonic_points = np.add.reduceat(harmonic[order], starts, dtype=np.int64)
    voices = np.flatnonzero(harmonic_points < _HARMONIC_SHARE * lengths)
    hz = hz[order]
    boxes = np.column_stack(
        [
            time_s[starts] - hop_s / 2,
            time_s[stops - 1] + hop_s / 2,
            np.minimum.reduceat(hz, starts) - framing.bin_hz / 2,
            np.maximum.reduceat(hz, starts) + framing.bin_hz / 2,
        ]
    )
    voices = voices[np.lexsort((boxes[voices, 2], boxes[voices, 0]))]
    return Tracks(
        boxes[voices].astype(np.float64), np.column_stack([time_s, hz]), np.column_stack([starts, stops])[voices]
    )


@jit
def _link(frame: Ints, hz: Floats, longest_gap: int, jump_hz: float) -> Ints:
    """Number the tracks: each component continues the longest one that has just ended near its frequency."""
    track = np.empty(len(frame), np.int64)
    length = np.ones(len(frame), np.int64)  # of the track that ends at each component; 0 once it has gone on
    count = 0
    for this in range(len(frame)):
        best, longest = -1, 0
        earlier = this - 1
        while earlier >= 0 and frame[this] - frame[earlier] <= longest_gap + 1:
            if length[earlier] > longest and frame[earlier] < frame[this] and abs(hz[earlier] - hz[this]) < jump_hz:
                best, longest = earlier, length[earlier]
            earlier -= 1
        if longest:
            track[this], length[this], length[best] = track[best], longest + 1, 0
        else:
            track[this], count = count, count + 1
    return track


@jit
def _piece_starts(track: Ints, time_s: Floats) -> Bools:
    """Mark the points that start a track, or start a new piece of a long one."""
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
def _in_tune_with_stronger(frame: Ints, hz: Floats, strength: Floats) -> Bools:
    """Mark the points that are in tune with a point of a stronger track, directly or through a third."""
    strongest = strength.copy()
    for _ in range(2):
        for upper in range(len(frame)):
            lower = upper - 1
            while lower >= 0 and frame[lower] == frame[upper]:
                if _in_tune(hz[upper] / hz[lower]):
                    strongest[lower] = strongest[upper] = max(strongest[lower], strongest[upper])
                lower -= 1
    return strongest > strength


@jit
def _in_tune(ratio: float) -> bool:
    multiple = max(2.0, np.rint(ratio))
    # The tolerance grows slowly, or every high sound would be some low one's harmonic.
    miss = abs(ratio - multiple) / np.sqrt(2 * multiple)
    for neighbours in _NEIGHBOUR_RATIOS:
        miss = min(miss, abs(ratio - neighbours))
    return bool(miss < _RATIO_TOLERANCE)
