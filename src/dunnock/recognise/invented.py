"""Invented weather and birds as negatives, so that a model rejects them though its user gave it none."""

from dataclasses import replace
from functools import lru_cache
from importlib import resources

import numpy as np

from dunnock.arrays import Floats
from dunnock.audio.clip import Clip
from dunnock.describe.base import Description
from dunnock.describe.encoder import EncoderFeatures
from dunnock.detect.floor import FloorDetector
from dunnock.parallel import map_threads
from dunnock.progress import track
from dunnock.synth import weather
from dunnock.synth.dice import Dice
from dunnock.synth.outdoors import echo_response, reverberate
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
        dice = Dice(404, number)
        clip = Clip(_scene(dice), RATE)
        boxes = eager.detect(clip)
        odds = eager.foreground.prominence(clip, boxes)
        chosen = np.sort(np.argsort(dice.exponential(size=len(boxes)) / odds)[:_BOXES_PER_SCENE])
        return description.describe(clip, boxes[chosen]).values

    return np.concatenate(list(track(map_threads(describe, range(scenes)), "Inventing negatives", total=scenes)))


@lru_cache(maxsize=2)
def fresh_negatives(description: Description) -> Floats:
    return describe_invented(FloorDetector(), description, _FRESH_SCENES)


def shipped_negatives(description: Description) -> Floats:
    """Thousands that `pretrain/` described with the shipped encoder, each value's square root stored in a byte."""
    if description != EncoderFeatures():
        return fresh_negatives(description)
    with (resources.files("dunnock") / "weights" / "negatives.npy").open("rb") as stored:
        return np.asarray((np.load(stored) / np.float32(255)) ** 2)


def _scene(dice: Dice) -> Floats:
    count = round(_SCENE_S * RATE)
    if dice.chance(_BIRD_SHARE):
        sound = reverberate(sing(invent_species(dice), dice, _SCENE_S, start_s=0.2)[0], echo_response(dice))
        sound *= dice.between(0.3, 10) / (sound.std() + 1e-9)
    else:
        sound = weather.disturbance(dice, count) * dice.between(0.2, 5)
    return np.asarray(sound + weather.hiss(dice, count), np.float32)
