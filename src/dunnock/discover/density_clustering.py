"""Finding the number of types: cut the syllables into small pieces by k-means, and rejoin the pieces that touch.

Two pieces touch if the density between their centres has no deep valley. The test is a ratio, so more syllables do not
make more types. It is also local, so rare types survive beside common ones.

When a bird moves relative to the microphone, each of its types forms a second cluster, with a real valley between. So
two clusters are also joined if they are alike and seldom in the same recording.
"""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin

from dunnock.arrays import Floats, Ints

DIMENSIONS = 24
MOST_PIECES = 100
SAMPLE = 20_000
"""Types are found among this many syllables; the rest join the nearest."""
_NEIGHBOURS = 3
_VALLEY = 0.5
_SMALLEST, _SMALLEST_SHARE = 3, 0.004
_BATCH = 5_000
_ALIKE = 0.45  # the greatest distance between the centres of one type in two sessions
_SELDOM = 0.25  # pairs that share a recording, as a share of the number expected by chance
_LEAST_EXPECTED = 10  # With fewer expected pairs, their absence proves nothing.


def find_types(
    values: Floats, *, recordings: Ints | None = None, count: int | None = None, seed: int = 0
) -> tuple[Ints, Floats]:
    """Return each row's type, 0 being the commonest, and its typicality, from 1 at the type's centre down to 0.

    If `recordings` numbers each row's recording and there is no `count`, types that differ only by session are joined.
    """
    if len(values) < 2:
        return np.zeros(len(values), int), np.ones(len(values))
    sample = np.random.default_rng(seed).permutation(len(values))[:SAMPLE]
    with warnings.catch_warnings(), np.errstate(invalid="ignore"):
        warnings.simplefilter("ignore", ConvergenceWarning)  # Identical rows leave some pieces empty.
        pca = PCA(min(DIMENSIONS, *values.shape), random_state=seed).fit(values[sample[:_BATCH]].astype(np.float32))
        batches = (values[first : first + _BATCH].astype(np.float32) for first in range(0, len(values), _BATCH))
        points = np.concatenate([pca.transform(batch) for batch in batches]).astype(np.float64)
        if count is None:
            centres = _centres(points[sample], seed)
        else:
            centres = KMeans(min(count, len(sample)), n_init=5, random_state=seed).fit(points[sample]).cluster_centers_
    nearest = pairwise_distances_argmin(points, centres)
    distance = np.linalg.norm(points - centres[nearest], axis=1)
    if recordings is not None and count is None:
        nearest = _join_sessions(points, nearest, recordings)
    rank_by_size = np.argsort(np.argsort(-np.bincount(nearest), kind="stable"))
    types = rank_by_size[nearest]
    nearer_members = pd.Series(distance).groupby(types).rank(method="first").to_numpy() - 1
    return types, 1 - nearer_members / np.bincount(types)[types]


def _join_sessions(points: Floats, types: Ints, recordings: Ints) -> Ints:
    """Join types that are alike and seldom in the same recording, the closest first."""
    centres = pd.DataFrame(points).groupby(types).mean()
    distances = pairwise_distances(centres.to_numpy())
    types = np.searchsorted(centres.index, types)
    counts, joined = pd.crosstab(types, recordings).to_numpy(np.float64), np.arange(len(centres))
    for i, j in sorted(combinations(range(len(centres)), 2), key=lambda pair: distances[pair]):
        if distances[i, j] < _ALIKE and joined[i] != joined[j]:
            one, other = (counts[joined == joined[each]].sum(axis=0) for each in (i, j))
            both = one + other
            pairs_in_recordings, all_pairs = both @ (both - 1), both.sum() * (both.sum() - 1)
            expected = pairs_in_recordings * one.sum() * other.sum() / all_pairs
            if expected >= _LEAST_EXPECTED and one @ other < _SELDOM * expected:
                joined[joined == joined[j]] = joined[i]
    return np.asarray(joined[types])


def _centres(points: Floats, seed: int) -> Floats:
    wanted = np.clip(len(points) // 20, 30, MOST_PIECES)
    cut = KMeans(max(1, min(wanted, len(points) // 4)), n_init=1, random_state=seed).fit_predict(points)
    pieces = {number: points[cut == number] for number in np.unique(cut).tolist()}
    apart: set[tuple[int, int]] = set()
    while pair := _touching_pair(pieces, apart):
        joined = max(pieces) + 1
        pieces[joined] = np.vstack([pieces.pop(number) for number in pair])
    largest = max(map(len, pieces.values()))
    smallest = min(max(_SMALLEST, _SMALLEST_SHARE * len(points)), largest)
    return np.stack([piece.mean(axis=0) for piece in pieces.values() if len(piece) >= smallest])


def _touching_pair(pieces: dict[int, Floats], apart: set[tuple[int, int]]) -> tuple[int, int] | None:
    """Find the closest neighbours with no valley between them. Pairs that have a valley are added to `apart`."""
    names = list(pieces)
    distances = pairwise_distances(np.stack([piece.mean(axis=0) for piece in pieces.values()]))
    np.fill_diagonal(distances, np.inf)
    neighbours = np.argsort(distances, axis=1)[:, : min(_NEIGHBOURS, len(names) - 1)]
    closest_first = sorted((distances[i, j], min(i, j), max(i, j)) for i, row in enumerate(neighbours) for j in row)
    for _, i, j in closest_first:
        pair = names[i], names[j]
        if pair not in apart and _valley_ratio(pieces[pair[0]], pieces[pair[1]]) > _VALLEY:
            return pair
        apart.add(pair)
    return None


def _valley_ratio(one: Floats, other: Floats) -> float:
    """Return the least density between two centres, as a share of the lower of the peaks on its two sides."""
    here, there = _positions_towards(one, other), 1 - _positions_towards(other, one)
    bandwidth = max(0.5 * np.sqrt((here.var() + there.var()) / 2), 0.02)
    offsets = np.r_[here, there][:, None] - np.linspace(0, 1, 21)
    density = np.exp(-0.5 * (offsets / bandwidth) ** 2).sum(axis=0)
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    return float((density / np.maximum(peaks, 1e-300)).min())


def _positions_towards(piece: Floats, other: Floats) -> Floats:
    """Project each point on the line from its own centre (0) to the other piece's centre (1).

    Each point is left out of its own centre, since otherwise chance alone would make a valley.
    """
    own = (piece.sum(axis=0) - piece) / (len(piece) - 1) if len(piece) > 1 else piece
    line = other.mean(axis=0) - own
    return np.asarray(((piece - own) * line).sum(axis=1) / np.maximum((line * line).sum(axis=1), 1e-300))
