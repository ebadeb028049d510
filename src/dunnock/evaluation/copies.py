"""Finding the files that hold the same sound, so that none is both trained on and tested."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import radius_neighbors_graph

from dunnock.arrays import Ints
from dunnock.audio.chunks import chunks
from dunnock.audio.recording import Recording
from dunnock.dsp.fingerprint import LEAST_AGREEMENT, Fingerprint, fingerprint
from dunnock.errors import AudioError
from dunnock.parallel import map_threads
from dunnock.progress import track


def recording_numbers(files: Sequence[str]) -> Ints:
    """A number for each file, which its copies share."""
    numbers = np.arange(len(files))
    found = track(map_threads(_first_sound, files), "Looking for copies", total=len(files))
    heard = {position: each for position, each in enumerate(found) if each is not None}
    if heard:
        prints = list(heard.values())
        # Unit vectors whose product is p lie √(2 − 2p) apart. Trying every pair is quick beside decoding.
        pairs = radius_neighbors_graph([each.signs for each in prints], np.sqrt(2 - 2 * LEAST_AGREEMENT)).tocoo()
        pairs.data[:] = [prints[one].matches(prints[other]) for one, other in zip(pairs.row, pairs.col, strict=True)]
        pairs.eliminate_zeros()
        numbers[list(heard)] = len(files) + connected_components(pairs, directed=False)[1]
    return numbers


def _first_sound(file: str) -> Fingerprint | None:
    """Of the first minute that is not digital silence."""
    with suppress(AudioError), Recording(file) as recording:  # Training and testing report it.
        for clip in chunks(recording, margin_s=0):
            if (found := fingerprint(clip)).sound_s:
                return found
    return None
