import numpy as np
import pandas as pd
import pytest
from made_birds import put, song

from dunnock.errors import LabelError, UsageError
from dunnock.evaluation.splits import cross_validation, held_out_test


def examples(*rows):
    """Rows of "file label group" or "file label group fold"."""
    fields = [row.split(" ") for row in rows]
    table = pd.DataFrame(fields, columns=["file", "label", "group", "fold"][: len(fields[0])])
    return table.assign(origin=[f"line {number + 2}" for number in range(len(table))])


def test_groups_and_recordings_link_in_chains():
    units = list(cross_validation(examples("1 a x", "1 a y", "2 a y", "2 a z", "3 a z", "4 a w")).examples["unit"])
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


@pytest.fixture
def takes(tmp_path, monkeypatch):
    """1.wav to 4.wav, and 1.flac and 2.flac with the same sound."""
    monkeypatch.chdir(tmp_path)
    for name in ("1.wav", "2.wav", "3.wav", "4.wav", "1.flac", "2.flac"):
        put(tmp_path / name, song("low", seed=int(name[0])))


def test_a_copy_changes_nothing_in_a_cross_validation(takes):
    rows = ["1.wav a p", "2.wav a q", "3.wav b r", "4.wav b s"]
    plain, doubled = (cross_validation(examples(*rows, *more)) for more in ([], ["1.flac a t", "2.flac a u"]))
    assert doubled.examples[["file", "fold"]].equals(plain.examples[["file", "fold"]])
    assert "2 file(s) with the same sound as another, such as 1.flac, a copy of 1.wav" in doubled.notes[1]


def test_a_copy_with_labels_of_its_own_stays_with_its_original(takes):
    splits = cross_validation(examples("1.wav a p", "2.wav a q", "3.wav b r", "1.flac b s"))
    assert splits.examples["fold"][0] == splits.examples["fold"][3] and "3 recordings" in splits.notes[0]


def test_a_copy_is_never_tested_after_training_on_its_original(takes):
    trained = examples("1.wav a p", "2.wav b q")
    assert list(held_out_test(trained, examples("1.flac b r", "3.wav a s")).tested["file"]) == ["3.wav"]
    with pytest.raises(LabelError, match=r"all copies.*2\.flac, a copy of 2\.wav"):
        held_out_test(trained, examples("2.flac b r"))
    splits = cross_validation(examples("1.wav a p 0", "2.wav a q 1", "1.flac b r 1"))
    assert list(splits.examples["file"]) == ["1.wav", "2.wav"]
