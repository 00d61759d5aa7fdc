"""Scanner formats that spread one slide over several files."""

from pathlib import Path

from parfocal.errors import file_errors


def companions(slide: Path) -> dict[str, Path]:
    """The other files that OpenSlide needs beside this one, by their relative names."""
    folder, suffix = slide.parent, slide.suffix.lower()
    with file_errors(slide):
        if suffix == ".mrxs":
            found = list((folder / slide.stem).rglob("*"))
        elif suffix in (".vms", ".vmu"):
            found = [path for path in folder.iterdir() if path.name.startswith(slide.stem)]
        elif suffix == ".dcm":
            found = [path for path in folder.iterdir() if path.suffix.lower() == suffix]
        else:
            found = []
    files = (path for path in found if path.is_file() and path != slide)
    return {path.relative_to(folder).as_posix(): path for path in files}
