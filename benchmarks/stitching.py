"""Stitching: accuracy on tiles cut from real slides, and speed beside m2stitch.

python -m benchmarks.stitching [--peer PYTHON] [--long]
"""

import argparse
import json
import math
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np

import parfocal
from benchmarks.fields import Specimen
from benchmarks.tiles import Grid, errors_px
from parfocal.contracts.jobs import Progress
from parfocal.contracts.stitching import StitchTiles

SLIDES = Path(__file__).parents[2] / "shared" / "data" / "slides"
PEER_SCRIPT = Path(__file__).with_name("m2stitch_peer.py")
SMALL = (512, 384)
CASES = {
    "celiac": ("celiac.tiff", (12400, 5900), Grid()),
    "cytology": ("cytology.tiff", (3840, 3840), Grid()),
    "cmu, with glass": ("cmu_small_region.svs", (1110, 1480), Grid((4, 8), SMALL)),
    "10% overlap, stage 15%": ("celiac.tiff", (12400, 5900), Grid((5, 5), SMALL, 0.1, 0.15)),
    "dirty camera": ("cytology.tiff", (3840, 3840), Grid((5, 5), SMALL, dirty=True)),
}
PAPER_GRID = Grid((23, 13))  # covers 10 x 4 mm at 0.5 µm a pixel


@dataclass(frozen=True)
class Run:
    positions: np.ndarray
    groups: np.ndarray
    aligning_cpu_s: float  # reading, storing and placing the tiles, and finding the lighting
    cpu_s: float  # and drawing, writing and mapping the slide
    wall_s: float
    peak_mb: float


class Mirrored:
    """A slide without end, by reflection, since none at hand is 10 mm wide."""

    def __init__(self, specimen: Specimen) -> None:
        self._specimen = specimen

    def cut(self, matrix: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        width = self._specimen.size[0]
        x, y = matrix[:, 2]
        columns = np.arange(math.floor(x) - 4, math.ceil(x) + size[0] + 4)
        folded = np.where(columns < width, columns, 2 * width - 1 - columns)
        strip_matrix = np.array([[1, 0, folded.min()], [0, 1, y - 4]])
        strip = self._specimen.cut(strip_matrix, (int(np.ptp(folded)) + 1, size[1] + 8))
        inside = np.array([[1, 0, x - columns[0]], [0, 1, 4]])
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
        return cv2.warpAffine(strip[:, folded - folded.min()], inside, size, flags=flags)


def stitch(folder: Path) -> Run:
    aligned = []

    def hear(progress: Progress) -> None:
        if progress.title == StitchTiles.title and progress.done == progress.total:
            aligned.append(time.process_time())

    with parfocal.connect(home=folder / "home", progress=hear) as lab:
        cpu, wall = time.process_time(), time.perf_counter()
        scan = lab.stitch(folder, folder / "positions.csv")
        return Run(
            np.array([(tile.x, tile.y) for tile in scan.tiles]),
            np.array([tile.group for tile in scan.tiles]),
            aligned[0] - cpu,
            time.process_time() - cpu,
            time.perf_counter() - wall,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        )


def peer(python: str, folder: Path, grid: Grid, truth: np.ndarray, run: Run) -> str:
    reach_percent = max(10, 200 * grid.stage_error)  # its default, unless the stage is worse
    command = [python, str(PEER_SCRIPT), str(folder), str(grid.shape[0]), str(reach_percent)]
    answer = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    if "positions" not in answer:
        return "fails"
    errors = errors_px(np.array(answer["positions"]), truth, np.zeros(len(truth)))
    cpu_s = answer["cpu_s"]
    return (
        f"{np.median(errors):.2f} / {errors.max():.2f} px, {cpu_s:.1f} s ({answer['input']}): "
        f"{cpu_s / run.aligning_cpu_s:.1f}x aligning, {cpu_s / run.cpu_s:.1f}x all"
    )


def describe(run: Run, truth: np.ndarray) -> str:
    errors = errors_px(run.positions, truth, run.groups)
    return (
        f"{len(errors):3}/{len(truth):<3}  {np.median(errors):.2f} / {errors.max():.2f}    "
        f"{run.aligning_cpu_s:5.1f} / {run.cpu_s:<5.1f}"
    )


def paper_scan(folder: Path) -> None:
    truth = PAPER_GRID.write(Mirrored(Specimen(SLIDES / "celiac.tiff")), (10200, 6000), folder)
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # whose memory is the scan's alone
        run = fresh.submit(stitch, folder).result()
    print(f"{'10 x 4 mm':24}{describe(run, truth)}")
    print(
        f"  {len(truth) / run.cpu_s:.1f} fields a CPU second, {len(truth) / run.wall_s:.1f} a "
        f"second by the clock, {run.peak_mb:.0f} MB at most"
    )


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", metavar="PYTHON", help="an interpreter that has m2stitch")
    parser.add_argument("--long", action="store_true", help="also scan 10 x 4 mm")
    options = parser.parse_args(arguments)
    print(f"{'':24}matched  median/worst   CPU s: align/all  m2stitch")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        Grid((2, 1), SMALL).write(
            Specimen(SLIDES / "cytology.tiff"), (3840, 3840), scratch / "warm"
        )
        stitch(scratch / "warm")  # imports are not timed, here or for the peer
        for name, (slide, centre, grid) in CASES.items():
            truth = grid.write(Specimen(SLIDES / slide), centre, scratch / name)
            run = stitch(scratch / name)
            rival = peer(options.peer, scratch / name, grid, truth, run) if options.peer else "-"
            print(f"{name:24}{describe(run, truth)}     {rival}", flush=True)
        if options.long:
            paper_scan(scratch / "paper")


if __name__ == "__main__":
    main(sys.argv[1:])
