"""The one way hot loops are compiled.

A kernel declares its one signature, so `parfocal compile` can make all the machine code that will
ever run. That code is kept here and not by numba's own cache, which ignores an installation that
it cannot write to, and which loads the whole compiler, and SciPy, before it reads a file.
"""

import hashlib
import importlib
import inspect
import logging
import os
import pickle
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, update_wrapper
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from filelock import FileLock
from numba.core import serialize, sigutils
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from parfocal.errors import Unavailable
from parfocal.files import replace_file

Function = TypeVar("Function", bound=Callable[..., object])
PACKAGE = Path(__file__).parent
_jit: Any = numba.njit(nogil=True, error_model="numpy")  # without the GIL, heartbeats go on


def kernel(*argument_types: str) -> Callable[[Function], Function]:
    """For a loop that Python calls. Types are in numba's notation, such as `float32[:, :]`.

    Arrays of any layout are converted to the declared type, and cannot be written to.
    Only edits to the kernel's own file are noticed, so keep its subroutines and constants there.
    """

    def declare(function: Function) -> Function:
        return cast(Function, Kernel(function, argument_types))

    return declare


def subroutine(function: Function) -> Function:
    """For a function that only kernels call. It becomes part of their code."""
    return cast(Function, _jit(function))


def all_kernels() -> list["Kernel"]:
    kernels: list[object] = []
    for source in sorted(PACKAGE.rglob("*.py")):
        if b"\n@kernel(" in source.read_bytes():
            name = ".".join(source.relative_to(PACKAGE.parent).with_suffix("").parts)
            kernels += vars(importlib.import_module(name)).values()
    return list(dict.fromkeys(each for each in kernels if isinstance(each, Kernel)))


class Kernel:
    def __init__(self, function: Callable[..., object], argument_types: tuple[str, ...]) -> None:
        update_wrapper(self, function)
        self.file: Path | None = None  # that holds its code, once loaded
        self._function = function
        declared, _ = sigutils.normalize_signature(f"({', '.join(argument_types)},)")
        self._types = tuple(
            each.copy(layout="C", readonly=True) if isinstance(each, numba.types.Array) else each
            for each in declared
        )
        self._dtypes = [np.dtype(text.partition("[")[0]) for text in argument_types]
        self._dispatcher = _jit(function)
        self._loading = threading.Lock()
        self._loaded = False

    def __call__(self, *arguments: Any) -> Any:
        if not self._loaded:
            self.load()
        return self._dispatcher(*map(_converted, arguments, self._dtypes))

    def load(self) -> None:
        """From the first folder that has the code, or that it can be compiled into."""
        with self._loading:
            if self._loaded:
                return
            for folder in _folders():
                with suppress(OSError, Unavailable, EOFError, pickle.UnpicklingError):
                    self.file = self._load_or_save(folder / self._file_name())
                    break
            else:
                self._compile()
            self._dispatcher.disable_compile()
            self._loaded = True

    def _load_or_save(self, file: Path) -> Path:
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(file.with_suffix(".lock")):  # services that start together share the work
                if not file.exists():
                    replace_file(file, self._serialized())
        if not self._dispatcher.overloads:
            code, context = pickle.loads(file.read_bytes()), self._dispatcher.targetctx
            with global_compiler_lock:
                rtsys.initialize(context)
                self._dispatcher.add_overload(CompileResult._rebuild(context, *code))
        return file

    def _serialized(self) -> bytes:
        # Left out are the Python globals of what it calls: machine code has no use for them, and
        # reading them would import much of numba.
        *code, _environments = self._compile()._reduce()
        return serialize.dumps([*code, ()])

    def _compile(self) -> CompileResult:
        _announce()
        self._dispatcher.compile(self._types)
        return self._dispatcher.overloads[self._types]

    def _file_name(self) -> str:
        processor = self._dispatcher.targetctx.codegen().magic_tuple()
        tools = (processor, sys.implementation.cache_tag, numba.__version__, np.__version__)
        source = Path(inspect.getfile(self._function))
        made_from = source.read_bytes() + Path(__file__).read_bytes() + repr(tools).encode()
        digest = hashlib.sha256(made_from).hexdigest()
        return f"{source.stem}.{self._function.__name__}.{digest[:16]}.kernel"


def _converted(argument: Any, dtype: np.dtype) -> Any:
    if isinstance(argument, np.ndarray):
        return argument.astype(dtype, "C", "same_kind", copy=False)
    return argument


def _folders() -> Iterator[Path]:
    """The installation's, the user's, and one for a user who has no home."""
    yield PACKAGE / "__pycache__"
    yield Path(user_cache_dir("parfocal", appauthor=False))
    with suppress(OSError):
        temporary = Path(tempfile.gettempdir(), f"parfocal-kernels-{os.getuid()}")
        temporary.mkdir(0o700, exist_ok=True)
        status = temporary.lstat()
        # What lies there will be run, so nobody else may have put it there.
        if status.st_uid == os.getuid() and not status.st_mode & 0o077:
            yield temporary


@cache
def _announce() -> None:
    logging.getLogger(__name__).warning("compiling for this computer; this happens once")
