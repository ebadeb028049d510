"""The songs that a report shows as evidence."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Boxes
from dunnock.survey.folder import Survey
from dunnock.survey.summary.songs import CHANGED, SongChoice, Songs, described, has_changed, sureness
from dunnock.view.card import LONGEST_S, Card, Window, embed, top_frequency

MOST_CARDS = 240
MOST_PER_SPECIES = 6
_SONG_S = 4.0
_CONTEXT_S = 0.5
_SHORTEST_S = 2.0


class Example(NamedTuple):
    card: Card
    heading: str
    confirmed: bool
    sequence: str


class Examples:
    """Is shown every batch of songs, and keeps only those that could end up on a card."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._best = SongChoice(_worth_showing, MOST_PER_SPECIES, spread=True)
        self._weakest = SongChoice(lambda songs: -songs["probability"].where(songs["confirmed"] == 0), 1)

    def add(self, batch: Songs) -> Songs:
        self._best.add(batch)
        self._weakest.add(batch)
        return batch

    def of(self, labels: list[str]) -> dict[str, list[Example]]:
        """The labels share MOST_CARDS equally. If there are more labels than that, the last get none."""
        count = max(1, min(MOST_PER_SPECIES, MOST_CARDS // max(len(labels), 1)))
        songs, syllables = self._choose(labels[:MOST_CARDS], count).cut_to(_SONG_S)
        if songs.empty:
            return {}
        # A species' cards share one scale of time and one of frequency.
        longest_s = (songs["end_s"] - songs["start_s"]).groupby(songs["label"]).transform("max")
        high_hz = songs["song"].map(syllables.groupby("song")["high_hz"].max())
        songs = songs.assign(
            length_s=(longest_s + 2 * _CONTEXT_S).clip(_SHORTEST_S, LONGEST_S),
            top_hz=high_hz.groupby(songs["label"]).transform("max").map(top_frequency),
        )
        boxes, rows_of = syllables[BOX_COLUMNS].to_numpy(float), syllables.groupby("song").indices
        shown = described(songs, self._survey.files).to_dict("records")
        cards = embed([self._card(song, boxes[rows_of[song["song"]]]) for song in shown])
        examples: dict[str, list[Example]] = {}
        for song, card in zip(shown, cards, strict=True):
            example = Example(card, _heading(song), song["confirmed"] > 0, song.get("sequence", ""))
            examples.setdefault(song["label"], []).append(example)
        return examples

    def _choose(self, labels: list[str], count: int) -> Songs:
        """Each site's best song before any site's second, and last the least probable, if it tells something new."""
        best, weakest = self._best.songs, self._weakest.songs
        shown = best.table[best.table["label"].isin(labels)].assign(lowest=False)
        shown = shown.loc[shown.groupby(["label", "site"]).cumcount().sort_values(kind="stable").index]
        shown = shown.groupby("label").head(count)
        least_shown = shown["probability"].fillna(1).groupby(shown["label"]).min().round(2)
        lowest = weakest.table.drop_duplicates("label").assign(lowest=True)
        lowest = lowest[lowest["probability"].round(2) < lowest["label"].map(least_shown).astype(float)]
        if count <= 2 or lowest.empty:
            return Songs(shown, best.syllables)
        gives_way = shown["label"].isin(lowest["label"]) & (shown.groupby("label").cumcount() == count - 1)
        syllables = [best.syllables, weakest.syllables[~weakest.syllables["song"].isin(best.syllables["song"])]]
        return Songs(pd.concat([shown[~gives_way], lowest], ignore_index=True), pd.concat(syllables))

    def _card(self, song: dict[Any, Any], syllables: Boxes) -> Card:
        """The song in the middle, as far as its recording allows. A syllable without a band is boxed at full height."""
        file, start_s, end_s = song["file"], song["start_s"], song["end_s"]
        length_s, top_hz = song["length_s"], song["top_hz"]
        centred_s = start_s - max((length_s - (end_s - start_s)) / 2, _CONTEXT_S)
        first_s = max(0.0, min(centred_s, float(self._survey.files["duration_s"].iloc[song["row"]]) - length_s))
        return Card(
            file,
            [start_s, end_s, 0, top_hz],
            Window(first_s, first_s + length_s, top_hz),
            problem=CHANGED if has_changed(self._survey, file) else "",
            syllables=np.where(np.isnan(syllables), [0, 0, 0.02 * top_hz, 0.98 * top_hz], syllables).tolist(),
            site=song["site"],
            time=song["time"],
            channel=self._survey.about.get("channel"),
        )


def _worth_showing(songs: pd.DataFrame) -> "pd.Series[float]":
    """Of songs whose probabilities read the same, a whole one is better evidence than a lone note."""
    return sureness(songs).round(2) - 0.001 / songs["syllables"]


def _heading(song: dict[Any, Any]) -> str:
    if song["confirmed"]:
        return "✓ Confirmed"
    return f"Unverified, {'lowest ' * song['lowest']}probability {song['probability']:.2f}"
