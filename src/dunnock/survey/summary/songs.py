"""A survey's songs with the review's decisions applied, a batch at a time."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dunnock.audio.recorders.timestamps import parse_timezone
from dunnock.labels.events import EVENT_COLUMNS, is_target
from dunnock.model.joining import SongJoining
from dunnock.survey.folder import Survey
from dunnock.survey.reviewed import has_verdict, is_record, reviewed_batches

UNVERIFIED, CONFIRMED = "unverified", "confirmed"
UNEXPECTED, REJECTED, RENAMED = "unexpected", "rejected", "renamed"
"""The states of songs that are no records: ruled out by the place and unchecked, or wrongly named by the model."""
_SYLLABLE_COLUMNS = [*EVENT_COLUMNS, "probability", "row", "id"]
CHANGED = "it is no longer the sound that was analysed"


class Songs(NamedTuple):
    """Songs and their syllables, both with EVENT_COLUMNS, `probability`, `confirmed`, `row` and the `song` number.

    A song's `confirmed` counts its syllables that a reviewer vouched for. `row` is the recording in `Survey.files`.
    A song also has `site`, `state`, the `reviewer` who confirmed it, and the `id` of its first syllable.
    """

    table: pd.DataFrame
    syllables: pd.DataFrame

    def cut_to(self, longest_s: float) -> "Songs":
        """Shorten each song that is longer than `longest_s` to the syllables around its most confident one."""
        own = self.syllables[self.syllables["song"].isin(self.table["song"])]
        own = own.sort_values(["song", "start_s"], ignore_index=True)
        starts_s, ends_s, songs = own["start_s"], own["end_s"], own["song"]
        surest = own.loc[confidence_rank(own).groupby(songs).transform("idxmax")].set_axis(own.index)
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
    """Tell whether other sound has taken a recording's place. It must not pass for evidence."""
    return Path(file).is_file() and not survey.holds(file)


def song_batches(survey: Survey, gap_s: float | None = None, *, every_state: bool = False) -> Iterator[Songs]:
    """Yield at least one batch, with no recording in two. `unknown` sounds are left out.

    Only CONFIRMED and UNVERIFIED songs are records. `every_state` adds the others, under the model's label and score.
    """
    joining = survey.joining if gap_s is None else replace(survey.joining, gap_s=gap_s)
    sites, count = survey.files["site"].array, 0
    for reviewed in reviewed_batches(survey):
        named = reviewed[is_target(reviewed["label"].astype(str))]
        parts = [_records(named[is_record(named)], joining)]
        if every_state and not is_record(named).all():
            table, syllables = _records(named[~is_record(named)], joining)
            parts.append(Songs(table.assign(state=UNEXPECTED), syllables))
        if every_state and has_verdict(reviewed).any():
            parts.append(_mistakes(reviewed, joining))
        for place, part in enumerate(parts):
            parts[place] = Songs(*(each.assign(song=each["song"] + count) for each in part))
            count += len(part.table)
        table, syllables = concat_songs(parts)
        table = table.assign(site=sites[table["row"].to_numpy()])
        yield Songs(table.sort_values("row", kind="stable", ignore_index=True), syllables)


def concat_songs(parts: list[Songs]) -> Songs:
    filled = [part for part in parts if len(part.table)] or parts[:1]  # pandas 2 warns of empty parts.
    return Songs(*(pd.concat(tables, ignore_index=True) for tables in zip(*filled, strict=True)))


def _records(reviewed: pd.DataFrame, joining: SongJoining) -> Songs:
    """Join syllables under the labels that the review left them."""
    numbers, is_vouched = joining.numbers(reviewed), has_verdict(reviewed).to_numpy()
    syllables = reviewed[_SYLLABLE_COLUMNS].assign(confirmed=is_vouched.astype(int), song=numbers)
    songs = joining.join(syllables, numbers)
    is_agreed = np.bincount(numbers, reviewed["verdict"] == "disputed") == 0
    confirmed = (np.bincount(numbers, is_vouched).astype(int) * is_agreed)[songs["song"]]
    signed = reviewed.assign(song=numbers)[is_vouched & is_agreed[numbers] & (reviewed["reviewer"] != "")]
    reviewers = signed.drop_duplicates(["song", "reviewer"]).sort_values("reviewer").groupby("song")["reviewer"]
    songs = songs.assign(
        confirmed=confirmed,
        state=np.where(confirmed > 0, CONFIRMED, UNVERIFIED),
        reviewer=reviewers.agg(" | ".join).reindex(songs["song"], fill_value="").to_numpy(),
    )
    return Songs(songs, syllables)


def _mistakes(reviewed: pd.DataFrame, joining: SongJoining) -> Songs:
    """Join the model's own proposals, and keep the songs of which the review left no syllable under that name."""
    is_checked = reviewed["row"].isin(reviewed.loc[has_verdict(reviewed), "row"])
    rows = reviewed[is_checked & (reviewed["proposed"] != "") & is_target(reviewed["proposed"].astype(str))]
    decided, proposed = (joining.song_labels(rows[column].astype(str)) for column in ("label", "proposed"))
    syllables = rows.assign(label=rows["proposed"], probability=rows["score"])[_SYLLABLE_COLUMNS]
    numbers = joining.numbers(syllables)
    syllables = syllables.assign(confirmed=0, song=numbers)
    songs = joining.join(syllables, numbers)
    is_renamed = np.bincount(numbers, is_target(decided))[songs["song"]] > 0
    songs = songs.assign(state=np.where(is_renamed, RENAMED, REJECTED), reviewer="")
    songs = songs[np.bincount(numbers, decided == proposed)[songs["song"]] == 0]
    # Numbered from 0 again, without gaps.
    new_numbers = pd.Series(np.arange(len(songs)), songs["song"])
    kept = syllables[syllables["song"].isin(songs["song"])]
    return Songs(*(each.assign(song=new_numbers.loc[each["song"]].to_numpy()) for each in (songs, kept)))


def confidence_rank(rows: pd.DataFrame) -> "pd.Series[float]":
    """Rank songs or syllables by their probability, plus 1 if confirmed."""
    return rows["probability"].fillna(1.0) + (rows["confirmed"] > 0)


def described(songs: pd.DataFrame, files: pd.DataFrame) -> pd.DataFrame:
    """Add each song's `time` by the site's clock."""
    recordings = files.iloc[songs["row"].to_numpy()]
    times = list(map(clock_time, recordings["time"], recordings["timezone"], songs["start_s"]))
    return songs.assign(time=pd.array(times, dtype=str))


def clock_time(start: str, timezone: str, offset_s: float) -> str:
    """Give the site's clock time `offset_s` into a recording with this `time` and `timezone` in `Survey.files`."""
    if not start:
        return ""
    time = datetime.fromisoformat(start) + timedelta(seconds=offset_s)
    local = time.astimezone(parse_timezone(timezone)) if timezone and time.tzinfo else time
    return local.isoformat(timespec="milliseconds")
