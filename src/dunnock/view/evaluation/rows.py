"""The rows of an evaluation that its tables and figures show."""

from collections.abc import Iterator

import pandas as pd

from dunnock.evaluation.result import POOLED, Evaluation
from dunnock.evaluation.trials import NO_NOISE, STANDARD
from dunnock.labels.events import UNKNOWN


def recipe_name(recipe: object) -> str:
    """Add "recipe" to a recipe's name, since `species` or `syllables` alone would be read as the plain word."""
    if str(recipe).endswith(" model"):
        return str(recipe)
    name, times, size = str(recipe).partition(" ×")
    return f"{name} recipe{times}{size}"


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _largest_gmm(table: pd.DataFrame) -> pd.DataFrame:
    """Keep only the largest GMM where several sizes were tried, and add its size to the recipe's name."""
    sizes = table.groupby("recipe")["components"]
    sized_names = table["recipe"].map(str) + " ×" + table["components"].astype(object).map(str)
    names = table["recipe"].where(sizes.transform("nunique") < 2, sized_names)
    is_largest = (table["components"] == sizes.transform("max")).fillna(True)
    return table.assign(recipe=names)[is_largest]


def clean_trials(table: pd.DataFrame) -> pd.DataFrame:
    """Select the rows of each recipe trained and tested without added noise. A model counts as a recipe."""
    if "model" in table:
        return table.assign(recipe=table["model"].astype(str) + " model")
    return _largest_gmm(table[(table["training"] == STANDARD) & (table["noise"] == NO_NOISE)])


def noise_trials(result: Evaluation) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield the level, the noise and the pooled scores, if noise was added."""
    pooled = _largest_gmm(result.scores[result.scores["scope"] == POOLED])
    for noise in pooled["noise"][pooled["noise"] != NO_NOISE].unique():
        for level, rows in pooled.groupby("level"):
            yield str(level), noise, rows


def component_trials(result: Evaluation) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield the level and the pooled scores in clean audio, if several sizes of GMM were tried."""
    scores = result.scores.dropna(subset="components")
    scores = scores[(scores["scope"] == POOLED) & (scores["training"] == STANDARD) & (scores["noise"] == NO_NOISE)]
    if scores["components"].nunique() > 1:
        yield from ((str(level), rows) for level, rows in scores.groupby("level"))


def confusion_matrices(result: Evaluation) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Yield each recipe, the level of the labels, and counts of true classes (rows) by predictions (columns).

    The worst class is first. The columns begin with the rows' classes, in their order.
    """
    confusion = clean_trials(result.confusion)
    level = "recording" if result.events.empty and (confusion["level"] == "recording").any() else "syllable"
    for recipe, rows in confusion[confusion["level"] == level].groupby("recipe", sort=False):
        counts = rows.pivot_table("count", "label", "guess", aggfunc="sum", fill_value=0)
        right = rows["count"].where(rows["label"] == rows["guess"], 0).groupby(rows["label"]).sum()
        counts = counts.loc[(right / counts.sum(axis=1)).sort_values(kind="stable").index]
        extra = sorted(set(counts.columns) - set(counts.index), key=lambda name: (name == UNKNOWN, name))
        yield str(recipe), level, counts.reindex(columns=[*counts.index, *extra], fill_value=0)


def worst_classes(counts: pd.DataFrame, most: int) -> pd.DataFrame:
    """Cut a confusion matrix to its top left, with one column for all the other predictions."""
    if counts.shape[1] <= most + 1:
        return counts
    others = counts.iloc[:most, most:].sum(axis=1).rename("(anything else)")
    return pd.concat([counts.iloc[:most, :most], others], axis=1)
