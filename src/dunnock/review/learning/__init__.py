"""From a review to a better model, and what to review next."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, float], None]
"""Is told the step that begins, and the share of the work that is done."""
