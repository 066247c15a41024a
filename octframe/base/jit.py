"""Hot loops compiled by numba, which is imported only when one of them first runs."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

# Lets sums vectorise, and keeps NaN and infinity meaningful.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


class _Compiled:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        update_wrapper(self, function)

    @cached_property
    def _dispatcher(self) -> Any:
        import numba

        options = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
        try:
            return numba.njit(self._function, cache=True, **options)
        except RuntimeError:  # neither the package's folder nor the user's cache can be written
            return numba.njit(self._function, **options)

    @property
    def _numba_type_(self) -> Any:
        """Lets one compiled function call another."""
        return self._dispatcher._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self._dispatcher(*arguments)


def compiled(function: F) -> F:
    """Compile `function` on first use, cached on disk. It releases the GIL and checks no index.

    Example:
        ```python
        @compiled
        def running_sum(values):
            for index in range(1, len(values)):
                values[index] += values[index - 1]
        ```
    """
    return cast(F, _Compiled(function))
