"""Screening smears that are composed of real PBC cells, none of which is in the library."""

import math
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

import parfocal
from parfocal.contracts.screens import Screen
from parfocal.images.picture import read_picture
from parfocal.images.pyramid import encode_tiles, write_pyramid
from parfocal.synthetic.smear import WhiteCell
from parfocal.tabular import to_csv

PBC = Path(__file__).parents[2] / "shared" / "data" / "cells" / "pbc"
PIXEL_SIZE_UM = 0.1  # nominal: PBC gives none, and its red cells are about 75 pixels wide
PATCH_PX = 356
SPACING_PX = 240  # of the patches; each keeps the pixels that are nearer to it than to any other
JITTER_PX = 20
FEATHER_PX = 5
GLASS = (250, 226, 202)
FOUND_UM = 5  # PBC's cells are only roughly centred
SAME_CELL_UM = 9  # a second cell this near is taken for a part of the first
LIBRARY_CELLS = 100  # of each class; the others go on the smears


@dataclass(frozen=True)
class Score:
    cells: int
    found: int
    twice: int
    others: int  # taken for nucleated cells, though none was placed there
    undecided: int
    wrong: int


def split(per_class: int) -> tuple[list[Path], list[Path]]:
    """The images for the library, and the others."""
    classes = [sorted(folder.glob("*.jpg")) for folder in sorted(PBC.iterdir()) if folder.is_dir()]
    shuffled = [np.random.default_rng(0).permutation(files).tolist() for files in classes]
    known = [file for files in shuffled for file in files[:per_class]]
    return known, [file for files in shuffled for file in files[per_class:]]


def add_library(lab: parfocal.Lab, files: Sequence[Path], folder: Path) -> None:
    rows = ({"file": file, "label": file.parent.name} for file in files)
    (listing := folder / "cells.csv").write_bytes(to_csv(("file", "label"), rows))
    lab.add_cells(listing, "pbc", pixel_size_um=PIXEL_SIZE_UM)


def compose(files: Sequence[Path], count: int, seed: int) -> tuple[np.ndarray, list[WhiteCell]]:
    """`count` nucleated cells with their own surroundings, among twice as many platelets' images.

    The images are turned and joined along soft seams. No outline of ours is used.
    """
    rng = np.random.default_rng(seed)
    platelets = [file for file in files if file.parent.name == "platelet"]
    nucleated = rng.permutation([file for file in files if file not in platelets])[:count].tolist()
    side = math.ceil(math.sqrt(3 * count))
    patches = rng.permutation([*nucleated, *rng.choice(platelets, side**2 - count)])
    light = np.zeros((side * SPACING_PX + PATCH_PX,) * 2 + (4,), np.float32)
    offsets = np.arange(PATCH_PX) - (PATCH_PX - 1) / 2
    nearness = np.exp((PATCH_PX / 4 - np.hypot(*np.meshgrid(offsets, offsets))) / FEATHER_PX)
    cells = []
    for (row, column), file in zip(np.ndindex(side, side), patches, strict=True):
        corner = np.array([column + 0.5, row + 0.5]) * SPACING_PX
        x, y = (corner + rng.uniform(-JITTER_PX, JITTER_PX, 2)).astype(int).tolist()
        patch = np.dstack([_patch(file, rng), np.ones_like(nearness)])
        light[y : y + PATCH_PX, x : x + PATCH_PX] += patch * nearness[..., None]
        if file not in platelets:
            cells.append(WhiteCell(file.parent.name, (x, y)))
    light = light[PATCH_PX // 2 : -PATCH_PX // 2, PATCH_PX // 2 : -PATCH_PX // 2]
    return (light[..., :3] / light[..., 3:]).clip(0, 255).astype(np.uint8), cells


def _patch(file: Path, rng: np.random.Generator) -> np.ndarray:
    image = read_picture(file)
    top, left = ((side - PATCH_PX) // 2 for side in image.shape[:2])
    square = image[top : top + PATCH_PX, left : left + PATCH_PX]
    turned = np.rot90(square[:: rng.choice([-1, 1])], rng.integers(4))
    return turned * (GLASS / np.percentile(image[::4, ::4], 90, axis=(0, 1)))


def write_slide(path: Path, image: np.ndarray, pixel_size_um: float = PIXEL_SIZE_UM) -> Path:
    shrink = PIXEL_SIZE_UM / pixel_size_um
    image = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    write_pyramid(path, encode_tiles(image), (image.shape[1], image.shape[0]), pixel_size_um)
    return path


def score(screen: Screen, truth: Sequence[WhiteCell], map_um: float = PIXEL_SIZE_UM) -> Score:
    places_um = np.array([cell.centre for cell in screen.cells]) * map_um
    true_um = np.array([cell.centre for cell in truth]) * PIXEL_SIZE_UM
    apart_um = np.linalg.norm(true_um[:, None] - places_um, axis=2)
    nucleated = np.array([cell.label != "platelet" for cell in screen.cells])
    near = (apart_um < SAME_CELL_UM) & nucleated
    pairs = [
        (true.label, screen.cells[row.argmin()].label)
        for true, row in zip(truth, apart_um, strict=True)
        if row.min() < FOUND_UM
    ]
    return Score(
        cells=len(truth),
        found=len(pairs),
        twice=int((near.sum(axis=1) > 1).sum()),
        others=int((nucleated & ~near.any(axis=0)).sum()),
        undecided=sum(label is None for _, label in pairs),
        wrong=sum(label not in (None, true) for true, label in pairs),
    )


def _runs(folder: Path) -> Iterator[tuple[str, Score, float]]:
    known, unknown = split(LIBRARY_CELLS)
    large, large_truth = compose(unknown, 400, seed=1)
    small, small_truth = compose(unknown, 100, seed=2)
    on_stage = write_slide(folder / "stage.tiff", small)
    settings = {"home": folder / "home", "simulated_slide": on_stage}
    with parfocal.connect(**settings, prompt=lambda _: True) as lab:
        add_library(lab, known, folder)
        for map_um in (0.1, 0.25):
            slide = lab.add_slide(write_slide(folder / f"large {map_um}.tiff", large, map_um))
            start = time.perf_counter()
            screen = lab.screen(slide.name, "pbc", count=None)
            seconds = time.perf_counter() - start
            yield f"map of {map_um} µm", score(screen, large_truth, map_um), seconds
        lab.calibrate(["10x", "40x", "100x"])
        lab.by_hand(shift_um=(40, -30), turn_deg=20)
        for map_um in (0.25, 1.0):
            slide = lab.add_slide(write_slide(folder / f"small {map_um}.tiff", small, map_um))
            lab.objective("10x")
            start = time.perf_counter()
            screen = lab.screen_live(slide.name, "pbc", objective="100x", count=None)
            seconds = time.perf_counter() - start
            yield f"100x live, map of {map_um} µm", score(screen, small_truth, map_um), seconds


def main() -> None:
    print(f"{'':26} cells  found  twice  others  undecided  wrong  seconds")
    with tempfile.TemporaryDirectory() as folder:
        for name, result, seconds in _runs(Path(folder)):
            print(
                f"{name:26} {result.cells:5} {result.found / result.cells:6.1%} {result.twice:6} "
                f"{result.others:7} {result.undecided:10} {result.wrong:6} {seconds:8.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
