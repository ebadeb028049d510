"""A song that spells out given letters."""

import numpy as np
import pandas as pd

from dunnock.synth.voice import RATE

SWEEPS_HZ = {"a": (2000, 4000), "b": (4000, 2000), "c": (6000, 6000)}


def whistled(letters, seed=0):
    """A rising, falling or level whistle every 0.3 s, and the table of them."""
    rng, length = np.random.default_rng(seed), RATE // 10
    start_s = 0.3 * np.arange(1, len(letters) + 1)
    samples = rng.normal(0, 0.002, round((start_s[-1] + 0.4) * RATE))
    for first, letter in zip((start_s * RATE).astype(int), letters, strict=True):
        hz = np.linspace(*SWEEPS_HZ[letter], length) * rng.normal(1, 0.01)
        samples[first : first + length] += 0.2 * np.sin(2 * np.pi * hz.cumsum() / RATE) * np.hanning(length) ** 0.3
    return samples, pd.DataFrame({"start_s": start_s, "end_s": start_s + 0.1, "label": list(letters)})


def sung(letters, file="song.wav", *, step_s=0.15, length_s=0.1, **columns):
    """Only the table, with a syllable every `step_s`. A space is a pause of 3 s."""
    starts_s = np.cumsum([3.0 if letter == " " else step_s for letter in letters])
    table = pd.DataFrame({"file": str(file), "start_s": starts_s, "end_s": starts_s + length_s, "label": list(letters)})
    return table[table["label"] != " "].assign(**columns)
