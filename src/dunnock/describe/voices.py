"""The grouping of boxes by voice, for the few birds that sing at one moment."""

import numpy as np

from dunnock.arrays import Boxes, Floats, Ints

_MOST_VOICES = 3
_BAND_WEIGHT = 0.25
_MOST_DISTANCE_IN_VOICE = 0.3


def group_voices(boxes: Boxes, directions: Floats) -> Ints:
    """Number each box's voice from 0, by average linkage.

    `directions` are the encoder's unit vectors. They include the sounds around a box, so band overlap counts too.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(directions) < 2:
        return np.zeros(len(directions), int)
    low, high = np.log1p(boxes[:, 2:]).T
    shared = np.minimum.outer(high, high) - np.maximum.outer(low, low)
    spanned = np.maximum.outer(high, high) - np.minimum.outer(low, low)
    distances = 1 - directions @ directions.T + _BAND_WEIGHT * (1 - shared / spanned)
    tree = linkage(distances[np.triu_indices(len(boxes), 1)].clip(0), "average")
    count = min(_MOST_VOICES, 1 + int((tree[:, 2] > _MOST_DISTANCE_IN_VOICE).sum()))
    return np.asarray(fcluster(tree, count, "maxclust") - 1)
