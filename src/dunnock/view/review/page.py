"""What the review page shows, and what it may ask for."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

import pandas as pd

from dunnock.arrays import Ints
from dunnock.errors import UsageError
from dunnock.labels.events import REJECT_LABEL, UNKNOWN
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.model.joining import BOUT
from dunnock.model.loading import load_model
from dunnock.taxa.labels import common_name, scientific_name
from dunnock.view.html import render
from dunnock.view.review.cards import Cards
from dunnock.view.review.clusters import is_class
from dunnock.view.review.precision import THRESHOLDS_FILE, count_scores, precision_table, thresholds
from dunnock.view.review.queues import Queues, View
from dunnock.view.review.retraining import Retraining
from dunnock.view.review.review import Review

CARDS = 12
Answer = dict[str, Any]


class ReviewPage:
    """Each of `actions` takes the fields of a JSON request, and gives those of the answer."""

    def __init__(self, review: Review) -> None:
        self.review, folder = review, review.folder
        self.queues = Queues(review)
        self.cards = Cards(review, self.queues)
        self.actions: dict[str, Callable[..., Answer]] = {}
        self.actions["queue"] = self.queue
        for change in (review.accept, review.reject, review.relabel, review.move, review.draw):
            self.actions[change.__name__] = partial(self._decide, change)
        for other in (review.clear, review.undo, review.name_cluster, review.merge_cluster, review.split_cluster):
            self.actions[other.__name__] = partial(self._change, other)
        if folder.survey:
            retraining = Retraining(folder, folder.survey, self.queues)
            self.actions |= {"learn": retraining.learn, "learning": retraining.status}
        if folder.kind == "survey":
            self.actions |= {"precision": self.precision, "save_thresholds": self.save_thresholds}

    @cached_property
    def home(self) -> str:
        folder, songs, survey = self.review.folder, self.review.songs.table, self.review.folder.survey
        known: Iterable[str] = survey.classes if survey else ()
        # A ready-made model knows more species than its survey lists, and a song may be relabelled as any of them.
        if survey and survey.model_path and survey.about.get("keeps_species"):
            known = load_model(survey.model_path, trial=False).classes
        return render(
            "review/page.html",
            title=f"Review of {folder.path.name}",
            kind=folder.kind,
            has_bouts=folder.has_bouts,
            can_learn="learn" in self.actions,
            sites=sorted(set(folder.recordings["site"]) - {""}),
            days=[day for day in songs["day"].cat.categories if day],
            classes=_names({*known, REJECT_LABEL, UNKNOWN}),
        )

    def queue(self, view: dict[str, str], start: int) -> Answer:
        page = self.queues.page(View(**view), start, CARDS)
        return self._state(View(**view), page.songs) | {"previous": page.previous, "next": page.next}

    def precision(self, wanted: float) -> Answer:
        rows = sorted(self._precision(wanted).to_dict("records"), key=lambda row: _listing_order(row["label"]))
        html = render("review/precision.html", rows=rows, wanted=wanted)
        return {"html": html, "saved": (self.review.folder.path / THRESHOLDS_FILE).exists()}

    def save_thresholds(self, wanted: float) -> Answer:
        path = self.review.folder.path / THRESHOLDS_FILE
        found = thresholds(self._precision(wanted))
        write_csv(found, path)
        return {"message": f"Saved for {len(found)} species. Analyse again with --thresholds {path}"}

    @cached_property
    def _counts(self) -> dict[str, Ints]:
        return count_scores(self.review.folder.table["label"], self.review.folder.table["score"])

    def _precision(self, wanted: float) -> pd.DataFrame:
        review, folder = self.review, self.review.folder
        assert folder.survey
        decided = folder.table.iloc[sorted(row for row in review.decisions if not review.is_added(row))]
        decided = decided.astype({"file": str, "label": str}).rename(columns={"score": "probability"})
        return precision_table(folder.survey, self._counts, decided, wanted)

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
        answer: Answer = {"action": action}
        if len(review) > count:
            answer["drawn"] = {"row": count, "song": (drawn := review.songs.of(count).number)}
            if drawn not in songs and fields.get("song") in songs:
                songs.insert(songs.index(fields["song"]) + 1, drawn)
        return self._state(seen, self.queues.after_change(seen, songs)) | answer

    def _state(self, view: View, songs: list[int]) -> Answer:
        review, groups = self.review, self._groups(view)
        given = {label for outcome in review.decided.values() for label in outcome.given}
        known = review.clusters.names.values() if review.clusters else (group["label"] for group in groups)
        return {
            "cards": [{"song": song, "html": self.cards.html(song, view)} for song in songs],
            "groups": groups,
            "labels": _names({*known, *given} - {BOUT if review.folder.has_bouts else ""}),
        }

    def _groups(self, view: View) -> list[Answer]:
        """Each species or cluster, with its songs at the chosen site and day, and how many of them are decided."""
        review = self.review
        sizes, decided, given = Counter(self.queues.sizes(view)), Counter[str](), Counter[str]()
        for outcome in review.decided.values():
            song, label = outcome.song, review.group(outcome.song)
            is_extra = not self.queues.is_in_table(song)
            # A card that teaches is not counted beside the song of the table that it extends.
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


def _listing_order(label: str) -> tuple[bool, str]:
    return not is_class(label), common_name(label).casefold()


def _names(labels: Iterable[str]) -> list[tuple[str, str, str]]:
    """For completion: each label with its common and its scientific name."""
    return [(label, common_name(label), scientific_name(label)) for label in sorted(labels)]
