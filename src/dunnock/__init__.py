"""Find, box and name every bird syllable, with a recogniser you train and own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dunnock.errors import DunnockError as DunnockError

if TYPE_CHECKING:
    from dunnock.discover.cluster import cluster as cluster
    from dunnock.discover.search import search as search
    from dunnock.evaluation.run import evaluate as evaluate
    from dunnock.model.loading import load_model as load_model
    from dunnock.model.model import Model as Model
    from dunnock.model.stream import Stream as Stream
    from dunnock.review.learning.run import learn as learn
    from dunnock.song.measure import measure as measure
    from dunnock.song.segment import segment as segment
    from dunnock.survey.clips import clips as clips
    from dunnock.survey.folder import Survey as Survey
    from dunnock.survey.importing.birdnet import import_birdnet as import_birdnet
    from dunnock.survey.run import analyze as analyze
    from dunnock.survey.summary import summarize as summarize
    from dunnock.training.run import train as train
    from dunnock.view.plots.recording import plot as plot
    from dunnock.view.reports.survey import report as report
    from dunnock.view.syntax.run import syntax as syntax

__version__ = "0.2.0"

# Imported on first use, so that the command line starts without the numeric libraries.
_MODULE_OF = {
    "Model": "model.model",
    "Stream": "model.stream",
    "Survey": "survey.folder",
    "analyze": "survey.run",
    "clips": "survey.clips",
    "cluster": "discover.cluster",
    "evaluate": "evaluation.run",
    "import_birdnet": "survey.importing.birdnet",
    "learn": "review.learning.run",
    "load_model": "model.loading",
    "measure": "song.measure",
    "plot": "view.plots.recording",
    "report": "view.reports.survey",
    "search": "discover.search",
    "segment": "song.segment",
    "summarize": "survey.summary",
    "syntax": "view.syntax.run",
    "train": "training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'dunnock' has no attribute {name!r}")
    return getattr(import_module(f"dunnock.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return ["DunnockError", *_MODULE_OF]
