"""Telling apart the few birds that sing at one moment."""

import numpy as np

from dunnock.arrays import Boxes, Floats, Ints

_MOST_VOICES = 3
_BAND_WEIGHT, _ONE_VOICE = 0.25, 0.3  # the most distance within a voice


def group_voices(boxes: Boxes, directions: Floats) -> Ints:
    """Each box's voice, from 0, by average linkage.

    The encoder's unit vectors take in the sounds around a box, so how far the boxes share a band counts too.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(directions) < 2:
        return np.zeros(len(directions), int)
    low, high = np.log1p(boxes[:, 2:]).T
    shared = np.minimum.outer(high, high) - np.maximum.outer(low, low)
    spanned = np.maximum.outer(high, high) - np.minimum.outer(low, low)
    distances = 1 - directions @ directions.T + _BAND_WEIGHT * (1 - shared / spanned)
    tree = linkage(distances[np.triu_indices(len(boxes), 1)].clip(0), "average")
    count = min(_MOST_VOICES, 1 + int((tree[:, 2] > _ONE_VOICE).sum()))
    return np.asarray(fcluster(tree, count, "maxclust") - 1)
