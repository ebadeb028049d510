"""Running BirdNET on one window. A network gives a vector that starts with the embedding and implies every logit."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from dunnock.arrays import Floats, Ints
from dunnock.describe.birdnet import files
from dunnock.dsp.logarithm import log_in_place
from dunnock.dsp.network import onnx_session
from dunnock.errors import MissingExtra

WINDOW_S = 3.0
EMBEDDING_SIZES = {"2.4": 1024, "3.0": 1280}
_lock = threading.RLock()


class Birdnet(Protocol):
    rate: int
    embedding_size: int

    @property
    def steps(self) -> Floats:
        """For each value of a vector, a step that makes it fit a byte once the embedding has length 1."""

    def hear(self, window: Floats) -> Floats:
        """The vector of WINDOW_S of sound at `rate`."""

    def logits(self, vectors: Floats, outputs: Ints) -> Floats:
        """Shape (vectors, outputs). They are linear in the vectors, but for a constant."""


def birdnet(version: str) -> Birdnet:
    with _lock:
        return _loaded(version)


def as_window(samples: Floats, rate: int, network: Birdnet) -> Floats:
    """At the network's rate, and filled up with silence."""
    window = np.zeros(round(WINDOW_S * network.rate), np.float32)
    if len(samples):
        centred = samples - samples.mean()
        resampled = (centred if rate == network.rate else soxr.resample(centred, rate, network.rate))[: len(window)]
        window[: len(resampled)] = resampled
    return window


def occurrence(version: str, places: Floats) -> Floats:
    """How likely each species of the range model is to be reported, for rows of latitude, longitude and week."""
    path, places = files.range_model(version).path, places.astype(np.float32)
    if version == "2.4":
        with _lock:  # An interpreter serves one thread.
            return _invoke(_range_interpreter(path, places.shape), places)
    session = _range_session(path)
    return np.asarray(session.run(None, {session.get_inputs()[0].name: places})[0])


@cache
def _range_interpreter(path: Path, shape: tuple[int, ...]) -> Any:
    return _interpreter(path.read_bytes(), path, shape)


_range_session = cache(onnx_session)


@cache
def _loaded(version: str) -> Birdnet:
    return _Version2(files.weights(version)) if version == "2.4" else _Version3(files.weights(version))


class _Version2:
    """Only the convolutions run in LiteRT. Its spectrograms are slow, and the last layer must work without sound."""

    rate, embedding_size = 48000, EMBEDDING_SIZES["2.4"]
    steps = np.full(embedding_size, 1 / 400, np.float32)
    # Each spectrogram's hop, and the places in the file of its window, its mel bank and its exponent.
    _SPECTROGRAMS = ((278, 129, 166, 165), (280, 126, 168, 167))
    _IMAGE, _EMBEDDING, _WEIGHTS, _BIASES, _FIRST_OPERATOR = 263, 545, 164, 142, 93
    _IMAGE_SHAPE = (1, 96, 511, 2)

    def __init__(self, path: Path) -> None:
        from ai_edge_litert.schema_py_generated import ModelT

        try:
            model = ModelT.InitFromPackedBuf(path.read_bytes(), 0)
            graph = model.subgraphs[0]
            if graph.tensors[self._EMBEDDING].name != b"model/GLOBAL_AVG_POOL/Mean":
                raise ValueError("another network")
        except Exception as error:  # The reader trusts its input.
            raise MissingExtra(f"{path} is not BirdNET 2.4's BirdNET_GLOBAL_6K_V2.4_Model_FP32.tflite") from error

        def take(place: int) -> Floats:
            tensor = graph.tensors[place]
            stored = model.buffers[tensor.buffer]
            values, stored.data = stored.data.view(np.float32).reshape(tensor.shape).copy(), None
            return np.asarray(values)

        # BirdNET keeps the real part of each spectrum, so the window, the transform and the mel bank are one matrix.
        # Its rows are symmetric, so half of each serves, on a frame folded at its middle.
        self._filters = []
        for hop, window, bank, exponent in self._SPECTROGRAMS:
            taper = take(window)
            cosines = np.fft.fft(take(bank).astype(np.float64), len(taper)).real
            half = (cosines * taper)[::-1, 1 : len(taper) // 2 + 1]
            half[:, -1] /= 2
            self._filters.append((hop, half.astype(np.float32), float(take(exponent))))
        self._weights, self._biases = take(self._WEIGHTS), take(self._BIASES)
        self._path, self._model, self._thread = path, model, threading.local()

    @cached_property
    def _convolutions(self) -> bytes:
        """The network's file without the rest. Scoring kept descriptions never needs it."""
        import flatbuffers

        model, graph = self._model, self._model.subgraphs[0]
        graph.operators = graph.operators[self._FIRST_OPERATOR : -1]
        graph.inputs, graph.outputs, model.signatureDefs = [self._IMAGE], [self._EMBEDDING], []
        for tensor in graph.tensors:
            tensor.buffer *= model.buffers[tensor.buffer].data is not None
        builder = flatbuffers.Builder(32 * 1024**2)
        builder.Finish(model.Pack(builder), b"TFL3")
        del self._model
        return bytes(builder.Output())

    def hear(self, window: Floats) -> Floats:
        if not hasattr(self._thread, "interpreter"):  # An interpreter serves one thread.
            with _lock:
                self._thread.interpreter = _interpreter(self._convolutions, self._path, self._IMAGE_SHAPE)
        scaled = (window - window.min()) * (2 / (np.ptp(window) + np.float32(1e-20))) - 1
        backwards = scaled[::-1].copy()
        image = np.empty(self._IMAGE_SHAPE, np.float32)
        for channel, (hop, filters, exponent) in enumerate(self._filters):
            half = filters.shape[1]
            first_halves = sliding_window_view(scaled, 2 * half)[::hop, 1 : half + 1]
            second_halves = sliding_window_view(backwards, 2 * half)[::-hop, :half]
            levels = np.square(filters @ (first_halves + second_halves).T) + np.float32(1e-37)
            log_in_place(levels.reshape(-1))
            image[0, :, :, channel] = np.exp(levels * exponent)
        return _invoke(self._thread.interpreter, image).ravel()

    def logits(self, vectors: Floats, outputs: Ints) -> Floats:
        if len(outputs) > len(self._biases) // 4:  # Gathering that many weights takes longer than using them all.
            return np.asarray((self._weights @ vectors.T).T + self._biases)[:, outputs]
        return np.asarray(vectors @ self._weights[outputs].T + self._biases[outputs])


class _Version3:
    """Its classifier is not linear, so a vector holds the embedding, at length 1, and then every logit."""

    rate, embedding_size = 32000, EMBEDDING_SIZES["3.0"]
    # Logits are counted from a floor, at which nearly all of them lie, so that they take no room when kept.
    _LOWEST_LOGIT = -7.0

    def __init__(self, path: Path) -> None:
        self._session = onnx_session(path)

    @property
    def steps(self) -> Floats:
        return np.repeat(np.array([1 / 256, 1 / 8], np.float32), [self.embedding_size, len(files.labels("3.0"))])

    def hear(self, window: Floats) -> Floats:
        scores, embedding = self._session.run(None, {self._session.get_inputs()[0].name: window[None]})
        scores = scores[0].clip(1e-6, 1 - 1e-6)
        above_floor = (np.log(scores / (1 - scores)) - self._LOWEST_LOGIT).clip(0)
        return np.asarray(np.nan_to_num(np.r_[embedding[0] / (np.linalg.norm(embedding) + 1e-9), above_floor]))

    def logits(self, vectors: Floats, outputs: Ints) -> Floats:
        return vectors[:, self.embedding_size + outputs] + self._LOWEST_LOGIT


def _interpreter(content: bytes, path: Path, shape: tuple[int, ...]) -> Any:
    from ai_edge_litert.interpreter import Interpreter

    try:
        with _lock, _without_native_messages():
            interpreter = Interpreter(model_content=content, num_threads=1)
            interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], shape)
            interpreter.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        raise MissingExtra(f"{path} is damaged, or is not BirdNET's: {error}") from error
    return interpreter


def _invoke(interpreter: Any, values: Floats) -> Floats:
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], values)
    interpreter.invoke()
    return np.asarray(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))


@contextmanager
def _without_native_messages() -> Iterator[None]:
    """LiteRT announces its back end on standard error, and has no setting against that."""
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
