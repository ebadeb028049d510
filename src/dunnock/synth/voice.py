"""One note of an invented voice: an oscillator with overtones, filtered by the resonances of a throat."""

import math
from dataclasses import dataclass

import numpy as np

from dunnock.arrays import Floats
from dunnock.jit import jit

RATE = 32000
KNOTS = 12
OVERTONES = 48
TOP_HZ = 15000.0
THROAT_HZ = np.linspace(1.0, TOP_HZ, 151)
"""The frequencies at which a throat's gain is given."""

_STEP = 8  # samples between updates of pitch and loudness
_BLOCK = 32  # samples between updates of the overtones' gains


@dataclass(frozen=True, eq=False)
class Note:
    duration_s: float
    log_hz: Floats
    """The fundamental at KNOTS even steps through the note."""
    log_level: Floats
    overtones: Floats
    """The strength of each multiple of the fundamental, before the throat."""
    throat: Floats
    attack_s: float = 0.005
    release_s: float = 0.01
    trill_hz: float = 30.0
    vibrato: float = 0.0
    """How far the trill swings the log of the pitch."""
    tremolo: float = 0.0
    """How deep the trill cuts the level; from 1 up it leaves ever shorter pulses."""
    skew: float = 0.0
    """From −1 to 1, bends the trill from a sine towards a falling or rising sawtooth."""
    roughness: float = 0.0
    """Random swings in the log of the pitch, which turn a tone into a rasp and then a hiss."""

    def add_to(self, samples: Floats, start_s: float, rng: np.random.Generator) -> None:
        """Add the note to `samples`. It may start before them or end after them."""
        steps = max(1, math.ceil(self.duration_s * RATE / _BLOCK)) * (_BLOCK // _STEP)
        shape = (self.attack_s, self.release_s, self.trill_hz, self.vibrato, self.tremolo, self.skew, self.roughness)
        jitter = rng.standard_normal((2, steps + 1))
        hz, level = _pitch_and_level(self.log_hz, self.log_level, np.array(shape), jitter)
        sound = _oscillate(hz, level, self.overtones, self.throat)
        first = round(start_s * RATE)
        low, high = max(first, 0), min(first + len(sound), len(samples))
        if high > low:
            samples[low:high] += sound[low - first : high - first]


@jit
def _spline(knots: Floats, progress: float) -> float:
    """Interpolate the knots by a Catmull-Rom spline, at a progress from 0 to 1."""
    place = progress * (len(knots) - 1)
    i = min(int(place), len(knots) - 2)
    t = place - i
    b, c = knots[i], knots[i + 1]
    a = knots[i - 1] if i > 0 else 2 * b - c
    d = knots[i + 2] if i + 2 < len(knots) else 2 * c - b
    return float(b + 0.5 * t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a))))


@jit
def _pitch_and_level(log_hz: Floats, log_level: Floats, shape: Floats, jitter: Floats) -> tuple[Floats, Floats]:
    """Compute the pitch and level at every step."""
    attack_s, release_s, trill_hz, vibrato, tremolo, skew, roughness = shape
    count = jitter.shape[1]
    step_s = _STEP / RATE
    hz, level = np.empty(count), np.empty(count)
    rasp = flutter = waver = 0.0
    angle = -0.5 * math.pi
    for i in range(count):
        progress = i / (count - 1)
        rasp = 0.75 * rasp + 0.66 * jitter[0, i]
        flutter = 0.93 * flutter + 0.37 * jitter[1, i]
        waver = 0.985 * waver + 0.17 * jitter[1, i]
        pitch = _spline(log_hz, progress) + roughness * rasp + 0.003 * waver
        loudness = _spline(log_level, progress) + min(0.5, 4 * roughness) * flutter + 0.08 * waver
        edge = min(1.0, i * step_s / attack_s) * min(1.0, (count - 1 - i) * step_s / release_s)
        gate = edge * edge * (3 - 2 * edge)
        if vibrato > 0 or tremolo > 0:
            angle += 2 * math.pi * trill_hz * step_s * (1 + 0.05 * waver)
            pitch += vibrato * math.sin(angle + skew * math.sin(angle))
            dip = 0.5 - 0.5 * math.sin(angle + 0.5 * math.pi * skew)
            gate *= max(0.0, 1 - tremolo * dip) ** 2
        hz[i], level[i] = min(math.exp(pitch), RATE / 2), gate * math.exp(loudness)
    return hz, level


@jit
def _throat_gain(throat: Floats, hz: float) -> float:
    if not hz < TOP_HZ:
        return 0.0
    place = hz / TOP_HZ * (len(throat) - 1)
    i = min(int(place), len(throat) - 2)
    return float(throat[i] + (place - i) * (throat[i + 1] - throat[i]))


@jit
def _oscillate(hz: Floats, level: Floats, overtones: Floats, throat: Floats) -> Floats:
    """Synthesise the samples. Each overtone's sine comes from the two below it, by Chebyshev's recurrence."""
    sound = np.zeros((len(hz) - 1) * _STEP, np.float32)
    turns, envelope = np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32)
    below, sine, twice_cosine = np.empty_like(turns), np.empty_like(turns), np.empty_like(turns)
    gains = np.zeros(len(overtones), np.float32)
    ramp = (np.arange(_BLOCK) / _BLOCK).astype(np.float32)
    phase = 0.0
    for first in range(0, len(sound), _BLOCK):
        block = sound[first : first + _BLOCK]
        for j in range(_BLOCK):
            i, share = (first + j) // _STEP, (j % _STEP) / _STEP
            phase += (hz[i] + share * (hz[i + 1] - hz[i])) / RATE
            turns[j], envelope[j] = phase - math.floor(phase) - 0.5, level[i] + share * (level[i + 1] - level[i])
        for j in range(_BLOCK):
            # Series for the half angle: unlike a call to sin, they compile to vector instructions.
            x = np.float32(math.pi) * turns[j]
            q = x * x
            half_sine = x * (1 + q * (-1 / 6 + q * (1 / 120 + q * (-1 / 5040 + q / 362880))))
            half_cosine = 1 + q * (-1 / 2 + q * (1 / 24 + q * (-1 / 720 + q * (1 / 40320 - q / 3628800))))
            below[j], sine[j] = 0, 2 * half_sine * half_cosine * envelope[j]
            twice_cosine[j] = 2 - 4 * half_sine * half_sine
        i = first // _STEP
        fundamental_hz = (hz[i + 1] + hz[i + 2] + hz[i + 3] + hz[i + 4]) / 4
        for k in range(len(overtones)):
            before, gains[k] = gains[k], overtones[k] * _throat_gain(throat, (k + 1) * fundamental_hz)
            change = gains[k] - before
            if before == 0 and change == 0:
                break
            for j in range(_BLOCK):
                block[j] += (before + change * ramp[j]) * sine[j]
                below[j], sine[j] = sine[j], twice_cosine[j] * sine[j] - below[j]
    return sound
