"""What training needs to know besides the data."""

from dataclasses import dataclass, field

from dunnock.classify.estimator import ScoringClassifier
from dunnock.describe.base import Description
from dunnock.detect.base import Detector
from dunnock.model.pooling import Pooling
from dunnock.model.songs import SongNaming
from dunnock.training.calibrating import CalibrationPolicy
from dunnock.training.noise import Noise
from dunnock.training.rows import InTurns, RowChooser


@dataclass(frozen=True)
class Recipe:
    """The stages of training, and how the model that they make names songs and recordings."""

    name: str
    detector: Detector
    description: Description
    classifier: ScoringClassifier
    noisy_copies: tuple[Noise, ...] = ()
    """Training conditions that the recipe adds by itself."""
    distant_copies: int = 0
    """How many excerpts of each class are heard again as if from far off."""
    rows: RowChooser = field(default_factory=InTurns)
    calibration: CalibrationPolicy = field(default_factory=CalibrationPolicy)
    songs: SongNaming | None = None
    """Names the syllables of a song together; without it, each is named alone."""
    pooling: Pooling = "mean"
    """How a recording is named from its syllables."""
    notice: str = ""
    """Said at the start of training, and kept in the model."""
