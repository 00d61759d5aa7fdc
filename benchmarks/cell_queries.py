"""Real cell images, and the ways in which the retrieval benchmark spoils them."""

from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.fields import Condition, Specimen, camera_faults

DATA = Path(__file__).parents[2] / "shared" / "data"
PBC = DATA / "cells" / "pbc"
TISSUE_SLIDES = ("celiac.tiff", "cmu_small_region.svs", "cytology.tiff")
GAMMAS = (0.8, 1.25)
CROP_SIZE = (360, 363)  # that of most PBC images

Change = Callable[[np.ndarray], np.ndarray]


def pbc_files() -> list[Path]:
    """By class, then name. A file's label is its folder's name."""
    return sorted(PBC.glob("*/*.jpg"))


def with_faults(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Turned by any angle, under another gamma, through a poor camera."""
    height, width = image.shape[:2]
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(0, 360), 1)
    turned = cv2.warpAffine(image, turn, (width, height), borderMode=cv2.BORDER_REFLECT)
    gamma = np.exp(rng.uniform(*np.log(GAMMAS)))
    tones = np.rint(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8)
    return camera_faults(cv2.LUT(turned, tones), rng)


def zoomed(zoom: float) -> Change:
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return lambda image: cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=method)


def blurred(sigma_px: float) -> Change:
    return lambda image: cv2.GaussianBlur(image, (0, 0), sigma_px)


def tissue_crops(count: int) -> Iterator[np.ndarray]:
    """`count` from each slide as scanned, and as many enlarged until nuclei are blood-cell size."""
    for name in TISSUE_SLIDES:
        specimen = Specimen(DATA / "slides" / name)
        for zoom in (1, 4):
            for field in specimen.fields(Condition(size=CROP_SIZE, zoom=zoom), count):
                yield field.image
