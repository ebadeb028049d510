"""Extracting labelled syllables, and distant copies of them: examples are mostly close, and wild birds mostly far."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import soxr

from dunnock.arrays import BOX_COLUMNS, Bools, Boxes, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.audio.identity import ChunkContent, chunk_content, sound_id
from dunnock.audio.reader import FileStatus, Reader, map_recordings
from dunnock.describe.base import Described, Description
from dunnock.detect.base import Detector, Fittable
from dunnock.labels.channels import by_channel
from dunnock.labels.events import REJECT_LABEL, SONG_S, UNKNOWN, is_unknown
from dunnock.model.joining import SongJoining
from dunnock.synth.outdoors import from_afar, under_noise
from dunnock.synth.rng import Rng
from dunnock.synth.voice import RATE
from dunnock.synth.weather import hiss
from dunnock.training.extraction.noise import Noise
from dunnock.training.label_boxes import (
    check_ends,
    detected_twins,
    label_margin_s,
    meeting,
    training_boxes,
    unlabelled_boxes,
)
from dunnock.training.syllables import (
    BACKGROUND,
    CLEAN,
    DETECTED,
    DISTANT,
    LABELLED,
    REVIEWED,
    UNLABELLED,
    Syllables,
    join_described,
)

_MOST_COPIES_OF_A_LABEL = 8
EXCERPT_S = 5.0  # the length of a distant copy
SNR_DB = (20, 42)  # of the syllable's peak in it, over the noise at its frequency
_FAINTEST = 0.1  # of the prominence of the syllable that it is made for


class Track(NamedTuple):
    """One channel of a recording, or their mix, with its labels."""

    file: str
    channel: int | None
    rows: pd.DataFrame


def tracks(examples: pd.DataFrame, channel: int | None) -> Iterator[Track]:
    """Group the labels by recording and channel. A label that states no channel is on `channel`."""
    for file, rows in examples.groupby("file", sort=True):
        for own_channel, own in by_channel(rows, channel):
            # A bird labelled on another channel is often audible on this one too, so it is not unlabelled sound.
            if len(own) < len(rows):
                own = pd.concat([own, rows.drop(own.index).dropna(subset="start_s").assign(label=UNKNOWN)])
            yield Track(str(file), own_channel, own)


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
    fewest_labels: "pd.Series[int] | None" = None

    def extract(self, examples: pd.DataFrame, channel: int | None) -> tuple[list[Syllables], list[FileStatus]]:
        """Extract each track's syllables, and list the problems. Unreadable recordings are logged and left out."""
        sizes = class_sizes(examples) if self.fewest_labels is None else self.fewest_labels
        copies = self.distant_copies / sizes.reindex(examples["label"], fill_value=1).to_numpy()
        examples = _with_origins(examples).assign(copies=copies.clip(max=_MOST_COPIES_OF_A_LABEL))
        results, problems = map_recordings(self._track, list(tracks(examples, channel)), "Extracting syllables")
        return [part for part in results if part], problems

    def _track(self, track: Track) -> tuple[Syllables | None, FileStatus]:
        labelled = _LabelledTrack(self, track)
        label_s = label_margin_s(labelled.spans, self.recut_over_s)
        margin_s = max(self.detector.margin_s, self.description.margin_s, label_s)
        contents: list[ChunkContent] = []
        reader = Reader(
            labelled.find, margin_s, channel=track.channel, inspect=lambda *core: contents.append(chunk_content(*core))
        )
        results, status = reader.read(track.file)
        check_ends(track.rows, status)
        found = [part for parts in results for part in parts]
        sound = sound_id((content.digest for content in contents), track.channel)
        return labelled.syllables(found, sound) if found else None, status


def is_reviewed(examples: pd.DataFrame) -> Bools:
    """Mark the labels that come from reviewing a survey, which leaves most of a recording's birds unlabelled."""
    return examples["spot_check"].notna().to_numpy() if "spot_check" in examples else np.zeros(len(examples), bool)


def class_sizes(examples: pd.DataFrame) -> "pd.Series[int]":
    """Count each class's labels. Reviewed sounds are not counted, since they get a weight of their own."""
    return examples["label"][~is_reviewed(examples)].value_counts()


def _with_origins(examples: pd.DataFrame) -> pd.DataFrame:
    """Add `not_label`, `proposed`, `source` and `example`. As in `learn`, a reviewed song is one example."""
    filled = {name: examples[name].fillna("") if name in examples else "" for name in ("not_label", "proposed")}
    table, reviewed = examples.assign(**filled, example=examples.index.astype(str)), is_reviewed(examples)
    table["source"] = np.select([reviewed, table["not_label"] != ""], [REVIEWED, BACKGROUND], LABELLED)
    if reviewed.any():
        table.loc[reviewed, "example"] = [f"song {number}" for number in SongJoining().numbers(table[reviewed])]
    return table


class _Found(NamedTuple):
    """Described boxes of one copy of a chunk, and the position of each one's label among the track's."""

    copy: str
    boxes: Boxes
    labels: Ints
    described: Described
    prominence: Floats
    most_labels: float = np.inf


class _LabelledTrack:
    """Extracts the labelled syllables from each chunk of one track."""

    def __init__(self, settings: Extractor, track: Track) -> None:
        rows = track.rows
        self.settings, self.detector, self.file = settings, settings.detector, track.file
        self.spans, self.copies = rows[BOX_COLUMNS].to_numpy(np.float64), rows["copies"].to_numpy()
        self.exhaustive = settings.fully_annotated and not is_reviewed(rows).all()
        # What each label gives to its boxes. One more entry, the last, stands for the sounds between the labels.
        between = {"label": REJECT_LABEL, "group": rows["group"].iloc[0], "example": track.file, "source": UNLABELLED}
        between |= {"not_label": "", "proposed": ""}
        self.columns = {name: np.append(rows[name].to_numpy(object), value) for name, value in between.items()}
        self.unknown: Bools = np.append(is_unknown(rows["label"]), False)

    def find(self, clip: Clip) -> list[_Found]:
        found = []
        boxes, labels = self._without_unknown(*self._boxes(clip))
        # A detector that is fitted has learned to cut as the user does.
        if self.settings.detected_boxes and not isinstance(self.detector, Fittable):
            twins = detected_twins(clip, self.spans, self.detector, self.settings.recut_over_s)
            found += self._described(DETECTED, clip, *self._without_unknown(*twins))
        found += self._described(CLEAN, clip, boxes, labels)
        if self.settings.distant_copies and found:
            found += list(self._distant(clip, found))
        timed = not np.isnan(self.spans[:, 0]).any()
        for noise in self.settings.noises if len(boxes) else ():
            noisy = noise.added_to(clip, self.spans if timed else boxes, per_syllable=timed, seed=self.settings.seed)
            found += self._described(noise.name, noisy, boxes, labels)
        return found

    def syllables(self, found: list[_Found], sound: str) -> Syllables:
        """Join the chunks' boxes into one table. Making a table takes longer than describing a short recording."""
        copies, boxes, labels, described, prominence, most_labels = zip(*found, strict=True)
        counts, positions = list(map(len, boxes)), np.concatenate(labels)
        return Syllables.of(
            np.concatenate(boxes),
            join_described(described, counts),
            **{name: values[positions] for name, values in self.columns.items()},
            prominence=np.concatenate(prominence),
            file=self.file,
            sound=sound,
            copy=np.repeat(copies, counts),
            most_labels=np.repeat(most_labels, counts),
        )

    def _boxes(self, clip: Clip) -> tuple[Boxes, Ints]:
        boxes, labels = training_boxes(clip, self.spans, self.detector, self.settings.recut_over_s)
        if not self.exhaustive:
            return boxes, labels
        between = unlabelled_boxes(clip, self.spans, self.detector)
        boxes, labels = np.vstack([boxes, between]), np.r_[labels, np.full(len(between), len(self.spans))]
        order = np.argsort(boxes[:, 0], kind="stable")
        return boxes[order], labels[order]

    def _without_unknown(self, boxes: Boxes, labels: Ints) -> tuple[Boxes, Ints]:
        return boxes[~self.unknown[labels]], labels[~self.unknown[labels]]

    def _described(self, copy: str, clip: Clip, boxes: Boxes, labels: Ints) -> list[_Found]:
        if not len(boxes):
            return []
        described = self.settings.description.describe(clip, boxes)
        keep = self._thinned(labels, described.prominence)
        prominence = np.ones(len(boxes)) if described.prominence is None else described.prominence
        return [_Found(copy, boxes[keep], labels[keep], described.take(keep), prominence[keep])]

    def _thinned(self, labels: Ints, prominence: Floats | None) -> Ints:
        """Return the positions of at most `most_per_label` boxes a label: the most prominent, or evenly spaced."""
        most, keep = self.settings.most_per_label, np.ones(len(labels), bool)
        for label in np.flatnonzero(np.bincount(labels)[: len(self.spans)] > most):
            places = np.flatnonzero(labels == label)
            evenly = np.linspace(0, len(places) - 1, most).round().astype(int)
            keep[places] = False
            keep[places[evenly if prominence is None else np.argsort(-prominence[places])[:most]]] = True
        return np.flatnonzero(keep)

    def _distant(self, clip: Clip, close: list[_Found]) -> Iterator[_Found]:
        boxes, labels = np.concatenate([each.boxes for each in close]), np.concatenate([each.labels for each in close])
        prominence = np.concatenate([each.prominence for each in close])
        # A box without frequencies does not say which sound the noise is to be set against.
        usable = (self.columns["source"][labels] == LABELLED) & ~np.isnan(boxes).any(axis=1)
        names = self.columns["label"][labels]
        for name in np.unique(names[usable]):
            own = np.flatnonzero(usable & (names == name))
            seed = self.settings.seed, clip.fingerprint, int(own[0])
            copies, rounding = self.copies[np.unique(labels[own])], Rng(*seed).random()
            # Each copy has its own seed, so a larger class gets the first few of those that a smaller one does.
            for number in range(1, int(copies.sum() + rounding) + 1):
                rng = Rng(*seed, number)
                excerpt, found, beneath = distant_copy(clip, boxes[own], prominence[own], self.detector, rng)
                if len(found):
                    described, origin = self.settings.description.describe(excerpt, found), own[beneath]
                    most_labels = self.settings.distant_copies * len(copies) / (number - rounding)
                    # It counts as much as the syllable did when close, since now the noise decides its prominence.
                    yield _Found(DISTANT, found, labels[origin], described, prominence[origin], most_labels)


def distant_copy(
    clip: Clip, boxes: Boxes, prominence: Floats, detector: Detector, rng: Rng
) -> tuple[Clip, Boxes, Ints]:
    """Make an excerpt around a prominent box of one class, dulled, smeared and in noise.

    Return it, the boxes that the detector still finds on the class's syllables, and for each of those the position in
    `boxes` of the most prominent syllable that it lies on.
    """
    centre = rng.choice(len(boxes), p=prominence / prominence.sum())
    excerpt = _excerpt(clip, boxes[centre], rng)
    found = detector.detect(excerpt)
    beneath = meeting(found, boxes) * prominence
    kept = beneath.max(axis=1) >= _FAINTEST * prominence[centre]
    return excerpt, found[kept], beneath[kept].argmax(axis=1)


def _excerpt(clip: Clip, box: Boxes, rng: Rng) -> Clip:
    start_s = max(clip.start_s, min(box[0] - rng.uniform(0.2, 0.7) * EXCERPT_S, clip.end_s - EXCERPT_S))
    first = round(start_s * clip.rate) - clip.offset
    samples = clip.samples[first : first + round(EXCERPT_S * clip.rate)]
    far = from_afar(soxr.resample(samples - samples.mean(), clip.rate, RATE), rng)
    mixed = under_noise(far, hiss(rng, len(far)), box - np.array([start_s, start_s, 0, 0]), rng.uniform(*SNR_DB))
    return Clip(mixed, RATE, round(start_s * RATE))
