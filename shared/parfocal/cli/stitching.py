"""`parfocal slides stitch`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from parfocal.cli.terminal import Json, Overwrite, PixelSize, connected, counted, say, say_json

if TYPE_CHECKING:
    from parfocal.contracts.stitching import Scan


def stitch(
    folder: Annotated[Path, typer.Argument(readable=False, help="Overlapping camera tiles.")],
    positions: Annotated[
        Path,
        typer.Option(
            metavar="FILE", readable=False, help="A CSV file: file, x, y (pixels, approximate)."
        ),
    ],
    name: Annotated[str | None, typer.Option(help="By default, the folder's.")] = None,
    pixel_size_um: PixelSize = None,
    case: Annotated[str | None, typer.Option(metavar="ACCESSION", help="Its case.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Take the name from another slide, and remove that.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the pyramidal TIFF here.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Join a folder of tiles into a slide, and map it."""
    with connected() as lab:
        scan = lab.stitch(
            folder,
            positions,
            name,
            pixel_size_um=pixel_size_um,
            case=case,
            replace=replace,
            output=output,
            overwrite=overwrite,
        )
    say_json(scan) if as_json else say_scan(scan)


def say_scan(scan: Scan) -> None:
    """Print a stitched slide's size, and which tiles the stage alone placed."""
    slide, tiles = scan.slide, counted(len(scan.tiles), "tile")
    names = " = ".join([slide.name, *slide.other_names])
    say(f"{names} is stitched from {tiles} and mapped: {slide.width} x {slide.height} pixels.")
    if (islands := len({tile.group for tile in scan.tiles if tile.matched})) > 1:
        say(f"It has {islands} islands, which the stage alone placed against each other.")
    if scan.unmatched:
        say(f"The stage alone placed {counted(len(scan.unmatched), 'tile')}:")
        for tile in scan.unmatched:
            say(f"  {tile.file}")
