"""What the review page shows, and what it may ask for."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from itertools import compress
from typing import Any

import pandas as pd

from dunnock.errors import UsageError
from dunnock.labels.events import NEGATIVE_LABELS, REJECT_LABEL, UNKNOWN
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.model.joining import BOUT
from dunnock.model.loading import load_model
from dunnock.review.clusters import is_class
from dunnock.review.folder import open_folder
from dunnock.review.precision import THRESHOLDS_FILE, Sample, fair_sample, thresholds
from dunnock.review.queues import Queues, View
from dunnock.review.recall import estimates_table
from dunnock.review.retraining import Retraining
from dunnock.review.review import Review
from dunnock.review.sounds import Opinion
from dunnock.store.claims import claim, claimed_by_others
from dunnock.store.decisions.file import count_changes
from dunnock.survey.folder import Survey
from dunnock.survey.hits import read_examples
from dunnock.taxa.labels import common_name, scientific_name
from dunnock.view.card import embedded_cards
from dunnock.view.html import render
from dunnock.view.review.cards import Cards

CARDS = 12
_EXAMPLES = 3
Answer = dict[str, Any]


class ReviewPage:
    """The state of the page. Each of `actions` takes the fields of a JSON request, and gives those of the answer."""

    def __init__(self, review: Review) -> None:
        self._shown: dict[str, dict[int, tuple[Opinion, ...]]] = {}
        """By tab, the rows on its cards, and the opinions that it shows on each."""
        self._open(review)

    def _open(self, review: Review) -> None:
        self.review, folder = review, review.folder
        self._tab = self._sitting = secrets.token_hex(8)
        self._sample: tuple[int, Sample] | None = None
        self.queues = Queues(review)
        self.cards = Cards(review, self.queues)
        self.actions: dict[str, Callable[..., Answer]] = {"queue": self.queue, "stay": self.stay, "leave": self.leave}
        verdicts = review.accept, review.reject, review.relabel, review.doubt
        for change in (*verdicts, review.note, review.move, review.draw):
            self.actions[change.__name__] = partial(self._decide, change)
        for other in (review.clear, review.undo, review.name_cluster, review.merge_cluster, review.split_cluster):
            self.actions[other.__name__] = partial(self._change, other)
        if folder.survey:
            retraining = Retraining(folder, folder.survey, self.queues)
            self.actions |= {"learn": retraining.learn, "learning": retraining.status}
            self.actions |= {"apply": retraining.apply, "revert": retraining.revert}
        if folder.kind == "survey":
            self.actions |= {"precision": self.precision, "save_thresholds": self.save_thresholds}

    def answer(self, action: str, /, sitting: str | None = None, tab: str = "", **fields: Any) -> Answer:
        """Do an action for a tab. New results renumber the songs, so the `sitting` of an older page is refused."""
        if sitting not in (None, self._sitting) and action != "leave":
            raise UsageError("the survey has new results; reload this page")
        self._tab = tab or self._sitting
        self.review.refresh()
        self.review.shown = self._shown.get(self._tab, {})
        return self.actions[action](**fields)

    def home(self) -> str:
        """Render the page, with the survey's newest results."""
        folder = self.review.folder
        if folder.survey and not folder.survey.is_current():
            self.close()
            self._open(Review(open_folder(folder.path), self.review.reviewer))
        folder, songs, survey = self.review.folder, self.review.songs.table, self.review.folder.survey
        return render(
            "review/page.html",
            title=f"Review of {folder.path.name}",
            sitting=self._sitting,
            reviewer=self.review.reviewer,
            kind=folder.kind,
            examples=embedded_cards(read_examples(folder.path)[:_EXAMPLES]) if folder.kind == "hits" else [],
            has_bouts=folder.has_bouts,
            can_learn="learn" in self.actions,
            model=survey.about.get("model") if survey and survey.earlier_model else None,
            sites=sorted(set(folder.recordings["site"]) - {""}),
            days=[day for day in songs["day"].cat.categories if day],
            classes=_names([*_known_classes(survey), REJECT_LABEL, UNKNOWN]),
            negatives=sorted(NEGATIVE_LABELS),
        )

    def queue(self, view: dict[str, str], start: int) -> Answer:
        wanted, folder = View(**view), self.review.folder
        is_shared = wanted.state == "open" and folder.kind != "clusters"
        page = self.queues.page(wanted, start, CARDS, claimed_by_others(folder.path, self._tab) if is_shared else set())
        return self._state(wanted, page.songs) | {"previous": page.previous, "next": page.next}

    def stay(self) -> Answer:
        """Claim this tab's undecided cards, so that other reviewers do not get them."""
        undecided = (row for row, opinions in self._shown.get(self._tab, {}).items() if not opinions)
        claim(self.review.folder.path, self._tab, [self.review.id(row) for row in undecided])
        return {}

    def leave(self) -> Answer:
        self._shown.pop(self._tab, None)
        return self.stay()

    def close(self) -> None:
        for tab in self._shown:
            claim(self.review.folder.path, tab, ())
        self._shown.clear()

    def precision(self, wanted: float) -> Answer:
        table = self._precision(wanted)
        rows = sorted(table.to_dict("records"), key=lambda row: _listing_order(row["label"]))
        html = render("review/precision.html", rows=rows, wanted=wanted, has_recall="recall" in table)
        return {"html": html, "saved": (self.review.folder.path / THRESHOLDS_FILE).exists()}

    def save_thresholds(self, wanted: float) -> Answer:
        path = self.review.folder.path / THRESHOLDS_FILE
        found = thresholds(self._precision(wanted))
        write_csv(found, path)
        return {"message": f"Saved for {len(found)} species. Analyse again with --thresholds {path}"}

    def _precision(self, wanted: float) -> pd.DataFrame:
        path = self.review.folder.path
        if self._sample is None or self._sample[0] != count_changes(path):
            self._sample = count_changes(path), fair_sample(Survey(path))
        return estimates_table(self._sample[1], self.queues.stretches, wanted)

    def _decide(self, change: Callable[..., int | None], **fields: Any) -> Answer:
        return self._change(change, chosen_by=View(**fields.get("view", {})).chosen_by, **fields)

    def _change(self, change: Callable[..., int | None], shown: list[int], **fields: Any) -> Answer:
        """Make a change, and give the cards that are to take the place of those `shown`."""
        review, seen = self.review, View(**fields.pop("view", {}))
        # A request that cannot be answered must fail before it changes anything.
        songs, count = [review.songs[number].number for number in shown], len(review)
        if not all(isinstance(fields.get(name), int | None) for name in ("row", "song")):
            raise UsageError("expected whole numbers for the song and the row")
        action = change(**fields)
        outcome = review.decided.get(fields.get("song", -1))
        answer: Answer = {"action": action, "disputed": outcome is not None and outcome.state == "disputed"}
        if change == review.draw:
            answer["drawn"] = {"row": count, "song": (drawn := review.songs.of(count).number)}
            if drawn not in songs and fields.get("song") in songs:
                songs.insert(songs.index(fields["song"]) + 1, drawn)
        return self._state(seen, self.queues.after_change(seen, songs)) | answer

    def _state(self, view: View, songs: list[int]) -> Answer:
        review, groups = self.review, self._groups(view)
        self._shown[self._tab] = {row: review.opinions(row) for song in songs for row in review.songs[song].sounds}
        self.stay()
        given = {label for outcome in review.decided.values() for label in outcome.given}
        known = review.clusters.names.values() if review.clusters else (group["label"] for group in groups)
        return {
            "cards": [{"song": song, "html": self.cards.html(song, view)} for song in songs],
            "groups": groups,
            "labels": _names(sorted({*known, *given} - {BOUT if review.folder.has_bouts else ""})),
        }

    def _groups(self, view: View) -> list[Answer]:
        """List each species or cluster, with how many songs it has at the chosen site and day, and how many decided."""
        review = self.review
        sizes, decided, given = Counter(self.queues.sizes(view)), Counter[str](), Counter[str]()
        for outcome in review.decided.values():
            song, label = outcome.song, review.group(outcome.song)
            is_extra = not self.queues.is_in_table(song)
            # A card from active learning is not counted beside the song of the table that it extends.
            if view.holds(song) and not (is_extra and review.songs.extends_another(song)):
                sizes[label] += is_extra
                decided[label] += outcome.state != "open"
                given.update(outcome.given)
        if not review.folder.has_types:
            for label in filter(is_class, set(given) - set(sizes)):
                sizes[label] = decided[label] = given[label]
        groups = []
        for label, size in sizes.items():
            name = common_name(label)
            if review.clusters and review.clusters.name(label) != label:
                name, decided[label] = f"{common_name(review.clusters.name(label))} ({label})", size
            if size:
                groups.append({"label": label, "name": name, "size": size, "decided": decided[label]})
        return sorted(groups, key=lambda group: _listing_order(group["label"]))


def _known_classes(survey: Survey | None) -> list[str]:
    """List what a song may be relabelled as: the species found, then those likely here, then the rest of the world."""
    if survey is None:
        return []
    classes = survey.model_classes
    if survey.model_path and survey.about.get("keeps_species"):
        classes = list(load_model(survey.model_path, trial=False).classes)
    is_likely = survey.searched(classes)[1].sum(axis=0) > 0
    return [*sorted(survey.classes), *compress(classes, is_likely), *classes]


def _listing_order(label: str) -> tuple[bool, str]:
    return not is_class(label), common_name(label).casefold()


def _names(labels: Iterable[str]) -> list[tuple[str, str, str]]:
    """Give each label with its common and its scientific name, for autocompletion."""
    return [(label, common_name(label), scientific_name(label)) for label in dict.fromkeys(labels)]
