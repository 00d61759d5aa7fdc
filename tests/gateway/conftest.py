from contextlib import ExitStack

import pytest

import parfocal
from parfocal.synthetic.smear import GLASS, draw_smear
from tests.specimens import write_slide

DRIVER = 'driver = "simulator"'
PARTS = {
    "stage": "x_um = [-1500, 3000]\ny_um = [-1500, 2500]\nsettle_ms = 0",
    "focus": "withdrawn_um = 0",
    "lamp": "",
    "nosepiece": "",
    "camera": "",
}
LENSES = (("10x", 10, 1700), ("20x", 20, 1500), ("40x", 40, 1300), ("100x", 100, 1100))


@pytest.fixture
def microscope_file(tmp_path, smear_file):
    """Writes a small simulated microscope's file; keywords go to its [simulator] table."""

    def write(by_hand=(), slide=smear_file, **simulator):
        lines = ['name = "bench"', "[simulator]", f'slide = "{slide}"', "frame_size = [640, 480]"]
        lines += [f"{key} = {str(value).lower()}" for key, value in simulator.items()]
        lines += [
            f"[{part}]\n{DRIVER}\n{keys}" for part, keys in PARTS.items() if part not in by_hand
        ]
        for position, (name, magnification, limit_um) in enumerate(LENSES, 1):
            lines += [
                f'[[objectives]]\nname = "{name}"\nmagnification = {magnification}',
                f"position = {position}\noil = {str(name == '100x').lower()}",
                f"focus_um = 1000\nfocus_limit_um = {limit_um}",
            ]
        (path := tmp_path / "bench.toml").write_text("\n".join(lines))
        return path

    return write


@pytest.fixture
def connect(embedded):
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(parfocal.connect(**embedded | settings))


@pytest.fixture
def bench(connect, microscope_file):
    """Connects to a new simulated microscope, whose prompts a person confirms."""

    def make(prompt=lambda _: True, progress=None, **options):
        return connect(microscope_file=microscope_file(**options), prompt=prompt, progress=progress)

    return make


@pytest.fixture(scope="session")
def islands_file(tmp_path_factory):
    """Two patches of smear on bare glass, 1.6 x 1.2 mm in all."""
    glass = 255  # as it is beyond the file's edge
    image = (draw_smear(3200, 2400, seed=8).image / GLASS * glass).clip(0, 255).astype("uint8")
    image[:, 1100:2300], image[1000:, :1100], image[:1600, 2300:] = glass, glass, glass
    return write_slide(tmp_path_factory.mktemp("islands") / "islands.tiff", image, 0.5)
