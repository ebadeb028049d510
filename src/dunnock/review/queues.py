"""Which songs the page shows, and in what order."""

import math
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Floats, Ints
from dunnock.errors import UsageError
from dunnock.model.joining import BOUT
from dunnock.review.learning.active_learning import active_learning_queue
from dunnock.review.precision import FAIR_QUEUE
from dunnock.review.ranking import Ranking, is_at
from dunnock.review.recall import MISSED_QUEUE
from dunnock.review.review import STATES, Outcome, Review
from dunnock.review.songs import Song
from dunnock.review.sounds import Sound
from dunnock.review.stretches import Stretches
from dunnock.taxa.kinds import is_species

PRESENCE_QUEUES = ("presence", "daily")
QUEUES = ("teaching", *PRESENCE_QUEUES, FAIR_QUEUE, MISSED_QUEUE, "highest", "lowest")


@dataclass(frozen=True)
class View:
    """A queue and its filters, where "" is any. `state` is one of STATES, "decided" or "all"."""

    queue: str = "lowest"
    label: str = ""
    site: str = ""
    day: str = ""
    state: str = "open"

    def __post_init__(self) -> None:
        if self.queue not in QUEUES or self.state not in (*STATES, "decided", "all"):
            raise UsageError(f"there is no queue {self.queue!r} of {self.state!r} songs")

    @property
    def chosen_by(self) -> str:
        """Give the `chosen_by` of decisions made in this view. One site or day is no fair sample of the survey."""
        if self.state not in ("open", "all"):
            return "decided"
        return "filtered" if self.queue == FAIR_QUEUE and (self.site or self.day) else self.queue

    def holds(self, song: Song) -> bool:
        return self.site in ("", song.site) and self.day in ("", song.day)


class Page(NamedTuple):
    """Song numbers, and the places in the queue at which the pages before and after it start, if there are any."""

    songs: list[int]
    previous: int | None
    next: int | None


class _Queue(NamedTuple):
    """A queue whose `at` gives the song at a place, or None if there is none to show. Deciding one moves no other."""

    length: int
    at: Callable[[int], int | None]


class Queues:
    def __init__(self, review: Review) -> None:
        self._review = review
        self._scores = review.songs.mean(review.folder.table["score"].to_numpy(float))
        self.ranking = Ranking(review.songs.table, self._scores)
        self._teaching: list[Song] = []
        self._teaching_song_of_row: dict[int, int] = {}
        self._teaching_for: Ranking | None = None
        self._under_threshold: dict[tuple[str, float, float, float | str], int] = {}
        self._grouped_as: object = None
        self._missed = lru_cache(4)(self._missed_queue)

    @cached_property
    def stretches(self) -> Stretches:
        folder = self._review.folder
        if folder.survey is None or folder.kind != "survey":
            raise UsageError("only a survey has sound in which birds may have been missed")
        return Stretches(folder.survey)

    def reorder(self, scores: Floats) -> None:
        """Sort by a new score for each row of the table, where NaN keeps the old. Any thread may call this."""
        means = self._review.songs.mean(scores)
        self.ranking = Ranking(self._review.songs.table, np.where(np.isnan(means), self._scores, means))

    def score(self, song: Song) -> float:
        """Give a song's mean score, or NaN if it has only drawn sounds."""
        if self.is_in_table(song):
            return float(self.ranking.scores[song.number])
        scores = [sound.score for sound in song.sounds.values() if not math.isnan(sound.score)]
        return sum(scores) / len(scores) if scores else math.nan

    def is_in_table(self, song: Song) -> bool:
        return song.number < len(self._scores) and not math.isnan(self._scores[song.number])

    def sizes(self, view: View) -> dict[str, int]:
        self._regroup()
        return self.ranking.sizes(view.site, view.day)

    def page(self, view: View, start: int, size: int, claimed: Set[int] = frozenset()) -> Page:
        """Give a page of a queue. Songs with a syllable whose id is `claimed` by another reviewer are left out."""
        (length, at), review = self._queue(view), self._review
        disputed = self._decided(replace(view, state="disputed")) if view.state == "open" and not start else []

        def is_free(song: int) -> bool:
            return not claimed or claimed.isdisjoint(map(review.id, review.songs[song].sounds))

        def listed(places: Iterable[int]) -> Iterator[tuple[int, int]]:
            return ((place, song) for place in places if (song := at(place)) is not None and is_free(song))

        start = min(max(start, 0), length)
        found = list(islice(listed(range(start, length)), size + 1))
        before = list(islice(listed(range(start - 1, -1, -1)), size))
        following = found[size][0] if len(found) > size else None
        songs = [*islice(filter(is_free, disputed), size), *(song for _, song in found[:size])]
        return Page(list(dict.fromkeys(songs)), before[-1][0] if before else None, following)

    def after_change(self, view: View, shown: list[int]) -> list[int]:
        """Give the songs to show next. For presence, the next best follows a refuted song, until one is confirmed."""
        if view.chosen_by not in PRESENCE_QUEUES:
            return shown
        confirmed, cards = self._confirmed(view), [self._review.songs[number] for number in shown]
        last_of_cell = {self._cell(view, song): song for song in cards}
        kept: list[int | None] = []
        for song in cards:
            cell = self._cell(view, song)
            if song.number in self._review.decided:
                kept.append(song.number)
            if last_of_cell[cell] is song:
                songs, ranges = self.ranking.cells(*cell, by_day=view.queue == "daily")
                kept += [self._best(view, songs[first:end], confirmed) for first, end in ranges[:1]]
        return [song for song in dict.fromkeys(kept) if song is not None]

    def _queue(self, view: View) -> _Queue:
        self._regroup()
        if view.chosen_by == "decided":
            decided = self._decided(view)
            return _Queue(len(decided), decided.__getitem__)
        if view.queue in PRESENCE_QUEUES:
            songs, ranges = self.ranking.cells(view.label, view.site, view.day, by_day=view.queue == "daily")
            confirmed = self._confirmed(view)
            return _Queue(len(ranges), lambda place: self._best(view, songs[slice(*ranges[place])], confirmed))
        if view.queue == MISSED_QUEUE:
            return self._missed(view)
        rising = self.ranking.rising(view.label, view.site, view.day)
        count = len(rising)
        # Active learning's choices come first, and then the rest from the lowest score up.
        chosen = self._teaching_songs() if view.queue == "teaching" else []
        first = [song.number for song in chosen if view.holds(song) and view.label in ("", song.label)]
        listed = set(first)
        offset, step = {FAIR_QUEUE: (count // 2, _golden_step(count)), "highest": (-1, -1)}.get(view.queue, (0, 1))

        def at(place: int) -> int | None:
            is_first = place < len(first)
            song = first[place] if is_first else int(rising[(offset + (place - len(first)) * step) % count])
            if view.state != "all" and not self.awaits(view, song):
                return None
            if is_first or listed.isdisjoint(map(self._teaching_song_of_row.get, self._review.songs[song].sounds)):
                return song
            return None  # It overlaps a card that came first.

        return _Queue(len(first) + count, at)

    def _missed_queue(self, view: View) -> _Queue:
        review, survey = self._review, self.stretches.survey
        sample = self.stretches.sample([view.label] if view.label else list(filter(is_species, survey.classes)))
        sample["file"] = survey.files["file"].array[sample["row"].to_numpy()]
        places = review.folder.places(sample["file"], sample["start_s"].to_numpy())
        sample = sample[is_at(places, view.site, view.day)]
        stretches = sample[["file", "start_s", "end_s", "label"]].to_numpy(object).tolist()

        def at(place: int) -> int | None:
            file, start_s, end_s, label = stretches[place]
            sound = Sound(file, (start_s, end_s, math.nan, math.nan), label, 0.0)
            if (row := review.find_added(sound)) is None:
                row = review.add(sound)
                review.songs.make([{row: sound}])
            song = review.songs.number_of(row)
            return song if view.state == "all" or self.awaits(view, song) else None

        return _Queue(len(stretches), at)

    def awaits(self, view: View, song: int) -> bool:
        """Tell whether a song needs a verdict. The fair queue repeats those of other queues, or it would be biased."""
        if self._is_open(song):
            return True
        outcome = self._review.decided.get(song)
        is_fair_queue = view.chosen_by == FAIR_QUEUE
        return outcome is not None and (outcome.state == "disputed" or (is_fair_queue and outcome.uncounted))

    def _is_open(self, song: int) -> bool:
        review = self._review
        if song in review.decided:
            return review.decided[song].state == "open"
        # A card from active learning may have been decided as part of a song of the table.
        return song < len(self._scores) or review.outcome(review.songs[song]).state == "open"

    def _decided(self, view: View) -> list[int]:
        def is_wanted(outcome: Outcome) -> bool:
            is_of_label = view.label in ("", self._review.group(outcome.song), *outcome.given)
            return view.state in ("decided", outcome.state) and is_of_label and view.holds(outcome.song)

        latest_first = reversed(self._review.decided.values())
        songs = [outcome.song for outcome in latest_first if not outcome.repeat and is_wanted(outcome)]
        if view.queue in ("highest", "lowest"):
            songs.sort(key=lambda song: np.nan_to_num(self.score(song)), reverse=view.queue == "highest")
        return [song.number for song in songs]

    def _cell(self, view: View, song: Song) -> tuple[str, str, str]:
        """Give the species, site and perhaps day at which a song would show presence."""
        return song.label, song.site, song.day if view.queue == "daily" or view.day else ""

    def _confirmed(self, view: View) -> set[tuple[str, ...]]:
        outcomes = [outcome for outcome in self._review.decided.values() if outcome.state != "disputed"]
        return {(label, *self._cell(view, outcome.song)[1:]) for outcome in outcomes for label in outcome.given}

    def _best(self, view: View, cell: Ints, confirmed: set[tuple[str, ...]]) -> int | None:
        if self._cell(view, self._review.songs[int(cell[0])]) in confirmed:
            return None
        return next(filter(self._is_open, map(int, cell)), None)

    def _teaching_songs(self) -> list[Song]:
        """Give the songs that active learning chose. They are chosen on first use, and after each new model."""
        review, ranking = self._review, self.ranking
        if self._teaching_for is not ranking and review.folder.survey and review.folder.kind == "survey":
            self._teaching, self._teaching_for = [], ranking  # If it fails, the rest of the queue still opens.
            lines = active_learning_queue(review.folder.survey, review.folder.table)
            cards: dict[int, dict[int, Sound]] = {}
            columns = ["card", "row", "file", "label", "probability", *BOX_COLUMNS]
            for card, row, file, label, score, *box in lines[columns].to_numpy(object).tolist():
                sound = Sound(file, tuple(box), label, score)
                cards.setdefault(card, {})[self._row_of(sound, row)] = sound
            self._teaching = review.songs.make(self._whole_bouts(cards.values()))
            self._teaching_song_of_row = {row: song.number for song in self._teaching for row in song.sounds}
        return self._teaching

    def _whole_bouts(self, cards: Iterable[dict[int, Sound]]) -> list[dict[int, Sound]]:
        """Merge cards that hold parts of one of the table's bouts into that bout, since a sequence is judged whole."""
        review = self._review
        if not review.folder.has_bouts:
            return list(cards)
        merged: dict[int, dict[int, Sound]] = {}
        for place, sounds in enumerate(cards, 1):
            songs = (review.songs.of(row) for row in sounds if not review.is_added(row))
            bout = next((song for song in songs if song.label == BOUT), None)
            merged.setdefault(bout.number if bout else -place, dict(bout.sounds) if bout else {}).update(sounds)
        return list(merged.values())

    def _row_of(self, sound: Sound, row: int) -> int:
        """Give a sound's row, adding one if the table has none. A window without a band has a row for each label."""
        is_window = math.isnan(sound.box[2])
        if row >= 0 and not (is_window and self._review.sound(row).label != sound.label):
            return row
        key = (sound.file, sound.box[0], sound.box[1], sound.label if is_window else sound.box[2])
        if key not in self._under_threshold:
            self._under_threshold[key] = self._review.add(sound)
        return self._under_threshold[key]

    def _regroup(self) -> None:
        """Rank the songs again if decisions have moved syllables between clusters."""
        clusters, songs = self._review.clusters, self._review.songs.table
        if clusters and self._grouped_as is not clusters.names:
            labels = pd.Categorical([clusters.of(row) for row in range(len(songs))])
            self.ranking, self._grouped_as = Ranking(songs.assign(label=labels), self._scores), clusters.names


def _golden_step(count: int) -> int:
    """Find a step near the golden section that visits every place once. Any run of them covers the scores evenly."""
    return next(step for step in range(round(0.618 * count), 2 * count + 2) if math.gcd(step, count) == 1)
