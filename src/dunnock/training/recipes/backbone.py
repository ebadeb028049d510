"""A backbone's own scores, with one classifier on its embeddings and another on Dunnock's encoder."""

from dunnock.backbones import get_backbone
from dunnock.classify.kernel import KernelMachine
from dunnock.describe.backbone.description import BackboneDescription
from dunnock.detect.floor import FloorDetector
from dunnock.training.calibrating import CalibrationPolicy
from dunnock.training.recipes.base import Recipe
from dunnock.training.rows import ByProminence


def recipe(name: str) -> Recipe:
    backbone = get_backbone(name)
    description = BackboneDescription(name, second_look=backbone.takes_second_look)
    columns = (backbone.embedding_size, description.encoder.size)
    return Recipe(
        name,
        FloorDetector(),
        description,
        KernelMachine(width=0.5, ridge=1.5, balance=0.0, centres=1500, columns=columns, shares=(0.65, 0.35)),
        distant_copies=8,
        rows=ByProminence(),
        calibration=CalibrationPolicy(invented_sounds=100, invented_recordings=20, threshold=0.6),
        pooling="rms-over-lowest",
        notice=f"{backbone.licence} This model stands on it, and needs its weights wherever it runs.",
    )
