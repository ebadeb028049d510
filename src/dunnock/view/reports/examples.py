"""The songs that a report shows as evidence."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from dunnock.arrays import BOX_COLUMNS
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
        chosen = [(label, example) for label in labels[:MOST_CARDS] for example in self._choose(label, count)]
        examples: dict[str, list[Example]] = {}
        for (label, example), card in zip(chosen, embed([example.card for _, example in chosen]), strict=True):
            examples.setdefault(label, []).append(example._replace(card=card))
        return examples

    def _choose(self, label: str, count: int) -> list[Example]:
        """Each site's best song before any site's second, and last the least probable, if it tells something new."""
        best, weakest = (choice.songs.of(label) for choice in (self._best, self._weakest))
        turns = best.table.groupby("site").cumcount()
        shown = best.table.loc[turns.sort_values(kind="stable").index[:count]].assign(lowest=False)
        lowest = weakest.table[:1].assign(lowest=True)
        if count > 2 and (lowest["probability"].round(2) < round(shown["probability"].fillna(1).min(), 2)).any():
            shown = pd.concat([shown[: count - 1], lowest])
        syllables = pd.concat(
            [best.syllables, weakest.syllables[~weakest.syllables["song"].isin(best.syllables["song"])]]
        )
        excerpts = Songs(shown, syllables).excerpts(_SONG_S)
        songs = described(shown.assign(start_s=[each["start_s"].min() for each in excerpts]), self._survey.files)
        recorded_s = self._survey.files["duration_s"].to_numpy()[songs["row"]].tolist()
        return [
            Example(
                replace(card, site=song["site"], time=song["time"]),
                _heading(song["confirmed"] > 0, song["lowest"], song["probability"]),
                song["confirmed"] > 0,
                song.get("sequence", ""),
            )
            for song, card in zip(songs.to_dict("records"), self._cards(excerpts, recorded_s), strict=True)
        ]

    def _cards(self, excerpts: list[pd.DataFrame], recorded_s: list[float]) -> list[Card]:
        """All on one scale of time and one of frequency."""
        spans_s = [(each["start_s"].min(), each["end_s"].max()) for each in excerpts]
        length_s = min(max(_SHORTEST_S, *(end_s - start_s + 2 * _CONTEXT_S for start_s, end_s in spans_s)), LONGEST_S)
        top_hz = top_frequency(pd.concat(excerpts)["high_hz"].max())
        whole_band = {"low_hz": 0.02 * top_hz, "high_hz": 0.98 * top_hz}
        cards, channel = [], self._survey.about.get("channel")
        for syllables, (start_s, end_s), last_s in zip(excerpts, spans_s, recorded_s, strict=True):
            centred_s = start_s - max((length_s - (end_s - start_s)) / 2, _CONTEXT_S)
            first_s = max(0.0, min(centred_s, last_s - length_s))
            file, window = syllables["file"].iloc[0], Window(first_s, first_s + length_s, top_hz)
            boxes = syllables[BOX_COLUMNS].fillna(whole_band).to_numpy().tolist()
            box, problem = [start_s, end_s, 0, top_hz], CHANGED if has_changed(self._survey, file) else ""
            cards.append(Card(file, box, window, problem=problem, syllables=boxes, channel=channel))
        return cards


def _worth_showing(songs: pd.DataFrame) -> "pd.Series[float]":
    """Of songs whose probabilities read the same, a whole one is better evidence than a lone note."""
    return sureness(songs).round(2) - 0.001 / songs["syllables"]


def _heading(confirmed: bool, lowest: bool, probability: float) -> str:
    if confirmed:
        return "✓ Confirmed"
    return f"Unverified, {'lowest ' * lowest}probability {probability:.2f}"
