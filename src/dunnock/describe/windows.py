"""A backbone's outputs for windows of sound, kept once for each window however many boxes lie in it."""

import io
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dunnock.arrays import Ints

NO_VOICE = -1


class WindowOutputs(NamedTuple):
    """A row of `runs` for each window, and for each voice that was run alone, as `BackboneDescription` defines them.

    `window` and `voice` give each box's two rows. A box has NO_VOICE if its window's voices were not told apart.
    """

    runs: NDArray[np.int8]
    window: Ints
    voice: Ints

    def take(self, boxes: Ints) -> "WindowOutputs":
        """Keep these boxes, and only the runs that they refer to."""
        window, voice = self.window[boxes], self.voice[boxes]
        used = np.union1d(window, voice[voice != NO_VOICE])
        renumbered = np.where(voice == NO_VOICE, NO_VOICE, np.searchsorted(used, voice))
        return WindowOutputs(self.runs[used], np.searchsorted(used, window), renumbered)

    @classmethod
    def join(cls, parts: Sequence["WindowOutputs"]) -> Self:
        firsts = np.cumsum([0, *(len(part.runs) for part in parts[:-1])])
        numbered = list(zip(parts, firsts, strict=True))
        windows = [part.window + first for part, first in numbered]
        voices = [np.where(part.voice == NO_VOICE, NO_VOICE, part.voice + first) for part, first in numbered]
        return cls(np.concatenate([part.runs for part in parts]), np.concatenate(windows), np.concatenate(voices))

    def to_bytes(self) -> bytes:
        """Give the three arrays as `.npy` files, one after the other."""
        buffer = io.BytesIO()
        for array in (self.runs, self.window.astype("<i4"), self.voice.astype("<i4")):
            np.save(buffer, array)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        buffer = io.BytesIO(content)
        return cls._make(np.load(buffer, allow_pickle=False) for _ in cls._fields)
