from contextlib import ExitStack

import pytest

import parfocal
from parfocal.synthetic.smear import GLASS, draw_smear
from tests.specimens import write_slide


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
