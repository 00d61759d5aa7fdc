"""A simulated neighbouring section, and how well its fields are found on the real one.

The section is a quilt. Each patch, about two nuclei wide, is copied from a distant part of the
tissue whose blurred colours are alike, so no nucleus stays in its place, and glands
survive only as well as the patches imitate them. It is also squeezed, warped and restained.
Unlike in a real series, no gland ends, branches or appears, and nothing folds or tears.
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import openslide
from scipy.spatial import KDTree

import parfocal
from benchmarks.fields import Condition, Field, Specimen, camera_faults

SLIDES = Path(__file__).parents[2] / "shared" / "data" / "slides"
CELIAC = SLIDES / "celiac.tiff"
PIECE = (1400, 100, 7300, 5800)  # of its four; the detector was tuned on another
WRONG_PX = 75.0  # half the width of a gland
FIELDS = 20
ZOOMS = {f"zoom {zoom}": Condition(zoom=zoom) for zoom in (0.25, 0.5, 1)}
FAULTS = {
    "zoom 1.5": Condition(zoom=1.5),
    "mirrored": Condition(zoom=0.5, mirrored=True),
    "gamma 0.1": Condition(zoom=0.5, gamma=0.1),
    "gamma 10": Condition(zoom=0.5, gamma=10),
    "eyepiece": Condition(zoom=0.5, eyepiece=True),
    "half ink": Condition(zoom=0.5, ink=True),
}

PATCH_PX = 24
SEAM_PX = 4
GUIDE_CELLS = 6  # across a patch, in the smaller picture on which patches are chosen
GUIDE_SIGMA = 1.5
GUIDE_OFFSETS = (-4, -1, 1, 4)
GUIDE_COMPONENTS = 10
DONORS_PER_PATCH = 3
NEAREST_DONORS = 32
DISTANT_PX = 300
SQUEEZE = 0.03  # by the knife
WARP_PX = 8.0  # the standard deviation of each coordinate
WARP_SPACING_PX = 500
GLASS_GREEN = 220
STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])  # H, E, the rest
RESTAINING = (1.15, 0.6, 1.0)

Box = tuple[int, int, int, int]


class Section:
    """The neighbour of a box (x0, y0, x1, y1) of a slide.

    `distance` multiplies the patches' size and the deformation, for a section further away.
    """

    def __init__(
        self, slide: Path, box: Box, *, distance: int = 1, deformed: bool = True, seed: int = 0
    ) -> None:
        rng = np.random.default_rng(seed)
        self._corner, size = box[:2], (box[2] - box[0], box[3] - box[1])
        self._shifts = _deformation(size, rng) * (distance if deformed else 0)
        displaced = _displaced(cut(slide, box), self._shifts)
        self.image = _restained(_quilt(displaced, PATCH_PX * distance, rng))
        self._specimen = Specimen(self.image)

    def fields(self, condition: Condition, count: int, *, seed: int = 0) -> Iterator[Field]:
        """Fields of the section, each with the matrix that best lays it on the original slide."""
        for field in self._specimen.fields(condition, count, seed=seed):
            yield Field(field.image, self._on_slide(field.matrix, condition))

    def _on_slide(self, matrix: np.ndarray, condition: Condition) -> np.ndarray:
        x, y = np.meshgrid(*(np.linspace(0, side, 16) for side in condition.size))
        in_field = np.stack([x.ravel(), y.ravel(), np.ones(x.size)])
        on_section = (matrix @ in_field).T
        columns, rows = on_section.astype(int).T
        on_slide = on_section + self._shifts[rows, columns] + self._corner
        tissue = self.image[rows, columns, 1] < GLASS_GREEN  # bare glass corresponds to nothing
        turn, shift = np.polyfit(on_section[tissue] @ (1, 1j), on_slide[tissue] @ (1, 1j), 1)
        moved = [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]]
        return moved @ np.vstack([matrix, (0, 0, 1)])


def cut(slide: Path, box: Box) -> np.ndarray:
    with openslide.open_slide(slide) as scan:
        region = scan.read_region(box[:2], 0, (box[2] - box[0], box[3] - box[1]))
    return np.asarray(region.convert("RGB"))


def _deformation(size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """For each pixel of the section, how far away (x, y) its tissue lies in the original."""
    columns, rows = (side // WARP_SPACING_PX + 2 for side in size)
    knots = rng.normal(0, WARP_PX, (rows, columns, 2)).astype(np.float32)
    shifts = cv2.resize(knots, size, interpolation=cv2.INTER_CUBIC)
    shifts[..., 0] += SQUEEZE * (np.arange(size[0], dtype=np.float32) - size[0] / 2)
    return shifts


def _displaced(image: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return cv2.remap(image, shifts, None, flags, borderMode=cv2.BORDER_REPLICATE)


def _quilt(image: np.ndarray, patch_px: int, rng: np.random.Generator) -> np.ndarray:
    height, width = image.shape[:2]
    reach = patch_px // 2 + SEAM_PX
    centres = np.mgrid[0 : height + reach : patch_px, 0 : width + reach : patch_px].reshape(2, -1).T
    donors = _choose_donors(image, centres, patch_px, rng)
    ramp = np.clip((reach - abs(np.arange(-reach, reach) + 0.5)) / (2 * SEAM_PX), 0, 1)
    window = np.outer(ramp, ramp).astype(np.float32)[..., None]
    quilt = np.zeros((height + 3 * reach, width + 3 * reach, 3), np.float32)
    for (top, left), (y, x) in zip(centres.tolist(), donors.tolist(), strict=True):
        patch = image[y - reach : y + reach, x - reach : x + reach]
        quilt[top : top + 2 * reach, left : left + 2 * reach] += window * patch
    return cv2.convertScaleAbs(quilt[reach : reach + height, reach : reach + width])


def _choose_donors(
    image: np.ndarray, centres: np.ndarray, patch_px: int, rng: np.random.Generator
) -> np.ndarray:
    """For each centre (row, column), a distant one that looks the same when blurred."""
    shrink = patch_px // GUIDE_CELLS
    small = cv2.resize(image, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    guide = cv2.GaussianBlur(small.astype(np.float32), (0, 0), GUIDE_SIGMA)
    offsets = np.stack(np.meshgrid(GUIDE_OFFSETS, GUIDE_OFFSETS), axis=-1).reshape(-1, 2)

    def looks(places: np.ndarray) -> np.ndarray:
        samples = (places[:, None] // shrink + offsets).clip(0, np.array(guide.shape[:2]) - 1)
        return guide[samples[..., 0], samples[..., 1]].reshape(len(places), -1)

    donors = rng.integers(
        patch_px, np.array(image.shape[:2]) - patch_px, (DONORS_PER_PATCH * len(centres), 2)
    )
    offered = looks(donors)
    axes = np.linalg.eigh(np.cov(offered.T))[1][:, -GUIDE_COMPONENTS:]
    _, nearest = KDTree(offered @ axes).query(looks(centres) @ axes, k=NEAREST_DONORS, eps=1)
    distances = np.linalg.norm(donors[nearest] - centres[:, None], axis=2)
    chosen = distances.clip(max=DISTANT_PX).argmax(
        axis=1
    )  # the likest distant one, or the farthest
    return donors[nearest[np.arange(len(centres)), chosen]]


def _restained(image: np.ndarray) -> np.ndarray:
    """More haematoxylin and less eosin."""
    densities = cv2.LUT(image, -np.log(np.arange(1, 257, dtype=np.float32) / 256))
    mixing = np.linalg.inv(STAINS) @ np.diag(RESTAINING) @ STAINS
    return cv2.convertScaleAbs(cv2.exp(cv2.transform(densities, -mixing.T)), alpha=255)


def strangers() -> Iterator[tuple[str, list[np.ndarray]]]:
    """Fields that are nowhere on PIECE."""
    rng = np.random.default_rng(0)
    with openslide.open_slide(CELIAC) as scan:
        others = np.asarray(scan.read_region((0, 6400), 1, (4096, 2048)).convert("RGB"))
    sources = {
        "other pieces of the biopsy": (others, (1, 2, 4)),  # at a quarter of the resolution
        "another H&E slide": (SLIDES / "cmu_small_region.svs", (1,)),
        "cytology": (SLIDES / "cytology.tiff", (0.5,)),
    }
    for name, (source, zooms) in sources.items():
        specimen = Specimen(source)
        batches = (specimen.fields(Condition(zoom=z), 2 * FIELDS, min_tissue=0.03) for z in zooms)
        yield name, [field.image for batch in batches for field in batch]
    yield "glass", [camera_faults(np.full((768, 1024, 3), 240), rng) for _ in range(FIELDS)]
    grains = (rng.integers(0, 256, (side, side, 3), np.uint8) for side in range(4, 7 * FIELDS, 7))
    yield (
        "noise",
        [cv2.resize(grain, (768, 768), interpolation=cv2.INTER_CUBIC) for grain in grains],
    )


def _report(lab: parfocal.Lab, title: str, fields: Iterator[Field]) -> None:
    errors, seconds, same_glass = [], [], 0
    for field in fields:
        start = time.process_time()
        fix = lab.locate_on_section(field.image, "celiac")
        seconds.append(time.process_time() - start)
        errors += [field.error_px(fix.matrix)] if fix else []
        same_glass += lab.locate(field.image, "celiac") is not None
    wrong = sum(error > WRONG_PX for error in errors)
    spread = f"{np.median(errors):.0f} | {max(errors):.0f}" if errors else " | "
    counts = f"{len(errors) - wrong} | {wrong}"
    print(
        f"| {title} | {counts} | {spread} | {np.median(seconds):.2f} | {same_glass} |", flush=True
    )


def main() -> None:
    series = {
        "next": ({}, ZOOMS | FAULTS),
        "next, not deformed": ({"deformed": False}, ZOOMS),
        "twice as far": ({"distance": 2}, ZOOMS),
        "three times as far": ({"distance": 3}, ZOOMS),
    }
    with tempfile.TemporaryDirectory() as home, parfocal.connect(home=home) as lab:
        lab.add_slide(CELIAC, name="celiac")
        print(
            f"| Section | Field | Hits of {FIELDS} | Wrong | Median error | Largest | CPU s ",
            end="",
        )
        print("| Taken for the same glass |\n" + "|---" * 8 + "|")
        for name, (options, conditions) in series.items():
            section = Section(CELIAC, PIECE, **options)
            for seed, (label, condition) in enumerate(conditions.items()):
                _report(lab, f"{name} | {label}", section.fields(condition, FIELDS, seed=seed))

        cv2.imwrite(f"{home}/piece.bmp", cv2.cvtColor(cut(CELIAC, PIECE), cv2.COLOR_RGB2BGR))
        lab.add_slide(f"{home}/piece.bmp", name="piece")
        for name, images in strangers():
            answers = sum(lab.locate_on_section(image, "piece") is not None for image in images)
            print(f"{name}: {answers} answers to {len(images)} fields", flush=True)


if __name__ == "__main__":
    main()
