"""`parfocal demo`: both main jobs on a simulated microscope, in a home that is thrown away."""

import itertools
import math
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

if TYPE_CHECKING:
    from parfocal.client import Lab
    from parfocal.contracts.marks import Arrival

LIBRARY = SLIDE = "demo"
OBJECTIVES = ("20x", "40x")
SHIFT_UM, TURN_DEG = (120, -80), 25
UNSET = ("broker_url", "store_url", "microscope", "microscope_file")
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
        with connected(**settings, **dict.fromkeys(UNSET, "")) as lab:
            added = lab.add_cells(scene.cells, LIBRARY, pixel_size_um=scene.cell_pixel_size_um)
            for problem in added.problems:
                complain(f"skipped {problem.source}: {problem.reason}")
            classes = ", ".join(lab.library(LIBRARY).classes)
            tell(f"Library: {counted(added.added, f'{_kind(cells)} cell')} ({classes})")
            mapped = lab.add_slide(scene.slide, SLIDE)
            tell(f"Slide:   {_kind(slide)}, {mapped.width} x {mapped.height} pixels")

            arrival, error_um = _visit(lab, scene.places)
            frame, fix = arrival.frame, arrival.fix
            moves = counted(arrival.moves, "move")
            tell(f"Stage:   simulated; the slide was put back shifted and turned by {TURN_DEG}°")
            tell(f"Mark:    reached in {moves}, {error_um:.2f} µm from the truth")
            tell(f"Field:   {fix.summary}")
            if scene.cell is None:
                image = _middle(frame.image)
                result = lab.search(image, LIBRARY, pixel_size_um=frame.pixel_size_um)
            else:
                result = lab.search(image := scene.cell, LIBRARY)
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
        truth = {"label": scene.label, "error_um": error_um}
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


def _visit(lab: "Lab", places: list[tuple[float, float]]) -> tuple["Arrival", float]:
    """Mark a place, put the slide back askew, return, and say how far off the stage truly is."""
    x, y = places[0]
    um_per_px = lab.by_hand().um_per_slide_px
    lab.move(x * um_per_px, y * um_per_px)
    lab.calibrate(OBJECTIVES)
    mark = lab.add_mark(SLIDE, point=(x, y), description="Come back here.")
    lab.by_hand(shift_um=SHIFT_UM, turn_deg=TURN_DEG)
    arrival = lab.go_to_mark(mark, objective=OBJECTIVES[-1])
    return arrival, math.dist(lab.by_hand().centre, (x, y)) * um_per_px


def _middle(image: Any) -> Any:
    y, x = (side // 2 for side in image.shape[:2])
    reach = SURROUNDINGS_PX
    return image[y - reach : y + reach, x - reach : x + reach]


def _unused_name(overwrite: bool) -> Path:
    names = (f"parfocal-demo{f'-{n}' if n > 1 else ''}.png" for n in itertools.count(1))
    return next(path for path in map(Path, names) if overwrite or not path.exists())
