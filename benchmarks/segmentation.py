"""Segmentation beside its peers, on public images with published masks and boxes.

Name parts to run only those: dice, fields, crops, rulers, sheets, miscounts, times.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes
from skimage.filters import threshold_multiotsu
from threadpoolctl import threadpool_limits

import parfocal
from benchmarks import finding
from benchmarks.fields import camera_faults
from benchmarks.finding import CELLS
from benchmarks.miscounts import print_miscounts
from parfocal.cells.outline import CYTOPLASM, NUCLEUS, Box
from parfocal.client import Lab
from parfocal.images.picture import read_picture

ROUNDS = 5

Example = tuple[np.ndarray, np.ndarray]  # an image and its true mask


def examples(folder: Path) -> list[Example]:
    return [
        (read_picture(Path(str(path).replace(".mask", ""))), read_picture(path)[..., 0])
        for path in sorted(folder.glob("*.mask.png"))
    ]


def restained(example: Example, rng: np.random.Generator) -> Example:
    """With the dyes' colours mixed, paler or deeper, at another magnification, by a poor camera."""
    image, mask = example
    glass = np.percentile(image, 95, axis=(0, 1))
    density = np.log(glass / (image + 1.0)) @ (np.eye(3) + rng.normal(0, 0.07, (3, 3)))
    image = np.clip(glass * np.exp(-density * rng.uniform(0.7, 1.3)), 0, 255).astype(np.uint8)
    zoom = 2 ** rng.uniform(-1, 1)
    size = round(zoom * mask.shape[1]), round(zoom * mask.shape[0])
    image = cv2.resize(image, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    return camera_faults(image, rng), cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)


def dice(found: np.ndarray, true: np.ndarray) -> float:
    return float(2 * (found & true).sum() / (found.sum() + true.sum()))


def mean_dice(method: Callable[[np.ndarray], np.ndarray], cases: list[Example]) -> np.ndarray:
    """Of the nucleus and of the whole cell, over the whole of each image."""
    pairs = ((method(image), true) for image, true in cases)
    scores = [(dice(a == NUCLEUS, b == NUCLEUS), dice(a > 0, b > 0)) for a, b in pairs]
    return np.mean(scores, axis=0)


def otsu_and_grabcut(image: np.ndarray) -> np.ndarray:
    """The darkest of three classes of green is the nucleus, and GrabCut grows the cell from it."""
    green = cv2.GaussianBlur(image[..., 1], (5, 5), 0)
    dark = (green <= threshold_multiotsu(green, 3)[0]).astype(np.uint8)
    _, labels, stats, _ = cv2.connectedComponentsWithStats(dark)
    areas = stats[1:, cv2.CC_STAT_AREA]
    nucleus = binary_fill_holes(np.isin(labels, 1 + np.flatnonzero(areas > 0.15 * areas.max())))
    distance = cv2.distanceTransform((~nucleus).astype(np.uint8), cv2.DIST_L2, 3)
    seeds = np.select(
        [nucleus, *(distance < radii * np.sqrt(nucleus.sum() / np.pi) for radii in (0.5, 1.5))],
        [cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_PR_BGD],
        cv2.GC_BGD,
    ).astype(np.uint8)
    cv2.setRNGSeed(0)
    cv2.grabCut(image, seeds, None, np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK)
    return np.where(nucleus, NUCLEUS, CYTOPLASM * np.isin(seeds, (cv2.GC_FGD, cv2.GC_PR_FGD)))


def cpu_ms(method: Callable[[np.ndarray], object], images: list[np.ndarray]) -> float:
    """Mean for an image, over all of the process's threads."""
    start = time.process_time()
    for image in images:
        method(image)
    return 1000 * (time.process_time() - start) / len(images)


def print_dice(lab: Lab) -> None:
    print(f"{'Dice, nucleus / cell':28}{'Parfocal':>16}{'Otsu, GrabCut':>16}")
    for name in ("jtsc", "cellavision"):
        plain, rng = examples(CELLS / "masks" / name), np.random.default_rng(1)
        altered = [restained(example, rng) for example in plain]
        for title, cases in ((name, plain), (f"{name}, restained", altered)):
            methods = (lambda image: lab.segment(image).mask(), otsu_and_grabcut)
            scores = ("{:.3f} / {:.3f}".format(*mean_dice(method, cases)) for method in methods)
            print(f"  {title:26}" + "".join(f"{score:>16}" for score in scores))


def print_times(lab: Lab) -> None:
    images = [image for image, _ in examples(CELLS / "masks" / "cellavision")]
    methods = (lab.segment, lambda image: cv2.pyrMeanShiftFiltering(image, 5, 16))
    rounds = [[cpu_ms(method, images) for method in methods] for _ in range(ROUNDS)]
    ours, peer = np.median(rounds, axis=0)
    print(f"300x300: {ours:.1f} ms; pyrMeanShiftFiltering {peer:.1f} ms; {peer / ours:.1f}x faster")
    mosaic = np.tile(np.vstack([np.hstack(images[row::5]) for row in range(5)]), (2, 2, 1))
    cells, seconds = len(lab.segment(mosaic).cells), cpu_ms(lab.segment, [mosaic]) / 1000
    title = f"{mosaic.size / 3e6:.0f}-megapixel mosaic of {4 * len(images)} of them"
    print(f"{title}: {cells} cells in {seconds:.1f} s")


def main() -> None:
    cv2.setNumThreads(1)
    with (
        threadpool_limits(1),
        tempfile.TemporaryDirectory() as home,
        parfocal.connect(home=home) as lab,
    ):

        def find(image: np.ndarray) -> list[Box]:
            return [cell.box for cell in lab.segment(image).cells]

        parts = {
            "dice": lambda: print_dice(lab),
            "fields": lambda: finding.print_fields(find),
            "crops": lambda: finding.print_crops(find),
            "rulers": finding.print_rulers,
            "sheets": lambda: finding.print_sheets(lab),
            "miscounts": print_miscounts,
            "times": lambda: print_times(lab),
        }
        for name in sys.argv[1:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
