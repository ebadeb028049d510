"""Learning a better model from a review, and choosing what to review next."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, float], None]
"""A callback that is given the step that begins, and the share of the work that is done."""
