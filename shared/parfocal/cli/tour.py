"""What the demonstration does."""

import math
import secrets
from collections.abc import Callable

import numpy as np

from parfocal.cli.terminal import complain, counted
from parfocal.client import Lab
from parfocal.contracts.marks import Arrival
from parfocal.pictures.canvas import caption, stacked
from parfocal.synthetic.scene import Scene

GUEST, LIBRARY, CASE = "demo", "demo", "DEMO-1"
SHIFT_UM, TURN_DEG = (120, -80), 25
SURROUNDINGS_PX = 180
MORE_MARKS = 4


def tour(lab: Lab, scene: Scene, tell: Callable[[str], None]) -> tuple[dict, np.ndarray]:
    """Locate a field and search for a cell, and give what was found and a picture of it."""
    cells, slide = (_kind(made) for made in (scene.synthetic_cells, scene.synthetic_slide))
    added = lab.add_cells(scene.cells, LIBRARY, pixel_size_um=scene.cell_pixel_size_um)
    for problem in added.problems:
        complain(f"skipped {problem.source}: {problem.reason}")
    classes = ", ".join(lab.library(LIBRARY).classes)
    tell(f"Library: {counted(added.added, f'{cells} cell')} ({classes})")
    lab.add_case(CASE)
    mapped = lab.add_slide(scene.slide, scene.slide_name, case=CASE)
    tell(f"Slide:   {slide}, {mapped.width} x {mapped.height} pixels")

    arrival, error_um = _leave_and_return(lab, scene)
    frame, fix = arrival.frame, arrival.fix
    tell(f"Stage:   simulated; the slide was put back shifted, and turned by {TURN_DEG}°")
    tell(f"Mark:    reached in {counted(arrival.moves, 'move')}, {error_um:.2f} µm from the truth")
    tell(f"Field:   {fix.summary}")
    if (image := scene.cell) is None:
        y, x = (side // 2 - SURROUNDINGS_PX for side in frame.image.shape[:2])
        image = frame.image[y:-y, x:-x]
    pixel_size_um = frame.pixel_size_um if scene.cell is None else None
    result = lab.search(image, LIBRARY, pixel_size_um=pixel_size_um)
    tell(f"Cell:    {result.verdict}; {scene.cell_story}")

    panels = [
        caption(f"Where the field lies ({slide} slide, simulated microscope)", 24),
        lab.picture_of_fix(frame.image, fix),
        caption(f"What the cell resembles ({cells} cells): {scene.cell_story}", 24),
        lab.picture_of_search(image, result),
    ]
    findings = {
        "fix": fix,
        "search": result,
        "truth": {"label": scene.label, "error_um": error_um},
        "synthetic": {"slide": scene.synthetic_slide, "cells": scene.synthetic_cells},
    }
    return findings, stacked(panels)


def furnish(lab: Lab, scene: Scene) -> None:
    """Add what the workstation needs besides: an account, more marks, and a smear to review."""
    lab.add_user(GUEST, secrets.token_urlsafe(), ["technologist", "pathologist", "administrator"])
    for number, place in enumerate(scene.places[2::3][:MORE_MARKS], 2):
        lab.add_mark(scene.slide_name, point=place, label=f"mark {number}")
    if scene.synthetic_slide and scene.synthetic_cells:
        lab.screen(scene.slide_name, LIBRARY)
    lab.release_controls()


def _kind(synthetic: bool) -> str:
    return "synthetic" if synthetic else "real"


def _leave_and_return(lab: Lab, scene: Scene) -> tuple[Arrival, float]:
    """Mark a place, put the slide back askew, return, and say how far off the stage truly is."""
    x, y = scene.places[0]
    um_per_px = lab.by_hand().um_per_slide_px
    lab.move(x * um_per_px, y * um_per_px)
    lab.calibrate()
    mark = lab.add_mark(
        scene.slide_name, point=(x, y), label="mark 1", description="Come back here."
    )
    lab.by_hand(shift_um=SHIFT_UM, turn_deg=TURN_DEG)
    arrival = lab.go_to_mark(mark, objective="40x")
    return arrival, math.dist(lab.by_hand().centre, (x, y)) * um_per_px
