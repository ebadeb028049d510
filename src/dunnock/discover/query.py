"""What a search looks for: its examples, described in the same way as the sound that is searched."""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from dunnock.arrays import Bools, Boxes, Floats, unit
from dunnock.audio.chunks import CHUNK_S, chunks
from dunnock.audio.clip import Clip
from dunnock.audio.recording import Recording
from dunnock.describe.base import Description
from dunnock.describe.encoder import EncoderDescription
from dunnock.detect.base import Detector, own_boxes
from dunnock.detect.floor import FloorDetector
from dunnock.discover.selection import Selection
from dunnock.dsp.bands import BandLayout
from dunnock.dsp.fingerprint import Fingerprint, fingerprint
from dunnock.errors import AudioError, UsageError
from dunnock.model.loading import load_model
from dunnock.survey.folder import Survey

_SAME_SOUND = 0.99  # the cosine that a sound must also have to be the example's own, if it starts when that does
_LAYOUT = BandLayout()
_USUAL = 0.9  # A band's usual level is this quantile, so it includes an insect that sounds a tenth of the time.
_SMOOTHED_FRAMES = 8
_FAINT = 0.1  # of the greatest weight; a syllable with less does not widen the band


class Hearing(NamedTuple):
    """How sounds are found and described, alike for the examples and for what is searched."""

    detector: Detector
    description: Description

    @property
    def margin_s(self) -> float:
        return max(self.detector.margin_s, self.description.margin_s)

    def boxes(self, clip: Clip) -> Boxes:
        boxes = own_boxes(self.detector, clip)
        return boxes[~np.isnan(boxes[:, 2])]

    def describe(self, clip: Clip, boxes: Boxes) -> tuple[Floats, Floats]:
        """Give a vector of length 1 for each box, and how much each stands out."""
        vectors, _, prominence, _ = self.description.describe(clip, boxes)
        return unit(vectors), np.ones(len(boxes)) if prominence is None else prominence


class Example(NamedTuple):
    """`vector` has length 1, and `box` is around the sounds that it describes.

    The other fields serve to tell the example itself from other sound.
    """

    vector: Floats
    box: Floats
    boxes: Boxes
    vectors: Floats
    part_s: tuple[float, float]
    fingerprints: dict[float, Fingerprint]


def hearing_of(survey: Survey | None, *, is_timed: bool = False) -> Hearing:
    """That of the survey's model if there are kept descriptions to search, and otherwise Dunnock's own.

    Exact pitch and rhythm help to find a marked call, and hinder with whole recordings of varied song.
    """
    if not (survey and survey.hearing):
        return Hearing(FloorDetector(), EncoderDescription(with_outline=is_timed))
    if survey.model_path is None:
        raise UsageError(f"{survey.folder} has lost its copy of the model; run `dunnock analyze` on it again")
    model = load_model(survey.model_path)
    return Hearing(model.detector, model.description)


def read_example(hearing: Hearing, selection: Selection, rate: int | None) -> Example:
    """Describe the syllables in a selection by their weighted mean or, if none is detected, the selection itself."""
    source, start_s, end_s, low_hz, high_hz, channel = selection
    found, drawn, fingerprints = [], [], {}

    def weighed(clip: Clip, boxes: Boxes) -> tuple[Boxes, Floats, Floats]:
        vectors, prominence = hearing.describe(clip, boxes)
        inside = _share_inside(boxes[:, :2], start_s, end_s)
        return boxes, vectors, prominence * inside**2 * _share_above_usual(clip, boxes) ** 4

    with Recording(source, rate=rate, channel=channel) as recording:
        first = int(max(0, start_s - hearing.margin_s) // CHUNK_S)  # A sound belongs to the chunk that it starts in.
        stop = None if end_s == math.inf else math.ceil(end_s / CHUNK_S)
        band_hz = low_hz, min(high_hz, recording.rate / 2)
        for clip in chunks(recording, margin_s=hearing.margin_s, first=first, stop=stop):
            fingerprints[clip.core_s[0]] = fingerprint(clip)
            boxes = hearing.boxes(clip)
            found.append(weighed(clip, boxes[_within(boxes, start_s, end_s)]))
            if end_s < math.inf and band_hz[0] < band_hz[1] and not _selected(found[-1][0], selection).any():
                drawn.append(weighed(clip, _pieces(clip, start_s, end_s, band_hz)))
    nothing = (np.empty((0, 4)), np.empty((0, 0)), np.empty(0))
    detected, detected_vectors, _ = described = [*map(np.concatenate, zip(*found or [nothing], strict=True))]
    boxes, vectors, weights = (column[_selected(detected, selection)] for column in described)
    if not len(boxes):
        boxes, vectors, weights = map(np.concatenate, zip(*drawn or [nothing], strict=True))
    if not weights.any():
        advice = "; give its start and end" if end_s == math.inf else "; that box is silent, or outside the recording"
        raise AudioError(f"{recording.name}: no sound stands out to search for{advice}")
    strong = boxes[weights >= _FAINT * weights.max()]
    band_hz = strong[:, 2].min(), strong[:, 3].max()
    used = _in_band(boxes, *band_hz)
    vector = unit(weights[used] / weights.max() @ vectors[used]).astype(np.float32)
    box = np.array([max(start_s, boxes[used, 0].min()), min(end_s, boxes[used, 1].max()), *band_hz])
    return Example(vector, box, detected, detected_vectors, (start_s, end_s), fingerprints)


def _selected(boxes: Boxes, selection: Selection) -> Bools:
    """Mark the boxes that are mostly in the selection's band, and mostly in its time or around it."""
    shared_s = np.minimum(boxes[:, 1], selection.end_s) - np.maximum(boxes[:, 0], selection.start_s)
    shorter_s = np.minimum(boxes[:, 1] - boxes[:, 0], selection.end_s - selection.start_s)
    return np.asarray((shared_s >= shorter_s / 2) & _in_band(boxes, selection.low_hz, selection.high_hz))


def _in_band(boxes: Boxes, low_hz: float, high_hz: float) -> Bools:
    return _share_inside(_LAYOUT.band(boxes[:, 2:]), *_LAYOUT.band(np.array([low_hz, high_hz]))) > 0.5


def _share_inside(ranges: Floats, low: float, high: float) -> Floats:
    return np.asarray(np.diff(ranges.clip(low, high))[:, 0] / np.diff(ranges)[:, 0].clip(1e-9))


def _pieces(clip: Clip, start_s: float, end_s: float, band_hz: tuple[float, float]) -> Boxes:
    """Cut this chunk's part of a box into pieces of up to a second, since descriptions are made for syllables."""
    start_s, end_s = max(start_s, clip.core_s[0]), min(end_s, clip.core_s[1], clip.end_s)
    edges_s = np.linspace(start_s, end_s, max(0, math.ceil(end_s - start_s)) + 1)
    return np.column_stack([edges_s[:-1], edges_s[1:], np.tile(band_hz, (len(edges_s) - 1, 1))])


def _share_above_usual(clip: Clip, boxes: Boxes) -> Floats:
    """Give the share of each box's energy that is above the usual level of its bands; 0 only for silence.

    It is small for a sound that goes on through the chunk, however loud.
    """
    power, start_s = _LAYOUT.image(clip)
    shares = np.zeros(len(boxes))
    if len(boxes) and power.any():
        smooth = uniform_filter1d(power.astype(np.float64), _SMOOTHED_FRAMES, axis=0)
        excess = (smooth - np.quantile(smooth[power.any(axis=1)], _USUAL, axis=0)).clip(0)
        cells = np.hstack([(boxes[:, :2] - start_s) / _LAYOUT.hop_s, _LAYOUT.band(boxes[:, 2:])])
        for row, (first, last, low, high) in enumerate(np.rint(cells).clip(0).astype(int)):
            box = slice(first, last + 1), slice(min(low, _LAYOUT.bands - 1), high + 1)
            shares[row] = excess[box].sum() / smooth[box].sum() + 1e-3 if power[box].any() else 0
    return shares


def similarities(boxes: Boxes, values: Floats, examples: list[Example]) -> Floats:
    """Give each box's cosine to the nearest example, less 1 if it lies outside that example's band.

    A backbone describes a whole window, so without the band any sound beside the bird could stand for it.
    """
    bands_hz = np.array([each.box[2:] for each in examples])
    meets = (boxes[:, 2:3] < bands_hz[:, 1]) & (boxes[:, 3:] > bands_hz[:, 0])
    lengths = np.sqrt(np.einsum("ij,ij->i", values, values))[:, None] + 1e-9
    cosines = values @ np.column_stack([each.vector for each in examples]) / lengths
    return np.asarray((cosines - ~meets).max(axis=1), np.float64)


def _within(boxes: Boxes, start_s: float, end_s: float) -> Bools:
    return np.asarray((boxes[:, 1] > start_s) & (boxes[:, 0] < end_s))


def is_example(clip: Clip, boxes: Boxes, examples: list[Example]) -> Bools:
    """Mark the boxes in each example's part, if the chunk holds the same sound as that example does at that time."""
    same = np.zeros(len(boxes), bool)
    for example in examples:
        theirs = example.fingerprints.get(clip.core_s[0])
        if theirs and clip.shared("fingerprint", lambda: fingerprint(clip)).matches(theirs):
            same |= _within(boxes, *example.part_s)
    return same


def is_described_as_example(starts_s: Floats, values: Floats, examples: list[Example]) -> Bools:
    """Without the audio, an example's syllables are known by when they start and by their descriptions."""
    same = np.zeros(len(values), bool)
    for example in examples:
        rows = np.flatnonzero(np.isin(starts_s, example.boxes[:, 0]))
        together = starts_s[rows, None] == example.boxes[:, 0]
        same[rows] |= (together & (unit(values[rows]) @ example.vectors.T > _SAME_SOUND)).any(axis=1)
    return same
