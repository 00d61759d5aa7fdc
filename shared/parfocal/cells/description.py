"""Everything that retrieval knows about one cell, from its pixels and its outline."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np

from parfocal.cells import layout
from parfocal.cells.appearance import measure_appearance
from parfocal.cells.close_up import PIXEL_UM, close_up
from parfocal.cells.embedding import embedding
from parfocal.cells.form import Form, form_features, lobe_counts, measure_form, relation_features
from parfocal.cells.fourier import normalised_shape, shape_invariants
from parfocal.cells.outline import Outline, Segmentation
from parfocal.cells.patch import Patch, cut_patch
from parfocal.cells.texture import pack_texture, window_features

if TYPE_CHECKING:
    from parfocal.cells.network import Network

VERSION = 5  # of the vector's meaning; vectors of two versions cannot be compared


@dataclass(frozen=True)
class Measurements:
    """What a pathologist reads. Lengths are in the image's own pixels."""

    cell_area_px2: float
    cell_diameter_px: float  # of the disc with the same area
    nucleus_area_px2: float
    nucleus_diameter_px: float
    nucleus_perimeter_px: float
    nucleus_to_cell_ratio: float  # of areas
    lobes: int
    nucleus_roundness: float  # 1 for a disc
    nucleus_solidity: float  # 1 for a nucleus without clefts or bays
    nucleus_density: float  # mean optical density against bare glass, base 10


@dataclass(frozen=True)
class Description:
    vector: np.ndarray  # float16, finite, laid out as `layout` says
    measurements: Measurements
    shape: np.ndarray  # (n, 2): the nuclear outline without its place, turn and size


def describe(
    image: np.ndarray,
    outline: Outline,
    segmentation: Segmentation,
    pixel_size_um: float,
    network: Network | None = None,
) -> Description:
    """Describe one object of an RGB image, by the built-in features and those of a network."""
    view = close_up(image, outline, segmentation.background, pixel_size_um)
    patch = cut_patch(view)
    nucleus, cell = measure_form(patch.nucleus), measure_form(patch.cell)
    appearance, sharpness = measure_appearance(patch, nucleus, cell)
    lobes = lobe_counts(nucleus)
    head = np.empty(layout.FEATURES.start)
    head[layout.PIXEL_SIZE] = pixel_size_um
    head[layout.SHARPNESS] = sharpness
    head[layout.RED_CELL_DIAMETER] = (segmentation.red_cell_diameter_px or 0) * pixel_size_um
    head[layout.GLASS] = layout.log_levels(view.glass)
    head[layout.CHROMATIN] = view.nuclear_density()
    head[layout.AREA] = nucleus.area * PIXEL_UM**2
    head[layout.COLOUR] = _nuclear_colour(patch)
    head[layout.SHAPE] = shape_invariants(nucleus.contour)
    grey = cv2.cvtColor(patch.light, cv2.COLOR_RGB2GRAY) * 255
    head[layout.TEXTURE] = pack_texture(window_features(grey, patch.nucleus))
    features = [
        form_features(nucleus),
        form_features(cell),
        relation_features(nucleus, cell),
        np.log([*lobes, patch.density]),
        appearance,
        embedding(view, network) if network else [],
    ]
    largest = np.finfo(np.float16).max
    vector = np.concatenate([head, *features]).clip(-largest, largest).astype(np.float16)
    return Description(
        vector=vector,
        measurements=_measurements(patch, nucleus, cell, max(lobes), view.scale),
        shape=normalised_shape(head[layout.SHAPE]),
    )


def _nuclear_colour(patch: Patch) -> np.ndarray:
    rgb = np.array([[cv2.mean(patch.rgb, patch.nucleus.view(np.uint8))[:3]]], np.float32)
    return cv2.cvtColor(rgb / 255, cv2.COLOR_RGB2Luv)[0, 0]


def _measurements(
    patch: Patch, nucleus: Form, cell: Form, lobes: int, scale: float
) -> Measurements:
    return Measurements(
        cell_area_px2=cell.area / scale**2,
        cell_diameter_px=2 * cell.radius / scale,
        nucleus_area_px2=nucleus.area / scale**2,
        nucleus_diameter_px=2 * nucleus.radius / scale,
        nucleus_perimeter_px=nucleus.perimeter / scale,
        nucleus_to_cell_ratio=nucleus.area / cell.area,
        lobes=lobes,
        nucleus_roundness=nucleus.roundness,
        nucleus_solidity=nucleus.solidity,
        nucleus_density=patch.density / float(np.log(10)),
    )
