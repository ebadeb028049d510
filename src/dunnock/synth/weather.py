"""Everything outdoors that is not a bird. Each maker returns `count` samples at any level."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.fft

from dunnock.arrays import Floats
from dunnock.synth.dice import Dice
from dunnock.synth.outdoors import echo_response, reverberate
from dunnock.synth.voice import KNOTS, OVERTONES, RATE, THROAT_HZ, Note


def hiss(dice: Dice, count: int, *, centre_hz: float | None = None, width: float = 1.0) -> Floats:
    """Steady noise: around a centre, `width` wide in log frequency, or else sloping unevenly down from the bass."""
    size = scipy.fft.next_fast_len(max(count, 2), real=True)
    log_hz = np.log(np.fft.rfftfreq(size, 1 / RATE) + 30)
    if centre_hz is None:
        gain = np.exp(
            np.interp(log_hz, np.linspace(3.5, 9.7, 9), dice.normal(0, 0.3, 9)) - dice.uniform(0.1, 0.9) * log_hz
        )
    else:
        gain = 1 / (1 + ((log_hz - np.log(centre_hz)) / width) ** 2) ** 2
    spectrum = dice.standard_normal(2 * len(gain), dtype=np.float32).view(np.complex64) * gain.astype(np.float32)
    return _unit(scipy.fft.irfft(spectrum, size)[:count])


def wind(dice: Dice, count: int) -> Floats:
    """Gusts in the trees, or buffeting on the microphone."""
    if dice.chance(0.4):
        rumble = hiss(dice, count, centre_hz=dice.between(40, 250), width=dice.between(0.5, 1.5))
        return rumble * _swells(dice, count, dice.between(2, 15), dice.uniform(0.6, 1.5))
    gusts = [hiss(dice, count, centre_hz=dice.between(200, 8000), width=dice.between(0.4, 3)) for _ in range(2)]
    return sum(
        (gust * _swells(dice, count, dice.between(0.5, 5), dice.uniform(0.3, 1)) for gust in gusts), np.zeros(count)
    )


def rain(dice: Dice, count: int) -> Floats:
    """Drops on leaves and on the recorder, or the crackle of a fire: a few loud ticks among many faint ones."""
    samples = np.zeros(count)
    rate_hz, ring_s, unevenness = dice.between(2, 250), dice.between(0.0005, 0.015), dice.uniform(0.5, 1.2)
    for _ in range(16):
        tick = _knock(dice, ring_s * dice.factor(0.7))
        for start in dice.integers(count, size=dice.poisson(rate_hz * count / RATE / 16)):
            samples[start : start + len(tick)] += tick[: count - start] * dice.factor(unevenness)
    patter = dice.standard_normal(count) ** 9
    return _unit(samples) + _unit(patter) * dice.between(0.02, 0.7)


def water(dice: Dice, count: int) -> Floats:
    """Drips and a brook: bubbles that ring briefly, rising a little, at every pitch."""
    samples = np.zeros(count)
    centre_hz, spread = dice.between(700, 5000), dice.uniform(0.4, 0.8)
    for start in dice.integers(count, size=dice.poisson(dice.between(3, 80) * count / RATE)):
        hz = min(centre_hz * dice.factor(spread), 11000)
        time = np.arange(min(count - start, round(dice.between(15, 70) / hz * RATE))) * hz / RATE
        fade = np.linspace(0, 1, len(time))
        ring = np.sin(2 * np.pi * time * (1 + dice.uniform(0, 0.12) * fade)) * np.exp(-6 * fade)
        samples[start : start + len(ring)] += ring * dice.factor(0.9)
    return _unit(samples) + _unit(rain(dice, count)) * dice.between(0.1, 1)


def rustle(dice: Dice, count: int) -> Floats:
    """Steps, splashes, creaks and handling: broad, grainy bursts, at random or like wheels on a track."""
    samples = np.zeros(count)
    period_s, regular, length_s = dice.between(0.15, 2), dice.chance(0.3), dice.between(0.01, 0.3)
    grain = _swells(dice, count, dice.between(40, 600), dice.uniform(0, 1.3))
    time_s = dice.uniform(0, min(period_s, count / RATE / 2))
    while (start := round(time_s * RATE)) < count:
        burst = _knock(dice, length_s * dice.factor(0.5))[: count - start]
        onset = np.minimum(1, np.arange(len(burst)) / (len(burst) * dice.between(0.002, 0.4)))
        samples[start : start + len(burst)] += burst * onset * dice.factor(0.7)
        time_s += period_s * (dice.factor(0.05) if regular else dice.exponential())
    return samples * grain


def creak(dice: Dice, count: int) -> Floats:
    """Wood or rope that sticks and slips: the same knock, ever faster or slower."""
    slips = np.zeros(count, np.float32)
    time_s = dice.uniform(0, 0.5)
    while time_s < count / RATE:
        length_s, rate_hz, change = dice.between(0.3, 1.5), dice.between(15, 150), dice.uniform(-2, 1)
        end_s = min(time_s + length_s, count / RATE)
        while time_s < end_s:
            slips[int(time_s * RATE)] = dice.factor(0.4)
            time_s += dice.factor(0.15) / (rate_hz * np.exp(change * (1 - (end_s - time_s) / length_s)))
        time_s += dice.between(0.2, 3)
    body = np.zeros(400, np.float32)
    for _ in range(4):
        body += hiss(dice, 400, centre_hz=dice.between(400, 7000), width=dice.between(0.1, 1.5)) * dice.factor(0.7)
    return reverberate(slips, body * np.exp(-np.arange(400) / dice.between(20, 120)))


def crickets(dice: Dice, count: int) -> Floats:
    """Field crickets: chirps of a few equal pulses on one pure pitch, from several animals."""
    samples = np.zeros(count, np.float32)
    centre_hz, pulse_hz, pulses = dice.between(2800, 7500), dice.between(22, 60), int(dice.integers(3, 9))
    overtones = np.array([1, dice.between(0.01, 0.2), dice.between(0.01, 0.2)])
    for _ in range(dice.integers(1, 6)):
        log_hz = np.log(centre_hz * dice.factor(0.06)) + np.linspace(0, -dice.between(0.01, 0.12), KNOTS)
        level = np.full(KNOTS, dice.normal(0, 1))
        pulse = Note(dice.uniform(0.5, 0.75) / pulse_hz, log_hz, level, overtones, np.ones(2), 0.004, 0.004)
        time_s, rest_s = dice.uniform(-0.3, 0.3), dice.between(0.1, 0.7)
        while time_s < count / RATE:
            for number in range(pulses):
                pulse.add_to(samples, time_s + number / pulse_hz, dice)
            time_s += pulses / pulse_hz + rest_s * dice.factor(0.25)
    chorus = hiss(dice, count, centre_hz=centre_hz * dice.between(0.9, 1.6), width=dice.between(0.03, 0.3))
    return _unit(samples) + chorus * _swells(dice, count, 15, 0.5) * dice.between(0.02, 1)


def machine(dice: Dice, count: int) -> Floats:
    """Mains hum, an engine or a fly: overtones that last, and at most drift."""
    drift = dice.between(0.001, 0.03) * dice.standard_normal(KNOTS).cumsum()
    throat = 1 / (1 + THROAT_HZ / dice.between(200, 4000)) ** 2
    overtones = np.exp(dice.normal(0, 0.8, OVERTONES))
    log_hz, level = np.log(dice.between(25, 400)) + drift, dice.normal(0, dice.between(0.02, 0.5), KNOTS)
    samples = np.zeros(count, np.float32)
    Note(count / RATE + 0.2, log_hz, level, overtones, throat, roughness=dice.between(1e-3, 0.1)).add_to(
        samples, -0.1, dice
    )
    return samples


def insects(dice: Dice, count: int) -> Floats:
    """Bush-crickets and cicadas: a fixed pitch or band, pulsed like clockwork, on and on."""
    time_s = np.arange(count) / RATE
    samples = np.zeros(count)
    centre_hz = dice.between(2500, 12000)
    for _ in range(dice.integers(1, 4)):
        hz = min(centre_hz * dice.factor(0.12), 14000)
        pure = dice.chance(0.4)
        carrier = (
            np.sin(2 * np.pi * hz * time_s) if pure else hiss(dice, count, centre_hz=hz, width=dice.between(0.02, 0.4))
        )
        pulses = (np.sin(2 * np.pi * dice.between(15, 150) * time_s) + dice.uniform(-0.3, 2)).clip(0)
        chirps = (
            4 * np.sin(2 * np.pi * dice.between(1.5, 9) * time_s + dice.uniform(0, 6.3)) + dice.uniform(-2, 9)
        ).clip(0, 1)
        samples += _unit(carrier * pulses * chirps) * _swells(dice, count, 1.5, 0.25) * dice.factor(0.7)
    return samples


def speech(dice: Dice, count: int) -> Floats:
    """A person talking: low vowels under shifting formants, and a hiss now and then."""
    samples = np.zeros(count, np.float32)
    voice = Note(0.1, np.zeros(KNOTS), np.zeros(KNOTS), 1 / np.arange(1, OVERTONES + 1), THROAT_HZ, 0.02, 0.04)
    pitch_hz, time_s = dice.between(90, 230), dice.uniform(-0.2, 0.5)
    while time_s < count / RATE:
        formants_hz = (dice.uniform(300, 800), dice.uniform(900, 2300), dice.uniform(2400, 3100))
        throat = 0.03 + np.sum([1 / (1 + ((THROAT_HZ - hz) / 130) ** 2) for hz in formants_hz], axis=0)
        log_hz = np.log(pitch_hz) + dice.normal(0, 0.1) + dice.normal(0, 0.025, KNOTS).cumsum()
        vowel = replace(voice, duration_s=dice.between(0.07, 0.3), log_hz=log_hz, throat=throat, roughness=0.01)
        vowel.add_to(samples, time_s, dice)
        time_s += vowel.duration_s + (dice.between(0.2, 1) if dice.chance(0.15) else dice.uniform(-0.03, 0.08))
    return samples


MAKERS: dict[Callable[[Dice, int], Floats], float] = {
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


def disturbance(dice: Dice, count: int, maker: Callable[[Dice, int], Floats] | None = None) -> Floats:
    """One of the sounds above, from some way off, with a power of 1."""
    sound = (maker or dice.pick(MAKERS))(dice, count).astype(np.float32)
    return _unit(reverberate(sound, echo_response(dice)) if dice.chance(0.7) else sound)


def _knock(dice: Dice, decay_s: float) -> Floats:
    length = max(16, round(4 * decay_s * RATE))
    noise = hiss(dice, length, centre_hz=min(11000, 2000 * dice.factor(1.2)), width=dice.between(0.35, 5))
    return noise * np.exp(-4 * np.arange(length) / length)


def _swells(dice: Dice, count: int, rate_hz: float, depth: float) -> Floats:
    place = np.arange(count) * (rate_hz / RATE)
    knots = np.exp(dice.normal(0, depth, int(count * rate_hz / RATE) + 2))
    return np.asarray(np.interp(place, np.arange(len(knots)), knots))


def _unit(samples: Floats) -> Floats:
    return np.asarray(samples / (np.sqrt(np.mean(samples.astype(np.float64) ** 2)) + 1e-30), np.float32)
