"""From labelled recordings to described syllables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Bools, Boxes, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.audio.identity import ChunkContent, chunk_content, sound_id
from dunnock.audio.reader import FileStatus, Reader, map_recordings
from dunnock.describe.base import Description
from dunnock.detect.base import Detector, Fittable
from dunnock.labels.channels import by_channel
from dunnock.labels.events import REJECT_LABEL, SONG_S, UNKNOWN, is_unknown
from dunnock.synth.rng import Rng
from dunnock.training.label_boxes import check_ends, detected_twins, label_margin_s, training_boxes, unlabelled_boxes
from dunnock.training.listening.distant import distant_copy
from dunnock.training.listening.noise import Noise
from dunnock.training.syllables import BACKGROUND, CLEAN, DETECTED, DISTANT, LABELLED, UNLABELLED, Syllables

_MOST_COPIES_OF_A_LABEL = 8


class Track(NamedTuple):
    """One channel of a recording, or their mix, with its labels."""

    file: str
    channel: int | None
    rows: pd.DataFrame


def tracks(examples: pd.DataFrame, channel: int | None) -> Iterator[Track]:
    """Each label is heard on the channel that it states, or else on `channel`."""
    for file, rows in examples.groupby("file", sort=True):
        for heard, own in by_channel(rows, channel):
            # A bird labelled on another channel is often heard on this one too, so it is not unlabelled sound.
            elsewhere = rows.drop(own.index).dropna(subset="start_s").assign(label=UNKNOWN)
            yield Track(str(file), heard, pd.concat([own, elsewhere]) if len(elsewhere) else own)


@dataclass(frozen=True)
class Extractor:
    """Finds and describes the syllables that labels point at, as they are, in each noise, and from afar.

    `distant_copies` is the number of excerpts for each class. `most_per_label` thins out the syllables that one label
    covers in one chunk. `detected_boxes` and `recut_over_s` are the recipe's.

    The fewer labels a class has, the more copies each gets. To serve several subsets of the examples, give each class's
    `fewest_labels` in any of them. A distant copy then has `most_labels`, the largest class for which it is made.
    """

    detector: Detector
    description: Description
    most_per_label: int
    fully_annotated: bool = False
    noises: Sequence[Noise] = ()
    distant_copies: int = 0
    seed: int = 0
    detected_boxes: bool = True
    recut_over_s: float | None = SONG_S
    fewest_labels: Mapping[str, int] | None = None

    def extract(self, examples: pd.DataFrame, channel: int | None) -> tuple[list[Syllables], list[FileStatus]]:
        """`examples` comes from `gather_examples`. Recordings that cannot be read are logged and left out."""
        labels_in_class = examples["label"].map(self.fewest_labels or examples["label"].value_counts())
        examples = examples.assign(copies=(self.distant_copies / labels_in_class).clip(upper=_MOST_COPIES_OF_A_LABEL))
        results, problems = map_recordings(self._track, list(tracks(examples, channel)), "Listening")
        return [part for parts in results for part in parts], problems

    def _track(self, track: Track) -> tuple[list[Syllables], FileStatus]:
        labelled = _LabelledTrack(self, track)
        margins_s = self.detector.margin_s, self.description.margin_s, label_margin_s(labelled.spans, self.recut_over_s)
        contents: list[ChunkContent] = []
        reader = Reader(
            labelled.syllables,
            max(margins_s),
            channel=track.channel,
            inspect=lambda *core: contents.append(chunk_content(*core)),
        )
        results, status = reader.read(track.file)
        check_ends(track.rows, status)
        sound = sound_id((content.digest for content in contents), track.channel)
        return [replace(part, table=part.table.assign(sound=sound)) for parts in results for part in parts], status


class _LabelledTrack:
    """The work on each chunk of one track. A box's `label` is the position of its label among the track's."""

    def __init__(self, settings: Extractor, track: Track) -> None:
        rows = track.rows
        self.settings, self.detector, self.file = settings, settings.detector, track.file
        self.spans, self.copies = rows[BOX_COLUMNS].to_numpy(np.float64), rows["copies"].to_numpy()
        self.exhaustive = settings.fully_annotated and not only_spot_checked(rows)
        not_label = rows["not_label"].tolist() if "not_label" in rows else [""] * len(rows)
        # What each label gives to its boxes. One more entry, the last, stands for the sounds between the labels.
        self.unknown: Bools = np.r_[is_unknown(rows["label"]), False]
        self.columns = {
            "label": np.array([*rows["label"], REJECT_LABEL], object),
            "group": np.array([*rows["group"], rows["group"].iloc[0]], object),
            "example": np.array([*map(str, rows.index), track.file], object),
            "not_label": np.array([*not_label, ""], object),
            "proposed": np.array(
                [*(rows["proposed"].fillna("") if "proposed" in rows else [""] * len(rows)), ""], object
            ),
            "source": np.array([*(BACKGROUND if name else LABELLED for name in not_label), UNLABELLED], object),
        }

    def syllables(self, clip: Clip) -> list[Syllables]:
        parts = []
        boxes, labels = self._known(*self._boxes(clip))
        # A detector that is fitted has learned to cut as the user does.
        if self.settings.detected_boxes and not isinstance(self.detector, Fittable):
            twins = detected_twins(clip, self.spans, self.detector, self.settings.recut_over_s)
            parts += self._described(DETECTED, clip, *self._known(*twins))
        parts += self._described(CLEAN, clip, boxes, labels)
        if self.settings.distant_copies and parts:
            parts += self._distant(clip, Syllables.join(parts).table)
        timed = not np.isnan(self.spans[:, 0]).any()
        for noise in self.settings.noises if len(boxes) else ():
            heard = noise.added_to(clip, self.spans if timed else boxes, per_syllable=timed, seed=self.settings.seed)
            parts += self._described(noise.name, heard, boxes, labels)
        return parts

    def _boxes(self, clip: Clip) -> tuple[Boxes, Ints]:
        boxes, labels = training_boxes(clip, self.spans, self.detector, self.settings.recut_over_s)
        if not self.exhaustive:
            return boxes, labels
        between = unlabelled_boxes(clip, self.spans, self.detector)
        boxes, labels = np.vstack([boxes, between]), np.r_[labels, np.full(len(between), len(self.spans))]
        order = np.argsort(boxes[:, 0], kind="stable")
        return boxes[order], labels[order]

    def _known(self, boxes: Boxes, labels: Ints) -> tuple[Boxes, Ints]:
        return boxes[~self.unknown[labels]], labels[~self.unknown[labels]]

    def _described(self, copy: str, heard: Clip, boxes: Boxes, labels: Ints) -> list[Syllables]:
        if not len(boxes):
            return []
        described = self.settings.description.describe(heard, boxes)
        keep = self._thinned(labels, described.prominence)
        columns = {name: values[labels[keep]] for name, values in self.columns.items()}
        return [Syllables.of(boxes[keep], described.take(keep), file=self.file, copy=copy, **columns)]

    def _thinned(self, labels: Ints, prominence: Floats | None) -> Ints:
        """The positions to keep so that no label has too many boxes: the most prominent, or else evenly spaced."""
        most, keep = self.settings.most_per_label, np.ones(len(labels), bool)
        for label in np.flatnonzero(np.bincount(labels)[: len(self.spans)] > most):
            places = np.flatnonzero(labels == label)
            evenly = np.linspace(0, len(places) - 1, most).round().astype(int)
            keep[places] = False
            keep[places[evenly if prominence is None else np.argsort(-prominence[places])[:most]]] = True
        return np.flatnonzero(keep)

    def _distant(self, clip: Clip, close: pd.DataFrame) -> Iterator[Syllables]:
        # A box without frequencies does not say which sound the noise is to be set against.
        close = close[(close["source"] == LABELLED) & close["low_hz"].notna() & close["high_hz"].notna()]
        for _, rows in close.groupby("label"):
            seed = self.settings.seed, clip.fingerprint, int(rows.index[0])
            labels = pd.Index(self.columns["example"]).get_indexer(pd.Index(rows["example"]))
            copies, chance = self.copies[np.unique(labels)], Rng(*seed).random()
            boxes, prominence = rows[BOX_COLUMNS].to_numpy(), rows["prominence"].to_numpy()
            # Each copy has its own seed, so a larger class gets the first few of those that a smaller one does.
            for number in range(1, int(copies.sum() + chance) + 1):
                heard, found, origin = distant_copy(clip, boxes, prominence, self.detector, Rng(*seed, number))
                if len(found):
                    # It counts as much as the syllable did when close, since now the noise decides its prominence.
                    described = self.settings.description.describe(heard, found)._replace(prominence=prominence[origin])
                    columns: dict[str, Any] = {name: values[labels[origin]] for name, values in self.columns.items()}
                    if self.settings.fewest_labels:
                        columns["most_labels"] = self.settings.distant_copies * len(copies) / (number - chance)
                    yield Syllables.of(found, described, file=self.file, copy=DISTANT, **columns)


def only_spot_checked(rows: pd.DataFrame) -> bool:
    """Whether a recording's labels all come from reviewing a survey, which leaves most of its birds unlabelled."""
    return "spot_check" in rows and bool(rows["spot_check"].notna().all())
