"""Songs by site, day and hour, with the effort behind them."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from dunnock.store.layout import BATCH_ROWS
from dunnock.survey.folder import Survey
from dunnock.survey.places.clock import Clock
from dunnock.survey.summary.songs import CONFIRMED, UNVERIFIED, Songs
from dunnock.taxa.kinds import is_species

NOT_RECORDED, NOT_DETECTED = "not recorded", "not detected"
# A longer pause at every site is between seasons, or follows a recorder whose clock was reset to 1970.
_LONGEST_PAUSE_DAYS = 60
_HOUR = ["site", "date", "hour", "timezone"]
_COUNTS = ["songs", "confirmed"]


class Counts:
    """Counts of a survey's `batches` of songs. The tables have a row for each of `classes`, zeros included.

    `confirmed` counts the syllables that a reviewer accepted, relabelled or drew.
    """

    def __init__(self, survey: Survey, batches: Iterable[Songs]) -> None:
        files = survey.files
        self.files = files.assign(effort_s=files["effort_s"].where(files["status"] != "failed", 0.0))
        """The survey's, where one that failed is no effort, however much of it could be read."""
        self.site_names = sorted(set(files["site"]))
        self.untimed = int(((files["time"] == "") & (files["status"] != "failed")).sum())
        """How many recordings have no clock time, and so count in the totals by site alone."""
        self._clock = Clock(self.files)
        self._counts = pd.concat(map(self._count, batches)).groupby([*_HOUR, "label"], as_index=False).sum()
        known = set(survey.joining.song_labels(pd.Series(survey.classes, dtype=str)))
        # A reviewer may give the name of a species that a ready-made model searched for and never found.
        known |= set(self._counts["label"]).intersection(survey.model_classes)
        self.classes = sorted(known or set(self._counts["label"]))
        """What the model searched for."""
        self.targets = [*survey.about.get("species", ()), *survey.about.get("also", ())]
        """The species that the user asked for by name."""
        searches, is_searched = survey.searched(self.classes)
        number, column = np.nonzero(~is_searched & np.isin(self.classes, survey.model_classes))
        self._unsearched = pd.DataFrame({"search": number, "label": pd.array(self.classes, dtype=str)[column]})
        search = searches.to_numpy()
        self._recordings = self.files[["site", "effort_s"]].assign(search=search)
        pieces = self._clock.effort()
        pieces = pieces.assign(search=search[pieces["row"]])[self.files["effort_s"].to_numpy()[pieces["row"]] > 0]
        self._hours = pieces.groupby([*_HOUR, "search"], as_index=False)[["effort_s"]].sum()

    def species(self) -> pd.DataFrame:
        """The rows of `sites` that have songs or are of `targets`, with `confirmed_songs,state,days,first_date,last_date`."""
        counts = self._counts[self._counts["label"].map(is_species).astype(bool)]
        found = counts.groupby(["site", "label"])
        dated = counts[counts["date"] != ""].drop_duplicates(["site", "label", "date"]).sort_values("date")
        dates = dated.groupby(["site", "label"])["date"].agg(days="size", first_date="first", last_date="last")
        table = self.sites().merge(found["confirmed_songs"].sum().reset_index(), how="left")
        table = table[table["confirmed_songs"].notna() | table["label"].isin(self.targets)]
        table = table.fillna({"confirmed_songs": 0}).astype({"confirmed_songs": int})
        table = table.assign(state=states(table)).merge(dates.reset_index(), how="left")
        table = table.fillna({"days": 0, "first_date": "", "last_date": ""}).astype({"days": int})
        return table.sort_values(["site", "songs"], ascending=[True, False], kind="stable").reset_index(drop=True)

    def sites(self) -> pd.DataFrame:
        """`site,label,songs,confirmed,effort_s`, over all recordings."""
        effort = self.files.groupby("site")["effort_s"].sum().reindex(self.site_names)
        return self._with_counts(effort.reset_index(), self._counts, self._recordings)

    def by(self, *keys: str) -> pd.DataFrame:
        """`label,songs,confirmed,effort_s` by any of `site`, `date`, `hour` and `timezone`, where there is effort."""
        effort = self.effort.groupby(list(keys), as_index=False)[["effort_s"]].sum()
        return self._with_counts(effort, self._counts[self._counts["date"] != ""], self._hours)

    def where_found(self, key: str) -> pd.DataFrame:
        """`by("site", key)` with only the sites at which each label has a song."""
        effort = self.effort.groupby(["site", key], as_index=False)[["effort_s"]].sum()
        counts = self._counts[self._counts["date"] != ""]
        return self._fill(effort.merge(counts[["site", "label"]].drop_duplicates()), counts, self._hours)

    def daily(self) -> pd.DataFrame:
        """`site,date,timezone,label,songs,confirmed,effort_s`, for each day with some effort."""
        return self.by("site", "date", "timezone")

    def hourly(self) -> pd.DataFrame:
        """The same with `hour`, 0 to 23, for each hour with some effort."""
        return pd.concat(self.hourly_batches(), ignore_index=True)

    def hourly_batches(self) -> Iterator[pd.DataFrame]:
        step = max(1, BATCH_ROWS // max(len(self.classes), 1))
        for first in range(0, max(len(self.effort), 1), step):
            hours = self.effort[first : first + step]
            yield self._with_counts(hours, *(table.merge(hours[_HOUR]) for table in (self._counts, self._hours)))

    def history(self) -> pd.DataFrame:
        """`site,date,timezone,label,songs,confirmed,effort_s,state` for every site and day."""
        days = self.effort.groupby(["site", "date"])["effort_s"].sum()
        grid = pd.MultiIndex.from_product([self.site_names, self.occasions(1).index], names=["site", "date"])
        table = self._with_counts(days.reindex(grid, fill_value=0.0).reset_index(), self._counts, self._hours)
        zones = self.effort.groupby("site")["timezone"].agg(lambda names: " ".join(sorted(set(names) - {""})))
        table.insert(2, "timezone", zones.reindex(table["site"], fill_value="").to_numpy())
        return table.assign(state=states(table))

    def occasions(self, days: int) -> "pd.Series[str]":
        """For each date of the season, the first date of its occasion. Each season starts a new one."""
        recorded = np.unique(self.effort["date"].to_numpy(str).astype("datetime64[D]"))
        pauses = np.flatnonzero(np.diff(recorded).astype(int) > max(_LONGEST_PAUSE_DAYS, days))
        seasons = [
            np.arange(run[0], run[-1] + np.timedelta64(1, "D")) for run in np.split(recorded, pauses + 1) if len(run)
        ]
        firsts = {str(day): str(season[place - place % days]) for season in seasons for place, day in enumerate(season)}
        return pd.Series(firsts, pd.Index(list(firsts), dtype=str), dtype=str)

    @cached_property
    def effort(self) -> pd.DataFrame:
        """`site,date,hour,timezone,effort_s` of the recordings that have a clock time."""
        return self._hours.groupby(_HOUR, as_index=False)[["effort_s"]].sum()

    def _with_counts(self, effort: pd.DataFrame, counts: pd.DataFrame, recorded: pd.DataFrame) -> pd.DataFrame:
        labels = pd.DataFrame({"label": sorted({*self.classes, *counts["label"]})}, dtype=str)
        return self._fill(effort.merge(labels, how="cross"), counts, recorded)

    def _fill(self, effort: pd.DataFrame, counts: pd.DataFrame, recorded: pd.DataFrame) -> pd.DataFrame:
        """Give rows of `label`, `effort_s` and some keys their counts. Sound that was not searched is no effort."""
        keys = list(effort.columns.drop(["label", "effort_s"]))
        counts = counts.groupby([*keys, "label"], as_index=False)[_COUNTS].sum()
        table = effort.merge(counts, how="left", on=[*keys, "label"])
        # Nothing listened for a label that only the reviewer gave, so its absence means nothing.
        table = table[table["label"].isin(self.classes) | table["songs"].notna()].reset_index(drop=True)
        if len(self._unsearched):
            lost = recorded.groupby([*keys, "search"], as_index=False)[["effort_s"]].sum().merge(self._unsearched)
            lost_s = lost.groupby([*keys, "label"])["effort_s"].sum().rename("lost_s")
            table["effort_s"] -= table.join(lost_s, on=[*keys, "label"])["lost_s"].fillna(0)
            table["effort_s"] = table["effort_s"].clip(lower=0)
        table[_COUNTS] = table[_COUNTS].fillna(0).astype(int)
        return table[[*keys, "label", *_COUNTS, "effort_s"]].round({"effort_s": 3})

    def _count(self, batch: Songs) -> pd.DataFrame:
        """A song, with all its syllables, counts in the hour in which it starts."""
        songs = batch.table
        hours = self._clock.hours(songs["row"].to_numpy(), songs["start_s"].to_numpy(float))
        counted = hours.join(songs[["label", "confirmed"]]).assign(
            songs=1, confirmed_songs=songs["confirmed"].clip(0, 1)
        )
        return counted.groupby([*_HOUR, "label"], as_index=False).sum()


def states(counts: pd.DataFrame) -> "pd.Series[str]":
    """The state of each row of `songs,confirmed,effort_s`."""
    found = [counts["confirmed"] > 0, counts["songs"] > 0, counts["effort_s"] > 0]
    return pd.Series(np.select(found, [CONFIRMED, UNVERIFIED, NOT_DETECTED], NOT_RECORDED), counts.index, dtype=str)
