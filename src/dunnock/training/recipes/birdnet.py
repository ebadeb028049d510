"""The `species` recipe on BirdNET's embeddings."""

from dataclasses import replace

from dunnock.describe.birdnet import BirdnetDescription
from dunnock.training.recipes import species
from dunnock.training.recipes.base import Recipe

NOTICE = (
    "BirdNET's weights are licensed CC BY-NC-SA 4.0. A model trained on its embeddings is for non-commercial "
    "use only, and needs those weights wherever it runs."
)


def recipe(name: str) -> Recipe:
    return replace(species.recipe(name), description=BirdnetDescription(), distant_copies=8, notice=NOTICE)
