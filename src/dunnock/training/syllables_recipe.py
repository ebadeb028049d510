"""The recipe for typing every syllable of one bird."""

from dunnock.classify.kernel import KernelMachine
from dunnock.describe.syllable import SyllableDescription
from dunnock.detect.fitted.detector import FittedDetector
from dunnock.training.noise import WHITE, Noise
from dunnock.training.recipe import Recipe


def syllables_recipe() -> Recipe:
    return Recipe(
        "syllables",
        FittedDetector(),
        SyllableDescription(clarity_weight=0.15),
        KernelMachine(),
        noisy_copies=(Noise(WHITE, 0.0), Noise(WHITE, -10.0)),
    )
