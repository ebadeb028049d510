"""Folds that keep each group whole."""

import numpy as np
import pandas as pd

from dunnock.arrays import Ints

ALWAYS_TRAINED = -1


def deal_groups(labels: Ints, groups: Ints, count: int, *, seed: int) -> Ints:
    """A fold for each row, with every class spread over as many folds as its groups allow.

    Rare classes are dealt first. Unlike scikit-learn's StratifiedGroupKFold, this takes classes of any size,
    and thousands of groups in a moment.
    """
    pairs = np.unique(np.column_stack([groups, labels]), axis=0)
    names, firsts = np.unique(pairs[:, 0], return_index=True)
    classes_of = np.split(pairs[:, 1], firsts[1:])
    group_counts = np.bincount(pairs[:, 1])
    order = np.random.default_rng(seed).permutation(len(names))
    order = order[np.argsort([group_counts[classes_of[group]].min() for group in order], kind="stable")]
    dealt, sizes, fold_of = np.zeros((count, len(group_counts))), np.zeros(count), np.empty(len(names), int)
    for group in order:
        classes = classes_of[group]
        fold = fold_of[group] = np.lexsort([sizes, dealt[:, classes] @ group_counts[classes] ** -2.0])[0]
        dealt[fold, classes] += 1
        sizes[fold] += 1
    return fold_of[np.searchsorted(names, groups)]


def calibration_folds(table: pd.DataFrame, targets: Ints, count: int, *, seed: int) -> tuple[Ints, str]:
    """Folds of the widest unit that lets most classes be held out, and that unit's name.

    A class that still falls in one fold is ALWAYS_TRAINED.
    """
    recording = pd.factorize(table["file"])[0]
    stretch = np.ceil(table.groupby(["file", "label"])["start_s"].rank(method="dense", pct=True).to_numpy() * count)
    units = {
        "group": pd.factorize(table["group"])[0],
        "recording": recording,
        "stretch": recording * (count + 1) + stretch.astype(int),
    }
    for name, unit in units.items():  # noqa: B007
        folds = deal_groups(targets, unit, count, seed=seed)
        spread = np.bincount(np.unique(np.column_stack([targets, folds]), axis=0)[:, 0])
        if (spread > 1).sum() > (spread > 0).sum() / 2:
            break
    return np.where(spread[targets] > 1, folds, ALWAYS_TRAINED), name
