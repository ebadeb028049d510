"""Ready-made synthetic recordings with known answers, for the demo, the tests and the benchmarks."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Boxes, Floats
from dunnock.audio.writing import write_wav
from dunnock.dsp.frames import hann
from dunnock.dsp.spectra import power_spectra
from dunnock.files import PathLike
from dunnock.synth import weather
from dunnock.synth.outdoors import echo_response, reverberate
from dunnock.synth.rng import Rng
from dunnock.synth.species import Species, individual, invent_species, sing, song_s
from dunnock.synth.style import syllable_s
from dunnock.synth.voice import RATE

_CAST = (
    ("Whistler", "whistle", "motif"),
    ("Croaker", "caw", "series"),
    ("Buzzer", "buzz", "series"),
    ("Hooter", "hoot", "series"),
    ("Piper", "nasal", "motif"),
    ("Chipper", "chip", "series"),
)
_BOX_RANGE_DB = 20.0
_LEVEL = 0.03


def cast(count: int, seed: int) -> dict[str, Species]:
    """Invent species that are easy to tell apart, with short songs of well-separated syllables."""
    birds = {}
    for number in range(count):
        name, voice, form = _CAST[number % len(_CAST)]
        rng = Rng(seed, number)
        bird = invent_species(rng, voice=voice, form=form)
        while not _is_plain(bird):
            bird = invent_species(rng, voice=voice, form=form)
        suffix = f" {number // len(_CAST) + 1}" if number >= len(_CAST) else ""
        birds[f"Synthetic {name}{suffix}"] = replace(bird, variety=0.03, invention=0.0, pause_s=0.8)
    return birds


def write_training_set(folder: PathLike, species: int = 3, recordings: int = 4, seed: int = 0) -> list[str]:
    """Write a folder of 4 s recordings for each class, each with its own bird and noise. Return the class names."""
    birds = cast(species, seed)
    for number, (name, bird) in enumerate(birds.items()):
        (Path(folder) / name).mkdir(parents=True, exist_ok=True)
        for take in range(recordings):
            rng = Rng(seed, number, 1, take)
            song, _ = perform(individual(bird, rng), rng, 4.0, start_s=rng.uniform(0.1, 0.5))
            noise = weather.hiss(rng, len(song)) * 10 ** (-rng.uniform(12, 30) / 20)
            write_wav(Path(folder) / name / f"take-{take + 1}.wav", _LEVEL * (song + noise), RATE)
    return list(birds)


def soundscape(
    species: int = 3, duration_s: float = 20.0, snr_db: float = 15.0, seed: int = 0
) -> tuple[Floats, pd.DataFrame]:
    """Make a recording and its boxes: new birds of `write_training_set`'s species take turns over wind and rain."""
    rng = Rng(seed, 0, 2)
    count = round(duration_s * RATE)
    noise = weather.hiss(rng, count) + 0.3 * weather.disturbance(rng, count, weather.wind)
    noise += 0.1 * weather.disturbance(rng, count, weather.rain)
    samples = noise / noise.std() * 10 ** (-snr_db / 20)
    birds = list(cast(species, seed).items())
    rows: list[tuple[object, ...]] = []
    time_s, turn = 0.5, 0
    while birds:
        name, kind = birds[turn % len(birds)]
        bird = replace(individual(kind, rng), pause_s=1e6)
        song, boxes = perform(bird, rng, 6.0)
        if time_s + boxes[-1, 1] + 0.2 > duration_s:
            break
        first = round(time_s * RATE)
        samples[first : first + len(song)] += song[: count - first]
        rows += [(time_s + start_s, time_s + end_s, low, high, name) for start_s, end_s, low, high in boxes]
        time_s, turn = time_s + boxes[-1, 1] + rng.uniform(0.5, 1.2), turn + 1
    return (_LEVEL * samples).astype(np.float32), pd.DataFrame(rows, columns=[*BOX_COLUMNS, "label"])


def perform(bird: Species, rng: Rng, duration_s: float, *, start_s: float = 0.0) -> tuple[Floats, Boxes]:
    """Synthesise song with a light echo and a power of 1 within its syllables, and give their true boxes.

    A box spans the frequencies that come within 20 dB of the syllable's strongest, before the echo.
    """
    dry, spans = sing(bird, rng, duration_s, start_s=start_s)
    hz = np.fft.rfftfreq(1024, 1 / RATE)
    boxes = np.column_stack([spans, spans]).astype(np.float64)
    for box in boxes:
        starts = np.arange(round(box[0] * RATE), round(box[1] * RATE) + 1, 64) - 256
        strongest = power_spectra(dry, starts, hann(512), 1024).max(axis=0)
        loud_hz = hz[strongest >= strongest.max() * 10 ** (-_BOX_RANGE_DB / 10)]
        box[2:] = loud_hz[0], loud_hz[-1]
    power = (dry.astype(np.float64) ** 2).sum() / max(1.0, float(np.diff(spans).sum()) * RATE)
    return reverberate(dry, echo_response(rng, wetness=0.03)) / np.float32(np.sqrt(power) + 1e-30), boxes


def _is_plain(bird: Species) -> bool:
    (phrase,) = bird.phrases
    lengths_s = [syllable_s(syllable) for syllable in phrase.syllables]
    has_clear_syllables = phrase.gap_s > 0.08 and min(lengths_s) > 0.03 and max(lengths_s) < 0.3
    return has_clear_syllables and 350 < phrase.style.pitch_hz < 6000 and 0.9 < song_s(bird) < 2.2
