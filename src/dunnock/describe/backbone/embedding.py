"""BirdNET 2.4's embeddings alone, which is the description in the `birdnet` models of format 1."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from dunnock.arrays import Boxes, unit
from dunnock.audio.clip import Clip
from dunnock.backbones import get_backbone
from dunnock.describe.backbone.description import as_window
from dunnock.describe.base import Described
from dunnock.dsp.foreground import MARGIN_S, Foreground
from dunnock.errors import UsageError

WINDOW_S = 3.0


@dataclass(frozen=True)
class EmbeddingDescription:
    """A description by the unit-length embedding of the nearest 3 s window to a box. Windows start every `hop_s`."""

    hop_s: float = 1.5
    foreground: Foreground = field(default_factory=Foreground)

    backbone = "birdnet"
    margin_s = MARGIN_S
    band_hz = (0.0, 15000.0)

    def __post_init__(self) -> None:
        if not 0.1 <= self.hop_s <= WINDOW_S:
            raise UsageError(f"expected hop_s from 0.1 to {WINDOW_S:g}, got {self.hop_s}")

    def for_rate(self, rate: int) -> Self:
        return self

    def describe(self, clip: Clip, boxes: Boxes) -> Described:
        middles_s = np.minimum(boxes[:, :2].mean(axis=1), boxes[:, 0] + 1)
        starts_s = np.rint((middles_s - WINDOW_S / 2) / self.hop_s) * self.hop_s
        starts_s = np.minimum(starts_s, clip.end_s - WINDOW_S).clip(clip.start_s)
        firsts, window = np.unique(np.rint(starts_s * clip.rate).astype(int) - clip.offset, return_inverse=True)
        network, length = get_backbone(self.backbone), round(WINDOW_S * clip.rate)
        rows = [network.run(as_window(clip.samples[first : first + length], clip.rate, network)) for first in firsts]
        values = unit(np.array(rows, np.float32).reshape(-1, network.embedding_size))[window]
        return Described(values, np.arange(len(boxes)), self.foreground.prominence(clip, boxes))
