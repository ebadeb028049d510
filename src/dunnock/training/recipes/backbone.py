"""A backbone's own scores, with one classifier on its embeddings and another on Dunnock's encoder."""

from dataclasses import replace

from sklearn.base import clone

from dunnock.backbones import get_backbone
from dunnock.describe.backbone.description import BackboneDescription
from dunnock.training.recipes import species
from dunnock.training.recipes.base import Recipe


def recipe(name: str) -> Recipe:
    like, backbone = species.recipe(name), get_backbone(name)
    description = BackboneDescription(name, second_look=backbone.takes_second_look)
    columns = (backbone.embedding_size, description.encoder.size)
    return replace(
        like,
        description=description,
        classifier=clone(like.classifier).set_params(columns=columns, shares=(0.65, 0.35)),
        distant_copies=8,
        songs=None,
        notice=f"{backbone.licence} This model stands on it, and needs its weights wherever it runs.",
    )
