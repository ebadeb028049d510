"""The card that shows a song under review."""

import math
from typing import NamedTuple

from dunnock.errors import AudioError
from dunnock.labels.events import UNKNOWN
from dunnock.model.joining import BOUT
from dunnock.review.queues import Queues, View
from dunnock.review.review import Review
from dunnock.review.songs import LONGEST_S
from dunnock.review.sounds import Opinion
from dunnock.survey.summary.songs import CHANGED, has_changed
from dunnock.taxa.labels import common_name
from dunnock.view.card import CONTEXT_S, SYLLABLE_CONTEXT_S, Card, Window
from dunnock.view.html import render

MOST_NEIGHBOURS = 200


class Syllable(NamedTuple):
    """A syllable on a card. `box` has a band even if the sound has none, so that the page can draw it."""

    row: int
    box: list[float]
    has_band: bool
    name: str
    state: str


class Cards:
    def __init__(self, review: Review, queues: Queues) -> None:
        self._review, self._queues = review, queues

    def card(self, number: int) -> Card:
        folder, song = self._review.folder, self._review.songs[number]
        # A stretch has no context, or a bird outside it would be counted in it.
        context_s = 0.0 if song.is_stretch else SYLLABLE_CONTEXT_S if folder.has_types else CONTEXT_S
        return Card(
            song.file,
            song.box,
            Window.around(song.box, context_s, longest_s=1.5 * LONGEST_S),
            f"picture/{number}",
            f"sound/{number}",
            site=song.site,
            time=folder.clock_time(song.file, song.box[0]),
            channel=self._review.channel(next(iter(song.sounds))),
        )

    def playable(self, number: int) -> Card:
        """Give a card to draw or play, unless other sound has taken its recording's place."""
        card, survey = self.card(number), self._review.folder.survey
        if survey and has_changed(survey, card.file):
            raise AudioError(f"{card.file}: {CHANGED}")
        return card

    def html(self, number: int, view: View) -> str:
        review, song, card = self._review, self._review.songs[number], self.card(number)
        outcome, window = review.outcome(song), card.window
        syllables = []
        for row in review.syllables(song):
            box = list(review.box(row))
            has_band = not math.isnan(box[2])
            box[2:] = box[2:] if has_band else [0, window.top_hz]
            name = common_name(review.label(song, row))
            syllables.append(Syllable(row, box, has_band, name, review.state(song, row)))
        others = [row for row in review.during(song.file, window.start_s, window.end_s) if row not in song.sounds]
        is_bout = review.folder.has_bouts and song.label == BOUT
        proposal = review.proposal(song, next(iter(song.sounds)))
        return render(
            "review/card.html",
            number=number,
            card=card,
            name="Bout" if is_bout else common_name(proposal),
            score=math.nan if review.clusters else self._queues.score(song),
            is_bout=is_bout,
            is_stretch=song.is_stretch,
            is_unnamed=proposal == UNKNOWN,
            syllables=syllables,
            neighbours=[review.box(row) for row in others[:MOST_NEIGHBOURS]],
            state=outcome.state if syllables else "removed",
            label=common_name(outcome.label),
            is_unexpected=song.is_unexpected,
            opinions=sorted({(each.reviewer, _said(each)) for row in song.sounds for each in review.opinions(row)}),
            notes=sorted({review.decisions[row].note for row in song.sounds if row in review.decisions} - {""}),
            awaits=bool(syllables) and self._queues.awaits(view, number),
            other="Other type" if review.folder.has_types else "Other bird",
        )


def _said(opinion: Opinion) -> str:
    if opinion.verdict == "relabelled":
        return "not this one" if opinion.label == UNKNOWN else common_name(opinion.label)
    return opinion.verdict if opinion.verdict in ("accepted", "rejected", "unsure") else ""
