"""What the demonstration looks at: the user's slide and cells, or generated ones."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import tifffile

from parfocal.client.cell_files import LISTING, Source, list_cells
from parfocal.contracts.base import Point
from parfocal.errors import BadInput
from parfocal.images.picture import read_picture, write_picture
from parfocal.images.slide import open_slide
from parfocal.slides.pose import similarity
from parfocal.synthetic.smear import (
    CAMERA_PIXEL_SIZE_UM,
    KINDS,
    PIXEL_SIZE_UM,
    draw_cell,
    draw_smear,
    photographed,
)
from parfocal.tabular import to_csv

SMEAR_SIZE = (4096, 3200)
CELLS_PER_KIND = 25
OVERVIEW_SIDE = 512
FIELD_SIDE_PX = 768


@dataclass(frozen=True)
class Scene:
    slide: Path
    cells: Path
    cell_pixel_size_um: float | None
    places: list[Point]  # on the slide, the best first
    cell: np.ndarray | None  # to ask about; None for the one in the middle of the camera's field
    label: str  # that cell's true one
    cell_story: str
    synthetic_slide: bool
    synthetic_cells: bool

    @property
    def slide_name(self) -> str:
        return "synthetic smear" if self.synthetic_slide else self.slide.stem


def prepare(folder: Path, slide: Path | None, cells: Path | None) -> Scene:
    """Choose the slide, the library and the cell to ask about, generating what is not given.

    A library and a slide of different origins share no cell, so one is then brought along.
    """
    synthetic = (slide is None, cells is None)
    places = _busiest_places(slide) if slide else []
    label, cell, pixel_size_um = "neutrophil", None, None if cells else CAMERA_PIXEL_SIZE_UM
    if cells:
        cells, held_out = _hold_one_out(cells, folder / LISTING)
        label, cell = str(held_out.facts["label"]), read_picture(held_out.image)
        story = f"{held_out.image.name} was kept out of the library, and is labelled {label}"
    else:
        cells = write_cells(folder / "cells")
        story = f"it was drawn as a {label}"
        if slide:
            cell = photographed(draw_cell(label, CELLS_PER_KIND).image, CELLS_PER_KIND)
            story = f"it is not from the slide, and was drawn as a {label}"
    if slide is None:
        slide = folder / "smear.tiff"
        places = _write_smear(slide, label if cell is None else None)
    return Scene(slide, cells, pixel_size_um, places, cell, label, story, *synthetic)


def write_cells(folder: Path) -> Path:
    """Write generated cells into a folder for each label, and return their parent."""
    for label in KINDS:
        (folder / label).mkdir(parents=True)
        for seed in range(CELLS_PER_KIND):
            write_picture(
                folder / label / f"synthetic-{seed}.bmp",
                photographed(draw_cell(label, seed).image, seed),
            )
    return folder


def _write_smear(path: Path, label: str | None) -> list[Point]:
    """Write a smear, and give where the cells with that label are, the most central first."""
    smear = draw_smear(*SMEAR_SIZE, seed=1)
    per_cm = (1e4 / PIXEL_SIZE_UM,) * 2
    tifffile.imwrite(path, smear.image, tile=(512, 512), resolution=per_cm, resolutionunit=3)
    middle = (SMEAR_SIZE[0] / 2, SMEAR_SIZE[1] / 2)
    centres = [cell.centre for cell in smear.cells if label in (None, cell.label)]
    return sorted(centres, key=lambda centre: math.dist(centre, middle))


def _hold_one_out(cells: Path, listing: Path) -> tuple[Path, Source]:
    sources = [source for source in list_cells(cells) if isinstance(source, Source)]
    for held_out in sources:
        try:
            read_picture(held_out.image)
        except BadInput:
            continue
        others = (source for source in sources if source is not held_out)
        rows = ({"file": one.image.absolute(), "label": one.facts["label"]} for one in others)
        listing.write_bytes(to_csv(("file", "label"), rows))
        return listing, held_out
    raise BadInput(f"{cells} has no usable image in a folder that is named for its label")


def _busiest_places(path: Path) -> list[Point]:
    with open_slide(path) as slide:
        step = max(slide.width, slide.height) / OVERVIEW_SIDE
        size = (math.ceil(slide.width / step), math.ceil(slide.height / step))
        overview = slide.view(similarity(step, 0), size, grey=True)
    side = max(round(FIELD_SIDE_PX / step), 1)
    detail = np.abs(cv2.Laplacian(overview, cv2.CV_32F))
    detail = cv2.blur(detail, (side, side), borderType=cv2.BORDER_CONSTANT)[::side, ::side]
    rows, columns = np.unravel_index(np.argsort(-detail, axis=None), detail.shape)
    return [
        (x * side * step, y * side * step)
        for x, y in zip(columns.tolist(), rows.tolist(), strict=True)
    ]
