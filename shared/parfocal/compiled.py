"""The one way hot loops are compiled."""

import logging
from collections.abc import Callable
from typing import TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., object])


class _FirstCompilation(event.Listener):
    """Explains the one long pause. Loading from the cache raises no such event."""

    announced = False

    def on_start(self, compilation: event.Event) -> None:
        ours = compilation.data["dispatcher"].py_func.__module__.startswith("parfocal")
        if ours and not self.announced:
            self.announced = True
            logging.getLogger(__name__).warning("compiling for this computer; this happens once")

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompilation())


def kernel(function: Function) -> Function:
    """Compile once for an installation, and run without the GIL so that heartbeats go on.

    numba's cache misses edits in other files, so keep a kernel beside the kernels it calls.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
