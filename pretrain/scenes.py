"""Mixing invented birds, their neighbours and the weather into what a recorder would give."""

import math
from functools import cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from recordings import FRAMES, LAYOUT, QUERIES, STEPS_PER_DB
from truth import cell_truth

BANDS = LAYOUT.bands
# Of a syllable's peak. On passive recorders most birds are 10 to 25 dB over the noise; in examples, 25 to 50.
ANY_SNR_DB, FAR_SNR_DB = (16, 52), (11, 32)
TAIL_DECAY_S = (0.03, 0.35)
TAIL_FRAMES = 4
CHORUS = 5
ASKED = 3  # boxes on each bird


class Background(NamedTuple):
    level: torch.Tensor
    """Each band's usual noise power."""
    noise: torch.Tensor


class Voice(NamedTuple):
    take: torch.Tensor
    asked: torch.Tensor
    """The places of some of its syllables among the take's queries. The first, `query`, sets its level."""
    query: torch.Tensor
    gain: torch.Tensor
    received: torch.Tensor


class Pairs(NamedTuple):
    """Scenes, and for each box on a syllable: its scene, its take, and whether it stands out at all."""

    power: torch.Tensor
    boxes: torch.Tensor
    scene: torch.Tensor
    take: torch.Tensor
    audible: torch.Tensor


def uniform(low, high, *shape):
    return torch.rand(*shape) * (high - low) + low


def from_db(level_db):
    return torch.exp(level_db * (math.log(10) / 10))


def decibels(low, high, count):
    return from_db(uniform(low, high, count, 1, 1))


def chance(probability, count):
    return torch.rand(count, 1, 1) < probability


@cache
def tents(knots, size):
    """Make the matrix that interpolates linearly between knots."""
    return (1 - (torch.arange(size) * ((knots - 1) / (size - 1)) - torch.arange(knots)[:, None]).abs()).relu()


def smooth(count, knots, size):
    return (torch.randn(count, knots) @ tents(knots, size))[:, None]


def unpacked(levels):
    return torch.exp((levels.float() - 255) * (math.log(10) / 10 / STEPS_PER_DB))


class Stage:
    """Holds the newest `capacity` species, and mixes scenes from them."""

    def __init__(self, weather, white, capacity):
        self.weather, self.white, self.capacity = weather, white, capacity
        self.parts, self.added = None, 0
        self.filled = torch.zeros(())
        self.band = torch.arange(BANDS)

    def add(self, parts):
        if self.parts is None:
            self.parts = [torch.empty(self.capacity, *part.shape[1:], dtype=part.dtype) for part in parts]
        first = self.added % self.capacity
        for store, part in zip(self.parts, parts, strict=True):
            store[first : first + len(part)].copy_(part, non_blocking=True)
        self.added += len(parts[0])
        self.filled.fill_(min(self.added, self.capacity))

    @property
    def queries(self):
        return self.parts[3].flatten(0, 1)

    def _any(self, count, per_species):
        """Draw random indices among those filled so far, without waiting for the GPU."""
        return torch.randint(2**40, (count,)) % (self.filled * per_species).long()

    def _alike(self, count):
        """Draw species of similar pitch, so that a small batch is hard enough. Siblings come in pairs."""
        candidates = 2 * self._any(count, 0.5)
        bands = self.parts[3][candidates, 0, :, 4].mean(1)
        nearest = candidates[(bands - bands[0]).abs().argsort()[: count // 2]]
        return (nearest[:, None] + torch.arange(2)).flatten()

    def pairs(self, count):
        """Mix twice `count` scenes of two birds each. The first half are at any distance, and the second far off.

        Each bird has another of its species in the other half, there beside a different neighbour.
        """
        first, second = self._alike(count), self._any(count, 1)
        leads, neighbours = torch.cat([first, first]), torch.cat([second, second.roll(3)])
        individual = (torch.arange(2 * count) // count + torch.randint(2, (1,))) % 2
        snr_db = torch.cat([uniform(*ANY_SNR_DB, count, 1, 1), uniform(*FAR_SNR_DB, count, 1, 1)])

        scene = self._background(2 * count, snr_db + uniform(-22, 3, 2 * count, 1, 1), shares=(0.45,))
        lead = self._voice(2 * leads + individual, scene, snr_db)
        neighbour_db = (snr_db + uniform(-22, 3, 2 * count, 1, 1)).clamp(min=FAR_SNR_DB[0])
        neighbour = self._voice(2 * neighbours + individual, scene, neighbour_db, present=chance(0.4, 2 * count))
        chorus = self._chorus(scene, torch.minimum(snr_db - 4, uniform(2, 18, 2 * count, 1, 1)))
        birds = lead.received + neighbour.received + chorus
        kept = self._kept_frames(lead.query) * self._kept_bands(lead.query)
        power = self._recorded(birds, scene) * kept

        # Boxes are in order of voice, scene and syllable.
        everything = birds + scene.noise
        take, asked = torch.cat([lead.take, neighbour.take]), torch.cat([lead.asked, neighbour.asked])
        audible = torch.cat([self._stands_out(voice, everything, kept) for voice in (lead, neighbour)])
        boxes = self.queries[take[:, None], asked].flatten(0, 1)[:, :4]
        boxes = boxes + 1.7 * torch.randn_like(boxes) + (2 * (torch.arange(4) % 2) - 1)
        scenes = torch.arange(2 * count).repeat(2).repeat_interleave(ASKED)
        return Pairs(power, boxes, scenes, take.repeat_interleave(ASKED), audible.flatten())

    def at_all_distances(self, count):
        """Mix mostly faint birds, some close ones, and a few very clean ones, so that these do not pass for insects."""
        far, near, clean = (
            self.detections(count * eighths // 8, snr_db)
            for eighths, snr_db in ((4, (6, 24)), (3, (15, 50)), (1, (35, 90)))
        )
        level = clean[0].sum(2, keepdim=True)
        noise_gated = chance(0.4, len(level)) & (level < 1e-5 * level.amax(1, keepdim=True))
        power = torch.cat([far[0], near[0], clean[0] * ~noise_gated])
        return power, [torch.cat(parts) for parts in zip(far[1], near[1], clean[1], strict=True)]

    def detections(self, count, snr_db):
        """Mix scenes, and return their power and the detector's target for each cell."""
        snr_db = uniform(*snr_db, count, 1, 1)
        scene = self._background(count, uniform(3, 24, count, 1, 1) + uniform(0, 22, count, 1, 1), shares=(0.8, 0.4))
        present = ~chance(0.3, count)
        voices = [self._voice(self._any(count, 2), scene, snr_db, present=present)]
        for share, highest_db in ((0.5, 4), (0.4, -4)):
            level_db = (snr_db + uniform(-24, highest_db, count, 1, 1)).clamp(min=6)
            voices.append(self._voice(self._any(count, 2), scene, level_db, present=present & chance(share, count)))
        kept = self._kept_frames(voices[0].query) * self._kept_bands(voices[0].query)
        # A chorus too far off to have syllables, which the detector is to leave alone.
        birds = sum(voice.received for voice in voices) + self._chorus(scene, uniform(-3, 5, count, 1, 1))
        dry, numbers = (part.flatten(0, 1) for part in self.parts[1:3])
        sources = [
            (unpacked(dry[voice.take]) * voice.gain * kept[:, ::2], numbers[voice.take].long(), voice.received)
            for voice in voices
        ]
        return self._recorded(birds, scene) * kept, cell_truth(sources, birds + scene.noise)

    def _background(self, count, weather_db, *, shares):
        """Make coloured, uneven noise. In each of `shares` of the scenes, add weather peaking `weather_db` over it."""
        tilt = uniform(-1, 7, count, 1, 1) * self.band / BANDS
        level = (smooth(count, 7, BANDS) * 0.9 + smooth(count, 32, BANDS) * 0.2 - tilt).exp()
        swell = (smooth(count, 8, FRAMES).transpose(1, 2) * uniform(0, 0.4, count, 1, 1)).exp()
        noise = level * swell * self._clutter(count) * self._speckle(count)
        for share in shares:
            sound = unpacked(self.weather[torch.randint(len(self.weather), (count,))]) * self._colour(count)
            prominence = (sound.amax(1, keepdim=True) / level).amax(2, keepdim=True)
            noise += sound * (chance(share, count) * from_db(weather_db).clamp(min=5) / prominence)
        return Background(level, noise)

    def _voice(self, take, scene, snr_db, *, present=True):
        """Place one bird so that a syllable peaks `snr_db` over the noise in its band. Fainter birds get more echo."""
        count = len(take)
        asked = (torch.randint(QUERIES, (count, 1)) + torch.arange(ASKED)) % QUERIES
        query = self.queries[take, asked[:, 0]]
        direct = unpacked(self.parts[0].flatten(0, 1)[take])
        in_forest = torch.rand(count, 1, 1) < (1.15 - snr_db / 50).clamp(max=0.8)
        tail = self._tail(F.avg_pool2d(direct[:, None], (TAIL_FRAMES, 1))[:, 0]) * (in_forest * decibels(-12, 7, count))
        wet = direct + tail.repeat_interleave(TAIL_FRAMES, 1) * self._speckle(count)

        peak_band = query[:, 4].long()[:, None, None]
        growth = wet.amax((1, 2), keepdim=True)  # The direct sound peaks at 1.
        colour = self._colour(count)
        # A bird stands out from the noise in its own band.
        gain = colour / colour.gather(2, peak_band) * scene.level.gather(2, peak_band)
        gain = gain * present * from_db(snr_db) / query[:, 5, None, None].clamp(min=0.05)
        return Voice(take, asked, query, gain, wet * (gain / growth))

    def _tail(self, coarse):
        """Make the diffuse echo among trees, with the energy of the sound itself and one value per TAIL_FRAMES."""
        count, steps, _ = coarse.shape
        decay = (uniform(*map(math.log, TAIL_DECAY_S), count, 1, 1)).exp() / (TAIL_FRAMES * LAYOUT.hop_s)
        lag = torch.arange(steps)[:, None] - torch.arange(steps)
        response = (lag >= 0) * (-(lag.abs() / decay).clamp(max=30)).exp() / (decay + 0.5)
        # Echoes of a whistle beat against each other, so its tail comes in streaks.
        streaks = tents(48, steps).T @ (0.8 * torch.randn(count, 48, 64)) @ tents(64, BANDS)
        return (response @ coarse) * (streaks - 0.15).exp()

    def _chorus(self, scene, snr_db):
        """Make the echo alone of several distant birds, in half of the scenes."""
        count, wet = len(snr_db), self.parts[0].flatten(0, 1)
        singers = sum(unpacked(wet[self._any(count, 2), ::TAIL_FRAMES]) for _ in range(CHORUS))
        tail = self._tail(singers)
        gain = chance(0.5, count) * from_db(snr_db) * scene.level / tail.amax((1, 2), keepdim=True)
        return (tail * gain).repeat_interleave(TAIL_FRAMES, 1) * self._speckle(count)

    def _recorded(self, birds, scene):
        count = len(birds)
        # Bird and noise add as waves, so they may also cancel.
        interference = (self._speckle(count) - self._speckle(count)).clamp(-1.9, 1.9) * 0.9
        power = birds + scene.noise + (birds * scene.noise).sqrt() * interference
        return self._compressed(power, scene.level) * self._recorder(count)

    def _stands_out(self, voice, everything, kept):
        """Mark each asked syllable that is, at some moment, most of the sound in its strongest band."""
        queries = self.queries[voice.take[:, None], voice.asked]
        band = queries[:, None, :, 4].long().expand(-1, FRAMES, -1)
        frame = torch.arange(FRAMES)[:, None]
        during = (frame >= queries[:, None, :, 0] - 1) & (frame <= queries[:, None, :, 1] + 1)
        own, total, there = (image.gather(2, band) for image in (voice.received, everything, kept))
        return (during & there & (own > 0.8 * total)).any(1)

    def _clutter(self, count):
        """Make blotches and streaks of a few decibels, as water, leaves and distant rain do in real noise."""
        steps, lumps = FRAMES // 2, 0
        for size in ((256, 4), (128, 8), (48, 8), (64, 24), (16, 32)):
            depth = chance(0.3, count) * uniform(0.1, 0.6, count, 1, 1)
            field = torch.randn(count, *size) * depth
            lumps = lumps + (tents(size[0], steps).T @ field) @ tents(size[1], BANDS)
        return lumps.exp().repeat_interleave(2, 1)

    def _speckle(self, count):
        return self.white[torch.randint(len(self.white), (count,))]

    def _colour(self, count):
        """Make a random frequency response. Distance dulls a sound, and the ground and microphone colour it."""
        dulling = uniform(-1, 4, count, 1, 1) * (self.band / BANDS) ** 3
        return (smooth(count, 7, BANDS) * 0.5 + smooth(count, 24, BANDS) * 0.3 - dulling).exp()

    def _compressed(self, power, level):
        """Imitate MP3, which drops patches of faint sound, mostly high ones, and smears loud sound."""
        count = len(power)
        patches = F.avg_pool2d(power[:, None], 4)[:, 0]
        reach = torch.sigmoid((self.band[::4] - uniform(-20, 110, count, 1, 1)) / 5)
        threshold = chance(0.15, count) * decibels(-3, 6, count) * reach * level[:, :, ::4]
        dropped = patches * (torch.randn_like(patches) * 0.5).exp() < threshold
        smear = (
            F.avg_pool2d(patches[:, None], (3, 7), 1, (1, 3))
            * (chance(0.5, count) * decibels(-45, -22, count))[:, None]
        )
        gate = (
            F.interpolate((~dropped)[:, None].float(), scale_factor=4, mode="bilinear")[:, 0].square().square() + 1e-4
        )
        return power * gate + F.interpolate(smear, scale_factor=4)[:, 0] * self._speckle(count)

    def _recorder(self, count):
        """Make the gains of high-pass filters, fades and splices."""
        high_pass = torch.sigmoid((self.band - uniform(-5, 25, count, 1, 1)) / 2.5) ** (2 * chance(0.3, count))
        ramp = torch.sigmoid(
            (torch.arange(FRAMES)[:, None] - uniform(0, FRAMES, count, 1, 1)) / uniform(0.5, 25, count, 1, 1)
        )
        return high_pass * decibels(-20, 20, count) ** (ramp * chance(0.08, count))

    def _kept_frames(self, query):
        """Mark the frames to keep. Some recordings are cut close around the syllable."""
        count, frame = len(query), torch.arange(FRAMES)[:, None]
        before, after = (decibels(3, 25, count) + FRAMES * chance(0.9, count) for _ in range(2))
        close = chance(0.05, count)
        before, after = (torch.where(close, decibels(3, 20, count), side) for side in (before, after))
        return (frame > query[:, 0, None, None] - before) & (frame < query[:, 1, None, None] + after)

    def _kept_bands(self, query):
        """Mark the bands to keep. Some recordings have a low sample rate."""
        count = len(query)
        top = torch.maximum(uniform(60, BANDS, count, 1, 1), query[:, 4, None, None] + 4)
        return (self.band < top) | chance(0.85, count)
