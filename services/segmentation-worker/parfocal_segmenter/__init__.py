"""segmentation-worker: from an image to its cells, their measurements and their vectors."""

from functools import partial

import numpy as np

from parfocal.cells.segmentation import segment
from parfocal.contracts.cells import Cell, Found, Measure, MeasuredCell, Pick, Segment
from parfocal.contracts.libraries import DescribeCells
from parfocal.errors import BadInput
from parfocal.examination import examine, measured, scale_between
from parfocal.images.picture import pixels_id, read_picture
from parfocal.images.volume import Volume
from parfocal.jobs.outcomes import Part
from parfocal.runtime.service import Context, Service
from parfocal.store.arrays import Arrays
from parfocal.synthetic.smear import draw_cell


def start(context: Context) -> Service:
    """Give the handlers that outline, measure and describe cells."""
    return Service(
        requests={Segment: find_cells, Measure: measure_cell},
        steps={DescribeCells: partial(describe_cells, context.volume)},
        warm_up=lambda: examine(draw_cell("neutrophil", 0).image, Pick()),
    )


def find_cells(query: Segment) -> Found:
    """Outline every nucleated cell in an image, or in a region of it."""
    segmentation = segment(
        query.image,
        region=query.region,
        colour_resolution=query.colour_resolution,
        spatial_resolution=query.spatial_resolution,
    )
    height, width, _ = query.image.shape
    cells = [Cell.of(outline) for outline in segmentation.objects if outline.nucleated]
    return Found(width=width, height=height, cells=cells)


def measure_cell(query: Measure) -> MeasuredCell | None:
    """Measure the cell at a pick, or give None if there is none."""
    examined = examine(query.image, query.pick)
    return measured(*examined, query.pixel_size_um) if examined else None


def describe_cells(volume: Volume, step: DescribeCells) -> Part:
    """Give for each image, under its cell's id, a box and a vector, a fault, or nothing."""
    arrays: Arrays = {}
    for cell in step.cells:
        path = volume.path(cell.image.file)
        try:
            scale = scale_between(cell.pixel_size_um, step.library_pixel_size_um)
            if examined := examine(image := read_picture(path), cell.pick, scale):
                outline, description = examined
                arrays[f"pixels {cell.cell_id()}"] = np.array(pixels_id(image))
                arrays[f"box {cell.cell_id()}"] = np.array(outline.box)
                arrays[f"vector {cell.cell_id()}"] = description.vector
        except BadInput as error:
            arrays[f"fault {cell.cell_id()}"] = np.array(str(error).removeprefix(f"{path}: "))
    return Part(step.number, arrays)
