"""The recipe for typing every syllable of one bird."""

from dunnock.classify.kernel import KernelMachine
from dunnock.describe.syllable import SyllableFeatures
from dunnock.detect.fitted import FittedSegmenter
from dunnock.recognise.noise import WHITE, Noise
from dunnock.recognise.recipe import Recipe


def syllables_recipe() -> Recipe:
    return Recipe(
        "syllables",
        FittedSegmenter(),
        SyllableFeatures(clarity_weight=0.15),
        KernelMachine(),
        noisy_copies=(Noise(WHITE, 0.0), Noise(WHITE, -10.0)),
    )
