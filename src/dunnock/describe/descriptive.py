"""The 19 descriptive parameters of Fagerlund (2007). The paper names them; the formulas are in docs/fagerlund.md."""

import math

import numpy as np

from dunnock.arrays import Boxes, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.describe.pooling import moments, relative_db
from dunnock.dsp.frames import cut_frame
from dunnock.dsp.short_spectra import ShortSpectra
from dunnock.dsp.spectra import quantile_bin
from dunnock.jit import jit

_TRAJECTORIES = ("SC", "BW", "SRF", "SF", "SFM", "ZCR", "EN")
DESCRIPTIVE_NAMES = [*(how + name for name in _TRAJECTORIES for how in "mv"), "range1", "range2", "T", "MSm", "MSf"]

ROLL_OFF = 0.95
RANGE_TAIL = 0.05
_FLATNESS_FLOOR = 1e-8  # of the mean power
_BINS_PER_PRODUCT = 32  # so many ratios, none below the floor, multiply without underflow in float64
_MODULATION_STEPS = 256
_GOERTZEL_WEIGHTS = 2 * np.cos(np.pi * np.arange(1, _MODULATION_STEPS + 1) / _MODULATION_STEPS)
_ZCR, _EN = _TRAJECTORIES.index("ZCR"), _TRAJECTORIES.index("EN")
_SILENT = 1e-35  # below this, the reciprocal of an energy overflows float32


def descriptive_features(clip: Clip, boxes: Boxes, spectra: ShortSpectra, low_hz: float, high_hz: float) -> Floats:
    """Compute shape (boxes, 19), in the order of DESCRIPTIVE_NAMES, for one box or more."""
    rows, bounds = spectra.rows_of(boxes)
    band = spectra.band(low_hz, high_hz)
    hz = spectra.hz[band].astype(np.float32)
    frames, range_hz = _spectral_trajectories(spectra.power, band.start, hz, rows, bounds)
    samples = np.ascontiguousarray(clip.samples, dtype=np.float32)
    crossings = _zero_crossings(samples, spectra.starts[rows], spectra.length, _low_pass(high_hz / clip.rate))
    frames[:, _ZCR] = crossings * (clip.rate / spectra.length)
    depth, cycles = _modulation(np.sqrt(frames[:, _EN]), bounds)
    frames[:, _EN] = relative_db(frames[:, _EN], bounds)
    pooled = moments(frames, bounds).reshape(len(boxes), -1)
    return np.column_stack([pooled, range_hz, boxes[:, 1] - boxes[:, 0], depth, cycles / spectra.hop_s])


@jit
def _spectral_trajectories(power: Floats, low: int, hz: Floats, rows: Ints, bounds: Ints) -> tuple[Floats, Floats]:
    """Compute the trajectories, with ZCR left at zero and EN as plain energy, and each syllable's frequency range."""
    frames = np.zeros((len(rows), 7), dtype=np.float32)
    range_hz = np.empty((len(bounds) - 1, 2))
    bins = len(hz)
    scratch = np.zeros((3, bins), dtype=np.float32)
    shape, previous, summed = scratch[0], scratch[1], scratch[2]
    for syllable in range(len(range_hz)):
        first, stop = bounds[syllable], bounds[syllable + 1]
        summed.fill(0)
        for frame in range(first, stop):
            spectrum = power[rows[frame], low : low + bins]
            energy = centroid = spread = flux = np.float32(0)
            for k in range(bins):
                energy += spectrum[k]
                summed[k] += spectrum[k]
            # A silent frame counts as flat.
            scale, flat = (1 / energy, 0.0) if energy > _SILENT else (0.0, 1 / bins)
            for k in range(bins):
                shape[k] = spectrum[k] * np.float32(scale) + np.float32(flat)
                centroid += shape[k] * hz[k]
            for k in range(bins):
                spread += shape[k] * (hz[k] - centroid) * (hz[k] - centroid)
                flux += abs(shape[k] - previous[k])
                previous[k] = shape[k]
            frames[frame, 0], frames[frame, 1] = centroid, math.sqrt(spread)
            frames[frame, 2] = hz[quantile_bin(shape, ROLL_OFF)]
            frames[frame, 3] = flux
            frames[frame, 4] = _flatness_db(shape)
            frames[frame, _EN] = energy
        # The first frame has nothing before it, so it takes the flux of the second.
        frames[first, 3] = frames[first + 1, 3] if stop - first > 1 else 0
        range_hz[syllable, 0] = hz[quantile_bin(summed, RANGE_TAIL)]
        range_hz[syllable, 1] = hz[quantile_bin(summed, 1 - RANGE_TAIL)]
    return frames, range_hz


@jit
def _flatness_db(shape: Floats) -> float:
    """Compute the geometric over the arithmetic mean of a spectrum that sums to 1. Bins share a logarithm for speed."""
    total = 0.0
    for first in range(0, len(shape), _BINS_PER_PRODUCT):
        part = shape[first : first + _BINS_PER_PRODUCT]
        product = 1.0
        for k in range(len(part)):
            product *= max(np.float64(part[k]) * len(shape), _FLATNESS_FLOOR)
        total += math.log(product)
    return 10 / math.log(10) * total / len(shape)


def _low_pass(cutoff: float) -> Floats:
    """Design a short windowed sinc, so that hiss above the band adds no crossings. `cutoff` is in cycles per sample."""
    reach = int(1.5 / cutoff)
    lobes = 2 * min(cutoff, 0.5) * np.arange(-reach, reach + 1)
    return np.asarray(np.sinc(lobes) * np.sinc(lobes / 3), dtype=np.float32)


@jit
def _zero_crossings(samples: Floats, starts: Ints, length: int, taps: Floats) -> Floats:
    """Count how often each low-passed frame crosses its own mean."""
    counts = np.empty(len(starts))
    flat = np.ones(length + len(taps), dtype=np.float32)
    frame, smooth = np.empty_like(flat), np.empty(length + 1, dtype=np.float32)
    for number in range(len(starts)):
        cut_frame(samples, starts[number] - len(taps) // 2, flat, frame)
        smooth.fill(0)
        for tap in range(len(taps)):
            shifted, weight = frame[tap:], taps[tap]
            for i in range(len(smooth)):
                smooth[i] += weight * shifted[i]
        count, later = 0, smooth[1:]
        for i in range(length):
            count += (smooth[i] < 0) != (later[i] < 0)
        counts[number] = count
    return counts


@jit
def _modulation(amplitude: Floats, bounds: Ints) -> tuple[Floats, Floats]:
    """Find the largest peak in the spectrum of each syllable's envelope: its depth, and its cycles per frame."""
    depth, cycles = np.zeros(len(bounds) - 1), np.zeros(len(bounds) - 1)
    for syllable in range(len(depth)):
        envelope = amplitude[bounds[syllable] : bounds[syllable + 1]]
        mean = envelope.sum() / len(envelope)
        # Goertzel's recurrence, at every frequency at once.
        last, before = np.zeros(_MODULATION_STEPS), np.zeros(_MODULATION_STEPS)
        for value in envelope:
            for k in range(_MODULATION_STEPS):
                last[k], before[k] = value - mean + _GOERTZEL_WEIGHTS[k] * last[k] - before[k], last[k]
        strongest = 0.0
        for k in range(_MODULATION_STEPS):
            power = last[k] * last[k] + before[k] * before[k] - _GOERTZEL_WEIGHTS[k] * last[k] * before[k]
            if power > strongest:
                strongest = power
                cycles[syllable] = (k + 1) / (2 * _MODULATION_STEPS)
        if strongest > 0:
            depth[syllable] = 2 * math.sqrt(strongest) / (mean * len(envelope))
    return depth, cycles
