"""Each box as BirdNET hears its window, and as Dunnock's encoder hears the box."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from dunnock.arrays import Boxes, Floats, Ints, unit
from dunnock.audio.clip import Clip
from dunnock.describe.base import Described, rounded
from dunnock.describe.birdnet import files
from dunnock.describe.birdnet.networks import WINDOW_S, Birdnet, as_window, birdnet
from dunnock.describe.birdnet.separation import each_alone
from dunnock.describe.encoder import EncoderDescription
from dunnock.describe.voices import group_voices
from dunnock.detect.base import NO_SETTING
from dunnock.dsp.foreground import MARGIN_S
from dunnock.errors import UsageError

# The lengths of a row's parts. What only BirdNET's own classifier needs is too short to count in any distance.
_EMBEDDING_LENGTH, _ENCODER_LENGTH, _ASIDE = 0.8, 0.6, 2.0**-20
_LOG_LENGTH_STEP = 1 / 16
_LOGIT_TO_SPLIT = -1.4  # Each voice costs a run, so they are told apart only where some species has a fifth.


class Columns(NamedTuple):
    """The parts of a row. `rest` is what else BirdNET's vector holds, and `alone` is how its voice changes that."""

    embedding: slice
    encoder: slice
    log_length: slice
    rest: slice
    alone: slice


@dataclass(frozen=True)
class BirdnetDescription:
    """Windows lie end to end, as in BirdNET's own analysis, and a box belongs to the one that it starts in.

    The weights are not ours to copy into a model file, so they are loaded wherever the model is used.
    """

    version: str = field(default="2.4", metadata=NO_SETTING)  # The recipe says it, with its licence.
    encoder: EncoderDescription = field(default_factory=lambda: EncoderDescription(with_outline=True, step=1 / 128))

    margin_s = MARGIN_S
    band_hz = (0.0, 15000.0)

    def __post_init__(self) -> None:
        if self.version not in files.LICENCES or not self.encoder.step:
            raise UsageError(f"expected BirdNET {' or '.join(files.LICENCES)} and an encoder with a step")

    @property
    def network(self) -> Birdnet:
        return birdnet(self.version)

    @cached_property
    def columns(self) -> Columns:
        ends = np.cumsum([len(part) for part in self._steps]).tolist()
        return Columns(*map(slice, [0, *ends], ends))

    @cached_property
    def steps(self) -> Floats:
        return np.concatenate(self._steps).astype(np.float32)

    @cached_property
    def _steps(self) -> list[Floats]:
        embedding, rest = np.split(self.network.steps, [self.network.embedding_size])
        assert self.encoder.steps is not None
        aside = [np.array([_LOG_LENGTH_STEP]), rest, 4 * self.network.steps]
        return [_EMBEDDING_LENGTH * embedding, _ENCODER_LENGTH * self.encoder.steps, *(_ASIDE * x for x in aside)]

    def download(self) -> None:
        files.weights(self.version)

    def for_rate(self, rate: int) -> Self:
        return self

    def describe(self, clip: Clip, boxes: Boxes) -> Described:
        encoded = self.encoder.describe(clip, boxes)
        # A label of several seconds is heard at its middle.
        lengths_s = boxes[:, 1:2] - boxes[:, :1]
        numbers, window = np.unique(window_numbers(boxes[:, :1] + np.floor(lengths_s) / 2), return_inverse=True)
        vectors = self._vectors([self._window(clip, number)[0] for number in numbers])[window]
        return encoded._replace(values=self._rows(vectors, encoded.values, vectors))

    def describe_with_windows(self, clip: Clip, boxes: Boxes) -> tuple[Boxes, Described]:
        """The boxes and, without a band, each window of the chunk's core that holds any sound; in order of start."""
        first, stop = max(clip.core_s[0], clip.start_s), min(clip.core_s[1], clip.end_s)
        windows = {n: self._window(clip, n) for n in range(round(first / WINDOW_S), math.ceil(stop / WINDOW_S))}
        windows = {number: found for number, found in windows.items() if found[0].any()}
        boxes = boxes[np.isin(window_numbers(boxes), list(windows))]
        starts_s = np.array(list(windows)) * WINDOW_S
        ends_s = np.minimum(starts_s + WINDOW_S, clip.end_s)
        whole = np.column_stack([starts_s, ends_s, np.full((len(windows), 2), np.nan)])

        encoded = self.encoder.describe(clip, boxes)
        of_window = self._vectors([samples for samples, _ in windows.values()])
        place = np.searchsorted(list(windows), window_numbers(np.vstack([whole, boxes])))
        vectors, of_boxes = of_window[place], place[len(whole) :]
        alone = vectors.copy()
        everything = np.arange(len(files.labels(self.version)))
        is_heard = self.network.logits(of_window, everything).max(axis=1) > _LOGIT_TO_SPLIT
        for index, (samples, start_s) in enumerate(windows.values()):
            inside = np.flatnonzero(of_boxes == index)
            voices = group_voices(boxes[inside], unit(encoded.values[inside])) if is_heard[index] else inside[:0]
            if len(voices):
                moved = boxes[inside] - [start_s, start_s, 0, 0]
                heard = self._vectors(list(each_alone(samples, self.network.rate, moved, voices)))
                alone[len(whole) + inside] = heard[voices]

        boxes = np.vstack([whole, boxes])
        values = self._rows(vectors, np.pad(encoded.values, ((len(whole), 0), (0, 0))), alone)
        prominence = np.r_[np.ones(len(whole)), encoded.prominence]
        order = np.argsort(boxes[:, 0], kind="stable")
        return boxes[order], Described(values[order], np.arange(len(boxes)), prominence[order])

    def logits(self, values: Floats, outputs: Ints) -> tuple[Floats, Floats]:
        """BirdNET's logits for each row's window, and for the window with only that row's voice."""
        columns = self.columns
        lengths = np.exp(values[:, columns.log_length] / _ASIDE)
        scaled = np.hstack([values[:, columns.embedding] / _EMBEDDING_LENGTH, values[:, columns.rest] / _ASIDE])
        vectors = np.vstack([scaled, scaled + values[:, columns.alone] / _ASIDE]) * np.vstack([lengths, lengths])
        # Most boxes share their vectors with others.
        keys = np.einsum("ij,j->i", vectors, np.linspace(1, 2, vectors.shape[1]), dtype=np.float64)
        _, distinct, which = np.unique(keys, return_index=True, return_inverse=True)
        logits = self.network.logits(vectors[distinct], outputs)[which]
        return logits[: len(values)], logits[len(values) :]

    def _window(self, clip: Clip, number: int) -> tuple[Floats, float]:
        """Its samples and their start. The last of a recording is moved back, so that it is full."""
        length = round(WINDOW_S * clip.rate)
        first = max(0, min(number * length - clip.offset, len(clip.samples) - length))
        window = as_window(clip.samples[first : first + length], clip.rate, self.network)
        return window, (clip.offset + first) / clip.rate

    def _vectors(self, windows: list[Floats]) -> Floats:
        vectors = [self.network.hear(window) for window in windows]
        return np.array(vectors, np.float32).reshape(-1, len(self.network.steps))

    def _rows(self, vectors: Floats, encoded: Floats, alone: Floats) -> Floats:
        size = self.network.embedding_size
        # The length is rounded first, so that its error does not reach the logits.
        lengths = np.linalg.norm(vectors[:, :size], axis=1, keepdims=True) + 1e-3
        log_lengths = np.rint(np.log(lengths) / _LOG_LENGTH_STEP) * _LOG_LENGTH_STEP
        scaled, changes = vectors / np.exp(log_lengths), (alone - vectors) / np.exp(log_lengths)
        aside = np.hstack([log_lengths, scaled[:, size:], changes])
        parts = [_EMBEDDING_LENGTH * scaled[:, :size], _ENCODER_LENGTH * encoded, _ASIDE * aside]
        return rounded(np.hstack(parts), self.steps)


def window_numbers(boxes: Boxes) -> Ints:
    return np.asarray(boxes[:, 0] // WINDOW_S, int)
