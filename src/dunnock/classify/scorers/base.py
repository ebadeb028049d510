"""What a fitted classifier leaves in the model."""

from typing import Protocol

from dunnock.arrays import Floats


class Scorer(Protocol):
    """A frozen dataclass of plain arrays. Its module does not import scikit-learn, which is slow to load."""

    def scores(self, values: Floats) -> Floats:
        """Shape (rows, classes), finite. The largest in a row is the decision; its size says how sure that is."""
