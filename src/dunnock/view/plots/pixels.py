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
    """A stretch's images. `tonal` holds each pixel's mean sine-distance, the mask, and their rows' height in hertz."""

    start_s: float
    end_s: float
    top_hz: float
    power: Floats
    tonal: tuple[Floats, Floats, float] | None


def draw_pixels(
    recording: Recording,
    work: Callable[[Clip], Result],
    margin_s: float,
    *,
    start_s: float,
    end_s: float,
    top_hz: float,
    tonal: TonalDetector | None = None,
) -> tuple[Pixels, list[Result]]:
    """Draw the images, with the maps of the `tonal` detector, and run `work` on each chunk that they cover."""
    if not recording.seekable:  # The stated length of compressed sound is only an estimate.
        for _ in recording.blocks(0, None if end_s == math.inf else math.ceil(end_s * recording.rate)):
            pass
    length_s = (recording.expected_s or 0.0) if recording.seekable else recording.end_s
    end_s = min(end_s, length_s)
    if end_s - start_s < _SHORTEST_S:
        raise UsageError(f"{recording.name} lasts {length_s:.3f} s, which leaves nothing to draw from {start_s:g} s")
    edges_s = np.linspace(start_s, end_s, COLUMNS + 1)

    def draw_chunk(clip: Clip) -> tuple[list[Floats], Result]:
        """Draw one chunk. Images must be 0 outside it, so the sine-distance is drawn as 1 − distance."""
        images = [pixel_power(clip, edges_s, top_hz, ROWS)]
        if tonal is not None:
            times_s = tonal.times_s(clip)
            own = clip.owns(times_s)
            images.append(pool_columns(1 - tonal.distance_map(clip).T[own], times_s[own], edges_s, np.mean))
            images.append(pool_columns(tonal.mask(clip).T[own].astype(np.float32), times_s[own], edges_s))
        return images, work(clip)

    first, stop = int(start_s // CHUNK_S), math.ceil(end_s / CHUNK_S)
    clips = chunks(recording, margin_s=max(margin_s, _MARGIN_S), first=first, stop=stop)
    whole: list[Floats] = []
    results = []
    for images, result in map_threads(draw_chunk, clips):
        whole = list(map(np.maximum, whole, images)) if whole else images
        results.append(result)
    if not whole:
        raise UsageError(f"{recording.name} has no readable sound from {start_s:g} s")
    maps = None if tonal is None else (1 - whole[1], whole[2], tonal.framing(recording.rate).bin_hz)
    return Pixels(start_s, end_s, top_hz, whole[0], maps), results
