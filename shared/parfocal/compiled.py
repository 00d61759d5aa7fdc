"""The one way hot loops are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile once for an installation, and run without the GIL so that heartbeats go on.

    numba's cache misses edits in other files, so keep a kernel beside the kernels it calls.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
