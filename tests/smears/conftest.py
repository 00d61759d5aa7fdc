import pytest
from typer.testing import CliRunner

import parfocal
from parfocal.cli import app
from parfocal.synthetic.smear import PIXEL_SIZE_UM, draw_smear
from tests.specimens import write_slide


@pytest.fixture(scope="session")
def film():
    return draw_smear(2400, 1800, seed=11)


@pytest.fixture(scope="session")
def film_file(film, tmp_path_factory):
    return write_slide(tmp_path_factory.mktemp("film") / "film.tiff", film.image, PIXEL_SIZE_UM)


@pytest.fixture(scope="session")
def scrap_file(film, tmp_path_factory):
    """A few cells, one of which the slide's edge cuts in half, so that it stays undecided."""
    edge = next(int(x) for x, y in (cell.centre for cell in film.cells) if x > 900 and y < 320)
    path = tmp_path_factory.mktemp("scrap") / "scrap.tiff"
    return write_slide(path, film.image[:640, :edge], PIXEL_SIZE_UM)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def ann(home, cell_folder, scrap_file, film_file):
    """A laboratory that a module's tests share, with the film on its microscope."""
    settings = {"home": home, "user": "ann", "simulated_slide": film_file}
    with parfocal.connect(**settings, prompt=lambda _: True) as lab:
        lab.add_cells(cell_folder, "blood", pixel_size_um=PIXEL_SIZE_UM)
        lab.add_slide(scrap_file, "scrap")
        lab.add_case("A-1", patient="P-7")
        yield lab


@pytest.fixture(scope="module")
def bob(ann, home):
    with parfocal.connect(home=home, user="bob") as lab:
        yield lab


@pytest.fixture
def screen(ann):
    return ann.screen("scrap", "blood")


@pytest.fixture
def run(ann, home):
    """Runs `parfocal smears` as a third user, and gives what it printed."""

    def smears(*arguments):
        settings = {"PARFOCAL_HOME": str(home), "PARFOCAL_USER": "cy"}
        words = ["smears", *map(str, arguments)]
        return CliRunner().invoke(app, words, env=settings, catch_exceptions=False).stdout

    return smears


@pytest.fixture
def ready():
    """Does all that signing needs."""

    def review(lab, screen):
        if undecided := [cell.id for cell in screen.cells if cell.standing == "undecided"]:
            screen = lab.reject_cells(screen.id, undecided)
        for share in screen.differential.classes:
            lab.note_viewed(screen.id, share.label)
        lab.note_viewed(screen.id, "rejected")
        return lab.set_screen_case(screen.id, "A-1")

    return review
