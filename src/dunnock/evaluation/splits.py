"""Splitting examples into training and test data. No group and no recording is ever on both sides."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import radius_neighbors_graph

from dunnock.arrays import Ints
from dunnock.dsp.fingerprint import LEAST_AGREEMENT
from dunnock.errors import LabelError, UsageError
from dunnock.labels.events import EVENT_COLUMNS, is_target
from dunnock.model.training_sound import first_fingerprint
from dunnock.parallel import map_threads
from dunnock.progress import track
from dunnock.training.folds import ALWAYS_TRAINED, deal_groups

DEFAULT_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Splits:
    """Examples with `recording` (shared by copies of a file), `unit` (shared by linked rows) and `fold`.

    A fold is a number or ALWAYS_TRAINED. `classes` are those that are trained on whenever they are tested;
    only they are scored.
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


def cross_validation(
    examples: pd.DataFrame, *, folds: int | None = None, leave_one_group_out: bool = False, seed: int = 0
) -> Splits:
    """Make folds: one per unit if asked, else from the `fold` column, else by dealing whole units into `folds`."""
    if not is_target(examples["label"]).any():
        raise LabelError("there is nothing to evaluate: every label is a negative or `unknown`")
    has_folds = not leave_one_group_out and "fold" in examples and not _blank(examples["fold"]).all()
    if has_folds and folds is not None:
        raise UsageError("the data has its own fold column, so the number of folds cannot be set")
    if folds is not None and folds < 2:
        raise UsageError(f"expected 2 folds or more, got {folds}")
    fold, names = _given_folds(examples) if has_folds else (0, [])
    examples, copy_notes = _without_copies(_linked(examples.assign(fold=fold)))
    if has_folds:
        _refuse_leaks(examples, "the fold column puts a group or recording in two folds")
        source = "from the fold column"
    elif leave_one_group_out:
        examples = examples.assign(fold=pd.factorize(examples["unit"], sort=True)[0])
        names = [repr(group) for group in examples.groupby("fold")["group"].first()]
        source = "that each leave out one group"
    else:
        count = min(folds or DEFAULT_FOLDS, examples["unit"].nunique())
        labels = pd.factorize(examples["label"], sort=True)[0]
        examples = examples.assign(fold=deal_groups(labels, examples["unit"].to_numpy(), count, seed=seed))
        names, source = [str(number) for number in range(count)], "of whole groups"

    lone_unit = "fold" if has_folds else "group or recording"
    spread = examples[is_target(examples["label"])].groupby("label")["fold"].nunique()
    classes, lone = list(spread.index[spread > 1]), list(spread.index[spread == 1])
    if not classes:
        raise LabelError(
            f"every class comes from a single {lone_unit}, so none can be both trained on and tested. Add recordings "
            "of other individuals; to score one bird on its own other recordings, leave out the group column"
            + "".join(f". {note}" for note in copy_notes)
        )
    # Holding out a unit that has only such classes would test nothing, and would take a rival from the others.
    has_scored, has_lone = (
        examples["label"].isin(labels).groupby(examples["unit"]).transform("any") for labels in (classes, lone)
    )
    examples = examples.assign(fold=np.where(has_lone & ~has_scored, ALWAYS_TRAINED, examples["fold"]))
    used = {number: f"fold {name}" for number, name in enumerate(names) if (examples["fold"] == number).any()}
    notes = [f"Cross-validation in {len(used)} folds {source}: {_size(examples)}.", *copy_notes]
    if lone:
        notes.append(
            f"Not scored: {', '.join(lone)}. Each comes from a single {lone_unit}, which cannot be both trained on "
            "and tested. They are trained on as rivals of the other classes; how well they are recognised is unknown."
        )
    return Splits(examples, used, tuple(classes), tuple(notes))


def held_out_test(examples: pd.DataFrame, test: pd.DataFrame) -> Splits:
    """Train on all of `examples` and test on all of `test`."""
    both = pd.concat([examples.assign(fold=ALWAYS_TRAINED), test.assign(fold=0)], ignore_index=True)
    both, copy_notes = _without_copies(_linked(both))
    _refuse_leaks(both, "the test data overlaps the training data")
    examples, test = both[both["fold"] == ALWAYS_TRAINED], both[both["fold"] == 0]
    if test.empty:
        raise LabelError(f"the test data is all copies of the training data. {copy_notes[0]}")
    known, asked = (set(rows["label"][is_target(rows["label"])]) for rows in (examples, test))
    notes = [f"Trained on {_size(examples)}; tested on {_size(test)}.", *copy_notes]
    if strangers := sorted(asked - known):
        notes.append(
            f"Not among the training classes, so left out of the accuracy, and wrong whenever they get a name: "
            f"{', '.join(strangers)}."
        )
    return Splits(both, {0: "the test data"}, tuple(sorted(known & asked)), tuple(notes))


def split_off_copies(examples: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Prepare data that is only tested: leave out copies of recordings, with a note, and number each `unit` from 0."""
    examples, notes = _without_copies(_linked(examples.assign(fold=0)))
    return examples.assign(unit=pd.factorize(examples["unit"])[0]), notes


def recording_numbers(files: Sequence[str]) -> Ints:
    """Number the files so that those with the same sound share a number."""
    numbers = np.arange(len(files))
    found = track(map_threads(first_fingerprint, files), "Looking for copies", total=len(files))
    readable = {position: each for position, each in enumerate(found) if each is not None}
    if readable:
        prints = list(readable.values())
        # Unit vectors whose product is p lie √(2 − 2p) apart. Trying every pair is quick beside decoding.
        pairs = radius_neighbors_graph([each.signs for each in prints], np.sqrt(2 - 2 * LEAST_AGREEMENT)).tocoo()
        pairs.data[:] = [prints[one].matches(prints[other]) for one, other in zip(pairs.row, pairs.col, strict=True)]
        pairs.eliminate_zeros()
        numbers[list(readable)] = len(files) + connected_components(pairs, directed=False)[1]
    return numbers


def _linked(examples: pd.DataFrame) -> pd.DataFrame:
    """Add `recording`, and a `unit` that all rows share which a chain of groups and recordings joins."""
    file, files = pd.factorize(examples["file"])
    recording = pd.factorize(recording_numbers(list(files))[file])[0]
    group, count = pd.factorize(examples["group"], sort=True)[0], len(examples)
    links = coo_matrix((np.ones(count), (group, count + recording)), shape=(2 * count, 2 * count))
    return examples.assign(recording=recording, unit=connected_components(links, directed=False)[1][group])


def _without_copies(examples: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Leave out each later copy of a recording that is in another fold or adds no label, and say so."""
    first = examples.groupby("recording")[["file", "fold"]].transform("first")
    is_copy = examples["file"] != first["file"]
    repeats = examples.assign(file=first["file"]).duplicated(examples.columns.intersection([*EVENT_COLUMNS, "channel"]))
    adds_nothing = repeats.groupby(examples["file"]).transform("all")
    left_out = is_copy & (adds_nothing | (examples["fold"] != first["fold"]))
    if not left_out.any():
        return examples, []
    copies, originals = examples["file"][left_out], first["file"][left_out]
    note = (
        f"Left out: {copies.nunique()} file(s) with the same sound as another, such as {copies.iloc[0]}, "
        f"a copy of {originals.iloc[0]}."
    )
    return examples[~left_out].reset_index(drop=True), [note]


def _blank(folds: "pd.Series[str]") -> "pd.Series[bool]":
    return folds.isna() | (folds.astype(str).str.strip() == "")


def _given_folds(examples: pd.DataFrame) -> tuple[Ints, list[str]]:
    if (blank := _blank(examples["fold"])).any():
        raise LabelError(f"{examples['origin'][blank].iloc[0]}: the fold is missing; give every row one, or none")
    fold, names = pd.factorize(examples["fold"].astype(str).str.strip().str.removesuffix(".0"), sort=True)
    if len(names) < 2:
        raise LabelError(f"every row is in fold {names[0]}; give at least two folds, or leave out the column")
    return fold, list(names)


def _refuse_leaks(examples: pd.DataFrame, complaint: str) -> None:
    """Raise if a file or a group is in two folds. If none is, no chain of them is."""
    for column, name in (("file", "the recording {}"), ("group", "the group {!r}")):
        first = examples.groupby(column)[["fold", "origin"]].transform("first")
        if len(strays := np.flatnonzero(examples["fold"] != first["fold"])):
            stray, other = examples.iloc[strays[0]], first.iloc[strays[0]]
            raise LabelError(
                f"{complaint}: {name.format(stray[column])} is in both {other['origin']} and {stray['origin']}"
            )


def _size(examples: pd.DataFrame) -> str:
    return f"{examples['recording'].nunique()} recordings in {examples['group'].nunique()} groups"
