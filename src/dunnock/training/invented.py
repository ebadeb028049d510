"""Invented weather and birds as negatives, so that a model rejects them though its user gave it none."""

from dataclasses import replace
from functools import lru_cache
from importlib import resources

import numpy as np

from dunnock.arrays import Floats
from dunnock.audio.clip import Clip
from dunnock.describe.base import Description
from dunnock.describe.encoder import EncoderDescription
from dunnock.detect.floor import FloorDetector
from dunnock.parallel import map_threads
from dunnock.progress import track
from dunnock.synth import weather
from dunnock.synth.outdoors import echo_response, reverberate
from dunnock.synth.rng import Rng
from dunnock.synth.species import invent_species, sing
from dunnock.synth.voice import RATE

_FRESH_SCENES = 300
_BIRD_SHARE = 0.4
_BOXES_PER_SCENE = 2
_SCENE_S = 2.0


def describe_invented(detector: FloorDetector, description: Description, scenes: int) -> Floats:
    """Described sounds, in order of scene. They are always the same, so they are no source of chance."""
    # More eager than in use, since its rare mistakes are what the model must learn to reject.
    eager = replace(detector, threshold=0.12)

    def describe(number: int) -> Floats:
        rng = Rng(404, number)
        clip = Clip(_scene(rng), RATE)
        boxes = eager.detect(clip)
        odds = eager.foreground.prominence(clip, boxes)
        chosen = np.sort(np.argsort(rng.exponential(size=len(boxes)) / odds)[:_BOXES_PER_SCENE])
        return description.describe(clip, boxes[chosen]).values

    return np.concatenate(list(track(map_threads(describe, range(scenes)), "Inventing negatives", total=scenes)))


@lru_cache(maxsize=2)
def fresh_negatives(description: Description) -> Floats:
    return describe_invented(FloorDetector(), description, _FRESH_SCENES)


def shipped_negatives(description: Description) -> Floats:
    """Thousands that `pretrain/` described with the shipped encoder, each value's square root stored in a byte."""
    if description != EncoderDescription():
        return fresh_negatives(description)
    with (resources.files("dunnock") / "weights" / "negatives.npy").open("rb") as stored:
        return np.asarray((np.load(stored) / np.float32(255)) ** 2)


def _scene(rng: Rng) -> Floats:
    count = round(_SCENE_S * RATE)
    if rng.chance(_BIRD_SHARE):
        sound = reverberate(sing(invent_species(rng), rng, _SCENE_S, start_s=0.2)[0], echo_response(rng))
        sound *= rng.between(0.3, 10) / (sound.std() + 1e-9)
    else:
        sound = weather.disturbance(rng, count) * rng.between(0.2, 5)
    return np.asarray(sound + weather.hiss(rng, count), np.float32)
