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

_SAME_SOUND = 0.99  # A sound with this cosine and the same start is the example's own syllable.
_LAYOUT = BandLayout()
_USUAL = 0.9  # A band's usual level is this quantile, so it includes an insect that sounds a tenth of the time.
_SMOOTHED_FRAMES = 8
_FAINT = 0.1  # of the greatest weight; a syllable with less does not widen the band


class Extractor(NamedTuple):
    """The detector and description, which must be the same for the examples and for the searched sound."""

    detector: Detector
    description: Description

    @property
    def margin_s(self) -> float:
        return max(self.detector.margin_s, self.description.margin_s)

    def boxes(self, clip: Clip) -> Boxes:
        boxes = own_boxes(self.detector, clip)
        return boxes[~np.isnan(boxes[:, 2])]

    def describe(self, clip: Clip, boxes: Boxes) -> tuple[Floats, Floats]:
        """Return a unit vector for each box, and each box's prominence."""
        vectors, _, prominence, _ = self.description.describe(clip, boxes)
        return unit(vectors), np.ones(len(boxes)) if prominence is None else prominence


class Example(NamedTuple):
    """One example: its unit `vector`, and the `box` around the sounds that the vector describes.

    The other fields are used to recognise the example itself, so that it is not listed as a hit.
    """

    vector: Floats
    box: Floats
    boxes: Boxes
    vectors: Floats
    part_s: tuple[float, float]
    fingerprints: dict[float, Fingerprint]


def description_digest(survey: Survey | None, *, is_timed: bool = False) -> Extractor:
    """Choose the stages of the survey's model if it keeps descriptions, and otherwise Dunnock's own.

    Pitch and rhythm are described only if `is_timed`. They help with a marked call, but hurt with varied song.
    """
    if not (survey and survey.hearing):
        return Extractor(FloorDetector(), EncoderDescription(with_outline=is_timed))
    if survey.model_path is None:
        raise UsageError(f"{survey.folder} has lost its copy of the model; run `dunnock analyze` on it again")
    model = load_model(survey.model_path)
    return Extractor(model.detector, model.description)


def read_example(extractor: Extractor, selection: Selection, rate: int | None) -> Example:
    """Describe the syllables in a selection by their weighted mean or, if none is detected, the selection itself."""
    source, start_s, end_s, low_hz, high_hz, channel = selection
    found, drawn, fingerprints = [], [], {}

    def describe_and_weigh(clip: Clip, boxes: Boxes) -> tuple[Boxes, Floats, Floats]:
        vectors, prominence = extractor.describe(clip, boxes)
        inside = _share_inside(boxes[:, :2], start_s, end_s)
        return boxes, vectors, prominence * inside**2 * _share_above_usual(clip, boxes) ** 4

    with Recording(source, rate=rate, channel=channel) as recording:
        first = int(max(0, start_s - extractor.margin_s) // CHUNK_S)  # A sound belongs to the chunk that it starts in.
        stop = None if end_s == math.inf else math.ceil(end_s / CHUNK_S)
        band_hz = low_hz, min(high_hz, recording.rate / 2)
        for clip in chunks(recording, margin_s=extractor.margin_s, first=first, stop=stop):
            fingerprints[clip.core_s[0]] = fingerprint(clip)
            boxes = extractor.boxes(clip)
            found.append(describe_and_weigh(clip, boxes[_within(boxes, start_s, end_s)]))
            if end_s < math.inf and band_hz[0] < band_hz[1] and not _selected(found[-1][0], selection).any():
                drawn.append(describe_and_weigh(clip, _pieces(clip, start_s, end_s, band_hz)))
    nothing = (np.empty((0, 4)), np.empty((0, 0)), np.empty(0))
    detected, detected_vectors, detected_weights = map(np.concatenate, zip(*found or [nothing], strict=True))
    chosen = _selected(detected, selection)
    boxes, vectors, weights = detected[chosen], detected_vectors[chosen], detected_weights[chosen]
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
    """Mark the boxes that lie mostly in the selection's band, and overlap it in time by half of the shorter."""
    shared_s = np.minimum(boxes[:, 1], selection.end_s) - np.maximum(boxes[:, 0], selection.start_s)
    shorter_s = np.minimum(boxes[:, 1] - boxes[:, 0], selection.end_s - selection.start_s)
    return np.asarray((shared_s >= shorter_s / 2) & _in_band(boxes, selection.low_hz, selection.high_hz))


def _in_band(boxes: Boxes, low_hz: float, high_hz: float) -> Bools:
    return _share_inside(_LAYOUT.band(boxes[:, 2:]), *_LAYOUT.band(np.array([low_hz, high_hz]))) > 0.5


def _share_inside(ranges: Floats, low: float, high: float) -> Floats:
    inside, whole = np.diff(ranges.clip(low, high))[:, 0], np.diff(ranges)[:, 0]
    return np.asarray(inside / whole.clip(1e-9))


def _pieces(clip: Clip, start_s: float, end_s: float, band_hz: tuple[float, float]) -> Boxes:
    """Cut this chunk's part of a box into pieces of up to a second, since descriptions are made for syllables."""
    start_s, end_s = max(start_s, clip.core_s[0]), min(end_s, clip.core_s[1], clip.end_s)
    edges_s = np.linspace(start_s, end_s, max(0, math.ceil(end_s - start_s)) + 1)
    return np.column_stack([edges_s[:-1], edges_s[1:], np.tile(band_hz, (len(edges_s) - 1, 1))])


def _share_above_usual(clip: Clip, boxes: Boxes) -> Floats:
    """Return the share of each box's energy that is above the usual level of its bands; 0 only for silence.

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
    """Return each box's cosine to the nearest example, minus 1 if it lies outside that example's band.

    The band matters because a backbone describes a whole window: every box in it would match as well as the bird's.
    """
    bands_hz = np.array([each.box[2:] for each in examples])
    overlaps_band = (boxes[:, 2:3] < bands_hz[:, 1]) & (boxes[:, 3:] > bands_hz[:, 0])
    lengths = np.sqrt(np.einsum("ij,ij->i", values, values))[:, None] + 1e-9
    cosines = values @ np.column_stack([each.vector for each in examples]) / lengths
    return np.asarray((cosines - ~overlaps_band).max(axis=1), np.float64)


def _within(boxes: Boxes, start_s: float, end_s: float) -> Bools:
    return np.asarray((boxes[:, 1] > start_s) & (boxes[:, 0] < end_s))


def is_example(clip: Clip, boxes: Boxes, examples: list[Example]) -> Bools:
    """Mark the boxes that are an example itself: within its times, in a chunk with the same fingerprint."""
    same = np.zeros(len(boxes), bool)
    for example in examples:
        theirs = example.fingerprints.get(clip.core_s[0])
        if theirs and clip.shared("fingerprint", lambda: fingerprint(clip)).matches(theirs):
            same |= _within(boxes, *example.part_s)
    return same


def is_described_as_example(starts_s: Floats, values: Floats, examples: list[Example]) -> Bools:
    """Mark the rows that are an example's own syllables by their starts and descriptions, without the audio."""
    same = np.zeros(len(values), bool)
    for example in examples:
        rows = np.flatnonzero(np.isin(starts_s, example.boxes[:, 0]))
        together = starts_s[rows, None] == example.boxes[:, 0]
        same[rows] |= (together & (unit(values[rows]) @ example.vectors.T > _SAME_SOUND)).any(axis=1)
    return same
