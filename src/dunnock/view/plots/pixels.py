"""A stretch of any length as images of a fixed width, made chunk by chunk."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from dunnock.arrays import Floats
from dunnock.audio.chunks import CHUNK_S, chunks
from dunnock.audio.clip import Clip
from dunnock.audio.recording import Recording
from dunnock.detect.tonal import TonalDetector
from dunnock.errors import UsageError
from dunnock.parallel import map_threads
from dunnock.view.spectrogram import pixel_power, pool_columns

COLUMNS, ROWS = 1800, 400
_MARGIN_S = 0.1
_SHORTEST_S = 0.01

Result = TypeVar("Result")


class Pixels(NamedTuple):
    """`tonal` holds the mean sine-distance in each pixel, the mask, and the frequencies of their rows."""

    start_s: float
    end_s: float
    top_hz: float
    power: Floats
    tonal: tuple[Floats, Floats, Floats] | None


def draw_pixels(
    recording: Recording,
    work: Callable[[Clip], Result],
    margin_s: float,
    *,
    start_s: float,
    end_s: float | None,
    top_hz: float,
    tonal: bool,
) -> tuple[Pixels, list[Result]]:
    """The images, and the results of `work` on the chunks that they cover."""
    if not 0 <= start_s < (math.inf if end_s is None else end_s):
        raise UsageError(f"expected 0 ≤ start < end, got {start_s:g} s and {end_s} s")
    if not recording.seekable:  # The stated length of compressed sound is only a guess.
        for _ in recording.blocks(0, None if end_s in (None, math.inf) else math.ceil(end_s * recording.rate)):
            pass
    length_s = (recording.expected_s or 0.0) if recording.seekable else recording.end_s
    end_s = min(math.inf if end_s is None else end_s, length_s)
    if end_s - start_s < _SHORTEST_S:
        raise UsageError(f"{recording.name} lasts {length_s:.3f} s, which leaves nothing to draw from {start_s:g} s")
    edges_s, detector = np.linspace(start_s, end_s, COLUMNS + 1), TonalDetector()

    def one(clip: Clip) -> tuple[list[Floats], Floats, Result]:
        images = [pixel_power(clip, edges_s, top_hz, ROWS)]
        if tonal:
            times_s = detector.times_s(clip)
            own = clip.owns(times_s)
            images.append(pool_columns(1 - detector.distance_map(clip).T[own], times_s[own], edges_s, mean=True))
            images.append(pool_columns(detector.mask(clip).T[own].astype(np.float32), times_s[own], edges_s))
        return images, detector.frequencies_hz(clip), work(clip)

    numbers = {"first": int(start_s // CHUNK_S), "stop": math.ceil(end_s / CHUNK_S)}
    whole: list[Floats] = []
    results = []
    for images, hz, result in map_threads(one, chunks(recording, margin_s=max(margin_s, _MARGIN_S), **numbers)):  # noqa: B007
        whole = [np.maximum(*pair) for pair in zip(images, whole or images, strict=True)]
        results.append(result)
    if not whole:
        raise UsageError(f"{recording.name} has no readable sound from {start_s:g} s")
    return Pixels(start_s, end_s, top_hz, whole[0], (1 - whole[1], whole[2], hz) if tonal else None), results
