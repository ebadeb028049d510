"""Typing every syllable of one bird."""

from dunnock.classify.kernel import KernelMachine
from dunnock.describe.syllable import SyllableDescription
from dunnock.detect.fitted.detector import FittedDetector
from dunnock.model.singer import SingerCheck
from dunnock.training.extraction.noise import WHITE, Noise
from dunnock.training.recipes.base import Recipe


def recipe(name: str) -> Recipe:
    return Recipe(
        name,
        FittedDetector(),
        SyllableDescription(clarity_weight=0.15),
        KernelMachine(width=0.5),
        noisy_copies=(Noise(WHITE, 0.0), Noise(WHITE, -10.0)),
        songs=SingerCheck(),
    )
