"""Finding the files that hold the same sound, so that none is both trained on and tested."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import radius_neighbors_graph

from dunnock.arrays import Ints
from dunnock.dsp.fingerprint import LEAST_AGREEMENT
from dunnock.model.training_sound import first_fingerprint
from dunnock.parallel import map_threads
from dunnock.progress import track


def recording_numbers(files: Sequence[str]) -> Ints:
    """A number for each file, which its copies share."""
    numbers = np.arange(len(files))
    found = track(map_threads(first_fingerprint, files), "Looking for copies", total=len(files))
    heard = {position: each for position, each in enumerate(found) if each is not None}
    if heard:
        prints = list(heard.values())
        # Unit vectors whose product is p lie √(2 − 2p) apart. Trying every pair is quick beside decoding.
        pairs = radius_neighbors_graph([each.signs for each in prints], np.sqrt(2 - 2 * LEAST_AGREEMENT)).tocoo()
        pairs.data[:] = [prints[one].matches(prints[other]) for one, other in zip(pairs.row, pairs.col, strict=True)]
        pairs.eliminate_zeros()
        numbers[list(heard)] = len(files) + connected_components(pairs, directed=False)[1]
    return numbers
