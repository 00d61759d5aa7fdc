"""Labelled cells on disk: a folder for each label, or a CSV file that lists them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from parfocal.contracts.base import explain
from parfocal.contracts.cells import Pick
from parfocal.contracts.libraries import LibraryCell, Problem
from parfocal.errors import BadInput, file_errors
from parfocal.files import Folder, printable
from parfocal.images.picture import is_named_as_picture
from parfocal.tabular import Row, column_key, read_rows, to_csv

LISTING = "cells.csv"
ESTIMATE = "estimated_pixel_size_um"
COLUMNS = ("file", "label", "case", "truth", "pixel_size_um", "videos", "pick", ESTIMATE)
CLINICAL = "clinical: "  # sets apart a clinical heading that is also one of ours
LIKE_PIXEL_SIZE = re.compile(r"pixel_?size|mpp$")  # would pass as a clinical fact, and be lost
LITTER = {
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "system volume information"),
    *("__macosx", "icon\r", "@eadir", "lost+found"),
}


@dataclass(frozen=True)
class Source:
    name: str  # for messages
    image: Path
    facts: dict[str, object]  # fields of NewCell
    videos: list[Path] = field(default_factory=list)


def list_cells(path: Path) -> list[Source | Problem]:
    """List the cells of a folder or a CSV file, with a `Problem` for each unusable entry."""
    listing = path
    with file_errors(path):
        if path.is_dir() and not (listing := Folder(path).find(LISTING)).is_file():
            return list(_in_folder(path))
    if is_named_as_picture(listing):
        raise BadInput(f"{path} is one image, which needs its label; or name a folder of them")
    rows = read_rows(listing, needs_one_of=[{"file", "label"}])
    for key, heading in rows[0].headings.items() if rows else ():
        if key not in COLUMNS and LIKE_PIXEL_SIZE.match(key):
            raise BadInput(f"{listing}: name the column {heading!r} pixel_size_um, and give µm")
    folder = Folder(listing.parent)
    return [_in_row(row, folder) for row in rows]


def _in_folder(folder: Path) -> Iterator[Source | Problem]:
    unreadable: list[OSError] = []
    for parent, folders, files in os.walk(folder, onerror=unreadable.append, followlinks=True):
        folders[:] = sorted(name for name in folders if _leads_on(Path(parent, name)))
        for name in sorted(name for name in files if not _is_litter(name)):
            relative = Path(parent, name).relative_to(folder)
            shown = printable(relative)
            if len(relative.parts) == 1:
                if is_named_as_picture(relative):
                    reason = "not in a folder that is named for its label"
                    yield Problem(source=shown, reason=reason)
            elif not (folder / relative).is_file():  # reading a pipe would never end
                yield Problem(source=shown, reason="not a file, or a broken link")
            elif printable(label := relative.parts[0]) != label:
                yield Problem(source=shown, reason="its folder's name is not UTF-8; rename it")
            else:
                yield Source(shown, folder / relative, {"label": label})
    for error in unreadable:
        yield Problem(source=printable(error.filename), reason=str(error.strerror))


def _is_litter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in LITTER


def _leads_on(folder: Path) -> bool:
    loops = folder.is_symlink() and any(folder.samefile(above) for above in folder.parents)
    return not (loops or _is_litter(folder.name))


def _in_row(row: Row, folder: Folder) -> Source | Problem:
    values = row.values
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
        for column in ("pixel_size_um", ESTIMATE):
            if (size_um := row.number(column)) is not None:
                facts[column] = size_um
        image = folder.find(values["file"])
        videos = [folder.find(name) for name in values.get("videos", "").split("|") if name.strip()]
    except ValidationError as error:
        return Problem(source=row.source, reason=f"pick: {explain(error)}")
    except BadInput as error:
        return Problem(source=row.source, reason=str(error))
    return Source(f"{row.source} ({values['file']})", image, facts, videos)


def exported_names(cell: LibraryCell) -> list[str]:
    """Give paths for the image and each video. Each has a folder, so that it keeps its name."""
    return [
        f"files/{part.file[:16]}/{_plain_name(part.name)}" for part in (cell.image, *cell.videos)
    ]


def _plain_name(name: str) -> str:
    return "".join("_" if letter in '/\\|:*?"<>' else letter for letter in name).strip(". ") or "_"


def listing(cells: Sequence[LibraryCell]) -> bytes:
    """Encode the CSV file that `list_cells` reads back."""
    headings: dict[str, str] = {}

    def heading(name: str) -> str:
        key = column_key(name)
        ours = key in ("", *COLUMNS) or LIKE_PIXEL_SIZE.match(key)
        return headings.setdefault(key, CLINICAL + name if ours else name)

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
