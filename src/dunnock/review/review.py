"""A review in progress: what a reviewer can decide about a song, or about one of its syllables."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dunnock.errors import UsageError
from dunnock.labels.columns import tidy_label
from dunnock.labels.events import NEGATIVE_LABELS, REJECT_LABEL, UNKNOWN
from dunnock.labels.extents import read_extent
from dunnock.review.clusters import Clusters
from dunnock.review.folder import Folder
from dunnock.review.precision import FAIR, FAIR_QUEUE
from dunnock.review.songs import Song, Songs
from dunnock.review.sounds import Box, Decision, Sound, Sounds
from dunnock.store.decisions import PENDING

LONGEST_LABEL = 200
LONGEST_NOTE = 2000
_AWAITING, _VERDICTS = ("disputed", "open", "unsure"), ("accepted", "relabelled", "unknown", "rejected")
STATES = (*_AWAITING, *_VERDICTS)
"""The states of a syllable. A song has the first of these that any of its syllables has."""


class Outcome(NamedTuple):
    """A song's state, the label of its syllables in that state, and all the labels that it was `given`.

    It is `uncounted` if it was decided outside the fair sample, and a `repeat` if it is part of another decided card.
    """

    song: Song
    state: str
    label: str
    given: frozenset[str]
    uncounted: bool
    repeat: bool = False


class Review(Sounds):
    """The actions of a reviewer on one folder. It is for one thread at a time.

    A change is about the syllable `row` or, if that is None, the whole `song`. `chosen_by` is the queue that showed it.
    Each change returns the number of its action, for `undo`, or None if there was nothing to store.
    """

    def __init__(self, folder: Folder, reviewer: str = "") -> None:
        super().__init__(folder, _checked_label(reviewer) if reviewer.strip() else "")
        self.songs = Songs(self)
        self.clusters = Clusters(self) if folder.kind == "clusters" else None
        self.decided: dict[int, Outcome] = {}
        """The songs that have a decision of their own, by number, the latest last."""
        self._cards_of_row: dict[int, set[int]] = {}
        self._update(self.decisions)

    def refresh(self) -> None:
        """Take in what other reviewers have decided."""
        rows = self.read_changes()
        self.songs.place_added()
        self._update(rows)

    def accept(self, row: int | None, *, song: int | None = None, chosen_by: str = "") -> int | None:
        card, rows = self._covered(row, song)
        labels = {each: self.proposal(card, each) for each in rows}
        if UNKNOWN in labels.values():
            raise UsageError("this sound has no name to accept; relabel it or reject it")
        return self._decide(card, labels, chosen_by)

    def reject(self, row: int | None, *, song: int | None = None, chosen_by: str = "") -> int | None:
        return self.relabel(row, REJECT_LABEL, song=song, chosen_by=chosen_by)

    def relabel(self, row: int | None, label: str, *, song: int | None = None, chosen_by: str = "") -> int | None:
        card, rows = self._covered(row, song)
        return self._decide(card, dict.fromkeys(rows, _checked_label(label)), chosen_by)

    def doubt(self, row: int | None, *, song: int | None = None, chosen_by: str = "") -> int | None:
        """Mark as "unsure", which leaves the song unverified and takes it out of the queues."""
        card, rows = self._covered(row, song)
        return self._store({each: self._pending(card, each, "unsure") for each in rows}, card)

    def note(self, row: int | None, text: str, *, song: int | None = None, chosen_by: str = "") -> int | None:
        if len(text) > LONGEST_NOTE or not text.replace("\n", "").isprintable():
            raise UsageError(f"expected a note of up to {LONGEST_NOTE:,} printable characters")
        card, _ = self._covered(row, song)
        rows = self.syllables(card) if row is None else [row]
        return self._store({each: self._unchanged(card, each)._replace(note=text.strip()) for each in rows}, card)

    def move(self, row: int, box: Sequence[float], *, song: int | None = None, chosen_by: str = "") -> int | None:
        """Correct a box. This gives no verdict on its label, since it may have been moved by accident."""
        card, _ = self._covered(row, song)
        moved, band = self._checked_box(card.file, box), self.box(row)[2:]
        if math.isnan(band[0]):  # A sound that came without a band stays so.
            moved = (*moved[:2], *band)
        return self._store({row: self._unchanged(card, row)._replace(box=moved)}, card)

    def draw(
        self, row: int | None, box: Sequence[float], label: str = "", *, song: int | None = None, chosen_by: str = ""
    ) -> int | None:
        """Add a missed syllable. Without a `label` it takes the song's or syllable's, and any verdict of theirs."""
        card, _ = self._covered(row, song)
        state = self.outcome(card).state if row is None else self.state(card, row)
        is_verdict = bool(label) or self.clusters is not None or state in _VERDICTS
        label = _checked_label(label or (self.outcome(card).label if row is None else self.label(card, row)))
        proposed = label if self.folder.has_bouts else card.label
        row = self.add(Sound(card.file, self._checked_box(card.file, box), proposed))
        if self.folder.joining:
            self.songs.extend(card, row)
        else:
            self.songs.make([{row: self.sound(row)}])
        decision = self.decision(row, label, _verdict(label, "drawn") if is_verdict else "marked")
        if self.clusters:
            decision = self.clusters.placed(row, decision, beside=next(iter(card.sounds)))
        return self._store({row: decision._replace(chosen_by=chosen_by)}, self.songs.of(row))

    def clear(self, row: int | None, *, song: int | None = None) -> int | None:
        card, _ = self._covered(row, song)
        rows = [each for each in (card.sounds if row is None else [row]) if self._is_clearable(each)]
        if self.clusters:
            return self._store({each: self.clusters.cleared(each) for each in rows}, card)
        withdrawn = {each: self.decisions[each]._replace(label="", verdict="cleared") for each in rows}
        return self._store(withdrawn, card)

    def name_cluster(self, cluster: str, label: str) -> int | None:
        return self._store(self._clusters().renamed(cluster, _checked_label(label)))

    def merge_cluster(self, cluster: str, into: str) -> int | None:
        return self._store(self._clusters().merged(cluster, into))

    def split_cluster(self, cluster: str) -> int | None:
        return self._store(self._clusters().split(cluster))

    def undo(self, action: int) -> None:
        self.take_back(action)
        self.refresh()

    def syllables(self, song: Song) -> list[int]:
        """List a song's rows in order of time, without drawn ones that were removed."""
        rows = (row for row in song.sounds if row in self.decisions or not self.is_drawn(row))
        return sorted(rows, key=lambda row: self.box(row)[0])

    def group(self, song: Song) -> str:
        """Give the species or cluster that a song is listed under."""
        return self.clusters.of(next(iter(song.sounds))) if self.clusters else song.label

    def proposal(self, song: Song, row: int) -> str:
        return self.clusters.name(self.clusters.of(row)) if self.clusters else song.sounds[row].label

    def label(self, song: Song, row: int) -> str:
        is_named = row in self.decisions and self.decisions[row].verdict not in PENDING
        return self.decisions[row].label if is_named else self.proposal(song, row)

    def state(self, song: Song, row: int) -> str:
        """Give one of STATES. Labels are compared, since the verdict may have been on another model's prediction."""
        decision = self.decisions.get(row)
        if decision is None or decision.verdict in ("grouped", "marked"):
            return "open"
        if decision.verdict in PENDING:
            return decision.verdict
        if decision.label.lower() == UNKNOWN:
            return "unknown"
        was_moved = self.clusters is not None and decision.verdict == "relabelled"
        agrees = decision.label == self.proposal(song, row) and not was_moved
        return _verdict(decision.label, "accepted" if agrees else "relabelled")

    def outcome(self, song: Song) -> Outcome:
        states = {row: self.state(song, row) for row in self.syllables(song)}
        state = min(states.values(), key=STATES.index, default="open")
        labels = Counter(self.label(song, row) for row in states if states[row] == state)
        judged = [row for row in states if states[row] in _VERDICTS]
        given = frozenset(self.decisions[row].label for row in judged)
        uncounted = any(self._is_on_own_prediction(row) and self.decisions[row].chosen_by not in FAIR for row in judged)
        return Outcome(song, state, labels.most_common(1)[0][0] if labels else song.label, given, uncounted)

    def _covered(self, row: int | None, song: int | None) -> tuple[Song, list[int]]:
        """Give the song and the rows to decide: `row`, or else those awaiting a verdict, or those with its label."""
        card = self.songs.of(-1 if row is None else row) if song is None else self.songs[song]
        if row is not None:
            if row not in card.sounds:
                raise UsageError(f"song number {song} has no sound number {row}")
            return card, [row]
        outcome, rows = self.outcome(card), self.syllables(card)
        if awaiting := [each for each in rows if self.state(card, each) in _AWAITING]:
            return card, awaiting
        return card, [each for each in rows if self.label(card, each) == outcome.label]

    def _decide(self, song: Song, labels: dict[int, str], chosen_by: str) -> int | None:
        if chosen_by == FAIR_QUEUE and self.folder.joining:
            # A song counts for precision whole or not at all, since a reviewer picks out its wrong syllables first.
            rows = self.syllables(song)
            if all(row in labels or self.state(song, row) in _VERDICTS for row in rows):
                labels = {row: self.label(song, row) for row in rows} | labels
            else:
                chosen_by = "part"
        made = {}
        for row, label in labels.items():
            agrees = label == self.proposal(song, row) != UNKNOWN
            verdict = "drawn" if self.is_drawn(row) else "accepted" if agrees else "relabelled"
            # A corrected verdict stays in the fair sample.
            earlier = self.decisions.get(row)
            was_fair = earlier and earlier.chosen_by in FAIR and earlier.verdict != "marked"
            stays_fair = was_fair and self._is_on_own_prediction(row)
            decision = self._as_shown(song, row, label, _verdict(label, verdict))
            decision = decision._replace(chosen_by=earlier.chosen_by if earlier and stays_fair else chosen_by)
            made[row] = self.clusters.placed(row, decision) if self.clusters else decision
        return self._store(made, song)

    def _as_shown(self, song: Song, row: int, label: str, verdict: str) -> Decision:
        decision, shown = self.decision(row, label, verdict), song.sounds[row]
        if shown.label != decision.proposed:  # A model that was learned since proposed it.
            return decision._replace(proposed=shown.label, probability=shown.score)
        return decision

    def _pending(self, song: Song, row: int, verdict: str) -> Decision:
        decision = self._as_shown(song, row, self.proposal(song, row), verdict)._replace(chosen_by="pending")
        return self.clusters.placed(row, decision) if self.clusters else decision

    def _unchanged(self, song: Song, row: int) -> Decision:
        """Give a decision that leaves the sound's verdict as it is, to carry a new box or note."""
        earlier = self.decisions.get(row)
        if earlier and earlier.verdict == "disputed":
            raise UsageError("reviewers disagree on this sound; settle that first")
        if earlier and any(each.reviewer in (self.reviewer, "") for each in earlier.opinions):
            return earlier
        return self._pending(song, row, "marked")

    def _is_clearable(self, row: int) -> bool:
        return row in self.decisions and self.decisions[row].verdict != "grouped"

    def _is_on_own_prediction(self, row: int) -> bool:
        """Tell whether the row has a decision on the prediction of the survey's own model."""
        decision, sound = self.decisions.get(row), self.sound(row)
        is_same = decision is not None and (decision.proposed, decision.probability) == (sound.label, sound.score)
        return is_same and not self.is_added(row)

    def _store(self, made: dict[int, Decision], song: Song | None = None) -> int | None:
        made = {row: each._replace(song=song.id if song else 0) for row, each in made.items()}
        action = self.store(made)
        if song is not None:
            for row in song.sounds:
                self._cards_of_row.setdefault(row, set()).add(song.number)
        self._update(made)
        self.refresh()
        return action

    def _update(self, rows: Iterable[int]) -> None:
        """Update `decided` for the songs that hold these rows. A card from active learning may share another's."""
        if self.clusters:
            self.clusters.refresh()
            # Naming a cluster gives none of its thousands a decision of its own.
            grouped = {row for row, decision in self.decisions.items() if decision.verdict == "grouped"}
            rows = [row for row in rows if row not in grouped or self.songs.number_of(row) in self.decided]
        cards = (number for row in rows for number in (self.songs.number_of(row), *self._cards_of_row.get(row, ())))
        for number in dict.fromkeys(cards):
            song = self.songs[number]
            self.decided.pop(number, None)
            outcome = self.outcome(song)
            if any(self.state(song, row) != "open" for row in song.sounds):
                repeat = all(number not in self._cards_of_row.get(row, [number]) for row in song.sounds)
                self.decided[number] = outcome._replace(repeat=repeat)

    def _clusters(self) -> Clusters:
        if self.clusters is None:
            raise UsageError("only clusters can be named, split or merged as a whole")
        return self.clusters

    def _checked_box(self, file: str, box: Sequence[float]) -> Box:
        """Check and round a box, and cut it off at the recording's end and at half its sample rate."""
        if not (len(box) == 4 and 0 <= box[0] < box[1] < math.inf and 0 <= box[2] < box[3] < math.inf):
            raise UsageError(f"expected a box with 0 ≤ start < end and 0 ≤ low < high, got {list(box)}")
        extent = read_extent(file, self.folder.recordings["duration_s"].get(file))
        start_s, end_s = round(box[0], 4), min(round(box[1], 4), extent.length_s)
        low_hz, high_hz = float(round(box[2])), min(float(round(box[3])), extent.rate / 2)
        if start_s >= end_s or low_hz >= high_hz:
            raise UsageError("the recording has no sound there")
        return start_s, end_s, low_hz, high_hz


def _verdict(label: str, verdict: str) -> str:
    return "rejected" if label.lower() in NEGATIVE_LABELS else verdict


def _checked_label(label: str) -> str:
    label = tidy_label(" ".join(label.split()))
    if not 0 < len(label) <= LONGEST_LABEL or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in label):
        raise UsageError(f"expected a label of 1 to {LONGEST_LABEL} printable characters")
    return label
