"""Many short stretches of one recording."""

from collections.abc import Iterable, Iterator

import numpy as np

from dunnock.arrays import Floats
from dunnock.audio.recording import Recording


def read_excerpts(recording: Recording, spans_s: Iterable[tuple[float, float]]) -> Iterator[tuple[int, Floats]]:
    """Yield the number of each span's first sample, and its samples (channels, n), cut to the recording's length.

    The spans must be in order of their starts. Compressed sound is then decoded once, and not from its start for each.
    """
    blocks: Iterator[Floats] | None = None
    held: list[tuple[int, Floats]] = []
    position = 0
    for start_s, end_s in spans_s:
        first, stop = round(start_s * recording.rate), round(end_s * recording.rate)
        if blocks is None or (recording.seekable and first > position):
            blocks, held, position = recording.blocks(first), [], first
        while position < stop and (block := next(blocks, None)) is not None:
            held = [*((at, earlier) for at, earlier in held if at + earlier.shape[1] > first), (position, block)]
            position += block.shape[1]
        pieces = [piece[:, max(first - at, 0) : max(stop - at, 0)] for at, piece in held]
        yield first, np.concatenate(pieces or [np.zeros((1, 0), np.float32)], axis=1)
