"""Names for the arrays that pass between stages."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]

Boxes: TypeAlias = NDArray[np.float64]
"""Shape (n, 4), with BOX_COLUMNS. Times count from the start of the recording, not of a chunk."""

BOX_COLUMNS = ["start_s", "end_s", "low_hz", "high_hz"]


def ragged_ranges(firsts: Ints, counts: Ints) -> Ints:
    """Concatenate `arange(first, first + count)` over all the pairs."""
    starts = np.cumsum(counts) - counts
    return np.asarray(np.arange(counts.sum()) + np.repeat(firsts - starts, counts))


def unit(rows: Floats) -> Floats:
    """Scale rows to length 1 along the last axis. A row of zeros stays as it is."""
    return np.asarray(rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + np.float32(1e-9)))
