"""A natural logarithm that vectorises. Without AVX-512, NumPy's takes five times as long."""

import numpy as np

from dunnock.arrays import Floats
from dunnock.jit import jit

_ROOT_HALF = int(np.float32(0.5**0.5).view(np.int32))
_MANTISSA_BITS = 23


@jit
def log_in_place(values: Floats) -> None:
    """Take the logarithm of positive, normal float32 values in a flat array, to four units in the last place."""
    for i in range(len(values)):
        bits = np.float32(values[i]).view(np.int32)
        exponent = np.int32(bits - _ROOT_HALF) >> _MANTISSA_BITS
        mantissa = np.int32(bits - (exponent << _MANTISSA_BITS)).view(np.float32)  # from √½ to √2
        ratio = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
        square = ratio * ratio
        series = np.float32(2) + square * (np.float32(2 / 3) + square * (np.float32(2 / 5) + square * np.float32(0.3)))
        values[i] = ratio * series + np.float32(np.int32(exponent)) * np.float32(np.log(2))
