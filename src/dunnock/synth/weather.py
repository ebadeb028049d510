"""Synthetic outdoor sounds that are not birds. Each maker returns `count` samples at an arbitrary level."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.fft

from dunnock.arrays import Floats
from dunnock.synth.outdoors import echo_response, reverberate
from dunnock.synth.rng import Rng
from dunnock.synth.voice import KNOTS, OVERTONES, RATE, THROAT_HZ, Note


def hiss(rng: Rng, count: int, *, centre_hz: float | None = None, width: float = 1.0) -> Floats:
    """Make steady noise: `width` wide in log frequency around a centre, or else sloping unevenly down from the bass."""
    size = scipy.fft.next_fast_len(max(count, 2), real=True)
    log_hz = np.log(np.fft.rfftfreq(size, 1 / RATE) + 30)
    if centre_hz is None:
        ripple = np.interp(log_hz, np.linspace(3.5, 9.7, 9), rng.normal(0, 0.3, 9))
        gain = np.exp(ripple - rng.uniform(0.1, 0.9) * log_hz)
    else:
        gain = 1 / (1 + ((log_hz - np.log(centre_hz)) / width) ** 2) ** 2
    spectrum = rng.standard_normal(2 * len(gain), dtype=np.float32).view(np.complex64) * gain.astype(np.float32)
    return _unit_power(scipy.fft.irfft(spectrum, size)[:count])


def wind(rng: Rng, count: int) -> Floats:
    """Make gusts in the trees, or buffeting on the microphone."""
    if rng.chance(0.4):
        rumble = hiss(rng, count, centre_hz=rng.between(40, 250), width=rng.between(0.5, 1.5))
        return rumble * _swells(rng, count, rng.between(2, 15), rng.uniform(0.6, 1.5))
    gusts = [hiss(rng, count, centre_hz=rng.between(200, 8000), width=rng.between(0.4, 3)) for _ in range(2)]
    swelling = (gust * _swells(rng, count, rng.between(0.5, 5), rng.uniform(0.3, 1)) for gust in gusts)
    return sum(swelling, np.zeros(count))


def rain(rng: Rng, count: int) -> Floats:
    """Make drops on leaves and on the recorder, or the crackle of a fire: a few loud ticks among many faint ones."""
    samples = np.zeros(count)
    rate_hz, ring_s, unevenness = rng.between(2, 250), rng.between(0.0005, 0.015), rng.uniform(0.5, 1.2)
    for _ in range(16):
        tick = _knock(rng, ring_s * rng.factor(0.7))
        for start in rng.integers(count, size=rng.poisson(rate_hz * count / RATE / 16)):
            samples[start : start + len(tick)] += tick[: count - start] * rng.factor(unevenness)
    patter = rng.standard_normal(count) ** 9
    return _unit_power(samples) + _unit_power(patter) * rng.between(0.02, 0.7)


def water(rng: Rng, count: int) -> Floats:
    """Make drips and a brook: bubbles that ring briefly, rising a little, at every pitch."""
    samples = np.zeros(count)
    centre_hz, spread = rng.between(700, 5000), rng.uniform(0.4, 0.8)
    for start in rng.integers(count, size=rng.poisson(rng.between(3, 80) * count / RATE)):
        hz = min(centre_hz * rng.factor(spread), 11000)
        time = np.arange(min(count - start, round(rng.between(15, 70) / hz * RATE))) * hz / RATE
        fade = np.linspace(0, 1, len(time))
        ring = np.sin(2 * np.pi * time * (1 + rng.uniform(0, 0.12) * fade)) * np.exp(-6 * fade)
        samples[start : start + len(ring)] += ring * rng.factor(0.9)
    return _unit_power(samples) + _unit_power(rain(rng, count)) * rng.between(0.1, 1)


def rustle(rng: Rng, count: int) -> Floats:
    """Make steps, splashes, creaks and handling: broad, grainy bursts, at random or like wheels on a track."""
    samples = np.zeros(count)
    period_s, regular, length_s = rng.between(0.15, 2), rng.chance(0.3), rng.between(0.01, 0.3)
    grain = _swells(rng, count, rng.between(40, 600), rng.uniform(0, 1.3))
    time_s = rng.uniform(0, min(period_s, count / RATE / 2))
    while (start := round(time_s * RATE)) < count:
        burst = _knock(rng, length_s * rng.factor(0.5))[: count - start]
        onset = np.minimum(1, np.arange(len(burst)) / (len(burst) * rng.between(0.002, 0.4)))
        samples[start : start + len(burst)] += burst * onset * rng.factor(0.7)
        time_s += period_s * (rng.factor(0.05) if regular else rng.exponential())
    return samples * grain


def creak(rng: Rng, count: int) -> Floats:
    """Make the sound of wood or rope that sticks and slips: the same knock, ever faster or slower."""
    slips = np.zeros(count, np.float32)
    time_s = rng.uniform(0, 0.5)
    while time_s < count / RATE:
        length_s, rate_hz, change = rng.between(0.3, 1.5), rng.between(15, 150), rng.uniform(-2, 1)
        end_s = min(time_s + length_s, count / RATE)
        while time_s < end_s:
            slips[int(time_s * RATE)] = rng.factor(0.4)
            time_s += rng.factor(0.15) / (rate_hz * np.exp(change * (1 - (end_s - time_s) / length_s)))
        time_s += rng.between(0.2, 3)
    body = np.zeros(400, np.float32)
    for _ in range(4):
        body += hiss(rng, 400, centre_hz=rng.between(400, 7000), width=rng.between(0.1, 1.5)) * rng.factor(0.7)
    return reverberate(slips, body * np.exp(-np.arange(400) / rng.between(20, 120)))


def crickets(rng: Rng, count: int) -> Floats:
    """Make field crickets: chirps of a few equal pulses on one pure pitch, from several animals."""
    samples = np.zeros(count, np.float32)
    centre_hz, pulse_hz, pulses = rng.between(2800, 7500), rng.between(22, 60), int(rng.integers(3, 9))
    overtones = np.array([1, rng.between(0.01, 0.2), rng.between(0.01, 0.2)])
    for _ in range(rng.integers(1, 6)):
        log_hz = np.log(centre_hz * rng.factor(0.06)) + np.linspace(0, -rng.between(0.01, 0.12), KNOTS)
        level = np.full(KNOTS, rng.normal(0, 1))
        pulse = Note(rng.uniform(0.5, 0.75) / pulse_hz, log_hz, level, overtones, np.ones(2), 0.004, 0.004)
        time_s, rest_s = rng.uniform(-0.3, 0.3), rng.between(0.1, 0.7)
        while time_s < count / RATE:
            for number in range(pulses):
                pulse.add_to(samples, time_s + number / pulse_hz, rng)
            time_s += pulses / pulse_hz + rest_s * rng.factor(0.25)
    chorus = hiss(rng, count, centre_hz=centre_hz * rng.between(0.9, 1.6), width=rng.between(0.03, 0.3))
    return _unit_power(samples) + chorus * _swells(rng, count, 15, 0.5) * rng.between(0.02, 1)


def machine(rng: Rng, count: int) -> Floats:
    """Make mains hum, an engine or a fly: lasting overtones that drift a little at most."""
    drift = rng.between(0.001, 0.03) * rng.standard_normal(KNOTS).cumsum()
    throat = 1 / (1 + THROAT_HZ / rng.between(200, 4000)) ** 2
    overtones = np.exp(rng.normal(0, 0.8, OVERTONES))
    log_hz, level = np.log(rng.between(25, 400)) + drift, rng.normal(0, rng.between(0.02, 0.5), KNOTS)
    samples = np.zeros(count, np.float32)
    hum = Note(count / RATE + 0.2, log_hz, level, overtones, throat, roughness=rng.between(1e-3, 0.1))
    hum.add_to(samples, -0.1, rng)
    return samples


def insects(rng: Rng, count: int) -> Floats:
    """Make bush-crickets and cicadas: a fixed pitch or band, with a regular pulse that never stops."""
    time_s = np.arange(count) / RATE
    samples = np.zeros(count)
    centre_hz = rng.between(2500, 12000)
    for _ in range(rng.integers(1, 4)):
        hz = min(centre_hz * rng.factor(0.12), 14000)
        pure = rng.chance(0.4)
        carrier = (
            np.sin(2 * np.pi * hz * time_s) if pure else hiss(rng, count, centre_hz=hz, width=rng.between(0.02, 0.4))
        )
        pulses = (np.sin(2 * np.pi * rng.between(15, 150) * time_s) + rng.uniform(-0.3, 2)).clip(0)
        cycle = np.sin(2 * np.pi * rng.between(1.5, 9) * time_s + rng.uniform(0, 6.3))
        chirps = (4 * cycle + rng.uniform(-2, 9)).clip(0, 1)
        samples += _unit_power(carrier * pulses * chirps) * _swells(rng, count, 1.5, 0.25) * rng.factor(0.7)
    return samples


def speech(rng: Rng, count: int) -> Floats:
    """Make the sound of a person talking: low vowels under shifting formants, and a hiss now and then."""
    samples = np.zeros(count, np.float32)
    voice = Note(0.1, np.zeros(KNOTS), np.zeros(KNOTS), 1 / np.arange(1, OVERTONES + 1), THROAT_HZ, 0.02, 0.04)
    pitch_hz, time_s = rng.between(90, 230), rng.uniform(-0.2, 0.5)
    while time_s < count / RATE:
        formants_hz = (rng.uniform(300, 800), rng.uniform(900, 2300), rng.uniform(2400, 3100))
        throat = 0.03 + np.sum([1 / (1 + ((THROAT_HZ - hz) / 130) ** 2) for hz in formants_hz], axis=0)
        log_hz = np.log(pitch_hz) + rng.normal(0, 0.1) + rng.normal(0, 0.025, KNOTS).cumsum()
        vowel = replace(voice, duration_s=rng.between(0.07, 0.3), log_hz=log_hz, throat=throat, roughness=0.01)
        vowel.add_to(samples, time_s, rng)
        time_s += vowel.duration_s + (rng.between(0.2, 1) if rng.chance(0.15) else rng.uniform(-0.03, 0.08))
    return samples


MAKERS: dict[Callable[[Rng, int], Floats], float] = {
    wind: 0.14,
    rain: 0.24,
    water: 0.1,
    rustle: 0.18,
    creak: 0.05,
    machine: 0.06,
    insects: 0.12,
    crickets: 0.07,
    speech: 0.04,
}


def disturbance(rng: Rng, count: int, maker: Callable[[Rng, int], Floats] | None = None) -> Floats:
    """Make one of the sounds above, usually with an echo, at a power of 1."""
    sound = (maker or rng.pick(MAKERS))(rng, count).astype(np.float32)
    return _unit_power(reverberate(sound, echo_response(rng)) if rng.chance(0.7) else sound)


def _knock(rng: Rng, decay_s: float) -> Floats:
    length = max(16, round(4 * decay_s * RATE))
    noise = hiss(rng, length, centre_hz=min(11000, 2000 * rng.factor(1.2)), width=rng.between(0.35, 5))
    return noise * np.exp(-4 * np.arange(length) / length)


def _swells(rng: Rng, count: int, rate_hz: float, depth: float) -> Floats:
    place = np.arange(count) * (rate_hz / RATE)
    knots = np.exp(rng.normal(0, depth, int(count * rate_hz / RATE) + 2))
    return np.asarray(np.interp(place, np.arange(len(knots)), knots))


def _unit_power(samples: Floats) -> Floats:
    return np.asarray(samples / (np.sqrt(np.mean(samples.astype(np.float64) ** 2)) + 1e-30), np.float32)
