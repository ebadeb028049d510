"""Unlabelled sound from the user's sites as negatives."""

import math
from collections.abc import Sequence
from pathlib import Path

from dunnock.audio.clip import Clip
from dunnock.audio.reader import FileStatus, Reader, map_recordings
from dunnock.describe.base import Description
from dunnock.detect.base import Detector, own_boxes
from dunnock.labels.events import REJECT_LABEL
from dunnock.training.syllables import BACKGROUND, CLEAN, Syllables

MOST_MINUTES = 120  # so that a whole season can be given


def background_syllables(
    files: Sequence[Path], detector: Detector, description: Description, channel: int | None
) -> tuple[list[Syllables], list[FileStatus]]:
    """Extract the sounds at the start of an even sample of `files`. Also return the files that had problems."""
    sample = files[:: math.ceil(len(files) / MOST_MINUTES)]

    def extract(file: Path) -> tuple[list[Syllables], FileStatus]:
        def work(clip: Clip) -> Syllables:
            boxes = own_boxes(detector, clip)
            columns = {"label": REJECT_LABEL, "source": BACKGROUND, "copy": CLEAN, "example": str(file)}
            return Syllables.of(boxes, description.describe(clip, boxes), file=str(file), group=str(file), **columns)

        reader = Reader(work, max(detector.margin_s, description.margin_s), channel=channel)
        return reader.read(file, stop=MOST_MINUTES // len(sample))

    results, problems = map_recordings(extract, sample, "Extracting the background")
    return [part for parts in results for part in parts if len(part.table)], problems
