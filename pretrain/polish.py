"""A short second lesson for the detector, on the processor: sounds far cleaner than any outdoors.

Sound chambers, noise gates and playback tones have no echo and no noise, and a steady whistle without them
would pass for an insect.
"""

import numpy as np
import torch
from networks import Detector, foreground
from recordings import DURATION_S, SAMPLES, image, in_frames, in_pairs, record_species, record_weather, take
from scenes import Stage, chance
from truth import detection_loss

from dunnock.synth.outdoors import echo_response, reverberate
from dunnock.synth.rng import Rng
from dunnock.synth.species import invent_species, sing
from dunnock.synth.voice import RATE

LEARNING_RATE = 5e-4
OUTDOORS, CLEAN = 18, 6  # scenes in each step
FRESH = 4  # species in each step, one of them plain


def pure_tones(rng):
    """The same steady or gliding tone over and over: samples and spans in seconds."""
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
    """Pure tones, or an invented bird with no echo."""
    tones = rng.chance(0.55)
    samples, spans_s = pure_tones(rng) if tones else sing(invent_species(rng), rng, DURATION_S, start_s=0.2)
    dry = image(samples)
    wet = image(reverberate(samples, echo_response(rng))) if tones and rng.chance(0.3) else dry
    return take(wet, dry, in_frames(spans_s), rng) if dry.max() > 1e-12 else record_plain(rng)


def polish(seed, steps, checkpoint):
    torch.manual_seed(seed)
    state = torch.load(checkpoint, map_location="cpu")
    detector = Detector().to(memory_format=torch.channels_last)
    detector.load_state_dict({name.partition(".")[2]: state[name] for name in state if name.startswith("detector.")})
    optimiser = torch.optim.AdamW(detector.parameters(), weight_decay=0.05)
    stage = Stage(*map(torch.from_numpy, record_weather(seed + 1, 0, min(steps, 2000) + 4)), 512 * FRESH)
    for step in range(-min(steps, 100), steps):
        rng = Rng(seed, 2, step + steps)
        fresh = record_species(seed + 1, step + steps, FRESH - 1), in_pairs([record_plain(rng), record_plain(rng)])
        stage.add([torch.from_numpy(np.concatenate(parts)) for parts in zip(*fresh, strict=True)])
        if step < 0:
            continue
        (outdoors, outdoor_truth), (clean, clean_truth) = stage.detections(OUTDOORS), stage.detections(CLEAN, (35, 90))
        level = clean.sum(2, keepdim=True)
        gated = chance(0.4, CLEAN) & (level < 1e-5 * level.amax(1, keepdim=True))
        cells = detector(foreground(torch.cat([outdoors, clean * ~gated]))[0])
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1, (step + 1) / 50) * (1 - step / steps)
        detection_loss(cells, *map(torch.cat, zip(outdoor_truth, clean_truth, strict=True))).backward()
        optimiser.step()
        optimiser.zero_grad()
    torch.save(state | {f"detector.{name}": value for name, value in detector.state_dict().items()}, checkpoint)
