"""What all the syllables of an invented species have in common, and how new ones are drawn from it."""

import math
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from dunnock.arrays import Floats
from dunnock.synth.rng import Rng
from dunnock.synth.voice import KNOTS, OVERTONES, THROAT_HZ, Note

Syllable: TypeAlias = tuple[tuple[float, Note], ...]
"""Notes with their onsets in seconds."""

VOICES = {
    "whistle": 0.44,
    "chip": 0.11,
    "nasal": 0.14,
    "caw": 0.12,
    "hiss": 0.05,
    "hoot": 0.08,
    "knock": 0.04,
    "buzz": 0.06,
}

_PROGRESS = np.linspace(0, 1, KNOTS)
_LOG_THROAT_HZ = np.log(THROAT_HZ)
_ORDER = np.arange(OVERTONES)


@dataclass(frozen=True)
class Style:
    voice: str
    pitch_hz: float
    duration_s: float
    sweep: float
    """How far the log of the pitch moves within a note."""
    spread: float
    """How far it moves between notes."""
    gestures: dict[str, float]
    compound: float
    """The chance that one more note follows within a syllable."""
    overtone: float
    formants: tuple[tuple[float, float, float], ...]
    """Centre in Hz, width in log frequency, and height. With none, the fundamental is loudest."""
    roughness: float
    trilled: float
    trill_hz: float
    vibrato: float
    tremolo: float
    two_voices: float
    sharpness: float


def invent_style(rng: Rng, voice: str | None = None) -> Style:
    voice = voice or rng.pick(VOICES)
    shapes = ("flat", "rise", "fall", "arch", "dip", "zigzag", "step", "wander")
    habits = rng.dirichlet(np.array([0.3, 0.35, 0.5, 0.6, 0.2, 0.3, 0.2, 0.3]))
    style = Style(
        voice=voice,
        pitch_hz=min(8500.0, 3400 * rng.factor(0.42)),
        duration_s=min(0.9, 0.095 * rng.factor(0.8)),
        sweep=rng.between(0.1, 0.8),
        spread=rng.between(0.04, 0.3),
        gestures=dict(zip(shapes, habits.tolist(), strict=True)),
        compound=rng.random() * 0.7 * rng.chance(0.6),
        overtone=rng.between(0.005, 0.35),
        formants=(),
        roughness=rng.between(0.005, 0.06) * rng.chance(0.3),
        trilled=rng.random() * rng.chance(0.45),
        trill_hz=rng.between(18, 220),
        vibrato=rng.between(0.02, 0.2) * rng.chance(0.75),
        tremolo=rng.uniform(0.3, 1.4) * rng.chance(0.6),
        two_voices=rng.random() * rng.chance(0.12),
        sharpness=rng.random(),
    )
    if voice == "whistle":
        return style
    if voice == "chip":
        return replace(
            style,
            pitch_hz=min(8500.0, 4500 * rng.factor(0.35)),
            duration_s=rng.between(0.008, 0.05),
            sweep=rng.between(0.3, 1.2),
            roughness=rng.between(0.01, 0.2) * rng.chance(0.5),
        )
    if voice == "buzz":
        return replace(
            style,
            duration_s=rng.between(0.08, 1.2),
            sweep=rng.between(0.05, 0.4),
            trilled=rng.uniform(0.6, 1),
            vibrato=rng.between(0.04, 0.3),
            roughness=rng.between(0.01, 0.15) * rng.chance(0.6),
        )
    if voice == "hoot":
        return replace(
            style,
            pitch_hz=rng.between(280, 1500) if rng.chance(0.8) else rng.between(70, 280),
            duration_s=rng.between(0.04, 0.8),
            sweep=rng.between(0.04, 0.45),
            spread=style.spread / 2,
            trill_hz=rng.between(10, 50),
            vibrato=style.vibrato / 2,
            sharpness=style.sharpness / 3,
        )
    pitch_hz, centre_hz, duration_s, sweep, roughness = {
        "nasal": ((550, 2600), (1400, 6000), (0.025, 0.6), (0.08, 0.7), (0.002, 0.05)),
        "caw": ((170, 900), (900, 4200), (0.035, 0.6), (0.05, 0.45), (0.005, 0.2)),
        "hiss": ((250, 700), (1500, 7500), (0.03, 0.8), (0.02, 0.2), (0.15, 0.4)),
        "knock": ((200, 700), (600, 7000), (0.006, 0.025), (0.02, 0.4), (0.1, 0.35)),
    }[voice]
    pitch = rng.between(*pitch_hz)
    centre = max(pitch, rng.between(*centre_hz))
    lesser = [(centre * rng.between(0.4, 3.2), rng.between(0.08, 0.45), rng.between(0.08, 0.9)) for _ in range(3)]
    return replace(
        style,
        pitch_hz=pitch,
        duration_s=rng.between(*duration_s),
        sweep=rng.between(*sweep),
        spread=style.spread / 2,
        compound=style.compound * 0.6,
        formants=((centre, rng.between(0.14, 0.6), 1.0), *lesser[: rng.integers(4)]),
        roughness=rng.between(*roughness),
        trill_hz=rng.between(15, 130),
        vibrato=style.vibrato * 0.5,
        tremolo=style.tremolo * 1.3,
    )


def vary_style(style: Style, rng: Rng, amount: float) -> Style:
    """Vary a style: by an amount of about 0.05 for another individual, or several times that for a related species."""
    throat = rng.factor(amount)
    return replace(
        style,
        pitch_hz=min(10000.0, style.pitch_hz * rng.factor(amount)),
        duration_s=style.duration_s * rng.factor(2 * amount),
        sweep=style.sweep * rng.factor(2 * amount),
        formants=tuple((hz * throat, width, height * rng.factor(4 * amount)) for hz, width, height in style.formants),
        roughness=style.roughness * rng.factor(3 * amount),
        trill_hz=style.trill_hz * rng.factor(1.5 * amount),
    )


def invent_syllable(style: Style, rng: Rng) -> Syllable:
    """Draw one to four notes that touch or nearly do, each perhaps with a second voice beside it."""
    notes: list[tuple[float, Note]] = []
    onset_s, last_log_hz = 0.0, None
    for _ in range(4):
        note = _invent_note(style, rng)
        joined = last_log_hz is not None and rng.chance(0.5)
        if last_log_hz is not None and joined:
            note = replace(note, log_hz=note.log_hz + (last_log_hz - note.log_hz[0]) * np.linspace(0.9, 0.3, KNOTS))
        elif notes:
            onset_s += rng.uniform(0, 0.018)
        notes.append((onset_s, note))
        if rng.chance(style.two_voices):
            contour = note.log_hz.mean() + rng.uniform(-0.5, 0.5) + style.sweep * _pitch_contour(style, rng) / 2
            notes.append((onset_s, replace(note, log_hz=contour, log_level=note.log_level - rng.uniform(0, 1.2))))
        onset_s, last_log_hz = onset_s + note.duration_s - 0.004, float(note.log_hz[-1])
        if not rng.chance(style.compound) or onset_s > 0.7:
            break
    return tuple(notes)


def _invent_note(style: Style, rng: Rng) -> Note:
    duration_s = float(np.clip(style.duration_s * rng.factor(0.5), 0.006, 1.5))
    contour = style.sweep * rng.factor(0.35) * _pitch_contour(style, rng)
    log_hz = min(math.log(style.pitch_hz * rng.factor(style.spread)), math.log(10500) - contour.max()) + contour
    level = 0.3 * rng.standard_normal() + _wander(rng, 5) * 0.35 + rng.normal(0, 0.9) * (_PROGRESS - 0.5)
    level += rng.uniform(0, 1.5) * contour / style.sweep * rng.chance(0.5) - rng.uniform(0, 4) * (_PROGRESS - 0.5) ** 2
    trilled = rng.chance(style.trilled) and duration_s * style.trill_hz > 2
    throat: Floats = np.ones(len(THROAT_HZ))
    if style.formants:
        overtones = np.exp(0.3 * rng.standard_normal(OVERTONES))
        if rng.chance(0.12):  # Period doubling puts weaker overtones between the others.
            log_hz, overtones = log_hz - math.log(2), overtones * np.where(_ORDER % 2, 1, rng.between(0.1, 0.6))
        shift = rng.normal(0, style.spread / 2)
        throat = 0.02 / (1 + (THROAT_HZ / 7000) ** 4)
        for hz, width, height in style.formants:
            throat = throat + height / (1 + ((_LOG_THROAT_HZ - math.log(hz) - shift) / (1.4 * width)) ** 2) ** 2
    else:
        overtones = np.r_[1, style.overtone * rng.between(0.15, 0.8) ** _ORDER[:5] * np.exp(rng.normal(0, 0.5, 5))]
    return Note(
        duration_s,
        log_hz,
        level,
        overtones,
        throat,
        attack_s=max(0.0015, duration_s * 0.4 * 0.05**style.sharpness * rng.factor(0.4)),
        release_s=max(0.002, duration_s * rng.between(0.06, 0.5)),
        trill_hz=style.trill_hz * rng.factor(0.2),
        vibrato=trilled * style.vibrato * rng.factor(0.3),
        tremolo=trilled * style.tremolo * rng.factor(0.2),
        skew=rng.uniform(-1, 1),
        roughness=style.roughness * rng.factor(0.3),
    )


def _pitch_contour(style: Style, rng: Rng) -> Floats:
    """Draw a pitch contour with a range of about 1, centred on 0."""
    time = _PROGRESS ** rng.factor(0.45)
    shape = rng.pick(style.gestures)
    curve: Floats
    if shape in ("rise", "fall"):
        curve = (time if rng.chance(0.5) else 1 - time[::-1]) ** rng.factor(0.4) * (1 if shape == "rise" else -1)
    elif shape in ("arch", "dip"):
        curve = np.abs(2 * time - 1) ** rng.between(1, 4) * (1 if shape == "dip" else -1) + rng.normal(0, 0.4) * time
    elif shape == "zigzag":
        curve = 0.4 * np.sin(rng.uniform(6, 17) * time + rng.uniform(0, 6.3)) + rng.normal(0, 0.5) * time
    elif shape == "step":
        curve = np.tanh(12 * (time - 0.5)) * rng.normal(0, 0.4)
    else:
        curve = _wander(rng, 6) * (0.4 if shape == "wander" else 0.05)
    curve = curve + 0.06 * _wander(rng, 7)
    for end in (0, -1):  # Many notes start or end with a quick hook.
        curve[end] += rng.normal(-0.15, 0.35) * rng.chance(0.35)
    return np.asarray(curve - curve.mean())


def _wander(rng: Rng, turns: int) -> Floats:
    return np.interp(_PROGRESS * (turns - 1), _ORDER[:turns], rng.standard_normal(turns))


def vary_syllable(syllable: Syllable, rng: Rng, amount: float, *, pitch: float, stretch: float) -> Syllable:
    """Vary a syllable for another bird: `pitch` and `stretch` times as high and long, and bent by `amount`."""
    varied = []
    stretch *= rng.factor(amount)
    for onset_s, note in syllable:
        middle, contour = note.log_hz.mean(), note.log_hz - note.log_hz.mean()
        bend = contour * rng.factor(3 * amount) + amount * (0.3 + 3 * contour.std()) * _wander(rng, 4)
        overtones = note.overtones * np.exp(rng.normal(0, 5 * amount, len(note.overtones)))
        changed = replace(
            note,
            duration_s=note.duration_s * stretch,
            log_hz=bend + min(middle + math.log(pitch * rng.factor(0.4 * amount)), math.log(12000) - bend.max()),
            log_level=note.log_level + 4 * amount * _wander(rng, 4),
            overtones=overtones,
            throat=np.interp(THROAT_HZ / pitch ** rng.uniform(0.3, 1.5), THROAT_HZ, note.throat),
            trill_hz=note.trill_hz * rng.factor(1.2 * amount),
            vibrato=min(0.5, note.vibrato * rng.factor(3 * amount)),
            roughness=min(0.5, note.roughness * rng.factor(5 * amount)),
        )
        varied.append((onset_s * stretch, changed))
    return tuple(varied)


def syllable_s(syllable: Syllable) -> float:
    return max(onset_s + note.duration_s for onset_s, note in syllable)
