"""What training needs to know besides the data."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from dunnock.classify.estimator import ScoringClassifier
from dunnock.describe.backbone.description import BackboneDescription
from dunnock.describe.base import Description
from dunnock.detect.base import NO_SETTING, Detector, check_ranges
from dunnock.errors import UsageError
from dunnock.labels.events import SONG_S
from dunnock.model.model import MOST_MARGIN_S
from dunnock.model.pooling import Pooling
from dunnock.model.singer import SingerCheck
from dunnock.model.songs import SongNaming
from dunnock.training.calibrating import CalibrationPolicy
from dunnock.training.extraction.noise import Noise
from dunnock.training.rows import InTurns, RowChooser

STAGES = ("detector", "description", "rows", "classifier", "calibration", "songs")
_MOST = 10**9


@dataclass(frozen=True)
class Recipe:
    """The stages of training, and how the model that they make names songs and recordings."""

    name: str = field(metadata=NO_SETTING)
    detector: Detector = field(metadata=NO_SETTING)
    description: Description = field(metadata=NO_SETTING)
    classifier: ScoringClassifier = field(metadata=NO_SETTING)
    noisy_copies: tuple[Noise, ...] = ()
    """Training conditions that the recipe adds by itself."""
    distant_copies: int = 0
    """How many excerpts of each class are described again as if from far off."""
    rows: RowChooser = field(default_factory=InTurns, metadata=NO_SETTING)
    calibration: CalibrationPolicy = field(default_factory=CalibrationPolicy, metadata=NO_SETTING)
    songs: SongNaming | SingerCheck | None = field(default=None, metadata=NO_SETTING)
    """Names the syllables of a song together; without it, each is named alone."""
    pooling: Pooling = "mean"
    """How a recording is named from its syllables."""
    detected_boxes: bool = True
    """Beside a syllable that the user boxed, also train on the detector's box for it."""
    recut_over_s: float | None = SONG_S
    """A longer label stands for the syllables that the detector finds in it. With None, every label is a syllable."""
    clean_beside_noisy: bool = True
    """When the user asks for training in noise, keep the clean syllables too."""
    keeps_species: bool = False
    """On a backbone: the model also names every species of the backbone's that it was given no example of."""
    notice: str = field(default="", metadata=NO_SETTING)
    """Said at the start of training, and kept in the model."""
    changed: Mapping[str, str] = field(default_factory=dict, compare=False, metadata=NO_SETTING)
    """The settings that made it from the recipe of its name."""

    def __post_init__(self) -> None:
        check_ranges(self, distant_copies=(0, _MOST), recut_over_s=(0, _MOST))
        if self.keeps_species and not isinstance(self.description, BackboneDescription):
            raise UsageError("keeps_species needs a backbone's description, as in the birdnet recipe")
        most_reach_s = MOST_MARGIN_S - max(self.detector.margin_s, self.description.margin_s)
        if self.songs and self.songs.reach_s > most_reach_s:
            raise UsageError(f"expected songs.reach_s to be at most {most_reach_s:g}, got {self.songs.reach_s:g}")


def as_published(name: str, detector: Detector, description: Description, classifier: ScoringClassifier) -> Recipe:
    """Build a recipe that trains on all of the user's syllables and no others, and always answers, as the papers do."""
    return Recipe(
        name,
        detector,
        description,
        classifier,
        rows=InTurns(per_class=_MOST),
        calibration=CalibrationPolicy(threshold=0.0, recording_threshold=0.0),
        detected_boxes=False,
        recut_over_s=None,
        clean_beside_noisy=False,
    )
