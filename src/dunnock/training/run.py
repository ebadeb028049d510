"""Training: from a user's labels to a model."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Boxes
from dunnock.audio.chunks import chunks
from dunnock.audio.clip import Clip
from dunnock.audio.recording import Recording
from dunnock.detect.base import Fittable
from dunnock.errors import AudioError, LabelError, UsageError
from dunnock.files import PathLike
from dunnock.labels.events import is_negative, is_target
from dunnock.labels.examples import gather_examples
from dunnock.model.model import MOST_OF_BAND, Model
from dunnock.parallel import map_threads
from dunnock.training.extraction import Extractor, Syllables, only_spot_checked
from dunnock.training.fitting import fit_model
from dunnock.training.noise import Noise, noise_conditions
from dunnock.training.recipe import Recipe
from dunnock.training.recipes import DEFAULT_RECIPE, get_recipe

log = logging.getLogger(__name__)

Data: TypeAlias = PathLike | pd.DataFrame | Sequence[PathLike | pd.DataFrame]


def train(
    data: Data,
    *,
    recipe: str | Recipe = DEFAULT_RECIPE,
    fully_annotated: bool = False,
    noise: PathLike | None = None,
    snr_db: float | Sequence[float] | None = None,
    label_column: str | None = None,
    channel: int | None = None,
    seed: int = 0,
    **settings: object,
) -> Model:
    """Learn from folders per class, manifests (files or DataFrames), annotated audio or reviewed surveys.

    `noise` ("white", a file or a folder) and `snr_db` add noisy copies. `settings` go to the recipe's classifier.
    Recordings that cannot be read are logged, left out, and counted in `model.training["unreadable"]`.
    """
    chosen = get_recipe(recipe, **settings)
    conditions = noise_conditions(noise, snr_db, "train")
    if chosen.notice:
        log.warning("%s", chosen.notice)
    examples = gather_examples(data, label_column=label_column)
    chosen, syllables = prepare(
        chosen, examples, fully_annotated=fully_annotated, noise=conditions, channel=channel, seed=seed
    )
    log.info("Fitting %s to %d syllables", chosen.name, len(syllables.table))
    model = fit_model(chosen, syllables, seed=seed)
    model.training.update(
        fully_annotated=fully_annotated,
        noise_snr_db=[condition.snr_db for condition in conditions],
        unreadable=len(syllables.problems),
    )
    _explain(model, examples)
    return model


def prepare(
    recipe: Recipe,
    examples: pd.DataFrame,
    *,
    fully_annotated: bool = False,
    noise: Sequence[Noise] = (),
    channel: int | None = None,
    seed: int = 0,
) -> tuple[Recipe, Syllables]:
    """The recipe adapted to these examples, and their syllables, ready for `fit_model`."""
    if not 0 <= seed < 2**32:
        raise UsageError(f"expected a seed from 0 to {2**32 - 1}, got {seed}")
    targets = examples[is_target(examples["label"])]
    if targets.empty:
        raise LabelError("there is nothing to learn: every label is a negative or `unknown`")
    files = targets["file"].unique()
    rates = pd.Series(list(map_threads(_sample_rate, files)), files, float).dropna().sort_values(kind="stable")
    if rates.empty:
        raise AudioError(f"none of the labelled recordings can be read, such as {files[0]}")
    # The odd slow recording should not narrow the band for all the others.
    description = recipe.description.for_rate(int(rates.iloc[len(rates) // 10]))
    slow = rates[rates < min(2 * MOST_OF_BAND * description.band_hz[1], rates.max())]
    if len(slow):
        log.warning(
            "%d recording(s) have too low a sample rate to hold all of the band up to %g Hz, such as %s at %d Hz; "
            "a bird that sings above half that rate is missing from them",
            *(len(slow), description.band_hz[1], slow.index[0], slow.iloc[0]),
        )
    examples = _within_band(examples, description.band_hz, recipe.name)
    detector = recipe.detector
    if isinstance(detector, Fittable):
        annotated = _annotated_chunks(examples, detector.margin_s, channel)
        detector = detector.fitted(annotated, fully_annotated=fully_annotated)
    labels_per_class = float(targets["label"].value_counts().median())
    extractor = Extractor(
        detector,
        description,
        fully_annotated=fully_annotated,
        conditions=(None, *recipe.noisy_copies, *noise),
        most_per_label=max(20, math.ceil(2 * recipe.syllables_per_class / labels_per_class)),
        channel=channel,
        seed=seed,
    )
    return replace(recipe, detector=detector, description=description), extractor.extract(examples)


def _sample_rate(file: str) -> int | None:
    with suppress(AudioError), Recording(file) as recording:  # Extraction reports it.
        return recording.rate
    return None


def _within_band(examples: pd.DataFrame, band_hz: tuple[float, float], recipe: str) -> pd.DataFrame:
    outside = (examples["low_hz"] >= band_hz[1]) | (examples["high_hz"] <= band_hz[0])
    if outside.any():
        message = (
            f"{outside.sum()} labels lie outside the {band_hz[0]:g} to {band_hz[1]:g} Hz that the {recipe} recipe "
            f"hears in these recordings, the first at {examples['origin'][outside].iloc[0]}"
        )
        if not is_target(examples["label"][~outside]).any():
            raise LabelError(message)
        log.warning("%s; they are left out", message)
    return examples[~outside]


def _annotated_chunks(examples: pd.DataFrame, margin_s: float, channel: int | None) -> Iterator[tuple[Clip, Boxes]]:
    timed = examples[examples["start_s"].notna()]
    for file, rows in timed.groupby("file", sort=True):
        if only_spot_checked(rows):
            continue
        sounds = rows[~is_negative(rows["label"]) & (rows["end_s"] > rows["start_s"])].sort_values("start_s")
        boxes = sounds[BOX_COLUMNS].to_numpy(np.float64)
        with suppress(AudioError), Recording(str(file), channel=channel) as recording:  # Extraction reports it.
            for clip in chunks(recording, margin_s=margin_s):
                yield clip, boxes[(boxes[:, 0] < clip.end_s) & (boxes[:, 1] > clip.start_s)]


def _explain(model: Model, examples: pd.DataFrame) -> None:
    """Say where the data was too thin for the model to be all that the user expects."""
    if lost := sorted(set(examples["label"][is_target(examples["label"])]) - set(model.classes)):
        log.warning("No usable syllable was found for %s, so the model cannot name them", ", ".join(lost))
    counts = model.training["counts"]
    if lone := [name for name in model.classes if counts[name]["groups"] == 1]:
        log.warning(
            "Only a single recording or individual of %s. The model may learn that bird or place rather than the "
            "class, and nothing is left to check it on, so its probabilities may be too high. Add other recordings.",
            ", ".join(lone),
        )
