"""Recipes: each names one detector, one description and one classifier."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sklearn.base import clone

from dunnock.errors import UsageError
from dunnock.training.recipe import Recipe

DEFAULT_RECIPE = "species"


def _species() -> Recipe:
    from dunnock.classify.kernel import KernelMachine
    from dunnock.describe.encoder import EncoderDescription
    from dunnock.detect.floor import FloorDetector
    from dunnock.training.invented import shipped_negatives

    return Recipe(
        "species",
        FloorDetector(),
        EncoderDescription(),
        KernelMachine(width=0.85, ridge=0.8, balance=0.0, lift=0.5, centres=1500),
        pooling="rms",
        strangers=0.02,
        strangers_named=0.09,
        threshold=0.88,
        bystander_likeness=0.63,
        doubt=3.0,
        invent_negatives=shipped_negatives,
    )


def _birdnet() -> Recipe:
    from dunnock.describe.birdnet import BirdnetDescription
    from dunnock.training.invented import fresh_negatives

    notice = (
        "BirdNET's weights are licensed CC BY-NC-SA 4.0. A model trained on its embeddings is for non-commercial "
        "use only, and needs those weights wherever it runs."
    )
    return replace(
        _species(), name="birdnet", description=BirdnetDescription(), invent_negatives=fresh_negatives, notice=notice
    )


def _fagerlund(name: str, representation: str) -> Recipe:
    from dunnock.classify.dag_svm import DagSvm
    from dunnock.describe.fagerlund import FagerlundDescription
    from dunnock.detect.energy import EnergyDetector

    return Recipe(name, EnergyDetector(), FagerlundDescription(representation), DagSvm(), pooling="vote")


def _nearest_neighbour() -> Recipe:
    from dunnock.classify.neighbour import MahalanobisNeighbour

    return replace(_fagerlund("nn-mfcc", "mfcc"), classifier=MahalanobisNeighbour())


def _jancovic(name: str) -> Recipe:
    from dunnock.classify.gmm import GmmClassifier
    from dunnock.describe.frame_mfcc import FrameMfccDescription
    from dunnock.describe.tonal import TonalDescription
    from dunnock.detect.tonal import TonalDetector

    return Recipe(
        name, TonalDetector(), TonalDescription() if name == "gmm-tonal" else FrameMfccDescription(), GmmClassifier()
    )


def _syllables() -> Recipe:
    from dunnock.training.syllables_recipe import syllables_recipe

    return syllables_recipe()


RECIPES: dict[str, Callable[[], Recipe]] = {
    "species": _species,
    "syllables": _syllables,
    "birdnet": _birdnet,
    **{
        f"svm-{representation}": partial(_fagerlund, f"svm-{representation}", representation)
        for representation in ("descriptive", "mfcc", "mfcc-delta", "mfcc-delta2", "mixture")
    },
    "nn-mfcc": _nearest_neighbour,
    "gmm-tonal": partial(_jancovic, "gmm-tonal"),
    "gmm-mfcc": partial(_jancovic, "gmm-mfcc"),
}


def get_recipe(recipe: str | Recipe, **settings: object) -> Recipe:
    """A recipe by name, with some of its classifier's settings changed, such as `n_components`."""
    if isinstance(recipe, str):
        if recipe not in RECIPES:
            raise UsageError(f"expected a recipe among {', '.join(RECIPES)}, got {recipe!r}")
        recipe = RECIPES[recipe]()
    known = recipe.classifier.get_params()
    if foreign := sorted(set(settings) - set(known)):
        raise UsageError(f"the {recipe.name} recipe has no setting {foreign[0]}; it has {', '.join(known)}")
    return replace(recipe, classifier=clone(recipe.classifier).set_params(**settings))
