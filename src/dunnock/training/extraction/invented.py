"""Invented birds and weather as negatives, so that a model rejects strangers though its user gave it none."""

from dataclasses import replace
from functools import lru_cache
from importlib import resources

import numpy as np

from dunnock.arrays import Floats
from dunnock.audio.clip import Clip
from dunnock.describe.base import Described, Description
from dunnock.describe.encoder import EncoderDescription
from dunnock.detect.floor import FloorDetector
from dunnock.labels.events import REJECT_LABEL
from dunnock.parallel import map_threads
from dunnock.progress import track
from dunnock.synth import weather
from dunnock.synth.outdoors import echo_response, from_afar, reverberate
from dunnock.synth.rng import Rng
from dunnock.synth.species import invent_species, sing
from dunnock.synth.voice import RATE
from dunnock.training.syllables import CLEAN, INVENTED, Syllables, join_described

SHIPPED_SCENES = 2400
FRESH_SCENES = 300  # for any other description, which must describe them while the user waits
_WEATHER_SHARE = 0.25
_BOXES_PER_SCENE = 2
_SCENE_S = 2.5
_SHIPPED_DESCRIPTION = EncoderDescription(with_outline=True)


def invented_negatives(description: Description) -> Syllables:
    """Return the invented sounds, each as a recording of its own. If there are fewer than ship, each weighs more."""
    is_shipped = isinstance(description, EncoderDescription) and replace(description, step=0) == _SHIPPED_DESCRIPTION
    described = _shipped() if is_shipped else _fresh(description, FRESH_SCENES)
    weight = 1.0 if is_shipped else SHIPPED_SCENES / FRESH_SCENES
    numbers = np.arange(described.owner[-1] + 1)
    names = [f"{INVENTED} {number}" for number in numbers]
    columns = {"label": REJECT_LABEL, "source": INVENTED, "copy": CLEAN, "example": numbers, "weight": weight}
    return Syllables.of(np.zeros((len(names), 4)), described, file=names, group=names, **columns)


def describe_invented(detector: FloorDetector, description: Description, scenes: int) -> Described:
    """Synthesise scenes and describe their sounds, in order of scene. They are the same whatever the seed."""
    # More eager than in use, since its rare mistakes are what the model must learn to reject.
    eager = replace(detector, threshold=0.12)

    def describe(number: int) -> Described:
        rng = Rng(404, number)
        is_weather = rng.chance(_WEATHER_SHARE)
        clip = Clip(_scene(rng, is_weather), RATE)
        boxes = (eager if is_weather else detector).detect(clip)
        odds = detector.foreground.prominence(clip, boxes)
        chosen = np.sort(np.argsort(rng.exponential(size=len(boxes)) / odds)[:_BOXES_PER_SCENE])
        return description.describe(clip, boxes[chosen])

    parts = list(track(map_threads(describe, range(scenes)), "Inventing strangers", total=scenes))
    joined = join_described(parts, [_BOXES_PER_SCENE] * scenes)
    return joined._replace(owner=np.unique(joined.owner, return_inverse=True)[1])


@lru_cache(maxsize=2)
def _fresh(description: Description, scenes: int) -> Described:
    return describe_invented(FloorDetector(), description, scenes)


def _shipped() -> Described:
    """Load the sounds that `pretrain/` described with the shipped encoder. A byte holds each value's square root."""
    with (resources.files("dunnock") / "weights" / "negatives.npy").open("rb") as stored:
        values = (np.load(stored) / np.float32(255)) ** 2
    return Described(values, np.arange(len(values)))


def _scene(rng: Rng, is_weather: bool) -> Floats:
    """Synthesise weather or a bird. Birds range from faint to very clear, so that loud strangers are covered too."""
    count = round(_SCENE_S * RATE)
    if is_weather:
        sound = weather.disturbance(rng, count) * rng.between(0.2, 5)
    else:
        song = sing(invent_species(rng), rng, _SCENE_S, start_s=0.2)[0]
        sound = from_afar(song, rng) if rng.chance(0.5) else reverberate(song, echo_response(rng))
        sound *= rng.between(0.2, 40) / (sound.std() + 1e-9)
    return np.asarray(sound + weather.hiss(rng, count), np.float32)
