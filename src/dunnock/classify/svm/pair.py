"""One node of the DAG: choosing C and σ for a pair of classes, and fitting its SVM. Signs are −1 and +1."""

from typing import NamedTuple

import numpy as np
from sklearn.svm import SVC

from dunnock.arrays import Floats, Ints
from dunnock.classify.scorers.dag_svm import gaussian, log_kernel
from dunnock.classify.svm.smo import padded, solve_path

_TOLERANCE = 1e-3  # libsvm's
_STEPS_PER_ROW = 2000
# The search needs only the signs of held-out rows, which settle long before the last digits of the dual.
_SEARCH_TOLERANCE = 0.01
_SEARCH_STEPS_PER_ROW = 20
_WHOLE_KERNEL_ROWS = 4000  # 64 MB; a larger pair goes to libsvm, which keeps only some rows of the kernel


class Node(NamedTuple):
    support: Ints
    coefficients: Floats
    bias: float
    centre: Floats
    scale: Floats


def fit_scaling(values: Floats, signs: Floats, *, weighted: bool) -> tuple[Floats, Floats]:
    """Return a centre and scale that give every feature the same variance, and rows a mean squared length of 1.

    Unscaled, the variances in Hz² would decide alone.
    If `weighted`, a feature's variance is instead in proportion to how far apart it puts the two classes.
    """
    centre, spread = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
    varies = spread > 1e-6 * np.abs(centre) + 1e-30
    inverse = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
    share = varies.astype(np.float64)
    if weighted:
        apart = np.abs(values[signs > 0].mean(axis=0) - values[signs < 0].mean(axis=0)) * inverse
        share = apart if apart.any() else share
    scale = inverse * np.sqrt(share / (share.sum() or 1))
    return centre.astype(np.float32), scale.astype(np.float32)


def deal_folds(signs: Floats, groups: Ints, count: int) -> Ints:
    """Deal whole groups to at most `count` folds, so that a class with two groups or more is in two folds or more."""
    _, members = np.unique(groups, return_inverse=True)
    # Groups of one class, then of both, then of the other: each class's groups are dealt one after another.
    kind = np.sign(np.bincount(members, signs > 0)) - np.sign(np.bincount(members, signs < 0))
    turn = kind.argsort(kind="stable").argsort()
    return np.asarray(turn[members] % count)


def held_out_decisions(
    values: Floats, signs: Floats, folds: Ints, costs: Floats, widths: Floats, *, weighted: bool
) -> Floats:
    """Return decision values, shape (widths, costs, rows), each from an SVM and scaling fitted without its fold."""
    decisions = np.empty((len(widths), len(costs), len(values)))
    for fold in np.unique(folds):
        held = folds == fold
        known, known_signs = values[~held], signs[~held]
        centre, scale = fit_scaling(known, known_signs, weighted=weighted)
        exponents = _exponents((np.concatenate([known, values[held]]) - centre) * scale, len(known))
        kernel = np.empty_like(exponents)
        steps = _SEARCH_STEPS_PER_ROW * max(len(known), 100)
        for number, width in enumerate(widths):
            gaussian(np.multiply(exponents, np.float32(width**-2), out=kernel))
            among_known, held_to_known = kernel[: len(known)], kernel[len(known) :, : len(known)]
            betas, biases = solve_path(among_known, known_signs, costs, tolerance=_SEARCH_TOLERANCE, steps=steps)
            decisions[number][:, held] = betas.astype(np.float32) @ held_to_known.T + biases[:, None]
    return decisions


def best_setting(decisions: Floats, signs: Floats, groups: Ints) -> tuple[int, int]:
    """Return the positions of the width and cost with the least mean error per individual; hinge loss breaks ties."""
    _, members, sizes = np.unique(2 * groups + (signs > 0), return_inverse=True, return_counts=True)
    weights = 1 / sizes[members]
    margins = decisions * signs
    errors, hinge = (margins <= 0) @ weights, np.maximum(1 - margins, 0) @ weights
    best = np.lexsort((hinge.ravel(), errors.round(9).ravel()))[0]
    return divmod(int(best), int(errors.shape[1]))


def fit_node(values: Floats, signs: Floats, cost: float, width: float, *, weighted: bool) -> Node:
    centre, scale = fit_scaling(values, signs, weighted=weighted)
    scale = scale / np.float32(width)
    scaled = (values - centre) * scale
    if len(values) > _WHOLE_KERNEL_ROWS:
        svm = SVC(C=cost, gamma=0.5, tol=_TOLERANCE).fit(scaled, signs)
        return Node(svm.support_, svm.dual_coef_[0], svm.intercept_[0], centre, scale)
    kernel = gaussian(_exponents(scaled, len(values)))
    steps = _STEPS_PER_ROW * len(values)
    betas, biases = solve_path(kernel, signs, np.array([cost]), tolerance=_TOLERANCE, steps=steps)
    support = np.flatnonzero(betas[0])
    return Node(support, betas[0, support], biases[0], centre, scale)


def _exponents(scaled: Floats, known: int) -> Floats:
    """Return the log kernel between every row and the first `known` rows, padded for the solver."""
    exponents = log_kernel(scaled, np.pad(scaled[:known], ((0, padded(known) - known), (0, 0))))
    np.fill_diagonal(exponents[:known], 0)
    return exponents
