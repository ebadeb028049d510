"""What counts as sound: the limits on a recording, and samples as float32."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dunnock.arrays import Floats
from dunnock.errors import AudioError

MIN_RATE = 4_000
MAX_RATE = 768_000
MAX_CHANNELS = 64
# Above 32-bit integers stored as floats, and low enough that a float32 power spectrum cannot overflow.
MAX_AMPLITUDE = 1e10


def check_limits(rate: float, channels: int, name: str) -> None:
    if not MIN_RATE <= rate <= MAX_RATE or rate != int(rate):
        raise AudioError(f"{name}: its sample rate is {rate} Hz; expected a whole number from {MIN_RATE} to {MAX_RATE}")
    if not 1 <= channels <= MAX_CHANNELS:
        raise AudioError(f"{name}: it has {channels} channels; expected 1 to {MAX_CHANNELS}")


def as_float(samples: NDArray[Any], name: str) -> Floats:
    """Float32 in C order, with integer PCM scaled to ±1. Not a copy where `samples` already is that."""
    if samples.dtype.kind in "iu":
        # 64 bits are NumPy's default for any integers. Scaled by that range, their power would vanish in float32.
        full_scale = 2.0 ** (8 * min(samples.dtype.itemsize, 4) - 1)
        scaled: Floats = np.multiply(samples, np.float32(1 / full_scale), dtype=np.float32, order="C")
        if samples.dtype.kind == "u":
            scaled -= 1
        return scaled
    if samples.dtype.kind != "f":
        raise AudioError(f"{name}: samples must be real numbers, not {samples.dtype}")
    if samples.size and not -MAX_AMPLITUDE <= float(samples.min()) <= float(samples.max()) <= MAX_AMPLITUDE:
        raise AudioError(f"{name}: it holds NaN, infinite or absurdly large samples")
    return np.ascontiguousarray(samples, dtype=np.float32)
