"""Naming the cells of other laboratories, beside the peer: `python -m benchmarks.laboratories`."""

import argparse
import csv
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

import parfocal
from benchmarks import dinov2_peer as peer
from benchmarks import screening
from benchmarks.cell_queries import DATA
from parfocal.client import Lab
from parfocal.contracts.screens import Screen
from parfocal.tabular import to_csv

PARTS = ("rapid-stain", "left-out", "own", "films")
NORMAL = ("neutrophil", "lymphocyte", "monocyte", "eosinophil", "basophil")
# A folder, its pixel size in µm, and that every so-manyth cell was a query while tuning.
LABORATORIES = {
    "pbc": ("pbc", 0.1, 4),
    "raabin": ("labs/raabin", 0.06, 2),
    "lmu": ("labs/lmu", 0.072, 1),
    "marrow": ("labs/marrow", 0.09, 2),
}
RAPID_STAIN, RAPID_STAIN_UM = DATA / "cells" / "masks" / "jtsc", 0.14  # a guess, from cells' sizes
MIXES = {"pbc": (59, 30, 7, 3, 1), "raabin": (28, 15, 3, 2, 1)}  # as many as three films can have
OWN_CELLS, FOLDS, SURE = 10, 10, 0.9


class Known(NamedTuple):
    file: Path
    pixel_size_um: float
    label: str


def cells_of(name: str, *, untuned: bool = False) -> list[Known]:
    folder, size_um, step = LABORATORIES[name]
    return [
        Known(file, size_um, label.name)
        for label in sorted(filter(Path.is_dir, (DATA / "cells" / folder).iterdir()))
        for number, file in enumerate(sorted(label.iterdir()))
        if not untuned or step == 1 or number % step
    ]


def add(lab: Lab, cells: Sequence[Known], library: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder, "cells.csv")
        listing.write_bytes(to_csv(Known._fields, (cell._asdict() for cell in cells)))
        lab.add_cells(listing, library)


def remove(lab: Lab, cells: Sequence[Known], library: str) -> None:
    gone = {(cell.file.name, cell.pixel_size_um, cell.label) for cell in cells}
    ids = [c.id for c in lab.cells(library) if (c.image.name, c.pixel_size_um, c.label) in gone]
    lab.remove_cells(ids, library)


def report(
    lab: Lab,
    title: str,
    library: str,
    known: Sequence[Known],
    queries: Sequence[Known],
    *,
    stated: bool = True,
) -> None:
    """One row for the normal cells among the queries, and one for the blasts."""
    for labels in (NORMAL, ("blast",)):
        if not (asked := [cell for cell in queries if cell.label in labels]):
            continue
        results = [
            lab.search(cell.file, library, pixel_size_um=cell.pixel_size_um if stated else None)
            for cell in asked
        ]
        truth = np.array([cell.label for cell in asked])
        said = np.array([result.suggestion or "" for result in results])
        rival = peer.name(known, asked) if peer.IS_INSTALLED else None
        if labels != NORMAL:
            shares = [np.isin(answers, NORMAL).mean() for answers in (said, rival)]
            text = f"{shares[0]:.0%} given a normal class, {np.mean(said == truth):.0%} named"
            print(f"{'  its blasts':34}{len(asked):6}  {text}; peer {_peer(shares[1])}", flush=True)
            continue
        likeliest = np.array([next(iter(result.likeliest), "") for result in results])
        sure = np.array([(result.confidence or 0) >= SURE for result in results])
        right = said == truth
        shares = [right.mean(), np.mean(~right & (said != "")), np.mean(likeliest == truth)]
        print(
            f"{title:34}{len(asked):6}{''.join(f'{share:10.1%}' for share in shares)}"
            f"{_peer(np.mean(rival == truth)):>8}  {right[sure].sum()} of {sure.sum()}",
            flush=True,
        )


def _peer(share: float) -> str:
    return f"{share:.1%}" if peer.IS_INSTALLED else "-"


def _rapid_stain(lab: Lab, everything: list[Known]) -> None:
    with (RAPID_STAIN / "labels.csv").open() as text:
        rows = list(csv.DictReader(text))
    cells = [Known(RAPID_STAIN / row["file"], RAPID_STAIN_UM, row["label"]) for row in rows]
    report(lab, "all four -> jtsc", "all", everything, cells)
    report(lab, "  no pixel size given", "all", everything, cells, stated=False)
    add(lab, few := _some_of_each(cells), "all")
    rest = [cell for cell in cells if cell not in few]
    report(lab, f"  with {OWN_CELLS} of its own a class", "all", everything + few, rest)
    remove(lab, few, "all")


def _left_out(lab: Lab, everything: list[Known]) -> None:
    for name in LABORATORIES:
        own, queries = cells_of(name), cells_of(name, untuned=True)
        others = sorted(set(everything) - set(own))
        with _without(lab, own):
            report(lab, f"{name} left out", "all", others, queries)
            if name == "marrow":
                continue
            if name != "pbc":
                report(lab, "  no pixel size given", "all", others, queries, stated=False)
            few = _some_of_each(own)
            add(lab, few, "all")
            rest = [cell for cell in queries if cell not in few and cell.label in NORMAL]
            report(lab, f"  with {OWN_CELLS} of its own a class", "all", others + few, rest)


@contextmanager
def _without(lab: Lab, cells: list[Known]) -> Iterator[None]:
    remove(lab, cells, "all")
    yield
    add(lab, cells, "all")


def _some_of_each(cells: list[Known]) -> list[Known]:
    shuffled = [cells[row] for row in np.random.default_rng(0).permutation(len(cells))]
    by_class = ([cell for cell in shuffled if cell.label == label] for label in NORMAL)
    return [cell for own in by_class for cell in own[:OWN_CELLS]]


def _own(lab: Lab) -> None:
    for name in ("pbc", "raabin", "marrow"):
        began, spent = time.perf_counter(), time.process_time()
        add(lab, cells := cells_of(name), name)
        seconds, spent = time.perf_counter() - began, time.process_time() - spent
        confusion = np.array(lab.evaluate(name, folds=FOLDS).default.confusion)
        right = np.trace(confusion)
        shares = np.array([right, confusion[:, :-1].sum() - right]) / len(cells)
        print(
            f"{f'{name}, its own library':34}{len(cells):6}{shares[0]:10.1%}{shares[1]:10.1%}"
            f"{'':10}{_peer(_peer_in_folds(cells)):>8}"
            f"  added in {seconds:.0f} s, on {spent / seconds:.2f} cores",
            flush=True,
        )
    for name in ("raabin", "lmu"):
        report(lab, f"pbc alone -> {name}", "pbc", cells_of("pbc"), cells_of(name, untuned=True))


def _peer_in_folds(cells: list[Known]) -> float:
    right = 0
    for fold in range(FOLDS * peer.IS_INSTALLED):
        others = [cell for number, cell in enumerate(cells) if number % FOLDS != fold]
        held = cells[fold::FOLDS]
        right += np.sum(peer.name(others, held) == [cell.label for cell in held])
    return right / len(cells)


def _films(lab: Lab, folder: Path) -> None:
    """From no library: a reviewer corrects each film and signs it, and the library learns."""
    for name, mix in MIXES.items():
        rng, seen, counts = np.random.default_rng(0), [], []
        cells = cells_of(name)
        pools = [
            [cells[n] for n in rng.permutation(len(cells)) if cells[n].label == c] for c in NORMAL
        ]
        lab.set_learning(library := f"learnt from {name}", True)
        for number in range(3):
            film = [
                pool.pop() for pool, count in zip(pools, mix, strict=True) for _ in range(count)
            ]
            image, truth = screening.join([film[n].file for n in rng.permutation(len(film))], rng)
            lab.add_case(case := f"{name}-{number}")
            slide = lab.add_slide(screening.write_slide(folder / f"{case}.tiff", image), case=case)
            screen = lab.screen(slide.name, library, count=None)
            labels = _true_labels(screen, truth)
            if number == 0:
                print(f"{name}, first film: {_purity(screen, labels)}")
            counts.append(_corrections(lab, screen, labels) + len(film) - _found(screen, truth))
            seen += film
        rival = peer.name(seen[: -len(film)], film) if peer.IS_INSTALLED else None
        errors = np.sum(rival != [cell.label for cell in film]) if peer.IS_INSTALLED else "-"
        print(f"  corrections in three films of {len(film)}: {counts}; the peer's third: {errors}")
        lab.set_learning(library, False)


def _distances_um(screen: Screen, truth: Sequence[screening.WhiteCell]) -> np.ndarray:
    places, true = (np.array([cell.centre for cell in cells]) for cells in (screen.cells, truth))
    return np.linalg.norm(places[:, None] - true, axis=2) * screening.PIXEL_SIZE_UM


def _found(screen: Screen, truth: Sequence[screening.WhiteCell]) -> int:
    return int((_distances_um(screen, truth).min(axis=0) < screening.FOUND_UM).sum())


def _true_labels(screen: Screen, truth: Sequence[screening.WhiteCell]) -> dict[str, str | None]:
    """By each object's id; None for one that is not the cell that an image was taken for."""
    labels = dict.fromkeys(cell.id for cell in screen.cells)
    for cell, apart in zip(truth, _distances_um(screen, truth).T, strict=True):
        if apart.min() < screening.FOUND_UM:
            labels[screen.cells[apart.argmin()].id] = cell.label
    return labels


def _purity(screen: Screen, labels: dict[str, str | None]) -> str:
    groups = [[labels[key] for key in ids] for ids in screen.groups.values()]
    odd = sum(len(group) - max(map(group.count, group)) for group in groups)
    return f"{len(labels)} objects in {len(groups)} groups, {odd} of them odd ones out"


def _corrections(lab: Lab, screen: Screen, labels: dict[str, str | None]) -> int:
    """Give every object that needs it its label, or reject it; then sign."""
    wrong = {
        cell.id: labels[cell.id]
        for cell in screen.cells
        if cell.label is None or cell.label != labels[cell.id]
    }
    for label in set(wrong.values()):
        ids = [key for key in wrong if wrong[key] == label]
        lab.reclassify(screen.id, ids, label) if label else lab.reject_cells(screen.id, ids)
    for one in lab.get_screen(screen.id).differential.classes:
        lab.note_viewed(screen.id, one.label)
    lab.sign(screen.id)
    return len(wrong)


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parts = parser.parse_args(arguments).parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part named {min(unknown)}")
    with (
        tempfile.TemporaryDirectory() as folder,
        parfocal.connect(home=Path(folder, "home"), broker_url="", store_url="") as lab,
    ):
        columns = "".join(f"{name:>10}" for name in ("right", "wrong", "likeliest"))
        print(f"{'':34}{'cells':>6}{columns}{'peer':>8}  right at {SURE:.0%} confidence")
        everything = [cell for name in LABORATORIES for cell in cells_of(name)]
        if {"rapid-stain", "left-out"} & set(parts):
            add(lab, everything, "all")
        if "rapid-stain" in parts:
            _rapid_stain(lab, everything)
        if "left-out" in parts:
            _left_out(lab, everything)
        if "own" in parts:
            _own(lab)
        if "films" in parts:
            _films(lab, Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
