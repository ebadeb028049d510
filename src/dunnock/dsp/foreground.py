"""Spectrograms of the sound that rises above each band's moving noise floor."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dunnock.arrays import Boxes, Floats
from dunnock.audio.clip import Clip
from dunnock.dsp.bands import BLOCK, BandLayout
from dunnock.dsp.logarithm import log_in_place
from dunnock.dsp.network import Network, shipped
from dunnock.errors import UsageError
from dunnock.jit import jit

MARGIN_S = 5.2
"""The noise floor and the level need 2.8 s of context on each side, and the networks that use them need the rest."""
_KEPT_S = 2.4
_PROMINENCE_EXPONENT = 0.7


class Images(NamedTuple):
    """Spectrograms of shape (frames, bands), except `floor`, which has one row per BLOCK of frames."""

    start_s: float
    power: Floats
    floor: Floats
    above: Floats
    """The log of the power over the floor."""
    loudest: Floats
    """The same for the top 28 dB only, which leaves little trace of the site or the microphone."""


@dataclass(frozen=True)
class Foreground:
    layout: BandLayout = field(default_factory=BandLayout)
    network: Network = field(default_factory=lambda: shipped("foreground"))

    def images(self, clip: Clip) -> Images:
        """Compute the images of the clip's core, with as much context as the networks use."""
        return clip.shared(self, lambda: self._images(clip))

    def _images(self, clip: Clip) -> Images:
        power, start_s = self.layout.image(clip)
        above, loudest, floor = self.network.run(power=power)
        if not (power.size == above.size == loudest.size and power.shape == (len(floor) * BLOCK, floor.shape[1])):
            raise UsageError("the foreground network does not fit its band layout")
        block_s = BLOCK * self.layout.hop_s
        kept_s = np.add(clip.core_s, [-_KEPT_S, _KEPT_S])
        first, stop = ((kept_s - start_s) / block_s).clip(0, len(floor)).astype(int)
        first = min(first, len(floor) - 1)
        stop = max(stop, first + 1)
        frames = slice(first * BLOCK, stop * BLOCK)
        above, loudest = (image.reshape(power.shape)[frames] for image in (above, loudest))
        for image in (above, loudest):
            log_in_place(image.reshape(-1))
        return Images(start_s + first * block_s, power[frames], floor[first:stop], above, loudest)

    def to_image(self, images: Images, boxes: Boxes) -> Floats:
        """Convert boxes from seconds and hertz to frames and bands. A box without frequencies spans all bands."""
        frames = (boxes[:, :2] - images.start_s) / self.layout.hop_s
        bands = self.layout.band(np.where(np.isnan(boxes[:, 2:]), [0, self.layout.high_hz], boxes[:, 2:]).clip(0))
        return np.hstack([frames.clip(0, len(images.power) - 1), bands.clip(0, self.layout.bands - 1)])

    def prominence(self, clip: Clip, boxes: Boxes) -> Floats:
        """Score how far each box stands out, by its energy over the floor. The recordist's target usually leads."""
        images = self.images(clip)
        energy = _energy_over_floor(images.power, images.floor, np.rint(self.to_image(images, boxes)).astype(np.int64))
        return np.asarray((energy + 1.0) ** _PROMINENCE_EXPONENT)


@jit
def _energy_over_floor(power: Floats, floor: Floats, boxes: Floats) -> Floats:
    energy = np.zeros(len(boxes))
    for i, (first, last, low, high) in enumerate(boxes):
        for frame in range(first, last + 1):
            for band in range(low, high + 1):
                # Beside digital silence the floor is zero, which must not make a sound infinitely loud.
                energy[i] += power[frame, band] / (floor[frame // BLOCK, band] + 1e-7 * power[frame, band] + 1e-30)
    return energy
