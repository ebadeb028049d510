"""Two whistling birds whose every syllable is known, and small models of them."""

from functools import cache

import numpy as np
import pandas as pd
import soundfile

import dunnock

RATE = 24_000
PITCH_HZ = {"low": 2500, "high": 6000}
SYLLABLE_S = 0.1
STARTS_S = 0.2 + 0.3 * np.arange(6)
DURATION_S = 2.0


def song(bird, *, rate=RATE, seed=0):
    """Six rising whistles in faint noise; each seed is another individual."""
    rng = np.random.default_rng(seed)
    samples = rng.normal(0, 0.002, round(DURATION_S * rate))
    time = np.arange(round(SYLLABLE_S * rate)) / rate
    for start_s in STARTS_S:
        whistle = np.sin(2 * np.pi * PITCH_HZ[bird] * rng.uniform(0.96, 1.04) * (time + 0.3 * time**2))
        fade = np.minimum(np.minimum(time, time[::-1]) / 0.005, 1)
        samples[round(start_s * rate) :][: len(time)] += 0.3 * whistle * fade
    return samples.astype("f4")


def put(path, samples, rate=RATE, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return path


def write_birds(folder, takes=3):
    """A folder per class. Returns the table of its syllables."""
    rows = []
    for bird in PITCH_HZ:
        for take in range(takes):
            path = put(folder / bird / f"{take}.wav", song(bird, seed=100 + take))
            rows += [(str(path), start_s, start_s + SYLLABLE_S, bird) for start_s in STARTS_S]
    return pd.DataFrame(rows, columns=["file", "start_s", "end_s", "label"])


@cache
def _syllables(base):
    return write_birds(base / "made-birds")


@cache
def trained(recipe, base):
    """A model and its file, made once for all the tests that share the temporary folder `base`."""
    model = dunnock.train(_syllables(base), recipe=recipe)
    model.save(base / f"made-birds-{recipe}.dunnock")
    return model, base / f"made-birds-{recipe}.dunnock"
