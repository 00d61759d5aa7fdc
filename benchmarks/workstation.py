"""Long lists, the live view to many watchers, a click to its retrievals, and panning over marks."""

import asyncio
import json
import re
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from fastapi.testclient import TestClient
from playwright.sync_api import sync_playwright
from websockets.asyncio.client import connect

import parfocal
from benchmarks.cell_queries import DATA, PBC
from parfocal.images.picture import read_picture, write_picture
from parfocal.tabular import to_csv
from parfocal_workstation.app import create_app
from parfocal_workstation.guard import Origins
from parfocal_workstation.sessions import Sessions
from tests.commands import start
from tests.workstation.archive import fill_archive
from tests.workstation.browser import Person, launch

SLIDE = DATA / "slides" / "celiac.tiff"
PASSWORD = "for the benchmark only"
WATCHERS, WATCH_S = 30, 10
MARKS = 5000
CLICKS = 30
ARCHIVE = 20_000

# From the click until the frame after all the new retrievals' pictures are decoded.
TIME_A_CLICK = """() => new Promise((resolve) => {
  const sources = () => [...document.querySelectorAll('.matches button img')];
  const shown = () => sources().map((image) => image.src).join();
  addEventListener('pointerup', () => {
    const [began, before] = [performance.now(), shown()];
    const check = () => {
      const ready = shown() !== before && sources().filter((image) => image.complete).length === 8;
      requestAnimationFrame(ready ? () => resolve(performance.now() - began) : check);
    };
    check();
  }, { once: true, capture: true });
})"""
TIME_FRAMES = """(count) => new Promise((resolve) => {
  const times = [];
  const tick = (now) => times.push(now) > count ? resolve(times) : requestAnimationFrame(tick);
  requestAnimationFrame(tick);
})"""


def main() -> None:
    long_lists()
    with tempfile.TemporaryDirectory() as folder:
        settings = {"home": Path(folder, "home"), "simulated_slide": SLIDE}
        field, centres = stock(settings, Path(folder))
        with (
            start(
                settings, "up", "--port", 0, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            ) as server,
            sync_playwright() as playwright,
        ):
            try:
                url = re.search(r"http://\S+", server.stdout.readline())[0]
                person = Person(launch(playwright), url)
                person.fill(name="ann", password=PASSWORD)
                click_to_retrievals(person, field, centres)
                pan(person)
                (cookie,) = person.context.cookies()
                person.context.close()
                with ThreadPoolExecutor() as apart:  # Playwright has this thread's event loop
                    apart.submit(asyncio.run, watch(url, f"parfocal={cookie['value']}")).result()
            finally:
                server.terminate()


def long_lists() -> None:
    """Processor time of all services together, which share this process."""
    with tempfile.TemporaryDirectory() as home, parfocal.connect(home=home) as lab:
        slides = fill_archive(lab, ARCHIVE)
        lab.add_user("ann", PASSWORD, ["technologist"])
        app = create_app(lab, Sessions(lab), Origins(None))
        with TestClient(app, "http://127.0.0.1") as client:
            client.post("/auth/sign-in", json={"name": "ann", "password": PASSWORD})
            for path in (
                "/api/cases",
                "/api/cases?search=H-19999",
                "/api/cases/one?accession=H-19999",
                "/api/slides",
                f"/api/slides/{slides[-1].id}",
                "/api/screens",
                "/api/libraries/cells?library=blood",
                f"/api/libraries/cells?library=blood&page={ARCHIVE // 96}",
            ):
                times = []
                for _ in range(3):
                    began = time.process_time()
                    reply = client.get(path).raise_for_status()
                    times.append(time.process_time() - began)
                took_ms, size_kb = 1000 * statistics.median(times), len(reply.content) / 1000
                print(f"{path}: {took_ms:,.0f} ms, {size_kb:,.1f} kB")


def stock(settings: dict, folder: Path) -> tuple[Path, list[tuple[float, float]]]:
    """The PBC library less six cells, which are laid side by side as one 1080 x 720 field."""
    files = sorted(PBC.glob("*/*.jpg"))
    queries, rng = files[:1200:200], np.random.default_rng(0)
    rows = ({"file": file, "label": file.parent.name} for file in files if file not in queries)
    (folder / "cells.csv").write_bytes(to_csv(("file", "label"), rows))
    images = [read_picture(file)[:360, :360] for file in queries]
    write_picture(folder / "field.png", np.vstack([np.hstack(images[:3]), np.hstack(images[3:])]))
    corners = rng.uniform(0, 14000, (MARKS, 2))
    rows = [{"x": x, "y": y} for x, y in corners[::2]]
    rows += [{"xmin": x, "ymin": y, "xmax": x + 90, "ymax": y + 60} for x, y in corners[1::2]]
    (folder / "marks.csv").write_bytes(to_csv(("x", "y", "xmin", "ymin", "xmax", "ymax"), rows))
    with parfocal.connect(**settings) as lab:
        lab.add_user("ann", PASSWORD, ["technologist"])
        lab.add_cells(folder / "cells.csv", "blood")
        lab.add_slide(SLIDE, "biopsy")
        lab.import_marks(folder / "marks.csv", "biopsy")
        lab.objective("20x")
        lab.move(2000, 1500)
        lab.autofocus()
    return folder / "field.png", [(180 + 360 * (n % 3), 180 + 360 * (n // 3)) for n in range(6)]


def click_to_retrievals(person: Person, field: Path, centres: list[tuple[float, float]]) -> None:
    person.open("Cells")
    person.choose("Open an image", field)
    person.sees("Retrievals 1")
    times = []
    for number in range(CLICKS):
        person.page.wait_for_timeout(300)
        person.page.evaluate(f"() => {{ window.took = ({TIME_A_CLICK})() }}")
        person.page.mouse.click(*person.on_screen(".picture > svg", *centres[number % 6]))
        times.append(person.page.evaluate("() => window.took"))
    print(
        f"Click to 8 retrievals: median {statistics.median(times):.0f} ms, worst {max(times):.0f}"
    )


def pan(person: Person) -> None:
    person.open("Slides")
    person.page.locator(".tile").click()
    person.sees(f"{MARKS:,} marks")
    for view, wheel in (("the whole slide", 0), ("zoomed in", 8)):
        person.page.mouse.move(500, 400)
        for _ in range(wheel):
            person.page.mouse.wheel(0, -100)
            person.page.wait_for_timeout(100)
        person.page.wait_for_timeout(2000)
        person.page.evaluate(f"() => {{ window.ticks = ({TIME_FRAMES})(150) }}")
        person.page.mouse.down()
        for turn in np.linspace(0, 4 * np.pi, 170):
            person.page.mouse.move(500 + 150 * np.sin(turn), 300 + 100 * np.cos(turn))
        person.page.mouse.up()
        gaps = np.diff(person.page.evaluate("() => window.ticks"))
        rate, slowest = 1000 / gaps.mean(), np.percentile(gaps, 95)
        print(f"Panning, {view}: {rate:.0f} frames a second, 95% within {slowest:.0f} ms")


async def watch(url: str, cookie: str) -> None:
    async def watcher(pause_s: float) -> float:
        address = url.replace("http", "ws") + "/api/microscope/live"
        arrivals = []
        async with connect(address, additional_headers={"cookie": cookie}, proxy=None) as socket:
            await socket.send(json.dumps({"watching": True}))
            while not arrivals or time.monotonic() - arrivals[0] < WATCH_S:
                if isinstance(await socket.recv(), bytes):
                    arrivals.append(time.monotonic())
                    await asyncio.sleep(pause_s)
                    await socket.send(json.dumps({"seen": True}))
        return (len(arrivals) - 1) / (arrivals[-1] - arrivals[0])

    slow, *rates = await asyncio.gather(watcher(1), *(watcher(0) for _ in range(WATCHERS)))
    print(
        f"{WATCHERS} watchers: at least {min(rates):.1f} frames a second, beside one at {slow:.1f}"
    )


if __name__ == "__main__":
    main()
