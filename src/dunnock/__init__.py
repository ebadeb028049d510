"""Find, box and name every bird syllable, with a recogniser you train and own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dunnock.errors import DunnockError as DunnockError

if TYPE_CHECKING:
    from dunnock.discover.cluster import cluster as cluster
    from dunnock.discover.search import search as search
    from dunnock.evaluation.run import evaluate as evaluate
    from dunnock.recognise.measure import measure as measure
    from dunnock.recognise.model import Model as Model
    from dunnock.recognise.model import load_model as load_model
    from dunnock.recognise.segment import segment as segment
    from dunnock.recognise.stream import Stream as Stream
    from dunnock.recognise.training import train as train
    from dunnock.survey.folder import Survey as Survey
    from dunnock.survey.run import analyze as analyze
    from dunnock.survey.summary import summarize as summarize
    from dunnock.view.plot import plot as plot
    from dunnock.view.report import report as report

__version__ = "0.1.0"

# Imported on first use, so that the command line starts without the numeric libraries.
_HOMES = {
    "Model": "recognise.model",
    "Stream": "recognise.stream",
    "Survey": "survey.folder",
    "analyze": "survey.run",
    "cluster": "discover.cluster",
    "evaluate": "evaluation.run",
    "load_model": "recognise.model",
    "measure": "recognise.measure",
    "plot": "view.plot",
    "report": "view.report",
    "search": "discover.search",
    "segment": "recognise.segment",
    "summarize": "survey.summary",
    "train": "recognise.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dunnock' has no attribute {name!r}")
    return getattr(import_module(f"dunnock.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return ["DunnockError", *_HOMES]
