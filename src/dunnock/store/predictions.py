"""A model's predictions as the journal stores them."""

import zlib
from collections.abc import Sequence

import numpy as np

from dunnock.model.predictions import Predictions


def pack_predictions(predictions: Sequence[Predictions]) -> bytes:
    """Compress predictions as six columns of little-endian doubles, one after another: box, class and probability."""
    rows = np.concatenate([np.empty((0, 6)), *(np.column_stack(part) for part in predictions)])
    return zlib.compress(rows.T.astype("<f8").tobytes(), 1)


def unpack_predictions(packed: bytes) -> Predictions:
    columns = np.frombuffer(zlib.decompress(packed), "<f8").reshape(6, -1)
    return Predictions(columns[:4].T, columns[4].astype(int), columns[5])
