"""Drawing one panel of an evaluation's figures. Each function takes its axes last."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullLocator, PercentFormatter

from dunnock.evaluation.trials import MATCHED, MISMATCHED, STANDARD
from dunnock.taxa.labels import common_name
from dunnock.view.colours import INK, MUTED
from dunnock.view.evaluation.rows import printable, recipe_name
from dunnock.view.evaluation.tables import snr_name

_TRAINED = {STANDARD: "Trained clean", MATCHED: "Trained in this noise", MISMATCHED: "Trained in white noise"}


def short_name(label: str, most: int = 26) -> str:
    text = printable(common_name(label))
    return text if len(text) <= most else text[: most - 1] + "…"


def confusion(counts: pd.DataFrame, axes: Axes) -> None:
    shares = counts.to_numpy() / counts.to_numpy().sum(axis=1, keepdims=True)
    axes.pcolormesh(np.arange(shares.shape[1]), np.arange(len(shares)), shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="Named as", ylabel="True class", xlim=(-0.5, shares.shape[1] - 0.5), ylim=(len(shares) - 0.5, -0.5))
    turn = 90 if max(map(len, counts.columns)) > 2 else 0
    axes.set_xticks(range(counts.shape[1]), map(short_name, counts.columns), rotation=turn, size=9)
    axes.set_yticks(range(len(counts)), map(short_name, counts.index), size=9)
    for row, column in np.argwhere(shares > 0):
        colour = "white" if shares[row, column] > 0.55 else INK
        axes.text(column, row, str(counts.iat[row, column]), ha="center", va="center", color=colour, size=8.5)


def tree(nodes: pd.DataFrame, axes: Axes) -> None:
    """Draw a dendrogram. `nodes` has the classes first and the root last, so each node comes after its children."""
    count, distance = (len(nodes) + 1) // 2, nodes["distance"].to_numpy()
    children = nodes.reset_index(drop=True).groupby("parent").indices
    below = [[node] for node in range(count)]
    for node in range(count, len(nodes)):
        below.append([leaf for child in children[node] for leaf in below[child]])
    place = np.r_[np.argsort(below[-1]), np.zeros(count - 1)]
    for node in range(count, len(nodes)):
        first, second = children[node]
        place[node] = (place[first] + place[second]) / 2
        across, down = np.array([[first, node, node, second], [first, first, second, second]])
        axes.plot(distance[across], place[down], color=MUTED, linewidth=1.2)
    axes.set_yticks(place[:count], map(short_name, nodes["label"].iloc[:count]), size=9, color=INK)
    axes.set(xticks=[], xlim=(0, 1.02 * distance.max() or 1), ylim=(count - 0.5, -0.5), frame_on=False)


def precision_recall(label: str, line: pd.DataFrame, dot: pd.DataFrame, colours: Mapping[str, str], axes: Axes) -> None:
    axes.set_title(short_name(label, 19), size=9, loc="right")
    axes.set(xlim=(0, 1.03), ylim=(0, 1.03), xticks=(0, 0.5, 1), yticks=(0, 0.5, 1))
    axes.set_xlabel("Recall", size=9, labelpad=1)
    axes.set_ylabel("Precision", size=9, labelpad=1)
    axes.tick_params(labelsize=8.5)
    axes.grid(axis="y")
    for recipe, colour in colours.items():
        own_line, own_dot = (table[table["recipe"] == recipe] for table in (line, dot))
        axes.plot(own_line["recall"], own_line["precision"], color=colour, label=recipe_name(recipe))
        axes.plot(own_dot["recall"], own_dot["precision"], "o", color=colour, markersize=4)


def by_threshold(curves: pd.DataFrame, measure: str, colours: Mapping[str, str], axes: Axes) -> None:
    for recipe, rows in curves.groupby("recipe", sort=False):
        axes.step(rows["threshold"], rows[measure], where="post", color=colours[str(recipe)], label=recipe_name(recipe))
    axes.set(xlim=(0, 1), xlabel="Threshold")
    _share_axis(axes, measure.capitalize())


def noise(scores: pd.DataFrame, colours: Mapping[str, str], axes: Axes) -> None:
    """Draw accuracy against the signal-to-noise ratio, for one way of training."""
    levels = np.sort(scores["snr_db"].dropna().unique())
    clean_at = levels[-1] + (np.diff(levels).mean() if len(levels) > 1 else 10)
    _with_intervals(scores.assign(across=scores["snr_db"].fillna(clean_at)), colours, axes)
    axes.set_xticks([*levels, clean_at], [*(f"{level:g}" for level in levels), "clean"])
    axes.set(xlabel="Signal-to-noise ratio of the test, dB", title=_TRAINED[scores["training"].iloc[0]])


def components(scores: pd.DataFrame, colours: Mapping[str, str], axes: Axes) -> None:
    _with_intervals(scores.assign(across=scores["components"].astype(float)), colours, axes)
    sizes = sorted(scores["components"].unique())
    axes.set(xscale="log", xlabel="Components per class")
    axes.set_xticks(sizes, map(str, sizes))
    axes.xaxis.set_minor_locator(NullLocator())


def frame_roc(roc: pd.DataFrame, axes: Axes) -> None:
    """Draw bird frames found against noise frames accepted, for one length of frame."""
    for _, rows in roc.groupby("snr_db", dropna=False):
        axes.plot(rows["false_acceptance"], rows["detected"], ".-", label=snr_name(rows["snr_db"].iloc[0]))
    axes.set_xscale("symlog", linthresh=1e-3)
    axes.set(title=f"Frames of {roc['frame'].iloc[0]} samples", xlabel="Noise frames accepted", xlim=(0, 1))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    _share_axis(axes, "Bird frames found")


def rejection(lost: pd.DataFrame, axes: Axes) -> None:
    axes.plot(lost["local_snr_db"].to_numpy(), lost["rejected"].to_numpy(), "o-")
    axes.set_xlabel("Local signal-to-noise ratio, dB")
    _share_axis(axes, "Tonal points lost")


def tonal_share(shares: pd.DataFrame, axes: Axes) -> None:
    axes.barh(range(len(shares)), shares["tonal_share"], tick_label=list(map(short_name, shares["label"])))
    axes.set(xlim=(0, 1), xticks=(0, 0.5, 1), xlabel="Tonal frames", ylim=(-0.7, len(shares) - 0.3))
    axes.tick_params(labelsize=9)
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _with_intervals(scores: pd.DataFrame, colours: Mapping[str, str], axes: Axes) -> None:
    """Draw each recipe's accuracy as a line, with its interval as a faint band behind all the lines."""
    for recipe, rows in scores.sort_values("across").groupby("recipe", sort=False):
        colour = colours[str(recipe)]
        axes.fill_between(rows["across"], rows["low"], rows["high"], color=colour, alpha=0.12, linewidth=0)
        axes.plot(rows["across"], rows["accuracy"], "o-", color=colour, markersize=4, label=recipe_name(recipe))
    _share_axis(axes, "Right")


def _share_axis(axes: Axes, name: str) -> None:
    axes.set(ylim=(0, 1.03), ylabel=name, axisbelow=True)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
