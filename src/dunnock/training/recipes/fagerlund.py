"""Fagerlund (2007). A name is the classifier, `svm` or `nn`, and then the representation."""

from dunnock.classify.dag_svm import DagSvm
from dunnock.classify.neighbour import MahalanobisNeighbour
from dunnock.describe.fagerlund import FagerlundDescription
from dunnock.detect.energy import EnergyDetector
from dunnock.training.recipes.base import Recipe


def recipe(name: str) -> Recipe:
    kind, _, representation = name.partition("-")
    classifier = DagSvm() if kind == "svm" else MahalanobisNeighbour()
    return Recipe(name, EnergyDetector(), FagerlundDescription(representation), classifier, pooling="vote")
