"""What a model says about itself."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from dunnock.model.model import Model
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
        "Stages": ", ".join(str(stage_name(stage)) for stage in (model.detector, model.description, model.scorer)),
        "Band": f"{low_hz:g} to {high_hz:g} Hz",
        "Thresholds": f"{model.threshold:g} for syllables, {model.recording_threshold:g} for recordings",
        "Calibrated on": _CALIBRATED_ON.get(str(model.training.get("calibrated_on"))),
        "Note": model.training.get("notice"),
    }
    return "\n".join(f"{name + ':':15}{text}" for name, text in lines.items() if text)


def class_table(model: Model) -> pd.DataFrame:
    """Each class with the amount of training data behind it, and its usual band where that is known."""
    noted = model.training.get("counts")  # Loading does not check the notes, which no analysis depends on.
    rows = [noted.get(name) if isinstance(noted, dict) else None for name in model.classes]
    counts = pd.DataFrame(
        [
            {"label": name} | (row if isinstance(row, dict) else {})
            for name, row in zip(model.classes, rows, strict=True)
        ]
    )
    low_hz, high_hz = np.where(model.class_bands_hz[:, 1:] > 0, model.class_bands_hz, np.nan).T
    return counts.assign(low_hz=low_hz, high_hz=high_hz)


def settings(value: Any) -> Any:
    """A model or stage as plain JSON values, with arrays reduced to their shapes."""
    if dataclasses.is_dataclass(value):
        return {field.name: settings(getattr(value, field.name)) for field in dataclasses.fields(value) if field.init}
    if isinstance(value, tuple):
        return [settings(item) for item in value]
    return {"shape": value.shape} if isinstance(value, np.ndarray) else value
