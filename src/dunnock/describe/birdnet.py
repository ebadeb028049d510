"""BirdNET 2.4's embeddings, through its makers' `birdnet` package."""

import os
import tempfile
import threading
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import soxr

from dunnock.arrays import Boxes, Floats, unit
from dunnock.audio.clip import Clip
from dunnock.describe.base import Described
from dunnock.dsp.foreground import MARGIN_S, Foreground
from dunnock.errors import UsageError

WEIGHTS_VARIABLE = "DUNNOCK_BIRDNET_WEIGHTS"
_RATE = 48000
_WINDOW_S = 3.0
_SIZE = 1024
_thread = threading.local()
_loading = threading.Lock()


@dataclass(frozen=True)
class BirdnetDescription:
    """Each box gets the unit-length embedding of the 3 s window centred nearest to it. Windows start every `hop_s`.

    The weights are not ours to copy into a model file, so they are loaded wherever the model is used.
    """

    hop_s: float = 1.5
    foreground: Foreground = field(default_factory=Foreground)

    margin_s = MARGIN_S
    band_hz = (0.0, 15000.0)

    def __post_init__(self) -> None:
        if not 0.1 <= self.hop_s <= _WINDOW_S:
            raise UsageError(f"expected hop_s from 0.1 to {_WINDOW_S:g}, got {self.hop_s}")

    def for_rate(self, rate: int) -> Self:
        return self

    def describe(self, clip: Clip, boxes: Boxes) -> Described:
        middles_s = np.minimum(boxes[:, :2].mean(axis=1), boxes[:, 0] + 1)
        starts_s = np.rint((middles_s - _WINDOW_S / 2) / self.hop_s) * self.hop_s
        starts_s = np.minimum(starts_s, clip.end_s - _WINDOW_S).clip(clip.start_s)
        firsts, window = np.unique(np.rint(starts_s * clip.rate).astype(int) - clip.offset, return_inverse=True)
        rows = [_embed(clip.samples[first : first + round(_WINDOW_S * clip.rate)], clip.rate) for first in firsts]
        values = np.array(rows, np.float32).reshape(-1, _SIZE)[window]
        return Described(values, np.arange(len(boxes)), self.foreground.prominence(clip, boxes))


def _embed(samples: Floats, rate: int) -> Floats:
    batch = np.zeros((1, round(_WINDOW_S * _RATE)), np.float32)
    if len(samples):
        resampled = soxr.resample(samples - samples.mean(), rate, _RATE)[: batch.shape[1]]
        batch[0, : len(resampled)] = resampled / (np.abs(resampled).max() + 1e-20)
    if not hasattr(_thread, "backend"):  # An interpreter serves one thread.
        _thread.backend = _load_backend()
    embedding: Floats = _thread.backend.encode(batch)[0]
    return unit(embedding)


def _download_lock() -> Path:
    """One for each user of this machine, as each has a copy of the weights."""
    return Path(tempfile.gettempdir(), f"dunnock-birdnet-{zlib.crc32(bytes(Path.home())):08x}.lock")


def _load_backend() -> Any:
    """The package's in-process backend. Its sessions start worker processes, and Dunnock already has its own."""
    try:
        import ai_edge_litert  # noqa: F401
        import birdnet
        from filelock import FileLock
    except ImportError:
        raise UsageError(
            "the birdnet recipe needs its extra, which Intel Macs cannot run: "
            "in the Dunnock folder, pip install '.[birdnet]'"
        ) from None
    model: Any
    weights = os.environ.get(WEIGHTS_VARIABLE)
    try:
        with _loading, tempfile.TemporaryDirectory() as scratch:
            if weights is None:
                # The first load downloads. A second download would overwrite the file while the first process uses it.
                with FileLock(_download_lock()):
                    model = birdnet.load("acoustic", "2.4", "tf", library="litert")
            else:
                names = Path(scratch) / "names.txt"  # Required, though embeddings have no use for BirdNET's classes.
                names.write_text("unused\n")
                model = birdnet.load_custom(
                    "acoustic", "2.4", "tf", weights, names, library="litert", check_validity=False
                )
            backend = model.backend_type(model.model_path, "CPU", False, **model.backend_kwargs)
            backend.load()
    except Exception as error:  # Downloading, unpacking and the interpreter each raise their own kinds.
        raise UsageError(
            f"BirdNET's weights could not be loaded ({error}). To use a copy that you have, set {WEIGHTS_VARIABLE} "
            "to its BirdNET_GLOBAL_6K_V2.4_Model_FP32.tflite"
        ) from error
    return backend
