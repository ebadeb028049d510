"""An evaluation as tables of text, for the terminal and the report alike."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dunnock.evaluation.result import CLASS, CLASS_MEAN, POOLED, SHARED, Evaluation
from dunnock.taxa.labels import common_name
from dunnock.view.evaluation.rows import clean_trials, component_trials, noise_trials, recipe_name

BLANK = "–"
MOST_CONFUSIONS = 10
_OVERALL = {POOLED: "Overall, pooled", CLASS_MEAN: "Mean of classes"}
_INTERVAL_ENDS = {"low": "  95% from", "high": "  95% to"}
_INTERVALS = (
    "Intervals are for more sound from groups (birds, sites or recordings) that differ no more than the {groups:,} "
    "tested. The cautious one also allows for a kind of group that the test never met."
)
_ASKED = {"recording": "Recordings", "syllable": "Labelled syllables"}
_COVERS = {
    "recording": "Recordings with timed labels of several classes are left out.",
    "syllable": "Boundaries are the labels' own, where they mark single syllables.",
}
_FALSE_ACCEPTANCE = 0.014  # The paper's operating point.
_MEASURES = {
    "syllable_error_rate": ("Syllable error rate", ".2%"),
    "event_f1": ("Event F1", ".3f"),
    "calibration_error": ("Calibration error of recordings", ".3f"),
    "negatives_named": ("Negative recordings given a name", ".1%"),
    "strangers_named": ("Recordings of other classes given a name", ".1%"),
    "negative_false_alarms_per_hour": ("False alarms an hour, on negatives", ",.1f"),
    "negative_false_songs_per_hour": ("False songs an hour, on negatives", ",.1f"),
    "annotated_false_alarms_per_hour": ("False alarms an hour, on fully annotated audio", ",.1f"),
}


class TextTable(NamedTuple):
    """A table whose first column names the row, and whose others are figures. `totals` are set apart below the rows."""

    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    totals: tuple[list[str], ...] = ()


def text_tables(result: Evaluation) -> Iterator[TextTable]:
    if result.is_of_models:
        yield from _models(result.events)
        return
    for level, scores in clean_trials(result.scores).groupby("level"):
        yield _accuracy(str(level), scores)
    for recipe, events in clean_trials(result.events).groupby("recipe", sort=False):
        yield _events(str(recipe), events)
    yield from _summary(result)
    for level, noise, scores in noise_trials(result):
        rows = scores.assign(row=scores["recipe"] + ", " + scores["training"], column=scores["snr_db"].map(snr_name))
        caption = "Standard models are trained clean, matched ones in this noise and mismatched ones in white noise."
        title = f"{level.capitalize()}s right in noise ({Path(noise).name}), %"
        yield _grid(title, caption, "Recipe, training", rows, "accuracy")
    for level, scores in component_trials(result):
        rows = scores.assign(row=scores["recipe"], column=scores["components"].astype(object).map(str))
        yield _grid(f"{level.capitalize()}s right by number of components, %", "", "Recipe", rows, "accuracy")
    if result.tonal:
        yield from _tonal(**result.tonal)


def commonest_mistakes(recipe: str, level: str, counts: pd.DataFrame) -> TextTable | None:
    """Tabulate the largest errors in one of the `confusion_matrices`, or give None if it has none."""
    values = counts.to_numpy()
    wrong = np.where(np.eye(*values.shape, dtype=bool), 0, values)
    largest = np.argsort(-wrong, axis=None, kind="stable")[: min(MOST_CONFUSIONS, np.count_nonzero(wrong))]
    rows = [
        [
            f"{common_name(counts.index[row])} → {common_name(counts.columns[column])}",
            f"{wrong[row, column]:,}",
            f"{values[row].sum():,}",
        ]
        for row, column in zip(*np.unravel_index(largest, wrong.shape), strict=True)
    ]
    header = ["True class → named as", f"{level.capitalize()}s", "Of"]
    return TextTable(f"Commonest mistakes, {recipe_name(recipe)}", "", header, rows) if rows else None


def snr_name(snr_db: float) -> str:
    return "clean" if pd.isna(snr_db) else f"{snr_db:g} dB"


def _text(value: Any, form: str) -> str:
    return BLANK if pd.isna(value) else format(value, form)


def _percent(share: float) -> str:
    return _text(100 * share, ".1f")


def _accuracy(level: str, scores: pd.DataFrame) -> TextTable:
    """Lay out accuracy as Fagerlund's Table 4 does. Beyond two recipes there is room only for the overall intervals."""
    recipes = list(scores["recipe"].unique())
    roomy = len(recipes) <= 2
    rows: list[list[str]] = []
    totals: list[list[str]] = []
    mean = scores.groupby(["scope", "label"])["accuracy"].transform("mean").where(scores["scope"] == CLASS)
    worst_first = scores.iloc[np.argsort(mean.to_numpy(), kind="stable")]
    for (scope, label), found in worst_first.groupby(["scope", "label"], sort=False):
        shares = [_percent(share) for share in found["accuracy"]]
        count = "–".join(f"{n:,}" for n in sorted({found["count"].min(), found["count"].max()}))
        figures = list(chain(*zip(shares, _intervals(found["low"], found["high"]), strict=True))) if roomy else shares
        if scope == CLASS:
            rows.append([common_name(str(label)), count, *figures])
            continue
        totals.append([_OVERALL[str(scope)], count, *figures])
        if not roomy:
            totals += [[text, "", *map(_percent, found[end])] for end, text in _INTERVAL_ENDS.items()]
    pooled = scores[scores["scope"] == POOLED]
    if roomy:
        cautious = _intervals(pooled["cautious_low"], pooled["cautious_high"])
        totals.append(["Overall, cautious", "", *(text for interval in cautious for text in ("", interval))])
    else:
        totals += [
            [f"Cautious {text.strip()}", "", *map(_percent, pooled[f"cautious_{end}"])]
            for end, text in _INTERVAL_ENDS.items()
        ]
    names = ["Right"] if len(recipes) == 1 else list(map(recipe_name, recipes))
    header = [text for name in names for text in (name, "95% interval")] if roomy else names
    caption = (
        f"Worst class first. The likeliest class counts, however unsure. A {level} with nothing to score is wrong. "
        f"{_COVERS[level]} {_INTERVALS.format(groups=pooled['groups'].max())}"
    )
    title = f"{level.capitalize()}s named right, %"
    return TextTable(title, caption, ["Class", f"{level.capitalize()}s", *header], rows, tuple(totals))


def _intervals(lows: "pd.Series[float]", highs: "pd.Series[float]") -> list[str]:
    return [f"{_percent(low)}–{_percent(high)}" for low, high in zip(lows, highs, strict=True)]


def _events(recipe: str, events: pd.DataFrame) -> TextTable:
    rows = [
        [
            common_name(row["label"]) if row["scope"] == CLASS else "Overall",
            f"{row['true']:,}",
            f"{row['found']:,}",
            *(_percent(row[name]) for name in ("precision", "recall", "f1")),
            _text(row["threshold"], ".4f"),
            _percent(row["recall_at_threshold"]),
        ]
        for row in events.sort_values(["scope", "f1"], kind="stable").to_dict("records")
    ]
    caption = (
        f"Worst class first. Found and named without the boundaries, at the model's threshold. "
        f"Threshold is the one that reaches {100 * events['wanted_precision'].iloc[0]:g}% precision here; "
        f"{BLANK} means that none does."
    )
    header = ["Class", "True", "Found", "Precision", "Recall", "F1", "Threshold", "Recall there"]
    return TextTable(f"End to end, {recipe_name(recipe)}, %", caption, header, rows[:-1], (rows[-1],))


def _models(events: pd.DataFrame) -> Iterator[TextTable]:
    """Set finished models side by side: overall, and then class by class."""
    models, counted = events["model"].unique().tolist(), f"{events['level'].iloc[0].capitalize()}s"
    wanted = f"{100 * events['wanted_precision'].iloc[0]:g}% precision"
    cells = {name: _with_interval(events, name) for name in ("precision", "recall", "ap", "ap_gain")}
    cells["threshold"] = events["threshold"].map(partial(_text, form=".4f"))
    cells["recall_there"] = events["recall_at_threshold"].map(_percent)
    measures = {"recall": "Recall", "precision": "Precision", "ap": "Average precision"}
    measures |= {"ap_gain": "… less the first model's"} if len(models) > 1 else {}
    measures |= {"threshold": f"Threshold for {wanted}", "recall_there": "… and recall there"}
    for scope, title in {POOLED: "All labelled classes", SHARED: "Only the classes that every model has"}.items():
        if (own := events["scope"] == scope).any():
            caption = (
                f"{events['true'][own].iloc[0]:,} labelled {counted.lower()}, one for each class in them. Brackets are "
                "95% intervals over groups. Average precision needs no threshold, so compare models by it."
            )
            rows = [[text, *cells[name][own]] for name, text in measures.items()]
            yield TextTable(f"{title}, %", caption, ["Measure", *models], rows)

    classes = events[events["scope"] == CLASS]
    is_known = classes["model_classes"] != ""
    by_label = classes.assign(known=is_known).groupby("label").agg({"known": "any", "true": "max"})
    by_label = by_label.sort_values(["known", "true"], ascending=False, kind="stable")
    cells["threshold"] += (" (" + cells["recall_there"] + ")").where(events["threshold"].notna(), "")
    for name, title, caption in (
        ("recall", "Recall by class, %", "The share of what is labelled that was named. Commonest class first."),
        ("precision", "Precision by class, %", f"The share of names that were right; {BLANK} if none was given."),
        ("threshold", f"Threshold for {wanted}", f"With the recall there, in %; {BLANK} if no threshold reaches it."),
    ):
        texts = cells[name][classes.index].where(is_known, "no such class").groupby(classes["label"]).agg(list)
        shown = by_label["true"][by_label["known"] | (name == "recall")]
        rows = [[common_name(str(label)), f"{true:,}", *texts[str(label)]] for label, true in shown.items()]
        yield TextTable(title, caption, ["Class", counted, *models], rows)


def _with_interval(events: pd.DataFrame, name: str) -> "pd.Series[str]":
    form, to = ("+.0f", " to ") if name == "ap_gain" else (".0f", "–")
    value, low, high = ((100 * events[name + end]).map(partial(_text, form=form)) for end in ("", "_low", "_high"))
    return value + (" (" + low + to + high + ")").where(events[f"{name}_low"].notna(), "")


def _summary(result: Evaluation) -> Iterator[TextTable]:
    summary, scores = clean_trials(result.summary), clean_trials(result.scores)
    rows = []
    for level, pooled in scores[scores["scope"] == POOLED].groupby("level"):
        for column, text in (("named", "given a name"), ("named_right", "named and right")):
            rows.append([f"{_ASKED[str(level)]} {text}", *(f"{share:.1%}" for share in pooled[column])])
    for column, (text, form) in _MEASURES.items():
        if summary[column].notna().any():
            rows.append([text, *(_text(value, form) for value in summary[column])])
    if rows:
        hours = summary["negative_hours"].max()
        caption = f"The negatives last {60 * hours:,.1f} min." if hours > 0 else ""
        yield TextTable(
            "At the model's own threshold", caption, ["Measure", *map(recipe_name, summary["recipe"])], rows
        )


def _tonal(frame_roc: pd.DataFrame, tonal_rejection: pd.DataFrame, tonal_share: pd.DataFrame) -> Iterator[TextTable]:
    allowed = frame_roc["detected"].where(frame_roc["false_acceptance"] <= _FALSE_ACCEPTANCE)
    rows = frame_roc.assign(row=frame_roc["frame"].map(str), column=frame_roc["snr_db"].map(snr_name), detected=allowed)
    caption = f"At the highest threshold tried that accepts at most {_FALSE_ACCEPTANCE:.1%} of noise frames."
    yield _grid("Bird frames found tonal, %", caption, "Frame, samples", rows, "detected")
    yield TextTable(
        "Tonal points lost in noise, %",
        "",
        ["Local SNR", "Points", "Lost"],
        [[snr_name(snr), f"{count:,}", _percent(lost)] for snr, count, lost in tonal_rejection.itertuples(index=False)],
    )
    yield TextTable(
        "Share of each class's frames that is tonal, %",
        "",
        ["Class", "Frames", "Tonal"],
        [
            [common_name(label), f"{count:,}", _percent(share)]
            for label, count, share in tonal_share.itertuples(index=False)
        ],
    )


def _grid(title: str, caption: str, corner: str, table: pd.DataFrame, value: str) -> TextTable:
    """Tabulate the largest `value` for each `row` and `column`, both in the order in which they first appear."""
    grid = table.groupby(["row", "column"])[value].max().unstack()
    grid = grid.reindex(index=table["row"].unique(), columns=table["column"].unique())
    rows = [[str(name), *map(_percent, shares)] for name, shares in grid.iterrows()]
    return TextTable(title, caption, [corner, *grid.columns], rows)
