"""What a search looks for: its examples, heard in the same way as the sound that is searched."""

import math
from typing import NamedTuple

import numpy as np

from dunnock.arrays import Bools, Boxes, Floats, unit
from dunnock.audio.chunks import CHUNK_S, chunks
from dunnock.audio.clip import Clip
from dunnock.audio.recording import Recording, Source
from dunnock.describe.base import Description
from dunnock.describe.encoder import EncoderDescription
from dunnock.detect.base import Detector, own_boxes
from dunnock.detect.floor import FloorDetector
from dunnock.dsp.fingerprint import Fingerprint, fingerprint
from dunnock.errors import AudioError, UsageError
from dunnock.model.loading import load_model
from dunnock.survey.folder import Survey

_SAME_SOUND = 0.99  # the cosine that a sound must also have to be the example's own, if it starts when that does


class Hearing(NamedTuple):
    """How sounds are found and described, alike for the examples and for what is searched."""

    detector: Detector
    description: Description

    @property
    def margin_s(self) -> float:
        return max(self.detector.margin_s, self.description.margin_s)

    def syllables(self, clip: Clip) -> tuple[Boxes, Floats, Floats]:
        """The chunk's syllables, a vector of length 1 for each, and how much each stands out."""
        boxes = own_boxes(self.detector, clip)
        vectors, _, prominence, _ = self.description.describe(clip, boxes)
        has_band = ~np.isnan(boxes[:, 2])
        prominence = np.ones(len(boxes)) if prominence is None else prominence
        return boxes[has_band], unit(vectors[has_band]), prominence[has_band]


class Example(NamedTuple):
    """`vector` has length 1. The other fields serve to tell the example itself from other sound."""

    vector: Floats
    boxes: Boxes
    vectors: Floats
    part_s: tuple[float, float]
    fingerprints: dict[float, Fingerprint]


def hearing_of(survey: Survey | None) -> Hearing:
    """That of the survey's model if there are kept descriptions to search, and otherwise Dunnock's own."""
    if not (survey and survey.hearing):
        return Hearing(FloorDetector(), EncoderDescription())
    if survey.model_path is None:
        raise UsageError(f"{survey.folder} has lost its copy of the model; run `dunnock analyze` on it again")
    model = load_model(survey.model_path)
    return Hearing(model.detector, model.description)


def read_example(
    hearing: Hearing, source: Source, start_s: float, end_s: float, rate: int | None, channel: int | None
) -> Example:
    """An example is meant for its plainest bird, so its syllables count by their prominence."""
    parts, fingerprints = [], {}
    with Recording(source, rate=rate, channel=channel) as recording:
        first = int(max(0, start_s - hearing.margin_s) // CHUNK_S)  # A sound belongs to the chunk that it starts in.
        stop = None if end_s == math.inf else math.ceil(end_s / CHUNK_S)
        for clip in chunks(recording, margin_s=hearing.margin_s, first=first, stop=stop):
            syllables = hearing.syllables(clip)
            if (inside := _within(syllables[0], start_s, end_s)).any():
                parts.append([column[inside] for column in syllables])
                fingerprints[clip.core_s[0]] = fingerprint(clip)
    if not parts:
        part = "" if (start_s, end_s) == (0, math.inf) else " in the chosen part"
        raise AudioError(f"{recording.name}: no sound stands out{part} to search for")
    boxes, vectors, prominence = map(np.concatenate, zip(*parts, strict=True))
    vector = unit(prominence / prominence.max() @ vectors).astype(np.float32)
    return Example(vector, boxes, vectors, (start_s, end_s), fingerprints)


def _within(boxes: Boxes, start_s: float, end_s: float) -> Bools:
    return np.asarray((boxes[:, 1] > start_s) & (boxes[:, 0] < end_s))


def is_example(clip: Clip, boxes: Boxes, examples: list[Example]) -> Bools:
    """The boxes in the examples' part, if the chunk holds the same sound as an example does at that time."""
    theirs = [each.fingerprints[clip.core_s[0]] for each in examples if clip.core_s[0] in each.fingerprints]
    return _within(boxes, *examples[0].part_s) & (bool(theirs) and any(map(fingerprint(clip).matches, theirs)))


def is_described_as_example(starts_s: Floats, values: Floats, examples: list[Example]) -> Bools:
    """Without the audio, an example's syllables are known by when they start and by their descriptions."""
    same = np.zeros(len(values), bool)
    for example in examples:
        rows = np.flatnonzero(np.isin(starts_s, example.boxes[:, 0]))
        together = starts_s[rows, None] == example.boxes[:, 0]
        same[rows] |= (together & (unit(values[rows]) @ example.vectors.T > _SAME_SOUND)).any(axis=1)
    return same
