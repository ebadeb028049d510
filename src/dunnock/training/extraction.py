"""From labelled recordings to described syllables."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Bools, Boxes, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.audio.reader import FileStatus, Reader
from dunnock.describe.base import Described, Description
from dunnock.detect.base import Detector, Fittable
from dunnock.errors import LabelError
from dunnock.labels.events import REJECT_LABEL, is_unknown
from dunnock.parallel import map_threads
from dunnock.progress import track
from dunnock.training.label_boxes import UNLABELLED, detected_twins, given_boxes, training_boxes
from dunnock.training.noise import Noise
from dunnock.training.sampling import thin_out

log = logging.getLogger(__name__)

END_TOLERANCE_S = 0.010
DETECTED_COPY = -1


@dataclass(frozen=True, eq=False)
class Syllables:
    """`table` has one row per box; `values[i]` describes the box in position `owner[i]`.

    Columns: BOX_COLUMNS, `file`, `label`, `group`, `prominence` (NaN if the description gives none), `example` (the
    index of the row that labelled it, or −1 for an unlabelled sound in a fully annotated file) and `copy` (its
    position in the list of noise conditions, or DETECTED_COPY for the detector's version of a user's box).
    """

    table: pd.DataFrame
    values: Floats
    owner: Ints
    problems: tuple[FileStatus, ...] = ()

    def take(self, boxes: Ints) -> "Syllables":
        features = Described(self.values, self.owner).take(boxes)
        return Syllables(self.table.iloc[boxes].reset_index(drop=True), features.values, features.owner, self.problems)

    def subset(self, keep: Bools) -> "Syllables":
        return self if keep.all() else self.take(np.flatnonzero(keep))


@dataclass(frozen=True)
class Extractor:
    """Finds and describes the syllables that labels point at.

    With `as_given`, every timed label is one box, whatever the detector thinks. `conditions` lists the copies to
    describe, None being the clean one; test noise is added before detection, training noise after it.
    `most_per_label` thins out the syllables that one label covers in one chunk.
    """

    detector: Detector
    description: Description
    fully_annotated: bool = False
    as_given: bool = False
    conditions: Sequence[Noise | None] = (None,)
    most_per_label: int | None = None
    channel: int | None = None
    seed: int = 0

    def extract(self, examples: pd.DataFrame) -> Syllables:
        """`examples` comes from `gather_examples`. Recordings that cannot be read are logged and left out."""
        recordings = [rows for _, rows in examples.groupby("file", sort=True)]
        parts: list[tuple[pd.DataFrame, Described]] = []
        problems = []
        for found, status in track(map_threads(self._recording, recordings), "Listening", total=len(recordings)):
            parts += found
            if status.message:
                log.warning("%s: %s", status.file, status.message)
            if status.status != "ok":
                problems.append(status)
        if not parts:
            raise LabelError("no syllable was found in the labelled recordings")
        firsts = np.cumsum([0] + [len(table) for table, _ in parts])
        return Syllables(
            pd.concat([table for table, _ in parts], ignore_index=True),
            np.concatenate([features.values for _, features in parts]),
            np.concatenate([features.owner + first for (_, features), first in zip(parts, firsts, strict=False)]),
            tuple(problems),
        )

    def _recording(self, rows: pd.DataFrame) -> tuple[list[tuple[pd.DataFrame, Described]], FileStatus]:
        spans, unknown = rows[BOX_COLUMNS].to_numpy(np.float64), is_unknown(rows["label"]).to_numpy()
        # The extra last entry is what UNLABELLED (−1) picks.
        labels = np.array([*rows["label"], REJECT_LABEL], object)
        groups, index = np.array([*rows["group"], rows["group"].iloc[0]], object), np.r_[rows.index, UNLABELLED]
        file, exhaustive = rows["file"].iloc[0], self.fully_annotated and not only_spot_checked(rows)

        def described(copy: int, heard: Clip, boxes: Boxes, source: Ints) -> tuple[pd.DataFrame, Described]:
            features = self.description.describe(heard, boxes)
            keep = thin_out(source, features.prominence, self.most_per_label or len(boxes))
            features, source = features.take(keep), source[keep]
            columns = {"file": file, **dict(zip(BOX_COLUMNS, boxes[keep].T, strict=True)), "copy": copy}
            columns |= {"label": labels[source], "group": groups[source], "example": index[source]}
            columns["prominence"] = np.nan if features.prominence is None else features.prominence
            return pd.DataFrame(columns), features

        def work(clip: Clip) -> list[tuple[pd.DataFrame, Described]]:
            return [described(*found) for found in self._copies(clip, spans, unknown, exhaustive) if len(found[2])]

        margin_s = max(self.detector.margin_s, self.description.margin_s)
        results, status = Reader(work, margin_s, channel=self.channel).read(file)
        check_ends(rows, status)
        return [part for parts in results for part in parts], status

    def _copies(
        self, clip: Clip, spans: Boxes, unknown: Bools, exhaustive: bool
    ) -> Iterator[tuple[int, Clip, Boxes, Ints]]:
        timed = not np.isnan(spans[:, 0]).any()

        def find(heard: Clip) -> tuple[Boxes, Ints]:
            if self.as_given and timed:
                return given_boxes(heard, spans)
            boxes, source = training_boxes(heard, spans, self.detector, fully_annotated=exhaustive)
            keep = ~np.r_[unknown, False][source]
            return boxes[keep], source[keep]

        if not self.as_given and not isinstance(self.detector, Fittable):  # That kind learns to cut as the user does.
            twins, source = detected_twins(clip, spans, self.detector)
            yield DETECTED_COPY, clip, twins[~unknown[source]], source[~unknown[source]]
        boxes, source = find(clip)
        for copy, noise in enumerate(self.conditions):
            if noise is None:
                yield copy, clip, boxes, source
            elif len(boxes):
                heard = noise.added_to(clip, spans if timed else boxes, per_syllable=timed, seed=self.seed)
                yield copy, heard, *(find(heard) if noise.part == "test" else (boxes, source))


def only_spot_checked(rows: pd.DataFrame) -> bool:
    """Whether a recording's labels all come from reviewing a survey, which leaves most of its birds unlabelled."""
    return "spot_check" in rows and bool(rows["spot_check"].notna().all())


def check_ends(rows: pd.DataFrame, status: FileStatus) -> None:
    """A label past the end of a whole recording belongs to some other recording."""
    late = rows[rows["end_s"] > status.duration_s + END_TOLERANCE_S + 1e-9]
    if status.status == "ok" and len(late):
        raise LabelError(
            f"{late['origin'].iloc[0]}: the event ends at {late['end_s'].iloc[0]:g} s, "
            f"but {status.file} lasts only {status.duration_s:.3f} s" + (status.message and f"; {status.message}")
        )
