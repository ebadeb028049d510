"""Invented weather and birds as negatives, so that a model rejects them though its user gave it none."""

from functools import lru_cache

import numpy as np

from dunnock.arrays import Floats
from dunnock.audio.clip import Clip
from dunnock.describe.base import Description
from dunnock.detect.floor import FloorDetector
from dunnock.parallel import map_threads
from dunnock.synth import weather
from dunnock.synth.dice import Dice
from dunnock.synth.outdoors import echo_response, reverberate
from dunnock.synth.species import invent_species, sing
from dunnock.synth.voice import RATE

SCENES = 240
BIRD_SHARE = 0.35
BOXES_PER_SCENE = 4
_SCENE_S = 2.0


@lru_cache(maxsize=2)
def invented_negatives(description: Description) -> Floats:
    """Described sounds, in order of scene. They are always the same, so they are no source of chance."""
    # More eager than the detector in use, since its rare mistakes are what the model must learn to reject.
    detector = FloorDetector(threshold=0.12)

    def describe(number: int) -> Floats:
        dice = Dice(404, number)
        clip = Clip(_scene(dice), RATE)
        boxes = detector.detect(clip)
        odds = detector.foreground.prominence(clip, boxes)
        chosen = np.sort(np.argsort(dice.exponential(size=len(boxes)) / odds)[:BOXES_PER_SCENE])
        return description.describe(clip, boxes[chosen]).values

    return np.concatenate(list(map_threads(describe, range(SCENES))))


def _scene(dice: Dice) -> Floats:
    count = round(_SCENE_S * RATE)
    if dice.chance(BIRD_SHARE):
        sound = reverberate(sing(invent_species(dice), dice, _SCENE_S, start_s=0.2)[0], echo_response(dice))
        sound *= dice.between(0.3, 10) / (sound.std() + 1e-9)
    else:
        sound = weather.disturbance(dice, count) * dice.between(0.2, 5)
    return np.asarray(sound + weather.hiss(dice, count), np.float32)
