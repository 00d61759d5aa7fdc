"""Films that invite a wrong count: overlaps, pale sheets, large platelets and purple red cells."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

import cv2
import numpy as np

from benchmarks import films, screening
from benchmarks.finding import PIXEL_SIZES_UM, cut_outs, pictures, red_cells_alone
from parfocal.cells.segmentation import segment
from parfocal.images.picture import read_picture
from parfocal.smears.objects import Object, objects_of

MONONUCLEAR = [
    *((name, "lymphocyte") for name in ("pbc", "labs/raabin", "labs/lmu", "labs/marrow", "drawn")),
    *((name, "blast") for name in ("labs/lmu", "labs/marrow")),
]
HEAPS = (2, 0.5), (2, 0.65), (3, 0.55), (7, 0.6)  # cells, and their spacing
SEEDS = range(100, 106)
DEPTHS = 0.35, 0.6, 1, 1.8
PHONE_SIDE_PX = 1400


def nucleated(image: np.ndarray) -> list[Object]:
    """List the cells as a screen would show them."""
    return [found for found in objects_of(segment(image)) if found.outlines[0].nucleated]


def is_undecided(found: Object) -> bool:
    return len(found.outlines) > 1 or found.outlines[0].clump


def fate_of_heap(image: np.ndarray, count: int) -> str:
    found = nucleated(image)
    if any(map(is_undecided, found)):
        return "undecided"
    return "right" if len(found) == count else "wrong"


def pale_and_heavy(cells: Sequence[films.CutOut], count: int) -> Iterator[np.ndarray]:
    """Yield sheets with no red cells: touching or apart, sharp or small and soft, in each depth."""
    for spacing in (0.97, 1.2):
        sharp = films.sheet(cells, count, spacing)
        small = cv2.resize(sharp, None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA)
        for image, depth in product((sharp, cv2.GaussianBlur(small, (0, 0), 1.2)), DEPTHS):
            yield films.stained(image, depth)


def enlarged(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (PHONE_SIDE_PX,) * 2, interpolation=cv2.INTER_CUBIC)


def print_miscounts() -> None:
    mononuclear = [cut_outs(*each, 20) for each in MONONUCLEAR]
    _print_heaps(
        [*mononuclear, *(cut_outs("pbc", kind, 20) for kind in ("neutrophil", "monocyte"))]
    )
    for name in list(PIXEL_SIZES_UM)[:-1]:
        paths = [path for path in pictures(name) if path.parent.name != "platelet"]
        firsts = [found for path in paths for found in segment(read_picture(path)).objects[:1]]
        print(f"  {name}: {sum(found.clump for found in firsts)} clumps in {len(paths)} crops")
    counts = np.array(
        [len(nucleated(image)) for cells in mononuclear for image in pale_and_heavy(cells, 30)]
    )
    close = np.sum(abs(counts - 30) <= 1)
    print(f"Sheets of 30: {close} of {len(counts)} within one, and the least is {counts.min()}")
    for seed in range(3, 6):
        image, truth = screening.compose(screening.split(0)[1], 100, seed)
        centres = np.array([cell.centre for cell in truth])
        apart = [np.hypot(*(centres - found.centre).T).min() for found in nucleated(image)]
        others = sum(each * screening.PIXEL_SIZE_UM > screening.SAME_CELL_UM for each in apart)
        print(f"100 cells among 224 platelets: {len(apart) - others} cells, and {others} others")
    fields = list(map(read_picture, pictures("fields/eyepiece")))
    more = sum(len(nucleated(enlarged(each))) > len(nucleated(each)) + 2 for each in fields)
    print(f"Eyepiece, enlarged: over two more cells in {more} of {len(fields)} fields")


def _print_heaps(kinds: Sequence[Sequence[films.CutOut]]) -> None:
    red_cells = films.on_sheet_glass(np.vstack(red_cells_alone(3)))
    for count, spacing in HEAPS:
        heaps = (films.sheet(cells, count, spacing, seed) for cells, seed in product(kinds, SEEDS))
        fates = Counter(fate_of_heap(films.side_by_side(heap, red_cells), count) for heap in heaps)
        print(f"{count} cells at a spacing of {spacing}: {dict(sorted(fates.items()))}")
