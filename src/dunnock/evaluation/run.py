"""Scoring recipes on birds that training never heard."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from dunnock.audio.reader import FileStatus
from dunnock.errors import UsageError
from dunnock.evaluation.answers import Answers, collect_answers
from dunnock.evaluation.background import background_control, background_verdict
from dunnock.evaluation.end_to_end import FALSE, Judge, Judged
from dunnock.evaluation.event_tables import curve_rows, event_rows, event_summary
from dunnock.evaluation.naming import Row, accuracy_rows, confusion_rows, recording_summary
from dunnock.evaluation.precision import check_precision
from dunnock.evaluation.result import BACKGROUND_COLUMNS, TRIAL_TABLES, Evaluation, trial_table
from dunnock.evaluation.splits import Splits, cross_validation, held_out_test
from dunnock.evaluation.trials import CLEAN, Conditions, Trial, fit_folds
from dunnock.files import PathLike
from dunnock.labels.events import REJECT_LABEL
from dunnock.labels.examples import gather_examples
from dunnock.training.noise import noise_conditions
from dunnock.training.recipe import Recipe
from dunnock.training.recipes import DEFAULT_RECIPE, get_recipe
from dunnock.training.run import Data

log = logging.getLogger(__name__)

MISTAKES = 24


def evaluate(data: Data, **options: Any) -> pd.DataFrame:
    """Accuracy by recipe, condition, level and class, with the overall rows: `evaluate_fully(data, ...).scores`.

    It takes the options of `dunnock.evaluation.run.evaluate_fully`, which also returns the other tables.
    """
    result = evaluate_fully(data, **options)
    result.scores.attrs.update(notes=list(result.notes), problems=list(result.problems))
    return result.scores


def evaluate_fully(
    data: Data,
    *,
    test: Data | None = None,
    recipe: str | Recipe | Sequence[str | Recipe] = DEFAULT_RECIPE,
    fully_annotated: bool = False,
    noise: PathLike | None = None,
    snr_db: float | Sequence[float] | None = None,
    components: int | Sequence[int] = (),
    precision: float = 0.9,
    folds: int | None = None,
    background: bool = True,
    tonal: bool = False,
    label_column: str | None = None,
    channel: int | None = None,
    seed: int = 0,
    **settings: object,
) -> Evaluation:
    """Cross-validate on `data`, or train on it and score `test`. Both are anything that `train` takes.

    `noise` and `snr_db` add the noise trials, and `components` the sizes of GMM to compare. `precision` is the one
    that thresholds are sought for. `tonal` adds the tonal detector's experiments. `settings` go to the classifier of
    each recipe that has them.
    """
    check_precision(precision)
    components = [components] if isinstance(components, int) else components
    recipes = _choose_recipes(recipe, components, settings)
    if test is not None and folds is not None:
        raise UsageError("give test data or a number of folds, not both")
    test_noise = tuple(dict.fromkeys(noise_conditions(noise, snr_db, "test")))
    conditions = Conditions(test_noise, sorted(set(components)), fully_annotated, channel, seed)
    examples = gather_examples(data, label_column=label_column)
    if test is None:
        splits = cross_validation(examples, folds=folds, seed=seed)
    else:
        splits = held_out_test(examples, gather_examples(test, label_column=label_column))

    rows: dict[str, list[Row]] = defaultdict(list)
    problems: dict[str, FileStatus] = {}
    for chosen in recipes:
        if chosen.notice:
            log.warning("%s", chosen.notice)
        models, unreadable = fit_folds(chosen, splits, conditions)
        problems |= {status.file: status for status in unreadable}
        answers, statuses = collect_answers(models, splits, conditions)
        for status in statuses:
            if status.status != "ok" and problems.setdefault(status.file, status) is status:
                log.warning("%s: %s", status.file, status.message)
        judge = Judge(splits.tested, splits.classes, {s.file: s.duration_s for s in statuses}, fully_annotated)
        for trial, given in answers.items():
            for name, found in _tabulate(trial, given, judge, precision):
                rows[name] += [trial._asdict() | row for row in found]

    tables = {name: trial_table(name, rows[name]) for name in TRIAL_TABLES}
    control = background_control(splits, channel) if background else None
    return Evaluation(
        **tables,
        background=pd.DataFrame([control] if control else [], columns=BACKGROUND_COLUMNS),
        notes=tuple(_notes(splits, tables, control, problems)),
        problems=tuple(sorted(problems.values())),
        tonal=_tonal_tables(splits.tested, conditions) if tonal else {},
        channel=channel,
    )


def _choose_recipes(
    wanted: str | Recipe | Sequence[str | Recipe], components: Sequence[int], settings: Mapping[str, object]
) -> list[Recipe]:
    recipes = [get_recipe(recipe) for recipe in ([wanted] if isinstance(wanted, str | Recipe) else wanted)]
    names = [recipe.name for recipe in recipes]
    if not names or len(set(names)) < len(names):
        raise UsageError(f"expected one or more recipes, each once; got {', '.join(names) or 'none'}")
    known = [recipe.classifier.get_params() for recipe in recipes]
    if len(components) and not any("n_components" in own for own in known):
        raise UsageError("components are a setting of the gmm recipes; add gmm-tonal or gmm-mfcc")
    if min(components, default=1) < 1:
        raise UsageError(f"expected at least 1 component, got {min(components)}")
    if foreign := sorted(set(settings).difference(*known)):
        raise UsageError(f"{foreign[0]} is neither an option of evaluate nor a setting of {', '.join(names)}")
    return [
        get_recipe(recipe, **{name: value for name, value in settings.items() if name in own})
        for recipe, own in zip(recipes, known, strict=True)
    ]


def _tonal_tables(examples: pd.DataFrame, conditions: Conditions) -> dict[str, pd.DataFrame]:
    from dunnock.evaluation.tonal_trials import frame_roc, rejection_by_local_snr, tonal_share

    options: dict[str, Any] = {"channel": conditions.channel, "seed": conditions.seed}
    if conditions.test_noise:
        options.update(noise=conditions.test_noise[0].source, snr_db=[noise.snr_db for noise in conditions.test_noise])
    return {
        "frame_roc": frame_roc(examples, **options).replace(math.inf, math.nan),  # Clean, as in the other tables.
        "tonal_rejection": rejection_by_local_snr(examples, **options),
        "tonal_share": tonal_share(examples, channel=conditions.channel),
    }


def _tabulate(trial: Trial, answers: Answers, judge: Judge, precision: float) -> Iterator[tuple[str, Iterable[Any]]]:
    yield "scores", accuracy_rows(answers, judge.classes)
    if trial.noise != CLEAN:
        return
    judged = judge.judge(answers.detections)
    yield "summary", [recording_summary(answers, judge.classes) | event_summary(judged)]
    yield "confusion", confusion_rows(answers, judge.classes)
    yield "events", event_rows(judged, precision)
    yield "curves", curve_rows(judged)
    yield "recordings", answers.recordings.to_dict("records")
    yield "mistakes", _worst_mistakes(answers, judged, judge.classes).to_dict("records")


def _worst_mistakes(answers: Answers, judged: Judged, classes: Sequence[str]) -> pd.DataFrame:
    """The wrong guesses that the model was surest of, each name once for a recording."""
    syllables, found = answers.syllables, judged.detections
    misnamed = syllables[syllables["label"].isin(classes) & (syllables["label"] != syllables["guess"])]
    invented = found[found["named"] & (found["verdict"] == FALSE) & ~found["on_target"]].assign(label=REJECT_LABEL)
    wrong = pd.concat([misnamed.dropna(subset="start_s"), invented])
    wrong = wrong.sort_values("probability", ascending=False, kind="stable")
    return wrong.drop_duplicates(["file", "guess"]).head(MISTAKES)


def _notes(
    splits: Splits, tables: Mapping[str, pd.DataFrame], control: Row | None, problems: Mapping[str, FileStatus]
) -> Iterator[str]:
    yield from splits.notes
    if problems:
        yield f"{len(problems)} of the recordings could not be used in full. What was not heard counts as wrong."
    if len(tables["events"]) and tables["summary"]["unjudged"].any():
        yield (
            "Detections that touch no label are left out of the precision, since they may be birds that nobody "
            "marked. If every target is labelled, give --fully-annotated, and they count as false alarms."
        )
    if control:
        yield background_verdict(control)
