"""Unlabelled sound from the user's sites as negatives, less whatever in it sounds like their classes."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.arrays import Bools, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.audio.reader import FileStatus, Reader, map_recordings
from dunnock.describe.base import Description
from dunnock.detect.base import Detector, own_boxes
from dunnock.labels.events import REJECT_LABEL
from dunnock.training.syllables import BACKGROUND, CLEAN, REVIEWED, Syllables

MOST_MINUTES = 120  # so that a whole season can be given
_TYPICAL = 0.5  # A background sound is taken for a class if it scores as well as this share of held-out examples.


def background_syllables(
    files: Sequence[Path], detector: Detector, description: Description, channel: int | None
) -> tuple[list[Syllables], list[FileStatus]]:
    """The sounds at the start of recordings spread evenly over `files`, and the recordings that had problems."""
    sample = files[:: math.ceil(len(files) / MOST_MINUTES)]

    def listen(file: Path) -> tuple[list[Syllables], FileStatus]:
        def work(clip: Clip) -> Syllables:
            boxes = own_boxes(detector, clip)
            columns = {"label": REJECT_LABEL, "source": BACKGROUND, "copy": CLEAN, "example": str(file)}
            return Syllables.of(boxes, description.describe(clip, boxes), file=str(file), group=str(file), **columns)

        reader = Reader(work, max(detector.margin_s, description.margin_s), channel=channel)
        return reader.read(file, stop=MOST_MINUTES // len(sample))

    results, problems = map_recordings(listen, sample, "Listening to the background")
    return [part for parts in results for part in parts if len(part.table)], problems


def sounds_like_a_class(table: pd.DataFrame, scores: Floats, targets: Ints, classes: Sequence[str]) -> Bools:
    """Which background rows a fit without them names. The other rows' scores are held out; the last is the reject's."""
    lead = scores[:, :-1] - scores[:, -1:]
    examples = np.flatnonzero((targets < len(classes)) & ~np.isnan(scores[:, 0]))
    weights = table["weight"].to_numpy()[examples]
    typical = float(np.quantile(lead[examples, targets[examples]], _TYPICAL, weights=weights, method="inverted_cdf"))
    if (table["source"] == REVIEWED).any():  # A reviewed survey does hold the classes, so any lead is enough.
        typical = min(typical, 0)
    possible = table["not_label"].to_numpy()[:, None] != np.array(classes, object)
    return np.asarray((table["source"] == BACKGROUND).to_numpy() & ((lead >= typical) & possible).any(axis=1))
