"""Reading and writing small files."""

import os
from pathlib import Path

from parfocal.errors import BadInput, Conflict, Unavailable, file_errors

MAX_TEXT_BYTES = 256 << 20


def read_text(path: Path) -> str:
    with file_errors(path):
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise BadInput(f"{path}: past the limit of {MAX_TEXT_BYTES >> 20} MiB")
        try:
            return path.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise BadInput(f"{path}: not UTF-8 text; save it as UTF-8") from None


def refuse_to_overwrite(path: Path, overwrite: bool) -> None:
    if not overwrite and path.exists():
        raise Conflict(f"{path} already exists; choose another name, or use overwrite")


def write_file(path: Path, content: bytes, *, overwrite: bool = False) -> None:
    refuse_to_overwrite(path, overwrite)
    with file_errors(path), path.open("wb" if overwrite else "xb") as file:
        file.write(content)


def replace_file(path: Path, content: bytes) -> None:
    """For files of our own. After a crash it is the old one or the new, whole."""
    draft = path.with_name(f"{path.name}.new")
    with file_errors(path, Unavailable):
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
