"""A trained recogniser."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dunnock.arrays import Bools, Boxes, Floats
from dunnock.audio.clip import Clip
from dunnock.audio.reader import AudioInput, Status
from dunnock.classify.calibration import Calibration
from dunnock.classify.one_vs_rest import OneVsRestCalibration
from dunnock.classify.scorers.base import Scorer
from dunnock.describe.base import Described, Description, backbone_of, rounding_steps
from dunnock.detect.base import Detector, own_boxes
from dunnock.errors import UsageError
from dunnock.files import PathLike, check_writable
from dunnock.labels.events import UNKNOWN, box_table
from dunnock.model.examples import Examples
from dunnock.model.file import stages_digest, stored_fields, write_model
from dunnock.model.pooling import Pooling, average_rows, pool
from dunnock.model.predictions import DescribedChunk, Predictions, Scored, further_names
from dunnock.model.singer import SingerCheck
from dunnock.model.songs import SongNaming
from dunnock.model.species_filter import Species, SpeciesFilter

# A survey's workers make no tables, and start a quarter of a second sooner without pandas.
if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

MOST_OF_BAND = 0.85
"""A recording that holds this share of a description's band is as good as a full one."""

WINDOW_S = 3.0
"""The windows in which any model's scores are compared are as long as BirdNET's."""

_SONG_TOP_HZ = 10_000.0  # for a class whose band is unknown, as few birds sing higher

MOST_MARGIN_S = 60.0
"""A model may need this much sound on each side of a chunk."""

_ONLY_READY_MADE = "--lat, --lon, --week, --species and --also are for a ready-made model; this one is trained"
_LEAST_PROBABILITY = 1e-300  # A probability of exactly 0 is kept for "nothing to score".

Threshold: TypeAlias = float | Mapping[str, float] | None
"""One for all classes, one for some of them by name, or the model's own."""


@dataclass(frozen=True, eq=False)
class Model:
    """A recogniser, from `dunnock.train` or `dunnock.load_model`. `classes` lists the names that it can give."""

    recipe: str
    classes: tuple[str, ...]
    class_bands_hz: Floats = field(repr=False)
    detector: Detector = field(repr=False)
    description: Description = field(repr=False)
    scorer: Scorer = field(repr=False)
    songs: SongNaming | SingerCheck | None = field(repr=False)
    pooling: Pooling = field(repr=False)
    calibration: Calibration | OneVsRestCalibration = field(repr=False)
    threshold: float
    recording_calibration: Calibration = field(repr=False)
    recording_threshold: float
    training: dict[str, Any] = field(repr=False)
    examples: Examples | None = field(default=None, repr=False)
    file_sha256: str | None = field(default=None, init=False, repr=False)
    """The digest of the file as it was loaded. A survey identifies its model by this; saving again may change it."""

    def analyze(
        self,
        audio: AudioInput,
        *,
        rate: int | None = None,
        threshold: Threshold = None,
        keep_unknown: bool = False,
        songs: bool = False,
        channel: int | None = None,
        timezone: str | None = None,
        lat: float | None = None,
        lon: float | None = None,
        week: int | None = None,
        species: Species | None = None,
        also: Species | None = None,
        quick: bool | None = None,
        language: str | None = None,
    ) -> "pd.DataFrame":
        """Box and name every syllable.

        Args:
            audio: Files, folders or arrays of samples, (n,) or (n, channels): one, or a list.
            rate: The sample rate of arrays.
            threshold: The least probability for a name: one for all classes, or a mapping. Default: the model's.
            keep_unknown: Also list the sounds below the threshold, as `unknown`.
            songs: One row for each song, and not for each syllable.
            channel: Use only this channel, counted from 1.
            timezone: The zone of clock times that name none, such as "Europe/London" or "+02:00".
            lat: With `lon`, limits a ready-made model to the species likely there. Default: each recording's own.
            lon: The longitude, in degrees east.
            week: Limits it to that week's species, as in `limited`. Default: each recording's own.
            species: Limits it to these instead.
            also: Species to keep beside the likely ones.
            quick: Take one look at each of a backbone's windows, and not two.
            language: Add the column `common_name` in this language, such as "de".

        Returns:
            `file,start_s,end_s,low_hz,high_hz,label,probability,time`, and for songs `syllables`. Species that were
            found with confidence but ruled out by place or week are logged, and listed in `attrs["unexpected"]`.

        Example:
            >>> model.analyze("dawn.wav", songs=True)
        """
        from dunnock.model.joining import joining_for
        from dunnock.model.tables import Reading, detections_table

        model = self.with_looks(quick)
        reading = Reading(rate, channel, model.species_filter(lat, lon, week, species, also), language)
        table = detections_table(model, audio, reading, model.class_thresholds(threshold), keep_unknown, timezone)
        if not songs:
            return table
        merged = joining_for(self.recipe).join(table)
        merged.attrs = table.attrs
        return merged

    def identify(
        self,
        audio: AudioInput,
        *,
        rate: int | None = None,
        top: int | None = None,
        threshold: Threshold = None,
        channel: int | None = None,
        lat: float | None = None,
        lon: float | None = None,
        week: int | None = None,
        species: Species | None = None,
        also: Species | None = None,
        quick: bool | None = None,
        language: str | None = None,
    ) -> "pd.DataFrame":
        """Name the bird in each recording.

        Args:
            audio: Files, folders or arrays of samples, (n,) or (n, channels): one, or a list.
            rate: The sample rate of arrays.
            top: How many classes to list for each recording, best first. Default: the best, or from a ready-made
                model all that reach the threshold.
            threshold: The least probability for a name, as in `analyze`. Default: the model's for recordings.
            channel: Use only this channel, counted from 1.
            lat: With `lon`, limits a ready-made model to the species likely there. Default: each recording's own.
            lon: The longitude, in degrees east.
            week: Limits it to that week's species, as in `limited`. Default: each recording's own.
            species: Limits it to these instead.
            also: Species to keep beside the likely ones.
            quick: Take one look at each of a backbone's windows, and not two.
            language: Add the column `common_name` in this language, such as "de".

        Returns:
            `file,label,probability`. A recording's first row is its answer: `unknown`, with the best class's
            probability, if that is below the threshold. With `top` above 1 the candidates follow even then, and the
            column `below_threshold` marks every row that is not a name. `attrs["unexpected"]` is as in `analyze`.

        Example:
            >>> model.identify("garden.wav", top=3)
        """
        from dunnock.model.tables import Reading, identification_table

        if top is not None and top < 1:
            raise UsageError(f"expected top to be 1 or more, got {top}")
        model = self.with_looks(quick)
        reading = Reading(rate, channel, model.species_filter(lat, lon, week, species, also), language)
        thresholds = model.class_thresholds(threshold, default=model.recording_threshold)
        return identification_table(model, audio, reading, thresholds, top)

    def predict(
        self,
        audio: AudioInput,
        *,
        rate: int | None = None,
        channel: int | None = None,
        lat: float | None = None,
        lon: float | None = None,
        week: int | None = None,
        species: Species | None = None,
        also: Species | None = None,
        quick: bool | None = None,
    ) -> "pd.DataFrame":
        """Score every class in every window of 3 s, with no threshold.

        Args:
            audio: Files, folders or arrays of samples, (n,) or (n, channels): one, or a list.
            rate: The sample rate of arrays.
            channel: Use only this channel, counted from 1.
            lat: With `lon`, limits a ready-made model to the species likely there. Default: each recording's own.
            lon: The longitude, in degrees east.
            week: Limits it to that week's species, as in `limited`. Default: each recording's own.
            species: Limits it to these instead.
            also: Species to keep beside the likely ones.
            quick: Take one look at each of a backbone's windows, and not two.

        Returns:
            Float32 of shape (windows, classes), indexed by `file,start_s,end_s`. A score is the class's highest among
            the sounds that start in the window, and 0 if there is none. It is NaN where only some recordings' places
            rule the class out.

        Example:
            >>> scores = dunnock.load_model("birdnet").predict("dawn.wav", lat=52.2, lon=0.1)
            >>> scores.max().nlargest(5)
        """
        from dunnock.model.tables import Reading, scores_table

        model = self.with_looks(quick)
        return scores_table(model, audio, Reading(rate, channel, model.species_filter(lat, lon, week, species, also)))

    def embed(
        self, audio: AudioInput, *, rate: int | None = None, channel: int | None = None, quick: bool | None = None
    ) -> tuple["pd.DataFrame", Floats]:
        """Compute the embedding of each box or, with a BirdNET-based model, of each window that is not silent.

        Args:
            audio: Files, folders or arrays of samples, (n,) or (n, channels): one, or a list.
            rate: The sample rate of arrays.
            channel: Use only this channel, counted from 1.
            quick: Take one look at each of a backbone's windows, which gives that network's own embedding.

        Returns:
            A table of `file,start_s,end_s,low_hz,high_hz`, and float32 of shape (rows of the table, features). A
            window has no frequencies. A recipe that describes each frame gives the mean over the box.

        Example:
            >>> windows, embeddings = dunnock.load_model("birdnet").embed("dawn.wav")
        """
        from dunnock.model.tables import embeddings_table

        return embeddings_table(self.with_looks(quick), audio, rate, channel)

    def limited(
        self,
        lat: float | None = None,
        lon: float | None = None,
        week: int | None = None,
        species: Species | None = None,
        also: Species | None = None,
    ) -> Self:
        """Return a copy of a ready-made model that names only some of its species.

        Args:
            lat: With `lon`, keep those that the range model expects there. In degrees north.
            lon: In degrees east.
            week: And in this week, from 1 to 48 with four in each month. Default: in any.
            species: Keep these instead: any of their names, or a file with one on each line.
            also: Keep these as well.

        Example:
            >>> dunnock.load_model("birdnet").limited(lat=52.2, lon=0.1, week=18).possible_classes
        """
        if any(given is not None for given in (lat, lon, week, species, also)):
            raise UsageError(_ONLY_READY_MADE)
        return self

    def likely_species(
        self, lat: float, lon: float, week: int | None = None, *, language: str | None = None
    ) -> "pd.DataFrame":
        """List the species that a ready-made model names at a place, the commonest first.

        Args:
            lat: In degrees north.
            lon: In degrees east.
            week: From 1 to 48, with four in each month. Default: the whole year.
            language: That of the common names, such as "de".

        Returns:
            `label,scientific_name,common_name,occurrence`. The last is empty for a class that no place rules out.

        Example:
            >>> dunnock.load_model("birdnet").likely_species(52.2, 0.1, week=18)
        """
        raise UsageError(_ONLY_READY_MADE)

    def species_filter(
        self, lat: float | None, lon: float | None, week: int | None, species: Species | None, also: Species | None
    ) -> SpeciesFilter:
        """Check the arguments of `limited`, and return them as plain values, with species as this model's labels."""
        self.limited(lat, lon, week)
        lists = (None if names is None else self.limited(species=names).possible_classes for names in (species, also))
        lat, lon = (None if degrees is None else float(degrees) for degrees in (lat, lon))
        return SpeciesFilter(lat, lon, week and int(week), *lists)

    def with_looks(self, quick: bool | None) -> Self:
        """Return this model with one look at each window if `quick` is true, two if false, and unchanged if None."""
        if quick and not backbone_of(self.description):
            raise UsageError("--quick is for a model that stands on BirdNET; this one takes no second look")
        return self

    def state_licence(self) -> None:
        """Log one line if the results may not be used commercially."""
        if (backbone := backbone_of(self.description)) and not backbone.is_commercial:
            log.info("%s", backbone.licence)

    @property
    def keeps_species(self) -> bool:
        """Whether it has a backbone's species: it is ready-made, or was learned from the survey of such a model."""
        return False

    @property
    def listed_classes(self) -> tuple[str, ...]:
        """The classes that it was trained on, which come first in `classes`."""
        return self.classes

    @property
    def is_possible(self) -> Bools:
        """For each class, whether `limited` kept it."""
        return np.ones(len(self.classes), bool)

    @property
    def possible_classes(self) -> tuple[str, ...]:
        return tuple(self._labels[:-1][self.is_possible])

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the model file, whole or not at all.

        Args:
            path: By custom it ends in `.dunnock`.
            overwrite: Replace a file that is there.

        Example:
            >>> model.save("birds.dunnock")
        """
        check_writable(path, overwrite=overwrite)
        write_model(path, stored_fields(self))

    @property
    def song_reach_s(self) -> float:
        """How far from a syllable other sounds can affect its name."""
        return self.songs.reach_s if self.songs else 0.0

    @property
    def margin_s(self) -> float:
        return max(self.detector.margin_s, self.description.margin_s) + self.song_reach_s

    @property
    def step_s(self) -> float:
        """The shortest chunk that gives the same rows as a whole one."""
        if isinstance(self.songs, SongNaming) and self.songs.context_s:
            return math.lcm(self.songs.context_s, math.ceil(self.detector.step_s))
        return self.detector.step_s

    @cached_property
    def hearing(self) -> str:
        """A digest of the stages that `hear` uses. Models with the same digest can score each other's descriptions."""
        return stages_digest([self.detector, self.description, self.song_reach_s])

    @property
    def steps(self) -> Floats | None:
        """If the description is rounded, each column's step: its values are exactly an int8 times this, in float32."""
        return rounding_steps(self.description)

    def hear(self, clip: Clip) -> DescribedChunk:
        """Detect and describe the sounds in a chunk. No later step needs the audio."""
        around = clip.widened(self.song_reach_s)
        boxes = own_boxes(self.detector, around)
        return DescribedChunk(boxes, self.description.describe(around, boxes), clip.owns(boxes[:, 0]))

    def embed_chunk(self, clip: Clip) -> tuple[Boxes, Floats]:
        return self.embeddings(self.hear(clip))

    def embeddings(self, chunk: DescribedChunk) -> tuple[Boxes, Floats]:
        """Return the boxes and embeddings of one described chunk, as `embed` lists them."""
        boxes, described, own = chunk
        kept = own & np.isin(np.arange(len(boxes)), described.owner)
        return boxes[kept], average_rows(described.values, described.owner, len(boxes))[kept].astype(np.float32)

    def score_chunk(self, clip: Clip) -> Scored:
        """Detect, describe and score the boxes that start in the chunk's core."""
        boxes, described, own = self.hear(clip)
        return self.score(boxes, described).take(own)

    def score(self, boxes: Boxes, described: Described) -> Scored:
        """Score the described boxes of one recording, which must be in order of start."""
        scores = average_rows(self.scorer.scores(described.values), described.owner, len(boxes)).astype(np.float64)
        prominence = np.ones(len(boxes)) if described.prominence is None else described.prominence
        is_scored = ~np.isnan(scores).any(axis=1)
        in_song: Floats = scores[is_scored]
        odds: Floats | float = 1.0
        if self.songs:
            values = average_rows(described.values, described.owner, len(boxes))
            in_song, odds = self.songs.pooled(boxes[is_scored], values[is_scored], in_song, prominence[is_scored])
        probabilities = np.zeros((len(boxes), len(self.classes)))
        probabilities[is_scored] = self.calibration.probabilities(in_song, len(self.classes), odds) + _LEAST_PROBABILITY
        return Scored(boxes, scores, prominence, probabilities)

    def evidence(self, clip: Clip) -> Scored:
        """Score a chunk, and return what `recording_probabilities` needs of it."""
        return self.score_chunk(clip)

    def recording_probabilities(self, parts: Sequence[Scored]) -> Floats:
        """Pool a recording's chunks into probabilities of shape (classes,), all 0 if nothing could be scored."""
        if not any(part.probabilities.any() for part in parts):
            return np.zeros(len(self.listed_classes))
        whole = Scored(*map(np.concatenate, zip(*parts, strict=True)))
        pooled = pool(whole.scores, whole.prominence, self.pooling)
        probabilities = self.recording_calibration.probabilities(pooled[None], len(self.listed_classes))[0]
        return np.asarray(probabilities + _LEAST_PROBABILITY)

    def predict_chunk(self, clip: Clip) -> Predictions:
        """Detect, describe and classify the sounds in one chunk, whether of a file or a stream."""
        return self.guess_heard(self.hear(clip))

    def guess_heard(self, chunk: DescribedChunk) -> Predictions:
        scored = self.score(chunk.boxes, chunk.described).take(chunk.own)
        if isinstance(self.calibration, OneVsRestCalibration):
            further = further_names(scored.probabilities, stretches=scored.boxes[:, 0] // self.step_s)
            return Predictions.of_several(scored.boxes, scored.probabilities, further)
        return Predictions.of(scored.boxes, scored.probabilities)

    def prediction_table(
        self,
        parts: Sequence[Predictions],
        thresholds: Floats,
        *,
        keep_unknown: bool = False,
        keep_unexpected: bool = False,
    ) -> "pd.DataFrame":
        """Tabulate BOX_COLUMNS, `label` and `probability`, using the thresholds from `class_thresholds`.

        With `keep_unexpected`, the classes that were ruled out have rows too, which the column `unexpected` marks.
        """
        predictions = Predictions.join(parts)
        boxes, best, probability = predictions
        named, unexpected = predictions.named(thresholds), (best >= 0) & ~self.is_possible[best]
        keep = np.where(unexpected, named & keep_unexpected, predictions.listed(thresholds, keep_unknown))
        class_or_unknown = np.where(named, best, len(self.classes))[keep]
        labels = self._labels[class_or_unknown].astype(str)
        table = box_table([boxes[keep]]).assign(label=labels, probability=probability[keep])
        return table.assign(unexpected=unexpected[keep]) if keep_unexpected else table

    def class_thresholds(self, threshold: Threshold, *, default: float | None = None) -> Floats:
        usual = self.default_thresholds(self.threshold if default is None else default)
        by_class = dict(zip(self.classes, usual, strict=True))
        if isinstance(threshold, Mapping):
            if foreign := sorted(set(threshold) - set(by_class)):
                raise UsageError(f"the model has no class {foreign[0]!r} to set a threshold for")
            by_class.update(threshold)
        elif threshold is not None:
            by_class = dict.fromkeys(self.classes, threshold)
        if wrong := [value for value in by_class.values() if not 0 <= value <= 1]:
            raise UsageError(f"expected a threshold from 0 to 1, got {wrong[0]}")
        return np.array(list(by_class.values()), np.float64)

    def default_thresholds(self, threshold: float) -> Floats:
        return np.full(len(self.classes), threshold)

    def fits_together(self) -> bool:
        return True

    @cached_property
    def _labels(self) -> NDArray[np.object_]:
        return np.array([*self.classes, UNKNOWN], object)

    def check_rate(self, rate: int) -> tuple[Status, str]:
        """Check that recordings at this rate hold the model's band. Return a status and a message."""
        top_hz = rate / 2
        holds = f"a sample rate of {rate} Hz holds sound only up to {top_hz:g} Hz"
        lost = self._labels[:-1][self.class_bands_hz.mean(axis=1) > top_hz]
        if len(lost) == len(self.classes):
            return "failed", f"{holds}, too low for every class of this model"
        if len(lost):
            return "partial", f"{holds}, too low to hear {', '.join(lost)}"
        highest_hz = np.where(self.class_bands_hz[:, 1] > 0, self.class_bands_hz[:, 1], _SONG_TOP_HZ).max()
        if top_hz < min(highest_hz, MOST_OF_BAND * self.description.band_hz[1]):
            return "ok", f"{holds}, and the model listens up to {self.description.band_hz[1]:g} Hz; names are less sure"
        return "ok", ""
