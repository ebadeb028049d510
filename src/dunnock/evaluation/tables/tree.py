"""The classes as a tree of how alike they sound to a recipe."""

from typing import Any

import numpy as np
import pandas as pd

from dunnock.classify.likeness import likeness_tree
from dunnock.labels.events import is_target
from dunnock.training.syllables import CLEAN, Syllables


def tree_rows(syllables: Syllables) -> list[dict[str, Any]]:
    """Give a row for each class and then for each branching, the root last; no rows for fewer than three classes."""
    own = syllables.subset(is_target(syllables.table["label"]) & (syllables.table["copy"] == CLEAN))
    targets, labels = pd.factorize(own.table["label"].iloc[own.owner], sort=True)
    if len(labels) < 3:
        return []
    branches, distances = likeness_tree(own.values, targets)
    parents = {int(node): len(labels) + number for (number, _), node in np.ndenumerate(branches)}
    nodes = [*((label, 0.0) for label in labels), *(("", distance) for distance in distances)]
    return [
        {"node": node, "parent": parents.get(node), "label": label, "distance": distance}
        for node, (label, distance) in enumerate(nodes)
    ]
