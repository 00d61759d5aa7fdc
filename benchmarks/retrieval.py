"""How well, and how fast, a search names real cells: `python -m benchmarks.retrieval`."""

import argparse
import csv
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import parfocal
from benchmarks import cell_queries, retrieval_speed
from benchmarks.cell_queries import Change, blurred, pbc_files, with_faults, zoomed
from parfocal.client import Lab
from parfocal.contracts.cells import SearchResult
from parfocal.images.picture import read_picture

LIBRARY = "pbc"
FOLDS = 10
PARTS = ("accuracy", "faults", "refusals", "unknown", "speed", "million")
NOMINAL_PIXEL_UM = 0.1  # only ratios to it matter
TISSUE_CROPS = 20  # of each slide, at each zoom
SPOILED: dict[str, tuple[Change, float | None]] = {  # the change, and the zoom that is declared
    "0.25x, not declared": (zoomed(0.25), None),
    "0.5x, not declared": (zoomed(0.5), None),
    "2x, not declared": (zoomed(2), None),
    "0.25x, declared": (zoomed(0.25), 0.25),
    "0.5x, declared": (zoomed(0.5), 0.5),
    "2x, declared": (zoomed(2), 2),
    "blur 1.5 px": (blurred(1.5), None),
    "blur 3 px": (blurred(3), None),
}


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all but the last"
    )
    parts = parser.parse_args(arguments).parts or PARTS[:-1]
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part named {min(unknown)}")
    files = pbc_files()
    with tempfile.TemporaryDirectory() as folder:
        with parfocal.connect(home=folder, broker_url="", store_url="") as lab:
            _add(lab, files)
            print(f"{'Retrieval, PBC':30}{'queries':>8}{'right':>8}{'wrong':>8}{'none':>8}")
            if "accuracy" in parts:
                _accuracy(lab)
            if "faults" in parts:
                _faults(lab, files)
            if "refusals" in parts:
                _refusals(lab, files[::FOLDS])
            if "unknown" in parts:
                _unknown_classes(lab, files)
            if "speed" in parts:
                retrieval_speed.against_dinov2(lab, LIBRARY)
        if "million" in parts:
            retrieval_speed.among_a_million(Path(folder), LIBRARY)


def _accuracy(lab: Lab) -> None:
    evaluation = lab.evaluate(LIBRARY, folds=FOLDS)
    size = lab.library(LIBRARY).size  # more than were evaluated, if some showed no cell
    for title, scores in [("ten-fold", evaluation.default), ("paper's metric", evaluation.paper)]:
        confusion = np.array(scores.confusion)
        right = np.trace(confusion)
        _print_row(title, size, right, confusion[:, :-1].sum() - right, f"J = {scores.j:.2f}")


def _faults(lab: Lab, files: list[Path]) -> None:
    rng, answers = np.random.default_rng(0), []
    for fold in range(FOLDS):
        with _left_out(lab, held := files[fold::FOLDS]):
            for file in held:
                answers.append((file, lab.search(with_faults(read_picture(file), rng), LIBRARY)))
    _print_answers("turned, gamma, camera faults", answers)


def _refusals(lab: Lab, held: list[Path]) -> None:
    with _left_out(lab, held):
        for title, (change, zoom) in SPOILED.items():
            pixel_um = NOMINAL_PIXEL_UM / zoom if zoom else None
            images = (change(read_picture(file)) for file in held)
            results = (lab.search(image, LIBRARY, pixel_size_um=pixel_um) for image in images)
            _print_answers(title, list(zip(held, results, strict=True)))
    crops = cell_queries.tissue_crops(TISSUE_CROPS)
    _print_answers("tissue", [(Path("tissue/crop"), lab.search(crop, LIBRARY)) for crop in crops])


def _unknown_classes(lab: Lab, files: list[Path]) -> None:
    answers = []
    for label in lab.library(LIBRARY).classes:
        with _left_out(lab, held := [file for file in files if file.parent.name == label]):
            answers += [(file, lab.search(file, LIBRARY)) for file in held]
        _print_answers(f"{label} left out", answers[-len(held) :])
    _print_answers("each class left out", answers)


@contextmanager
def _left_out(lab: Lab, files: list[Path]) -> Iterator[None]:
    """The library, and so its model, without these cells."""
    names = {file.name for file in files}
    lab.remove_cells([cell.id for cell in lab.cells(LIBRARY) if cell.image.name in names], LIBRARY)
    yield
    _add(lab, files)


def _add(lab: Lab, files: list[Path]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder, "cells.csv")
        with listing.open("w", newline="") as text:
            csv.writer(text).writerows([("file", "label"), *((f, f.parent.name) for f in files)])
        lab.add_cells(listing, LIBRARY, pixel_size_um=NOMINAL_PIXEL_UM)


def _print_answers(title: str, answers: list[tuple[Path, SearchResult]]) -> None:
    right = sum(result.suggestion == file.parent.name for file, result in answers)
    reasons = Counter(result.reason for _, result in answers if result.reason)
    note = ", ".join(f"{reason} {count}" for reason, count in reasons.most_common(3))
    _print_row(title, len(answers), right, len(answers) - right - reasons.total(), note)


def _print_row(title: str, total: int, right: int, wrong: int, note: str) -> None:
    shares = "".join(f"{count / total:8.1%}" for count in (right, wrong, total - right - wrong))
    print(f"{title:30}{total:8}{shares}  {note}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
