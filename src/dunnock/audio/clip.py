"""A stretch of mono sound that knows its place in the recording."""

import zlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numpy as np

from dunnock.arrays import Bools, Floats

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Clip:
    """Float32 samples, the first of which is sample `offset` of the recording.

    A chunk of a long recording reports only the sounds that start in its `core_s`; the rest is context.
    """

    samples: Floats
    rate: int
    offset: int = 0
    core_s: tuple[float, float] = (0.0, float("inf"))
    _shared: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def start_s(self) -> float:
        return self.offset / self.rate

    @property
    def end_s(self) -> float:
        return (self.offset + len(self.samples)) / self.rate

    @property
    def fingerprint(self) -> int:
        """Give a random seed that depends on the samples alone, and not on the file's name."""
        return zlib.crc32(self.samples[:: max(1, len(self.samples) // 4096)].tobytes())

    def widened(self, reach_s: float) -> "Clip":
        """Give the same sound, with a core that takes in `reach_s` of each margin."""
        core_s = (self.core_s[0] - reach_s, self.core_s[1] + reach_s)
        return self.shared(core_s, lambda: Clip(self.samples, self.rate, self.offset, core_s)) if reach_s else self

    def owns(self, start_s: Floats) -> Bools:
        """Tell which of these start times fall in the core."""
        return np.logical_and(start_s >= self.core_s[0], start_s < self.core_s[1])

    def shared(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Compute something once for all the stages that look at this clip, such as a spectrogram."""
        if key not in self._shared:
            self._shared[key] = compute()
        return cast(Result, self._shared[key])
