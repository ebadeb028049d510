"""A pre-trained network that a model carries with it."""

import hashlib
import os
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Unless told before it loads, ONNX Runtime makes a device identifier and reports usage to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


@dataclass(frozen=True, eq=False)
class Network:
    """The bytes of an ONNX graph. Two copies of one graph are equal, and share their session and their results."""

    graph: NDArray[np.uint8]

    @cached_property
    def _digest(self) -> bytes:
        return hashlib.sha256(self.graph.tobytes()).digest()

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Network) and self._digest == other._digest

    def run(self, **inputs: NDArray[Any]) -> list[NDArray[Any]]:
        outputs: list[NDArray[Any]] = _session(self).run(None, inputs)
        return outputs


@cache
def shipped(name: str) -> Network:
    """Load one of the graphs that come with the package."""
    return Network(np.frombuffer((resources.files("dunnock") / "weights" / f"{name}.onnx").read_bytes(), np.uint8))


@lru_cache(maxsize=12)
def _session(network: Network) -> Any:
    return onnx_session(network.graph.tobytes())


def onnx_session(graph: bytes | Path) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Files and chunks are already spread over the cores.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
