"""A hierarchy of classes by how alike they sound, as Fagerlund (2007) proposes."""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import StandardScaler

from dunnock.arrays import Floats, Ints

_ROWS_IN_ALL, _ROWS_OF_A_CLASS = 6000, (10, 300)


def class_distances(values: Floats, targets: Ints) -> Floats:
    """Return the root of the energy distance between each two classes, on standardised, evenly spaced rows.

    Unlike the distance between their means, it sees that a species has several kinds of syllable.
    """
    count = targets.max() + 1
    most = int(np.clip(_ROWS_IN_ALL // count, *_ROWS_OF_A_CLASS))
    classes = [np.flatnonzero(targets == target) for target in range(count)]
    samples = [rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)] for rows in classes]
    sizes = np.array([len(rows) for rows in samples])
    standard = StandardScaler().fit_transform(values[np.concatenate(samples)]) / values.shape[1] ** 0.5
    firsts = sizes.cumsum() - sizes
    sums = [
        np.add.reduceat(euclidean_distances(own, standard).sum(axis=0), firsts)
        for own in np.split(standard, firsts[1:])
    ]
    # A row's distance from itself is left out, or a class of few rows would seem far from all others.
    mean = np.array(sums) / np.maximum(np.outer(sizes, sizes) - np.diag(sizes), 1)
    energy = mean + mean.T - mean.diagonal() - mean.diagonal()[:, None]
    return np.asarray(np.sqrt(energy.clip(0)))


def likeness_tree(values: Floats, targets: Ints) -> tuple[Ints, Floats]:
    """Cluster classes by Ward's method. Return each branching's two nodes and their distance, most alike first.

    With n classes, the nodes 0 to n − 1 are the classes, and branching i is node n + i.
    """
    joins = linkage(squareform(class_distances(values, targets), checks=False), "ward")
    return joins[:, :2].astype(np.int64), joins[:, 2]
