"""A report's activity charts as files: for each species a picture, and a table of its numbers."""

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dunnock.files import check_writable
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.progress import track
from dunnock.survey.summary.file_names import file_names
from dunnock.taxa.labels import common_name
from dunnock.view.colours import MUTED, PALETTE, RULE
from dunnock.view.reports.activity import Activity, Chart
from dunnock.view.style import figure, save_figure

MOST_SITES_DRAWN = 24
_SUN_COLOUR = "#e69f00"


def save_charts(activity: Activity, labels: Sequence[str], folder: Path, *, overwrite: bool) -> None:
    """Write LABEL.png and LABEL.csv for each species that has a song with a clock time."""
    pooled = {label: charts for label in labels if (charts := activity.song_charts(label))}
    names = dict(zip(pooled, file_names(pooled), strict=True))
    for name in names.values():
        for suffix in ("png", "csv"):
            check_writable(folder / f"{name}.{suffix}", overwrite=overwrite)
    for label, name in track(names.items(), "Drawing charts", total=len(names)):
        by_site = activity.site_charts(label)
        write_csv(_numbers({"": pooled[label]} | by_site), folder / f"{name}.csv")
        rows = [("All sites where found", pooled[label])] if len(by_site) > 1 else []
        _draw(label, [*rows, *islice(by_site.items(), MOST_SITES_DRAWN)], folder / f"{name}.png")


def _numbers(charts_of_site: Mapping[str, list[Chart]]) -> pd.DataFrame:
    """Give a row for each bar. `site` is empty for all sites together."""
    tables = [
        pd.DataFrame({"site": site, "by": chart.axis.key, "period": chart.axis.names}).assign(
            songs=chart.songs.astype(int),
            effort_s=chart.effort_s,
            songs_per_hour=np.where(chart.effort_s > 0, chart.values, np.nan),
            **{mark.name.lower(): mark.times for mark in chart.sun},
        )
        for site, charts in charts_of_site.items()
        for chart in charts
    ]
    table = pd.concat(tables, ignore_index=True)
    return table.assign(period=table["period"].str.replace("\xa0", " "))


def _draw(label: str, rows: list[tuple[str, list[Chart]]], path: Path) -> None:
    across = max(len(charts) for _, charts in rows)
    with figure(max(4.8 * across, 6.5), 0.8 + 1.8 * len(rows)) as drawn:
        drawn.suptitle(common_name(label), weight="bold")
        key = "Hatched: no sound. Pale: very little sound." + " Amber: sunrise and sunset." * bool(rows[0][1][0].sun)
        drawn.supxlabel(key, size=9, color=MUTED)
        for (site, charts), panels in zip(rows, drawn.subplots(len(rows), across, squeeze=False), strict=True):
            for chart, axes in zip(charts, panels, strict=False):
                _bars(chart, axes)
                axes.set_title(f"{site}, {chart.axis.title}", size=10)
    save_figure(drawn, path)


def _bars(chart: Chart, axes: Axes) -> None:
    width = 100 / len(chart.values)
    lefts = width * np.arange(len(chart.values))
    edges = np.append(lefts, 100)
    axes.stairs(
        chart.top * (chart.effort_s == 0), edges, fill=True, facecolor="none", edgecolor=RULE, hatch="///", lw=0
    )
    for mark in chart.sun:
        axes.axvspan(mark.first, mark.last, color=_SUN_COLOUR, alpha=0.6, linewidth=1.5, zorder=3)
    for is_shown, alpha in ((chart.solid, 1.0), (~chart.solid, 0.35)):
        shown = is_shown & (chart.values > 0)
        axes.bar(lefts[shown] + width / 2, chart.values[shown], 0.8 * width, color=PALETTE[0], alpha=alpha)
    axes.set(xlim=(0, 100), ylim=(0, chart.top), ylabel="Songs per hour\nof sound")
    axes.set_xticks([tick.percent for tick in chart.axis.ticks], [tick.text for tick in chart.axis.ticks])
