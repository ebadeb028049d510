"""Slopes of feature trajectories."""

import numpy as np

from dunnock.arrays import Floats, Ints
from dunnock.jit import jit


@jit
def deltas(values: Floats, bounds: Ints, reach: int) -> Floats:
    """Compute the least-squares slope per frame over ±`reach` frames, for values of shape (frames, features).

    Segment i is `values[bounds[i]:bounds[i + 1]]`. Each is padded with its own first and last frame.
    """
    slopes = np.zeros(values.shape, dtype=np.float32)
    squares = reach * (reach + 1) * (2 * reach + 1) / 3
    for segment in range(len(bounds) - 1):
        first, last = bounds[segment], bounds[segment + 1] - 1
        for frame in range(first, last + 1):
            for step in range(1, reach + 1):
                later, earlier = min(frame + step, last), max(frame - step, first)
                weight = np.float32(step / squares)
                for feature in range(values.shape[1]):
                    slopes[frame, feature] += weight * (values[later, feature] - values[earlier, feature])
    return slopes
