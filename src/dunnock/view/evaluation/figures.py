"""An evaluation as figures. Each is made of panels narrow enough for a phone, which a page shows one by one."""

import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dunnock.evaluation.result import CLASS, POOLED, SHARED, Evaluation
from dunnock.files import PathLike
from dunnock.view.colours import INK, PALETTE
from dunnock.view.evaluation import panels
from dunnock.view.evaluation.rows import (
    clean_trials,
    component_trials,
    confusion_matrices,
    noise_trials,
    recipe_name,
    worst_classes,
)
from dunnock.view.style import figure, save_figure

MOST_NAMED_CLASSES = 80
_WIDTH_IN, _PANEL_IN, _LINE_IN = 3.45, (3.45, 2.8), 0.21
_FILE_WIDTH_IN = 11
_BANDS = "Bands are 95% intervals."


class Plot(NamedTuple):
    """A figure's panels, each of `size_in`. The labelled lines of all panels share a legend."""

    name: str
    title: str
    caption: str
    panels: list[Callable[[Axes], None]]
    size_in: tuple[float, float] = _PANEL_IN


def plots(result: Evaluation, most_classes: int = MOST_NAMED_CLASSES) -> Iterator[Plot]:
    """Yield all but the confusion matrices, which a page shows as tables. Each of `most_classes` gets a panel."""
    for own, tree in result.tree.groupby("recipe", sort=False):
        yield Plot(
            f"tree-{own}",
            f"How alike the classes sound, {recipe_name(own)}",
            "The nearer to the names two branches join, the more alike their syllables are described.",
            [partial(panels.tree, tree)],
            (_WIDTH_IN, min(0.2 + _LINE_IN * len(tree) / 2, 200)),
        )
    if len(curves := clean_trials(result.curves)):
        yield _precision_recall(curves, clean_trials(result.events), most_classes)
        pooled = curves[curves["scope"] == (SHARED if (curves["scope"] == SHARED).any() else POOLED)]
        drawn = [partial(panels.by_threshold, pooled, name, _colours(curves)) for name in ("precision", "recall")]
        caption = "Only the classes that every model has." if (pooled["scope"] == SHARED).any() else "All classes."
        yield Plot("precision-thresholds", "Precision and recall by threshold", caption, [*drawn])
    for level, noise, scores in noise_trials(result):
        drawn = [partial(panels.noise, rows, _colours(scores)) for _, rows in scores.groupby("training", sort=False)]
        yield Plot(f"noise-{level}s", f"{level.capitalize()}s right in noise ({Path(noise).name})", _BANDS, [*drawn])
    for level, scores in component_trials(result):
        title = f"{level.capitalize()}s right by size of GMM"
        yield Plot(f"components-{level}s", title, _BANDS, [partial(panels.components, scores, _colours(scores))])
    if result.tonal:
        yield from _tonal(**result.tonal)


def separate_figures(plot: Plot) -> Iterator[Figure]:
    """Yield a figure for each panel, and then one for the legend."""
    lines: dict[str, Any] = {}
    for draw in plot.panels:
        with figure(*plot.size_in) as drawn:
            draw(drawn.subplots())
        lines |= _labelled_lines(drawn)
        yield drawn
    if lines:
        with figure(min(0.8 + 0.085 * max(map(len, lines)), _WIDTH_IN), 0.3 + _LINE_IN * len(lines)) as drawn:
            drawn.legend(lines.values(), lines, loc="center left")
        yield drawn


def _confusion_plots(result: Evaluation) -> list[Plot]:
    return [_confusion(*matrix, MOST_NAMED_CLASSES) for matrix in confusion_matrices(result)]


def earlier_plots(folder: PathLike) -> list[Path]:
    """List the files that `save_plots` might replace."""
    kinds = ("confusion-", "tree-", "precision-", "noise-", "components-", "tonal-")
    return sorted(path for path in Path(folder).glob("*.png") if path.name.startswith(kinds))


def save_plots(result: Evaluation, folder: PathLike) -> list[Path]:
    """Save one PNG for each figure. The caller checks that `earlier_plots` may be replaced."""
    files = {
        Path(folder) / (re.sub(r"[^\w-]+", "-", plot.name) + ".png"): plot
        for plot in (*_confusion_plots(result), *plots(result))
    }
    for path, plot in files.items():
        save_figure(_whole_figure(plot), path)
    return list(files)


def _whole_figure(plot: Plot) -> Figure:
    width_in, height_in = plot.size_in
    across = max(1, min(len(plot.panels), int(_FILE_WIDTH_IN / width_in)))
    down = math.ceil(len(plot.panels) / across)
    with figure(max(across * width_in + 2, 7), down * height_in + 1) as drawn:
        for number, draw in enumerate(plot.panels):
            draw(drawn.add_subplot(down, across, number + 1))
        drawn.suptitle(plot.title, color=INK)
        drawn.supxlabel(plot.caption, size=9, wrap=True)
        if lines := _labelled_lines(drawn):
            drawn.legend(lines.values(), lines, loc="outside right center")
    return drawn


def _labelled_lines(drawn: Figure) -> dict[str, Any]:
    return {label: line for axes in drawn.axes for line, label in zip(*axes.get_legend_handles_labels(), strict=True)}


def _colours(table: pd.DataFrame) -> dict[str, str]:
    return dict(zip(table["recipe"].unique(), cycle(PALETTE)))


def _confusion(recipe: str, level: str, counts: pd.DataFrame, most: int) -> Plot:
    shown = worst_classes(counts, most)
    which = f"The worst {most} of {len(counts)} classes" if len(counts) > len(shown) else "Worst class first"
    names_in = 0.55 + 0.07 * max(len(panels.short_name(name)) for name in shown.columns)
    cell_in = max(0.24, 0.08 * len(str(shown.to_numpy().max())), min(0.45, 2.5 / len(shown.columns)))
    return Plot(
        f"confusion-{recipe}",
        f"Confusion of {level}s, {recipe_name(recipe)}",
        f"{which}. Darker is a larger share of the row.",
        [partial(panels.confusion, shown)],
        (names_in + cell_in * shown.shape[1], names_in + cell_in * len(shown)),
    )


def _precision_recall(curves: pd.DataFrame, events: pd.DataFrame, most: int) -> Plot:
    is_drawn = (events["scope"] == CLASS) & events["label"].isin(curves["label"])
    classes = events[is_drawn].groupby("label").agg({"true": "max", "f1": "mean"})
    worst_first = classes.nlargest(most, "true").sort_values("f1", kind="stable").index
    drawn: list[Callable[[Axes], None]] = []
    for scope, label in [(POOLED, ""), *((CLASS, label) for label in worst_first)]:
        line, dot = (table[(table["scope"] == scope) & (table["label"] == label)] for table in (curves, events))
        drawn.append(partial(panels.precision_recall, label or "All classes", line, dot, _colours(events)))
    which = (
        f"The commonest {len(worst_first)} of {len(classes)} classes, worst" if len(classes) > most else "Worst class"
    )
    caption = f"{which} first. Dots mark the model's own threshold."
    return Plot("precision-recall", "Precision against recall", caption, drawn, (_WIDTH_IN / 2 - 0.05, 1.7))


def _tonal(frame_roc: pd.DataFrame, tonal_rejection: pd.DataFrame, tonal_share: pd.DataFrame) -> Iterator[Plot]:
    by_frame = [partial(panels.frame_roc, rows) for _, rows in frame_roc.groupby("frame")]
    yield Plot("tonal-roc", "Bird frames found against noise frames accepted", "", [*by_frame])
    yield Plot("tonal-rejection", "Tonal points lost in noise", "", [partial(panels.rejection, tonal_rejection)])
    shown = tonal_share.nlargest(MOST_NAMED_CLASSES, "frames").sort_values("tonal_share")
    yield Plot(
        "tonal-share",
        "How much of each class is tonal",
        f"The {len(shown)} classes with the most sound." if len(shown) < len(tonal_share) else "",
        [partial(panels.tonal_share, shown)],
        (_WIDTH_IN, 0.7 + _LINE_IN * len(shown)),
    )
