"""BirdNET+ V3.0.1."""

import csv
import io
import threading
import zipfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dunnock.arrays import Floats, Ints
from dunnock.backbones import download
from dunnock.backbones.download import PinnedFile
from dunnock.dsp.network import onnx_session

_RECORD = "https://zenodo.org/records/24362980/files"
_GEOMODEL = "BirdNET+_Geomodel_V3.0.5_Global_14K"
NETWORK = PinnedFile(
    "BirdNET+_V3.0_Global_12K_FP16.onnx",
    "sha256:ae9c42ae50e39f4d70fb1e5a90549456f8357a183450b60afb88d3f1061f8928",
    _RECORD,
)
LABELS = PinnedFile(
    "BirdNET+_V3.0_Global_12K_Labels.csv",
    "sha256:88d976477fac81127ac8ac4c215c37749d0a6537944112ea606d321317cb7640",
    _RECORD,
)
RANGE_MODEL = PinnedFile(f"{_GEOMODEL}.zip", "md5:d30b7f51ad301889ab193a384c72f1a1", _RECORD)

_NO_SPECIES = ("Anthropogenic", "Geophony", "Music")
_LANGUAGE_COLUMN = "common_name_"


class BirdnetV3:
    """BirdNET V3. Its scores are not linear in its embedding, so a vector is the unit embedding, then every logit."""

    licence = "BirdNET+ V3.0.1 is licensed Apache 2.0."
    is_commercial = True
    rate, window_s, band_hz = 32000, 3, (0.0, 15000.0)
    embedding_size, embedding_step = 1280, 1 / 256
    memory_bytes = 1400 * 1024**2
    threshold = second_look_threshold = 0.25
    takes_second_look = False

    files: Sequence[PinnedFile] = (NETWORK, LABELS, RANGE_MODEL)
    """The files that it needs, the network first."""
    # Logits are counted from a floor, at which nearly all of them lie, so that they take no room when stored.
    _LOWEST_LOGIT, _LOGIT_STEP = -7.0, 1 / 8
    _loading = threading.Lock()

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(map(_label, self._columns("taxon_group", "scientific_name", "common_name")))

    @cached_property
    def steps(self) -> Floats:
        counts = [self.embedding_size, len(self.labels)]
        return np.repeat(np.array([self.embedding_step, self._LOGIT_STEP], np.float32), counts)

    @cached_property
    def range_model(self) -> "Geomodel":
        with zipfile.ZipFile(self.path(RANGE_MODEL)) as archive:
            graph = archive.read(f"{_GEOMODEL}/{_GEOMODEL}_FP16.onnx")
            table = archive.read(f"{_GEOMODEL}/{_GEOMODEL}_Labels.csv").decode("utf-8-sig")
        its_ids = [row["birdnet_id"] for row in csv.DictReader(io.StringIO(table))]
        return Geomodel(graph, its_ids, [birdnet_id for (birdnet_id,) in self._columns("birdnet_id")])

    def path(self, file: PinnedFile) -> Path:
        return download.locate(file, self.licence, together=self.files)

    def fetch(self) -> None:
        self.path(self.files[0])

    def common_names(self) -> Mapping[str, Mapping[str, str]]:
        if not download.is_present(LABELS):
            return {}
        rows = _read_rows(download.weights_folder() / LABELS.name)
        columns = [column for column in rows[0] if column.startswith(_LANGUAGE_COLUMN)]
        return {
            column.removeprefix(_LANGUAGE_COLUMN): {row["scientific_name"]: row[column] for row in rows if row[column]}
            for column in columns
        }

    def run(self, window: Floats) -> Floats:
        with self._loading:
            session = self._session
        scores, embedding = session.run(["predictions", "embeddings"], {"input": window[None]})
        scores = scores[0].astype(np.float32).clip(1e-6, 1 - 1e-6)
        above_floor = (np.log(scores / (1 - scores)) - self._LOWEST_LOGIT).clip(0)
        embedding = embedding[0].astype(np.float32)
        return np.asarray(np.nan_to_num(np.r_[embedding / (np.linalg.norm(embedding) + 1e-9), above_floor]))

    def logits(self, vectors: Floats, classes: Ints) -> Floats:
        return vectors[:, self.embedding_size + classes] + self._LOWEST_LOGIT

    @cached_property
    def _session(self) -> Any:
        return onnx_session(self.path(self.files[0]))

    def _columns(self, *names: str) -> list[tuple[str, ...]]:
        return [tuple(row[name] for name in names) for row in _read_rows(self.path(LABELS))]


def _read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _label(names: tuple[str, ...]) -> str:
    """Join a class's names. A sound that is no species has its group as scientific name, which tells its kind."""
    group, scientific, common = names
    return f"{group if group in _NO_SPECIES else scientific or common}_{common or scientific}"


class Geomodel:
    """V3's range model. It orders its classes by `its_ids`, which are matched to the backbone's `wanted_ids`."""

    least_occurrence = 0.03
    _WEEKS = range(1, 49)

    def __init__(self, graph: bytes | Path, its_ids: Sequence[str], wanted_ids: Sequence[str]) -> None:
        self._session = onnx_session(graph)
        column_of = {name: column for column, name in enumerate(its_ids)}
        self._columns = np.array([column_of.get(name, -1) for name in wanted_ids])

    def occurrence(self, lat: float, lon: float, week: int | None) -> Floats:
        places = np.array([[lat, lon, each] for each in ([week] if week else self._WEEKS)], np.float32)
        highest = self._session.run(None, {self._session.get_inputs()[0].name: places})[0].max(axis=0)
        return np.where(self._columns >= 0, highest[self._columns], np.nan)
