"""The one way that loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import nrt

Function = TypeVar("Function", bound=Callable[..., Any])

_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


class _QuickCache(FunctionCache):
    """Numba's disk cache, less its habit of first importing the whole compiler, which loads itself on a miss.

    A loop that calls NumPy's reductions or searches still imports them, and SciPy with them, which takes 0.1 s.
    Those of the default recipe do without.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        nrt.rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


def jit(function: Function) -> Function:
    """Compile on first call and cache on disk. Sums may be reordered, but NaN and infinity keep their meaning."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy", fastmath=_FAST_MATH)(function)
    compiled._cache = _QuickCache(function)  # type: ignore[no-untyped-call]
    return cast(Function, compiled)
