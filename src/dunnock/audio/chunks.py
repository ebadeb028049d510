"""Cutting a recording on a fixed grid into mono clips that overlap by a margin."""

from collections.abc import Callable, Iterator
from math import ceil, isfinite
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dunnock.arrays import Floats
from dunnock.audio.clip import Clip
from dunnock.audio.decoding.mixing import mix_to_mono
from dunnock.audio.decoding.samples import check_rate_and_channels, check_samples, scale_into
from dunnock.audio.recording import Recording, Source
from dunnock.errors import UsageError

CHUNK_S = 60.0

Inspect: TypeAlias = Callable[[Floats, int, int], None]
"""A callback that gets each chunk's core before mixing, the number of its first sample, and the rate."""


class Chunker:
    """Turns blocks of any size into chunks: number k has the core from k to k + 1 steps, and a margin on each side.

    The first block pushed begins at sample `start`, which is 0 unless `first` skips some chunks.
    """

    def __init__(
        self, rate: int, *, margin_s: float, step_s: float = CHUNK_S, first: int = 0, inspect: Inspect | None = None
    ) -> None:
        check_rate_and_channels(rate, 1, "stream")
        if not (isfinite(margin_s + step_s) and margin_s >= 0 and step_s * rate >= 1 and first >= 0):
            raise UsageError(f"expected step_s > 0, margin_s ≥ 0 and first ≥ 0; got {step_s}, {margin_s} and {first}")
        self.rate = int(rate)
        self._step = round(step_s * rate)
        self._margin = ceil(margin_s * rate)
        self._number, self._inspect = first, inspect
        self.start = self.span(first)[0]
        self._buffer: Floats | None = None
        self._filled = 0

    def span(self, number: int) -> tuple[int, int]:
        """Give the first sample of a chunk and the one after its last, margins included."""
        return max(number * self._step - self._margin, 0), (number + 1) * self._step + self._margin

    def push(self, block: NDArray[Any], name: str = "stream") -> list[Clip]:
        """Take float or integer samples, (n,) or (channels, n), and return the chunks that they complete."""
        block = np.atleast_2d(block)
        check_samples(block, name)
        if block.ndim != 2 or (self._buffer is not None and len(block) != len(self._buffer)):
            raise UsageError(f"expected (n,) or (channels, n), the same channels each time; got shape {block.shape}")
        if self._buffer is None:
            check_rate_and_channels(self.rate, len(block), name)
            self._buffer = self._new_buffer(len(block))
        clips = []
        while block.size:
            taken = min(block.shape[1], self._buffer.shape[1] - self._filled)
            scale_into(self._buffer[:, self._filled : self._filled + taken], block[:, :taken])
            self._filled += taken
            block = block[:, taken:]
            if self._filled == self._buffer.shape[1]:
                clips.append(self._advance(self._buffer))
        return clips

    def finish(self, stop: int | None = None) -> list[Clip]:
        """Give the remaining chunks once the sound has ended: those before number `stop` whose core holds a sample."""
        clips = []
        while self._buffer is not None and self.span(self._number)[0] + self._filled > self._number * self._step:
            if stop is not None and self._number >= stop:
                break
            samples = self._buffer[:, : self._filled]
            is_short = samples.size < self._buffer.size / 2  # Such a clip must not keep a whole chunk's memory.
            clips.append(self._advance(samples.copy() if is_short else samples))
        return clips

    def _new_buffer(self, channels: int) -> Floats:
        start, stop = self.span(self._number)
        return np.empty((channels, stop - start), np.float32)

    def _advance(self, samples: Floats) -> Clip:
        """Hand over the current chunk, and keep what the next one shares with it."""
        number, offset = self._number, self.span(self._number)[0]
        self._number += 1
        if self._inspect:
            first = number * self._step
            self._inspect(samples[:, first - offset : first - offset + self._step], first, self.rate)
        shared = samples[:, self.span(self._number)[0] - offset :]
        self._buffer, self._filled = self._new_buffer(len(samples)), shared.shape[1]
        self._buffer[:, : self._filled] = shared
        core_s = (number * self._step / self.rate, (number + 1) * self._step / self.rate)
        return Clip(mix_to_mono(samples, self.rate), self.rate, offset, core_s)


def chunks(
    recording: Recording, *, margin_s: float, first: int = 0, stop: int | None = None, inspect: Inspect | None = None
) -> Iterator[Clip]:
    """Yield chunks number `first` to `stop` - 1. They are the same whether reached by seeking or by reading through."""
    chunker = Chunker(recording.rate, margin_s=margin_s, first=first, inspect=inspect)
    if stop is not None and stop <= first:
        return
    for block in recording.raw_blocks(chunker.start, None if stop is None else chunker.span(stop - 1)[1]):
        yield from chunker.push(block, recording.name)
    yield from chunker.finish(stop)


def read_clip(
    source: Source,
    *,
    rate: int | None = None,
    channel: int | None = None,
    start_s: float = 0.0,
    end_s: float | None = None,
) -> Clip:
    """Read one stretch in mono, cut to what the recording holds.

    Args:
        source: A file, or an array of samples.
        rate: The sample rate of an array.
        channel: Use only this channel, counted from 1.
        start_s: Where to begin.
        end_s: Where to stop. Default: at the end.

    Example:
        >>> read_clip("dawn.wav", start_s=60, end_s=90).samples
    """
    if isinstance(source, np.ndarray) and source.ndim == 2 and len(source) < source.shape[1]:
        source = source.T  # This reads one recording, so rows can only be channels.
    with Recording(source, rate=rate, channel=channel) as recording:
        start = max(round(start_s * recording.rate), 0)
        stop = None if end_s is None or end_s == np.inf else max(round(end_s * recording.rate), start)
        blocks = list(recording.blocks(start, stop)) or [np.zeros((1, 0), np.float32)]
    return Clip(mix_to_mono(np.concatenate(blocks, axis=1), recording.rate), recording.rate, start)
