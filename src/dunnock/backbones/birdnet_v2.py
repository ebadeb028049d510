"""BirdNET 2.4."""

import os
import shutil
import threading
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dunnock.arrays import Floats, Ints
from dunnock.backbones import download
from dunnock.backbones.base import Spectrogram
from dunnock.dsp.logarithm import log_in_place
from dunnock.errors import MissingExtra

ARCHIVE = download.PinnedFile(
    "BirdNET_v2.4_tflite.zip", "md5:c13f7fd28a5f7a3b092cd993087f93f7", "https://zenodo.org/records/15050749/files"
)
# What BirdNET-Analyzer calls each file, and what the archive does.
_PATTERNS = {
    "network": ("*V2.4_Model_FP32.tflite", "audio-model.tflite"),
    "labels": ("*Labels.txt", "labels/en_us.txt"),
    "range model": ("*MData*.tflite", "meta-model.tflite"),
}
_TRANSLATIONS = ("*Labels_*.txt", "labels/*.txt", "labels/V2.4/*.txt")
_litert_lock = threading.RLock()  # An interpreter serves one thread at a time.


class BirdnetV2:
    licence = "BirdNET 2.4 is licensed CC BY-NC-SA 4.0, for non-commercial use only."
    is_commercial = False
    rate, window_s, band_hz = 48000, 3, (0.0, 15000.0)
    embedding_size, embedding_step = 1024, 1 / 400
    memory_bytes = 600 * 1024**2
    threshold = 0.25  # BirdNET-Analyzer's default
    takes_second_look, second_look_threshold = True, 0.12
    steps = np.full(embedding_size, embedding_step, np.float32)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return _read_labels(self._file("labels"))

    @cached_property
    def range_model(self) -> "_RangeModel":
        return _RangeModel(self._file("range model"))

    def fetch(self) -> None:
        self._file("network")

    def common_names(self) -> Mapping[str, Mapping[str, str]]:
        files = (file for pattern in _TRANSLATIONS for file in _folder().glob(pattern))
        return {
            file.stem.rpartition("Labels_")[2]: dict(label.partition("_")[::2] for label in _read_labels(file))
            for file in files
        }

    def run(self, window: Floats) -> Floats:
        return self._loaded().embed(self.spectrogram(window).levels, in_integers=False)

    def spectrogram(self, window: Floats) -> Spectrogram:
        return self._loaded().spectrogram(window)

    def run_roughly(self, levels: Floats) -> Floats:
        return self._loaded().embed(levels, in_integers=True)

    def logits(self, vectors: Floats, classes: Ints) -> Floats:
        return self._loaded().logits(vectors, classes)

    def _loaded(self) -> "_Network":
        with _litert_lock:
            return self._network

    @cached_property
    def _network(self) -> "_Network":
        return _Network(self._file("network"))

    def _file(self, what: str) -> Path:
        if not find_spec("ai_edge_litert"):
            raise MissingExtra(
                "BirdNET 2.4 needs Dunnock's birdnet extra, which Intel Macs cannot run: "
                "in the Dunnock folder, pip install '.[birdnet]'. The model birdnet-3 needs none"
            )
        named, folder = download.user_weights_path(), _folder()
        if named and not named.exists():
            raise MissingExtra(f"{download.WEIGHTS_VARIABLE} names {named}, which is not there")
        if named and what == "network" and named.suffix == ".tflite":
            return named
        if not (named or folder.is_dir()):
            _unpack(download.locate(ARCHIVE, self.licence), folder)
        for pattern in _PATTERNS[what]:
            if found := sorted(folder.glob(pattern)):
                return found[-1]  # The last by name is the newest: MData_Model_V2 follows MData_Model.
        raise MissingExtra(
            f"BirdNET 2.4's {what}, {' or '.join(_PATTERNS[what])}, is not in {folder}; unpack {ARCHIVE.url} there"
        )


def _folder() -> Path:
    return download.weights_folder() if download.user_weights_path() else download.weights_folder() / "BirdNET_v2.4"


def _unpack(archive: Path, folder: Path) -> None:
    """Unpack an archive, so that the folder appears whole or not at all."""
    with download.one_process_at_a_time():
        if not folder.is_dir():
            scratch = folder.with_name(".unpacking")
            shutil.rmtree(scratch, ignore_errors=True)
            with zipfile.ZipFile(archive) as packed:
                packed.extractall(scratch)
            scratch.rename(folder)


def _read_labels(path: Path) -> tuple[str, ...]:
    return tuple(path.read_text(encoding="utf-8-sig", errors="replace").splitlines())


class _RangeModel:
    least_occurrence = 0.03  # as in BirdNET-Analyzer
    _WHOLE_YEAR = -1

    def __init__(self, path: Path) -> None:
        self._interpreter = _load_interpreter(path.read_bytes(), path, (1, 3))

    def occurrence(self, lat: float, lon: float, week: int | None) -> Floats:
        with _litert_lock:
            place_and_week = np.array([[lat, lon, week or self._WHOLE_YEAR]], np.float32)
            return _invoke(self._interpreter, place_and_week).ravel()


class _Network:
    """BirdNET 2.4 with its convolutions in LiteRT, and the rest in NumPy.

    LiteRT computes the spectrograms slowly, and the last layer must also work on kept embeddings, without sound.
    """

    # Each spectrogram's hop, and the tensor numbers of its window, its mel bank and its exponent.
    _SPECTROGRAMS = ((278, 129, 166, 165), (280, 126, 168, 167))
    _IMAGE, _EMBEDDING, _WEIGHTS, _BIASES, _FIRST_OPERATOR = 263, 545, 164, 142, 93
    _BANDS, _FRAMES = 96, 511
    _LEAST_ROUNDED_WEIGHTS = 15_000  # In a smaller convolution, integers save no time.

    def __init__(self, path: Path) -> None:
        from ai_edge_litert.schema_py_generated import ModelT

        try:
            model = ModelT.InitFromPackedBuf(path.read_bytes(), 0)
            graph = model.subgraphs[0]
            if graph.tensors[self._EMBEDDING].name != b"model/GLOBAL_AVG_POOL/Mean":
                raise ValueError("another network")
        except Exception as error:  # The reader trusts its input.
            raise MissingExtra(f"{path} is not BirdNET 2.4's BirdNET_GLOBAL_6K_V2.4_Model_FP32.tflite") from error

        def pop_tensor(number: int) -> Floats:
            tensor = graph.tensors[number]
            stored = model.buffers[tensor.buffer]
            values, stored.data = stored.data.view(np.float32).reshape(tensor.shape).copy(), None
            return np.asarray(values)

        # BirdNET keeps the real part of each spectrum, so the window, the transform and the mel bank are one matrix.
        # Its rows are symmetric, so half of each row is enough if the frame is folded at its middle.
        self._filters, times_s, hz = [], [], []
        for hop, window, bank, exponent in self._SPECTROGRAMS:
            taper, mel = pop_tensor(window), pop_tensor(bank)[::-1].astype(np.float64)
            half = (np.fft.fft(mel, len(taper)).real * taper)[:, 1 : len(taper) // 2 + 1]
            half[:, -1] /= 2
            self._filters.append((hop, np.ascontiguousarray(half.T, np.float32), float(pop_tensor(exponent))))
            times_s.append((np.arange(self._FRAMES) * hop + len(taper) / 2) / BirdnetV2.rate)
            hz.append(mel @ np.fft.rfftfreq(len(taper), 1 / BirdnetV2.rate) / mel.sum(axis=1))
        self._times_s, self._hz = np.array(times_s), np.array(hz)
        self._weights, self._biases = pop_tensor(self._WEIGHTS), pop_tensor(self._BIASES)
        self._path, self._model, self._thread = path, model, threading.local()

    def spectrogram(self, window: Floats) -> Spectrogram:
        scaled = (window - window.min()) * (2 / (np.ptp(window) + np.float32(1e-20))) - 1
        backwards = scaled[::-1].copy()
        levels = np.empty((len(self._filters), self._FRAMES, self._BANDS), np.float32)
        for channel, (hop, filters, exponent) in zip(levels, self._filters, strict=True):
            half = len(filters)
            first_halves = sliding_window_view(scaled, 2 * half)[::hop, 1 : half + 1]
            second_halves = sliding_window_view(backwards, 2 * half)[::-hop, :half]
            power = np.square((first_halves + second_halves) @ filters) + np.float32(1e-37)
            log_in_place(power.reshape(-1))
            np.exp(power * exponent, out=channel)
        return Spectrogram(levels, self._times_s, self._hz)

    def embed(self, levels: Floats, *, in_integers: bool) -> Floats:
        image = np.stack([channel.T for channel in levels], axis=-1)[None]
        interpreters = vars(self._thread).setdefault("interpreters", {})  # An interpreter serves one thread.
        if in_integers not in interpreters:
            with _litert_lock:
                content = self._integer_convolutions if in_integers else self._convolutions
                interpreters[in_integers] = _load_interpreter(content, self._path, image.shape)
        return _invoke(interpreters[in_integers], image).ravel()

    @cached_property
    def _convolutions(self) -> bytes:
        """Build a model file with only the convolutions. Scoring kept descriptions never needs it."""
        model, graph = self._model, self._model.subgraphs[0]
        graph.operators = graph.operators[self._FIRST_OPERATOR : -1]
        graph.inputs, graph.outputs, model.signatureDefs = [self._IMAGE], [self._EMBEDDING], []
        for tensor in graph.tensors:
            tensor.buffer *= model.buffers[tensor.buffer].data is not None
        del self._model
        return _packed(model)

    @cached_property
    def _integer_convolutions(self) -> bytes:
        """Build the same with the larger weights in int8. LiteRT then rounds their inputs too, as it runs."""
        from ai_edge_litert import schema_py_generated as schema

        model = schema.ModelT.InitFromPackedBuf(self._convolutions, 0)
        graph = model.subgraphs[0]
        for operator in graph.operators:
            if not isinstance(operator.builtinOptions, schema.Conv2DOptionsT):
                continue
            tensor = graph.tensors[operator.inputs[1]]
            stored = model.buffers[tensor.buffer]
            weights = stored.data.view(np.float32).reshape(tensor.shape[0], -1)
            if weights.size >= self._LEAST_ROUNDED_WEIGHTS:
                steps = np.abs(weights).max(axis=1) / 127 + np.float32(1e-20)
                stored.data = np.rint(weights / steps[:, None]).astype(np.int8).ravel().view(np.uint8)
                tensor.type, tensor.quantization = schema.TensorType.INT8, schema.QuantizationParametersT()
                tensor.quantization.scale, tensor.quantization.zeroPoint = steps, np.zeros(len(steps), np.int64)
        return _packed(model)

    def logits(self, vectors: Floats, classes: Ints) -> Floats:
        if len(classes) > len(self._biases) // 4:  # Gathering that many weights takes longer than using them all.
            return np.asarray((self._weights @ vectors.T).T + self._biases)[:, classes]
        return np.asarray(vectors @ self._weights[classes].T + self._biases[classes])


def _packed(model: Any) -> bytes:
    import flatbuffers

    builder = flatbuffers.Builder(32 * 1024**2)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _load_interpreter(content: bytes, path: Path, shape: tuple[int, ...]) -> Any:
    """Load a network for inputs of this shape. `path` names it in errors."""
    from ai_edge_litert.interpreter import Interpreter

    try:
        with _litert_lock, _without_native_messages():
            made = Interpreter(model_content=content, num_threads=1)
            made.resize_tensor_input(made.get_input_details()[0]["index"], shape)
            made.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        raise MissingExtra(f"{path} is damaged, or is not BirdNET's: {error}") from error
    return made


def _invoke(interpreter: Any, values: Floats) -> Floats:
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], values)
    interpreter.invoke()
    return np.asarray(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))


@contextmanager
def _without_native_messages() -> Iterator[None]:
    """Silence standard error. LiteRT announces its back end there, and has no setting against that."""
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
