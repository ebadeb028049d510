"""Distant copies of the examples, which are mostly recorded close by, while birds mostly sing far from a recorder."""

import numpy as np
import soxr

from dunnock.arrays import Boxes, Floats, Ints
from dunnock.audio.clip import Clip
from dunnock.detect.base import Detector
from dunnock.synth.outdoors import from_afar, under_noise
from dunnock.synth.rng import Rng
from dunnock.synth.voice import RATE
from dunnock.synth.weather import hiss
from dunnock.training.label_boxes import meeting

EXCERPT_S = 5.0
SNR_DB = (20, 42)  # of the syllable's peak, over the noise at its frequency
_FAINTEST = 0.1  # of the prominence of the syllable that an excerpt is made for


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
