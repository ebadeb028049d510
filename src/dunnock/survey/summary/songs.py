"""A survey's songs with the review's decisions applied, a batch at a time, and a choice among them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dunnock.audio.timestamps import parse_timezone
from dunnock.labels.events import EVENT_COLUMNS, is_target
from dunnock.survey.folder import Survey
from dunnock.survey.reviewed import has_verdict, is_record, reviewed_batches
from dunnock.taxa.kinds import is_species

UNVERIFIED, CONFIRMED = "unverified", "confirmed"
_SYLLABLE_COLUMNS = [*EVENT_COLUMNS, "probability", "row", "id"]
CHANGED = "it is no longer the sound that was analysed"


class Songs(NamedTuple):
    """Both tables have EVENT_COLUMNS, `probability`, `confirmed`, `row` and `song`, a number that ties them together.

    A song's `confirmed` counts its syllables that a reviewer vouched for. `row` is the recording in `Survey.files`.
    """

    table: pd.DataFrame
    syllables: pd.DataFrame

    def cut_to(self, longest_s: float) -> "Songs":
        """Of each song that is longer, only the syllables around its surest, with their start and end."""
        own = self.syllables[self.syllables["song"].isin(self.table["song"])]
        own = own.sort_values(["song", "start_s"], ignore_index=True)
        starts_s, ends_s, songs = own["start_s"], own["end_s"], own["song"]
        surest = own.loc[sureness(own).groupby(songs).transform("idxmax")].set_axis(own.index)
        centred_s = (surest["start_s"] + surest["end_s"] - longest_s) / 2
        latest_s = ends_s.groupby(songs).transform("max") - longest_s
        first_s = centred_s.clip(upper=latest_s).clip(lower=starts_s.groupby(songs).transform("min"))
        inside = (starts_s >= first_s - 1e-6) & (ends_s <= first_s + longest_s + 1e-6)
        kept = own[inside | (starts_s == surest["start_s"])]
        spans = kept.groupby("song").agg({"start_s": "min", "end_s": "max"})
        return Songs(
            self.table.assign(**{name: self.table["song"].map(spans[name]) for name in ("start_s", "end_s")}), kept
        )


def has_changed(survey: Survey, file: str) -> bool:
    """Whether other sound has taken a recording's place, which must not pass for evidence."""
    return Path(file).is_file() and not survey.holds(file)


def song_batches(survey: Survey, gap_s: float | None = None) -> Iterator[Songs]:
    """At least one batch, and no recording in two. `unknown` and rejected sounds are left out."""
    joining = survey.joining if gap_s is None else replace(survey.joining, gap_s=gap_s)
    files, count = survey.files, 0
    for reviewed in reviewed_batches(survey):
        syllables = reviewed[is_target(reviewed["label"].astype(str)) & is_record(reviewed)]
        syllables = syllables[_SYLLABLE_COLUMNS].assign(
            confirmed=has_verdict(syllables).astype(int), disputed=syllables["verdict"] == "disputed"
        )
        numbers = joining.numbers(syllables)
        syllables = syllables.assign(song=count + numbers)
        songs = joining.join(syllables, numbers)
        is_agreed = np.bincount(numbers, syllables["disputed"]) == 0
        confirmed = (np.bincount(numbers, syllables["confirmed"]).astype(int) * is_agreed)[songs["song"] - count]
        songs = songs.assign(confirmed=confirmed, site=files["site"].array[songs["row"].to_numpy()])
        count += len(songs)
        yield Songs(songs.sort_values("row", kind="stable", ignore_index=True), syllables)


def sureness(rows: pd.DataFrame) -> "pd.Series[float]":
    """For songs or syllables: the probability, and 1 more if confirmed."""
    return rows["probability"].fillna(1.0) + (rows["confirmed"] > 0)


class SongChoice:
    """Of the songs added, the `count` for each species and site that `score` puts highest, and none it gives NaN.

    With `spread`, songs from different recordings come before a second song from one.
    """

    def __init__(
        self, score: Callable[[pd.DataFrame], "pd.Series[float]"], count: int, *, spread: bool = False
    ) -> None:
        self._score, self._count, self._spread = score, count, spread
        self._kept: Songs | None = None

    def add(self, batch: Songs) -> None:
        table = batch.table.assign(score=self._score(batch.table), turn=0)
        table = table[table["score"].notna() & table["label"].map(is_species).astype(bool)]
        if self._spread:
            table = table.assign(turn=_best_first(table).groupby(["label", "row"]).cumcount())
        chosen = self._best_of(table, batch.syllables)
        if self._kept is None or self._kept.table.empty:
            self._kept = chosen
        elif len(chosen.table):  # pandas 2 warns of empty parts.
            self._kept = self._best_of(*map(pd.concat, zip(self._kept, chosen, strict=True)))

    @property
    def songs(self) -> Songs:
        """Best first."""
        assert self._kept is not None, "there is always a batch"
        return self._kept

    def _best_of(self, table: pd.DataFrame, syllables: pd.DataFrame) -> Songs:
        table = _best_first(table).groupby(["label", "site"]).head(self._count).reset_index(drop=True)
        return Songs(table, syllables[syllables["song"].isin(table["song"])])


def _best_first(songs: pd.DataFrame) -> pd.DataFrame:
    return songs.sort_values(["turn", "score", "song"], ascending=[True, False, True])


def described(songs: pd.DataFrame, files: pd.DataFrame) -> pd.DataFrame:
    """With each song's `state`, and its `time` by the site's clock."""
    recordings = files.iloc[songs["row"].to_numpy()]
    times = list(map(clock_time, recordings["time"], recordings["timezone"], songs["start_s"]))
    return songs.assign(time=pd.array(times, dtype=str), state=np.where(songs["confirmed"] > 0, CONFIRMED, UNVERIFIED))


def clock_time(start: str, timezone: str, offset_s: float) -> str:
    """What the site's clock read `offset_s` into a recording, given its `time` and `timezone` in `Survey.files`."""
    if not start:
        return ""
    time = datetime.fromisoformat(start) + timedelta(seconds=offset_s)
    local = time.astimezone(parse_timezone(timezone)) if timezone and time.tzinfo else time
    return local.isoformat(timespec="milliseconds")
