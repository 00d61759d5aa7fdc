"""Reading and writing small files."""

import io
import os
import unicodedata
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from parfocal.errors import BadInput, Conflict, Unavailable, file_errors

MAX_TEXT_BYTES = 64 << 20
MAX_PATH_LENGTH = 1024
MAX_TOML_BYTES = 64 << 10
MAX_TOML_LINE = 1000  # the parser's cost grows with the square of a dotted key's length


def read_bytes(path: Path, limit: int) -> bytes:
    """Read a file, or raise `BadInput` if it has more than `limit` bytes."""
    with file_errors(path), path.open("rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        size = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
        raise BadInput(f"{path}: past the limit of {size}")
    return content


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Read a UTF-8 file of at most `limit` bytes, with or without a byte order mark."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path, limit)), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise BadInput(f"{path}: not UTF-8 text; save it as UTF-8") from None


def read_toml(path: Path) -> dict[str, Any]:
    """Read a small TOML file, or raise `BadInput` with what is wrong in it."""
    import tomllib

    text = read_text(path, MAX_TOML_BYTES)
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > MAX_TOML_LINE:
            raise BadInput(f"{path}, line {number}: past the limit of {MAX_TOML_LINE:,} characters")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = "; put a path that has backslashes in 'single quotes'" if "\\" in text else ""
        raise BadInput(f"{path}: {error}{hint}") from None
    except RecursionError:
        raise BadInput(f"{path}: it is nested too deeply") from None


def printable(name: object) -> str:
    """Make a name fit for a message: one from an old disk or archive may not be UTF-8."""
    return str(name).encode(errors="replace").decode()


class Folder:
    """Finds the files that a list names, though the list was made on Windows or a Mac."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._listing = cache(_by_spelling)

    def find(self, name: str) -> Path:
        """Find a name as it is written; failing that, the one that differs only in letter case."""
        if "\0" in name or len(name) > MAX_PATH_LENGTH:
            raise BadInput(f"{name[:50]!r} is not a file's name")
        path = self.path
        for part in Path(name.strip().replace("\\", "/")).parts:
            alike = [] if os.path.lexists(path / part) else self._listing(path)[_spelling(part)]
            path /= alike[0] if len(alike) == 1 else part
        return path


def _by_spelling(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    with suppress(OSError):  # opening the file will say why
        for path in folder.iterdir():
            names[_spelling(path.name)].append(path.name)
    return names


def _spelling(name: str) -> str:
    return unicodedata.normalize("NFD", name.casefold())


def refuse_to_overwrite(path: Path, overwrite: bool) -> None:
    """Raise `Conflict` if the path exists, unless `overwrite` allows that."""
    if not overwrite and path.exists():
        raise Conflict(f"{path} already exists; choose another name, or use overwrite")


def write_file(path: Path, content: bytes, *, overwrite: bool = False) -> None:
    """Write a user's file, replacing one that exists only with `overwrite`."""
    refuse_to_overwrite(path, overwrite)
    with file_errors(path), path.open("wb" if overwrite else "xb") as file:
        file.write(content)


def replace_file(path: Path, content: bytes) -> None:
    """Write a file of our own so that after a crash it is the old one or the new, whole."""
    draft = path.with_name(f"{path.name}.new")
    with file_errors(path, Unavailable):
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
