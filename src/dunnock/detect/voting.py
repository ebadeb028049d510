"""The vote that turns the boxes proposed by a syllable's many cells into one box."""

import numpy as np

from dunnock.arrays import Bools, Floats, Ints
from dunnock.jit import jit

CELL = 4
"""A cell is this many frames by this many bands."""

_LEAST_VOTING_PRESENCE = 0.15
_AGREEING_OVERLAP = 0.5  # proposals that overlap the best one this much are averaged with it
_SAME_OVERLAP = 0.25  # those that overlap it this much are of the same syllable
_SAME_INSIDE = 0.6  # and so are those that have this share inside it
_MARGIN = 3  # cells searched beyond a box's edges


@jit
def _overlaps(a: Floats, b: Floats) -> tuple[float, float]:
    """Give the intersection of two boxes as a share of their union, and as a share of b."""
    common = max(0.0, min(a[1], b[1]) - max(a[0], b[0])) * max(0.0, min(a[3], b[3]) - max(a[2], b[2]))
    size_a, size_b = abs((a[1] - a[0]) * (a[3] - a[2])), abs((b[1] - b[0]) * (b[3] - b[2]))
    return common / (size_a + size_b - common + 1e-6), common / (size_b + 1e-6)


def elect_boxes(cells: Floats, least_presence: float) -> Floats:
    """Choose the boxes, best first. `cells[step, height]` holds presence, quality, and a box in frames and bands."""
    presence, quality = cells[:, :, 0], cells[:, :, 1]
    merit = presence * quality
    leaders = np.flatnonzero(presence * np.sqrt(quality) > least_presence)
    best_first = leaders[np.argsort(-merit.ravel()[leaders], kind="stable")]
    return _elect(cells, merit, presence > _LEAST_VOTING_PRESENCE, best_first)


@jit
def _elect(cells: Floats, merit: Floats, free: Bools, leaders: Ints) -> Floats:
    """Average each leader's box with the proposals that agree. A cell stops being `free` once it has been used."""
    steps, heights = cells.shape[:2]
    boxes = np.zeros((len(leaders), 4))
    count = 0
    for leader in leaders:
        step, height = divmod(leader, heights)
        best, box = cells[step, height, 2:], boxes[count]
        if not (free[step, height] and best[1] > best[0] and best[3] > best[2]):
            continue
        first, last = max(0, min(step, int(best[0]) // CELL) - _MARGIN), max(step, int(best[1]) // CELL) + _MARGIN
        total = 0.0
        for t in range(first, min(steps, last + 1)):
            for h in range(heights):
                if free[t, h]:
                    overlap, inside = _overlaps(best, cells[t, h, 2:])
                    if overlap > _AGREEING_OVERLAP or (t == step and h == height):
                        total += merit[t, h] ** 2
                        for edge in range(4):
                            box[edge] += merit[t, h] ** 2 * cells[t, h, 2 + edge]
                    # A cell inside the box that proposes one around it is a worse prediction of the same syllable.
                    covers = best[0] <= (t + 0.5) * CELL <= best[1] + 1 and best[2] <= (h + 0.5) * CELL <= best[3] + 1
                    free[t, h] = not (overlap > _SAME_OVERLAP or inside > _SAME_INSIDE or covers)
        for edge in range(4):
            box[edge] /= total
        count += 1
    return boxes[:count]
