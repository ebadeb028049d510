"""Examples that are given in Python: arrays of samples in place of files, and labels beside the recordings."""

import logging
import shutil
import tempfile
import weakref
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dunnock.arguments import as_list
from dunnock.audio.finder import find_audio
from dunnock.audio.recording import Recording, named_array
from dunnock.errors import UsageError
from dunnock.labels.events import UNKNOWN, is_target

log = logging.getLogger(__name__)


class ArrayFiles:
    """Lossless temporary files for arrays, so that they train as files do. The files last as long as this object."""

    def __init__(self, rate: int | None) -> None:
        self._rate = rate
        self._written: dict[int, tuple[object, str]] = {}  # by id, with the array kept so that its id is not reused

    @property
    def names(self) -> dict[str, str]:
        """Map each temporary file to the name of its array."""
        return {path: Path(path).stem for _, path in self._written.values()}

    def recordings(self, audio: object) -> list[Any]:
        """List the items, with a file in place of each array."""
        return [self._file(item) if isinstance(item, np.ndarray) else item for item in as_list(audio)]

    def examples(self, data: object, label: str | Iterable[object] | None = None) -> list[Any]:
        """List the data as `gather_labels` takes it. `label` is one class for all items, or a label for each."""
        items = as_list(data)
        if label is not None:
            return [_manifest(self.recordings(items), label)]
        if any(isinstance(item, np.ndarray) for item in items):
            raise UsageError(
                "arrays need labels: give a DataFrame with the arrays in `file` beside a column `label`, "
                "or give `train` a label= for each"
            )
        return [item.assign(file=self.recordings(item["file"])) if holds_arrays(item) else item for item in items]

    @cached_property
    def _folder(self) -> Path:
        folder = tempfile.mkdtemp(prefix="dunnock-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder).resolve()

    def _file(self, samples: Any) -> str:
        from scipy.io import wavfile  # Slow to import, and most data is files.

        if id(samples) not in self._written:
            recording = Recording(named_array(samples, len(self._written)), rate=self._rate)
            path = self._folder / f"{recording.name}.wav"
            blocks = [np.empty((0, recording.channels), np.float32), *(block.T for block in recording.blocks())]
            wavfile.write(path, recording.rate, np.vstack(blocks))
            if recording.remark:
                log.warning("%s: %s", recording.name, recording.remark)
            self._written[id(samples)] = samples, str(path)
        return self._written[id(samples)][1]


def holds_arrays(item: object) -> bool:
    """Tell whether this is a table with arrays of samples in its column `file`."""
    is_table = isinstance(item, pd.DataFrame) and "file" in item
    return is_table and any(isinstance(cell, np.ndarray) for cell in item["file"])  # type: ignore[index]


def _manifest(items: list[Any], label: str | Iterable[object]) -> pd.DataFrame:
    if any(isinstance(item, pd.DataFrame) for item in items):
        raise UsageError("with a label, give recordings or folders of them, and not a table")
    if isinstance(label, str) or not isinstance(label, Iterable):
        if not is_target(pd.Series([str(label).strip() or UNKNOWN], dtype=str)).all():
            raise UsageError(f"expected the name of a class as the label, got {label!r}")
        return pd.DataFrame({"file": [str(file) for file in find_audio(items)], "label": str(label)})
    if len(labels := list(label)) != len(items):
        raise UsageError(f"expected a label for each of the {len(items)} recordings, got {len(labels)}")
    rows = [(str(file), name) for item, name in zip(items, labels, strict=True) for file in find_audio(item)]
    return pd.DataFrame(rows, columns=["file", "label"])
