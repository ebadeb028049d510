"""Opening a model by its file or its name."""

import hashlib
from pathlib import Path
from typing import Any, get_args

import numpy as np

from dunnock.audio.clip import Clip
from dunnock.backbones import READY_MADE
from dunnock.describe.base import backbone_of
from dunnock.errors import ModelError
from dunnock.files import PathLike
from dunnock.model.file import read_model
from dunnock.model.model import MOST_MARGIN_S, Model
from dunnock.model.pooling import Pooling
from dunnock.model.singer import SingerCheck
from dunnock.model.songs import SongNaming


def load_model(path: PathLike, *, trial: bool = True) -> Model:
    """Open a model. A file that is damaged, foreign or from a newer Dunnock raises ModelError.

    Args:
        path: A model file, or the name of a ready-made model: `birdnet` or `birdnet-3`.
        trial: Try it on a whistle, so that parts which do not fit fail now and not hours into a survey.

    Example:
        >>> dunnock.load_model("birds.dunnock").classes
    """
    if str(path) in READY_MADE and not Path(path).is_file():
        from dunnock.model.backbone import ready_made

        return ready_made(str(path))
    model = read_model(path, _tried_model if trial else _built_model)
    with Path(path).open("rb") as file:
        object.__setattr__(model, "file_sha256", hashlib.file_digest(file, "sha256").hexdigest())
    return model


def _built_model(**stored: Any) -> Model:
    if "outputs" in stored:
        from dunnock.model.backbone import BackboneModel

        return BackboneModel(**stored)
    return Model(**stored)


def _tried_model(**stored: Any) -> Model:
    model = _built_model(**stored)
    rate = 32000
    whistle = Clip(np.sin(np.arange(rate // 4, dtype=np.float32) * 0.6), rate)
    model.detector.detect(whistle)
    is_usable = (
        all(isinstance(name, str) for name in (model.recipe, *model.classes))
        and 0 < len(set(model.classes)) == len(model.classes)
        and model.fits_together()
        and model.class_bands_hz.shape == (len(model.classes), 2)
        and isinstance(model.songs, SongNaming | SingerCheck | None)
        and model.pooling in get_args(Pooling)
        and 0 <= model.margin_s <= MOST_MARGIN_S
        and isinstance(model.training, dict)
        and all(0 <= threshold <= 1 for threshold in (model.threshold, model.recording_threshold))
        # A model must open on a machine that lacks its backbone, such as a reviewer's.
        and (backbone_of(model.description) is not None or _can_score(model, whistle))
    )
    if not is_usable:
        raise ModelError("damaged: its parts do not fit each other")
    return model


def _can_score(model: Model, clip: Clip) -> bool:
    box = np.array([[0.05, 0.2, 2000, 4000]])
    scored = model.score(box, model.description.describe(clip, box))
    is_finite = np.isfinite([scored.probabilities[0], model.recording_probabilities([scored])]).all()
    return bool(is_finite) and scored.scores.shape[1] - len(model.listed_classes) in (0, 1)
