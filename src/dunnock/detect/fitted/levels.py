"""A spectrogram with its local noise floor and peak. Levels relative to those do not depend on the gain."""

from typing import NamedTuple

import numpy as np

from dunnock.arrays import Bools, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.detect.runs import longest_between
from dunnock.dsp.bands import BandLayout

REACH_S = 2.0
STEP_S = 0.5
CONTEXT_S = REACH_S + STEP_S

_AVERAGE_S = 0.016
_QUIET_SHARE = 0.1  # dense song leaves about this much time between its syllables
_UNBROKEN_S = 1.0
_RANGE = 1e-8  # digital silence counts as this far below the loudest sound


class Levels(NamedTuple):
    """Band power and its references. Row i is frame `first + i`, and goes with row `step[i]` of `floor` and `peak`."""

    first: int
    power: Floats
    step: Ints
    floor: Floats
    peak: Floats


def measure_levels(clip: Clip, layout: BandLayout) -> Levels:
    """Measure each band's noise `floor`, and the `peak` of the mean over bands: both positive, within REACH_S."""
    power, first_s = layout.image(clip)
    first = round(first_s / layout.hop_s)
    group = max(1, round(_AVERAGE_S / layout.hop_s))
    per_step, reach = (round(seconds / layout.hop_s / group) for seconds in (STEP_S, REACH_S))
    # Only the groups of frames that lie wholly inside the sound, counted from the recording's start.
    low = int(np.ceil((clip.start_s + layout.window_s / 2) / layout.hop_s / group))
    high = max(low, int((clip.end_s - layout.window_s / 2) / layout.hop_s / group))
    inside = power[low * group - first : high * group - first]
    averages = np.einsum("gfb->bg", inside.reshape(-1, group, layout.bands), order="C") / group
    loudness = averages.mean(axis=0)

    step = (first + np.arange(len(power))) // (group * per_step)
    steps = range(step[0], step[-1] + 1)
    floor, peak = np.zeros((len(steps), layout.bands), np.float32), np.zeros(len(steps), np.float32)
    for row, number in enumerate(steps):
        near = slice(max(0, number * per_step - reach - low), max(0, (number + 1) * per_step + reach - low))
        if len(loudness[near]):
            peak[row] = loudness[near].max()
            floor[row] = _noise_floor(averages[:, near], loudness[near] <= _RANGE * peak[row], group * layout.hop_s)
    peak = np.maximum(peak, np.finfo(np.float32).tiny / _RANGE)
    return Levels(first, power, step - step[0], np.maximum(floor, _RANGE * peak[:, None]), peak)


def _noise_floor(averages: Floats, silent: Bools, column_s: float) -> Floats:
    """Estimate each band's noise power."""
    # Digital silence between syllables is their floor. Beside a long unbroken sound it is padding or a dropout.
    if silent.any() and longest_between(silent) * column_s > _UNBROKEN_S:
        averages = averages[:, ~silent]
    rank = int(averages.shape[1] * _QUIET_SHARE)
    return np.partition(averages, rank)[:, rank]
