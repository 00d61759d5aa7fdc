"""segmentation-worker: from an image to its cells, their measurements and their vectors."""

from functools import partial

import numpy as np

from parfocal.cells.close_up import PIXEL_UM
from parfocal.cells.description import describe
from parfocal.cells.scale import scale_of
from parfocal.cells.segmentation import segment
from parfocal.contracts.cells import Cell, Found, Measure, MeasuredCell, Pick, Segment
from parfocal.contracts.libraries import DescribeCells
from parfocal.errors import BadInput
from parfocal.examination import examine, measured, outline_at, segment_for
from parfocal.images.picture import pixels_id, read_picture
from parfocal.jobs.outcomes import Part
from parfocal.pretrained import network_for
from parfocal.runtime.service import Context, Service
from parfocal.store.arrays import Arrays
from parfocal.synthetic.smear import draw_cell


def start(context: Context) -> Service:
    """Give the handlers that outline, measure and describe cells."""
    return Service(
        requests={Segment: find_cells, Measure: measure_cell},
        steps={DescribeCells: partial(describe_cells, context)},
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


def describe_cells(context: Context, step: DescribeCells) -> Part:
    """Give for each image, under its cell's id, a box and a vector, a fault, or nothing."""
    network = network_for(context.settings.cell_model, step.described_by)
    arrays: Arrays = {}
    for cell in step.cells:
        key, path = cell.cell_id(), context.volume.path(cell.image.file)
        try:
            found = segment_for(image := read_picture(path), cell.pick)
            if (outline := outline_at(image, cell.pick, found)) and not outline.clump:
                usual_um = step.library_pixel_size_um or PIXEL_UM
                known_um = cell.pixel_size_um or cell.estimated_pixel_size_um
                size_um, _ = scale_of(known_um, found.red_cell_diameter_px, usual_um)
                arrays[f"pixels {key}"] = np.array(pixels_id(image))
                arrays[f"box {key}"] = np.array(outline.box)
                arrays[f"vector {key}"] = describe(image, outline, found, size_um, network).vector
        except BadInput as error:
            arrays[f"fault {key}"] = np.array(str(error).removeprefix(f"{path}: "))
    return Part(step.number, arrays)
