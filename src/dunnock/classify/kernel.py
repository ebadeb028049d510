"""A Gaussian-kernel least-squares SVM that never builds the full kernel matrix."""

import numpy as np
import scipy.linalg

from dunnock.arrays import Bools, Floats, Ints
from dunnock.classify.estimator import ScoringClassifier
from dunnock.classify.kernel_scorer import BATCH_ROWS, KernelScorer, gaussian_kernel

_JITTER = 1e-4  # Keeps the system solvable when centres repeat.


class KernelMachine(ScoringClassifier):
    """Each class against the rest, by ridge regression on at most `max_centres` rows (the Nyström method).

    `width` scales the kernel to the data's total variance. `whitening`, from 0 to below 1, first shrinks the
    directions in which one class varies. `balance`, from 0 to 1, is how far rare classes are weighted up.
    """

    def __init__(
        self,
        *,
        width: float = 1.0,
        ridge: float = 0.3,
        whitening: float = 0.0,
        balance: float = 0.5,
        max_centres: int = 2000,
        max_dimensions: int = 256,
        random_state: int = 0,
    ) -> None:
        self.width = width
        self.ridge = ridge
        self.whitening = whitening
        self.balance = balance
        self.max_centres = max_centres
        self.max_dimensions = max_dimensions
        self.random_state = random_state

    def fit_scorer(self, values: Floats, targets: Ints, groups: Ints) -> KernelScorer:
        mean = values.mean(axis=0)
        projection = self._projection(values - mean, targets)
        rows = (values - mean) @ projection
        gamma = 0.5 / (self.width * max(float(rows.var(axis=0).sum()), 1e-12))
        counts = np.bincount(targets)
        importance = (counts.mean() / counts)[targets] ** self.balance
        centres = rows[self._choose_centres(targets)]
        weights = self._solve(rows, centres, gamma, targets[:, None] == np.arange(len(counts)), importance)
        return KernelScorer(mean, projection, centres, gamma, weights.astype(values.dtype))

    def _projection(self, centred: Floats, targets: Ints) -> Floats:
        """Onto the leading principal axes, then partly whitened within classes."""
        total = (centred.T @ centred).astype(np.float64)
        axes = np.linalg.eigh(total)[1][:, ::-1][:, : self.max_dimensions]
        class_sums = np.stack([centred[targets == k].sum(axis=0) for k in range(targets.max() + 1)]) @ axes
        within = axes.T @ total @ axes - class_sums.T @ (class_sums / np.bincount(targets)[:, None])
        spread, turn = np.linalg.eigh(within)
        spread = np.maximum(spread, 0) / max(spread.mean(), 1e-12)
        projection: Floats = axes @ turn / np.sqrt(self.whitening * spread + 1 - self.whitening)
        return projection.astype(centred.dtype)

    def _choose_centres(self, targets: Ints) -> Ints:
        """Classes take turns, so that a rare one keeps all its rows."""
        order = np.random.default_rng(self.random_state).permutation(len(targets))
        order = order[np.argsort(targets[order], kind="stable")]
        turn = np.arange(len(order)) - np.searchsorted(targets[order], targets[order])
        return np.sort(order[np.argsort(turn, kind="stable")[: self.max_centres]])

    def _solve(self, rows: Floats, centres: Floats, gamma: float, wanted: Bools, importance: Floats) -> Floats:
        among_centres = gaussian_kernel(centres, centres, gamma).astype(np.float64)
        if len(centres) == len(rows):
            among_centres[np.diag_indices(len(rows))] += self.ridge / importance
            return np.asarray(scipy.linalg.solve(among_centres, wanted.astype(np.float64), assume_a="pos"))
        system = self.ridge * (among_centres + _JITTER * len(rows) / len(centres) * 10 * np.eye(len(centres)))
        right = np.zeros((len(centres), wanted.shape[1]))
        for start in range(0, len(rows), BATCH_ROWS):
            batch = slice(start, start + BATCH_ROWS)
            root = np.sqrt(importance[batch, None])
            kernel = gaussian_kernel(rows[batch], centres, gamma) * root
            system += kernel.T @ kernel
            right += kernel.T @ (wanted[batch] * root)
        return np.asarray(scipy.linalg.cho_solve(scipy.linalg.cho_factor(system), right))
