"""What reviewers decided, in FOLDER/decisions.sqlite.

A decision names its detection, and the earlier decisions that it replaces. It is "standing" until another replaces it.
So copies of a review merge in any order, and if two reviewers decide without seeing each other's verdict, both stay.
"""

from dunnock.store.decisions.history import (
    DECISION_COLUMNS,
    PENDING,
    SEEN_COLUMNS,
    add_decisions,
    carry_decisions,
    read_decisions,
    undo_decisions,
)
from dunnock.store.decisions.matching import match_decisions

__all__ = [
    "DECISION_COLUMNS",
    "PENDING",
    "SEEN_COLUMNS",
    "add_decisions",
    "carry_decisions",
    "match_decisions",
    "read_decisions",
    "undo_decisions",
]
