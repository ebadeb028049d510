"""A simulated reviewer, who knows what was sung and decides as one would on the review page."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from dunnock.labels.events import NEGATIVE_LABELS, REJECT_LABEL
from dunnock.review.folder import open_folder
from dunnock.review.precision import FAIR_QUEUE
from dunnock.review.queues import Queues, View
from dunnock.review.review import Review
from dunnock.review.sounds import Sound


def review_songs(folder: Path, truth: pd.DataFrame, days: Iterable[str] = ("",)) -> Counter[str]:
    """Decide every song of a survey on these days, or on all. Returns how many are in each state."""
    review = Review(open_folder(folder))
    queues = Queues(review)
    for view in (View(FAIR_QUEUE, day=day) for day in days):
        for number in queues.page(view, 0, len(review)).songs:
            label = _true_label(review.songs[number].sounds.values(), truth)
            review.relabel(None, label, song=number, chosen_by=view.chosen_by)
    return Counter(outcome.state for outcome in review.decided.values())


def name_clusters(folder: Path, truth: pd.DataFrame) -> dict[str, str]:
    """Name each type in a folder from `cluster` after most of its members. Returns the names."""
    review = Review(open_folder(folder))
    sounds = [review.sound(row) for row in range(len(review))]
    types = sorted({sound.label for sound in sounds if sound.label.startswith("type-")})
    names = {kind: _true_label((sound for sound in sounds if sound.label == kind), truth) for kind in types}
    for kind, name in names.items():
        review.name_cluster(kind, name)
    return names


def _true_label(sounds: Iterable[Sound], truth: pd.DataFrame) -> str:
    """Give the label that is truly sung at the middle of most of the sounds."""
    votes: Counter[str] = Counter()
    for sound in sounds:
        middle_s = (sound.box[0] + sound.box[1]) / 2
        is_there = (truth["file"] == sound.file) & (truth["start_s"] <= middle_s) & (middle_s <= truth["end_s"])
        votes.update([label for label in truth["label"][is_there] if label not in NEGATIVE_LABELS] or [REJECT_LABEL])
    return votes.most_common(1)[0][0]
