"""The built wheel, outside the checkout, for a user who cannot write to it."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import httpx2
import pytest

from tests.conftest import missing

ROOT = Path(__file__).parents[2]
PACKAGES = Path("services/workstation/page/node_modules")
# Without its capabilities, root obeys a file's mode like anybody else.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def call(*command, cwd=None):
    return subprocess.check_output(command, cwd=cwd, text=True)


@pytest.fixture
def installation(tmp_path):
    """Built from what git holds, so that nothing ignored can stand in for a missing file."""
    source, site = tmp_path / "source", tmp_path / "site"
    listed = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    (source / PACKAGES).symlink_to(ROOT / PACKAGES)
    call(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=source)
    (wheel,) = (source / "dist").glob("*.whl")
    pip = (sys.executable, "-m", "pip", "install", "--quiet")
    call(*pip, "--no-deps", "--no-index", "--no-compile", "--target", site, wheel)
    call("chmod", "-R", "a-w", site)
    yield site
    call("chmod", "-R", "u+w", site)


def test_the_demo_runs_with_its_page_and_voice(installation, tmp_path):
    if not shutil.which("espeak-ng"):
        missing("espeak-ng is not installed")
    (home := tmp_path / "user").mkdir()
    files = set(installation.rglob("*"))
    # With -S, Python skips the .pth file that leads to the checkout, and finds only dependencies.
    command = [*UNPRIVILEGED, sys.executable, "-S", installation / "bin" / "parfocal"]
    environment = {
        "HOME": str(home),
        "TMPDIR": str(home),
        "PATH": os.environ["PATH"],
        "PARFOCAL_CELL_MODEL": "built-in",
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join([str(installation), sysconfig.get_path("purelib")]),
    }
    with subprocess.Popen(
        [*command, "demo", "--open"],
        cwd=installation,
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
    ) as demo:
        try:
            told = ""
            while not (link := re.search(r"(http://\S+)/#token=(\S+)", told)):
                line = demo.stdout.readline()
                assert line, told
                told += line
            assert re.search(r"Cell: +(\w+) .* drawn as an? \1\n", told)
            with httpx2.Client(base_url=link[1], timeout=120) as page:
                assets = re.findall(r'(?:src|href)="([^"]+)"', page.get("/").text)
                assert len(assets) >= 3 and all(page.get(one).is_success for one in assets)
                page.post("/auth/invitation", json={"token": link[2]}).raise_for_status()
                said = page.post("/api/voice/speak", json={"text": "segment the image"})
                heard = page.post("/api/voice/hear", content=said.raise_for_status().content)
                assert heard.json()["command"]["phrase"] == "segment the image"
        finally:
            demo.terminate()
    assert set(installation.rglob("*")) == files
