"""Features that join a backbone's embedding of a box's window to Dunnock's own encoding of the box."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import soxr
from numpy.typing import NDArray

from dunnock.arrays import Boxes, Floats, Ints, unit
from dunnock.audio.clip import Clip
from dunnock.backbones import get_backbone
from dunnock.backbones.base import Backbone, SpectrogramBackbone
from dunnock.describe.backbone.separation import mask_voices, separate_voices
from dunnock.describe.base import Described, rounded
from dunnock.describe.encoder import EncoderDescription
from dunnock.describe.voices import group_voices
from dunnock.describe.windows import NO_VOICE, WindowOutputs
from dunnock.detect.base import NO_SETTING
from dunnock.dsp.denoise import denoised
from dunnock.dsp.foreground import MARGIN_S
from dunnock.errors import UsageError

_EMBEDDING_LENGTH, _ENCODER_LENGTH = 0.8, 0.6  # of the two parts of a row, which together has length 1
_SECOND_LOOK_WEIGHT = 0.6
_LOG_LENGTH_STEP = 1 / 16
_VOICE_STEPS = 4  # A voice only decides which boxes belong to a species, so it is stored more coarsely.
_LOGIT_TO_SPLIT = -1.4  # Each voice costs a run, so voices are separated only where some class scores over 0.2.


@dataclass(frozen=True)
class BackboneDescription:
    """A description by a backbone. Its windows lie end to end, and a box belongs to the one that it starts in.

    With `second_look`, each window is also run with its steady noise turned down, and the two results are averaged.
    The weights are not ours to copy into a model file, so they are loaded wherever the model is used.

    In `WindowOutputs.runs`, a window's row is its vector divided by the length of its embedding, in units of the
    backbone's `steps`, then the logarithm of that length. A voice's row is the vector's change when it is alone.
    """

    backbone: str = field(default="birdnet", metadata=NO_SETTING)  # The recipe says it, with its licence.
    encoder: EncoderDescription = field(default_factory=lambda: EncoderDescription(with_outline=True, step=1 / 128))
    second_look: bool = False
    masks_spectrogram: bool = field(default=True, metadata=NO_SETTING)
    """Whether voices are separated in the backbone's spectrogram, if it offers one. Up to format 3 they never were."""

    margin_s = MARGIN_S

    def __post_init__(self) -> None:
        get_backbone(self.backbone)
        if not self.encoder.step:
            raise UsageError("expected an encoder with a step")

    @property
    def network(self) -> Backbone:
        return get_backbone(self.backbone)

    @property
    def band_hz(self) -> tuple[float, float]:
        return self.network.band_hz

    @property
    def threshold(self) -> float:
        """Give the default threshold for the backbone's classes. Two looks give lower, more reliable scores."""
        return self.network.second_look_threshold if self.second_look else self.network.threshold

    @cached_property
    def steps(self) -> Floats:
        assert self.encoder.steps is not None
        embedding = np.full(self.network.embedding_size, self.network.embedding_step, np.float32)
        return np.concatenate([_EMBEDDING_LENGTH * embedding, _ENCODER_LENGTH * self.encoder.steps], dtype=np.float32)

    def for_rate(self, rate: int) -> Self:
        return self

    def window_numbers(self, boxes: Boxes) -> Ints:
        return np.asarray(boxes[:, 0] // self.network.window_s, int)

    def describe(self, clip: Clip, boxes: Boxes) -> Described:
        encoded = self.encoder.describe(clip, boxes)
        # A label of several seconds is described at its middle.
        middles_s = boxes[:, :1] + np.floor(boxes[:, 1:2] - boxes[:, :1]) / 2
        numbers, window = np.unique(self.window_numbers(middles_s), return_inverse=True)
        _, vectors = self._looks([self._window(clip, number)[0] for number in numbers])
        runs = self._quantised(vectors)
        outputs = WindowOutputs(runs, window, np.full(len(boxes), NO_VOICE))
        return encoded._replace(values=self._rows(outputs, encoded.values), windows=outputs)

    def describe_with_windows(self, clip: Clip, boxes: Boxes) -> tuple[Boxes, Described]:
        """Describe the boxes, and add a box without a band for each window of the core that holds any sound."""
        window_s = self.network.window_s
        first_s, stop_s = max(clip.core_s[0], clip.start_s), min(clip.core_s[1], clip.end_s)
        windows = {n: self._window(clip, n) for n in range(round(first_s / window_s), math.ceil(stop_s / window_s))}
        windows = {number: found for number, found in windows.items() if found[0].any()}
        boxes = boxes[np.isin(self.window_numbers(boxes), list(windows))]
        window = np.searchsorted(list(windows), self.window_numbers(boxes))
        encoded = self.encoder.describe(clip, boxes)

        as_recorded, vectors = self._looks([samples for samples, _ in windows.values()])
        has_species = self.network.logits(vectors, np.arange(len(self.network.labels))).max(axis=1) > _LOGIT_TO_SPLIT
        runs, voice = list(self._quantised(vectors)), np.full(len(boxes), NO_VOICE)
        for place, (samples, start_s) in enumerate(windows.values()):
            inside = np.flatnonzero(window == place)
            if has_species[place] and len(inside):
                voices = group_voices(boxes[inside], unit(encoded.values[inside]))
                alone = self._voice_vectors(samples, boxes[inside] - [start_s, start_s, 0, 0], voices)
                changes = alone - as_recorded[place]
                voice[inside] = len(runs) + voices
                runs += list(self._quantised_at(changes / _VOICE_STEPS, np.full(len(changes), runs[place][-1])))

        starts_s = np.array(list(windows), float) * window_s
        ends_s = np.minimum(starts_s + window_s, clip.end_s)
        window_boxes = np.column_stack([starts_s, ends_s, np.full((len(windows), 2), np.nan)])
        outputs = WindowOutputs(
            np.array(runs, np.int8).reshape(-1, len(self.network.steps) + 1),
            np.r_[np.arange(len(window_boxes)), window],
            np.r_[np.full(len(window_boxes), NO_VOICE), voice],
        )
        values = self._rows(outputs, np.pad(encoded.values, ((len(window_boxes), 0), (0, 0))))
        boxes = np.vstack([window_boxes, boxes])
        prominence = np.r_[np.ones(len(window_boxes)), encoded.prominence]
        order = np.argsort(boxes[:, 0], kind="stable")
        return boxes[order], Described(values, np.arange(len(boxes)), prominence, outputs).take(order)

    def embeddings(self, outputs: WindowOutputs) -> Floats:
        """Give the backbone's embedding of each box's window, at its own length."""
        runs = outputs.runs[outputs.window]
        lengths = np.exp(runs[:, -1:] * np.float32(_LOG_LENGTH_STEP))
        return np.asarray(runs[:, : self.network.embedding_size] * lengths * self.network.embedding_step, np.float32)

    def logits(self, outputs: WindowOutputs, classes: Ints) -> tuple[Floats, Floats]:
        """Give the backbone's logits for each box's window, and for that window with only the box's voice."""
        lengths = np.exp(outputs.runs[:, -1:] * np.float32(_LOG_LENGTH_STEP))
        vectors = outputs.runs[:, :-1] * self.network.steps * lengths
        voices, first_boxes = np.unique(outputs.voice, return_index=True)
        voices, first_boxes = voices[voices != NO_VOICE], first_boxes[voices != NO_VOICE]
        vectors[voices] = _VOICE_STEPS * vectors[voices] + vectors[outputs.window[first_boxes]]
        logits = self.network.logits(vectors, classes)
        return logits[outputs.window], logits[np.where(outputs.voice == NO_VOICE, outputs.window, outputs.voice)]

    def _window(self, clip: Clip, number: int) -> tuple[Floats, float]:
        """Give a window's samples and start time. A recording's last window is moved back, so that it is full."""
        length = self.network.window_s * clip.rate
        first = max(0, min(number * length - clip.offset, len(clip.samples) - length))
        window = as_window(clip.samples[first : first + length], clip.rate, self.network)
        return window, (clip.offset + first) / clip.rate

    def _looks(self, windows: list[Floats]) -> tuple[Floats, Floats]:
        """Give each window's vector as it was recorded, and the weighted mean over the looks."""
        as_recorded = self._vectors(windows)
        if not self.second_look:
            return as_recorded, as_recorded
        quietened = self._vectors([denoised(each, self.network.rate) for each in windows])
        return as_recorded, (1 - _SECOND_LOOK_WEIGHT) * as_recorded + _SECOND_LOOK_WEIGHT * quietened

    def _voice_vectors(self, window: Floats, boxes: Boxes, voices: Ints) -> Floats:
        """Give the window's vector with each voice alone in it. The boxes' times are within the window."""
        network = self.network
        if self.masks_spectrogram and isinstance(network, SpectrogramBackbone):
            masked = mask_voices(window, network.spectrogram(window), boxes, voices)
            return np.array([network.run_roughly(levels) for levels in masked])
        return self._vectors(list(separate_voices(window, network.rate, boxes, voices)))

    def _vectors(self, windows: list[Floats]) -> Floats:
        vectors = [self.network.run(window) for window in windows]
        return np.array(vectors, np.float32).reshape(-1, len(self.network.steps))

    def _quantised(self, vectors: Floats) -> NDArray[np.int8]:
        lengths = np.linalg.norm(vectors[:, : self.network.embedding_size], axis=1) + 1e-3
        return self._quantised_at(vectors, np.rint(np.log(lengths) / _LOG_LENGTH_STEP))

    def _quantised_at(self, vectors: Floats, log_lengths: NDArray[np.number]) -> NDArray[np.int8]:
        """Quantise vectors to int8. The lengths come rounded, so that their error does not reach the logits."""
        scaled = vectors / np.exp(log_lengths * _LOG_LENGTH_STEP)[:, None] / self.network.steps
        return np.asarray(np.rint(np.column_stack([scaled, log_lengths])).clip(-127, 127), np.int8)

    def _rows(self, outputs: WindowOutputs, encoded: Floats) -> Floats:
        size = self.network.embedding_size
        embeddings = outputs.runs[outputs.window, :size] * self.steps[:size]
        return np.hstack([embeddings, rounded(_ENCODER_LENGTH * encoded, self.steps[size:])])


def as_window(samples: Floats, rate: int, network: Backbone) -> Floats:
    """Resample to the network's rate, and fill up with silence."""
    window = np.zeros(network.window_s * network.rate, np.float32)
    if len(samples):
        centred = samples - samples.mean()
        resampled = (centred if rate == network.rate else soxr.resample(centred, rate, network.rate))[: len(window)]
        window[: len(resampled)] = resampled
    return window
