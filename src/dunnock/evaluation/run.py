"""Scoring recipes or finished models on recordings that they were not trained on."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from dunnock.arguments import as_list
from dunnock.audio.reader import FileStatus
from dunnock.errors import UsageError
from dunnock.evaluation.answers import Answers, collect_answers
from dunnock.evaluation.finished.run import Models, evaluate_models
from dunnock.evaluation.precision import check_precision
from dunnock.evaluation.result import BACKGROUND_COLUMNS, TREE_COLUMNS, TRIAL_TABLES, Evaluation, Row, trial_table
from dunnock.evaluation.splits import Splits, cross_validation, held_out_test
from dunnock.evaluation.tables.accuracy import accuracy_rows, confusion_rows, mistake_rows, recording_summary
from dunnock.evaluation.tables.background import background_control, background_verdict
from dunnock.evaluation.tables.events import curve_rows, event_rows, event_summary
from dunnock.evaluation.tables.tonal import tonal_tables
from dunnock.evaluation.tables.tree import tree_rows
from dunnock.evaluation.trials import NO_NOISE, Conditions, Trial, fit_folds
from dunnock.evaluation.verdicts import Judge
from dunnock.files import PathLike
from dunnock.labels.channels import on_channel
from dunnock.labels.examples import Data
from dunnock.labels.examples.arrays import ArrayFiles
from dunnock.model.model import Threshold
from dunnock.model.species_filter import Species
from dunnock.store.examples import gather_examples
from dunnock.training.extraction.noise import noise_conditions
from dunnock.training.recipes import get_recipe
from dunnock.training.recipes.base import Recipe
from dunnock.training.recipes.changing import changed_recipes, merged_settings, try_out
from dunnock.training.recipes.choice import default_recipe

log = logging.getLogger(__name__)

Recipes: TypeAlias = str | Recipe | Iterable[str | Recipe]


def evaluate(
    data: Data,
    *,
    model: Models | None = None,
    test: Data | None = None,
    recipe: Recipes | None = None,
    set: Mapping[str, object] | None = None,
    fully_annotated: bool = False,
    noise: PathLike | None = None,
    snr_db: float | Iterable[float] | None = None,
    components: int | Iterable[int] = (),
    precision: float = 0.9,
    folds: int | None = None,
    leave_one_group_out: bool = False,
    background: bool = True,
    tonal: bool = False,
    level: str | None = None,
    threshold: Threshold = None,
    lat: float | None = None,
    lon: float | None = None,
    week: int | None = None,
    species: Species | None = None,
    also: Species | None = None,
    quick: bool | None = None,
    rate: int | None = None,
    label_column: str | None = None,
    channel: int | None = None,
    seed: int = 0,
    **settings: object,
) -> pd.DataFrame:
    """Score recipes or finished models on recordings that they were not trained on.

    Args:
        data: Anything that `train` takes.
        model: Score this model, model file or ready-made model, or several side by side, and train nothing.
        test: Train on all of `data` and score this. Without it, `data` is cross-validated.
        recipe: A recipe or its name, or several to compare. By default, the one that `train` would take.
        set: Settings for each recipe that has them, such as `{"detector.threshold": 0.24}`.
        fully_annotated: Unlabelled sound in annotated files is not a target.
        noise: Also train and test with this noise added: "white", a file or a folder.
        snr_db: The signal-to-noise ratios of that noise; by default −10, −5, 0, 5 and 10.
        components: The sizes of GMM to compare in the gmm recipes.
        precision: With timed labels, find the thresholds that reach this precision.
        folds: The number of folds, if the data has no `fold` column; by default 5.
        leave_one_group_out: Make a fold of each group, whether or not there is a `fold` column.
        background: Try to name the class from the noise floor alone.
        tonal: Add the tonal detector's three experiments.
        level: Score a `model` by "window" of 3 s or by "recording". Default: by window, if the labels have times.
        threshold: The least probability for a name. Default: each `model`'s own.
        lat: With `lon`, limits a ready-made `model` to the species likely there. Default: each recording's own.
        lon: The longitude, in degrees east.
        week: Limits it to that week's species. Default: each recording's own.
        species: Limits it to these instead.
        also: Species to keep beside the likely ones.
        quick: Take one look at each window, and not two, in a `model` built on BirdNET.
        rate: The sample rate of arrays in a DataFrame's column `file`.
        label_column: The column or tier that holds the labels, if it is unclear.
        channel: Use only this channel, counted from 1.
        seed: Sets the folds, the added noise and each classifier's `random_state`.
        **settings: For the classifier of each recipe that has them, such as `feature_weights=True`.

    Returns:
        Accuracy by recipe, condition, level and class or, for a `model`, precision and recall by class, with `notes`
        and `problems` in its `attrs`. `dunnock.evaluation.run.evaluate_fully` returns the other tables too.

    Example:
        >>> scores = dunnock.evaluate("recordings/", recipe=["species", "svm-mixture"])
        >>> scores[scores["scope"] == "pooled"]
        >>> dunnock.evaluate("test.csv", model=["birdnet", "birds.dunnock"], lat=52.2, lon=0.1)
    """
    result = evaluate_fully(
        data, test=test, recipe=recipe, set=set, fully_annotated=fully_annotated, noise=noise, snr_db=snr_db,
        components=components, precision=precision, folds=folds, leave_one_group_out=leave_one_group_out,
        background=background, tonal=tonal, label_column=label_column, channel=channel, seed=seed, model=model,
        level=level, threshold=threshold, lat=lat, lon=lon, week=week, species=species, also=also, quick=quick,
        rate=rate, **settings,
    )  # fmt: skip
    result.main_table.attrs.update(notes=list(result.notes), problems=list(result.problems))
    return result.main_table


def evaluate_fully(
    data: Data,
    *,
    model: Models | None = None,
    test: Data | None = None,
    recipe: Recipes | None = None,
    set: Mapping[str, object] | None = None,
    fully_annotated: bool = False,
    noise: PathLike | None = None,
    snr_db: float | Iterable[float] | None = None,
    components: int | Iterable[int] = (),
    precision: float = 0.9,
    folds: int | None = None,
    leave_one_group_out: bool = False,
    background: bool = True,
    tonal: bool = False,
    level: str | None = None,
    threshold: Threshold = None,
    lat: float | None = None,
    lon: float | None = None,
    week: int | None = None,
    species: Species | None = None,
    also: Species | None = None,
    quick: bool | None = None,
    rate: int | None = None,
    label_column: str | None = None,
    channel: int | None = None,
    seed: int = 0,
    **settings: object,
) -> Evaluation:
    """Evaluate as `dunnock.evaluate` does, with the same options, but return every table, each as an attribute.

    Example:
        >>> evaluate_fully("train.csv", test="test.csv", recipe="syllables").confusion
    """
    check_precision(precision)
    if (test is not None) + (folds is not None) + bool(leave_one_group_out) > 1:
        raise UsageError("give only one of test data, a number of folds and leaving out one group at a time")
    sizes = sorted(
        {_whole_number("components", size) for size in np.ravel(as_list(() if components is None else components))}
    )
    folds = None if folds is None else _whole_number("folds", folds)
    channel = None if channel is None else _whole_number("channel", channel)
    seed = _whole_number("seed", seed, least=0)
    place: dict[str, Any] = {"lat": lat, "lon": lon, "week": week, "species": species, "also": also}
    if model is None:
        _refuse_options("is for a finished model; give --model", level=level, threshold=threshold, quick=quick, **place)
    else:
        _refuse_options(
            "is for scoring a recipe, and --model scores a finished model",
            test=test, recipe=recipe, set=set or None, noise=noise, snr=snr_db, components=sizes or None, folds=folds,
            leave_one_group_out=leave_one_group_out or None, tonal=tonal or None, **settings,
        )  # fmt: skip
    conditions = Conditions(noise_conditions(noise, snr_db, "test"), sizes, fully_annotated, channel, seed)
    arrays = ArrayFiles(rate)

    def gathered(given: Data) -> pd.DataFrame:
        return on_channel(gather_examples(arrays.examples(given), label_column=label_column), channel)

    examples = gathered(data)
    if model is not None:
        result = evaluate_models(
            examples, model, level=level, threshold=threshold, place=place, quick=quick,
            fully_annotated=fully_annotated, precision=float(precision), channel=channel,
        )  # fmt: skip
        return _with_names(result, arrays.names)
    recipes = _choose_recipes(
        default_recipe(examples) if recipe is None else recipe, sizes, merged_settings(set, settings)
    )
    if test is None:
        splits = cross_validation(examples, folds=folds, leave_one_group_out=leave_one_group_out, seed=seed)
    else:
        splits = held_out_test(examples, gathered(test))

    rows: dict[str, list[Row]] = defaultdict(list)
    problems: dict[str, FileStatus] = {}
    for chosen in recipes:
        if chosen.notice:
            log.warning("%s", chosen.notice)
        models, unreadable, syllables = fit_folds(chosen, splits, conditions)
        rows["tree"] += [{"recipe": chosen.name} | row for row in tree_rows(syllables)]
        problems |= {status.file: status for status in unreadable}
        answers, statuses = collect_answers(chosen, models, splits, conditions)
        for status in statuses:
            if status.status != "ok" and problems.setdefault(status.file, status) is status:
                log.warning("%s: %s", status.file, status.message)
        judge = Judge(splits.tested, splits.classes, {s.file: s.duration_s for s in statuses}, fully_annotated)
        for trial, given in answers.items():
            for name, found in _tabulate(trial, given, judge, float(precision)):
                rows[name] += [trial._asdict() | row for row in found]

    tables = {name: trial_table(name, rows[name]) for name in TRIAL_TABLES}
    control = background_control(splits, channel) if background else None
    result = Evaluation(
        **tables,
        background=pd.DataFrame([control] if control else [], columns=BACKGROUND_COLUMNS),
        tree=pd.DataFrame(rows["tree"], columns=TREE_COLUMNS).astype({"parent": "Int64"}),
        notes=tuple(_notes(splits, recipes, tables, control, problems)),
        problems=tuple(sorted(problems.values())),
        tonal=tonal_tables(splits.tested, recipes, conditions) if tonal else {},
        channel=channel,
    )
    return _with_names(result, arrays.names)


def _refuse_options(why: str, /, **options: object) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise UsageError(f"--{given[0].replace('_', '-')} {why}")


def _with_names(result: Evaluation, names: dict[str, str]) -> Evaluation:
    """Put the names of arrays in place of their temporary files."""
    tables: dict[str, Any] = {name: result.tables[name].replace({"file": names}) for name in ("recordings", "mistakes")}
    return replace(result, **tables)


def _whole_number(name: str, number: float, least: int = 1) -> int:
    if not (number >= least and float(number).is_integer()):
        raise UsageError(f"expected a whole number of at least {least} for {name}, got {number}")
    return int(number)


def _choose_recipes(wanted: Recipes, components: Sequence[int], settings: Mapping[str, object]) -> list[Recipe]:
    recipes = [get_recipe(recipe) for recipe in as_list(wanted)]
    names = [recipe.name for recipe in recipes]
    if not names or len(set(names)) < len(names):
        raise UsageError(f"expected one or more recipes, each once; got {', '.join(names) or 'none'}")
    recipes = changed_recipes(recipes, settings)
    if components and any("classifier.n_components" in recipe.changed for recipe in recipes):
        raise UsageError("give components or n_components, not both")
    if components and not any("n_components" in recipe.classifier.get_params() for recipe in recipes):
        raise UsageError("components are a setting of the gmm recipes; add gmm-tonal or gmm-mfcc")
    for recipe in recipes:
        try_out(recipe)
    return recipes


def _tabulate(trial: Trial, answers: Answers, judge: Judge, precision: float) -> Iterator[tuple[str, Iterable[Any]]]:
    yield "scores", accuracy_rows(answers, judge.classes)
    if trial.noise != NO_NOISE:
        return
    judged = judge.judge(answers.detections)
    yield "summary", [recording_summary(answers, judge.classes) | event_summary(judged)]
    yield "confusion", confusion_rows(answers, judge.classes)
    yield "events", event_rows(judged, precision)
    yield "curves", curve_rows(judged)
    yield "recordings", answers.recordings.to_dict("records")
    yield "mistakes", mistake_rows(answers, judged, judge.classes)


def _notes(
    splits: Splits,
    recipes: Sequence[Recipe],
    tables: Mapping[str, pd.DataFrame],
    control: Row | None,
    problems: Mapping[str, FileStatus],
) -> Iterator[str]:
    yield from splits.notes
    for recipe in recipes:
        if recipe.changed:
            yield f"Changed in {recipe.name}: {', '.join(f'{name}={text}' for name, text in recipe.changed.items())}."
    if problems:
        yield f"{len(problems)} of the recordings could not be used in full. What could not be read counts as wrong."
    if len(tables["events"]) and tables["summary"]["unjudged"].any():
        yield (
            "Detections that touch no label are left out of the precision, since they may be birds that nobody "
            "marked. If every target is labelled, give --fully-annotated, and they count as false alarms."
        )
    if control:
        yield background_verdict(control)
