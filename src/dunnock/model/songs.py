"""Naming the syllables of a song together."""

from dataclasses import dataclass

import numpy as np

from dunnock.arrays import Boxes, Floats, Ints, unit
from dunnock.errors import UsageError
from dunnock.jit import jit


@dataclass(frozen=True)
class SongNaming:
    """Scores each syllable by its whole song, and by the like sounds nearby.

    Syllables are one song if they share some band, lie less than `gap_s` apart, and their descriptions have a cosine
    above `same_song`; and so are chains of them. Other sounds count from nothing at the cosine `unlike` to fully at 1.
    Only what starts within `reach_s` counts, so that a chunk's margin holds it all. A name that rests on n syllables
    has its odds multiplied by n / (n + `sceptical_syllables`).
    """

    reach_s: float = 2.0
    gap_s: float = 0.4
    same_song: float = 0.92
    unlike: float = 0.82
    sceptical_syllables: float = 2.0

    def __post_init__(self) -> None:
        ordered = 0 <= self.gap_s <= self.reach_s and 0 <= self.unlike < self.same_song < 1
        if not (ordered and self.sceptical_syllables >= 0):
            raise UsageError(f"not a usable way to name songs: {self}")

    def pooled(self, boxes: Boxes, values: Floats, scores: Floats, prominence: Floats) -> tuple[Floats, Floats]:
        """Each box's scores in its song, and the factor on its odds. The boxes are in order of start."""
        firsts = np.searchsorted(boxes[:, 0], boxes[:, 0] - self.reach_s)
        stops = np.searchsorted(boxes[:, 0], boxes[:, 0] + self.reach_s, side="right")
        cosines = _cosines(np.ascontiguousarray(unit(values), np.float32), int((stops - firsts).max(initial=0)))
        limits = self.gap_s, self.same_song, self.unlike
        pooled, syllables = _pool_songs(boxes, cosines, scores, prominence.astype(np.float64), firsts, stops, *limits)
        return pooled, syllables / (syllables + self.sceptical_syllables)


@jit
def _cosines(directions: Floats, width: int) -> Floats:
    """`cosines[i, k]` compares box i with box i + k, for k below `width`."""
    cosines = np.zeros((len(directions), width))
    for box in range(len(directions)):
        for later in range(box, min(box + width, len(directions))):
            total = np.float32(0)
            for i in range(directions.shape[1]):
                total += directions[box, i] * directions[later, i]
            cosines[box, later - box] = total
    return cosines


@jit
def _pool_songs(
    boxes: Boxes,
    cosines: Floats,
    scores: Floats,
    prominence: Floats,
    firsts: Ints,
    stops: Ints,
    gap_s: float,
    same_song: float,
    unlike: float,
) -> tuple[Floats, Floats]:
    """The weighted mean scores around each box, and the number of syllables that they rest on."""
    pooled, syllables = np.zeros(scores.shape), np.zeros(len(boxes))
    likeness, in_song = np.empty(len(boxes)), np.empty(len(boxes), np.bool_)
    song = np.empty(len(boxes), np.int64)
    for box in range(len(boxes)):
        near = range(firsts[box], stops[box])
        for other in near:
            likeness[other], in_song[other] = 0.0, False
        likeness[box], in_song[box] = 1.0, True
        # The song grows outwards from the box, one member at a time.
        song[0], size, visited, strongest = box, 1, 0, 0.0
        while visited < size:
            member, visited = song[visited], visited + 1
            strongest = max(strongest, prominence[member])
            for other in near:
                cosine = cosines[min(member, other), abs(member - other)]
                pause_s = max(boxes[member, 0], boxes[other, 0]) - min(boxes[member, 1], boxes[other, 1])
                shared_hz = min(boxes[member, 3], boxes[other, 3]) - max(boxes[member, 2], boxes[other, 2])
                if not in_song[other] and cosine > same_song and pause_s < gap_s and not shared_hz < 0:
                    likeness[other], in_song[other], song[size], size = 1.0, True, other, size + 1
                likeness[other] = max(likeness[other], min(1.0, (cosine - unlike) / (1 - unlike)))
        total = 0.0
        for other in near:
            # A louder bird nearby counts no more than the song's own clearest syllable.
            weight = likeness[other] * min(prominence[other], strongest)
            for column in range(scores.shape[1]):
                pooled[box, column] += weight * scores[other, column]
            total += weight
            syllables[box] += likeness[other]
        for column in range(scores.shape[1]):
            pooled[box, column] /= total
    return pooled, syllables
