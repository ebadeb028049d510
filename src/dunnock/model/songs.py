"""Naming the syllables of a song together."""

from dataclasses import dataclass

import numpy as np

from dunnock.arrays import Boxes, Floats, Ints, unit
from dunnock.audio.chunks import CHUNK_S
from dunnock.errors import UsageError
from dunnock.jit import jit

_BEST_IN_CONTEXT = 3


@dataclass(frozen=True)
class SongNaming:
    """Scores each syllable by its whole song, and by the best evidence for each class in the sound around it.

    Syllables are one song if they share some band, lie less than `gap_s` apart, and their descriptions have a cosine
    above `same_song`; and so are chains of them.

    Args:
        reach_s: Only the part of a song that starts this near counts, so that a chunk's margin holds it all.
        gap_s: The longest pause in a song.
        same_song: The least cosine between neighbours in a song.
        context_s: The recording is cut into stretches of this length. A song's score for a class becomes its geometric
            mean with the class's best three in the stretch, since a bird that is there mostly sings again. A stream
            waits for the end of each stretch. With 0, each song stands alone.
        unlike: Sounds outside the song count too, from nothing at this cosine to fully at 1. At 1, none does.
        sceptical_syllables: A name that rests on n syllables has its odds multiplied by n / (n + this).
    """

    reach_s: float = 2.0
    gap_s: float = 0.4
    same_song: float = 0.92
    context_s: int = 30
    # Models up to format 3 need these two to keep their answers. On passive sound, both lower the accuracy.
    unlike: float = 1.0
    sceptical_syllables: float = 0.0

    def __post_init__(self) -> None:
        ordered = 0 <= self.gap_s <= self.reach_s and 0 <= self.same_song < 1 and 0 <= self.unlike <= 1
        if not (ordered and self.sceptical_syllables >= 0):
            raise UsageError(f"not a usable way to name songs: {self}")
        # A stretch that lay in two chunks would be scored by halves.
        if self.context_s < 0 or (self.context_s and CHUNK_S % self.context_s):
            raise UsageError(f"expected context_s to be 0 or to divide {CHUNK_S:g}, got {self.context_s}")

    def pooled(self, boxes: Boxes, values: Floats, scores: Floats, prominence: Floats) -> tuple[Floats, Floats]:
        """Return each box's scores in its song and context, and the factor on its odds. Boxes are in start order."""
        firsts = np.searchsorted(boxes[:, 0], boxes[:, 0] - self.reach_s)
        stops = np.searchsorted(boxes[:, 0], boxes[:, 0] + self.reach_s, side="right")
        cosines = _cosines(np.ascontiguousarray(unit(values), np.float32), int((stops - firsts).max(initial=0)))
        rules = self.gap_s, self.same_song, self.unlike
        pooled, syllables = _pool_songs(boxes, cosines, scores, prominence.astype(np.float64), firsts, stops, *rules)
        if self.context_s:
            context = self._context(boxes[:, 0], scores)
            pooled = np.where(pooled > 0, np.sqrt(pooled.clip(0) * context), pooled)
        return pooled, syllables / (syllables + self.sceptical_syllables)

    def _context(self, starts_s: Floats, scores: Floats) -> Floats:
        """Return, for each box, the mean of each class's best scores in its stretch. Missing scores count 0."""
        context, stretches = np.empty(scores.shape), starts_s // self.context_s
        for stretch in np.unique(stretches):
            # A little of the neighbouring stretches counts too, so that a song on the border keeps its own evidence.
            span_s = stretch * self.context_s - self.reach_s, (stretch + 1) * self.context_s + self.reach_s
            first, stop = np.searchsorted(starts_s, span_s)
            best = np.sort(scores[first:stop].clip(0), axis=0)[-_BEST_IN_CONTEXT:]
            context[stretches == stretch] = best.sum(axis=0) / _BEST_IN_CONTEXT
        return context


@jit
def _cosines(directions: Floats, width: int) -> Floats:
    """Compare each box with the next ones: `cosines[i, k]` is for boxes i and i + k, with k below `width`."""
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
    """Return the weighted mean scores of each box's song, and the number of syllables that they rest on."""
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
                if unlike < 1:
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
