"""A file or an array, read in blocks so that memory does not grow with its length."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dunnock.arrays import Floats
from dunnock.audio.decoding.decoder import BLOCK, Decoder
from dunnock.audio.decoding.samples import as_float, check_rate_and_channels
from dunnock.audio.recorders.header import Header
from dunnock.errors import AudioError, UsageError
from dunnock.files import PathLike

Source: TypeAlias = PathLike | NDArray[Any]

_BATCH = "for several recordings give a list, as in list(samples), and for channels give the shape (n, channels)"


class _NamedArray(np.ndarray[Any, Any]):
    name = "array"


def named_array(samples: NDArray[Any], position: int) -> NDArray[Any]:
    """Give a view of one of several arrays, which tables and messages call `array[position]`."""
    view = samples.view(_NamedArray)
    view.name = f"array[{position}]"
    return view


def source_name(source: Source) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else getattr(source, "name", "array")


class Recording:
    """Sound from a path, or from an array (n,) or (n, channels) at `rate`.

    Rows could be channels or recordings, so without a `channel` two get a `remark`, and more are refused.

    `channel` counts from 1. `expected_s` is an estimate, for progress and planning only. Where `seekable`, reading
    from the middle is quick; it is exact either way. After reading, `end_s` says how far it got, and `problem` why
    the file is only partly readable; `remark` is what else the user should know of a file that was read to its end.
    A time-expanded file has the `rate` at which it was recorded. Raises AudioError when nothing is readable. For one
    thread at a time.
    """

    def __init__(self, source: Source, *, rate: int | None = None, channel: int | None = None) -> None:
        self.end_s = 0.0
        self.problem: str | None = None
        self.remark: str | None = None
        self.expected_s: float | None
        self._decoder: Decoder | None = None
        self._decoder_used = False
        self.name = source_name(source)
        if isinstance(source, str | os.PathLike):
            self._decoder = decoder = Decoder(Path(source))
            expansion = Header(decoder.path).time_expansion
            self.rate, self.channels = decoder.rate * expansion, decoder.channels
            self.expected_s, self.seekable = decoder.expected_s and decoder.expected_s / expansion, decoder.exact
            if channel is None and self.name.lower().endswith(".cbin"):
                channel = 1  # EvTAF's further channels hold triggers and electrodes.
        else:
            self._array = _channels_first(np.asarray(source))
            if channel is None and len(self._array) > 1 and self._array.shape == np.shape(source):
                if len(self._array) > 2:
                    raise UsageError(f"an array of shape {self._array.shape} may be recordings or channels; {_BATCH}")
                self.remark = f"its two rows are taken for stereo channels; {_BATCH}"
            if rate is None:
                raise UsageError("an array of samples needs its sample rate: pass rate=")
            check_rate_and_channels(rate, len(self._array), self.name)
            self.rate, self.channels = int(rate), len(self._array)
            self.expected_s, self.seekable = self._array.shape[1] / rate, True
        if channel is not None and not 1 <= channel <= self.channels:
            self.close()
            raise AudioError(f"{self.name}: there is no channel {channel}; it has {self.channels}, counted from 1")
        self._rows = slice(None) if channel is None else slice(channel - 1, channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._decoder is not None:
            self._decoder.close()
            self._decoder_used = True

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[Floats]:
        """Yield samples `start` to `stop` as float32 (channels, n), with one row if a channel was chosen."""
        return (as_float(block, self.name) for block in self.raw_blocks(start, stop))

    def raw_blocks(self, start: int = 0, stop: int | None = None) -> Iterator[NDArray[Any]]:
        """Yield the same samples as `blocks`, but unchecked and of the source's own type."""
        position, blocks = self._read_near(start)
        for block in blocks:
            wanted = block[self._rows, max(start - position, 0) : None if stop is None else max(stop - position, 0)]
            position += block.shape[1]
            self.end_s = (position if stop is None else min(position, stop)) / self.rate
            self._note_problem()
            if wanted.size:
                yield wanted
            if stop is not None and position >= stop:
                return
        self._note_problem()

    def _note_problem(self) -> None:
        if self._decoder is not None:
            self.problem = self.problem or self._decoder.problem
            self.remark = self._decoder.remark

    def _read_near(self, start: int) -> tuple[int, Iterator[NDArray[Any]]]:
        """Give blocks from at or before sample `start`, and the number of their first sample."""
        if self._decoder is None:
            length = self._array.shape[1]
            first = max(min(start, length - 1), 0)
            return first, (self._array[:, at : at + BLOCK] for at in range(first, length, BLOCK))
        near = min(start, round((self.expected_s or 0) * self.rate) - 1) if self.seekable else 0
        if near > BLOCK or self._decoder_used:
            self._decoder.close()
            self._decoder = _open_near(self._decoder.path, near)
        self._decoder_used = True
        return self._decoder.position, self._decoder.blocks()


def _open_near(path: Path, near: int) -> Decoder:
    """Open a decoder at or before sample `near`, or at the start if seeking fails or overshoots in a damaged file."""
    if near > BLOCK:
        with suppress(AudioError):
            decoder = Decoder(path, near)
            if 0 < decoder.position <= near:
                return decoder
            decoder.close()
    return Decoder(path)


def _channels_first(samples: NDArray[Any]) -> NDArray[Any]:
    if samples.ndim not in (1, 2):
        raise UsageError(f"expected a path, or samples of shape (n,) or (n, channels); got shape {samples.shape}")
    if samples.ndim == 1 or not samples.size:
        return samples.reshape(1, samples.size)
    return samples if samples.shape[0] <= samples.shape[1] else samples.T
