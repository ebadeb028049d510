"""Jančovič and Köküer (2011): their tonal features, and the MFCCs that they compare them with."""

from dunnock.classify.gmm import GmmClassifier
from dunnock.describe.frame_mfcc import FrameMfccDescription
from dunnock.describe.tonal import TonalDescription
from dunnock.detect.tonal import TonalDetector
from dunnock.training.recipes.base import Recipe


def recipe(name: str) -> Recipe:
    description = TonalDescription() if name == "gmm-tonal" else FrameMfccDescription()
    return Recipe(name, TonalDetector(), description, GmmClassifier())
