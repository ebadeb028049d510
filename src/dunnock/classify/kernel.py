"""A Gaussian-kernel least-squares SVM that never builds the full kernel matrix."""

from collections.abc import Sequence

import numpy as np
import scipy.linalg
from scipy.linalg.blas import dsyrk
from scipy.sparse import csr_array
from sklearn.metrics import pairwise_distances_argmin

from dunnock.arrays import Floats, Ints
from dunnock.classify.estimator import ScoringClassifier
from dunnock.classify.scorers.base import Scorer
from dunnock.classify.scorers.blend import BlendScorer
from dunnock.classify.scorers.kernel import (
    BATCH_ROWS,
    LARGEST_INTEGER,
    IntegerKernelScorer,
    KernelScorer,
    gaussian_kernel,
)
from dunnock.detect.base import check_ranges
from dunnock.errors import UsageError

_CENTRES_PER_CLASS, _MOST_CENTRES = 12, 4000
_JITTER = 1e-6  # Keeps the system solvable when centres repeat.


class KernelMachine(ScoringClassifier):
    """Each class against the rest, by ridge regression on some of the rows as centres (the Nyström method).

    Args:
        width: The kernel's σ², in units of the data's total variance.
        ridge: The penalty on the solution's norm, where one row's squared error counts 1.
        balance: Weights each row by the rarity of its class, to this power from 0 to 1.
        lift: Raises each class's scores by its rarity, to this power from 0 to 1.
        centres: How many rows serve as centres; with very many classes 12 for each, up to 4,000.
        mean_centres: Move each centre to the mean of the rows nearest to it, so that few centres fit nearly as well
            as all rows would.
        integers: Round the rows and centres to 7 bits, which makes scoring twice as fast.
        max_dimensions: How many principal axes of the rows are kept.
        columns: The sizes of the runs of columns that each get a machine of their own. Default: one for all.
        shares: How much each of those counts in the score.
        random_state: Seeds the choice of centres.

    Example:
        >>> KernelMachine(ridge=1.0).fit(rows, labels).predict(new_rows)
    """

    def __init__(
        self,
        *,
        width: float = 1.0,
        ridge: float = 0.3,
        balance: float = 0.5,
        lift: float = 0.0,
        centres: int = 2000,
        max_dimensions: int = 256,
        columns: Sequence[int] = (),
        shares: Sequence[float] = (),
        random_state: int = 0,
        mean_centres: bool = False,
        integers: bool = False,
    ) -> None:
        self.width = width
        self.ridge = ridge
        self.balance = balance
        self.lift = lift
        self.centres = centres
        self.mean_centres = mean_centres
        self.integers = integers
        self.max_dimensions = max_dimensions
        self.columns = columns
        self.shares = shares
        self.random_state = random_state

    def fit_scorer(self, values: Floats, targets: Ints, groups: Ints) -> Scorer:
        return self.fit_with_folds(values, targets, groups, np.full(len(values), -1), np.ones(len(values)))[0]

    def fit_with_folds(
        self, values: Floats, targets: Ints, groups: Ints, folds: Ints, weights: Floats
    ) -> tuple[Scorer, Floats]:
        check_ranges(self, width=(1e-6, 1e6), ridge=(1e-9, 1e9), balance=(0, 1), lift=(0, 1))
        check_ranges(self, centres=(1, 20_000), max_dimensions=(1, 1e6))
        if not self.columns:
            return self._fit_part(values, targets, folds, weights)
        widths, shares = tuple(self.columns), tuple(self.shares)
        if len(widths) != len(shares) or min(widths) < 1 or sum(widths) > values.shape[1]:
            raise UsageError(f"expected a share for each of the runs {widths}, within {values.shape[1]} columns")
        blocks = np.split(values, np.cumsum(widths), axis=1)[:-1]
        scorers, scores = zip(*(self._fit_part(block, targets, folds, weights) for block in blocks), strict=True)
        return BlendScorer(scorers, widths, shares), np.tensordot(shares, scores, 1)

    def _fit_part(self, values: Floats, targets: Ints, folds: Ints, weights: Floats) -> tuple[KernelScorer, Floats]:
        """Fit one machine and score each fold. Held-out rows affect only the axes and width, which use no labels."""
        system = _System(self, values, targets, folds, weights)
        scores = np.full((len(values), targets.max() + 1), np.nan)
        for fold in np.unique(folds[folds >= 0]):
            scores[folds == fold] = system.solve(without=fold).scores(values[folds == fold])
        return system.solve(without=None), scores


class _System:
    """The normal equations, summed fold by fold in one pass over the kernel, so that any fold can be left out."""

    def __init__(self, settings: KernelMachine, values: Floats, targets: Ints, folds: Ints, weights: Floats) -> None:
        rarity = np.median(np.bincount(targets)) / np.bincount(targets)
        importance = weights * rarity[targets] ** settings.balance

        self.mean = values.mean(axis=0)
        values = values - self.mean
        axes = np.linalg.eigh((values.T @ values).astype(np.float64))[1][:, ::-1]
        self.projection: Floats = axes[:, : settings.max_dimensions].astype(values.dtype)
        if settings.integers:
            self.projection = _onto_integers(self.projection, values, settings.random_state)
        rounded = np.rint if settings.integers else np.asarray
        self.scorer_type = IntegerKernelScorer if settings.integers else KernelScorer
        rows = rounded(values @ self.projection)
        self.gamma = 0.5 / (settings.width * max(float(rows.var(axis=0).sum()), 1e-12))
        count = max(settings.centres, min(_CENTRES_PER_CLASS * len(rarity), _MOST_CENTRES))
        chosen = _choose_centres(targets, importance, count, settings.random_state)
        self.centres: Floats = rows[chosen]
        self.centre_folds, self.ridge = folds[chosen], settings.ridge
        if settings.mean_centres and len(chosen) < len(rows):
            self.centres = rounded(_means_around(self.centres, rows, importance))
        self.among_centres = gaussian_kernel(self.centres, self.centres, self.gamma)
        wanted = (targets[:, None] == np.arange(len(rarity))) * rarity**settings.lift
        self.exact = (wanted, importance) if len(chosen) == len(rows) else None
        in_fold = {} if self.exact else {fold: folds == fold for fold in np.unique(folds)}
        self.sums = {fold: self._sums(rows[own], wanted[own], importance[own]) for fold, own in in_fold.items()}

    def solve(self, *, without: int | None) -> KernelScorer:
        """Solve for the weights without one fold, or with all. The centres of the fold left out get no weight."""
        used = self.centre_folds != without
        # The matrices are large, so each step works in place. Only their lower triangles are filled and read.
        system = self.among_centres.astype(np.float64)
        diagonal = np.diag_indices(len(system))
        if self.exact:
            right, importance = self.exact
            system[diagonal] += self.ridge / importance
        else:
            grams, rights = zip(*(part for fold, part in self.sums.items() if fold != without), strict=True)
            system *= self.ridge
            for gram in grams:
                system += gram
            system[diagonal] += _JITTER * system.diagonal()[used].mean()
            right = np.sum(rights, axis=0)
        # The equation of a centre that is left out becomes "weight = 0".
        system[~used] = system[:, ~used] = 0
        system[~used, ~used] = 1
        factor = scipy.linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)
        weights = scipy.linalg.cho_solve(factor, right * used[:, None], check_finite=False)
        weights = np.ascontiguousarray(weights, self.centres.dtype)
        return self.scorer_type(self.mean, self.projection, self.centres, self.gamma, weights)

    def _sums(self, rows: Floats, wanted: Floats, importance: Floats) -> tuple[Floats, Floats]:
        gram, right = np.zeros(self.among_centres.shape), np.zeros((len(self.centres), wanted.shape[1]))
        for start in range(0, len(rows), BATCH_ROWS):
            batch = slice(start, start + BATCH_ROWS)
            root = np.sqrt(importance[batch, None])
            kernel = gaussian_kernel(rows[batch], self.centres, self.gamma) * root
            gram = dsyrk(1.0, kernel.T, beta=1.0, c=gram.T, overwrite_c=True).T  # gram += kernel.T @ kernel
            right += kernel.T @ (wanted[batch] * root)
        return gram, right


def _onto_integers(projection: Floats, values: Floats, seed: int) -> Floats:
    """Scale a projection so that the values fill ±LARGEST_INTEGER. A rotation first gives every axis the same range."""
    size = projection.shape[1]
    rotation, _ = np.linalg.qr(np.random.default_rng(seed).normal(size=(size, size)))
    rotated = projection @ rotation.astype(projection.dtype)
    return np.asarray(rotated * (LARGEST_INTEGER / max(float(np.abs(values @ rotated).max()), 1e-6)))


def _choose_centres(targets: Ints, importance: Floats, count: int, seed: int) -> Ints:
    """Choose `count` rows as centres, favouring important ones. A class's share grows as the root of its size."""
    waiting_time = np.random.default_rng(seed).exponential(size=len(targets)) / importance**2
    order = np.lexsort([waiting_time, targets])
    rank_in_class = np.arange(len(order)) - np.searchsorted(targets[order], targets[order])
    turn = rank_in_class / np.sqrt(np.bincount(targets))[targets[order]]
    return np.sort(order[np.argsort(turn, kind="stable")[:count]])


def _means_around(centres: Floats, rows: Floats, importance: Floats) -> Floats:
    """Move the centres by one step of k-means. A centre that repeats another has no rows, and stays where it is."""
    nearest = pairwise_distances_argmin(rows, centres)
    members = csr_array((importance, (nearest, np.arange(len(rows)))), shape=(len(centres), len(rows)))
    totals = members.sum(axis=1)[:, None]
    return np.asarray(np.divide(members @ rows, totals, out=centres.copy(), where=totals > 0))
