"""Screening smears that are composed of real PBC cells, none of which is in the library."""

import math
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import tifffile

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
SMEARS, CELLS_A_SMEAR = 4, 100

Smear = tuple[Path, list[WhiteCell]]


class Score(NamedTuple):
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
    return join(patches, rng)


def join(patches: Sequence[Path], rng: np.random.Generator) -> tuple[np.ndarray, list[WhiteCell]]:
    """A square smear of a square number of images, and where their nucleated cells lie."""
    side = math.isqrt(len(patches))
    light = np.zeros((side * SPACING_PX + PATCH_PX,) * 2 + (4,), np.float32)
    offsets = np.arange(PATCH_PX) - (PATCH_PX - 1) / 2
    nearness = np.exp((PATCH_PX / 4 - np.hypot(*np.meshgrid(offsets, offsets))) / FEATHER_PX)
    cells = []
    for (row, column), file in zip(np.ndindex(side, side), patches, strict=True):
        corner = np.array([column + 0.5, row + 0.5]) * SPACING_PX
        x, y = (corner + rng.uniform(-JITTER_PX, JITTER_PX, 2)).astype(int).tolist()
        patch = np.dstack([_patch(file, rng), np.ones_like(nearness)])
        light[y : y + PATCH_PX, x : x + PATCH_PX] += patch * nearness[..., None]
        if file.parent.name != "platelet":
            cells.append(WhiteCell(file.parent.name, (x, y)))
    light = light[PATCH_PX // 2 : -PATCH_PX // 2, PATCH_PX // 2 : -PATCH_PX // 2]
    return (light[..., :3] / light[..., 3:]).clip(0, 255).astype(np.uint8), cells


def _patch(file: Path, rng: np.random.Generator) -> np.ndarray:
    image = read_picture(file)
    if len(image) > 1.5 * PATCH_PX:  # Raabin's, which show as much film in finer pixels
        image = cv2.resize(image, (PATCH_PX, PATCH_PX), interpolation=cv2.INTER_AREA)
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


def _measure(
    lab: parfocal.Lab, screen: Callable[[str], Screen], smears: list[Smear], map_um: float
) -> str:
    """One line of the table."""
    scores, seconds = [], 0.0
    for file, truth in smears:
        scan = write_slide(file.with_stem(f"{file.stem} at {map_um}"), read_picture(file), map_um)
        slide = lab.add_slide(scan)
        start = time.perf_counter()
        scores.append(score(screen(slide.name), truth, map_um))
        seconds += time.perf_counter() - start
        lab.remove_slide(slide.name, with_marks=True)
    total = Score(*np.sum(scores, axis=0).tolist())
    return (
        f"{map_um:7} {total.cells:6} {total.found / total.cells:6.1%} {total.twice:6} "
        f"{total.others:7} {total.undecided:10} {total.wrong:6} {seconds / len(smears):10.1f}"
    )


def _write_smears(files: Sequence[Path], folder: Path) -> list[Smear]:
    """No nucleated cell is on two of them."""
    smears = []
    for number in range(SMEARS):
        image, truth = compose(files[number::SMEARS], CELLS_A_SMEAR, seed=number)
        tifffile.imwrite(file := folder / f"smear {number}.tiff", image)
        smears.append((file, truth))
    return smears


def main() -> None:
    known, unknown = split(LIBRARY_CELLS)
    with tempfile.TemporaryDirectory() as name:
        smears = _write_smears(unknown, folder := Path(name))
        on_stage = write_slide(folder / "stage.tiff", read_picture(smears[0][0]))
        settings = {"home": folder / "home", "simulated_slide": on_stage}
        with parfocal.connect(**settings, prompt=lambda _: True) as lab:
            add_library(lab, known, folder)
            print("screened     map, µm  cells  found  twice  others  undecided  wrong  s a smear")
            from_map = partial(lab.screen, library="pbc", count=None)
            for map_um in (0.1, 0.25):
                print("from the map", _measure(lab, from_map, smears, map_um), flush=True)
            lab.calibrate(["10x", "40x", "100x"])
            lab.by_hand(shift_um=(40, -30), turn_deg=20)
            live = partial(lab.screen_live, library="pbc", objective="100x", count=None)
            for map_um in (0.25, 1.0):
                lab.objective("10x")
                print("live at 100x", _measure(lab, live, smears[:1], map_um), flush=True)


if __name__ == "__main__":
    main()
