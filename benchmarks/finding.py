"""Finding each white cell once: in fields, in other stains, in crops and in sheets."""

import csv
import math
import tempfile
import time
import tracemalloc
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import binary_fill_holes, find_objects, label
from skimage.feature import peak_local_max
from skimage.filters import threshold_multiotsu
from skimage.segmentation import watershed

from benchmarks import films
from benchmarks.cell_queries import DATA
from benchmarks.screening import write_slide
from parfocal.cells.outline import Box
from parfocal.cells.segmentation import segment
from parfocal.cells.segmentation.masks import quantile
from parfocal.client import Lab
from parfocal.images.picture import read_picture
from parfocal.synthetic import smear

CELLS = DATA / "cells"
PIXEL_SIZES_UM = {
    "pbc": 0.1,
    "labs/raabin": 0.06,
    "labs/lmu": 0.072,
    "labs/marrow": 0.09,
    "fields/aslan": 0.15,
}
SHEET_PIXEL_SIZE_UM = 0.1
STAINS = [(0.5, None), (1.5, None), (2.5, None), *((1.5, hue) for hue in films.HUES)]
HALVES = {"first half": slice(0, None, 2), "second half": slice(1, None, 2)}
CELL_WIDTHS_UM = 5, 24
BLACK = 50  # the peer is spared the surround
NEAREST_OTHER = 1 / 3  # of a box's width, from its middle
MAX_ELONGATION = 1.8

Finder = Callable[[np.ndarray], list[Box]]


class Field(NamedTuple):
    image: np.ndarray
    white_cells: list[Box]
    red_cells: list[Box]

    def stained(self, depth: float, hue: str | None) -> Field:
        return self._replace(image=films.stained(self.image, depth, hue, self.white_cells))


def pictures(name: str) -> list[Path]:
    return sorted((CELLS / name).rglob("*.jpg"))


def labelled_fields(name: str) -> list[Field]:
    with (CELLS / "fields" / name / "boxes.csv").open() as file:
        rows = list(csv.DictReader(file))

    def boxes(path: Path, kind: str) -> list[Box]:
        own = (row for row in rows if (row["file"], row["label"]) == (path.name, kind))
        return [tuple(int(row[side]) for side in ("xmin", "ymin", "xmax", "ymax")) for row in own]

    paths = pictures(f"fields/{name}")
    return [Field(read_picture(path), boxes(path, "WBC"), boxes(path, "RBC")) for path in paths]


def otsu_and_watershed(image: np.ndarray) -> list[Box]:
    """The darkest of three classes of green is nuclei, which a watershed of their depth parts."""
    green = cv2.GaussianBlur(image[..., 1], (5, 5), 0)
    lit = cv2.erode(image.max(axis=2), np.ones((9, 9))) > BLACK
    dark = lit & (green <= threshold_multiotsu(green[lit], 3)[0])
    dark = binary_fill_holes(dark) & lit
    depth = cv2.distanceTransform(dark.astype(np.uint8), cv2.DIST_L2, 3)
    thickness = quantile(depth[dark], 0.98)
    peaks = peak_local_max(depth, int(thickness) + 1, thickness / 2, exclude_border=False)
    seeds = np.zeros(dark.shape, bool)
    seeds[tuple(peaks.T)] = True
    parts = find_objects(watershed(-depth, label(seeds)[0], mask=dark))
    boxes = [(columns.start, rows.start, columns.stop, rows.stop) for rows, columns in parts]
    return sorted(boxes, key=lambda box: math.dist(middle(box), np.divide(dark.shape[::-1], 2)))


def middle(box: Box) -> np.ndarray:
    return np.reshape(box, (2, 2)).mean(axis=0)


def is_on(found: Box, true: Box) -> bool:
    """Centred in the labelled box, and under twice as wide."""
    (x, y), width = middle(found), found[2] - found[0]
    return true[0] <= x <= true[2] and true[1] <= y <= true[3] and width < 2 * (true[2] - true[0])


def score_fields(find: Finder, fields: Sequence[Field]) -> Counter[str]:
    """Count the labelled cells, the white ones found, and the outlines on white, red or neither."""
    score: Counter[str] = Counter()
    for image, white_cells, red_cells in fields:
        boxes = find(image)
        score.update(white=len(white_cells), red=len(red_cells))
        score["found"] += sum(any(is_on(box, true) for box in boxes) for true in white_cells)
        for box in boxes:
            if any(is_on(box, true) for true in white_cells):
                score["on white"] += 1
            else:
                score["on red" if any(is_on(box, true) for true in red_cells) else "others"] += 1
    return score


def is_one_central_cell(boxes: list[Box], shape: tuple[int, ...], pixel_size_um: float) -> bool:
    """The first box holds the crop's centre, has a cell's size and shape, and no other in it."""
    if not boxes:
        return False
    (x0, y0, x1, y1), *others = boxes
    narrow, wide = sorted(pixel_size_um * side for side in (x1 - x0, y1 - y0))
    return (
        x0 <= shape[1] / 2 <= x1
        and y0 <= shape[0] / 2 <= y1
        and CELL_WIDTHS_UM[0] < narrow <= wide < CELL_WIDTHS_UM[1]
        and wide < MAX_ELONGATION * narrow
        and all(
            np.hypot(*(middle(other) - middle(boxes[0])) / (x1 - x0, y1 - y0)) > NEAREST_OTHER
            for other in others
        )
    )


def cut_outs(name: str, kind: str, count: int = 40) -> list[films.CutOut]:
    """Cut cells out along their own outlines, or take drawn ones, at the sheets' scale."""
    if name == "drawn":
        zoom = smear.PIXEL_SIZE_UM / SHEET_PIXEL_SIZE_UM
        drawn = (smear.draw_cell(kind, seed) for seed in range(count))
        return [films.CutOut.of(cell.image, cell.mask, zoom, glass=smear.GLASS) for cell in drawn]
    cells = []
    for image in map(read_picture, pictures(f"{name}/{kind}")[::-1][:count]):
        found, zoom = segment(image), PIXEL_SIZES_UM[name] / SHEET_PIXEL_SIZE_UM
        (x0, y0, x1, y1), mask = found.objects[0].box, found.objects[0].mask
        if not found.objects[0].cut_off:
            cells.append(films.CutOut.of(image[y0:y1, x0:x1], mask, zoom, glass=found.background))
    return cells


def red_cells_alone(count: int) -> list[np.ndarray]:
    """The strips above the platelets of PBC's crops."""
    return [read_picture(path)[:130, :360] for path in pictures("pbc/platelet")[:count]]


def sheets() -> Iterator[tuple[str, np.ndarray, int]]:
    red_cells = films.on_sheet_glass(np.vstack(red_cells_alone(8)))
    for name in ("pbc", "labs/raabin", "labs/lmu", "drawn"):
        lymphocytes, neutrophils = (cut_outs(name, kind) for kind in ("lymphocyte", "neutrophil"))
        touching, others = films.sheet(lymphocytes, 64, 0.97), films.sheet(neutrophils, 64, 1.2)
        yield f"{name}, beside 64 neutrophils", films.side_by_side(touching, others), 128
        overlapping = films.sheet(lymphocytes, 200, 0.88)
        yield f"{name}, overlapping, red cells", films.side_by_side(overlapping, red_cells), 200
        yield f"{name}, touching", films.sheet(lymphocytes, 800, 0.97), 800


def print_fields(find: Finder) -> None:
    def row(title: str, fields: Sequence[Field]) -> None:
        print(f"  {title:26}", end="")
        for score in (score_fields(each, fields) for each in (find, otsu_and_watershed)):
            each = score["on white"] / max(score["found"], 1)
            red = f"{score['on red']}/{score['red']}" if score["red"] else "-"
            print(
                f"{score['found']:8}/{score['white']}{each:6.2f}{red:>10}{score['others']:7}",
                end="",
            )
        print()

    print("Fields: found, outlines each, red cells outlined, others; Parfocal, then Otsu")
    for name in ("aslan", "bccd", "eyepiece"):
        fields = labelled_fields(name)
        for half, chosen in HALVES.items():
            row(f"{name}, {half}", fields[chosen])
        for depth, hue in STAINS:
            row(f"{name}, x{depth} {hue or ''}", [field.stained(depth, hue) for field in fields])
    strips = red_cells_alone(25)
    strips += [films.stained(strip, *stain) for strip in strips for stain in STAINS]
    ours, peer = (sum(len(each(strip)) for strip in strips) for each in (find, otsu_and_watershed))
    print(f"{len(strips)} strips of red cells alone, in those stains: {ours} cells; Otsu {peer}")


def print_crops(find: Finder) -> None:
    print("Crops in which the first cell is not one whole central cell; Parfocal, then Otsu")
    for name, pixel_size_um in list(PIXEL_SIZES_UM.items())[:-1]:
        for half, chosen in HALVES.items():
            paths = [path for path in pictures(name)[chosen] if path.parent.name != "platelet"]
            right = [
                [
                    is_one_central_cell(each(image), image.shape, pixel_size_um)
                    for each in (find, otsu_and_watershed)
                ]
                for image in map(read_picture, paths)
            ]
            ours, peer = len(paths) - np.sum(right, axis=0)
            print(f"  {f'{name}, {half}':26}{ours:5}{peer:5} of {len(paths)}")


def print_rulers() -> None:
    print("Red cells' diameter in µm: least, 5%, median, 95%, most")
    for name, pixel_size_um in PIXEL_SIZES_UM.items():
        sizes = [segment(read_picture(path)).red_cell_diameter_px for path in pictures(name)]
        known = pixel_size_um * np.array([size for size in sizes if size])
        spread = "".join(f"{size:6.1f}" for size in np.percentile(known, [0, 5, 50, 95, 100]))
        print(f"  {name:14}{len(known):5} of {len(sizes):<5}{spread}")


def print_sheets(lab: Lab) -> None:
    print(f"{'Sheets of lymphocytes':38} true segment screen  Otsu")
    for title, image, count in sheets():
        with tempfile.TemporaryDirectory() as folder:
            lab.add_slide(write_slide(Path(folder, "sheet.tiff"), image), title.replace("/", " "))
        screen = lab.screen(title.replace("/", " "), count=None)
        counts = len(lab.segment(image).cells), screen.differential.white_cells
        print(f"  {title:36}{count:5}{counts[0]:8}{counts[1]:7}{len(otsu_and_watershed(image)):6}")
    lymphocytes = cut_outs("pbc", "lymphocyte")
    for count in (50, 200, 800):
        image, start = films.sheet(lymphocytes, count, 0.97), time.process_time()
        lab.segment(image)
        seconds = time.process_time() - start
        tracemalloc.start()
        lab.segment(image)
        print(
            f"  {count} cells: {seconds:.2f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"
        )
        tracemalloc.stop()
