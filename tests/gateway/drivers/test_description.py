"""A microscope's TOML file, and its reference."""

import re
import tomllib
from pathlib import Path

import pytest

from parfocal.errors import BadInput
from parfocal_gateway import description
from parfocal_gateway.description import Description, read_description
from parfocal_gateway.simulator_settings import SimulatorSettings

REFERENCE = (Path(__file__).parents[3] / "docs" / "hardware.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```toml\n(.*?)```", REFERENCE, re.DOTALL)
BENCH = EXAMPLES[0]
PARTS = [
    getattr(description, f"{kind}Part")
    for kind in ("Stage", "Focus", "Lamp", "Nosepiece", "Camera")
]


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "bench.toml").write_text(text)
        return read_description(path)

    return read


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_examples_of_the_reference_parse(example):
    lens = {"name": "4x", "magnification": 4, "position": 1, "focus_um": 900, "focus_limit_um": 999}
    least = {"name": "bench", "camera": {"driver": "opencv"}, "objectives": [lens]}
    Description(**least | tomllib.loads(example))


def test_the_reference_has_every_driver_and_key():
    tables = [*PARTS, description.Objective, SimulatorSettings]
    words = {key for table in tables for key in table.model_fields}
    words |= {driver for part in PARTS for driver in part.drivers}
    assert not {word for word in words if f"`{word}`" not in REFERENCE}


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ('"proscan"', '"prosan"', r"\[stage\] has no driver 'prosan'; choose mcl-2, mcl-3, tango"),
        ('"opencv"', '["opencv"]', r"\[camera\] has no driver"),
        ('driver = "opencv"', "", r"\[camera\] needs a driver; choose opencv, folder"),
        ("x_um", "xum", r"\[stage\] has no key 'xum'; choose driver, .*x_um"),
        ("[focus]", "[fokus]", "has no key 'fokus'; choose name, camera, stage, focus"),
        ("oil =", "oily =", r"\[\[objectives\]\] has no key 'oily'"),
        ('"opencv"', '"opencv"\nport = "COM1"', r"\[camera\] has no key 'port'"),
        ("x_um", "um_per_unit = 1\nx_um", r"\[stage\] has no key 'um_per_unit'"),
        ('"proscan"', '"mcl-2"', "needs um_per_unit for the driver mcl-2"),
        ('"opencv"', '"folder"', "needs folder"),
        ('"/dev/ttyUSB0"', '""', "needs port"),
        ("withdrawn_um = 0", "withdrawn_um = 0\nbaud = 300", "share /dev/ttyUSB0.*same baud"),
        ("[0, 75000]", "[75000, 0]", r"\[least, greatest\]"),
        ("[0, 75000]", "[0, inf]", "x_um.*finite"),
        ("focus_limit_um = 2080", "", "'100x' needs focus_um and focus_limit_um"),
        ("2080", "1999", "focus_um <= focus_limit_um"),
        ('"100x"', '"10X"', "the same name"),
        ("[camera]", '[nosepiece]\ndriver = "olympus"\nport = "COM1"\n[camera]', "a position of"),
        ("[camera]", '[simulator]\nslide = "a.tiff"\nnoize = 1\n[camera]', "noize"),
        ("[camera]", "[camera", "line 14"),
    ],
)
def test_a_mistake_is_named_with_its_file(read, right, wrong, complaint):
    with pytest.raises(BadInput, match=rf"bench\.toml: .*{complaint}"):
        read(BENCH.replace(right, wrong, 1))


def test_paths_start_from_the_files_folder(read, tmp_path):
    for folder, path in (("shots", tmp_path / "shots"), ("~/shots", Path.home() / "shots")):
        camera = read(BENCH.replace('"opencv"', f'"folder"\nfolder = "{folder}"')).camera
        assert camera.folder == path
    assert read(EXAMPLES[-1]).simulator.slide == tmp_path / "smear.tiff"
