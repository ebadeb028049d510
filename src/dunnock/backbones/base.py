"""The interfaces of a backbone and of a range model."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol, runtime_checkable

from dunnock.arrays import Floats, Ints


class RangeModel(Protocol):
    """A model of where and when each of a backbone's species is reported."""

    least_occurrence: float
    """A species with a lower occurrence is ruled out."""

    def occurrence(self, lat: float, lon: float, week: int | None) -> Floats:
        """Give a value from 0 to 1 for each label, in that week or the whole year; NaN for a label that it lacks."""


class Backbone(Protocol):
    """A network that turns a window of sound into a vector: its embedding, then whatever else the class scores need.

    The plain attributes need no files, so that a model can be opened on a machine that lacks the weights.
    """

    licence: str
    """One sentence, which names the network."""
    is_commercial: bool
    rate: int
    window_s: int
    """It must divide 60, the length of a chunk."""
    band_hz: tuple[float, float]
    embedding_size: int
    embedding_step: float
    """An embedding of length 1 is stored as int8 multiples of this."""
    memory_bytes: int
    """What a process needs to run it."""
    threshold: float
    """The default threshold with one look at each window."""
    second_look_threshold: float
    takes_second_look: bool
    """Whether the second look is the default. It is only where it was measured to help."""

    @property
    def labels(self) -> tuple[str, ...]:
        """Give a label for each class, as `Scientific name_Common name`."""

    @property
    def steps(self) -> Floats:
        """Give the rounding step with which each value of a vector is stored."""

    @property
    def range_model(self) -> RangeModel: ...

    def fetch(self) -> None:
        """Download whatever is missing, the range model included."""

    def common_names(self) -> Mapping[str, Mapping[str, str]]:
        """Give each language's names by scientific name, from the files that are on this machine already."""

    def run(self, window: Floats) -> Floats:
        """Give the vector of `window_s` of sound at `rate`. Several threads may call this at once."""

    def logits(self, vectors: Floats, classes: Ints) -> Floats:
        """Give shape (vectors, classes). The mean of two vectors must give the mean of their logits."""


class Spectrogram(NamedTuple):
    """`levels` of shape (channels, frames, bands), with the centres of each channel's frames and bands."""

    levels: Floats
    times_s: Floats
    hz: Floats


@runtime_checkable
class SpectrogramBackbone(Protocol):
    """What a backbone may offer as well, to make the runs for single voices cheaper."""

    def spectrogram(self, window: Floats) -> Spectrogram:
        """Compute what the network sees of a window."""

    def run_roughly(self, levels: Floats) -> Floats:
        """Give the vector of a spectrogram. Its logits may be off by some tenths."""
