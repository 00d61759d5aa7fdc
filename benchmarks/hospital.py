"""The services as separate processes on their servers: what that costs, and how they scale.

Name some of `overhead`, `importing`, `memory` and `sizes` to run only those.
"""

import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psycopg

import parfocal
from benchmarks.cell_queries import DATA, PBC, pbc_files
from benchmarks.fields import Condition, Specimen
from parfocal.images.picture import read_picture
from parfocal.synthetic.smear import PIXEL_SIZE_UM, draw_smear
from tests import servers
from tests.commands import start
from tests.specimens import write_slide

SLIDE = DATA / "slides" / "celiac.tiff"
SERVICES = (
    "segmentation-worker",
    "feature-indexer",
    "retrieval",
    "slide-localizer",
    "case-records",
)
QUERIES = 100_000


class Hospital:
    def __init__(self, stack: ExitStack) -> None:
        self.folder = folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.settings = {
            "home": folder / "home",
            "store_url": servers.run_redis(folder, stack, "--appendfsync", "always")[1],
            "broker_url": servers.run_rabbitmq(folder, stack, "4.x")[1],
            "database_url": servers.run_postgresql(stack)[1],
        }
        self.lab = stack.enter_context(parfocal.connect(**self.settings))
        self.processes = {name: stack.enter_context(self.serving(name)) for name in SERVICES}
        self.cells = [read_picture(file) for file in pbc_files()[::16]]
        self.fields = [field.image for field in Specimen(SLIDE).fields(Condition(), 20, seed=3)]
        self.lab.add_cells(PBC, "blood")
        self.lab.add_slide(SLIDE, "biopsy")

    @contextmanager
    def serving(self, name: str) -> Iterator[subprocess.Popen]:
        before = len(self.lab.overview().processes)
        with start(self.settings, "serve", name, stderr=subprocess.DEVNULL) as process:
            try:
                servers.until(lambda: len(self.lab.overview().processes) > before, 300)
                yield process
            finally:
                process.terminate()

    def queries(self, lab: parfocal.Lab) -> dict[str, Callable[[int], object]]:
        cells, fields = self.cells, self.fields
        return {
            "list marks": lambda _: lab.marks("biopsy"),
            "segment": lambda n: lab.segment(cells[n % len(cells)]),
            "search": lambda n: lab.search(cells[n % len(cells)], "blood"),
            "locate": lambda n: lab.locate(fields[n % len(fields)], "biopsy"),
        }


def overhead(hospital: Hospital) -> None:
    """The same queries in turn through one process and through the servers."""
    hospital.lab.back_up(hospital.folder / "copy")
    with parfocal.connect(home=hospital.folder / "embedded") as laptop:
        laptop.restore(hospital.folder / "copy")
        near, far = hospital.queries(laptop), hospital.queries(hospital.lab)
        for name in near:
            pairs = [(_ms(near[name], n), _ms(far[name], n)) for n in range(320)][20:]
            alone, served = np.median(pairs, axis=0)
            print(f"{name}: {alone:.1f} ms embedded, {served:.1f} served, {served - alone:+.1f}")


def importing(hospital: Hospital) -> None:
    lab, search = hospital.lab, hospital.queries(hospital.lab)["search"]

    def paced(go_on: Callable[[int], bool]) -> list[float]:
        times: list[float] = []
        while go_on(len(times)):
            times.append(_ms(search, len(times)))
            time.sleep(0.05)
        return times

    def import_s(library: str) -> float:
        return _ms(lambda _: _add_elsewhere(hospital, library), 0) / 1000

    idle = paced(lambda count: count < 300)
    one = import_s("one")
    with hospital.serving("segmentation-worker"):
        two = import_s("two")
        (importer := threading.Thread(target=import_s, args=("three",))).start()
        busy = paced(lambda _: importer.is_alive())
    slow = [np.percentile(times, 95) for times in (idle, busy)]
    print(f"import: {one:.1f} s with one worker, {two:.1f} s with two, {one / two:.2f} times")
    print(
        f"95th-percentile search: {slow[0]:.1f} ms idle, {slow[1]:.1f} ms during an import, ",
        end="",
    )
    print(f"{slow[1] / slow[0]:.2f} times ({len(busy)} searches)")
    for library in ("one", "two", "three"):
        lab.remove_library(library)


def _add_elsewhere(hospital: Hospital, library: str) -> None:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    assert not start(hospital.settings, "cells", "add", PBC, "--library", library, **quiet).wait()


def memory(hospital: Hospital) -> None:
    queries = list(hospital.queries(hospital.lab).values())
    watched = {"client": "self"} | {name: one.pid for name, one in hospital.processes.items()}
    print(f"{'resident MB after':18}" + "".join(f"{name:>21}" for name in watched) + "  Redis")
    for count in range(1, QUERIES + 1):
        queries[count % len(queries)](count // len(queries))
        if count in (2000, 10_000, 25_000, 50_000, 75_000, QUERIES):
            sizes = "".join(f"{_resident_mb(process):21.0f}" for process in watched.values())
            print(
                f"{count:18,}{sizes}{hospital.lab.node.store.usage().used_bytes / 1e6:7.1f}",
                flush=True,
            )


def sizes(hospital: Hospital) -> None:
    lab = hospital.lab

    def used_bytes() -> np.ndarray:
        time.sleep(3)  # for Redis to free its buffers
        with psycopg.connect(hospital.settings["database_url"], autocommit=True) as connection:
            connection.execute("VACUUM")
            ((size,),) = connection.execute("SELECT pg_database_size(current_database())")
        return np.array([lab.node.store.usage().used_bytes, size])

    def grown(what: str, count: int, work: Callable[[], object]) -> None:
        before = used_bytes()
        work()
        in_redis, in_database = (used_bytes() - before) / count
        print(f"{what}: {in_redis:,.0f} bytes of Redis, {in_database:,.0f} of PostgreSQL")

    def slides() -> None:
        for number in range(200):
            image = draw_smear(128, 96, seed=0).image
            image[0, 0, 0] = number
            lab.add_case(f"H27-{number:06}", patient=f"{number:010}")
            lab.add_slide(write_slide(tiny, image), f"slide {number:06}", case=f"H27-{number:06}")

    def reports() -> None:
        for _ in range(30):
            screen = lab.screen("film", "blood", case="H27-000001")
            screen = lab.reclassify(screen.id, [cell.id for cell in screen.cells], "neutrophil")
            lab.note_viewed(screen.id, "neutrophil")
            lab.sign(screen.id)
        print(f"(each screen has {len(screen.cells)} cells)")

    tiny, film = hospital.folder / "tiny.tiff", draw_smear(6000, 4500, seed=1).image
    lab.add_slide(write_slide(hospital.folder / "film.tiff", film, PIXEL_SIZE_UM), "film")
    grown("a cell, with its share of a model", 1600, lambda: lab.add_cells(PBC, "more"))
    grown("a case and its slide, with a tiny map", 200, slides)
    grown(
        "a mark",
        2000,
        lambda: [lab.add_mark("biopsy", point=(n, 9), label="x") for n in range(2000)],
    )
    grown("a signed screen", 30, reports)
    grown(
        "an audit entry",
        2000,
        lambda: [lab.acting_as(f"user {n}").slide("slide 000001") for n in range(2000)],
    )
    slide = lab.slide("biopsy")
    megapixels = slide.width * slide.height / 1e6
    print(f"a map: {slide.maps['blobs'].nbytes / 1e6:.0f} MB for {megapixels:.0f} megapixels")
    for again in ("first", "second"):
        print(f"{again} backup: {_ms(lab.back_up, hospital.folder / 'tape') / 1000:.1f} s")
    files = [
        path.stat().st_size for path in (hospital.folder / "tape").rglob("*") if path.is_file()
    ]
    with parfocal.connect(home=hospital.folder / "restored") as fresh:
        took_s = _ms(fresh.restore, hospital.folder / "tape") / 1000
    print(f"restore: {took_s:.1f} s; {len(files)} files, {sum(files) / 1e6:.0f} MB; ", end="")
    print(f"Redis holds {lab.node.store.usage().used_bytes / 1e6:.0f} MB")


def _ms(call: Callable, argument: object) -> float:
    began = time.perf_counter()
    call(argument)
    return 1000 * (time.perf_counter() - began)


def _resident_mb(process: object) -> float:
    return int(Path(f"/proc/{process}/statm").read_text().split()[1]) * 4096 / 1e6


def main() -> None:
    parts = {part.__name__: part for part in (overhead, importing, sizes, memory)}
    with ExitStack() as stack:
        hospital = Hospital(stack)
        for name in sys.argv[1:] or parts:
            parts[name](hospital)


if __name__ == "__main__":
    main()
