"""The pooling of a syllable's frames into one row. Syllable i has frames `bounds[i]:bounds[i + 1]`, at least one."""

import numpy as np

from dunnock.arrays import Floats, Ints

_FLOOR = 1e-8  # −80 dB


def moments(values: Floats, bounds: Ints) -> Floats:
    """Compute the means and variances of (frames, trajectories), as shape (syllables, trajectories, 2)."""
    counts = np.diff(bounds)
    means = np.add.reduceat(values, bounds[:-1], dtype=np.float64) / counts[:, None]
    squares = (values - np.repeat(means, counts, axis=0)) ** 2
    return np.stack([means, np.add.reduceat(squares, bounds[:-1]) / counts[:, None]], axis=-1)


def relative_db(energy: Floats, bounds: Ints) -> Floats:
    """Give each frame's energy in dB against the loudest of its syllable, which takes out the gain."""
    loudest = np.maximum(np.maximum.reduceat(energy, bounds[:-1]), np.finfo(np.float32).tiny)
    return np.asarray(10 * np.log10(np.maximum(energy / np.repeat(loudest, np.diff(bounds)), _FLOOR)))
