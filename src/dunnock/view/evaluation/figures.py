"""An evaluation as figures."""

import math
import re
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator, PercentFormatter

from dunnock.evaluation.naming import CLASS, POOLED
from dunnock.evaluation.result import Evaluation
from dunnock.evaluation.trials import MATCHED, MISMATCHED, STANDARD
from dunnock.files import PathLike, check_writable
from dunnock.view.evaluation.rows import clean_trials, component_trials, confusion_matrices, noise_trials
from dunnock.view.evaluation.tables import snr_name
from dunnock.view.style import INK, PALETTE, figure, save_figure

MOST_PANELS = 60
MOST_NAMED_CLASSES = 80
_LINES = {STANDARD: "o-", MATCHED: "s--", MISMATCHED: "^:"}


class Plot(NamedTuple):
    name: str
    title: str
    drawn: Figure


def plots(result: Evaluation) -> Iterator[Plot]:
    for recipe, level, counts in confusion_matrices(result):
        yield Plot(f"confusion-{recipe}", f"Confusion of {level}s, {recipe}", _confusion(counts, level))
    curves = clean_trials(result.curves)
    if len(curves):
        yield Plot(
            "precision-recall", "Precision against recall", _precision_recall(curves, clean_trials(result.events))
        )
    for level, noise, scores in noise_trials(result):
        yield Plot(f"noise-{level}s", f"{level.capitalize()}s right in noise ({Path(noise).name})", _noise(scores))
    for level, scores in component_trials(result):
        yield Plot(f"components-{level}s", f"{level.capitalize()}s right by size of GMM", _components(scores))
    if result.tonal:
        yield Plot("tonal-roc", "Bird frames found against noise frames accepted", _roc(result.tonal["frame_roc"]))
        yield Plot("tonal-rejection", "Tonal points lost in noise", _rejection(result.tonal["tonal_rejection"]))
        yield Plot("tonal-share", "How much of each class is tonal", _share(result.tonal["tonal_share"]))


def earlier_plots(folder: PathLike) -> list[Path]:
    """The files that `save_plots` might replace."""
    kinds = ("confusion-", "precision-", "noise-", "components-", "tonal-")
    return sorted(path for path in Path(folder).glob("*.png") if path.name.startswith(kinds))


def save_plots(result: Evaluation, folder: PathLike, *, overwrite: bool = False) -> list[Path]:
    """One PNG for each figure."""
    files = {Path(folder) / (re.sub(r"[^\w-]+", "-", plot.name) + ".png"): plot for plot in plots(result)}
    for path in files:
        check_writable(path, overwrite=overwrite)
    for path, plot in files.items():
        plot.drawn.suptitle(plot.title, color=INK, parse_math=False)
        save_figure(plot.drawn, path)
    return list(files)


def _short(label: str, most: int = 28) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in label)
    return text if len(text) <= most else text[: most - 1] + "…"


def _share_axis(axes: Axes, name: str) -> None:
    axes.set(ylim=(0, 1.03), ylabel=name)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")


def _confusion(counts: pd.DataFrame, level: str) -> Figure:
    shares = counts.to_numpy() / counts.to_numpy().sum(axis=1, keepdims=True)
    named = len(counts.columns) <= MOST_NAMED_CLASSES
    side_in = min(0.36 * len(counts.columns), 10) + 1.6 + 0.07 * max(len(_short(name)) for name in counts.columns)
    with figure(side_in + 1.2, side_in) as drawn:
        axes = drawn.subplots()
        image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
        drawn.colorbar(image, shrink=0.6, format=PercentFormatter(1), label=f"Share of the class's {level}s")
        axes.set(xlabel="Named", ylabel="True")
        if named:
            size = 9 if len(counts) <= 30 else 7
            turn = 90 if max(map(len, counts.columns)) > 3 else 0
            axes.set_xticks(range(counts.shape[1]), map(_short, counts.columns), rotation=turn, size=size)
            axes.set_yticks(range(len(counts)), map(_short, counts.index), size=size)
            for row, column in np.argwhere(shares > 0):
                colour = "white" if shares[row, column] > 0.55 else INK
                axes.text(
                    column, row, str(counts.iat[row, column]), ha="center", va="center", color=colour, size=size - 2
                )
    return drawn


def _precision_recall(curves: pd.DataFrame, events: pd.DataFrame) -> Figure:
    """A panel for all classes and one for each of the commonest; a dot marks the model's own threshold."""
    sizes = events[(events["scope"] == CLASS) & (events["true"] > 0)].groupby("label")["true"].max()
    panels = [(POOLED, ""), *((CLASS, label) for label in sorted(sizes.nlargest(MOST_PANELS - 1).index))]
    colours = dict(zip(events["recipe"].unique(), cycle(PALETTE)))
    across = min(len(panels), 6)
    down = math.ceil(len(panels) / across)
    with figure(1.85 * across + 0.7, 1.7 * down + 1) as drawn:
        for number, (scope, label) in enumerate(panels):
            axes = drawn.add_subplot(down, across, number + 1, xlim=(0, 1.03), xticks=(0, 0.5, 1), yticks=(0, 0.5, 1))
            axes.set_title(_short(label, 22) or "All classes", size=9)
            _share_axis(axes, "Precision" if number % across == 0 else "")
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.tick_params(labelsize=8, labelleft=number % across == 0)
            axes.set_xlabel("Recall" if number + across >= len(panels) else "")
            line, dot = (table[(table["scope"] == scope) & (table["label"] == label)] for table in (curves, events))
            for recipe, colour in colours.items():
                name = recipe if number == 0 else None
                axes.plot("recall", "precision", data=line[line["recipe"] == recipe], color=colour, label=name)
                own = dot[dot["recipe"] == recipe]
                axes.plot(own["recall"], own["precision"], "o", color=colour, markersize=4)
        handles = drawn.axes[0].get_legend_handles_labels()
        drawn.legend(*handles, loc="outside lower center", ncols=across, title="Dots mark the model's own threshold")
    return drawn


def _with_interval(
    axes: Axes, across: "pd.Series[float]", scores: pd.DataFrame, line: str, colour: str, name: str
) -> None:
    axes.plot(across, scores["accuracy"], line, color=colour, label=name)
    axes.vlines(across, scores["low"], scores["high"], color=colour, alpha=0.35)


def _noise(scores: pd.DataFrame) -> Figure:
    levels = np.sort(scores["snr_db"].dropna().unique())
    clean_at = levels[-1] + (np.diff(levels).mean() if len(levels) > 1 else 10)
    with figure(8.5, 4.2) as drawn:
        axes = drawn.subplots()
        for colour, (recipe, own) in zip(cycle(PALETTE), scores.groupby("recipe", sort=False)):
            for training, rows in own.sort_values("snr_db").groupby("training", sort=False):
                across = rows["snr_db"].fillna(clean_at)
                _with_interval(axes, across, rows, _LINES[str(training)], colour, f"{recipe}, {training}")
        axes.set_xticks([*levels, clean_at], [*map(snr_name, levels), "clean"])
        axes.set_xlabel("Signal-to-noise ratio of the test")
        _share_axis(axes, "Right, with 95% interval")
        drawn.legend(loc="outside right center")
    return drawn


def _components(scores: pd.DataFrame) -> Figure:
    with figure(7, 3.8) as drawn:
        axes = drawn.subplots()
        for colour, (recipe, rows) in zip(cycle(PALETTE), scores.groupby("recipe", sort=False)):
            _with_interval(axes, rows["components"].astype(float), rows, "o-", colour, str(recipe))
        sizes = sorted(scores["components"].unique())
        axes.set(xscale="log", xlabel="Components per class")
        axes.set_xticks(sizes, map(str, sizes))
        axes.xaxis.set_minor_locator(NullLocator())
        _share_axis(axes, "Right, with 95% interval")
        drawn.legend(loc="outside right center")
    return drawn


def _roc(roc: pd.DataFrame) -> Figure:
    with figure(11, 3.8) as drawn:
        panels = drawn.subplots(1, roc["frame"].nunique(), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (frame, own) in zip(panels, roc.groupby("frame"), strict=True):
            for _, rows in own.groupby("snr_db", dropna=False):
                axes.plot(rows["false_acceptance"], rows["detected"], ".-", label=snr_name(rows["snr_db"].iloc[0]))
            axes.set_xscale("symlog", linthresh=1e-3)
            axes.set(title=f"Frames of {frame} samples", xlabel="Noise frames accepted", xlim=(0, 1))
            axes.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
            _share_axis(axes, "Bird frames found" if axes is panels[0] else "")
        drawn.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return drawn


def _rejection(rejection: pd.DataFrame) -> Figure:
    with figure(6, 3.6) as drawn:
        axes = drawn.subplots()
        axes.plot(rejection["local_snr_db"], rejection["rejected"], "o-")
        axes.set_xlabel("Local signal-to-noise ratio, dB")
        _share_axis(axes, "Tonal points lost")
    return drawn


def _share(shares: pd.DataFrame) -> Figure:
    shown = shares.nlargest(MOST_NAMED_CLASSES, "frames").sort_values("tonal_share")
    with figure(7, 1.3 + 0.22 * len(shown)) as drawn:
        axes = drawn.subplots()
        axes.barh(range(len(shown)), shown["tonal_share"], tick_label=list(map(_short, shown["label"])))
        axes.set(xlim=(0, 1), xlabel="Frames that are tonal", ylim=(-0.7, len(shown) - 0.3))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return drawn
