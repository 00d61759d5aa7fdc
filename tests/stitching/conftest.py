import pytest

from benchmarks.fields import Specimen
from parfocal.synthetic.smear import draw_smear


@pytest.fixture(scope="session")
def section(data):
    return Specimen(data / "slides" / "cmu_small_region.svs")


@pytest.fixture(scope="session")
def smear_image():
    return draw_smear(1200, 1000, seed=1).image


@pytest.fixture(scope="session")
def smear(smear_image):
    return Specimen(smear_image)
