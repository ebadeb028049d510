"""Folds that keep each group whole."""

import numpy as np
import pandas as pd

from dunnock.arrays import Ints
from dunnock.training.syllables import INVENTED

ALWAYS_TRAINED = -1
CALIBRATION_FOLDS = 5


def deal_groups(labels: Ints, groups: Ints, count: int, *, seed: int) -> Ints:
    """Return a fold for each row, with every class spread over as many folds as its groups allow.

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
        crowding = dealt[:, classes] @ group_counts[classes] ** -2.0
        fold = fold_of[group] = np.lexsort([sizes, crowding])[0]  # the least crowded, and of those the smallest
        dealt[fold, classes] += 1
        sizes[fold] += 1
    return fold_of[np.searchsorted(names, groups)]


def calibration_folds(table: pd.DataFrame, targets: Ints, *, seed: int) -> tuple[Ints, str]:
    """Split by the widest unit that lets most of the user's classes be held out. Return the folds and its name.

    A class that still falls in one fold is ALWAYS_TRAINED.
    """
    count, real = CALIBRATION_FOLDS, (table["source"] != INVENTED).to_numpy()
    table, targets = table[real], targets[real]
    recording = pd.factorize(table["file"])[0]
    place = table.groupby(["file", "label"])["start_s"].rank(method="dense", pct=True).to_numpy()
    units = {
        "group": pd.factorize(table["group"])[0],
        "recording": recording,
        "stretch": recording * (count + 1) + np.ceil(place * count).astype(int),
    }
    for name, unit in units.items():  # noqa: B007
        dealt = deal_groups(targets, unit, count, seed=seed)
        class_fold_pairs = np.unique(np.column_stack([targets, dealt]), axis=0)
        folds_of_class = np.bincount(class_fold_pairs[:, 0])
        if (folds_of_class > 1).sum() > (folds_of_class > 0).sum() / 2:
            break
    folds = np.empty(len(real), int)
    folds[real] = np.where(folds_of_class[targets] > 1, dealt, ALWAYS_TRAINED)
    # In runs, since neighbours among the invented sounds come from one scene.
    folds[~real] = np.linspace(0, count, (~real).sum(), endpoint=False)
    return folds, name
