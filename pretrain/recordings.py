"""Invented recordings as compact spectrograms, made on the processor's cores while the networks train."""

import numpy as np

from dunnock.audio.clip import Clip
from dunnock.dsp.bands import BandLayout
from dunnock.synth import weather
from dunnock.synth.outdoors import echo_response, reverberate
from dunnock.synth.rng import Rng
from dunnock.synth.species import individual, invent_species, sing, song_s
from dunnock.synth.voice import RATE

LAYOUT = BandLayout()
FRAMES = 512
PAD = 16  # frames made on either side and thrown away, since the ends of an image are blank
DURATION_S = (FRAMES + 2 * PAD) * LAYOUT.hop_s
SAMPLES = round(DURATION_S * RATE)
QUERIES = 6
STEPS_PER_DB = 3
SIBLINGS = 0.3
NOT_BIRDS = 0.05
JOIN_FRAMES = 4  # notes of a trill with less between them than this make one syllable


def image(samples):
    return LAYOUT.image(Clip(samples, RATE))[0][PAD : PAD + FRAMES]


def packed(power, peak):
    """Pack power into bytes, as decibels below the peak."""
    return (255 + STEPS_PER_DB * 10 * np.log10(power / peak + 1e-12)).clip(0, 255).round().astype(np.uint8)


def record(bird, rng):
    for _ in range(10):
        samples, spans_s = sing(bird, rng, DURATION_S, start_s=rng.uniform(-0.6 * min(song_s(bird), 4), 1.5))
        dry, spans = image(samples), in_frames(spans_s)
        if len(spans) and 1e-12 < dry.max() < 1e12:
            return take(image(reverberate(samples, echo_response(rng))), dry, spans, rng)
    return record(invent_species(rng), rng)  # Once in a long while a bird is too brief or too high to show at all.


def in_frames(spans_s):
    spans = (spans_s / LAYOUT.hop_s - PAD).clip(0, FRAMES - 1)
    return spans[spans[:, 1] - spans[:, 0] > 0.5]


def take(wet, dry, spans, rng):
    """Pack one bird's take: its power with echo, without at half the frame rate, syllable numbers, and some boxes."""
    numbers = np.zeros(FRAMES // 2, np.uint8)
    boxes, number, previous_end = [], 0, -np.inf
    for start, end in spans:
        joined = start - previous_end < JOIN_FRAMES
        number, first = number + (not joined), min(round((previous_end if joined else start) / 2), len(numbers) - 1)
        numbers[first : max(first + 1, round(end / 2))], previous_end = number, end
        strongest = dry[int(start) : int(end) + 1].max(axis=0)
        bands = np.flatnonzero(strongest >= strongest.max() * 10 ** -rng.uniform(0.8, 2))
        boxes.append((start, end, bands[0] - 0.5, bands[-1] + 0.5, strongest.argmax(), strongest.max() / dry.max()))
    boxes = np.array(boxes, np.float32)
    odds = np.sqrt(boxes[:, 5].astype(float)) + 1e-9
    queries = boxes[rng.choice(len(boxes), QUERIES, p=odds / odds.sum())]
    halved = dry.reshape(-1, 2, LAYOUT.bands).mean(axis=1)
    return packed(wet, wet.max()), packed(halved, max(wet.max(), dry.max())), numbers, queries


def record_no_bird(rng):
    """Make two stretches of one disturbance, in the form of `take`, so that the encoder learns these sounds too."""
    takes = []
    for samples in weather.disturbance(rng, 2 * SAMPLES).reshape(2, -1):
        wet = image(samples) + 1e-20
        excess = wet / (wet.mean(axis=0) + wet.mean())
        frame = rng.choice(FRAMES, QUERIES, p=(odds := excess.max(axis=1).astype(float) ** 2) / odds.sum())
        band, reach = excess[frame].argmax(axis=1), np.exp(rng.uniform(0.7, 3, (2, QUERIES)))
        edges = [frame - reach[0], frame + reach[0], (band - reach[1]).clip(0), (band + reach[1]).clip(0, LAYOUT.bands)]
        queries = np.column_stack([*edges, band, wet[frame, band] / wet.max()]).astype(np.float32)
        levels = packed(wet, wet.max())
        takes.append((levels, levels[::2], np.zeros(FRAMES // 2, np.uint8), queries))
    return takes


def pure_tones(rng):
    """Repeat one steady or gliding tone, and return the samples and the spans in seconds."""
    length_s, hz, fade_s = rng.between(0.03, 1), rng.between(120, 10000) ** 0.6 * 3000**0.4, rng.between(1e-4, 0.05)
    time_s = np.arange(round(length_s * RATE)) / RATE
    pitch = np.linspace(hz, min(11000, hz * rng.factor(0.35 * rng.chance(0.5))), len(time_s))
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    tone = np.sin(phase) + rng.chance(0.2) * rng.uniform(0, 0.6) * np.sin(2 * phase) * (2 * pitch < 15000)
    tone *= np.minimum(1, np.minimum(time_s, time_s[::-1]) / fade_s)
    starts_s = np.arange(rng.uniform(0.1, 1), DURATION_S, length_s + rng.between(0.06, 2))
    samples = np.zeros(SAMPLES + len(tone) + 1, np.float32)
    for start_s in starts_s:
        samples[round(start_s * RATE) :][: len(tone)] = tone
    return samples[:SAMPLES], np.column_stack([starts_s, starts_s + length_s])


def record_plain(rng):
    """Record pure tones, or an invented bird with no echo."""
    tones = rng.chance(0.55)
    samples, spans_s = pure_tones(rng) if tones else sing(invent_species(rng), rng, DURATION_S, start_s=0.2)
    dry = image(samples)
    wet = image(reverberate(samples, echo_response(rng))) if tones and rng.chance(0.3) else dry
    return take(wet, dry, in_frames(spans_s), rng) if dry.max() > 1e-12 else record_plain(rng)


def record_species(seed, number, count, plain=0.0):
    """Record two individuals each of `count` species, as arrays (count, 2, …). Neighbours may be sibling species.

    The share `plain` are unrelated sounds without echo, as in a sound chamber, which only the detector can use.
    """
    rng = Rng(seed, 0, number)
    takes = []
    for place in range(count):
        if place % 2 == 0 or not rng.chance(SIBLINGS):
            species = invent_species(rng)
        else:
            species = individual(species, rng, variety=0.25)
        if rng.chance(plain):
            takes += [record_plain(rng) for _ in range(2)]
        elif rng.chance(NOT_BIRDS):
            takes += record_no_bird(rng)
        else:
            takes += [record(individual(species, rng), rng) for _ in range(2)]
    return [np.stack(part).reshape(-1, 2, *part[0].shape) for part in zip(*takes, strict=True)]


def record_weather(seed, number, count):
    """Make images of disturbances, and of white noise with a mean of 1 in every band."""
    rng = Rng(seed, 1, number)
    sounds = [image(weather.disturbance(rng, SAMPLES)) for _ in range(count)]
    white = np.stack([image(rng.standard_normal(SAMPLES, dtype=np.float32)) for _ in range(count // 4)])
    return np.stack([packed(sound, sound.max() + 1e-30) for sound in sounds]), white / white.mean(axis=(0, 1))
