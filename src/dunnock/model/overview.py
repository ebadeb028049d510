"""A model's summary, settings and classes, as `dunnock info` shows them."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dunnock.model.file import stored_fields
from dunnock.model.model import Model
from dunnock.model.settings import spelled, stage_settings
from dunnock.model.stages import stage_name

_CALIBRATED_ON = {
    "group": "individuals or recordings that were held out",
    "recording": "held-out recordings of the same individuals, so it may be too sure of other birds",
    "stretch": "held-out parts of the same recordings, so it may be too sure of other recordings",
    "nothing": "the training syllables themselves, so its probabilities are too high",
}


def overview(model: Model) -> str:
    low_hz, high_hz = model.description.band_hz
    lines = {
        "Recipe": model.recipe,
        "Classes": f"{len(model.classes):,}",
        "Stages": ", ".join(str(stage_name(stage)) for stage in (model.detector, model.description, model.scorer)),
        "Band": f"{low_hz:g} to {high_hz:g} Hz",
        "Thresholds": f"{model.threshold:g} for syllables, {model.recording_threshold:g} for recordings",
        "Calibrated on": _CALIBRATED_ON.get(str(model.training.get("calibrated_on"))),
        "Note": model.training.get("notice"),
        "Changed": " ".join(setting_lines(_noted(model, "settings"))),
        "Settings": ("\n" + " " * 15).join(setting_lines(model_settings(model))),
    }
    return "\n".join(f"{name + ':':15}{text}" for name, text in lines.items() if text)


def model_settings(model: Model) -> dict[str, str]:
    """List every setting as `--set` takes it. Of the training settings, older models kept only the classifier's."""
    classifier, not_settings = _noted(model, "classifier"), ("name", "random_state")
    found = {f"classifier.{name}": spelled(value) for name, value in classifier.items() if name not in not_settings}
    for stage in ("detector", "description", "songs"):
        found |= stage_settings(getattr(model, stage), stage)
    found |= {f"calibration.{name}": spelled(getattr(model, name)) for name in ("threshold", "recording_threshold")}
    return _noted(model, "all_settings") | found | {"recipe.pooling": model.pooling}


def setting_lines(settings: Mapping[str, str]) -> list[str]:
    return [f"{name}={text}" for name, text in settings.items()]


def _noted(model: Model, name: str) -> dict[str, Any]:
    """Return a dictionary from the training notes, or {}. Loading does not check them, as no analysis uses them."""
    noted = model.training.get(name)
    return noted if isinstance(noted, dict) else {}


def class_table(model: Model) -> pd.DataFrame:
    """Tabulate each class's amount of training data, and its usual band where that is known."""
    noted = {name: row for name, row in _noted(model, "counts").items() if isinstance(row, dict)}
    counts = pd.DataFrame([{"label": name} | noted.get(name, {}) for name in model.listed_classes])
    bands_hz = model.class_bands_hz[: len(counts)]
    low_hz, high_hz = np.where(bands_hz[:, 1:] > 0, bands_hz, np.nan).T
    return counts.assign(low_hz=low_hz, high_hz=high_hz)


def settings(value: Any) -> Any:
    """Convert a model or stage to plain JSON values, with arrays reduced to their shapes."""
    if dataclasses.is_dataclass(value):
        return {name: settings(item) for name, item in stored_fields(value).items()}
    if isinstance(value, tuple):
        return [settings(item) for item in value]
    return {"shape": value.shape} if isinstance(value, np.ndarray) else value
