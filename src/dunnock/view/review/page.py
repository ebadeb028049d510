"""What the review page shows, and what it may ask for."""

import math
from collections.abc import Callable
from itertools import islice
from typing import Any

from dunnock.labels.events import NEGATIVE_LABELS, UNKNOWN
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.view.card import CONTEXT_S, SYLLABLE_CONTEXT_S, Card, Window
from dunnock.view.html import render
from dunnock.view.review.precision import THRESHOLDS_FILE, precision_table, thresholds
from dunnock.view.review.queues import ADDED, Order, Review

CARDS = 12
Answer = dict[str, Any]


class ReviewPage:
    """Each of `actions` takes the fields of a JSON request, and gives those of the answer."""

    def __init__(self, review: Review) -> None:
        self.review = review
        self.actions: dict[str, Callable[..., Answer]] = {
            "queue": self.queue,
            "precision": self.precision,
            "save-thresholds": self.save_thresholds,
        }
        changes = (review.accept, review.reject, review.relabel, review.move, review.draw, review.clear)
        for change in (*changes, review.name_group, review.undo):
            self.actions[change.__name__] = self._redrawing(change)

    def home(self) -> str:
        folder = self.review.folder
        return render("review.html", title=f"Review of {folder.path.name}", clusters=folder.is_clusters)

    def window(self, row: int) -> Window:
        context_s = SYLLABLE_CONTEXT_S if self.review.folder.is_clusters else CONTEXT_S
        return Window.around(self.review.sound(row).box, context_s)

    def queue(self, group: int, order: Order, start: int, reviewed: bool) -> Answer:
        found = list(islice(self.review.queue(group, order, start, reviewed=reviewed), CARDS + 1))
        following = found[CARDS][0] if len(found) > CARDS else None
        return self._state([row for _, row in found[:CARDS]]) | {"next": following}

    def precision(self, wanted: float) -> Answer:
        path = self.review.folder.path / THRESHOLDS_FILE
        rows = precision_table(self.review, wanted).to_dict("records")
        return {"html": render("review_precision.html", rows=rows, wanted=wanted), "saved": path.exists()}

    def save_thresholds(self, wanted: float) -> Answer:
        path = self.review.folder.path / THRESHOLDS_FILE
        found = thresholds(precision_table(self.review, wanted))
        write_csv(found, path)
        return {"message": f"Saved for {len(found)} species. Analyse again with --thresholds {path}"}

    def _redrawing(self, change: Callable[..., list[int]]) -> Callable[..., Answer]:
        """Make a change, and redraw the cards on `shown`, with the changed one if it is a single sound."""

        def act(shown: list[int], **arguments: Any) -> Answer:
            for row in shown:  # A request that cannot be answered must fail before it changes anything.
                self.review.sound(row)
            rows = change(**arguments)
            single = rows if len(rows) == 1 else []
            return self._state(list(dict.fromkeys(shown + single))) | {"changed": len(rows), "focus": single}

        return act

    def _state(self, rows: list[int]) -> Answer:
        review = self.review
        groups = [
            (group, label, review.group_name(group), len(review.members[group]), review.reviewed[group])
            for group, label in enumerate(review.labels)
        ]
        if count := review.reviewed[ADDED]:
            groups.append((ADDED, "", "Drawn in, or from earlier runs", count, count))
        given = {label for counts in review.given_labels for label, count in counts.items() if count}
        return {
            "cards": [{"row": row, "html": self._card(row)} for row in rows],
            "groups": [dict(zip(("id", "label", "name", "size", "reviewed"), group, strict=True)) for group in groups],
            "labels": sorted(given | set(review.labels) | set(review.folder.classes)),
        }

    def _card(self, row: int) -> str:
        review, window = self.review, self.window(row)
        sound, decision, box = review.sound(row), review.decisions.get(row), review.box(row)
        near = review.neighbours(row, window.start_s - CONTEXT_S, window.end_s)
        band = [0 if math.isnan(box[2]) else box[2], window.top_hz if math.isnan(box[3]) else box[3]]
        scored = sound.label and not review.folder.is_clusters
        return render(
            "review_card.html",
            row=row,
            card=Card(sound.file, box, window, f"picture/{row}", f"sound/{row}"),
            heading=f"{sound.label} · {sound.score:.2f}" if scored else sound.label or "Added",
            box=[*box[:2], *band],
            neighbours=[review.box(other) for other in near],
            banded=not math.isnan(box[2]),
            label=decision.label if decision and decision.label != sound.label else "accepted",
            state=self._card_state(row),
        )

    def _card_state(self, row: int) -> str:
        """By the label, not the verdict, which may have been about another model's guess."""
        sound, decision = self.review.sound(row), self.review.decisions.get(row)
        if decision is None:
            return "open" if sound.label else "removed"
        if decision.label.lower() in NEGATIVE_LABELS:
            return "rejected"
        if decision.label.lower() == UNKNOWN:
            return "unknown"
        agrees = not sound.label or decision.label == self.review.group_name(self.review.group_of(row))
        return "accepted" if agrees else "relabelled"
