"""Spectrograms with axes, boxes and labels."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from dunnock.arrays import BOX_COLUMNS
from dunnock.labels.events import is_target
from dunnock.taxa.labels import common_name, scientific_name
from dunnock.view.colours import MUTED, PALETTE
from dunnock.view.plots.pixels import Pixels
from dunnock.view.spectrogram import darkness
from dunnock.view.style import figure

WIDTH_IN = 13.0
_LETTERS_ACROSS = 175
_LEGEND_ENTRIES = 30
_IMAGE: dict[str, Any] = {"origin": "lower", "aspect": "auto", "interpolation": "none", "vmin": 0, "vmax": 1}


class Panel(NamedTuple):
    """A spectrogram and the events to box on it, which may lack `label`."""

    title: str
    images: Pixels
    events: pd.DataFrame

    def shown(self) -> pd.DataFrame:
        events = self.events
        return events[(events["end_s"] >= self.images.start_s) & (events["start_s"] <= self.images.end_s)]


def spectrogram_figure(panels: Sequence[Panel]) -> Figure:
    """Draw panels of the same times and frequencies, each above its tonal maps if it has any."""
    span_s, top_khz = (panels[0].images.start_s, panels[0].images.end_s), panels[0].images.top_hz / 1000
    colours = _label_colours(str(label) for panel in panels for label in panel.shown().get("label", ()))
    rows_each = 1 if panels[0].images.tonal is None else 3
    with figure(WIDTH_IN, 1.8 + 2.4 * rows_each * len(panels)) as drawn:
        axes = drawn.subplots(rows_each * len(panels), 1, sharex=True, sharey=True, squeeze=False)[:, 0]
        for panel, own in zip(panels, axes.reshape(-1, rows_each), strict=True):
            own[0].imshow(darkness(panel.images.power), cmap="gray_r", extent=(*span_s, 0, top_khz), **_IMAGE)
            own[0].set_title(panel.title)
            _draw_boxes(own[0], panel.shown(), panel.images, colours)
            if panel.images.tonal is not None:
                distance, mask, bin_hz = panel.images.tonal
                extent = (*span_s, -0.5 * bin_hz / 1000, (len(mask) - 0.5) * bin_hz / 1000)
                scale = own[1].imshow(distance, cmap="cividis_r", extent=extent, **_IMAGE)
                drawn.colorbar(scale, ax=own[1], pad=0.01, label="Sine-distance")
                own[1].set_title("Sine-distance: 0 is a pure tone")
                own[2].imshow(mask, cmap="gray_r", extent=extent, **_IMAGE)
                own[2].set_title("Tonal mask")
        for each in axes:
            each.set(xlim=span_s, ylim=(0, top_khz), ylabel="Frequency (kHz)")
        axes[-1].set_xlabel("Time (s)")
        axes[-1].ticklabel_format(axis="x", style="plain", useOffset=False)
        if entries := list(colours)[:_LEGEND_ENTRIES]:
            handles = [Patch(facecolor="none", edgecolor=colours[label], linewidth=1.5) for label in entries]
            names = [_both_names(label) for label in entries]
            columns = max(1, _LETTERS_ACROSS // (max(map(len, names)) + 12))
            drawn.legend(handles, names, loc="outside lower left", ncols=columns, fontsize=9)
    return drawn


def _label_colours(labels: Iterable[str]) -> dict[str, str]:
    """Give the labels their colours in alphabetical order, and grey to negatives and `unknown`."""
    names, colours = pd.Series(sorted(set(labels)), dtype=str), cycle(PALETTE)
    return {name: next(colours) if target else MUTED for name, target in zip(names, is_target(names), strict=True)}


def _both_names(label: str) -> str:
    return f"{common_name(label)} ({scientific_name(label)})" if scientific_name(label) else common_name(label)


def _draw_boxes(axes: Axes, events: pd.DataFrame, images: Pixels, colours: Mapping[str, str]) -> None:
    events = events.fillna({"low_hz": 0.01 * images.top_hz, "high_hz": 0.93 * images.top_hz}).sort_values("start_s")
    boxes = events[BOX_COLUMNS].to_numpy(np.float64) / [1, 1, 1000, 1000]
    labels = [str(label) for label in events.get("label", ())]
    corners = list(boxes[:, [[0, 2], [1, 2], [1, 3], [0, 3]]])
    edges = [colours[label] for label in labels] or PALETTE[0]
    axes.add_collection(PolyCollection(corners, facecolors="none", edgecolors=edges, linewidths=1.2), autolim=False)

    # A name goes above its boxes where there is room. A long name is written only once in a run of its boxes.
    top_khz, letter_s = images.top_hz / 1000, (images.end_s - images.start_s) / _LETTERS_ACROSS
    free_s, last, names = images.start_s, "", np.array(labels)
    for start_s, label in zip(boxes[:, 0], labels, strict=False):
        name = common_name(label)
        end_s = start_s + len(name) * letter_s
        if free_s <= start_s and end_s < images.end_s and (len(label) <= 3 or label != last):
            beneath = (boxes[:, 0] < end_s) & (boxes[:, 1] >= start_s) & (names == label)
            above = min(boxes[beneath, 3].max() + 0.015 * top_khz, 0.945 * top_khz)
            backing = {"facecolor": "white", "alpha": 0.8, "pad": 0.8, "linewidth": 0}
            axes.text(start_s, above, name, color=colours[label], size=8, weight="bold", va="bottom", bbox=backing)
            free_s, last = end_s, label
