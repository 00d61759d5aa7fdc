"""The main calls through Python, the command line, the queues and HTTP, small and large."""

import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import httpx2
import numpy as np

import parfocal
from benchmarks.cell_queries import DATA, PBC
from benchmarks.fields import Condition, Specimen
from parfocal.images.picture import read_picture, write_picture
from tests import servers
from tests.commands import run, start

SLIDE = DATA / "slides" / "celiac.tiff"
PASSWORD = "for the benchmark only"
REPEATS = 9
RAW = {"content-type": "application/octet-stream"}


def main() -> None:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        embedded = {"home": folder / "embedded"}
        hospital = {
            "home": folder / "hospital",
            "store_url": servers.start_redis(folder, stack, containers=False),
            "broker_url": servers.start_rabbitmq(folder, stack, containers=False),
        }
        _up(hospital, stack)
        labs = [stack.enter_context(parfocal.connect(**mode)) for mode in (embedded, hospital)]
        print(f"{'seconds':34}{'Python':>9}{'queues':>9}")
        for name, job in {
            "add 1,600 cells": lambda lab: lab.add_cells(PBC, "blood"),
            "add a 244-megapixel slide": lambda lab: lab.add_slide(SLIDE, "biopsy"),
        }.items():
            print(f"{name:34}" + "".join(f"{_ms(job, lab, repeats=0) / 1000:9.1f}" for lab in labs))
        labs[0].add_user("ann", PASSWORD, ["technologist"])
        http = stack.enter_context(
            httpx2.Client(base_url=_up(embedded, stack), trust_env=False, timeout=60)
        )
        http.post("/auth/sign-in", json={"name": "ann", "password": PASSWORD})

        print(f"{'median milliseconds':34}{'Python':>9}{'queues':>9}{'HTTP':>9}{'command':>9}")
        for verb, path in _queries(folder):
            image = read_picture(path)
            call, route, command = {
                "segment": (lambda lab, i: lab.segment(i), "cells/segment", ["cells", "segment"]),
                "search": (
                    lambda lab, i: lab.search(i, "blood"),
                    "cells/examine",
                    ["cells", "search", "--library", "blood"],
                ),
                "locate": (lambda lab, i: lab.locate(i), "slides/locate", ["slides", "locate"]),
            }[verb]
            body = {
                "image": http.post("/api/images", content=path.read_bytes(), headers=RAW).json()[
                    "image"
                ]
            }
            body |= {"library": "blood"} if verb == "search" else {}
            times = [
                *(_ms(call, lab, image) for lab in labs),
                _ms(
                    lambda url, json: http.post(url, json=json).raise_for_status(),
                    f"/api/{route}",
                    body,
                ),
                _ms(run, embedded, *command, path, repeats=3),
            ]
            print(
                f"{f'{verb} {image.shape[1]} x {image.shape[0]}':34}"
                + "".join(f"{ms:9.0f}" for ms in times)
            )
        print(f"{'--help':61}{_ms(run, embedded, '--help'):9.0f}")


def _up(settings: dict, stack: ExitStack) -> str:
    server = stack.enter_context(
        start(settings, "up", "--port", 0, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    )
    stack.callback(server.terminate)
    return re.search(r"http://[\d.:]+", server.stdout.readline())[0]


def _queries(folder: Path) -> list[tuple[str, Path]]:
    cells = [read_picture(file)[:360, :360] for file in sorted(PBC.glob("*/*.jpg"))[7::25]]
    write_picture(folder / "cell.jpg", cells[30])
    write_picture(folder / "cells.jpg", np.vstack([np.hstack(cells[n::6][:8]) for n in range(6)]))
    for name, size in (("field", (1024, 768)), ("large", (3264, 2448))):
        (field,) = Specimen(SLIDE).fields(Condition(size=size, zoom=size[0] / 1024), 1, seed=7)
        write_picture(folder / f"{name}.jpg", field.image)
    names = {
        "segment": ("cell", "cells"),
        "search": ("cell", "cells"),
        "locate": ("field", "large"),
    }
    return [(verb, folder / f"{name}.jpg") for verb, pair in names.items() for name in pair]


def _ms(call: Callable, *arguments: object, repeats: int = REPEATS) -> float:
    """The median after a first call, or with no repeats that first call."""
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        call(*arguments)
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times[1:] or times)


if __name__ == "__main__":
    main()
