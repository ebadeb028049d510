"""The preview of BirdNET V3.0, which earlier releases called `birdnet-3`. Models that were made with it need it."""

import csv
from collections.abc import Mapping
from functools import cached_property

from dunnock.backbones.birdnet_v3 import BirdnetV3, Geomodel
from dunnock.backbones.download import PinnedFile

_RECORD = "https://zenodo.org/records/20703646/files"
_RELEASE = "https://github.com/birdnet-team/geomodel/releases/download/v3.0.4"
NETWORK = PinnedFile(
    "BirdNET+_V3.0-preview3.1_Global_11K_FP32.onnx",
    "sha256:999bb627e8954516d6a222eb76438b896fafc3791c2d10e72f02147ccd562c05",
    _RECORD,
)
LABELS = PinnedFile(
    "BirdNET+_V3.0-preview3.1_Global_11K_Labels.csv",
    "sha256:8124b0ea2d187104c5e2cd95a0f937165647e20349c8fd34d4d5ef991821f8f0",
    _RECORD,
)
RANGE_MODEL = PinnedFile(
    "BirdNET+_Geomodel_V3.0.4_Global_14K_FP32.onnx",
    "sha256:0de81d222c23dcb6fa428e958b4dac978783191357e01b7268a103fc6f08e61a",
    _RELEASE,
)
RANGE_LABELS = PinnedFile(
    "BirdNET+_Geomodel_V3.0.4_Global_14K_Labels.txt",
    "sha256:8250b457e45d43fc3e77b5cbd06a1d311baf585ab9c51ed8d42e011d98534835",
    _RELEASE,
)


class BirdnetV3Preview(BirdnetV3):
    # Its makers' repository gives CC BY-SA and their package CC BY-NC-SA, so the stricter is stated.
    licence = "BirdNET's V3.0 preview has its own terms, which may forbid commercial use: doi 10.5281/zenodo.20703646."
    is_commercial = False
    files = (NETWORK, LABELS, RANGE_MODEL, RANGE_LABELS)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        with self.path(LABELS).open(encoding="utf-8-sig", newline="") as file:
            rows = csv.DictReader(file, delimiter=";")
            return tuple(f"{row['sci_name'].strip()}_{row['com_name'].strip()}" for row in rows)

    @cached_property
    def range_model(self) -> Geomodel:
        lines = self.path(RANGE_LABELS).read_text(encoding="utf-8").splitlines()
        its_names = [line.split("\t")[1] for line in lines]
        return Geomodel(self.path(RANGE_MODEL), its_names, [label.partition("_")[0] for label in self.labels])

    def common_names(self) -> Mapping[str, Mapping[str, str]]:
        return {}
