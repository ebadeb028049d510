import numpy as np
import pandas as pd
import pytest

from dunnock.errors import LabelError, UsageError
from dunnock.evaluation.splits import cross_validation, held_out_test, linked_units


def examples(*rows):
    """Rows of "file label group" or "file label group fold"."""
    fields = [row.split(" ") for row in rows]
    table = pd.DataFrame(fields, columns=["file", "label", "group", "fold"][: len(fields[0])])
    return table.assign(origin=[f"line {number + 2}" for number in range(len(table))])


def test_groups_and_recordings_link_in_chains():
    units = linked_units(examples("1 a x", "1 a y", "2 a y", "2 a z", "3 a z", "4 a w"))
    assert len(set(units[:5])) == 1 and units[5] != units[0]


@pytest.mark.parametrize("seed", range(10))
def test_nothing_is_on_both_sides_and_scored_classes_are_always_trained(seed):
    rng = np.random.default_rng(seed)
    table = examples(*(f"f{rng.integers(70)} c{rng.geometric(0.3)} g{rng.integers(70)}" for _ in range(60)))
    splits = cross_validation(table, seed=seed)
    assert len(splits.fold_names) == 5
    for fold in splits.fold_names:
        trained, tested = splits.trained(fold), splits.examples[splits.examples["fold"] == fold]
        assert set(trained["file"]).isdisjoint(tested["file"]) and set(trained["group"]).isdisjoint(tested["group"])
        assert set(splits.classes) <= set(trained["label"])
    assert table["label"].isin(splits.classes).sum() == splits.tested["label"].isin(splits.classes).sum()


def test_fold_column_is_followed():
    table = examples("1 a p north", "2 a q south", "3 b r south", "4 b s north")
    assert list(cross_validation(table).examples["fold"]) == [0, 1, 1, 0]
    with pytest.raises(UsageError, match="own fold column"):
        cross_validation(table, folds=3)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["1 a p 0", "2 a q 1", "3 b p 1"], "group 'p' is in both line 2 and line 4"),
        (["1 a p 0", "2 a q 1", "2 b r 0"], "recording 2 is in both line 3 and line 4"),
        (["1 a p 0", "2 a q 0"], "every row is in fold 0"),
        (["1 a p 0", "2 a q "], "line 3: the fold is missing"),
        (["1 a p", "2 b p", "3 a p"], "every class comes from a single group"),
        (["1 noise p", "2 Unknown q"], "nothing to evaluate"),
    ],
)
def test_unusable_designs_are_refused(rows, message):
    with pytest.raises(LabelError, match=message):
        cross_validation(examples(*rows))


def test_class_with_one_group_is_a_rival_but_is_not_scored():
    splits = cross_validation(examples("1 a p", "2 a q", "3 b r", "4 b r"))
    assert splits.classes == ("a",)
    assert all("b" in set(splits.trained(fold)["label"]) for fold in splits.fold_names)
    assert "Not scored: b" in splits.notes[1]


@pytest.mark.parametrize(("row", "message"), [("1 a z", "recording 1"), ("9 a q", "group 'q'")])
def test_overlapping_test_data_is_refused(row, message):
    with pytest.raises(LabelError, match=message):
        held_out_test(examples("1 a p", "2 b q"), examples(row))


def test_a_copy_of_a_file_is_the_same_recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in {"1": b"song", "2": b"call", "3": b"song"}.items():
        (tmp_path / name).write_bytes(content)
    assert held_out_test(examples("1 a p"), examples("2 a q")).classes == ("a",)
    with pytest.raises(LabelError, match="copied as 3"):
        held_out_test(examples("1 a p"), examples("3 a q"))
