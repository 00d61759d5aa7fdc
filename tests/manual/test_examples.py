"""Each page's sh and python examples, run in order among sample files."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import parfocal
from parfocal.cli import app
from tests.manual import samples
from tests.manual.pages import PAGES, blocks
from tests.workstation.archive import add_dead_letter

# Left out is a block that needs a host, an absolute path, a server, hardware or another program.
ELSEWHERE = re.compile(r"://|[ =\"]/\w|parfocal (up|serve|demo|scope check)\b")
RUNNABLE_LINE = re.compile(r"parfocal |export |#|$")
PASSWORD = "a password of some length"


def examples(page):
    return [
        block
        for block in blocks(page, "sh", "python")
        if not ELSEWHERE.search(block.content)
        and (block.info == "python" or all(map(RUNNABLE_LINE.match, block.content.splitlines())))
    ]


@pytest.fixture(scope="module")
def furnished(tmp_path_factory, cell_folder):
    samples.write_files(folder := tmp_path_factory.mktemp("samples"), cell_folder)
    samples.furnish(folder)
    return folder


def an_id(word, group):
    """What a reader would copy from an earlier command's output."""
    with parfocal.connect() as lab:
        match word.removesuffix("..."), group:
            case "JOB", _:
                return lab.jobs()[0].id
            case "LETTER", _:
                return add_dead_letter(lab).id
            case "MARK", _:
                return (lab.marks("biopsy", removed=True) or lab.marks("biopsy"))[0].id
            case "SCREEN", _:
                return lab.screens()[0].id
            case "CELL", "smears":
                cells = lab.get_screen(lab.screens()[0].id).cells
                return next(cell.id for cell in cells if cell.standing == "suggested")
            case "CELL", _:
                return next(iter(lab.cells("blood"))).id


def run_line(line, monkeypatch):
    match shlex.split(line, comments=True):
        case ["export", *settings]:
            for setting in settings:
                monkeypatch.setenv(*setting.split("=", 1))
        case ["parfocal", *words, ">", file]:
            Path(file).write_text(run_command(words))
        case ["parfocal", *words]:
            run_command(words)


def run_command(words):
    stands_for_id = re.compile(r"(JOB|LETTER|MARK|SCREEN|CELL)(\.\.\.)?").fullmatch
    arguments = [an_id(word, words[0]) if stands_for_id(word) else word for word in words]
    confirmation = ["--yes"] if "erase" in words else []  # which a reader types when asked
    result = CliRunner().invoke(app, arguments + confirmation, input=PASSWORD)
    assert result.exit_code == 0, f"{shlex.join(words)}\n{result.output}{result.exception}"
    return result.stdout


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.stem)
def test_a_pages_examples_run_as_they_stand(page, furnished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(furnished, tmp_path / "desk"))
    monkeypatch.setenv("PARFOCAL_HOME", "empty" if page.stem == "README" else "home")
    monkeypatch.setenv("PARFOCAL_SIMULATED_SLIDE", "film.tiff")
    names = {}
    for block in examples(page):
        if block.info == "sh":
            for line in block.content.splitlines():
                run_line(line, monkeypatch)
        else:
            with parfocal.connect(prompt=lambda _: True) as names["lab"]:
                exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), names)
