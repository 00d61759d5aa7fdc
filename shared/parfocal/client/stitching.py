"""Stitching camera tiles into a slide."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from parfocal.client.libraries import COPYING_THREADS
from parfocal.client.link import PathName
from parfocal.client.slides import SlideCalls
from parfocal.contracts.base import new_id
from parfocal.contracts.jobs import Progress
from parfocal.contracts.message import JobCommand
from parfocal.contracts.stitching import (
    MAX_TILES,
    NewTile,
    Scan,
    ScanCommand,
    Size,
    StitchTiles,
    check_layout,
    check_size,
)
from parfocal.errors import BadInput, Conflict, Unavailable, Unknown, file_errors
from parfocal.files import Folder, refuse_to_overwrite
from parfocal.images.picture import read_picture
from parfocal.tabular import Row, read_rows

COLUMNS = ("file", "x", "y")


class _Listed(NamedTuple):
    name: str
    path: Path
    x: float
    y: float


class StitchCalls(SlideCalls):
    def stitch(
        self,
        folder: PathName,
        positions: PathName,
        name: str | None = None,
        *,
        pixel_size_um: float | None = None,
        case: str | None = None,
        replace: bool = False,
        output: PathName | None = None,
        overwrite: bool = False,
    ) -> Scan:
        """Join the tiles into a slide and map it. Returns when fields can be found on it.

        `positions` is a CSV file with the columns file, x and y: each tile's name in `folder`, and
        roughly where its top-left corner lies, in pixels. `output` gets a copy of the slide's TIFF.
        """
        name = Path(folder).resolve().name if name is None else name
        ScanCommand(slide=name, pixel_size_um=pixel_size_um, case=case)
        if output is not None:
            _check_output(Path(output), overwrite)
        listed = _list_tiles(Path(folder), Path(positions))
        if not replace:
            self._refuse_taken_name(name)
        self._check_tiles(listed)
        files = self._for_each("copy tiles", self._node.volume.put_file, listed)
        tiles = [
            NewTile(name=tile.name, file=file, x=tile.x, y=tile.y)
            for tile, file in zip(listed, files, strict=True)
        ]
        scan = self._stitch_stored(
            tiles, name, pixel_size_um=pixel_size_um, case=case, replace=replace
        )
        if output is not None:
            _copy_whole(self.file(scan.slide.file), Path(output))
        return scan

    def _stitch_stored(
        self,
        tiles: list[NewTile],
        name: str,
        *,
        pixel_size_um: float | None = None,
        case: str | None = None,
        replace: bool = False,
    ) -> Scan:
        command = StitchTiles(
            slide=name, tiles=tiles, pixel_size_um=pixel_size_um, case=case, replace=replace
        )
        aligned = self._run(command)
        adding = self._join(aligned.drawing)
        return Scan(slide=self._join(adding), tiles=aligned.tiles)

    def _join(self, started: JobCommand) -> Any:
        # Asking again joins a job under way; one that has already ended gives the same again.
        return self._run(started.model_copy(update={"id": new_id()}))

    def _refuse_taken_name(self, name: str) -> None:
        # With its service away, the job waits and then looks for itself.
        with suppress(Unknown, Unavailable):
            taken = self.slide(name).name
            raise Conflict(
                f"another slide is already named {taken!r}; choose a new name, or replace it"
            )

    def _check_tiles(self, listed: Sequence[_Listed]) -> None:
        """Read them all, so that nothing is stored unless everything can be used."""
        expected = _size_of(listed[0].path)
        check_layout([(tile.x, tile.y) for tile in listed], expected)
        for tile, size in zip(listed, self._for_each("read tiles", _size_of, listed), strict=True):
            check_size(str(tile.path), size, expected)

    def _for_each[Result](
        self, title: str, handle: Callable[[Path], Result], listed: Sequence[_Listed]
    ) -> Iterator[Result]:
        with ThreadPoolExecutor(COPYING_THREADS) as pool:
            for done, result in enumerate(pool.map(handle, [tile.path for tile in listed]), 1):
                self._progress(Progress(title=title, done=done, total=len(listed)))
                yield result


def _list_tiles(folder: Path, positions: Path) -> list[_Listed]:
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    rows = read_rows(positions, needs_one_of=[set(COLUMNS)], limit=MAX_TILES)
    if not rows:
        raise BadInput(f"{positions} lists 0 tiles")
    tiles = Folder(folder)
    listed: dict[Path, _Listed] = {}
    for row in rows:
        try:
            tile = _tile_of(row, tiles)
            if listed.setdefault(tile.path, tile) is not tile:
                raise BadInput(f"{tile.name} is listed twice")
        except BadInput as error:
            raise BadInput(f"{row.source}: {error}") from None
    return list(listed.values())


def _tile_of(row: Row, folder: Folder) -> _Listed:
    name, x, y = row.values.get("file"), row.number("x"), row.number("y")
    if name is None or x is None or y is None:
        raise BadInput(f"{next(key for key in COLUMNS if key not in row.values)} is empty")
    with file_errors(path := folder.find(name)):
        if not path.is_file():
            raise BadInput(f"there is no file {path}")
    return _Listed(name, path, x, y)


def _size_of(path: Path) -> Size:
    height, width = read_picture(path).shape[:2]
    return width, height


def _check_output(output: Path, overwrite: bool) -> None:
    if output.is_dir() or not output.parent.is_dir():
        raise BadInput(f"{output} is not a file in a folder that exists")
    refuse_to_overwrite(output, overwrite)


def _copy_whole(source: Path, output: Path) -> None:
    draft = output.with_name(f".{new_id()}")
    with file_errors(output):
        try:
            shutil.copyfile(source, draft)
            draft.replace(output)
        finally:
            draft.unlink(missing_ok=True)
