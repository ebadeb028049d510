"""Arguments that may be one thing or several."""

import os
import sys
from collections.abc import Iterable
from typing import Any


def as_list(given: object) -> list[Any]:
    """Wrap one path, DataFrame or array of samples in a list, and turn any other iterable into a list.

    This uses up a generator, so call it once and pass the list on. An array or Series of paths counts as several.
    """
    return list(given) if isinstance(given, Iterable) and not _is_one(given) else [given]


def _is_one(given: object) -> bool:
    # Looked up, not imported: a survey finds its files before pandas is loaded.
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if numpy is not None and isinstance(given, numpy.ndarray):
        return given.dtype.kind not in "OUT"
    return isinstance(given, str | bytes | os.PathLike) or (pandas is not None and isinstance(given, pandas.DataFrame))
