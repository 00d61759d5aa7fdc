"""Localization through `parfocal.connect()`, beside SIFT on the same fields.

python -m benchmarks.localization [--fields N]
python -m benchmarks.localization --negatives 10000 | --small | --gigapixels 10 | --slides 100

Times are processor time on one thread, which other work on the machine disturbs least.
"""

import argparse
import math
import os
import resource
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import tifffile
from threadpoolctl import threadpool_limits

import parfocal
from benchmarks.fields import CONDITIONS, WRONG_PX, Condition, Field, Specimen
from benchmarks.scanners import SCANNERS, fields_for_aperio
from benchmarks.sift import SiftMap
from benchmarks.specimens import TILE, empty_fields, look_alike, write_tissue_slide
from parfocal.images.slide import open_slide
from parfocal.slides.indexing import build_map, index_block, plan_blocks

SLIDES = Path(__file__).parents[2] / "shared" / "data" / "slides"
NAMES = ("celiac", "cytology")
ARCHIVE_SIDE = 7168  # 51 megapixels


@dataclass
class Tally:
    errors_px: list[float] = field(default_factory=list)  # NaN where there was no answer
    times_ms: list[float] = field(default_factory=list)

    def add(self, locate: Callable[[np.ndarray], np.ndarray | None], truth: Field) -> None:
        matrix, seconds = timed(partial(locate, truth.image))
        self.errors_px.append(math.nan if matrix is None else truth.error_px(matrix))
        self.times_ms.append(1000 * seconds)

    def __add__(self, other: Tally) -> Tally:
        return Tally(self.errors_px + other.errors_px, self.times_ms + other.times_ms)

    def __str__(self) -> str:
        errors = np.array(self.errors_px)
        hits = errors[errors <= WRONG_PX]
        error = np.median(hits) if len(hits) else math.nan
        counts = f"{len(hits):4}/{len(errors):<4}{np.sum(errors > WRONG_PX):5}"
        return f"{counts}{error:8.3f}{np.median(self.times_ms):7.1f}"


HEADING = "   found  wrong  err px     ms"


def timed(work: Callable[[], object]) -> tuple:
    start = time.process_time()
    return work(), time.process_time() - start


@contextmanager
def fresh_lab() -> Iterator[tuple]:
    """An embedded lab in a folder that is deleted afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {k: v for k, v in os.environ.items() if not k.startswith("PARFOCAL_")}
        home = {"PARFOCAL_HOME": f"{folder}/home"}
        with mock.patch.dict(os.environ, settings | home, clear=True), parfocal.connect() as lab:
            # So that no figure includes loading or compiling code.
            write_tissue_slide(warm := Path(folder, "warm.tiff"), 2048, seed=2**31)
            lab.add_slide(warm)
            lab.locate(next(Specimen(warm).fields()).image)
            lab.remove_slide("warm")
            yield lab, Path(folder)


def locator(lab, slide: str | None, expected: str | None = None) -> Callable:
    def locate(image: np.ndarray) -> np.ndarray | None:
        if fix := lab.locate(image, slide=slide):
            return np.array(fix.matrix) + (0 if fix.slide == (expected or slide) else math.inf)
        return None

    return locate


def conditions(count: int) -> None:
    with fresh_lab() as (lab, _):
        for name in NAMES:
            path = SLIDES / f"{name}.tiff"
            _, seconds = timed(partial(lab.add_slide, path, name=name))
            sift, sift_seconds = timed(partial(SiftMap, path))
            print(f"\n{name}: indexed in {seconds:.2f} s, {map_bytes(path) / 1e6:.1f} MB;", end="")
            print(f" SIFT {sift_seconds:.2f} s, {sift.descriptors.nbytes / 1e6:.1f} MB")
            print(f"{'':12}{HEADING} | {HEADING}  (SIFT)")
            specimen, all_ours, all_theirs = Specimen(path), Tally(), Tally()
            for seed, condition in enumerate(CONDITIONS):
                ours, theirs = Tally(), Tally()
                for truth in specimen.fields(condition, count, seed=seed):
                    ours.add(locator(lab, name), truth)
                    theirs.add(sift.locate, truth)
                print(f"{condition:12}{ours} | {theirs}", flush=True)
                all_ours, all_theirs = all_ours + ours, all_theirs + theirs
            print(f"{'all':12}{all_ours} | {all_theirs}")

        lab.add_slide(SLIDES / "scanners" / "aperio.tiff")
        print(f"\n{'on the Aperio scan':20}{HEADING}")
        for scanner in SCANNERS:
            tally = Tally()
            for truth in fields_for_aperio(SLIDES / "scanners", scanner, "plain", 3 * count):
                tally.add(locator(lab, "aperio"), truth)
            print(f"{scanner:20}{tally}")


def map_bytes(path: Path) -> int:
    with open_slide(path) as slide:
        arrays = build_map(index_block(slide, block) for block in plan_blocks(slide))
    return sum(array.nbytes for array in arrays.values())


def negatives(count: int) -> None:
    """Fields that are on no slide searched. The hardest come from the other half of the same."""
    with fresh_lab() as (lab, folder):
        sources = {}
        for name in NAMES:
            lab.add_slide(SLIDES / f"{name}.tiff")
            whole = Specimen(SLIDES / f"{name}.tiff")
            width, height = whole.size
            halves = [
                whole.cut(np.array([[1.0, 0, left], [0, 1, 0]]), (width // 2 - 64, height))
                for left in (0, width // 2)
            ]
            tifffile.imwrite(folder / "half.tiff", halves[0], tile=(256, 256))
            lab.add_slide(folder / "half.tiff", name=f"half of {name}")
            sources[f"other half of {name}"] = (
                _mixed(Specimen(halves[1])),
                f"half of {name}",
                0.25,
            )
            other = NAMES[1 - NAMES.index(name)]
            sources[f"{name} on {other}"] = (_mixed(whole), other, 0.15)
        section = Specimen(SLIDES / "celiac.tiff").cut(np.eye(2, 3), (7400, 6000))
        next_section = Specimen(look_alike(section, np.random.default_rng(0)))
        sources["look-alike section"] = (_mixed(next_section), "celiac", 0.1)
        sources["glass, dust and noise"] = (empty_fields(count, seed=0), None, 0.1)
        for kind, (images, slide, share) in sources.items():
            asked = round(share * count)
            answers = [timed(partial(lab.locate, i, slide=slide)) for i in islice(images, asked)]
            wrong = sum(fix is not None for fix, _ in answers)
            median_ms = 1000 * np.median([seconds for _, seconds in answers])
            print(f"{kind:24}{wrong} wrong of {len(answers)}, {median_ms:.0f} ms each", flush=True)


def _mixed(specimen: Specimen) -> Iterator[np.ndarray]:
    """Every condition in turn, for ever. Low zooms are cropped, to fit and to be cut quickly."""
    kinds = [replace(c, size=(400, 300)) if c.zoom < 1 else c for c in CONDITIONS.values()]
    streams = [specimen.fields(kind, 10**9, seed=seed) for seed, kind in enumerate(kinds)]
    return (truth.image for truth in chain.from_iterable(zip(*streams, strict=False)))


def small_fields() -> None:
    """How many get a place: those of the slide, of other scanners, and of a look-alike section."""
    kinds = {
        "zoom 5": (CONDITIONS["zoom 5"], 2000),
        "200x200": (CONDITIONS["200x200"], 2000),
        "130x130": (Condition((130, 130)), 300),
        "200x200, gamma 10": (Condition((200, 200), gamma=10), 300),
    }
    specimens = {name: Specimen(SLIDES / f"{name}.tiff") for name in NAMES}
    section = specimens["celiac"].cut(np.eye(2, 3), (7400, 6000))
    next_section = Specimen(look_alike(section, np.random.default_rng(8)))
    with fresh_lab() as (lab, _):
        for name in (*NAMES, "scanners/aperio"):
            lab.add_slide(SLIDES / f"{name}.tiff")

        def placed(fields: Iterable[Field], slide: str) -> str:
            answers = [lab.locate(truth.image, slide=slide) is not None for truth in fields]
            return f"{sum(answers):7}/{len(answers):<4}"

        print(f"{'':18}{'celiac':>12}{'cytology':>12}{'scanners':>12}{'look-alike':>12}")
        for seed, (title, (kind, count)) in enumerate(kinds.items(), 900):
            scanned = (fields_for_aperio(SLIDES / "scanners", each, kind, 60) for each in SCANNERS)
            row = [placed(specimens[name].fields(kind, 200, seed=seed), name) for name in NAMES]
            row.append(placed(chain.from_iterable(scanned), "aperio"))
            row.append(placed(next_section.fields(kind, count, seed=seed), "celiac"))
            print(f"{title:18}{''.join(row)}", flush=True)


def gigapixels(size: float) -> None:
    """Slides of one size with a tenth and with a third tissue, each added by a new process."""
    side = math.ceil(math.sqrt(size * 1e9) / TILE) * TILE
    for share in (0.1, 0.33):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "giant.tiff")
            _in_new_process(write_tissue_slide, path, side, 0, share)
            print(f"{side**2 / 1e9:.1f} gigapixels, {share:.0%} tissue: ", end="", flush=True)
            _in_new_process(_add_giant, path)


def _in_new_process(work: Callable, *arguments: object) -> None:
    with ProcessPoolExecutor(1, get_context("spawn"), cv2.setNumThreads, (1,)) as pool:
        pool.submit(work, *arguments).result()


def _add_giant(path: Path) -> None:
    with fresh_lab() as (lab, _):
        _, seconds = timed(partial(lab.add_slide, path))
        peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"indexed in {seconds:.0f} s, peak {peak_gb:.2f} GB\n{'':12}{HEADING}")
        specimen = Specimen(path)
        for condition in ("plain", "zoom 5"):
            tally = Tally()
            for truth in specimen.fields(condition):
                tally.add(locator(lab, "giant"), truth)
            print(f"{condition:12}{tally}", flush=True)


def which_slide(count: int) -> None:
    with fresh_lab() as (lab, folder):
        truths: dict[str, list] = {"plain": [], "zoom 5": []}
        for seed in range(count):
            write_tissue_slide(path := folder / "slide.tiff", ARCHIVE_SIDE, seed)
            lab.add_slide(path, name=str(seed))
            for condition, every in (("plain", 2), ("zoom 5", max(count // 8, 1))):
                if seed % every == 0:
                    truth = next(Specimen(path).fields(condition, seed=seed))
                    truths[condition].append((str(seed), truth))
        print(f"{'slide named':12}{HEADING} | {HEADING}  (among {count})")
        for condition, fields in truths.items():
            named, among = Tally(), Tally()
            for tally, asked in ((Tally(), True), (named, True), (Tally(), False), (among, False)):
                for name, truth in fields:  # the first pass of each kind loads the maps
                    tally.add(locator(lab, name if asked else None, name), truth)
            print(f"{condition:12}{named} | {among}", flush=True)


def main(arguments: Iterable[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--fields", type=int, default=12, help="for each condition and slide")
    parser.add_argument("--negatives", type=int, help="fields that must not be found")
    parser.add_argument("--small", action="store_true", help="small fields, true and look-alike")
    parser.add_argument("--gigapixels", type=float, help="the size of a generated slide")
    parser.add_argument("--slides", type=int, help="generated slides to choose among")
    options = parser.parse_args(arguments)
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        if options.negatives:
            negatives(options.negatives)
        elif options.small:
            small_fields()
        elif options.gigapixels:
            gigapixels(options.gigapixels)
        elif options.slides:
            which_slide(options.slides)
        else:
            conditions(options.fields)


if __name__ == "__main__":
    main()
