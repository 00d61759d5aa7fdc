"""The experiments of Begelman, Lifshits and Rivlin, with their landmarks and with the default ones.

As in the paper, fields come from the mapped glass itself. The chart goes to docs/.
"""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import parfocal
from benchmarks.fields import Condition, Field, Specimen, photograph, pose
from benchmarks.sections import CELIAC, WRONG_PX
from parfocal.images.slide import open_slide
from parfocal.slides import indexing as blob_indexing
from parfocal.slides.detectors import indexer_for
from parfocal.slides.glands import indexing as gland_indexing
from parfocal.slides.glands.landmarks import find_landmarks
from parfocal.slides.hashing import Probes, hash_field
from parfocal.slides.landmarks import Landmarks, find_blobs
from parfocal.slides.table import Table
from parfocal.slides.voting import find_candidates

CHART = Path(__file__).parents[1] / "docs" / "paper-experiments.png"
CAMERA = Condition(zoom=0.5)
SHRINK = 4  # of a field, to an eighth of the slide's resolution, which both maps hold
VOTED_FIELDS = 50
LOCATED_FIELDS = 20
NOISES_PX = (0, 0.5, 1, 2)  # of the shrunk field
BASES = (5, 10, 20, 50, 100, 200, 500)
GAMMAS = (0.1, 0.3, 1, 3, 10)
ANGLES_DEG = (0, 6, 12, 45, 135)
DETECTORS = {"glands": "junctions (the paper's)", "blobs": "blobs (the default)"}

Curves = dict[str, list[float]]


def by_noise_and_bases(detector: str, fields: Sequence[Field]) -> Curves:
    """How often the vote alone, with no pixels compared, puts the true pose first."""
    table, rng = _table(detector), np.random.default_rng(0)
    hits = np.zeros((len(NOISES_PX), len(BASES)))
    for field in fields:
        landmarks = _landmarks(detector, field.image)
        for row, noise in enumerate(NOISES_PX):
            errors = rng.normal(0, noise, (len(landmarks.points), 2)) @ (1, 1j)
            noisy = landmarks._replace(points=(landmarks.points + errors).astype(np.complex64))
            probes = hash_field(noisy, SHRINK)
            for column, count in enumerate(BASES):
                candidates = find_candidates(
                    table.look_up(_of_bases(probes, count, rng)), CAMERA.size, 4
                )
                hits[row, column] += (
                    bool(candidates) and field.error_px(candidates[0].matrix) <= WRONG_PX
                )
    rates = hits / len(fields)
    return {f"σ = {noise} px": row.tolist() for noise, row in zip(NOISES_PX, rates, strict=True)}


def by_distortion(
    lab: parfocal.Lab, values: Sequence[float], fields_for: Callable[[float], list[Field]]
) -> Curves:
    """Hit rates of the whole product, which is told neither zoom nor rotation."""
    searches = {DETECTORS["glands"]: lab.locate_on_section, DETECTORS["blobs"]: lab.locate}
    curves: Curves = {name: [] for name in searches}
    for value in values:
        fields = fields_for(value)
        for name, search in searches.items():
            fixes = [(field, search(field.image, "celiac")) for field in fields]
            errors = [field.error_px(fix.matrix) for field, fix in fixes if fix]
            curves[name].append(sum(error <= WRONG_PX for error in errors) / len(fields))
    return curves


def _table(detector: str) -> Table:
    indexer = indexer_for(detector)
    with open_slide(CELIAC) as slide:
        arrays = indexer.build_map(
            indexer.index_block(slide, b) for b in indexer.plan_blocks(slide)
        )
    if detector == "glands":
        return Table([gland_indexing.entries_of(arrays)])
    return Table([blob_indexing.entries_of(arrays, blob_indexing.COARSE)])


def _landmarks(detector: str, image: np.ndarray) -> Landmarks:
    small = cv2.resize(image, None, fx=1 / SHRINK, fy=1 / SHRINK, interpolation=cv2.INTER_AREA)
    if detector == "glands":
        return find_landmarks(small)
    return find_blobs(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), blob_indexing.MIN_CONTRAST)


def _of_bases(probes: Probes, count: int, rng: np.random.Generator) -> Probes:
    """The probes of so many bases, drawn at random."""
    bases, numbers = np.unique(np.c_[probes.origins, probes.spans], axis=0, return_inverse=True)
    drawn = rng.permutation(len(bases))[numbers.ravel()] < count
    return Probes(*(column[drawn] for column in probes))


def _draw(panels: list[tuple[str, str, Sequence[float], Curves]]) -> None:
    figure = Figure(figsize=(9, 6), dpi=90, layout="constrained")
    for axes, (title, label, values, curves) in zip(
        figure.subplots(2, 2).flat, panels, strict=True
    ):
        for marker, (name, rates) in zip("oxs^", curves.items(), strict=False):
            axes.plot(rates, marker=marker, label=name, fillstyle="none")
        axes.set(title=title, xlabel=label, ylabel="hit rate", ylim=(-0.03, 1.03))
        axes.set_xticks(range(len(values)), map(str, values))
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    figure.savefig(CHART)
    Image.open(CHART).convert("RGB").quantize(64).save(CHART, optimize=True)


def main() -> None:
    specimen, rng = Specimen(CELIAC), np.random.default_rng(0)
    fields = list(specimen.fields(CAMERA, VOTED_FIELDS))
    places = [field.matrix for field in fields[:LOCATED_FIELDS]]

    def taken(matrix: np.ndarray, condition: Condition) -> Field:
        return Field(photograph(specimen.cut(matrix, CAMERA.size), condition, rng), matrix)

    def toned(gamma: float) -> list[Field]:
        return [taken(matrix, replace(CAMERA, gamma=gamma)) for matrix in places]

    def turned(angle_deg: float) -> list[Field]:
        middle = (*np.divide(CAMERA.size, 2), 1)
        return [taken(pose(matrix @ middle, angle_deg, CAMERA), CAMERA) for matrix in places]

    panels = [
        (f"Landmark noise: {name}", "bases", BASES, by_noise_and_bases(detector, fields))
        for detector, name in DETECTORS.items()
    ]
    with tempfile.TemporaryDirectory() as home, parfocal.connect(home=home) as lab:
        lab.add_slide(CELIAC, name="celiac")
        panels.append(("Illumination", "gamma", GAMMAS, by_distortion(lab, GAMMAS, toned)))
        panels.append(("Rotation", "degrees", ANGLES_DEG, by_distortion(lab, ANGLES_DEG, turned)))
    for title, label, values, curves in panels:
        print(f"{title}, by {label} {values}")
        for name, rates in curves.items():
            print(f"  {name:24}", *(f"{rate:4.0%}" for rate in rates))
    _draw(panels)


if __name__ == "__main__":
    main()
