"""Generated specimens with known truth, drawn once for the whole run."""

import cv2
import numpy as np
import pytest
import tifffile

from parfocal.images.picture import write_picture
from parfocal.synthetic.smear import KINDS, draw_cell, draw_smear

CELLS_PER_KIND = 10


def write_slide(path, image, pixel_size_um=None):
    scale = {"resolution": (1e4 / pixel_size_um,) * 2, "resolutionunit": 3} if pixel_size_um else {}
    tifffile.imwrite(path, image, tile=(256, 256), **scale)
    return path


def cut(image, centre, angle_deg, size=(640, 480), zoom=1.0):
    """A field, and its true matrix."""
    cos, sin = np.cos(np.radians(angle_deg)) / zoom, np.sin(np.radians(angle_deg)) / zoom
    linear = np.array([[cos, -sin], [sin, cos]])
    matrix = np.column_stack([linear, centre - linear @ size / 2])
    between_centres = np.column_stack([linear, matrix @ (0.5, 0.5, 1) - 0.5])
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    return cv2.warpAffine(image, between_centres, size, flags=flags, borderValue=(245,) * 3), matrix


@pytest.fixture(scope="session")
def smear_image():
    return draw_smear(2400, 1800, seed=5).image


@pytest.fixture(scope="session")
def smear_file(smear_image, tmp_path_factory):
    return write_slide(tmp_path_factory.mktemp("smear") / "smear.tiff", smear_image, 0.5)


@pytest.fixture(scope="session")
def other_smear_image():
    return draw_smear(2400, 1800, seed=6).image


@pytest.fixture(scope="session")
def other_smear_file(other_smear_image, tmp_path_factory):
    return write_slide(tmp_path_factory.mktemp("smear") / "other.tiff", other_smear_image, 0.5)


@pytest.fixture(scope="session")
def cell_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cells")
    for label in KINDS:
        (folder / label).mkdir()
        for seed in range(CELLS_PER_KIND):
            write_picture(folder / label / f"{label}{seed}.png", draw_cell(label, seed).image)
    return folder
