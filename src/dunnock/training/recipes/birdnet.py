"""BirdNET's own scores, with one classifier on its embeddings and another on Dunnock's encoder."""

from dataclasses import replace

from sklearn.base import clone

from dunnock.describe.birdnet.description import BirdnetDescription
from dunnock.describe.birdnet.files import LICENCES
from dunnock.describe.birdnet.networks import EMBEDDING_SIZES
from dunnock.model.stages import READY_MADE
from dunnock.training.recipes import species
from dunnock.training.recipes.base import Recipe


def recipe(name: str) -> Recipe:
    like, description = species.recipe(name), BirdnetDescription(READY_MADE[name])
    columns = (EMBEDDING_SIZES[description.version], description.encoder.size)
    return replace(
        like,
        description=description,
        classifier=clone(like.classifier).set_params(columns=columns, shares=(0.65, 0.35)),
        distant_copies=8,
        songs=None,
        notice=f"{LICENCES[description.version]} This model stands on it, and needs its weights wherever it runs.",
    )
