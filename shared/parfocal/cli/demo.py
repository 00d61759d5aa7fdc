"""`parfocal demo`: both main jobs on a simulated microscope, in a home that is thrown away."""

import itertools
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from parfocal.cli.terminal import (
    Json,
    Overwrite,
    check_outputs,
    complain,
    connected,
    counted,
    say,
    say_json,
)
from parfocal.errors import NotLocated

if TYPE_CHECKING:
    from parfocal.client import Lab
    from parfocal.contracts.microscope import Frame
    from parfocal.contracts.slides import Fix

LIBRARY = SLIDE = "demo"
PLACES_TRIED = 5
SURROUNDINGS_PX = 180


def demo(
    slide: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A real slide, for the synthetic smear.")
    ] = None,
    cells: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Real cells, a folder for each label.")
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE", help="[default: a new parfocal-demo.png]")
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Try Parfocal on a simulated microscope, with nothing to set up."""
    from parfocal.images.picture import write_picture
    from parfocal.pictures.canvas import caption, stacked
    from parfocal.synthetic.scene import prepare

    tell = (lambda _: None) if as_json else say
    check_outputs([], overwrite, picture)
    with tempfile.TemporaryDirectory(prefix="parfocal-demo-") as scratch:
        scene = prepare(Path(scratch), slide, cells)
        settings = {"home": Path(scratch, "home"), "simulated_slide": scene.slide}
        with connected(**settings, broker_url="", store_url="") as lab:
            added = lab.add_cells(scene.cells, LIBRARY)
            for problem in added.problems:
                complain(f"skipped {problem.source}: {problem.reason}")
            classes = ", ".join(lab.library(LIBRARY).classes)
            tell(f"Library: {counted(added.added, f'{_kind(cells)} cell')} ({classes})")
            mapped = lab.add_slide(scene.slide, SLIDE)
            tell(f"Slide:   {_kind(slide)}, {mapped.width} x {mapped.height} pixels")

            frame, fix, error_px = _visit(lab, scene.places)
            tell(
                f"Stage:   simulated, at ({frame.position.x_um:.0f}, {frame.position.y_um:.0f}) µm"
            )
            tell(f"Field:   {fix.summary}; {error_px:.2f} pixels from the truth")
            image = _middle(frame.image) if scene.cell is None else scene.cell
            result = lab.search(image, LIBRARY)
            tell(f"Cell:    {result.verdict}; {scene.cell_story}")

            panels = [
                caption(f"Where the field lies ({_kind(slide)} slide, simulated microscope)", 24),
                lab.picture_of_fix(frame.image, fix),
                caption(f"What the cell resembles ({_kind(cells)} cells): {scene.cell_story}", 24),
                lab.picture_of_search(image, result),
            ]
    picture = picture or _unused_name(overwrite)
    write_picture(picture, stacked(panels), overwrite=overwrite)
    tell(f"Picture: {picture}")
    if as_json:
        truth = {"label": scene.label, "error_px": error_px}
        synthetic = {"slide": slide is None, "cells": cells is None}
        say_json(
            {
                "fix": fix,
                "search": result,
                "truth": truth,
                "synthetic": synthetic,
                "picture": picture,
            }
        )


def _kind(given: Path | None) -> str:
    return "real" if given else "synthetic"


def _visit(lab: "Lab", places: list[tuple[float, float]]) -> tuple["Frame", "Fix", float]:
    """Go to the first place that can be found again, and say how far off the answer is."""
    import math

    from parfocal.contracts.microscope import NOMINAL_PIXEL_SIZE_UM

    um_per_px = lab.slide(SLIDE).pixel_size_um or NOMINAL_PIXEL_SIZE_UM
    for x, y in places[:PLACES_TRIED]:
        lab.move(x * um_per_px, y * um_per_px)
        frame = lab.capture()
        if fix := lab.locate(frame.image, SLIDE):
            return frame, fix, math.dist(fix.centre, (x, y))
    raise NotLocated("no field of this slide could be found on it; it may have too little detail")


def _middle(image: Any) -> Any:
    y, x = (side // 2 for side in image.shape[:2])
    reach = SURROUNDINGS_PX
    return image[y - reach : y + reach, x - reach : x + reach]


def _unused_name(overwrite: bool) -> Path:
    names = (f"parfocal-demo{f'-{n}' if n > 1 else ''}.png" for n in itertools.count(1))
    return next(path for path in map(Path, names) if overwrite or not path.exists())
