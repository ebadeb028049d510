"""The decorator that compiles loops with Numba."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_compile = partial(numba.njit, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"})


def jit(function: Function) -> Function:
    """Compile on first call and cache on disk. Sums may be reordered, but NaN and infinity keep their meaning."""
    try:
        return cast(Function, _compile(cache=True)(function))
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written, so each process compiles.
        return cast(Function, _compile()(function))
