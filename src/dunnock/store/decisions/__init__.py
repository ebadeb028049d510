"""What reviewers decided, in FOLDER/decisions.sqlite.

A decision names the detection that it was made on, and the decisions that it replaces. Those that none replaces
stand. So the history is a set, copies of it merge in any order, and verdicts that were given unaware of each other
both stay.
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
