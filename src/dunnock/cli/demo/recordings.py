"""The demo's sound: examples of four species, a week at three sites, and one caged bird."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Floats
from dunnock.audio.writing import write_wav
from dunnock.labels.sheets.csv_out import write_csv
from dunnock.parallel import map_threads
from dunnock.synth import aviary, weather
from dunnock.synth.rng import Rng
from dunnock.synth.species import Phrase, Species, individual, sing
from dunnock.synth.style import invent_style, invent_syllable
from dunnock.synth.voice import RATE

SPECIES, EXAMPLES = 4, 6
SITES = pd.DataFrame(
    [
        ("recordings/card-1", "Alder carr", 52.612, 1.492, "Europe/London", "wood"),
        ("recordings/card-2", "Heath", 52.625, 1.461, "Europe/London", "heath"),
        ("recordings/card-3", "Reedbed", 52.604, 1.515, "Europe/London", "fen"),
    ],
    columns=["folder", "site", "latitude", "longitude", "timezone", "habitat"],
)
DAYS = [f"2026-05-{day:02}" for day in range(1, 8)]
STRANGER = "other"
"""The true label of a relative of the Whistler, of which there are no examples."""

# For each site, the birds that sing there, each from this day on and at these hours.
_RESIDENTS = (
    {"Synthetic Whistler": (0, (5, 7)), "Synthetic Croaker": (0, (7, 21)), "Synthetic Hooter": (0, (21,))},
    {"Synthetic Whistler": (0, (5,)), "Synthetic Buzzer": (3, (5, 7)), "Synthetic Croaker": (0, (21,))},
    {STRANGER: (0, (5, 7)), "Synthetic Buzzer": (0, (7, 21)), "Synthetic Croaker": (0, (5,))},
)
_HOURS = (5, 7, 21)
_RECORDING_S = 7.0
_LEVEL = 0.03
# The caged bird's syllables: voice, gesture, pitch in Hz and duration in seconds.
_SYLLABLES = {
    "i": ("whistle", "fall", 2500, 0.04),
    "a": ("whistle", "rise", 4000, 0.1),
    "b": ("nasal", "arch", 900, 0.12),
    "c": ("whistle", "dip", 6000, 0.08),
    "d": ("caw", "flat", 500, 0.14),
}
# Its syntax: the odds of what follows each syllable, where "" is the end of a bout.
_SYNTAX = {"i": {"i": 3, "a": 2}, "a": {"b": 1}, "b": {"c": 3, "d": 1}, "c": {"d": 1}, "d": {"a": 1, "": 1}}
_BOUTS, _MOST_IN_BOUT = 24, 20


def write_recordings(folder: Path, seed: int = 0) -> pd.DataFrame:
    """Write `examples/`, `recordings/`, `sites.csv` and `songs/`, and return what is sung in the last two folders."""
    aviary.write_training_set(folder / "examples", SPECIES, EXAMPLES, seed)
    write_csv(SITES, folder / "sites.csv")
    parts = []
    for name, (samples, sung) in (_week(seed) | _caged_bird(seed)).items():
        write_wav(folder / name, _LEVEL * samples, RATE)
        parts.append(sung.assign(file=str((folder / name).resolve())))
    truth = pd.concat([part for part in parts if len(part)], ignore_index=True)
    return truth[["file", *BOX_COLUMNS, "label"]]


def _week(seed: int) -> dict[str, tuple[Floats, pd.DataFrame]]:
    birds = aviary.cast(SPECIES, seed)
    birds[STRANGER] = individual(birds["Synthetic Whistler"], Rng(seed, 0, 3), variety=0.1)

    def record(site_day_hour: tuple[int, int, int]) -> tuple[str, tuple[Floats, pd.DataFrame]]:
        site, day, hour = site_day_hour
        rng = Rng(seed, 4, site, day, hour)
        active = [name for name, (first, hours) in _RESIDENTS[site].items() if day >= first and hour in hours]
        singers = {name: individual(birds[name], rng) for name in active if rng.chance(0.85)}
        name = f"{SITES['folder'][site]}/{DAYS[day].replace('-', '')}_{hour:02}0000.wav"
        return name, _outdoors(singers, rng)

    return dict(map_threads(record, product(range(len(SITES)), range(len(DAYS)), _HOURS)))


def _outdoors(singers: dict[str, Species], rng: Rng) -> tuple[Floats, pd.DataFrame]:
    """Make a recording of wind in which each bird sings once, in its own part."""
    count = round(_RECORDING_S * RATE)
    noise = weather.hiss(rng, count) + 0.3 * weather.disturbance(rng, count, weather.wind)
    samples = noise / noise.std() * 10 ** (-rng.uniform(5, 15) / 20)
    rows = []
    for turn, (name, bird) in enumerate(singers.items()):
        start_s = turn * _RECORDING_S / 2 + rng.uniform(0.2, 0.8)
        song, boxes = aviary.perform(replace(bird, pause_s=1e6), rng, _RECORDING_S, start_s=start_s)
        samples += song
        rows += [(*box, name) for box in boxes]
    return samples, pd.DataFrame(rows, columns=[*BOX_COLUMNS, "label"])


def _caged_bird(seed: int) -> dict[str, tuple[Floats, pd.DataFrame]]:
    """Make a recording of each of the caged bird's bouts."""
    rng, syllables = Rng(seed, 5), {}
    for label, (voice, gesture, pitch_hz, duration_s) in _SYLLABLES.items():
        plain = replace(invent_style(rng, voice), compound=0, two_voices=0, trilled=0, spread=0.05, sweep=0.4)
        style = replace(plain, pitch_hz=pitch_hz, gestures={gesture: 1})
        ((_, note),) = invent_syllable(style, rng)
        syllables[label] = ((0.0, replace(note, duration_s=duration_s, log_level=np.zeros_like(note.log_level))),)
    recordings = {}
    for minute in range(_BOUTS):
        labels = ["i"]
        while len(labels) < _MOST_IN_BOUT and (following := rng.pick(_SYNTAX[labels[-1]])):
            labels.append(following)
        bout = Phrase(style, tuple(syllables[label] for label in labels), repeats=0, gap_s=0.06)
        bird = Species((bout,), pause_s=1e6, looseness=0.1, variety=0.0, invention=0.0)
        song, spans = sing(bird, rng, 1 + 0.2 * len(labels), start_s=0.5)
        samples = song / song.std() + np.float32(0.03) * weather.hiss(rng, len(song))
        sung = pd.DataFrame(spans, columns=["start_s", "end_s"]).assign(label=labels)
        recordings[f"songs/20260501_09{minute:02}00.wav"] = samples, sung
    return recordings
