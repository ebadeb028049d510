"""One chunk's descriptions on their way from a worker to the survey's folder."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dunnock.arrays import Floats
from dunnock.model.predictions import DescribedChunk
from dunnock.store.parts import PackedChunk

# A bird in full song gives eight boxes a second. At this size each, they are 5% of 16-bit sound at 32 kHz.
_LARGEST_UNROUNDED_BYTES = 400


def pack_described(features: DescribedChunk, chunk: int, steps: Floats | None) -> PackedChunk | None:
    """Pack a chunk's descriptions, or give None if too large: wide and unrounded, or with a row for every frame."""
    values, owner, prominence, windows = features.described
    if not np.array_equal(owner, np.arange(len(features.boxes))):
        return None
    stored = values.astype("<f4") if steps is None else np.rint(values / steps).astype(np.int8)
    width = stored.shape[1] * stored.itemsize
    if steps is None and width > _LARGEST_UNROUNDED_BYTES:
        return None
    rows = np.empty(len(stored), _row_type(width))
    rows["own"], rows["box"] = features.own, features.boxes
    rows["description"] = np.ascontiguousarray(stored).view(np.uint8)
    rows["prominence"] = np.nan if prominence is None else prominence
    content = rows.tobytes() + (windows.to_bytes() if windows else b"")
    return PackedChunk(chunk, len(rows), width, pa.compress(content, "zstd", asbytes=True))


def unpack_rows(packed: PackedChunk) -> tuple[NDArray[Any], bytes]:
    """Give the rows, and the bytes of the chunk's `WindowOutputs` if it has any."""
    content = pa.input_stream(pa.py_buffer(packed.content), compression="zstd").read()
    rows = np.frombuffer(content, _row_type(packed.width), packed.rows)
    return rows, content[rows.nbytes :]


def _row_type(width: int) -> np.dtype[Any]:
    return np.dtype([("own", "?"), ("box", "<f8", 4), ("prominence", "<f8"), ("description", "u1", (width,))])
