"""The file names in a survey's folder. Those that tell a survey from other folders are in `dunnock.files`."""

from dunnock.files import ABOUT, DETECTIONS, FILES
from dunnock.files import JOURNAL as JOURNAL
from dunnock.labels.formats import FORMATS as LABEL_FORMATS
from dunnock.labels.formats import SUFFIXES

FORMAT_VERSION = 3
"""The format of the tables, as survey.json states it. The journal has its own."""

COPIES = "copies.csv"
DESCRIPTIONS = "descriptions"
MODEL = "survey-model.dunnock"
FIRST_MODEL = "model-1.dunnock"
"""The model that a survey began with, once a learned one has taken its place."""
SONGS = "songs.csv"
UNEXPECTED = "unexpected.csv"
PARQUET = "detections.parquet"
SUMMARIES = {name: f"summary/{name}.csv" for name in ("sites", "daily", "hourly", "history")}

EXTRA_FILES = {"songs": SONGS, "parquet": PARQUET}
PER_RECORDING = tuple(name for name in SUFFIXES if not LABEL_FORMATS[name].is_manifest)
"""Formats that are one file for each recording, in a folder of the format's name."""
FORMATS = ("csv", "parquet", *PER_RECORDING)

IMPORTED = "imported"
"""The recipe in the survey.json of another program's results."""

BATCH_ROWS = 100_000
"""How many rows of a table are read at a time."""


def output_names(extras: set[str]) -> list[str]:
    """List the single files that a run writes. `extras` are its formats, and "songs" if it writes those."""
    return [DETECTIONS, FILES, ABOUT, *(name for extra, name in EXTRA_FILES.items() if extra in extras)]
