"""The table of label formats. A new one is a module in this folder and a line in FORMATS.

Modules are imported on first use, so that the command line lists the formats without loading pandas.
"""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

if TYPE_CHECKING:
    import pandas as pd

    from dunnock.labels.sheets.tables import Sheet


class FormatModule(Protocol):
    def sniff(self, sheet: "Sheet") -> bool:
        """Tell whether the file is in this format."""

    def read(self, sheet: "Sheet", label_column: str | None) -> "pd.DataFrame":
        """Read events, indexed by line or by what the index's name says. `file` is "" if the rows name none."""

    def write(self, table: "pd.DataFrame", path: Path, lengths_s: Mapping[str, float]) -> None:
        """Write events, if the format has a `suffix`. `lengths_s` has the recordings whose lengths are known."""


class Format(NamedTuple):
    """A label file format.

    Folders are searched for its `endings`. A written file ends in `suffix`, and `holds` these optional columns. A
    manifest holds every column, and a row of it without times labels a whole recording.
    """

    module_name: str
    endings: tuple[str, ...]
    suffix: str | None = None
    holds: tuple[str, ...] = ()
    is_manifest: bool = False
    one_recording: bool = False

    @property
    def module(self) -> FormatModule:
        return cast(FormatModule, import_module(f"{__name__}.{self.module_name}"))


_TEXT, _BAND = (".txt", ".tsv", ".csv"), ("low_hz", "high_hz")
# The first to recognise a file reads it, so those that are not text come first and the most lenient last.
FORMATS = {
    "notmat": Format("notmat", (".not.mat",)),
    "birdnet-parquet": Format("birdnet_parquet", (".results.parquet", "combinedtable.parquet")),
    "parquet": Format("parquet", (".parquet",), ".parquet", is_manifest=True),
    "textgrid": Format("textgrid", (".textgrid",), ".TextGrid", one_recording=True),
    "audacity": Format("audacity", _TEXT, ".txt", _BAND, one_recording=True),
    "raven": Format("raven", _TEXT, ".Table.1.selections.txt", (*_BAND, "channel", "probability")),
    "kaleidoscope": Format("kaleidoscope", _TEXT),
    "birdnet": Format("birdnet", _TEXT, ".BirdNET.results.csv", ("probability",)),
    "platforms": Format("platforms", _TEXT),
    "csv": Format("manifest", _TEXT, ".csv", is_manifest=True),
}
SUFFIXES = {name: each.suffix for name, each in sorted(FORMATS.items()) if each.suffix}
"""The suffix of each format that can be written."""
ENDINGS = tuple(ending for each in FORMATS.values() for ending in each.endings)
_ANNOTATION_ENDINGS = tuple(ending for each in FORMATS.values() if not each.is_manifest for ending in each.endings)
MANIFEST = "labels.csv"
"""The only manifest that a folder is searched for."""


def may_be_annotation(file: Path) -> bool:
    return file.name.lower().endswith(_ANNOTATION_ENDINGS)
