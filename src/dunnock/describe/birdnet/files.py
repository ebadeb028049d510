"""BirdNET's weights, names and range model. They are not ours to ship, so its makers' package downloads them."""

import logging
import os
import tempfile
import zlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from dunnock.errors import MissingExtra
from dunnock.progress import console, is_watched

log = logging.getLogger(__name__)

WEIGHTS_VARIABLE = "DUNNOCK_BIRDNET_WEIGHTS"

LICENCES = {
    "2.4": "BirdNET 2.4 is licensed CC BY-NC-SA 4.0, for non-commercial use only.",
    "3.0": "BirdNET's V3.0 preview is licensed CC BY-SA 4.0, with its makers' terms of use.",
}
_BESIDE_WEIGHTS = {"labels": "*Labels.txt", "range model": "*MData*.tflite"}


class Download(NamedTuple):
    """A network's file, and the label of each of its outputs."""

    path: Path
    labels: tuple[str, ...]


@runtime_checkable
class NeedsWeights(Protocol):
    """A description whose network is not in the model file."""

    def download(self) -> None: ...


def weights(version: str) -> Path:
    if local := _local_weights(version):
        return local
    return _downloaded("acoustic", version).path


@cache
def labels(version: str) -> tuple[str, ...]:
    if local := _local_weights(version):
        return tuple(_beside(local, "labels").read_text(encoding="utf-8-sig", errors="replace").splitlines())
    return _downloaded("acoustic", version).labels


def range_model(version: str) -> Download:
    if local := _local_weights(version):
        return Download(_beside(local, "range model"), labels(version))
    return _downloaded("geo", version)


def _local_weights(version: str) -> Path | None:
    if not (find_spec("birdnet") and (version != "2.4" or find_spec("ai_edge_litert"))):
        raise MissingExtra(
            "BirdNET needs Dunnock's birdnet extra, which Intel Macs cannot run: "
            "in the Dunnock folder, pip install '.[birdnet]'"
        )
    if version != "2.4" or not (named := os.environ.get(WEIGHTS_VARIABLE)):
        return None
    if not Path(named).is_file():
        raise MissingExtra(f"{WEIGHTS_VARIABLE} names {named}, which is not a file")
    return Path(named)


def _beside(weights: Path, what: str) -> Path:
    # The last by name is the newest: MData_Model_V2 follows MData_Model.
    found = sorted(weights.parent.glob(_BESIDE_WEIGHTS[what]))
    if not found:
        raise MissingExtra(
            f"put BirdNET's {what}, {_BESIDE_WEIGHTS[what]}, beside {weights}, or unset {WEIGHTS_VARIABLE}"
        )
    return found[-1]


@cache
def _downloaded(kind: Literal["acoustic", "geo"], version: str) -> Download:
    import birdnet
    from filelock import FileLock
    from rich.progress import Progress

    bars = Progress(console=console(), transient=True, disable=not is_watched())
    tasks: dict[str, Any] = {}

    def show(download: Any) -> None:
        if download.status == "retrying" and not download.bytes_done:
            raise ConnectionError(download.error)  # The package would go on trying for minutes.
        if not tasks:
            log.warning("Downloading BirdNET, once. %s", LICENCES[version])
            bars.start()
        if download.url not in tasks:
            tasks[download.url] = bars.add_task(download.description)
        bars.update(tasks[download.url], completed=download.bytes_done, total=download.bytes_total)

    # A second download would overwrite the file while the first process uses it. Each user has a copy, and a lock.
    lock = Path(tempfile.gettempdir(), f"dunnock-birdnet-{zlib.crc32(bytes(Path.home())):08x}.lock")
    model: Any
    try:
        with FileLock(lock), birdnet.download_progress_callback(show):
            if version == "2.4":
                model = birdnet.load(kind, "2.4", "tf", library="litert")
            else:
                model = birdnet.load(kind, "3.0", "onnx")
    except Exception as error:  # Downloading and unpacking each raise their own kinds.
        local = f", or use a copy: export {WEIGHTS_VARIABLE}=/path/to/BirdNET_GLOBAL_6K_V2.4_Model_FP32.tflite"
        raise MissingExtra(
            f"BirdNET {version} could not be downloaded ({error}). Run this again when online"
            + local * (version == "2.4")
        ) from error
    finally:
        bars.stop()
    return Download(model.model_path, tuple(model.species_list))
