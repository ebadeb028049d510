"""Songs by site, day and hour with the effort behind them, and the detection history for occupancy models."""

import logging
import os
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from dunnock.files import PathLike
from dunnock.labels.decisions import match_decisions, read_decisions
from dunnock.labels.events import EVENT_COLUMNS, is_target
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.model.joining import SONG_GAP_S, SongJoining
from dunnock.survey.clock import Clock
from dunnock.survey.folder import Survey
from dunnock.survey.journal import open_journal
from dunnock.survey.layout import BATCH_ROWS, SUMMARIES
from dunnock.survey.outputs import Outputs

log = logging.getLogger(__name__)

NOT_RECORDED, NOT_DETECTED, UNVERIFIED, CONFIRMED = ("not recorded", "not detected", "unverified", "confirmed")
# A longer pause at every site is between seasons, or follows a recorder whose clock was reset to 1970.
_LONGEST_PAUSE_DAYS = 60
# As `Model.check_rate` words it in files.csv.
_TOO_LOW = r"too low to hear ([^;]*)"
_HOUR = ["site", "date", "hour", "timezone"]
_COUNTS = ["songs", "confirmed"]


class Summary:
    """Counts of songs after review. Every table has a row for each of the model's classes, zeros included.

    `confirmed` counts the syllables that a reviewer accepted, relabelled or drew.
    """

    def __init__(self, survey: Survey, *, gap_s: float = SONG_GAP_S) -> None:
        self._folder, self._classes = survey.folder, survey.classes
        self._files = survey.files[survey.files["status"] != "failed"].reset_index(drop=True)
        self._sites = sorted(set(survey.files["site"]))
        self._clock = Clock(self._files)
        self._pieces = self._clock.effort()
        self._index = pd.Index(self._files["file"])
        self.untimed = int((self._files["time"] == "").sum())
        """How many recordings have no clock time, and so count in `sites` alone."""
        counts = pd.concat(self._count(batch, gap_s) for batch in self._reviewed(survey))
        self._counts = counts.groupby([*_HOUR, "label"], as_index=False)[_COUNTS].sum()
        self._classes = self._classes or sorted(set(self._counts["label"]))

    def sites(self) -> pd.DataFrame:
        """`site,label,songs,confirmed,effort_s`, over all recordings."""
        effort = self._files.groupby("site")["duration_s"].sum().reindex(self._sites, fill_value=0.0)
        return self._with_counts(effort.rename("effort_s").reset_index(), self._counts, self._deaf)

    def daily(self) -> pd.DataFrame:
        """`site,date,timezone,label,songs,confirmed,effort_s`, for each day with some effort."""
        days = self._effort.groupby(["site", "date", "timezone"], as_index=False)[["effort_s"]].sum()
        return self._with_counts(days, self._counts, self._deaf_hours)

    def hourly(self) -> pd.DataFrame:
        """The same with `hour`, 0 to 23, for each hour with some effort."""
        return pd.concat(self.hourly_batches(), ignore_index=True)

    def hourly_batches(self) -> Iterator[pd.DataFrame]:
        step = max(1, 10 * BATCH_ROWS // max(len(self._classes), 1))
        for first in range(0, max(len(self._effort), 1), step):
            hours = self._effort[first : first + step]
            nearby = (table[table["site"].isin(hours["site"].unique())] for table in (self._counts, self._deaf_hours))
            yield self._with_counts(hours, *nearby)

    def history(self) -> pd.DataFrame:
        """`site,date,timezone,label,songs,confirmed,effort_s,state` for every site and day."""
        days = self._effort.groupby(["site", "date"])["effort_s"].sum()
        grid = pd.MultiIndex.from_product([self._sites, _season(self._effort["date"])], names=["site", "date"])
        table = self._with_counts(days.reindex(grid, fill_value=0.0).reset_index(), self._counts, self._deaf_hours)
        zones = self._effort.groupby("site")["timezone"].agg(lambda names: " ".join(sorted(set(names) - {""})))
        table.insert(2, "timezone", zones.reindex(table["site"], fill_value="").to_numpy())
        found = [table["confirmed"] > 0, table["songs"] > 0, table["effort_s"] > 0]
        return table.assign(state=np.select(found, [CONFIRMED, UNVERIFIED, NOT_DETECTED], NOT_RECORDED))

    def save(self) -> None:
        """Write the four tables into the survey's `summary` folder."""
        with open_journal(self._folder) as journal:
            outputs = Outputs(journal)
            outputs.check(SUMMARIES.values())
            write_summary(self, outputs)
        if self.untimed:
            log.warning("Recordings with no clock time count in %s alone: %d", SUMMARIES["sites"], self.untimed)

    @cached_property
    def _effort(self) -> pd.DataFrame:
        return self._pieces.groupby(_HOUR, as_index=False)[["effort_s"]].sum()

    @cached_property
    def _deaf(self) -> pd.DataFrame:
        """`row,site,label,effort_s` where a recording's sample rate is too low for a class, and so is no effort."""
        named = self._files["message"].str.extract(_TOO_LOW, expand=False).dropna()
        lost = {text: [name for name in self._classes if f", {name}, " in f", {text}, "] for text in named.unique()}
        deaf = self._files.loc[named.index].assign(label=named.map(lost)).explode("label")
        deaf = deaf.rename(columns={"duration_s": "effort_s"}).reset_index(names="row").astype({"label": str})
        return deaf[["row", "site", "label", "effort_s"]]

    @cached_property
    def _deaf_hours(self) -> pd.DataFrame:
        return self._pieces.merge(self._deaf[["row", "label"]], on="row")

    def _with_counts(self, effort: pd.DataFrame, counts: pd.DataFrame, deaf: pd.DataFrame) -> pd.DataFrame:
        keys = list(effort.columns.drop("effort_s"))
        counts = counts.groupby([*keys, "label"], as_index=False)[_COUNTS].sum()
        labels = pd.DataFrame({"label": sorted({*self._classes, *counts["label"]})}, dtype=str)
        table = effort.merge(labels, how="cross").merge(counts, how="left", on=[*keys, "label"])
        # Nothing listened for a label that only the reviewer gave, so its absence means nothing.
        table = table[table["label"].isin(self._classes) | table["songs"].notna()].reset_index(drop=True)
        if len(deaf):
            lost_s = deaf.groupby([*keys, "label"])["effort_s"].sum().rename("lost_s")
            table["effort_s"] -= table.join(lost_s, on=[*keys, "label"])["lost_s"].fillna(0)
            table["effort_s"] = table["effort_s"].clip(lower=0)
        table[_COUNTS] = table[_COUNTS].fillna(0).astype(int)
        return table[[*keys, "label", *_COUNTS, "effort_s"]].round({"effort_s": 3})

    def _reviewed(self, survey: Survey) -> Iterator[pd.DataFrame]:
        """The detections in batches, with each reviewed one replaced by what the reviewer says is there."""
        decisions = read_decisions(survey.folder)
        if not decisions["file"].isin(self._index).all():
            # Decisions know a recording by the end of its links, and the tables by the name that it was given.
            names = {os.path.realpath(file): file for file in self._index}
            decisions = decisions.assign(file=decisions["file"].map(names)).dropna(subset="file")
        for batch in survey.detection_batches():
            here = decisions["file"].isin(batch["file"].unique())
            kept = batch.loc[match_decisions(batch, decisions[here]) < 0, EVENT_COLUMNS]
            parts = [kept.assign(confirmed=0), decisions.loc[here, EVENT_COLUMNS].assign(confirmed=1)]
            yield pd.concat([part for part in parts if len(part)] or parts[:1])  # pandas 2 warns of empty ones.
            decisions = decisions[~here]
        yield decisions[EVENT_COLUMNS].assign(confirmed=1)

    def _count(self, syllables: pd.DataFrame, gap_s: float) -> pd.DataFrame:
        syllables = syllables[is_target(syllables["label"].astype(str)) & syllables["file"].isin(self._index)]
        songs = SongJoining(gap_s).join(syllables[["file", "start_s", "end_s", "label"]]).assign(songs=1, confirmed=0)
        events = pd.concat([songs, syllables[syllables["confirmed"] == 1].assign(songs=0)], ignore_index=True)
        hours = self._clock.hours(self._index.get_indexer(pd.Index(events["file"])), events["start_s"].to_numpy(float))
        counted = hours.join(events[["label", *_COUNTS]])
        return counted.groupby([*_HOUR, "label"], as_index=False)[_COUNTS].sum()


def _season(dates: "pd.Series[str]") -> list[str]:
    """The days recorded anywhere, and those between them."""
    days = np.unique(dates.to_numpy(str).astype("datetime64[D]"))
    runs = np.split(days, np.flatnonzero(np.diff(days).astype(int) > _LONGEST_PAUSE_DAYS) + 1)
    return [str(day) for run in runs if len(run) for day in np.arange(run[0], run[-1] + 1)]


def summarize(folder: PathLike, *, gap_s: float = SONG_GAP_S) -> Summary:
    """Count a survey's songs after its review, as in `dunnock.summarize("results").history()`.

    `folder` is one that `analyze` wrote. Syllables of one label that are `gap_s` or less apart are one song.
    """
    return Summary(Survey(folder), gap_s=gap_s)


def write_summary(summary: Summary, outputs: Outputs) -> None:
    tables = {
        "sites": [summary.sites()],
        "daily": [summary.daily()],
        "hourly": summary.hourly_batches(),
        "history": [summary.history()],
    }
    with outputs.drafting():
        for name, batches in tables.items():
            with outputs.draft_text(SUMMARIES[name]) as file:
                for number, batch in enumerate(batches):
                    write_csv(batch, file, header=number == 0)
