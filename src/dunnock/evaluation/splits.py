"""Who is trained on and who is tested. No group and no recording is ever on both sides."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from dunnock.arrays import Ints
from dunnock.errors import LabelError, UsageError
from dunnock.labels.events import is_target
from dunnock.training.folds import ALWAYS_TRAINED, deal_groups

DEFAULT_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Splits:
    """`examples` has two more columns: `unit`, shared by linked rows, and `fold`, a number or ALWAYS_TRAINED.

    `classes` are those that are trained on whenever they are tested; only they are scored.
    """

    examples: pd.DataFrame
    fold_names: dict[int, str]
    classes: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def tested(self) -> pd.DataFrame:
        return self.examples[self.examples["fold"] != ALWAYS_TRAINED]

    def trained(self, fold: int) -> pd.DataFrame:
        return self.examples[self.examples["fold"] != fold]


def cross_validation(examples: pd.DataFrame, *, folds: int | None = None, seed: int = 0) -> Splits:
    """By the `fold` column if there is one, and otherwise by dealing whole units into `folds` folds."""
    examples = examples.assign(unit=linked_units(examples))
    target = is_target(examples["label"])
    if not target.any():
        raise LabelError("there is nothing to evaluate: every label is a negative or `unknown`")
    if "fold" in examples and not _blank(examples["fold"]).all():
        if folds is not None:
            raise UsageError("the data has its own fold column, so the number of folds cannot be set")
        fold, names = _given_folds(examples)
        lone_unit, source = "fold", "from the fold column"
    else:
        count = DEFAULT_FOLDS if folds is None else folds
        if count < 2:
            raise UsageError(f"expected 2 folds or more, got {count}")
        count = min(count, examples["unit"].nunique())
        fold = deal_groups(pd.factorize(examples["label"], sort=True)[0], examples["unit"].to_numpy(), count, seed=seed)
        names, lone_unit, source = [str(number) for number in range(count)], "group or recording", "of whole groups"

    spread = pd.Series(fold, examples.index)[target].groupby(examples["label"]).nunique()
    classes, lone = list(spread.index[spread > 1]), list(spread.index[spread == 1])
    if not classes:
        raise LabelError(
            f"every class comes from a single {lone_unit}, so none can be both trained on and tested. Add recordings "
            "of other individuals; to score one bird on its own other recordings, leave out the group column"
        )
    # Holding out a unit that has only such classes would test nothing, and would take a rival from the others.
    has_scored, has_lone = (
        examples["label"].isin(labels).groupby(examples["unit"]).transform("any") for labels in (classes, lone)
    )
    examples = examples.assign(fold=np.where(has_lone & ~has_scored, ALWAYS_TRAINED, fold))
    used = {number: f"fold {name}" for number, name in enumerate(names) if (examples["fold"] == number).any()}
    notes = [f"Cross-validation in {len(used)} folds {source}: {_size(examples)}."]
    if lone:
        notes.append(
            f"Not scored: {', '.join(lone)}. Each comes from a single {lone_unit}, which cannot be both trained on "
            "and tested. They are trained on as rivals of the other classes; how well they are recognised is unknown."
        )
    return Splits(examples, used, tuple(classes), tuple(notes))


def held_out_test(examples: pd.DataFrame, test: pd.DataFrame) -> Splits:
    """Train on all of `examples` and test on all of `test`."""
    both = pd.concat([examples.assign(fold=ALWAYS_TRAINED), test.assign(fold=0)], ignore_index=True)
    both["unit"] = linked_units(both)
    _refuse_leaks(both, both["fold"].to_numpy(), "the test data overlaps the training data")
    known, asked = (set(rows["label"][is_target(rows["label"])]) for rows in (examples, test))
    notes = [f"Trained on {_size(examples)}; tested on {_size(test)}."]
    if strangers := sorted(asked - known):
        notes.append(
            f"Not among the training classes, so left out of the accuracy, and wrong whenever they get a name: "
            f"{', '.join(strangers)}."
        )
    return Splits(both, {0: "the test data"}, tuple(sorted(known & asked)), tuple(notes))


def linked_units(examples: pd.DataFrame) -> Ints:
    """A number for each row, shared by all rows that a chain of groups and recordings joins."""
    recording, group = _recording_numbers(examples["file"]), pd.factorize(examples["group"], sort=True)[0]
    size = 2 * len(examples)
    links = coo_matrix((np.ones(len(examples)), (group, len(examples) + recording)), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1][group])


def _recording_numbers(files: "pd.Series[str]") -> Ints:
    """Byte-for-byte copies of a file are one recording."""
    sizes = {}
    for file in files.unique():
        with suppress(OSError):  # Reading the sound reports it.
            sizes[file] = Path(file).stat().st_size
    by_size = pd.Series(sizes, dtype=np.int64)
    contents = {}
    for file in by_size.index[by_size.duplicated(keep=False) & (by_size > 0)]:
        with suppress(OSError), Path(file).open("rb") as stream:
            contents[file] = hashlib.file_digest(stream, "sha256").hexdigest()
    return pd.factorize(files.map(lambda file: contents.get(file, file)))[0]


def _blank(folds: "pd.Series[str]") -> "pd.Series[bool]":
    return folds.isna() | (folds.astype(str).str.strip() == "")


def _given_folds(examples: pd.DataFrame) -> tuple[Ints, list[str]]:
    if (blank := _blank(examples["fold"])).any():
        raise LabelError(f"{examples['origin'][blank].iloc[0]}: the fold is missing; give every row one, or none")
    fold, names = pd.factorize(examples["fold"].astype(str).str.strip().str.removesuffix(".0"), sort=True)
    if len(names) < 2:
        raise LabelError(f"every row is in fold {names[0]}; give at least two folds, or leave out the column")
    _refuse_leaks(examples, fold, "the fold column puts a group or recording in two folds")
    return fold, list(names)


def _refuse_leaks(examples: pd.DataFrame, side: Ints, complaint: str) -> None:
    """If no recording and no group has two sides, no chain of them has."""
    sides = pd.Series(side, examples.index)
    if sides.groupby(examples["unit"]).nunique().max() == 1:
        return
    for kind, key in (("file", _recording_numbers(examples["file"])), ("group", examples["group"].to_numpy())):
        strays = np.flatnonzero(sides != sides.groupby(key).transform("first"))
        if len(strays):
            first, second = examples.iloc[np.argmax(key == key[strays[0]])], examples.iloc[strays[0]]
            shared = f"the group {first['group']!r}" if kind == "group" else f"the recording {first['file']}"
            copied = f" (copied as {second['file']})" if first[kind] != second[kind] else ""
            raise LabelError(f"{complaint}: {shared}{copied} is in both {first['origin']} and {second['origin']}")


def _size(examples: pd.DataFrame) -> str:
    return f"{examples['file'].nunique()} recordings in {examples['group'].nunique()} groups"
