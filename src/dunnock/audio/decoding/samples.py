"""Checks on a recording's rate, channels and samples, and conversion to float32."""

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


def check_rate_and_channels(rate: float, channels: int, name: str) -> None:
    if not MIN_RATE <= rate <= MAX_RATE or rate != int(rate):
        raise AudioError(f"{name}: its sample rate is {rate} Hz; expected a whole number from {MIN_RATE} to {MAX_RATE}")
    if not 1 <= channels <= MAX_CHANNELS:
        raise AudioError(f"{name}: it has {channels} channels; expected 1 to {MAX_CHANNELS}")


def check_samples(samples: NDArray[Any], name: str) -> None:
    if samples.dtype.kind not in "iuf":
        raise AudioError(f"{name}: samples must be real numbers, not {samples.dtype}")
    can_be_wrong = samples.dtype.kind == "f" and samples.size
    if can_be_wrong and not -MAX_AMPLITUDE <= float(samples.min()) <= float(samples.max()) <= MAX_AMPLITUDE:
        raise AudioError(f"{name}: it holds NaN, infinite or absurdly large samples")


def scale_into(target: Floats, samples: NDArray[Any]) -> None:
    """Copy checked samples, with integer PCM scaled to ±1."""
    target[:] = samples
    if samples.dtype.kind in "iu":
        # 64 bits are NumPy's default for any integers. Scaled by that range, their power would vanish in float32.
        target *= 2.0 ** (1 - 8 * min(samples.dtype.itemsize, 4))
    if samples.dtype.kind == "u":
        target -= 1


def as_float(samples: NDArray[Any], name: str) -> Floats:
    """Check samples and give a scaled copy, as float32 in C order."""
    check_samples(samples, name)
    scaled = np.empty(samples.shape, np.float32)
    scale_into(scaled, samples)
    return scaled
