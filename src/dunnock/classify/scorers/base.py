"""The interface of a fitted classifier in a model."""

from typing import Protocol

from dunnock.arrays import Floats


class Scorer(Protocol):
    """A frozen dataclass of plain arrays. Its module does not import scikit-learn, which is slow to load."""

    def scores(self, values: Floats) -> Floats:
        """Return finite scores, shape (rows, classes). A row's largest is its class, and is higher when surer."""
