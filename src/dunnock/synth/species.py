"""Invented species, their individuals, and how those sing."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dunnock.arrays import Floats
from dunnock.synth.rng import Rng
from dunnock.synth.style import Style, Syllable, invent_style, invent_syllable, syllable_s, vary_style, vary_syllable
from dunnock.synth.voice import RATE

FORMS = {"call": 0.27, "series": 0.2, "trill": 0.13, "motif": 0.14, "phrases": 0.13, "warble": 0.13}


@dataclass(frozen=True)
class Phrase:
    """A few syllables, sung over and over."""

    style: Style
    syllables: tuple[Syllable, ...]
    repeats: float
    gap_s: float
    drift: float = 0.0
    """The change in log pitch from the first repeat to the last; `slowing` and `swell` do so for gaps and level."""
    slowing: float = 0.0
    swell: float = 0.0


@dataclass(frozen=True)
class Species:
    """An invented species, or one individual of it, whose values are all a little changed."""

    phrases: tuple[Phrase, ...]
    pause_s: float
    looseness: float
    """How irregular its rhythm is."""
    variety: float
    """How much individuals differ."""
    invention: float
    """The chance that an individual replaces a syllable with one of its own, in the same style."""


def invent_species(rng: Rng, *, voice: str | None = None, form: str | None = None) -> Species:
    style, form = invent_style(rng, voice), form or rng.pick(FORMS)
    gap_s = rng.between(0.025, 0.18)

    def phrase(count: int, repeats: float, gap_s: float, style: Style = style) -> Phrase:
        drift, slowing, swell = (rng.normal(0, size) * rng.chance(0.45) for size in (0.18, 0.6, 1.2))
        syllables = tuple(invent_syllable(style, rng) for _ in range(count))
        return Phrase(style, syllables, repeats, gap_s, drift, slowing, swell)

    def another_style() -> Style:
        """Draw the style of another phrase. Songs often mix whistles with buzzes and chips, but seldom more."""
        if rng.chance(0.6):
            return vary_style(style, rng, 0.15)
        other = invent_style(rng, rng.pick({"whistle": 3, "buzz": 2, "chip": 2, "nasal": 1}))
        return other if style.formants or other.formants else replace(other, pitch_hz=style.pitch_hz)

    pause_s, looseness, invention = rng.between(0.5, 4), rng.between(0.03, 0.25), rng.random() ** 3
    if form == "call":
        phrases = [phrase(1, rng.between(0.8, 2.5), rng.between(0.05, 0.3))]
        pause_s, looseness, invention = rng.between(0.3, 3), rng.between(0.1, 0.6), invention / 3
    elif form == "series":
        phrases = [phrase(rng.pick({1: 4, 2: 1}), rng.between(3, 25), rng.between(0.05, 0.5))]
    elif form == "trill":
        quick = replace(style, duration_s=min(style.duration_s, rng.between(0.015, 0.09)), compound=style.compound / 2)
        phrases = [phrase(rng.pick({1: 4, 2: 1}), rng.between(8, 50), rng.between(0.012, 0.08), quick)]
    elif form == "motif":
        phrases = [phrase(int(rng.integers(2, 6)), rng.between(0.8, 4), gap_s)]
    elif form == "phrases":
        phrases = [
            phrase(rng.pick({1: 3, 2: 1}), rng.between(0.8, 9), gap_s * rng.factor(0.5), another_style())
            for _ in range(rng.integers(2, 6))
        ]
        invention = rng.random()
    else:
        phrases = [phrase(int(rng.integers(2, 6)), 1, gap_s, vary_style(style, rng, 0.05)) for _ in range(2)]
        phrases.insert(1, phrase(int(rng.integers(1, 4)), rng.between(0.8, 2), gap_s, another_style()))
        pause_s, looseness, invention = rng.between(0.15, 2), rng.between(0.2, 0.6), rng.random() ** 0.3
    return Species(tuple(phrases), pause_s, looseness, rng.between(0.035, 0.11), invention)


def individual(species: Species, rng: Rng, *, variety: float | None = None) -> Species:
    """Draw one bird of the species. With several times its `variety`, the result is a sibling species."""
    amount = species.variety if variety is None else variety
    pitch, stretch, tempo = rng.factor(amount), rng.factor(1.6 * amount), rng.factor(2.5 * amount)
    phrases = []
    for phrase in species.phrases:
        own = [invent_syllable(phrase.style, rng) if rng.chance(species.invention) else s for s in phrase.syllables]
        varied = tuple(vary_syllable(syllable, rng, amount, pitch=pitch, stretch=stretch) for syllable in own)
        style = replace(
            phrase.style, pitch_hz=phrase.style.pitch_hz * pitch, duration_s=phrase.style.duration_s * stretch
        )
        gap_s = phrase.gap_s * tempo * (rng.factor(0.5) if phrase.gap_s > 0.15 else 1)
        phrases.append(
            replace(phrase, style=style, syllables=varied, gap_s=gap_s, repeats=phrase.repeats * rng.factor(5 * amount))
        )
    return replace(species, phrases=tuple(phrases), pause_s=species.pause_s * rng.factor(0.6))


def sing(bird: Species, rng: Rng, duration_s: float, *, start_s: float = 0.0) -> tuple[Floats, Floats]:
    """Synthesise songs from `start_s`, which may be negative. Give samples, and each syllable's start and end in s."""
    samples = np.zeros(round(duration_s * RATE), np.float32)
    spans = []
    time_s = start_s
    while time_s < duration_s:
        for syllable, pitch, level, gap_s in _song(bird, rng):
            stretch = rng.factor(0.05)
            length_s = syllable_s(syllable) * stretch
            if time_s + length_s > 0 and time_s < duration_s:
                spans.append((time_s, time_s + length_s))
                for onset_s, note in syllable:
                    sung = replace(
                        note,
                        duration_s=note.duration_s * stretch,
                        log_hz=note.log_hz + pitch,
                        log_level=note.log_level + level,
                    )
                    sung.add_to(samples, time_s + onset_s * stretch, rng)
            time_s += length_s + gap_s
        time_s += bird.pause_s * rng.factor(bird.looseness)
    return samples, np.array(spans).reshape(-1, 2).clip(0, duration_s)


def song_s(bird: Species) -> float:
    """Give the usual length of one song."""
    return sum(max(1, p.repeats) * (syllable_s(s) + p.gap_s) for p in bird.phrases for s in p.syllables)


def _song(bird: Species, rng: Rng) -> Iterator[tuple[Syllable, float, float, float]]:
    """Yield each syllable of a song, its shifts in log pitch and log level, and the gap after it."""
    for phrase in bird.phrases:
        repeats = max(1, round(phrase.repeats * rng.factor(0.2)))
        for repeat in range(repeats):
            place = (repeat - (repeats - 1) / 2) / max(repeats, 5)
            for number, syllable in enumerate(phrase.syllables):
                gap_s = phrase.gap_s * math.exp(phrase.slowing * place) * rng.factor(bird.looseness)
                ends_motif = number == len(phrase.syllables) - 1 > 0
                pitch, level = phrase.drift * place + rng.normal(0, 0.012), phrase.swell * place + rng.normal(0, 0.18)
                yield syllable, pitch, level, gap_s * (1.6 if ends_motif else 1)
