"""Everyday work, and the memory of upkeep, among 2,000 signed screens and among 200,000.

Each archive is generated in store format 1 and upgraded. A case has a slide with a file of its own,
a mark, a signed screen of five cells whose pictures are drawn from a pool, and four audit entries.
Name some of `embedded`, `hospital` and `redis` to run only those; a number sets the larger size.
"""

import hashlib
import json
import multiprocessing
import os
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import parfocal
from parfocal.contracts.base import content_id
from parfocal.contracts.cases import case_id
from parfocal.contracts.screening import Findings, Plan, Sighting, StoreLiveScreen
from parfocal.contracts.screens import Counting, Suggestion
from parfocal.contracts.slides import slide_id
from parfocal.runtime.node import Node
from parfocal.runtime.service import Context
from parfocal.settings import load_settings
from parfocal.slides.indexing import VERSION
from parfocal.store import FORMAT_1, open_store
from parfocal.store.port import Batch
from parfocal.synthetic.scene import write_cells
from parfocal.synthetic.smear import PIXEL_SIZE_UM, draw_smear
from parfocal_indexer import retiring, sweeping
from tests import servers
from tests.specimens import write_slide
from tests.workstation.archive import COUNT, MADE

SMALL, LARGE, ROUNDS = 2_000, 200_000, 15
CELLS, PICTURES = 5, 1000
FURTHER_CASES = 50
SERVICES = ("case-records", "feature-indexer")
Settings = dict[str, Any]


def accession(number: int) -> str:
    return f"H{number // 50_000 + 20}-{number:06}"


def generate(settings: Settings, size: int) -> None:
    def stored(content: str) -> str:
        digest = hashlib.sha256(content.encode()).hexdigest()
        (folder := settings["home"] / "files" / digest[:2]).mkdir(parents=True, exist_ok=True)
        (folder / digest).write_text(content)
        os.utime(folder / digest, (0, 0))  # old enough for the sweep to look it up
        return digest

    pictures = [stored(f"picture {number}") for number in range(PICTURES)]
    with closing(open_store(load_settings(**settings))) as store:
        for start in range(0, size, 500):
            batch = Batch(writes={("meta", "format"): FORMAT_1})
            for number in range(start, min(start + 500, size)):
                _add_case(batch, number, stored(f"slide {number}"), pictures)
            store.commit(batch)


def _add_case(batch: Batch, number: int, file: str, pictures: list[str]) -> None:
    at = (datetime(2020, 1, 1, tzinfo=UTC) + timedelta(minutes=7 * number)).isoformat()
    case, name, patient = accession(number), f"film {number:06}", content_id(file)[:8]
    key, screen_id, mark_id = slide_id(file), content_id("screen", file)[:12], file[:16]
    changed = {"changed_by": "ann", "changed": at}
    summary = {"id": screen_id, "slide_id": key, "slide": name, "case": case, "state": "signed"}
    summary |= {"reports": 1, "screened_by": "ann", "screened": at, **changed}
    summary["differential"] = COUNT.model_dump()
    cell = {"centre": (1, 1), "radius_px": 9, "suggestion": {"label": "cell"}, "label": "cell"}
    cells = [
        cell | {"id": str(n), "picture": picture, "standing": "suggested"}
        for n, picture in enumerate(pictures[CELLS * number % PICTURES :][:CELLS])
    ]
    screen = summary | {"cells": cells, "counting": {}, "fields": {}, "provenance": dict(MADE)}
    signed = {"conclusion": "Normal.", "signed_by": "ann", "signed": at, "software": "0.1.0"}
    figure = {"kind": "point", "points": [(1, 1)]}
    slide = {"id": key, "name": name, "file": file, "width": 9000, "height": 9000, "case": case}
    slide |= {"pixel_size_um": 0.25, "bounds_origin": (0, 0), "added_by": "ann", "added": at}
    opened = {"id": case_id(case), "accession": case, "opened_by": "ann", "opened": at}
    retired = {"id": key, "version": VERSION, "nbytes": 0, "file": file}
    for address, record in {
        ("case", case_id(case)): opened | {"patient": patient},
        ("slide", key): slide | {"maps": {"blobs": retired}},
        (f"marks/{key}", mark_id): {
            "id": mark_id,
            "slide_id": key,
            "figure": figure,
            "created": at,
            **changed,
        },
        ("screen summary", screen_id): summary,
        ("screen", screen_id): screen,
        ("report", f"{screen_id}/1"): {
            "version": 1,
            "screen": screen,
            "patient": patient,
            **signed,
        },
    }.items():
        batch.writes[address] = json.dumps(record).encode()
    for action, what in (
        ("changed", f"opened case {case}"),
        ("changed", f"added the slide {name} of case {case}"),
        ("saw", f"slide {name} of case {case}"),
        ("signed", f"screen {screen_id} of slide {name} of case {case}"),
    ):
        entry = {"user": "ann", "action": action, "what": what, "at": at}
        batch.appends.append(("audit", json.dumps(entry).encode()))


def upkeep(work: str, settings: Settings) -> tuple[float, float]:
    """In a process of its own: its seconds, and its peak memory in MB."""
    began = time.perf_counter()
    with parfocal.connect(**settings) as lab:
        for service in SERVICES if work == "sweep" else ():
            lab.node.serve(service, lasting=False)
        if work == "sweep":
            assert lab.sweep().files == 0
        if work == "backup":
            lab.back_up(settings["home"].parent / "tape")
    # getrusage would start from the parent's peak.
    peak_kb = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return time.perf_counter() - began, int(peak_kb) / 1024


def everyday(lab: parfocal.Lab, turn: int, size: int) -> Iterator[tuple[str, Callable[[], object]]]:
    """Each piece of work, made ready to be timed."""
    old, new = accession((turn + 1) * size // (ROUNDS + 2)), f"N-{turn}"
    yield "Worklist", lab.find_cases
    yield "Worklist, searched for one case", lambda: lab.find_cases(old[2:]).rows[0]
    yield "Worklist, searched for what all have", lambda: lab.find_cases("h2")
    yield "Worklist, searched for what the oldest quarter has", lambda: lab.find_cases("h20-")
    yield "List of screens", lab.find_screens
    yield "List of screens, searched for what all have", lambda: lab.find_screens("h2")
    yield "List of slides, searched for what all have", lambda: lab.find_slides("film")
    yield "List of slides", lab.find_slides
    lab.add_case(new, patient="Ada")
    image = draw_smear(1000, 700, seed=turn).image
    file = write_slide(lab.settings.home.parent / "film.tiff", image, 0.25)
    yield "Upload", lambda: lab.add_slide(file, new, case=new)
    cell = {"radius_px": 1, "suggestion": Suggestion(label="cell")}
    cells = [
        Sighting(centre=(5 * n, 9), picture=lab.keep(f"{turn} {n}".encode()), **cell)
        for n in range(100)
    ]
    order = {"count": 100, "mark_classes": [], "counting": Counting(), "case": None}
    plan = Plan(slide_id=lab.slide(new).id, provenance=MADE, library_pixel_size_um=None, **order)
    screen = lab._ask(StoreLiveScreen(plan=plan, fields=[Findings(layer="one", cells=cells)]))
    lab.note_viewed(screen.id, "cell")
    yield "Sign 100 cells", lambda: lab.sign(screen.id)
    yield "Trail, searched for a case", lambda: lab.audit_trail(containing=old).entries[3]
    yield "Trail, a page of a search for a word", lambda: lab.audit_trail(containing="amendment")
    yield "Erase a case", lambda: lab.erase_case(old)


def site(stack: ExitStack, mode: str) -> Settings:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    if mode == "embedded":
        return {"home": folder / "home"}
    return {
        "home": folder / "home",
        "store_url": servers.run_redis(folder, stack, "--appendfsync", "always")[1],
        "broker_url": servers.run_rabbitmq(folder, stack, "4.x")[1],
        "database_url": servers.run_postgresql(stack)[1],
    }


def measure(mode: str, sizes: tuple[int, int]) -> None:
    with ExitStack() as stack:
        sites = {size: site(stack, mode) for size in sizes}
        for size, settings in sites.items():
            generate(settings, size)
        print(f"\n| {mode} | {sizes[0]:,} | {sizes[1]:,} | Ratio |\n|---|---|---|---|")
        for work in ("upgrade", "sweep", "backup"):
            with ProcessPoolExecutor(
                1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
            ) as pool:
                few, many = pool.map(upkeep, [work] * 2, sites.values())
            costs = " | ".join(f"{mb:.0f} MB, {seconds:.0f} s" for seconds, mb in (few, many))
            print(f"| {work} | {costs} | {many[1] / few[1]:.2f} |", flush=True)
        labs = {}
        for size, settings in sites.items():
            if mode == "hospital":
                node = stack.enter_context(closing(Node(load_settings(**settings))))
                for service in SERVICES:
                    node.serve(service, lasting=False)
            labs[size] = stack.enter_context(parfocal.connect(**settings | {"database_url": ""}))
        times = defaultdict(list)
        for turn in range(ROUNDS + 1):  # the sizes take turns, and the first turn only warms up
            for size, lab in labs.items():
                for name, run in everyday(lab, turn, size):
                    began = time.perf_counter()
                    run()
                    times[name, size] += [1000 * (time.perf_counter() - began)] * bool(turn)
        for name in dict.fromkeys(name for name, _ in times):
            few_ms, many_ms = (median(times[name, size]) for size in sizes)
            print(
                f"| {name} | {few_ms:.1f} ms | {many_ms:.1f} ms | {many_ms / few_ms:.2f} |",
                flush=True,
            )


def redis_growth() -> None:
    """What a whole case adds to Redis: at once, and when its map and its jobs have aged."""

    def work(number: int) -> None:
        image = draw_smear(1000, 700, seed=number).image
        lab.add_case(name := accession(number), patient="Ada")
        lab.add_slide(write_slide(folder / "film.tiff", image, PIXEL_SIZE_UM), name, case=name)
        lab.add_mark(name, point=(10, 20))
        screen = lab.screen(name, "blood")
        lab.reclassify(screen.id, [cell.id for cell in screen.cells], "neutrophil")
        lab.note_viewed(screen.id, "neutrophil")
        lab.sign(screen.id)

    def held_bytes() -> int:
        servers.until(lambda: not node.store.keys("outbox"))
        return sum(
            len(f"{address}") + len(value or b"")
            for batch in node.store.snapshot()
            for address, value in (*batch.writes.items(), *batch.appends)
        )

    def aged_bytes() -> int:
        context = Context(node.settings, node.store, node.volume, "", node.ask, node.submit)
        servers.until(lambda: not lab.jobs(unfinished=True))
        with patch.object(retiring, "IDLE", timedelta(0)):
            retiring.retire_maps(context)
        with patch.object(sweeping, "JOBS_KEPT", timedelta(0)):
            sweeping.sweep_now(context)
        return held_bytes()

    with ExitStack() as stack:
        lab = stack.enter_context(parfocal.connect(**site(stack, "hospital")))
        node, folder = lab.node, lab.settings.home.parent
        for service in (*SERVICES, "retrieval", "segmentation-worker"):
            node.serve(service, lasting=False)
        lab.add_cells(write_cells(folder / "cells"), "blood", pixel_size_um=PIXEL_SIZE_UM)
        work(0)
        before = aged_bytes()
        for number in range(FURTHER_CASES):
            work(number + 1)
        at_once, aged = ((size - before) / FURTHER_CASES for size in (held_bytes(), aged_bytes()))
    print(f"\nRedis, for each further case: {at_once:,.0f} bytes at once, {aged:,.0f} that stay")


if __name__ == "__main__":
    large = next((int(word) for word in sys.argv[1:] if word.isdecimal()), LARGE)
    parts = {mode: partial(measure, mode, (SMALL, large)) for mode in ("embedded", "hospital")}
    parts["redis"] = redis_growth
    for name in [one for one in parts if one in sys.argv] or parts:
        parts[name]()
