import numpy as np
import pandas as pd
import pytest

from dunnock.training.folds import ALWAYS_TRAINED, calibration_folds, deal_groups


@pytest.mark.parametrize("seed", range(10))
def test_groups_stay_whole_and_each_class_is_spread_evenly(seed):
    rng = np.random.default_rng(seed)
    label_of_group = rng.choice(6, 40, p=[0.5, 0.2, 0.1, 0.1, 0.05, 0.05])
    group = rng.integers(0, 40, 500)
    folds = deal_groups(label_of_group[group], 7 * group, 5, seed=seed)
    table = pd.DataFrame({"label": label_of_group[group], "group": group, "fold": folds})
    assert (table.groupby("group")["fold"].nunique() == 1).all()
    for _, rows in table.drop_duplicates().groupby("label"):
        assert np.ptp(np.bincount(rows["fold"], minlength=5)) <= 1


def test_a_rare_class_is_spread_even_where_it_shares_its_groups():
    labels, groups = np.r_[np.zeros(12, int), 1, 1], np.r_[np.arange(12), 3, 8]
    for seed in range(10):
        folds = deal_groups(labels, groups, 3, seed=seed)
        assert folds[-2] == folds[3] != folds[8] == folds[-1]


def test_the_seed_decides_the_folds_and_the_order_of_rows_does_not():
    labels, groups, order = np.arange(60) % 3, np.arange(60), np.random.default_rng(0).permutation(60)
    folds = deal_groups(labels, groups, 4, seed=1)
    np.testing.assert_array_equal(deal_groups(labels[order], groups[order], 4, seed=1), folds[order])
    assert (deal_groups(labels, groups, 4, seed=2) != folds).any()


@pytest.mark.parametrize(("groups", "files", "unit"), [(5, 5, "group"), (1, 5, "recording"), (1, 1, "stretch")])
def test_calibration_holds_out_the_widest_unit_there_is(groups, files, unit):
    row = np.arange(50)
    table = pd.DataFrame({"label": row // 25, "group": row % groups, "file": row % files, "start_s": row})
    table.loc[50] = [2, 0, 0, 50]
    folds, chosen = calibration_folds(table.assign(source="labelled"), table["label"].to_numpy(), seed=0)
    assert chosen == unit
    assert set(folds[:25]) == set(folds[25:50]) == {0, 1, 2, 3, 4}
    assert folds[50] == ALWAYS_TRAINED
    if unit == "stretch":
        assert np.count_nonzero(np.diff(folds[:25])) == 4
