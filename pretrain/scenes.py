"""Mixing invented birds, their neighbours and the weather into what a recorder would give."""

import math

import torch
import torch.nn.functional as F
from recordings import FRAMES, LAYOUT, QUERIES, STEPS_PER_DB
from truth import cell_truth

BANDS = LAYOUT.bands


def uniform(low, high, *shape):
    return torch.rand(*shape) * (high - low) + low


def decibels(low, high, count):
    return torch.exp(uniform(low, high, count, 1, 1) * (math.log(10) / 10))


def chance(probability, count):
    return torch.rand(count, 1, 1) < probability


def tents(knots, size):
    """The matrix that draws straight lines between knots."""
    return (1 - (torch.arange(size) * ((knots - 1) / (size - 1)) - torch.arange(knots)[:, None]).abs()).relu()


def smooth(count, knots, size):
    return (torch.randn(count, knots) @ tents(knots, size))[:, None]


def unpacked(levels):
    return torch.exp((levels.float() - 255) * (math.log(10) / 10 / STEPS_PER_DB))


class Stage:
    """Holds the newest `capacity` species, and stages scenes with them."""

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

    def _any(self, count, per_species):
        """Random places among those filled so far, drawn without waiting for the GPU."""
        return torch.randint(2**40, (count,)) % (self.filled * per_species).long()

    def pairs(self, count):
        """Scenes i and i + count hold two individuals of one species: power, and a box on a syllable of each."""
        species = (2 * self._any(count // 2, 0.5)[:, None] + torch.arange(2)).flatten()
        takes = torch.cat([2 * species, 2 * species + 1])
        power, boxes, _ = self._scenes(takes, snr_db=(13, 52), with_truth=False)
        return power, boxes + 1.7 * torch.randn_like(boxes) + (2 * (torch.arange(4) % 2) - 1)

    def detections(self, count, snr_db=(7, 50)):
        """Power, and what the detector should say of each cell."""
        power, _, truth = self._scenes(self._any(count, 2), snr_db=snr_db, with_truth=True)
        return power, truth

    def _scenes(self, takes, *, snr_db, with_truth):
        count = len(takes)
        wet, dry, numbers, queries = (part.flatten(0, 1) for part in self.parts)
        query = queries[takes, torch.randint(QUERIES, (count,))]
        peak_band = query[:, 4].long()[:, None, None]

        # The noise is 1, on average, in the band where the chosen syllable is strongest.
        slope = (
            smooth(count, 7, BANDS) * 0.9
            + smooth(count, 32, BANDS) * 0.2
            - uniform(-1, 7, count, 1, 1) * self.band / BANDS
        )
        level = slope.exp() / slope.exp().gather(2, peak_band)
        bed = level * (smooth(count, 8, FRAMES).transpose(1, 2) * uniform(0, 0.4, count, 1, 1)).exp()
        noise = bed * self._clutter(count) * self._speckle(count)
        loudness = decibels(*snr_db, count)
        for share in (0.8, 0.4) if with_truth else (0.5, 0.15):
            sound = unpacked(self.weather[torch.randint(len(self.weather), (count,))]) * self._colour(count)
            prominence = (sound.amax(1, keepdim=True) / level).amax(2, keepdim=True)
            height = (
                decibels(3, 24, count) * decibels(0, 22, count)
                if with_truth
                else (loudness * decibels(-25, 5, count)).clamp(min=5)
            )
            noise += sound * (chance(share, count) * height / prominence)

        voices = [(takes, loudness / query[:, 5, None, None].clamp(min=0.05))]
        for share, highest_db in ((0.5, 4), (0.5, -8), (0.4, -12)):
            gain = chance(share - 0.15 * with_truth, count) * (loudness * decibels(-28, highest_db, count)).clamp(min=3)
            voices.append((self._any(count, 2), gain))
        present = ~chance(0.3 * with_truth, count)
        kept = self._kept_frames(query) * self._kept_bands(query)
        birds, sources = 0, []
        for take, gain in voices:
            colour = self._colour(count)
            own_band = queries[take, 0, 4].long()[:, None, None] if take is not takes else peak_band
            # A neighbour stands out from the noise in its own band, but is never far louder for that.
            gain = present * gain * colour / colour.gather(2, own_band) * level.gather(2, own_band).clamp(max=3)
            heard = unpacked(wet[take]) * gain
            birds = birds + heard
            if with_truth:
                sources.append((unpacked(dry[take]) * gain * kept[:, ::2], numbers[take].long(), heard))
        # Bird and noise add as waves, so they may also cancel.
        interference = (self._speckle(count) - self._speckle(count)).clamp(-1.9, 1.9) * 0.9
        power = birds + noise + (birds * noise).sqrt() * interference
        power = self._compressed(power, level) * self._recorder(count) * kept
        return power, query[:, :4], cell_truth(sources, birds + noise) if with_truth else None

    def _clutter(self, count):
        """Real noise is lumpy: water, leaves and far-off rain make blotches and streaks of a few decibels."""
        lumps = 0
        for size in ((256, 4), (128, 8), (48, 8), (64, 24), (16, 32)):
            depth = chance(0.3, count) * uniform(0.1, 0.6, count, 1, 1)
            field = torch.randn(count, *size) * depth
            lumps = lumps + tents(size[0], FRAMES).T @ (field @ tents(size[1], BANDS))
        return lumps.exp()

    def _speckle(self, count):
        return self.white[torch.randint(len(self.white), (count,))]

    def _colour(self, count):
        """Distance dulls a sound, and the ground and the microphone bend its spectrum."""
        dulling = uniform(-1, 4, count, 1, 1) * (self.band / BANDS) ** 3
        return (smooth(count, 7, BANDS) * 0.5 + smooth(count, 24, BANDS) * 0.3 - dulling).exp()

    def _compressed(self, power, level):
        """MP3 drops patches of faint sound, mostly high ones, and smears loud sound into its neighbours."""
        count = len(power)
        patches = F.avg_pool2d(power[:, None], 4)[:, 0]
        reach = torch.sigmoid((self.band[::4] - uniform(-20, 110, count, 1, 1)) / 5)
        limit = chance(0.3, count) * decibels(-3, 6, count) * reach * level[:, :, ::4]
        dropped = patches * (torch.randn_like(patches) * 0.5).exp() < limit
        smear = (
            F.avg_pool2d(patches[:, None], (3, 7), 1, (1, 3))
            * (chance(0.5, count) * decibels(-45, -22, count))[:, None]
        )
        gate = F.interpolate((~dropped)[:, None].float(), scale_factor=4, mode="bilinear")[:, 0] ** 4 + 1e-4
        return power * gate + F.interpolate(smear, scale_factor=4)[:, 0] * self._speckle(count)

    def _recorder(self, count):
        """High-pass filters, fades and splices."""
        high_pass = torch.sigmoid((self.band - uniform(-5, 25, count, 1, 1)) / 2.5) ** (2 * chance(0.3, count))
        ramp = torch.sigmoid(
            (torch.arange(FRAMES)[:, None] - uniform(0, FRAMES, count, 1, 1)) / uniform(0.5, 25, count, 1, 1)
        )
        return high_pass * decibels(-20, 20, count) ** (ramp * chance(0.08, count))

    def _kept_frames(self, query):
        """Some recordings are cut close around the syllable."""
        count, frame = len(query), torch.arange(FRAMES)[:, None]
        before, after = (decibels(3, 25, count) + FRAMES * chance(0.9, count) for _ in range(2))
        close = chance(0.05, count)
        before, after = (torch.where(close, decibels(3, 20, count), side) for side in (before, after))
        return (frame > query[:, 0, None, None] - before) & (frame < query[:, 1, None, None] + after)

    def _kept_bands(self, query):
        """Some have a low sample rate."""
        count = len(query)
        top = torch.maximum(uniform(60, BANDS, count, 1, 1), query[:, 4, None, None] + 4)
        return (self.band < top) | chance(0.85, count)
