"""From each syllable's frames to one row. Syllable i has frames `bounds[i]:bounds[i + 1]`, and at least one."""

import numpy as np

from dunnock.arrays import Floats, Ints
from dunnock.jit import jit

_FLOOR = 1e-8  # −80 dB


@jit
def moments(values: Floats, bounds: Ints) -> Floats:
    """Means and variances of (frames, features), as shape (syllables, features, 2)."""
    features = values.shape[1]
    result = np.empty((len(bounds) - 1, features, 2))
    for syllable in range(len(result)):
        frames = values[bounds[syllable] : bounds[syllable + 1]]
        total, squares = np.zeros(features), np.zeros(features)
        for frame in range(len(frames)):
            for feature in range(features):
                # Measured from the first frame, so that a steady trajectory loses no precision.
                change = np.float64(frames[frame, feature]) - frames[0, feature]
                total[feature] += change
                squares[feature] += change * change
        for feature in range(features):
            shift = total[feature] / len(frames)
            result[syllable, feature, 0] = frames[0, feature] + shift
            result[syllable, feature, 1] = max(squares[feature] / len(frames) - shift * shift, 0.0)
    return result


def relative_db(energy: Floats, bounds: Ints) -> Floats:
    """Each frame's energy against the loudest of its syllable, which takes out the gain."""
    loudest = np.maximum(np.maximum.reduceat(energy, bounds[:-1]), np.finfo(np.float32).tiny)
    return np.asarray(10 * np.log10(np.maximum(energy / np.repeat(loudest, np.diff(bounds)), _FLOOR)))
