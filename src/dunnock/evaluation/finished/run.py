"""Running finished models on labelled recordings, as `analyze` does, with notes on what affects the scores."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from dunnock.arguments import as_list
from dunnock.audio.reader import FileStatus
from dunnock.backbones.languages import translations
from dunnock.describe.base import backbone_of
from dunnock.errors import LabelError, UsageError
from dunnock.evaluation.finished.tables import event_and_curve_rows, mistake_rows
from dunnock.evaluation.finished.windows import Windows
from dunnock.evaluation.result import Evaluation, Row
from dunnock.evaluation.splits import split_off_copies
from dunnock.evaluation.verdicts import UNJUDGED
from dunnock.files import PathLike
from dunnock.labels.events import is_target
from dunnock.labels.extents import read_extent
from dunnock.model.loading import load_model
from dunnock.model.model import WINDOW_S, Model, Threshold
from dunnock.model.training_sound import trained_on
from dunnock.parallel import map_threads
from dunnock.taxa.index import NameIndex, one_label_each
from dunnock.taxa.labels import common_name
from dunnock.training.label_boxes import check_ends

Models: TypeAlias = Model | PathLike | Iterable[Model | PathLike]

_MOST_LISTED = 12


def evaluate_models(
    examples: pd.DataFrame,
    given: Models,
    *,
    level: str | None,
    threshold: Threshold,
    place: Mapping[str, Any],
    quick: bool | None,
    fully_annotated: bool,
    precision: float,
    channel: int | None,
) -> Evaluation:
    """Score what `analyze` finds with each model. `place` has the arguments of `Model.limited`."""
    models = _load_models(given, quick)
    placed = [name for name, model in models.items() if model.keeps_species] or list(models)[:1]
    places = {name: models[name].species_filter(**place)._asdict() if name in placed else {} for name in models}
    thresholds = {name: model.class_thresholds(threshold) for name, model in models.items()}
    caveats = _refuse_training_sound(models, examples["file"].unique().tolist())
    examples, notes = split_off_copies(examples)
    if any(model.keeps_species for model in models.values()):
        same = _synonyms(examples)
        examples = examples.replace({"label": same}).replace({"not_label": same})
        notes += [f"{label} counts as {other}, the same species." for label, other in same.items()]
    level = _level(examples, level)
    files = sorted(set(examples["file"]))
    lengths_s = pd.Series([extent.length_s for extent in map_threads(read_extent, files)], files)
    # A recording that cannot be read to its last label reaches that far, so that the label counts as missed.
    durations_s = lengths_s.combine(examples.groupby("file")["end_s"].max(), np.fmax).fillna(0)
    windows = Windows(examples, durations_s, WINDOW_S if level == "window" else math.inf, fully_annotated)
    truth = windows.truth()
    if truth.empty:
        raise LabelError("no label has times, so windows cannot be scored; give --level recording")

    matches = {name: _matching_classes(model, windows.classes.tolist()) for name, model in models.items()}
    if not any(any(own.values()) for own in matches.values()):
        raise LabelError(f"no model has a class for any of the labels, such as {', '.join(windows.classes[:3])}")
    judged: dict[str, pd.DataFrame] = {}
    problems: dict[str, FileStatus] = {}
    for name, model in models.items():
        found = model.analyze(files, threshold=0, channel=channel, **places[name])
        problems |= {status.file: status for status in found.attrs["problems"]}
        unexpected, found.attrs = {each.label for each in found.attrs["unexpected"]}, {}
        row_thresholds = found["label"].map(dict(zip(model.classes, thresholds[name], strict=True)))
        found = found.assign(named=found["probability"] >= row_thresholds.astype(float))
        pairs = [(label, own) for label, classes in matches[name].items() for own in classes]
        judged[name] = windows.judge(found.merge(pd.DataFrame(pairs, columns=["guess", "label"], dtype=str)))
        possible = set(model.limited(**places[name]).possible_classes) - unexpected
        notes += _class_notes(name, matches[name], possible, found[found["named"]], judged[name])
    for file, own in examples[examples["end_s"] > examples["file"].map(lengths_s)].groupby("file"):
        check_ends(own, problems.get(str(file), FileStatus(str(file), lengths_s[str(file)], "ok", "")))
    if problems:
        notes.append(f"{len(problems)} of the recordings could not be used in full. Their labels count as missed.")
    if windows.unplaced:
        notes.append(f"{windows.unplaced:,} label(s) have no times, and are scored only with --level recording.")
    if "spot_check" in examples:
        notes.append("Labels from a review lie where a model found something, so recall on them is too high.")

    units = examples["unit"].nunique()
    events, curves = zip(*event_and_curve_rows(truth, judged, matches, units, precision), strict=True)
    rows: dict[str, list[Row]] = {"events": list(events), "curves": [point for curve in curves for point in curve]}
    rows["mistakes"] = [{"model": name} | row for name in models for row in mistake_rows(truth, judged[name])]
    design = f"{len(windows.table):,} windows of {WINDOW_S:g} s in " if level == "window" else ""
    design = f"Scored on {design}{len(durations_s):,} recordings, in {units:,} groups."
    all_notes, unread = (design, *notes, *caveats), tuple(sorted(problems.values()))
    return Evaluation.of_models(rows, level, notes=all_notes, problems=unread, channel=channel)


def _load_models(given: Models, quick: bool | None) -> dict[str, Model]:
    """Open the models, each under the shortest name that tells it from the others."""
    items = as_list(given)
    if not items or not all(isinstance(item, Model | str | Path) for item in items):
        raise UsageError("expected one or more models: files, names of ready-made ones, or Model objects")
    names = [item.recipe if isinstance(item, Model) else Path(item).name for item in items]
    names = [f"{name} #{place + 1}" if names.count(name) > 1 else name for place, name in enumerate(names)]
    models = {
        name: item if isinstance(item, Model) else load_model(item) for name, item in zip(names, items, strict=True)
    }
    with_backbone = [name for name, model in models.items() if backbone_of(model.description)] or names[:1]
    return models | {name: models[name].with_looks(quick) for name in with_backbone}


def _refuse_training_sound(models: Mapping[str, Model], files: Sequence[str]) -> list[str]:
    """Raise if a model was trained on any of the files, and else say how far that could be checked."""
    notes = []
    for name, model in models.items():
        if model.examples and (known := trained_on(model.examples, files)):
            raise LabelError(
                f"{name} was trained on the sound of {len(known):,} of these {len(files):,} recordings, such as "
                f"{known[0]}, so its scores would be too high. Leave those out, or leave out --model to cross-validate"
            )
        if backbone_of(model.description):
            notes.append(f"{name}: BirdNET was trained on archives such as xeno-canto, and scores too well on those.")
        if model.listed_classes and not (model.examples and model.examples.fingerprints()):
            unseen = "a resampled or compressed copy of its" if model.examples and model.examples.sounds() else "its"
            notes.append(f"{name} keeps no fingerprints, so {unseen} training sound would go unnoticed here.")
    return notes


def _synonyms(examples: pd.DataFrame) -> dict[str, str]:
    labels = examples["label"][is_target(examples["label"])]
    return {label: other for label, other in one_label_each(labels.unique()).items() if label != other}


def _level(examples: pd.DataFrame, asked: str | None) -> str:
    targets = examples[is_target(examples["label"])]
    if targets.empty:
        raise LabelError("there is nothing to evaluate: every label is a negative or `unknown`")
    if asked not in (None, "window", "recording"):
        raise UsageError(f"expected window or recording as the level, got {asked!r}")
    return asked or ("window" if targets["start_s"].notna().all() else "recording")


def _matching_classes(model: Model, labels: Sequence[str]) -> dict[str, list[str]]:
    """Give the model's classes for each label. Species match by any name, but syllable types `a` and `A` differ."""
    if model.recipe == "syllables":
        return {label: [label] if label in model.classes else [] for label in labels}
    index = NameIndex(model.classes, translations)
    return {label: [model.classes[place] for place in index.find_all(label)] for label in labels}


def _class_notes(
    name: str, matches: Mapping[str, Sequence[str]], possible: set[str], named: pd.DataFrame, judged: pd.DataFrame
) -> Iterator[str]:
    if lacking := [label for label, own in matches.items() if not own]:
        yield f"{name} has no class for {len(lacking)} of the labels, which count as missed: {_short_list(lacking)}."
    if ruled_out := [label for label, own in matches.items() if own and possible.isdisjoint(own)]:
        yield f"{name}: the place, week or species list rules out {', '.join(ruled_out)}. Keep any with --also."
    others = named[~named["label"].isin([own for classes in matches.values() for own in classes])]
    if len(counts := others.groupby("label")["file"].nunique().sort_values(ascending=False, kind="stable")):
        listed = _short_list([f"{common_name(str(own))} ({count:,})" for own, count in counts.items()])
        yield f"{name} also named classes that no label has, which are not scored (recordings): {listed}."
    if unjudged := int((judged["named"] & (judged["verdict"] == UNJUDGED)).sum()):
        yield (
            f"{name}: {unjudged:,} name(s) are left out of the precision. They lie near a label of that class or "
            "an unknown sound or, without --fully-annotated, where nothing is labelled."
        )


def _short_list(names: Sequence[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more:,} more" if more > 0 else "")
