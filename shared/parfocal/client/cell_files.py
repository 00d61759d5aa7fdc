"""Labelled cells on disk: a folder for each label, or a CSV file that lists them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from parfocal.contracts.base import explain
from parfocal.contracts.cells import Pick
from parfocal.contracts.libraries import LibraryCell, Problem
from parfocal.errors import BadInput, file_errors
from parfocal.images.picture import is_named_as_picture
from parfocal.tabular import Row, column_key, read_rows, to_csv

LISTING = "cells.csv"
COLUMNS = ("file", "label", "case", "truth", "pixel_size_um", "videos", "pick")
CLINICAL = "clinical: "  # sets apart a clinical heading that is also one of ours
LITTER = {"thumbs.db", "desktop.ini", "__macosx"}


@dataclass(frozen=True)
class Source:
    name: str  # for messages
    image: Path
    facts: dict[str, object]  # fields of NewCell
    videos: list[Path] = field(default_factory=list)


def list_cells(path: Path) -> list[Source | Problem]:
    with file_errors(path):
        if path.is_dir() and not (path / LISTING).is_file():
            return list(_in_folder(path))
    if is_named_as_picture(path):
        raise BadInput(f"{path} is one image, which needs its label; or name a folder of them")
    listing = path / LISTING if path.is_dir() else path
    rows = read_rows(listing, needs_one_of=[{"file", "label"}])
    return [_in_row(row, listing.parent) for row in rows]


def _in_folder(folder: Path) -> Iterator[Source | Problem]:
    unreadable: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=unreadable.append, followlinks=True):
        folders[:] = sorted(name for name in folders if _leads_on(Path(parent, name)))
        for name in sorted(name for name in files if not _is_litter(name)):
            relative = Path(parent, name).relative_to(folder)
            if len(relative.parts) > 1:
                yield Source(str(relative), folder / relative, {"label": relative.parts[0]})
            elif is_named_as_picture(relative):
                yield Problem(source=name, reason="not in a folder that is named for its label")
    for error in unreadable:
        yield Problem(source=error.filename, reason=str(error.strerror))


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in LITTER


def _leads_on(folder: Path) -> bool:
    loops = folder.is_symlink() and any(folder.samefile(above) for above in folder.parents)
    return not (loops or _is_litter(folder.name))


def _in_row(row: Row, folder: Path) -> Source | Problem:
    values = row.values

    def beside(name: str) -> Path:
        return folder / name.strip().replace("\\", "/")

    try:
        for needed in ("file", "label"):
            if needed not in values:
                raise BadInput(f"its {needed} is empty")
        facts: dict[str, object] = {
            **{column: values[column] for column in ("label", "case", "truth") if column in values},
            "pick": Pick.model_validate_json(values.get("pick", "{}")),
            "clinical": {
                row.headings[column].removeprefix(CLINICAL): value
                for column, value in values.items()
                if column not in COLUMNS
            },
        }
        if (pixel_size_um := row.number("pixel_size_um")) is not None:
            facts["pixel_size_um"] = pixel_size_um
    except ValidationError as error:
        return Problem(source=row.source, reason=f"pick: {explain(error)}")
    except BadInput as error:
        return Problem(source=row.source, reason=str(error))
    videos = [beside(name) for name in values.get("videos", "").split("|") if name.strip()]
    return Source(f"{row.source} ({values['file']})", beside(values["file"]), facts, videos)


def exported_names(cell: LibraryCell) -> list[str]:
    """Where the image and each video go. Each has a folder, so that it keeps its own name."""
    return [
        f"files/{part.file[:16]}/{_plain_name(part.name)}" for part in (cell.image, *cell.videos)
    ]


def _plain_name(name: str) -> str:
    return "".join("_" if letter in '/\\|:*?"<>' else letter for letter in name).strip(". ") or "_"


def listing(cells: Sequence[LibraryCell]) -> bytes:
    """The CSV file that `list_cells` reads back."""
    headings: dict[str, str] = {}

    def heading(name: str) -> str:
        key = column_key(name)
        return headings.setdefault(key, CLINICAL + name if key in ("", *COLUMNS) else name)

    rows = []
    for cell in cells:
        image, *videos = exported_names(cell)
        pick = cell.pick.model_dump_json(exclude_defaults=True)
        rows.append(
            cell.model_dump(include=set(COLUMNS))
            | {"file": image, "videos": "|".join(videos), "pick": "" if pick == "{}" else pick}
            | {heading(name): value for name, value in cell.clinical.items()}
        )
    return to_csv([*COLUMNS, *sorted(headings.values())], rows)
