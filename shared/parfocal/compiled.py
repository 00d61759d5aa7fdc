"""The one way hot loops are compiled, and where numba caches them.

A kernel declares its one signature, so `parfocal compile` can make all the machine code that will
ever run.
"""

import importlib
import logging
import os
import pickle
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial, update_wrapper
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from filelock import FileLock

PACKAGE = Path(__file__).parent
INSTALLED_CACHE = PACKAGE / "__pycache__" / "kernels"
# Without the GIL, heartbeats go on.
_jit: Any = partial(numba.njit, nogil=True, error_model="numpy")
_config: Any = numba.config
_loading = threading.Lock()


def kernel[Function: Callable[..., object]](*argument_types: str) -> Callable[[Function], Function]:
    """Declare a loop that Python calls, with types such as `int64` and `float32[:, :]`.

    Arrays of any layout are converted to the declared type, and cannot be written to.
    Only edits to the kernel's own file are noticed, so keep its subroutines and constants there.
    """
    return lambda function: cast(Any, Kernel(function, argument_types))


def subroutine[Function: Callable[..., object]](function: Function) -> Function:
    """Declare a function that only kernels call. It becomes part of their code."""
    return cast(Function, _jit(function))


def all_kernels() -> list[Kernel]:
    """Import every module that declares kernels, and list them."""
    kernels: list[object] = []
    for source in sorted(PACKAGE.rglob("*.py")):
        if b"\n@kernel(" in source.read_bytes():
            name = ".".join(source.relative_to(PACKAGE.parent).with_suffix("").parts)
            kernels += vars(importlib.import_module(name)).values()
    return list(dict.fromkeys(each for each in kernels if isinstance(each, Kernel)))


class Kernel:
    def __init__(self, function: Callable[..., object], argument_types: tuple[str, ...]) -> None:
        update_wrapper(self, function)
        self._function = function
        self._dtypes = [np.dtype(text.partition("[")[0]) for text in argument_types]
        self._types = tuple(
            numba.types.Array(scalar, text.count(":"), "C", readonly=True)
            if ":" in text
            else scalar
            for text, scalar in zip(
                argument_types, map(numba.from_dtype, self._dtypes), strict=True
            )
        )
        self._dispatcher: Any = None

    def __call__(self, *arguments: Any) -> Any:
        if self._dispatcher is None:
            self.load()
        return self._dispatcher(*map(_converted, arguments, self._dtypes, strict=True))

    def load(self) -> None:
        """Read the machine code from the cache, or compile it."""
        with _loading:
            if self._dispatcher is None and (folder := cache_folder()):
                # Services that start together share the work.
                lock = FileLock(folder / f"{self._function.__name__}.lock")
                with suppress(OSError, RuntimeError), lock:  # a full disk, or a refused folder
                    self._dispatcher = self._cached_in(folder)
            if self._dispatcher is None:
                self._dispatcher = _jit([self._types])(self._function)

    def _cached_in(self, folder: Path) -> Any:
        others_folder, _config.CACHE_DIR = _config.CACHE_DIR, str(folder)
        try:
            dispatcher = _jit(self._function, cache=True)
        finally:
            _config.CACHE_DIR = others_folder
        try:
            dispatcher.compile(self._types)
        except EOFError, pickle.UnpicklingError:
            dispatcher.recompile()  # forgets the damaged file
            dispatcher.compile(self._types)
        dispatcher.disable_compile()
        if dispatcher.stats.cache_misses:
            _announce()
        return dispatcher


def _converted(argument: Any, dtype: np.dtype) -> Any:
    if isinstance(argument, np.ndarray):
        return argument.astype(dtype, "C", "same_kind", copy=False)
    return argument


@cache
def cache_folder() -> Path | None:
    """Give the installation's cache if it is writable, else the user's own copy of it, or None.

    numba does not read a cache that it cannot write to.
    """
    with suppress(OSError):
        return _writable(INSTALLED_CACHE)
    for parent in _private_folders():
        with suppress(OSError):
            version = max((file.stat().st_mtime_ns for file in _installed_files()), default=0)
            folder = parent / f"kernels-{version}"
            with FileLock(_writable(parent) / "copying.lock"):
                for file in _installed_files():
                    if not (copy := folder / file.relative_to(INSTALLED_CACHE)).exists():
                        copy.parent.mkdir(parents=True, exist_ok=True)
                        shutil.copyfile(file, parent / "partial").replace(copy)
            return _writable(folder)
    return None


def _installed_files() -> list[Path]:
    return [file for file in INSTALLED_CACHE.glob("*/*.nb[ic]") if os.access(file, os.R_OK)]


def _private_folders() -> Iterator[Path]:
    """Yield the user's cache, and one for a user who has no home."""
    with suppress(RuntimeError):
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "parfocal")
    with suppress(OSError):
        temporary = Path(tempfile.gettempdir(), f"parfocal-kernels-{os.getuid()}")
        temporary.mkdir(0o700, exist_ok=True)
        status = temporary.lstat()
        # What lies there will be run, so nobody else may have put it there.
        if status.st_uid == os.getuid() and not status.st_mode & 0o077:
            yield temporary


def _writable(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    return folder


@cache
def _announce() -> None:
    logging.getLogger(__name__).warning("compiling for this computer; this happens once")
