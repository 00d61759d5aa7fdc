"""Writing the files that users ask for."""

from pathlib import Path

from parfocal.errors import Conflict, file_errors


def refuse_to_overwrite(path: Path, overwrite: bool) -> None:
    if not overwrite and path.exists():
        raise Conflict(f"{path} already exists; choose another name, or say to overwrite it")


def write_file(path: Path, content: bytes, *, overwrite: bool = False) -> None:
    refuse_to_overwrite(path, overwrite)
    with file_errors(path), path.open("wb" if overwrite else "xb") as file:
        file.write(content)
