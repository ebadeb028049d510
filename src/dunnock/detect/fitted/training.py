"""Training the fitted detector's network from a user's boundaries."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.signal import butter, lfilter
from sklearn.neural_network import MLPClassifier

from dunnock.arrays import Bools, Boxes, Floats
from dunnock.audio.clip import Clip
from dunnock.detect.fitted.frames import INSET, Frames
from dunnock.detect.fitted.levels import measure_levels
from dunnock.dsp.bands import BandLayout
from dunnock.dsp.frames import first_frame_from
from dunnock.labels.events import SONG_S

_FEWEST_SYLLABLES = 20
_MOST_FRAMES = 120_000
_HIDDEN = (64, 32)
_BATCH = 256
_ROUNDS = 40
_STEPS_PER_ROUND = 75
_SNRS_DB = (5.0, 30.0)
_LOW_CUTS_HZ = (20.0, 900.0)
_KNOCKS_PER_S = 3
_NEAR_FRAMES = 10


class Learned(NamedTuple):
    layers: tuple[Floats, ...]
    shortest_s: float
    shortest_gap_s: float
    labelled_share: float


class _Examples(NamedTuple):
    """Training frames with their context. When there are too many, those with the lowest random `draw` are kept."""

    values: Floats
    inside: Bools
    draw: Floats


def learn(annotated: Iterable[tuple[Clip, Boxes]], layout: BandLayout, *, fully_annotated: bool) -> Learned | None:
    """Train on every chunk, both as it is and in augmented copies. Return None if there is too little to learn from."""
    rng = np.random.default_rng(0)
    pool: list[_Examples] = []
    lengths_s: list[float] = []
    gaps_s: list[float] = []
    labelled_frames = loud_frames = 0
    for clip, boxes in annotated:
        syllables = boxes[(boxes[:, 1] - boxes[:, 0] <= SONG_S) & clip.owns(boxes[:, 0])]
        lengths_s += list(syllables[:, 1] - syllables[:, 0])
        gaps_s += list(syllables[1:, 0] - syllables[:-1, 1])
        if len(syllables) or fully_annotated:
            parts, labelled = _examples(clip, boxes, layout, fully_annotated, rng)
            pool += parts
            labelled_frames, loud_frames = labelled_frames + int(labelled.sum()), loud_frames + len(labelled)
        if sum(len(part.draw) for part in pool) > 2 * _MOST_FRAMES:
            pool = [_thinned(pool)]
    if len(lengths_s) < _FEWEST_SYLLABLES:
        return None
    values, inside, _ = _thinned(pool)
    if inside.all() or not inside.any():
        return None
    # Unlabelled syllables may lie closer than labelled ones. To the network a gap is wider by the inset on each side.
    gap_s = np.clip(np.quantile(gaps_s, 0.01), 0, 0.02) if fully_annotated and gaps_s else 0.0
    gap_s += 2 * INSET * layout.hop_s
    share = 1.0 if fully_annotated else labelled_frames / max(loud_frames, 1)
    shortest_s = 0.5 * float(np.quantile(lengths_s, 0.01))
    return Learned(_train(values, inside, rng), shortest_s, 0.5 * float(gap_s), share)


def _examples(
    clip: Clip, boxes: Boxes, layout: BandLayout, fully_annotated: bool, rng: np.random.Generator
) -> tuple[list[_Examples], Bools]:
    """Sample the training frames, and tell for each loud frame whether it lies in or beside a labelled syllable."""
    levels = measure_levels(clip, layout)
    clean = Frames(levels)
    spans = first_frame_from(boxes[:, :2], layout.hop_s) - levels.first
    is_song = boxes[:, 1] - boxes[:, 0] > SONG_S

    def covered(chosen_boxes: Bools, inset: int) -> Bools:
        marks = np.zeros(len(levels.power), bool)
        for start, stop in spans[chosen_boxes]:
            own_inset = min(inset, (stop - start - 1) // 2)
            marks[max(0, start + own_inset) : max(0, stop - own_inset)] = True
        return marks

    inside, loud = covered(~is_song, INSET), clean.over_thresholds_db() > 0
    # Leave out sound that may be an unlabelled syllable, and labelled songs, whose syllables are not marked.
    doubtful = covered(is_song, 0) if fully_annotated else np.ones(len(inside), bool)
    usable = ~(doubtful & maximum_filter1d(loud, 2 * INSET + 1)) | covered(~is_song, -INSET)
    own = clip.owns((levels.first + np.arange(len(inside))) * layout.hop_s)
    usable &= own & levels.power.any(axis=1)
    # Boundaries and cage noise are what is hard; silence is plentiful and easy.
    near_boundary = maximum_filter1d(np.diff(inside, prepend=False), 2 * _NEAR_FRAMES + 1)
    chance = np.where(near_boundary | loud | inside, 1.0, 0.15)

    versions = [(clean, inside, chance)]
    if inside.any():
        spans = np.maximum(np.rint(boxes[:, :2] * clip.rate).astype(int) - clip.offset, 0)
        song_rms = float(np.concatenate([clip.samples[start:stop] for start, stop in spans]).std())
        noisy, filtered, songless = (
            Frames(measure_levels(Clip(samples, clip.rate, clip.offset), layout))
            for samples in _augmented(clip, song_rms, rng)
        )
        versions += [(noisy, inside, chance / 2), (filtered, inside, chance / 2)]
        versions += [(songless, np.zeros_like(inside), np.where(songless.over_thresholds_db() > 0, 0.3, 0.03))]
    parts = []
    for frames, targets, chances in versions:
        rows = np.flatnonzero(usable & (rng.random(len(usable)) < chances))
        parts.append(_Examples(frames.in_context(rows), targets[rows], rng.random(len(rows))))
    return parts, (inside | near_boundary)[loud & own]


def _augmented(clip: Clip, song_rms: float, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
    """Make three variants: with knocks and noise; with knocks and a low-cut filter; and knocks and noise alone.

    `song_rms` is the root mean square of the clip's syllables.
    """
    knocks = np.zeros(len(clip.samples), np.float32)
    for start in rng.integers(len(knocks), size=int(_KNOCKS_PER_S * len(knocks) / clip.rate)):
        decay = clip.rate * 10 ** rng.uniform(-3, -1.5)
        age = np.arange(min(int(6 * decay), len(knocks) - start))
        gain = song_rms * 10 ** (-rng.uniform(5, 35) / 20)
        knocks[start : start + len(age)] += gain * np.exp(-age / decay) * _noise(len(age), rng)
    songless = knocks + song_rms * 10 ** (-rng.uniform(*_SNRS_DB) / 20) * _noise(len(knocks), rng)
    low_cut = butter(2, rng.uniform(*_LOW_CUTS_HZ), "highpass", fs=max(clip.rate, 8000))
    filtered = lfilter(*low_cut, clip.samples - clip.samples.mean() + knocks).astype(np.float32)
    return clip.samples + songless, filtered, songless


def _noise(count: int, rng: np.random.Generator) -> Floats:
    """Make noise of unit power and a random colour, from hiss to rumble."""
    pole = rng.uniform(0, 0.97)
    return np.asarray(lfilter([np.sqrt(1 - pole**2)], [1.0, -pole], rng.standard_normal(count)), np.float32)


def _thinned(pool: list[_Examples]) -> _Examples:
    values, inside, draw = (np.concatenate(column) for column in zip(*pool, strict=True))
    kept = np.argsort(draw)[:_MOST_FRAMES]
    return _Examples(values[kept], inside[kept], draw[kept])


def _train(values: Floats, inside: Bools, rng: np.random.Generator) -> tuple[Floats, ...]:
    """Train the network for a fixed number of steps, so that any amount of song takes the same few seconds."""
    centre = values.mean(axis=0)
    values -= centre
    network = MLPClassifier(
        _HIDDEN, alpha=1e-2, batch_size=_BATCH, learning_rate_init=3e-3, shuffle=False, random_state=0
    )
    history = []
    for _ in range(_ROUNDS):
        rows = rng.integers(len(values), size=_STEPS_PER_ROUND * _BATCH)
        network.partial_fit(values[rows], inside[rows], classes=[False, True])
        history.append([np.vstack(pair) for pair in zip(network.coefs_, network.intercepts_, strict=True)])
    # The mean of the later weights is steadier than the last of them.
    layers = [np.mean(versions, axis=0) for versions in zip(*history[_ROUNDS // 2 :], strict=True)]
    layers[0][-1] -= centre @ layers[0][:-1]
    return tuple(layers)
