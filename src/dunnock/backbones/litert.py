"""Running a network in LiteRT."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from dunnock.arrays import Floats
from dunnock.errors import MissingExtra

lock = threading.RLock()
"""An interpreter serves one thread at a time."""


def interpreter(content: bytes, path: Path, shape: tuple[int, ...]) -> Any:
    from ai_edge_litert.interpreter import Interpreter

    try:
        with lock, _without_native_messages():
            made = Interpreter(model_content=content, num_threads=1)
            made.resize_tensor_input(made.get_input_details()[0]["index"], shape)
            made.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        raise MissingExtra(f"{path} is damaged, or is not BirdNET's: {error}") from error
    return made


def invoke(interpreter: Any, values: Floats) -> Floats:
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
