"""The models in a survey's folder: its own, and those that were learned from its review."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from dunnock.arrays import Bools
from dunnock.model.loading import load_model
from dunnock.store.layout import FIRST_MODEL
from dunnock.survey.folder import Survey
from dunnock.training.syllables import Syllables, lies_on


def next_model_path(survey: Survey) -> Path:
    return survey.folder / f"model-{max(_learned_models(survey), default=1) + 1}.dunnock"


def first_model(survey: Survey) -> Path | None:
    return survey.folder / FIRST_MODEL if survey.earlier_model else survey.model_path


def latest_model(survey: Survey) -> Path | None:
    """Give the last model that was learned in the survey if it is not yet applied, or else the survey's own."""
    learned = _learned_models(survey)
    is_new = learned and max(learned) > 1 and learned[max(learned)].name != survey.about.get("model")
    return learned[max(learned)] if is_new else survey.model_path


def trained_on(survey: Survey, decisions: pd.DataFrame) -> Bools:
    """Tell which rows from `read_decisions` overlap a training example of the survey's model."""
    path = survey.model_path if len(decisions) else None
    places = _places_of_examples(path, path.stat().st_mtime_ns) if path else None
    return np.zeros(len(decisions), bool) if places is None else lies_on(decisions, places)


@lru_cache(maxsize=1)
def _places_of_examples(path: Path, mtime_ns: int) -> pd.DataFrame | None:
    model = load_model(path, trial=False)
    return Syllables.from_examples(model.examples, model.description).table if model.examples else None


def _learned_models(survey: Survey) -> dict[int, Path]:
    named = (re.fullmatch(r"model-(\d+)\.dunnock", path.name) for path in survey.folder.glob("model-*"))
    return {int(name[1]): survey.folder / name[0] for name in named if name}
