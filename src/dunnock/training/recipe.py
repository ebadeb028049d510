"""What training needs to know besides the data."""

from collections.abc import Callable
from dataclasses import dataclass

from dunnock.arrays import Floats
from dunnock.classify.estimator import ScoringClassifier
from dunnock.describe.base import Description
from dunnock.detect.base import Detector
from dunnock.model.pooling import Pooling
from dunnock.training.noise import Noise


@dataclass(frozen=True)
class Recipe:
    name: str
    detector: Detector
    description: Description
    classifier: ScoringClassifier
    pooling: Pooling = "mean"
    """How a recording is named from its syllables."""
    syllables_per_class: int = 400
    """At most this many are trained on, spread over the class's recordings; noisy copies come on top."""
    noisy_copies: tuple[Noise, ...] = ()
    """Training conditions that the recipe adds by itself."""
    strangers: float = 0.1
    """How common sounds of no known class are expected to be, beside known ones."""
    strangers_named: float = 1.0
    """The threshold for recordings rises from one half until at most this share of simulated strangers gets a name."""
    threshold: float = 0.5
    """The default for syllables."""
    bystander_likeness: float = 0.0
    """Faint sounds under a long label are negatives if they are less like its prominent ones than this cosine."""
    doubt: float = 0.0
    """How far to distrust the sounds under a long label that are unlike the class in other recordings.

    It needs one row per box, as `bystander_likeness` does, and a classifier
    whose `held_out_scores` works before `fit`.
    """
    invent_negatives: Callable[[Description], Floats] | None = None
    """Described sounds for the reject class, besides the user's own."""
    notice: str = ""
    """Said at the start of training, and kept in the model."""
