"""Iterative energy segmentation (Fagerlund 2007)."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dunnock.arrays import Boxes, Floats, Ints
from dunnock.audio.chunks import CHUNK_S
from dunnock.audio.clip import Clip
from dunnock.detect.base import check_ranges
from dunnock.detect.runs import find_runs, join_runs, longest_between
from dunnock.dsp.frames import first_frame_from
from dunnock.dsp.short_spectra import BAND_HZ, FRAME_S, ShortSpectra, check_settings, short_spectra
from dunnock.dsp.spectra import quantile_bin
from dunnock.jit import jit

_SILENCE_DB = -60.0  # the noise level that digital silence stands for
_SYLLABLE_S = 1.0  # the longest that a syllable usually lasts
_NEARBY_S = 0.1  # where the noise under a syllable is looked for
_TAIL = 0.025  # this share of a syllable's energy lies below its box, and as much above


@dataclass(frozen=True)
class EnergyDetector:
    """A detector of syllables where the envelope is above halfway, in dB, between the noise and the loudest sound.

    Args:
        frame_s: The length of the half-overlapping frames.
        low_hz, high_hz: The band whose energy makes the envelope.
        smoothing_s: The envelope is averaged over this long.
        merge_s: Syllables closer than this are joined.
        context_s: Each second has its own threshold, from this much sound on either side. With None there is
            one threshold for the recording, or for each minute of a longer one.
        noise_quantile: The noise level is this quantile of the gaps. Their mean would climb in dense song.
        min_rise_db: The threshold stays this far above the median of the gaps.
        min_s, max_s: Shorter syllables are dropped, and longer ones cut where they are quietest. With None for
            `max_s` or `context_s`, a syllable ends where a minute of the recording does.
        from_minimum: The first noise level is the envelope's minimum, and not its `noise_quantile`.

    Example:
        >>> dunnock.segment("song.wav", method=EnergyDetector(low_hz=2000, merge_s=0.005))
    """

    frame_s: float = FRAME_S
    low_hz: float = 500.0
    high_hz: float = BAND_HZ[1]
    smoothing_s: float = 0.009
    merge_s: float = 0.015
    context_s: float | None = 3.0
    noise_quantile: float = 0.1
    min_rise_db: float = 4.0
    min_s: float = 0.01
    max_s: float | None = _SYLLABLE_S
    from_minimum: bool = False

    def __post_init__(self) -> None:
        check_settings(self.frame_s, self.low_hz, self.high_hz)
        check_ranges(self, smoothing_s=(0, 0.1), merge_s=(0, 0.1), context_s=(0, 60), noise_quantile=(0, 1))
        check_ranges(self, min_rise_db=(0, 100), max_s=(4 * self.frame_s, 60), min_s=(0, self.max_s or 60))

    @property
    def margin_s(self) -> float:
        # A cut depends on 1.5 times the longest syllable, and each threshold holds for a whole second.
        reach_s = math.ceil(1.5 * (self.max_s or 0) + self.merge_s + _NEARBY_S)
        return reach_s + (self.context_s or 0) + self.smoothing_s + self.frame_s

    @property
    def step_s(self) -> float:
        return CHUNK_S if self._by_minute else 1.0

    @property
    def _by_minute(self) -> bool:
        return self.context_s is None or self.max_s is None

    def detect(self, clip: Clip) -> Boxes:
        spectra = short_spectra(clip, self.frame_s, self.high_hz)
        band, hop_s = spectra.band(self.low_hz, self.high_hz), spectra.hop_s
        level_db = _envelope_db(spectra.power, band.start, band.stop, int(self.smoothing_s / hop_s / 2))
        threshold_db = self._thresholds_db(level_db, spectra)
        above = level_db > threshold_db
        edges = np.unique(_blocks(spectra, CHUNK_S, 0.0)).tolist() if self._by_minute else [0, len(above)]
        runs = np.concatenate([a + join_runs(find_runs(above[a:b]), self.merge_s / hop_s) for a, b in pairwise(edges)])
        if self.max_s is not None:
            runs = _cut_long(runs, level_db, spectra, self.max_s)
        # A frame stands for half a hop on either side of its centre.
        times_s = ((runs + spectra.first - 0.5) * hop_s).clip(clip.start_s, clip.end_s)
        if self._by_minute:  # Half a hop must not hand a syllable to the chunk before, which cannot see all of it.
            minute_s = (runs[:, :1] + spectra.first + 1e-6) * hop_s // CHUNK_S * CHUNK_S
            times_s = times_s.clip(minute_s, minute_s + CHUNK_S)
        kept = times_s[:, 1] - times_s[:, 0] > self.min_s
        nearby = int(_NEARBY_S / hop_s)
        bins = _bin_ranges(spectra.power, band.start, band.stop, runs[kept], level_db, threshold_db, nearby)
        edges_hz = (bins + np.array([-0.5, 0.5])) * (clip.rate / spectra.n_fft)
        return np.column_stack([times_s[kept], edges_hz.clip(0, clip.rate / 2)])

    def _thresholds_db(self, level_db: Floats, spectra: ShortSpectra) -> Floats:
        rows = _blocks(spectra, CHUNK_S, 0.0) if self.context_s is None else _blocks(spectra, 1.0, self.context_s)
        threshold_db = np.full_like(level_db, np.inf)
        for before, start, stop, after in rows.tolist():
            if start < stop:
                threshold_db[start:stop] = self._threshold_db(level_db[before:after], spectra.hop_s)
        return threshold_db

    def _threshold_db(self, level_db: Floats, hop_s: float) -> float:
        ranked_db = np.sort(level_db)
        silent = int(ranked_db.searchsorted(-np.inf, side="right"))
        if silent == len(ranked_db):
            return math.inf
        threshold_db = settle_threshold(ranked_db[silent:], self.noise_quantile, self.min_rise_db, self.from_minimum)
        if not silent:
            return threshold_db
        # Digital silence is usually padding or a dropout, and says nothing about the noise. But in gated or synthetic
        # audio it is the noise: there, sounds come as short islands, or nothing rises above them.
        longest_s = longest_between(level_db == -np.inf) * hop_s
        is_steady = threshold_db >= ranked_db[-1] and silent * hop_s > _NEARBY_S
        silence_is_noise = is_steady or longest_s <= (self.max_s or _SYLLABLE_S)
        return float(ranked_db[-1] + _SILENCE_DB / 2) if silence_is_noise else threshold_db


def _blocks(spectra: ShortSpectra, block_s: float, context_s: float) -> Ints:
    """Give four frame indices for each block on the recording's grid: context start, start, stop, context stop."""
    first_s, last_s = spectra.first * spectra.hop_s, (spectra.first + len(spectra.power)) * spectra.hop_s
    starts_s = block_s * np.arange(math.floor(first_s / block_s), math.ceil(last_s / block_s))[:, None]
    times_s = starts_s + np.array([-context_s, 0, block_s, block_s + context_s])
    return np.asarray((first_frame_from(times_s, spectra.hop_s) - spectra.first).clip(0, len(spectra.power)))


def _cut_long(runs: Ints, level_db: Floats, spectra: ShortSpectra, max_s: float) -> Ints:
    """Cut each overlong run at the quietest frame of every cell of a fixed grid, which chunking cannot move."""
    cell = int(max_s / spectra.hop_s / 2)
    overlong = runs[:, 1] - runs[:, 0] > 2 * cell
    pieces = [runs[~overlong]]
    for start, stop in runs[overlong].tolist():
        edges = np.arange(start - (start + spectra.first) % cell, stop + cell, cell).clip(0, len(level_db))
        quietest = [left + int(level_db[left:right].argmin()) for left, right in pairwise(edges)]
        cuts = [start, *(cut for cut in quietest if start < cut < stop), stop]
        pieces.append(np.column_stack([cuts[:-1], cuts[1:]]))
    runs = np.concatenate(pieces)
    return runs[runs[:, 0].argsort()]


def settle_threshold(ranked_db: Floats, quantile: float, min_rise_db: float, from_minimum: bool = False) -> float:
    """Find the threshold by the paper's iteration, from an envelope in ascending order, whose gaps come first."""
    # The paper starts from the minimum, where a fade-in or a codec's first frames can trap it.
    peak_db, noise_rank = float(ranked_db[-1]), 0 if from_minimum else int(quantile * (len(ranked_db) - 1))
    previous = -1
    # The rank of the noise only ever moves one way, so the loop always ends.
    while noise_rank != previous:
        threshold_db = (peak_db + float(ranked_db[noise_rank])) / 2  # T = N / 2, with the peak at 0 dB
        last_gap = int(ranked_db.searchsorted(threshold_db, side="right")) - 1
        previous, noise_rank = noise_rank, int(quantile * last_gap)
    return max(threshold_db, float(ranked_db[last_gap // 2]) + min_rise_db)


def _envelope_db(power: Floats, low: int, high: int, reach: int) -> Floats:
    energy = np.einsum("ij->i", power[:, low:high]).astype(np.float64)
    smooth = np.convolve(np.pad(energy, reach, mode="edge"), np.ones(2 * reach + 1), mode="valid")
    with np.errstate(divide="ignore"):
        return np.asarray(10 * np.log10(smooth))


@jit
def _bin_ranges(
    power: Floats, low: int, high: int, runs: Ints, level_db: Floats, threshold_db: Floats, nearby: int
) -> Ints:
    """Find the lowest and highest bin of each run, from the energy that it has over the gaps beside it."""
    bins = np.empty((len(runs), 2), dtype=np.int64)
    sums = np.empty((3, high - low), dtype=np.float32)
    sound, noise, excess = sums[0], sums[1], sums[2]
    for run in range(len(runs)):
        start, stop = runs[run, 0], runs[run, 1]
        sums.fill(0)
        gaps = 0
        for frame in range(max(start - nearby, 0), min(stop + nearby, len(power))):
            inside = start <= frame < stop
            if inside or level_db[frame] <= threshold_db[start]:
                gaps += not inside
                total, spectrum = sound if inside else noise, power[frame, low:high]
                for k in range(len(total)):
                    total[k] += spectrum[k]
        # Twice the noise, so that its chance peaks do not stretch the box.
        weight = np.float32(2 * (stop - start) / max(gaps, 1))
        for k in range(len(excess)):
            excess[k] = max(sound[k] - weight * noise[k], 0)
        found = excess if excess.sum() > 0 else sound
        bins[run, 0], bins[run, 1] = low + quantile_bin(found, _TAIL), low + quantile_bin(found, 1 - _TAIL)
    return bins
