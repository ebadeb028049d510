"""Fagerlund (2007), as published and improved. An improved name is the classifier and then the representation."""

from dataclasses import replace

from dunnock.classify.dag_svm import DagSvm
from dunnock.classify.neighbour import MahalanobisNeighbour
from dunnock.describe.fagerlund import FagerlundDescription
from dunnock.detect.energy import EnergyDetector
from dunnock.training.recipes.base import Recipe, as_published

_TOP_HZ = 44_100 / 2


def recipe(name: str) -> Recipe:
    if name == "fagerlund-2007":
        detector = EnergyDetector(
            low_hz=0.0, high_hz=_TOP_HZ, context_s=None, min_rise_db=0.0, min_s=0.0, max_s=None, from_minimum=True
        )
        description = FagerlundDescription(low_hz=0.0, high_hz=_TOP_HZ, usable_share=0.5)
        return replace(as_published(name, detector, description, DagSvm(folds=None, search_rows=None)), pooling="vote")
    kind, _, representation = name.partition("-")
    classifier = DagSvm() if kind == "svm" else MahalanobisNeighbour()
    return Recipe(name, EnergyDetector(), FagerlundDescription(representation), classifier, pooling="vote")
