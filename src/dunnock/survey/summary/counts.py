"""Songs by site, day and hour, with the effort behind them."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from dunnock.errors import UsageError
from dunnock.store.layout import BATCH_ROWS
from dunnock.survey.folder import Survey
from dunnock.survey.places.clock import Clock
from dunnock.survey.summary.evidence import grades, states
from dunnock.survey.summary.positions import placed_files
from dunnock.survey.summary.songs import CONFIRMED, REJECTED, RENAMED, UNEXPECTED, UNVERIFIED, Songs
from dunnock.taxa.kinds import is_species

# A longer pause at every site is between seasons, or follows a recorder whose clock was reset to 1970.
_LONGEST_PAUSE_DAYS = 60
_HOUR = ["site", "date", "hour", "timezone"]
_COUNTS = ["songs", "confirmed"]
_SPECIES_COLUMNS = [
    *("site", "label", *_COUNTS, "effort_s", "confirmed_songs", "state", "days", "first_date", "last_date"),
    *("grade", "best_score", "wrong"),
]
_TALLIES = {
    **dict.fromkeys(["wrong", "renamed", "unexpected"], "sum"),
    **dict.fromkeys(["best_record_score", "best_wrong_score", "best_unexpected_score"], "max"),
}


class Counts:
    """Counts of a survey's `batches` of songs. The tables have a row for each of `classes`, zeros included.

    A song counts in the hour in which it starts, and `confirmed` counts those that a reviewer accepted, relabelled or
    drew. With `nights`, a date runs from its noon to the next, and only songs and sound from sunset to sunrise count.
    """

    def __init__(self, survey: Survey, batches: Iterable[Songs], *, nights: bool = False) -> None:
        self.survey, self.nights, files = survey, nights, placed_files(survey, roughly=True)
        self.files = files.assign(effort_s=files["effort_s"].where(files["status"] != "failed", 0.0))
        """The survey's, with the `effort_s` that counts: none for one that failed, however much could be read."""
        self.site_names = sorted(set(files["site"]))
        self.untimed = int(((files["time"] == "") & (files["status"] != "failed")).sum())
        """How many recordings have no clock time, and so count in the totals by site alone, and in no night."""
        if nights and not (files["time"] != "").any():
            raise UsageError("nights need clock times, and no recording of this survey has one")
        self._clock = Clock(self.files, nights=nights)
        pieces = self._clock.effort()
        pieces = pieces[self.files["effort_s"].to_numpy()[pieces["row"]] > 0]
        if nights:
            self.files["effort_s"] = np.bincount(pieces["row"], pieces["effort_s"], len(files)).astype(float)
        self.left_out = 0
        """How many songs do not count, as they are not known to be at night."""
        hours, tallies = zip(*map(self._count, batches), strict=True)
        self._counts = pd.concat(hours).groupby([*_HOUR, "label"], as_index=False).sum()
        self._tallies = pd.concat(tallies).groupby(["site", "label"], as_index=False).agg(_TALLIES)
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
        pieces = pieces.assign(search=search[pieces["row"]])
        self._hours = pieces.groupby([*_HOUR, "search"], as_index=False)[["effort_s"]].sum()

    def species(self, *, confirmed: bool = False) -> pd.DataFrame:
        """Give the rows of `evidence` that have songs or are of `targets`. With `confirmed`, count only such songs."""
        table = self.evidence()
        if confirmed:
            table = table[table["confirmed"] > 0].drop(columns=["days", "first_date", "last_date"])
            table = table.assign(songs=table["confirmed"]).merge(self._dates("confirmed"), how="left")
        table = table[(table["songs"] > 0) | table["label"].isin(self.targets)]
        table = table.fillna({"days": 0, "first_date": "", "last_date": ""}).astype({"days": int})
        table = table.assign(confirmed_songs=table["confirmed"], state=states(table))[_SPECIES_COLUMNS]
        return table.sort_values(["site", "songs"], ascending=[True, False], kind="stable").reset_index(drop=True)

    def evidence(self) -> pd.DataFrame:
        """Give the species' rows of `sites`, each with its `grade`, `best_score`, `days`, `first_date` and `last_date`.

        Beside `songs` they count those that were `wrong`, of which some were `renamed`, and the `unexpected` ones.
        """
        table = self.sites().merge(self._tallies, how="outer" if len(self._tallies) else "left")
        table = table.merge(self._dates("songs"), how="left")
        whole = dict.fromkeys([*_COUNTS, "wrong", "renamed", "unexpected", "days"], 0)
        table = table.fillna(whole | {"effort_s": 0.0, "first_date": "", "last_date": ""})
        table = table[table["label"].map(is_species).astype(bool)].astype(dict.fromkeys(whole, int))
        best = table["best_record_score"].where(table["songs"] > 0, table["best_unexpected_score"])
        return table.assign(grade=grades(self.survey, table), best_score=best.round(4)).reset_index(drop=True)

    def _dates(self, column: str) -> pd.DataFrame:
        days = self._present().query(f"{column} > 0").groupby(["site", "label"])["date"]
        return days.agg(days="size", first_date="first", last_date="last").reset_index()

    def sites(self) -> pd.DataFrame:
        """Count over all recordings: `site,label,songs,confirmed,effort_s`."""
        effort = self.files.groupby("site")["effort_s"].sum().reindex(self.site_names)
        return self._with_counts(effort.reset_index(), self._counts, self._recordings)

    def by(self, *keys: str) -> pd.DataFrame:
        """Give `label,songs,confirmed,effort_s` by any of `site,date,hour,timezone`, where there is effort."""
        effort = self.effort.groupby(list(keys), as_index=False)[["effort_s"]].sum()
        return self._with_counts(effort, self._counts[self._counts["date"] != ""], self._hours)

    def where_found(self, key: str) -> pd.DataFrame:
        """Give `by("site", key)` with only the sites at which each label has a song."""
        effort = self.effort.groupby(["site", key], as_index=False)[["effort_s"]].sum()
        counts = self._counts[self._counts["date"] != ""]
        return self._fill(effort.merge(counts[["site", "label"]].drop_duplicates()), counts, self._hours)

    def daily(self) -> pd.DataFrame:
        """Give `site,date,timezone,label,songs,confirmed,effort_s`, for each day with some effort."""
        return self.by("site", "date", "timezone")

    def hourly(self) -> pd.DataFrame:
        """Give the columns of `daily` and `hour`, 0 to 23, for each hour with some effort."""
        return pd.concat(self.hourly_batches(), ignore_index=True)

    def hourly_batches(self) -> Iterator[pd.DataFrame]:
        step = max(1, BATCH_ROWS // max(len(self.classes), 1))
        for first in range(0, max(len(self.effort), 1), step):
            hours = self.effort[first : first + step]
            yield self._with_counts(hours, *(table.merge(hours[_HOUR]) for table in (self._counts, self._hours)))

    def history(self) -> pd.DataFrame:
        """Give `site,date,timezone,label,songs,confirmed,effort_s,state` for every site and day."""
        days = self.effort.groupby(["site", "date"])["effort_s"].sum()
        grid = pd.MultiIndex.from_product([self.site_names, self.occasions(1).index], names=["site", "date"])
        table = self._with_counts(days.reindex(grid, fill_value=0.0).reset_index(), self._counts, self._hours)
        zones = self.effort.groupby("site")["timezone"].agg(lambda names: " ".join(sorted(set(names) - {""})))
        table.insert(2, "timezone", zones.reindex(table["site"], fill_value="").to_numpy())
        present = table.drop(columns=_COUNTS).merge(self._present(), how="left").fillna(dict.fromkeys(_COUNTS, 0))
        return table.assign(state=states(present))

    def presence(self) -> pd.DataFrame:
        """Give `by("site", "date")`, but with a song that lasts past midnight counted on both its days."""
        table = self.by("site", "date").drop(columns=_COUNTS).merge(self._present(), how="left")
        return table.fillna(dict.fromkeys(_COUNTS, 0))

    def _present(self) -> pd.DataFrame:
        days = self._counts[self._counts["date"] != ""].groupby(["site", "date", "label"])
        present: pd.DataFrame = days.agg(songs=("songs_present", "sum"), confirmed=("confirmed_present", "sum"))
        return present.reset_index()

    def occasions(self, days: int) -> "pd.Series[str]":
        """Map each date of the season to the first date of its occasion. Each season starts a new occasion."""
        recorded = np.unique(self.effort["date"].to_numpy(str).astype("datetime64[D]"))
        pauses = np.flatnonzero(np.diff(recorded).astype(int) > max(_LONGEST_PAUSE_DAYS, days))
        seasons = [
            np.arange(run[0], run[-1] + np.timedelta64(1, "D")) for run in np.split(recorded, pauses + 1) if len(run)
        ]
        firsts = {str(day): str(season[place - place % days]) for season in seasons for place, day in enumerate(season)}
        return pd.Series(firsts, pd.Index(list(firsts), dtype=str), dtype=str)

    @cached_property
    def effort(self) -> pd.DataFrame:
        """Give `site,date,hour,timezone,effort_s` of the recordings that have a clock time."""
        return self._hours.groupby(_HOUR, as_index=False)[["effort_s"]].sum()

    def _with_counts(self, effort: pd.DataFrame, counts: pd.DataFrame, recorded: pd.DataFrame) -> pd.DataFrame:
        labels = pd.DataFrame({"label": sorted({*self.classes, *counts["label"]})}, dtype=str)
        return self._fill(effort.merge(labels, how="cross"), counts, recorded)

    def _fill(self, effort: pd.DataFrame, counts: pd.DataFrame, recorded: pd.DataFrame) -> pd.DataFrame:
        """Add the counts to rows of `label`, `effort_s` and some keys. Sound not searched for a label is no effort."""
        keys = list(effort.columns.drop(["label", "effort_s"]))
        counts = counts.groupby([*keys, "label"], as_index=False)[_COUNTS].sum()
        table = effort.merge(counts, how="left", on=[*keys, "label"])
        # The model did not search for a label that only the reviewer gave, so its absence means nothing.
        table = table[table["label"].isin(self.classes) | table["songs"].notna()].reset_index(drop=True)
        if len(self._unsearched) and len(table):
            lost = recorded.groupby([*keys, "search"], as_index=False)[["effort_s"]].sum().merge(self._unsearched)
            lost_s = lost.groupby([*keys, "label"])["effort_s"].sum().rename("lost_s")
            table["effort_s"] -= table.join(lost_s, on=[*keys, "label"])["lost_s"].fillna(0)
            table["effort_s"] = table["effort_s"].clip(lower=0)
        table[_COUNTS] = table[_COUNTS].fillna(0).astype(int)
        return table[[*keys, "label", *_COUNTS, "effort_s"]].round({"effort_s": 3})

    def _count(self, batch: Songs) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Count a batch's records by hour, and tally all its songs by site."""
        songs = batch.table
        rows, starts_s = songs["row"].to_numpy(), songs["start_s"].to_numpy(float)
        # A song that ends on the stroke of midnight is not in the next day.
        ends_s = np.maximum(songs["end_s"].to_numpy(float) - 0.001, starts_s)
        start_counts, end_counts = (self._clock.is_counted(rows, each) for each in (starts_s, ends_s))
        is_counted, is_record = start_counts | end_counts, songs["state"].isin([CONFIRMED, UNVERIFIED]).to_numpy()
        self.left_out += int((is_record & ~is_counted).sum())

        facts = songs[["label"]].assign(songs_present=1, confirmed_present=(songs["state"] == CONFIRMED).astype(int))
        first = self._clock.hours(rows, np.where(start_counts, starts_s, ends_s)).join(facts)
        first = first.assign(songs=1, confirmed=first["confirmed_present"])
        last = self._clock.hours(rows, ends_s).join(facts).assign(songs=0, confirmed=0)
        runs_on = end_counts & (last["date"] != first["date"])
        hours = pd.concat([first[is_record & is_counted], last[is_record & runs_on]])
        return hours.groupby([*_HOUR, "label"], as_index=False).sum(), _tally(songs[is_counted])


def _tally(songs: pd.DataFrame) -> pd.DataFrame:
    is_wrong, is_unexpected = songs["state"].isin([REJECTED, RENAMED]), songs["state"] == UNEXPECTED
    scores = songs["probability"].astype(float)
    table = songs[["site", "label"]].assign(
        wrong=is_wrong,
        renamed=songs["state"] == RENAMED,
        unexpected=is_unexpected,
        best_record_score=scores.where(~is_wrong & ~is_unexpected),
        best_wrong_score=scores.where(is_wrong),
        best_unexpected_score=scores.where(is_unexpected),
    )
    return table.groupby(["site", "label"], as_index=False).agg(_TALLIES)
