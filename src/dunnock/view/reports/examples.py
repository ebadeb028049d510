"""The songs that a report shows as evidence."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Boxes
from dunnock.survey.folder import Survey
from dunnock.survey.places.clock import Clock
from dunnock.survey.summary.choice import SongChoice, SpeechFilter
from dunnock.survey.summary.positions import placed_files
from dunnock.survey.summary.songs import (
    CONFIRMED,
    UNEXPECTED,
    UNVERIFIED,
    Songs,
    concat_songs,
    confidence_rank,
    described,
)
from dunnock.view.card import LONGEST_S, Card, Window, embed, top_frequency

MOST_RECORDS = 600
"""Up to this many pairs of a species and a site, each has a card."""
USUAL_CARDS, USUAL_PER_SPECIES = 240, 6
"""Further songs of the same sites are shown only as far as these allow."""
_SONG_S = 4.0
_CONTEXT_S = 0.5
_SHORTEST_S = 2.0
_RECORD = ["label", "site"]


class Example(NamedTuple):
    card: Card
    heading: str
    confirmed: bool
    sequence: str


class Examples:
    """The songs that could end up on a card, kept from the batches that pass through `add`."""

    def __init__(self, survey: Survey, *, nights: bool = False) -> None:
        self._survey, self._clock = survey, Clock(placed_files(survey, roughly=True), nights=nights)
        self._speech = SpeechFilter(survey)
        self._best = SongChoice(_worth_showing, USUAL_PER_SPECIES, spread=True)
        self._weakest = SongChoice(lambda songs: -songs["probability"].where(songs["state"] == UNVERIFIED), 1)

    def add(self, batch: Songs) -> Songs:
        songs = batch.table
        is_counted = self._clock.is_counted(songs["row"].to_numpy(), *songs[["start_s", "end_s"]].to_numpy(float).T)
        for choice in (self._best, self._weakest):
            choice.add(batch._replace(table=songs[is_counted]))
        return batch

    def of(self, labels: list[str]) -> dict[str, list[Example]]:
        """Give each species' cards: each site's best song without speech, more if there is room, and the weakest."""
        candidates, syllables = self._candidates(labels)
        if candidates.empty:
            return {}
        songs = self._choose(candidates, labels)
        self._speech.log_withheld()
        # A species' cards share one scale of frequency.
        high_hz = songs["song"].map(syllables.groupby("song")["high_hz"].max())
        songs = songs.assign(top_hz=high_hz.groupby(songs["label"]).transform("max").map(top_frequency))
        boxes, rows_of = syllables[BOX_COLUMNS].to_numpy(float), syllables.groupby("song").indices
        shown = described(songs, self._survey.files).to_dict("records")
        cards = embed([self._card(song, boxes[rows_of[song["song"]]]) for song in shown], check_speech=False)
        examples: dict[str, list[Example]] = {}
        for song, card in zip(shown, cards, strict=True):
            example = Example(card, _heading(song), song["state"] == CONFIRMED, song.get("sequence", ""))
            examples.setdefault(song["label"], []).append(example)
        return examples

    def _candidates(self, labels: list[str]) -> Songs:
        """Give the kept songs, each in the middle of its excerpt from `first_s` to `last_s` if its recording allows."""
        best, weakest = self._best.songs, self._weakest.songs
        others = weakest.syllables[~weakest.syllables["song"].isin(best.syllables["song"])]
        both = concat_songs(
            [Songs(best.table.assign(lowest=False), best.syllables), Songs(weakest.table.assign(lowest=True), others)]
        )
        songs, syllables = both._replace(table=both.table[both.table["label"].isin(labels)]).cut_to(_SONG_S)
        # A species' cards share one scale of time.
        song_s = songs["end_s"] - songs["start_s"]
        length_s = (song_s.groupby(songs["label"]).transform("max") + 2 * _CONTEXT_S).clip(_SHORTEST_S, LONGEST_S)
        centred_s = songs["start_s"] - ((length_s - song_s) / 2).clip(lower=_CONTEXT_S)
        latest_s = self._survey.files["duration_s"].to_numpy(float)[songs["row"].to_numpy()] - length_s
        first_s = centred_s.clip(upper=latest_s).clip(lower=0)
        return Songs(songs.assign(first_s=first_s, last_s=first_s + length_s), syllables)

    def _choose(self, candidates: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
        best, weakest = candidates[~candidates["lowest"]], candidates[candidates["lowest"]]
        # If there are too many records, every species' best site comes before any species' second.
        records = best[_RECORD].drop_duplicates()
        records = records.assign(turn=records.groupby("label").cumcount(), place=records["label"].map(labels.index))
        best = best.merge(records.sort_values(["turn", "place"]).head(MOST_RECORDS)[_RECORD])
        shown = self._speech.first_clear(best, _RECORD, 1)

        most = min(USUAL_PER_SPECIES, (USUAL_CARDS - len(shown)) // len(labels) + 1)
        room = most - shown["label"].value_counts()
        others = best[~best.index.isin(shown.index)]
        others = others.loc[others.groupby(_RECORD).cumcount().sort_values(kind="stable").index]
        parts = [shown]
        for label, free in room[room > 0].items():
            lowest = self._lowest(weakest[weakest["label"] == label], shown) if most > 2 else weakest[:0]
            rest = others[(others["label"] == label) & ~others["song"].isin(lowest["song"])]
            parts += [self._speech.first_clear(rest, ["label"], free - len(lowest)), lowest]
        return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)

    def _lowest(self, weakest: pd.DataFrame, shown: pd.DataFrame) -> pd.DataFrame:
        """Give a species' song with the lowest score, if that is lower than those of its cards so far."""
        least_shown = shown["probability"].fillna(1).groupby(shown["label"]).min().round(2)
        is_lower = weakest["probability"].round(2) < weakest["label"].map(least_shown).astype(float)
        return self._speech.first_clear(weakest[is_lower], ["label"], 1)

    def _card(self, song: dict[Any, Any], syllables: Boxes) -> Card:
        """Make a song's card. A syllable without a band is boxed at full height."""
        top_hz = song["top_hz"]
        return Card(
            song["file"],
            [song["start_s"], song["end_s"], 0, top_hz],
            Window(song["first_s"], song["last_s"], top_hz),
            problem=song["problem"],
            syllables=np.where(np.isnan(syllables), [0, 0, 0.02 * top_hz, 0.98 * top_hz], syllables).tolist(),
            site=song["site"],
            time=song["time"],
            channel=self._survey.about.get("channel"),
        )


def _worth_showing(songs: pd.DataFrame) -> "pd.Series[float]":
    """Rank songs as evidence. Where the rounded scores are equal, a whole song comes before a lone note."""
    return confidence_rank(songs).round(2) - 0.001 / songs["syllables"] - 2 * (songs["state"] == UNEXPECTED)


def _heading(song: dict[Any, Any]) -> str:
    if song["confirmed"]:
        return "✓ Confirmed"
    state = "Unexpected here" if song["state"] == UNEXPECTED else "Unchecked"
    return f"{state}, {'lowest ' * song['lowest']}score {song['probability']:.2f}"
