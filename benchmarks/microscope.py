"""Going back to marks, following, and stopping, on the simulated microscope and real slides."""

import argparse
import cmath
import math
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

import parfocal
from benchmarks.cell_queries import DATA
from benchmarks.fields import Specimen

SLIDES = [DATA / "slides" / name for name in ("celiac.tiff", "cytology.tiff")]
OBJECTIVES = ("4x", "10x", "20x", "40x", "100x")
GREATEST_SHIFT_UM = 2000
FOLLOWED_FRAMES = 200
STOPS = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100, help="shared between the two slides")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, trials = np.random.default_rng(options.seed), []
    for path in SLIDES:
        with (
            tempfile.TemporaryDirectory() as home,
            parfocal.connect(home=home, simulated_slide=path, prompt=lambda _: True) as lab,
        ):
            lab.add_slide(path, "slide")
            fields = Specimen(path).fields("200x200", options.trials // 2, seed=options.seed)
            places = [tuple(field.matrix @ (100, 100, 1)) for field in fields]
            lab.move(*np.multiply(places[0], lab.by_hand().um_per_slide_px))
            lab.calibrate(OBJECTIVES)
            lab.objective("20x")
            print(f"{path.name}: following {follow(lab):.0f} frames a CPU second", flush=True)
            trials += [go_back(lab, place, n, rng) for n, place in enumerate(places)]
    print("objective  within 0.5 µm  median / worst µm  most moves  median seconds")
    for name in OBJECTIVES:
        errors, moves, seconds = np.array([trial[1:] for trial in trials if trial[0] == name]).T
        print(
            f"{name:9} {(errors < 0.5).sum():6} of {len(errors):<4} {np.median(errors):9.3f} / "
            f"{errors.max():.3f} {moves.max():10.0f} {np.median(seconds):12.1f}"
        )
    print(f"Stop ended a move in {1000 * max(stop_times()):.0f} ms at worst, of {STOPS}")


def go_back(lab, place, number, rng) -> tuple[str, float, int, float]:
    """From wherever the last trial left the stage, with the objective that it left."""
    mark, objective = lab.add_mark("slide", point=place), OBJECTIVES[number % len(OBJECTIVES)]
    shift = cmath.rect(GREATEST_SHIFT_UM * math.sqrt(rng.random()), rng.uniform(0, 2 * math.pi))
    lab.by_hand(shift_um=(shift.real, shift.imag), turn_deg=rng.uniform(0, 360))
    began = time.perf_counter()
    try:
        moves = lab.go_to_mark(mark, objective=objective).moves
    except parfocal.ParfocalError as error:
        print(f"  trial {number} at {objective}: {error}", flush=True)
        return objective, math.inf, 0, time.perf_counter() - began
    truth = lab.by_hand()
    error_um = math.dist(truth.centre, place) * truth.um_per_slide_px
    return objective, error_um, moves, time.perf_counter() - began


def follow(lab) -> float:
    """On one thread. The frames are taken first, since a real camera costs no CPU to draw them."""
    start, frames = lab.microscope(), []
    for step in range(FOLLOWED_FRAMES):
        way = cmath.rect(300, 2 * math.pi * step / FOLLOWED_FRAMES) - 300
        lab.move(start.x_um + way.real, start.y_um + way.imag)
        frames.append(lab.capture())
    lab.locate(frames[0].image, "slide")
    cv2.setNumThreads(1)
    began = time.process_time()
    with threadpool_limits(1), closing(lab.follow("slide", frames)) as views:
        counted = sum(view.counted for view in views)
    print(f"{counted} of {len(frames)} frames were located and sharp; ", end="")
    return len(frames) / (time.process_time() - began)


def stop_times() -> list[float]:
    """From the call to stop until the mover hears of it, with the stage at rest."""

    def move(to_um: float) -> None:
        with suppress(parfocal.Cancelled):
            lab.move(to_um, 0)

    with tempfile.TemporaryDirectory() as home:
        (file := Path(home, "slow.toml")).write_text(
            f'name = "slow"\nsimulator = {{slide = "{SLIDES[1]}", speed_um_per_s = 1000}}\n'
            'camera.driver = "simulator"\nobjectives = [{name = "10x", magnification = 10}]\n'
            'stage = {driver = "simulator", x_um = [0, 50000], y_um = [0, 5000]}'
        )
        with parfocal.connect(home=home, microscope_file=file) as lab:
            times = []
            for _ in range(STOPS):
                (mover := threading.Thread(target=move, args=(50_000,))).start()
                time.sleep(0.3)
                began = time.perf_counter()
                lab.stop()
                mover.join()
                times.append(time.perf_counter() - began)
            return times


if __name__ == "__main__":
    main()
