"""Training: from a user's labels to a model."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dunnock.arrays import BOX_COLUMNS, Boxes
from dunnock.audio.chunks import chunks
from dunnock.audio.clip import Clip
from dunnock.audio.finder import find_audio
from dunnock.audio.reader import AudioInput, FileStatus
from dunnock.audio.recording import Recording
from dunnock.describe.base import Description, FollowsDetector
from dunnock.detect.base import Fittable
from dunnock.errors import AudioError, LabelError, UsageError
from dunnock.files import PathLike, is_survey
from dunnock.labels.channels import on_channel
from dunnock.labels.events import is_negative, is_target
from dunnock.labels.examples import Data
from dunnock.labels.examples.arrays import ArrayFiles
from dunnock.model.model import MOST_OF_BAND, Model
from dunnock.model.training_sound import with_fingerprints
from dunnock.parallel import map_threads
from dunnock.store.examples import gather_examples
from dunnock.store.results import Results
from dunnock.training.extraction.background import background_syllables
from dunnock.training.extraction.extractor import Extractor, class_sizes, is_reviewed, tracks
from dunnock.training.extraction.noise import Noise, noise_conditions, only_noisy
from dunnock.training.fitting import choose_rows, fit_model
from dunnock.training.recipes import get_recipe
from dunnock.training.recipes.base import Recipe
from dunnock.training.recipes.changing import merged_settings, noted_settings, try_out
from dunnock.training.recipes.choice import default_recipe, suggest_ready_made
from dunnock.training.syllables import BACKGROUND, Syllables

log = logging.getLogger(__name__)


class Prepared(NamedTuple):
    """The recipe adapted to the examples, their syllables, and the recordings that could not be read whole."""

    recipe: Recipe
    syllables: Syllables
    problems: list[FileStatus]


def train(
    data: Data | AudioInput,
    *,
    recipe: str | Recipe | None = None,
    set: Mapping[str, object] | None = None,
    label: str | Iterable[object] | None = None,
    rate: int | None = None,
    background: AudioInput | None = None,
    fully_annotated: bool = False,
    noise: PathLike | None = None,
    snr_db: float | Sequence[float] | None = None,
    label_column: str | None = None,
    channel: int | None = None,
    quick: bool | None = None,
    seed: int = 0,
    **settings: object,
) -> Model:
    """Learn a recogniser from labelled recordings.

    Args:
        data: Folders per class, manifests (files or DataFrames), annotated audio or reviewed surveys. A
            DataFrame may have arrays of samples in `file`.
        recipe: The name of a recipe. By default `species`, or `syllables` for one bird's syllable types.
        set: Any settings of the recipe, such as `{"detector.threshold": 0.24}`.
        label: Takes `data` as plain recordings or arrays: the class of them all, or a list with a label for each.
        rate: The sample rate of arrays.
        background: Unlabelled recordings from your sites, which are mostly not your classes.
        fully_annotated: Unlabelled sound in annotated recordings is not a target.
        noise: "white", a file or a folder of noise, to train on noisy copies too.
        snr_db: The signal-to-noise ratios of those copies.
        label_column: The column or tier that holds the labels, if it is unclear.
        channel: Use only this channel, counted from 1, whichever the labels state.
        quick: In the `birdnet` recipes, take one look at each window and not two.
        seed: The same data and seed give the same model.
        **settings: For the recipe's classifier, such as `n_components=16`.

    Returns:
        The model. Recordings that cannot be read are logged, left out, and counted in `model.training["unreadable"]`.

    Example:
        >>> model = dunnock.train("owl-clips/", label="Strix aluco", background="season/")
        >>> model.save("owl.dunnock")
    """
    noises = noise_conditions(noise, snr_db, "train")
    arrays = ArrayFiles(rate)
    data = arrays.examples(data, label)
    background_files = [] if background is None else find_audio(arrays.recordings(background))
    examples = gather_examples(data, label_column=label_column)
    wanted = _ready_made_recipe(data, recipe) or (default_recipe(examples) if recipe is None else recipe)
    if quick is not None:
        settings["description.second_look"] = not quick
    chosen = get_recipe(wanted, **merged_settings(set, settings))
    try_out(chosen)
    if chosen.notice:
        log.warning("%s", chosen.notice)
    suggest_ready_made(chosen.name, examples["label"])
    chosen, syllables, problems = prepare(
        chosen,
        on_channel(examples, channel),
        background=background_files,
        fully_annotated=fully_annotated,
        noises=noises,
        channel=channel,
        seed=seed,
    )
    # As in `learn`, a sound that is only known not to be one class is left out if it sounds like another.
    syllables.table.loc[syllables.table["not_label"] != "", "source"] = BACKGROUND
    log.info("Fitting %s to %d syllables", chosen.name, len(syllables.table))
    model, rows = fit_prepared(chosen, syllables, noises, seed)
    model.training.update(noted_settings(chosen), fully_annotated=fully_annotated)
    model.training.update(noise_snr_db=[each.snr_db for each in noises], unreadable=len(problems))
    _warn_of_thin_data(model, examples)
    kept = with_fingerprints(rows.as_examples(chosen.description), syllables.table["file"].unique())
    return replace(model, examples=kept)


def prepare(
    recipe: Recipe,
    examples: pd.DataFrame,
    *,
    background: Sequence[Path] = (),
    fully_annotated: bool = False,
    noises: Sequence[Noise] = (),
    channel: int | None = None,
    seed: int = 0,
    fewest_labels: "pd.Series[int] | None" = None,
) -> Prepared:
    """Adapt the recipe to the examples, and extract their syllables. `Extractor` explains `fewest_labels`."""
    if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**32):
        raise UsageError(f"expected a whole number from 0 to {2**32 - 1} as the seed, got {seed}")
    targets = examples[is_target(examples["label"])]
    if targets.empty and recipe.keeps_species:  # Rejections alone correct a ready-made model.
        targets = examples[is_negative(examples["label"])]
    if targets.empty:
        raise LabelError("there is nothing to learn: every label is a negative or `unknown`")
    detector, description = recipe.detector, recipe.description
    if isinstance(description, FollowsDetector):
        description = description.for_detector(detector)
    description = _for_their_rate(description, list(targets["file"].unique()))
    examples = _within_band(examples, description.band_hz, recipe.name)
    if isinstance(detector, Fittable):
        annotated = _annotated_chunks(examples, detector.margin_s, channel)
        detector = detector.fitted(annotated, fully_annotated=fully_annotated)

    sizes = class_sizes(targets)
    extractor = Extractor(
        detector,
        description,
        most_per_label=max(20, math.ceil(2 * recipe.rows.per_class / sizes.median()) if len(sizes) else 0),
        fully_annotated=fully_annotated,
        noises=list(dict.fromkeys([*recipe.noisy_copies, *noises])),
        distant_copies=recipe.distant_copies,
        seed=seed,
        detected_boxes=recipe.detected_boxes,
        recut_over_s=recipe.recut_over_s,
        fewest_labels=fewest_labels,
    )
    parts, problems = extractor.extract(examples, channel)
    if not parts:
        raise LabelError("no syllable was found in the labelled recordings")
    labelled = set(examples["file"])
    if unlabelled := [file for file in background if str(file.resolve()) not in labelled]:
        extracted, unreadable = background_syllables(unlabelled, detector, description, channel)
        parts, problems = parts + extracted, problems + unreadable
    return Prepared(replace(recipe, detector=detector, description=description), Syllables.join(parts), problems)


def fit_prepared(recipe: Recipe, syllables: Syllables, noises: Sequence[Noise], seed: int) -> tuple[Model, Syllables]:
    """Choose rows as the recipe says, and fit a model. `noises` are those that the user asked to train in."""
    if noises and not recipe.clean_beside_noisy:
        syllables = only_noisy(syllables, [*recipe.noisy_copies, *noises])
    return fit_model(recipe, choose_rows(recipe, syllables, seed), seed)


def _ready_made_recipe(data: Sequence[object], asked: str | Recipe | None) -> Recipe | None:
    """Return the recipe that corrects a ready-made model, if the data has its survey and no other is asked for."""
    surveys = (Path(item).resolve() for item in data if isinstance(item, str | Path) and is_survey(item))
    for about in (Results(folder).about for folder in surveys):
        if about.get("keeps_species") and asked in (None, about["recipe"]):
            log.info("The survey was analysed with BirdNET's species, so the model keeps them all")
            return get_recipe(about["recipe"], **{"recipe.keeps_species": True})
    return None


def _for_their_rate(description: Description, files: list[str]) -> Description:
    rates = pd.Series(list(map_threads(_sample_rate, files)), files, float).dropna().sort_values(kind="stable")
    if rates.empty:
        raise AudioError(f"none of the labelled recordings can be read, such as {files[0]}")
    # The odd slow recording should not narrow the band for all the others.
    description = description.for_rate(int(rates.iloc[len(rates) // 10]))
    slow = rates[rates < min(2 * MOST_OF_BAND * description.band_hz[1], rates.max())]
    if len(slow):
        log.warning(
            "%d recording(s) have too low a sample rate to hold all of the band up to %g Hz, such as %s at %d Hz; "
            "a bird that sings above half that rate is missing from them",
            *(len(slow), description.band_hz[1], slow.index[0], slow.iloc[0]),
        )
    return description


def _sample_rate(file: str) -> int | None:
    with suppress(AudioError), Recording(file) as recording:  # Extraction reports it.
        return recording.rate
    return None


def _within_band(examples: pd.DataFrame, band_hz: tuple[float, float], recipe: str) -> pd.DataFrame:
    outside = (examples["low_hz"] >= band_hz[1]) | (examples["high_hz"] <= band_hz[0])
    if outside.any():
        message = (
            f"{outside.sum()} labels lie outside the {band_hz[0]:g} to {band_hz[1]:g} Hz that the {recipe} recipe "
            f"analyses in these recordings, the first at {examples['origin'][outside].iloc[0]}"
        )
        if not is_target(examples["label"][~outside]).any():
            raise LabelError(message)
        log.warning("%s; they are left out", message)
    return examples[~outside]


def _annotated_chunks(examples: pd.DataFrame, margin_s: float, channel: int | None) -> Iterator[tuple[Clip, Boxes]]:
    timed = examples[examples["start_s"].notna()]
    for track in tracks(timed, channel):
        rows = track.rows
        if is_reviewed(rows).all():
            continue
        sounds = rows[~is_negative(rows["label"]) & (rows["end_s"] > rows["start_s"])].sort_values("start_s")
        boxes = sounds[BOX_COLUMNS].to_numpy(np.float64)
        with suppress(AudioError), Recording(track.file, channel=track.channel) as recording:  # Extraction reports it.
            for clip in chunks(recording, margin_s=margin_s):
                yield clip, boxes[(boxes[:, 0] < clip.end_s) & (boxes[:, 1] > clip.start_s)]


def _warn_of_thin_data(model: Model, examples: pd.DataFrame) -> None:
    """Warn of classes that had no usable syllable, or only a single recording or individual."""
    if lost := sorted(set(examples["label"][is_target(examples["label"])]) - set(model.classes)):
        log.warning("No usable syllable was found for %s, so the model cannot name them", ", ".join(lost))
    counts = model.training["counts"]
    if lone := [name for name, count in counts.items() if count["groups"] == 1 and name in model.listed_classes]:
        log.warning(
            "Only a single recording or individual of %s. The model may learn that bird or place rather than the "
            "class, and nothing is left to check it on, so its probabilities may be too high. Add other recordings.",
            ", ".join(lone),
        )
