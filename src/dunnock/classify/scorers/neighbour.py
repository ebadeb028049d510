"""Scoring by the nearest training syllable of each class."""

from dataclasses import dataclass

import numpy as np

from dunnock.arrays import Floats, Ints
from dunnock.errors import UsageError

_BLOCK = 1 << 18  # distances held at once


@dataclass(frozen=True, eq=False)
class NeighbourScorer:
    """The whitened training rows, (x − centre) @ whitening. Class c has `points[bounds[c]:bounds[c + 1]]`."""

    centre: Floats
    whitening: Floats
    points: Floats
    bounds: Ints

    def __post_init__(self) -> None:
        fits = (
            self.centre.ndim == self.bounds.ndim == 1
            and self.points.ndim == 2
            and self.whitening.shape == (len(self.centre), self.points.shape[1])
            and self.bounds.dtype.kind == "i"
            and len(self.bounds) > 2
            and (self.bounds[0], self.bounds[-1]) == (0, len(self.points))
            and (np.diff(self.bounds) > 0).all()
        )
        if not fits or not all(np.isfinite(array).all() for array in (self.centre, self.whitening, self.points)):
            raise UsageError("the arrays of the nearest-neighbour classifier do not fit together")

    def scores(self, values: Floats) -> Floats:
        """Return minus the Mahalanobis distance to each class's nearest training row."""
        if values.shape[1] != len(self.centre):
            raise UsageError(f"expected {len(self.centre)} features, got {values.shape[1]}")
        whitened = (values - self.centre) @ self.whitening
        points = self.points.astype(np.float64)
        # ‖x − p‖² = ‖x‖² + (x, 1) · (−2p, ‖p‖²), so one product does all the work that grows with the points.
        left = np.column_stack([whitened, np.ones(len(values))])
        right = np.vstack([-2 * points.T, np.einsum("ij,ij->i", points, points)])
        nearest = np.empty((len(values), len(self.bounds) - 1))
        step = _BLOCK // len(points) + 1
        for start in range(0, len(values), step):
            block = slice(start, start + step)
            nearest[block] = np.minimum.reduceat(left[block] @ right, self.bounds[:-1], axis=1)
        return np.asarray(-np.sqrt(np.maximum(nearest + (whitened**2).sum(axis=1, keepdims=True), 0)))
