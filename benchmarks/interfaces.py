"""Each feature through Python, the queues, HTTP and the command line, on small and large inputs.

Words on the command line choose the rows that contain one of them.
"""

import itertools
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

import parfocal
from benchmarks.cell_queries import DATA, PBC, pbc_files
from benchmarks.fields import Condition, Specimen
from parfocal.images.picture import read_picture, write_picture
from parfocal.synthetic.smear import PIXEL_SIZE_UM, draw_smear
from tests import servers
from tests.commands import run, start
from tests.specimens import write_slide

SLIDE = DATA / "slides" / "celiac.tiff"
REPEAT_FOR_S = 1.5


class Row(NamedTuple):
    title: str
    call: Callable[[parfocal.Lab], object]
    command: list
    undo: Callable[[parfocal.Lab], object] = lambda _: None


def main() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        embedded, served = ({"home": folder / name} for name in ("embedded", "served"))
        hospital = {
            "home": folder / "hospital",
            "store_url": servers.run_redis(folder, stack, "--appendfsync", "always")[1],
            "broker_url": servers.run_rabbitmq(folder, stack, "4.x")[1],
            "database_url": servers.run_postgresql(stack)[1],
        }
        with parfocal.connect(**served) as lab:
            lab.add_cells(PBC, "blood")
            lab.add_slide(SLIDE, "biopsy")
            rows = [row for rows_of in FEATURES for row in rows_of(lab, folder)]
            lab.add_user("ann", None, ["technologist"])
            token = lab.new_token("ann")
            lab.back_up(folder)
        for settings in (embedded, hospital):
            run(settings, "restore", folder)
        _up(hospital, stack)
        ways = (embedded, hospital, {"url": _up(served, stack), "token": token})
        labs = [stack.enter_context(parfocal.connect(**way)) for way in ways]
        print("| Work | Python | Queues | HTTP | Command |\n|---|---|---|---|---|")
        for row in rows:
            if any(word in row.title for word in sys.argv[1:] or [""]):
                cells = [_first_and_again(row, lab) for lab in labs]
                command = _times(lambda row=row: run(embedded, *row.command), row, labs[0], 4)
                print(f"| {row.title} | {' | '.join(cells)} | {_shown(command)} |", flush=True)
        helps = [_seconds(lambda: run(embedded, "--help")) for _ in range(9)]
        print(f"--help: {_shown(helps)}")


def queries(_: parfocal.Lab, folder: Path) -> Iterator[Row]:
    cells = [read_picture(file)[:360, :360] for file in pbc_files()[7::25]]
    pictures = [cells[30], np.vstack([np.hstack(cells[n::6][:8]) for n in range(6)])]
    for size in ((1024, 768), (3264, 2448)):
        (field,) = Specimen(SLIDE).fields(Condition(size=size, zoom=size[0] / 1024), 1, seed=7)
        pictures.append(field.image)
    for title, call, command, chosen in (
        ("Segment", parfocal.Lab.segment, ["cells", "segment"], pictures[:2]),
        ("Search", _search, ["cells", "search", "--library", "blood"], pictures[:2]),
        ("Locate", parfocal.Lab.locate, ["slides", "locate"], pictures[2:]),
    ):
        for image in chosen:
            size = f"{image.shape[1]} x {image.shape[0]}"
            write_picture(path := folder / f"{size}.jpg", image, overwrite=True)
            yield Row(f"{title} {size}", _bound(call, read_picture(path)), [*command, path])


def libraries(lab: parfocal.Lab, folder: Path) -> Iterator[Row]:
    for file in pbc_files()[::10]:
        (few := folder / "few" / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, few)
    lab.add_cells(folder / "few", "few")
    for count, source, library in (("160", folder / "few", "few"), ("1,600", PBC, "blood")):
        yield Row(
            f"Add {count} cells",
            _bound(parfocal.Lab.add_cells, source, "new"),
            ["cells", "add", source, "--library", "new"],
            _bound(parfocal.Lab.remove_library, "new"),
        )
        command = ["cells", "evaluate", "--library", library]
        yield Row(f"Evaluate {count} cells", _bound(parfocal.Lab.evaluate, library), command)


def slides(_: parfocal.Lab, folder: Path) -> Iterator[Row]:
    remove, specimen = _bound(parfocal.Lab.remove_slide, "new"), Specimen(SLIDE)
    for side in (3200, 10_000):
        path = write_slide(folder / f"{side}.tiff", specimen.cut(np.eye(2, 3), (side, side)))
        adding = _bound(parfocal.Lab.add_slide, path, "new")
        title = f"Add a slide of {side**2 / 1e6:.0f} megapixels"
        yield Row(title, adding, ["slides", "add", path, "--name", "new"], remove)
    for across, down in ((4, 3), (12, 10)):
        (tiles := folder / f"tiles {across}").mkdir()
        lines = ["file,x,y"]
        for x, y in itertools.product(range(0, 870 * across, 870), range(0, 650 * down, 650)):
            matrix = np.array([[1.0, 0, 1500 + x + y % 7], [0, 1, 3000 + y + x % 11]])
            write_picture(tiles / f"{x} {y}.jpg", specimen.cut(matrix, (1024, 768)))
            lines.append(f"{x} {y}.jpg,{x},{y}")
        (positions := tiles / "tiles.csv").write_text("\n".join(lines))
        yield Row(
            f"Stitch {across * down} tiles",
            _bound(parfocal.Lab.stitch, tiles, positions=positions, name="new"),
            ["slides", "stitch", tiles, "--positions", positions, "--name", "new"],
            remove,
        )


def smears(lab: parfocal.Lab, folder: Path) -> Iterator[Row]:
    for width in (2400, 7600):
        film = draw_smear(width, width * 3 // 4, seed=2).image
        lab.add_slide(
            write_slide(folder / "film.tiff", film, PIXEL_SIZE_UM), name := f"film {width}"
        )
        yield Row(
            f"Screen {film.size / 3e6:.0f} megapixels",
            _bound(parfocal.Lab.screen, name, "blood", count=None),
            ["smears", "screen", name, "--library", "blood", "--all"],
        )


def marks(lab: parfocal.Lab, folder: Path) -> Iterator[Row]:
    def afresh(lab: parfocal.Lab) -> None:
        lab.remove_slide("empty", with_marks=True)
        lab.add_slide(glass, "empty")

    glass = write_slide(folder / "glass.tiff", draw_smear(1024, 1024, seed=0).image)
    lab.add_slide(glass, "empty")
    for count in (1000, 10_000):
        name, source, output = f"{count} marks", folder / f"{count}.csv", folder / "marks.geojson"
        places = np.random.default_rng(0).uniform(0, 1024, (count, 2))
        source.write_text("x,y,label\n" + "".join(f"{x:.2f},{y:.2f},blast\n" for x, y in places))
        lab.add_slide(
            write_slide(folder / "a.tiff", draw_smear(1024, 1024, seed=count).image), name
        )
        lab.import_marks(source, name)
        importing = ["marks", "import", source, "--slide", "empty"]
        yield Row(
            f"Import {count:,} marks",
            _bound(parfocal.Lab.import_marks, source, "empty"),
            importing,
            afresh,
        )
        yield Row(
            f"Export {count:,} marks",
            _bound(parfocal.Lab.export_marks, name, output, overwrite=True),
            ["marks", "export", output, "--slide", name, "--overwrite"],
        )


FEATURES = (queries, libraries, slides, smears, marks)


def _search(lab: parfocal.Lab, image: np.ndarray) -> object:
    return lab.search(image, "blood")


def _bound(method: Callable, *arguments: object, **options: object) -> Callable:
    return lambda lab: method(lab, *arguments, **options)


def _up(settings: dict, stack: ExitStack) -> str:
    server = stack.enter_context(
        start(settings, "up", "--port", 0, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    )
    stack.callback(server.terminate)
    url = re.search(r"http://[\d.:]+", server.stdout.readline())[0]
    time.sleep(1)
    return url


def _first_and_again(row: Row, lab: parfocal.Lab) -> str:
    (first,) = _times(lambda: row.call(lab), row, lab, 0)
    return f"{_shown([first])} / {_shown(_times(lambda: row.call(lab), row, lab, REPEAT_FOR_S))}"


def _times(work: Callable[[], object], row: Row, lab: parfocal.Lab, for_s: float) -> list[float]:
    times: list[float] = []
    while not times or sum(times) < for_s:
        times.append(_seconds(work))
        row.undo(lab)
    return times


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _shown(times: list[float]) -> str:
    return f"{float(f'{1000 * statistics.median(times):.2g}'):,.0f}"


if __name__ == "__main__":
    main()
