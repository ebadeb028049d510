"""Jančovič and Köküer (2011): as published; and improved, with their tonal features or the MFCCs beside them."""

from dunnock.classify.gmm import GmmClassifier
from dunnock.describe.frame_mfcc import FrameMfccDescription
from dunnock.describe.tonal import TonalDescription
from dunnock.detect.tonal import TonalDetector
from dunnock.training.recipes.base import Recipe, as_published


def recipe(name: str) -> Recipe:
    if name == "jancovic-2011":
        return as_published(
            name,
            TonalDetector(threshold=0.24, leniency=1.0, codec_hz=None, interpolate=False),
            TonalDescription(own_band=False),
            GmmClassifier(32, outlier_share=0.0, fewest_rows=1, most_rows=None),
        )
    description = TonalDescription() if name == "gmm-tonal" else FrameMfccDescription()
    return Recipe(name, TonalDetector(), description, GmmClassifier())
