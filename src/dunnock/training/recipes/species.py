"""Species on passive recorders, from a few close recordings of each."""

from dunnock.classify.kernel import KernelMachine
from dunnock.describe.encoder import EncoderDescription
from dunnock.detect.floor import FloorDetector
from dunnock.model.songs import SongNaming
from dunnock.training.calibrating import CalibrationPolicy
from dunnock.training.recipes.base import Recipe
from dunnock.training.rows import ByProminence


def recipe(name: str) -> Recipe:
    return Recipe(
        name,
        FloorDetector(),
        EncoderDescription(with_outline=True, step=1 / 128),
        KernelMachine(
            width=0.5, ridge=0.5, balance=0.0, centres=3000, max_dimensions=384, mean_centres=True, integers=True
        ),
        distant_copies=32,
        rows=ByProminence(per_class=400, reviewed_factor=3.0),
        calibration=CalibrationPolicy(invented_sounds=100, invented_recordings=20, even_odds_z=11.2, threshold=0.6),
        songs=SongNaming(),
        pooling="rms-over-lowest",
    )
