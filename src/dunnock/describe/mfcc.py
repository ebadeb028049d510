"""A syllable's mel cepstra, energy term and their deltas (Fagerlund 2007)."""

import numpy as np

from dunnock.arrays import Floats, Ints
from dunnock.describe.pooling import moments, relative_db
from dunnock.dsp.deltas import deltas
from dunnock.dsp.mel import cepstra
from dunnock.dsp.short_spectra import ShortSpectra

FILTERS = 32
COEFFICIENTS = 12
_PREFIXES = ("", "delta_", "delta2_")


def mfcc_names(order: int) -> list[str]:
    """List the columns. `order` is 0 for the cepstra alone, 1 with deltas and 2 with delta-deltas too."""
    terms = ["energy", *(f"mfcc{i + 1}" for i in range(COEFFICIENTS))]
    return [f"{prefix}{term}_{how}" for prefix in _PREFIXES[: order + 1] for term in terms for how in ("mean", "sd")]


def mfcc_features(spectra: ShortSpectra, bank: Floats, rows: Ints, bounds: Ints, *, order: int, reach: int) -> Floats:
    """Compute the mean and standard deviation of each trajectory, shape (syllables, len(mfcc_names(order)))."""
    bands = spectra.power.take(rows, axis=0) @ bank[:, : len(spectra.hz)].T
    energy_db = relative_db(np.einsum("ij->i", bands), bounds)
    trajectories = [np.column_stack([energy_db, cepstra(bands, COEFFICIENTS)])]
    for _ in range(order):
        trajectories.append(deltas(trajectories[-1], bounds, reach))
    pooled = np.concatenate([moments(values, bounds) for values in trajectories], axis=1)
    pooled[..., 1] **= 0.5
    return pooled.reshape(len(pooled), -1)
