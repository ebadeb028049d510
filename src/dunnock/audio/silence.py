"""Digital silence: what a dead microphone writes, and what stands in for the lost part of a damaged file."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from dunnock.arrays import Floats

Span: TypeAlias = tuple[float, float]
"""A start and an end, in seconds."""

_FRAME_S = 0.01
# A shorter silence in a whole file is a pause in edited or synthetic sound.
_SHORTEST_DROPOUT_S = 5.0


def find_silences(samples: Floats, offset: int, rate: int) -> list[Span]:
    """Find where no channel of (channels, n) changes its value, to 10 ms. The samples begin at sample `offset`."""
    length = samples.shape[1]
    frame = min(round(_FRAME_S * rate), length)
    frames = samples[:, : length - length % frame].reshape(len(samples), -1, frame)
    # Three samples rule out nearly every frame of real sound.
    flat = ((frames[..., 0] == frames[..., -1]) & (frames[..., 0] == frames[..., frame // 2])).all(axis=0)
    if not flat.any():
        return []
    flat[flat] = ~np.ptp(frames[:, flat], axis=2).any(axis=0)
    edges = np.flatnonzero(np.diff(flat, prepend=False, append=False))
    edges_s = (offset + np.where(edges == len(flat), length, edges * frame)) / rate
    return list(zip(edges_s[::2].tolist(), edges_s[1::2].tolist(), strict=True))


def silent_spans(silences: Iterable[Span], duration_s: float, *, damaged: bool) -> list[Span]:
    """Join the silences of a recording's chunks, and keep those in which a bird would have been missed."""
    joined: list[Span] = []
    for start_s, end_s in silences:
        follows_on = joined and joined[-1][1] == start_s
        joined.append((joined.pop()[0] if follows_on else start_s, end_s))
    shortest_s = 0 if damaged else min(_SHORTEST_DROPOUT_S, duration_s)
    return [(start_s, end_s) for start_s, end_s in joined if end_s - start_s >= shortest_s]


def format_spans(spans: Iterable[Span]) -> str:
    """Write spans as text, such as `12.0-60.0 75.5-90.0`."""
    return " ".join(f"{round(start_s, 3)}-{round(end_s, 3)}" for start_s, end_s in spans)


def parse_spans(text: str) -> list[Span]:
    return [(float(start), float(end)) for start, _, end in (span.partition("-") for span in text.split())]
