"""Choosing the songs to hand on as evidence: the best ones whose excerpts hold no speech."""

import logging
from collections.abc import Callable

import numpy as np
import pandas as pd

from dunnock.audio.excerpts import read_excerpts
from dunnock.audio.recording import Recording
from dunnock.detect.speech import has_speech
from dunnock.errors import AudioError
from dunnock.parallel import map_threads
from dunnock.progress import track
from dunnock.survey.folder import Survey
from dunnock.survey.summary.songs import CHANGED, REJECTED, RENAMED, Songs, concat_songs, has_changed
from dunnock.taxa.kinds import kind_of

log = logging.getLogger(__name__)

SPARES = 20
"""How many more songs of each species and site are kept, to take the place of those with speech."""
_MARGIN_S = 0.5  # The end of a word is too short to recognise without the rest of it.
_SPEECH = "speech"


class SongChoice:
    """The `count` songs of each species and site that `score` puts highest, and SPARES more, out of those added.

    A song that `score` gives NaN is never chosen. With `spread`, songs from different recordings come before a second
    song from one.
    """

    def __init__(
        self, score: Callable[[pd.DataFrame], "pd.Series[float]"], count: int, *, spread: bool = False
    ) -> None:
        self._score, self._count, self._spread = score, count + SPARES, spread
        self._kept: list[Songs] = []

    def add(self, batch: Songs) -> None:
        standing = batch.table[~batch.table["state"].isin([REJECTED, RENAMED])]
        which, labels = pd.factorize(standing["label"])
        kinds = np.array([kind_of(label) for label in labels], str)[which]
        # Ranking numbers alone is several times as quick as sorting the whole table.
        ranks = standing[["song", "row"]].assign(
            score=self._score(standing), turn=0, label=which, site=pd.factorize(standing["site"])[0]
        )
        ranks = _best_first(ranks[ranks["score"].notna() & (kinds == "species")])
        if self._spread:
            ranks = ranks.assign(turn=ranks.groupby(["label", "row"]).cumcount()).sort_values("turn", kind="stable")
        ranks = ranks.groupby(["label", "site"]).head(self._count)
        table = standing.loc[ranks.index].assign(score=ranks["score"], turn=ranks["turn"])
        table = table.assign(person_gap_s=_person_gaps_s(table, standing[kinds == "person"]))
        chosen = Songs(table, batch.syllables[batch.syllables["song"].isin(table["song"])])
        self._kept = [self._best_of(concat_songs([*self._kept, chosen]))]

    @property
    def songs(self) -> Songs:
        """Give the chosen songs, best first. `person_gap_s` is the time to the nearest sound labelled as a person's."""
        return self._kept[0]

    def _best_of(self, songs: Songs) -> Songs:
        table = _best_first(songs.table).groupby(["label", "site"]).head(self._count).reset_index(drop=True)
        return Songs(table, songs.syllables[songs.syllables["song"].isin(table["song"])])


def _best_first(songs: pd.DataFrame) -> pd.DataFrame:
    return songs.iloc[np.lexsort([songs["song"], -songs["score"], songs["turn"]])]


def _person_gaps_s(chosen: pd.DataFrame, people: pd.DataFrame) -> "pd.Series[float]":
    if people.empty:
        return pd.Series(np.inf, chosen.index)
    spans = ["row", "start_s", "end_s"]
    pairs = chosen[["song", *spans]].merge(people[spans], on="row", suffixes=("", "_person"))
    gaps_s = np.maximum(pairs["start_s_person"] - pairs["end_s"], pairs["start_s"] - pairs["end_s_person"])
    return chosen["song"].map(pd.Series(gaps_s).groupby(pairs["song"]).min()).astype(float).fillna(np.inf)


class SpeechFilter:
    """A filter that passes the excerpts in which neither the survey's labels nor the voice detector find a person."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._found: dict[tuple[str, float, float], str] = {}

    def first_clear(self, songs: pd.DataFrame, groups: list[str], count: int) -> pd.DataFrame:
        """Give the first `count` songs of each group that have no speech from `first_s` to `last_s`.

        Only as many are read as it takes. One that cannot be read is given too, with its `problem`, and must not be
        handed on.
        """
        reach_s = np.maximum(songs["start_s"] - songs["first_s"], songs["last_s"] - songs["end_s"])
        songs = songs[songs["person_gap_s"] >= reach_s]
        while True:
            best = songs.groupby(groups).head(count)
            problems = pd.Series(self._problems(best), best.index, dtype=str)
            if not (problems == _SPEECH).any():
                return best.assign(problem=problems)
            songs = songs.drop(problems.index[problems == _SPEECH])

    def log_withheld(self) -> None:
        if count := list(self._found.values()).count(_SPEECH):
            log.info("Passed over %d excerpt(s) that may hold speech", count)

    def _problems(self, songs: pd.DataFrame) -> list[str]:
        excerpts = list(zip(songs["file"], songs["first_s"], songs["last_s"], strict=True))
        spans_of: dict[str, list[tuple[float, float]]] = {}
        for file, first_s, last_s in sorted(set(excerpts).difference(self._found)):
            spans_of.setdefault(file, []).append((first_s, last_s))
        checked = map_threads(lambda file: self._check(file, spans_of[file]), list(spans_of))
        for file, problems in zip(spans_of, track(checked, "Checking for speech", total=len(spans_of)), strict=True):
            self._found |= {(file, *span_s): problem for span_s, problem in zip(spans_of[file], problems, strict=True)}
        return [self._found[excerpt] for excerpt in excerpts]

    def _check(self, file: str, spans_s: list[tuple[float, float]]) -> list[str]:
        """Give "", _SPEECH or why it cannot be read for each span of one recording. They are in order of time."""
        if has_changed(self._survey, file):
            return [CHANGED] * len(spans_s)
        problems = []
        try:
            with Recording(file) as recording:
                wider = ((max(first_s - _MARGIN_S, 0), last_s + _MARGIN_S) for first_s, last_s in spans_s)
                for span_s, (first, samples) in zip(spans_s, read_excerpts(recording, wider), strict=True):
                    played = slice(*(round(time_s * recording.rate) - first for time_s in span_s))
                    problems.append(_SPEECH if has_speech(samples, recording.rate, played) else "")
        except AudioError as error:
            problems += [str(error).removeprefix(f"{file}: ")] * (len(spans_s) - len(problems))
        return problems
