"""The `parfocal` command."""

import signal
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest

import parfocal
from benchmarks.fields import Specimen
from parfocal.cli.progress import ProgressDisplay
from parfocal.contracts.jobs import ROOM, Progress
from parfocal.images.picture import read_picture, write_picture
from parfocal.synthetic.smear import draw_cell
from tests.commands import run, start
from tests.manual.samples import blotches
from tests.outside.conftest import workstation  # noqa: F401
from tests.servers import free_port, until
from tests.specimens import cut, write_slide


@pytest.fixture
def services(hospital, database_url, tmp_path):
    """Starts each named service in a process of its own, and stops them all when its block ends."""

    def serving(*names):
        with ExitStack() as stack:
            logs = [tmp_path / f"{name}.log" for name in names]
            for name, log in zip(names, logs, strict=True):
                own = {"database_url": database_url} if name == "case-records" else {}
                process = start(
                    hospital | own, "serve", name, stderr=stack.enter_context(log.open("w"))
                )
                stack.callback(process.wait, 90)
                stack.callback(process.terminate)
            until(lambda: all("is ready" in log.read_text() for log in logs), 300)
            return stack.pop_all()

    return serving


def test_both_main_jobs_on_real_images_give_the_same_answers_in_both_modes(
    data, embedded, hospital, services, tmp_path
):
    queries = []
    for folder in sorted((data / "cells" / "pbc").iterdir()):
        (tmp_path / "some" / folder.name).mkdir(parents=True)
        images = sorted(folder.iterdir())
        queries += images[1::20]
        for image in images[::8]:
            (tmp_path / "some" / folder.name / image.name).symlink_to(image)
    celiac, cytology = (data / "slides" / f"{name}.tiff" for name in ("celiac", "cytology"))
    fields = list(Specimen(celiac).fields("plain", 12, seed=2027))
    strangers = list(Specimen(cytology).fields("plain", 4, seed=2027))
    paths = [tmp_path / f"{number}.bmp" for number in range(16)]
    for path, field in zip(paths, fields + strangers, strict=True):
        write_picture(path, field.image)

    def add(settings):
        run(settings, "cells", "add", tmp_path / "some", "--library", "blood")
        run(settings, "slides", "add", celiac, "--name", "biopsy")

    def ask(settings):
        searches = run(settings, "cells", "search", *queries, "--library", "blood", "--json")
        return searches, run(settings, "slides", "locate", *paths, "--json", status=1)

    add(embedded)
    searches, fixes = ask(embedded)
    right = [s["suggestion"] == q.parent.name for s, q in zip(searches, queries, strict=True)]
    assert np.mean(right) >= 0.85
    assert max(field.error_px(fix["matrix"]) for field, fix in zip(fields, fixes, strict=False)) < 2
    assert [fix["slide"] for fix in fixes] == ["biopsy"] * 12 + [None] * 4

    with services("case-records"):
        with services("segmentation-worker", "feature-indexer"):
            add(hospital)
        with services("retrieval", "slide-localizer"):
            assert ask(hospital) == (searches, fixes)


def test_the_demo_knows_where_it_is_and_what_it_sees(embedded, tmp_path):
    (tmp_path / "parfocal-demo.png").write_text("mine")
    (result,) = run(embedded, "demo", "--json", cwd=tmp_path)
    assert result["search"]["suggestion"] == result["truth"]["label"]
    assert result["truth"]["error_um"] < 0.5 and all(result["synthetic"].values())
    assert read_picture(tmp_path / result["picture"]).std() > 10
    assert (tmp_path / "parfocal-demo.png").read_text() == "mine" and not embedded["home"].exists()


def test_bad_input_ends_with_one_line(embedded, tmp_path):
    write_picture(cell := tmp_path / "cell.png", draw_cell("monocyte", 0).image)
    (tmp_path / "empty.png").touch()
    down = {"store_url": f"redis://127.0.0.1:{free_port()}", "broker_url": "amqp://127.0.0.1"}
    for settings, arguments, status, cause in (
        ({}, ["cells", "segment", tmp_path / "empty.png"], 2, "empty.png: the file is empty"),
        ({}, ["cells", "search", cell, "--library", "x"], 2, "no library named 'x'"),
        ({}, ["cells", "segment", cell, "--mask", cell], 2, "already exists"),
        ({}, ["slides", "add", tmp_path / "absent.svs"], 2, "absent.svs"),
        ({}, ["slides", "locate", cell, "--slide", "x"], 2, "no slide named 'x'"),
        ({}, ["marks", "add", "--slide", "x", "--point", "1"], 2, "--point takes 2 numbers"),
        ({}, ["scope", "move", "-1", "2"], 2, "no microscope is set up"),
        ({}, ["serve", "retrieval"], 2, "needs PARFOCAL_BROKER_URL"),
        ({}, ["serve", "tea"], 2, "no service 'tea'"),
        ({"store_url": down["store_url"]}, ["cases", "list"], 2, "set both"),
        (down, ["cases", "list"], 3, "cannot use Redis at 127.0.0.1"),
        ({"home": cell}, ["cases", "list"], 3, "cell.png"),
    ):
        (line,) = run(embedded | settings, *arguments, status=status).splitlines()
        assert cause in line


def test_a_day_of_commands(embedded, cell_folder, smear_file, smear_image, tmp_path):
    def do(*arguments, **options):
        return run(embedded | {"simulated_slide": smear_file}, *arguments, cwd=tmp_path, **options)

    write_picture(tmp_path / "cell.png", draw_cell("monocyte", 99).image)
    write_picture(tmp_path / "field.png", smear_image[400:900, 400:1100])
    assert "Added 40 cells" in do("cells", "add", cell_folder, "--library", "blood")
    assert "monocyte (" in do(
        "cells", "search", "cell.png", "--library", "blood", "--picture", "s.png"
    )
    (found,) = do("cells", "segment", "cell.png", "--mask", "m.png", "--picture", "o.png", "--json")
    assert len(found["cells"][0]["box"]) == 4 and read_picture(tmp_path / "m.png").max() == 255
    assert "_um2" in do(
        "cells", "measure", "cell.png", "--pixel-size-um", 0.2, "--save-contour", "c"
    )
    assert "monocyte (" in do("cells", "search", "cell.png", "--library", "blood", "--contour", "c")
    assert "no decision" in do("cells", "evaluate", "--library", "blood", "--picture", "e.png")

    do("slides", "add", smear_file)
    assert "on smear at (750.0, 650.0)" in do("slides", "locate", "field.png", "--picture", "l.png")
    (mark,) = do("marks", "add", "--field", "field.png", "--description", "\x1b[2JHere", "--json")
    assert "(350, 250):  [2JHere" in do("marks", "around", "field.png")
    do("scope", "calibrate", "20x")
    do("scope", "by-hand", "--shift-um", "100,-50", "--turn-deg", 40)
    assert "within 0." in do("scope", "go", mark["id"])
    assert "in view:" in do("scope", "follow", "--slide", "smear", "--frames", 2)
    do("scope", "coverage", "v.png", "--slide", "smear")
    assert {job["state"] for job in do("jobs", "list", "--json")} == {"done"}
    assert all(read_picture(tmp_path / f"{name}.png").std() > 10 for name in "soelv")


def test_indexing_resumes_after_its_process_is_killed(data, embedded):
    adding = start(embedded, "slides", "add", data / "slides" / "celiac.tiff")
    with parfocal.connect(**embedded) as lab:
        (job,) = until(lambda: [job for job in lab.jobs() if job.done], 300)
        adding.send_signal(signal.SIGKILL)
        adding.wait()
        assert lab.slides() == []
    assert run(embedded, "jobs", "wait", "--json")[0]["id"] == job.id
    assert [slide["name"] for slide in run(embedded, "slides", "list", "--json")] == ["celiac"]


def test_help_loads_nothing_heavy():
    code = (
        "import sys, parfocal.cli; print({'numpy', 'pydantic', 'cv2', 'rich'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_restore_names_the_accounts_that_arrived_disabled(laptop, tmp_path):
    laptop.add_user("ben", None, ["technologist"])
    laptop.back_up(tmp_path / "tape")
    other = {"home": tmp_path / "other"}
    with parfocal.connect(**other) as lab:
        lab.add_user("old", None, ["viewer"])
        lab.change_user("old", disabled=True)
    assert "arrived disabled: ben." in run(other, "restore", tmp_path / "tape")


def test_a_screens_pictures_outlast_a_command_remotely(
    laptop,
    workstation,  # noqa: F811
    cell_folder,
    smear_image,
    tmp_path,
):
    laptop.add_cells(cell_folder, "blood")
    laptop.add_slide(write_slide(tmp_path / "film.tiff", smear_image[:700, :700]))
    screen = laptop.screen("film", "blood")
    laptop.add_user("ben", None, ["technologist"])
    remote = {"url": workstation(laptop), "token": laptop.new_token("ben")}
    run(remote, "smears", "cells", screen.id, "--pictures", tmp_path / "cells")
    assert screen.cells
    for cell in screen.cells:
        written = read_picture(tmp_path / "cells" / f"{cell.id}.png")
        assert (written == read_picture(laptop.file(cell.picture))).all()


def test_help_cuts_no_description_short():
    assert "and deal with dead letters." in " ".join(run({}, "--help").split())


@pytest.mark.parametrize(
    ("job", "awaited", "advice"),
    [
        ("7", "retrieval", "`parfocal serve retrieval`"),
        ("7", ROOM, "`parfocal doctor`"),
        (None, "microscope-gateway", "cannot be reached"),
    ],
)
def test_waiting_is_explained_once_with_its_own_remedy(capsys, job, awaited, advice):
    with ProgressDisplay() as display:
        for _ in range(2):
            display.show(Progress(title="work", done=0, total=1, job=job, waiting_for=awaited))
    assert capsys.readouterr().err.count(advice) == 1


def test_two_equal_sections_are_both_listed(laptop, embedded, tmp_path):
    section = blotches()
    laptop.add_slide(write_slide(tmp_path / "ribbon.tiff", np.hstack([section, section])))
    write_picture(field := tmp_path / "field.png", cut(section, (1000, 1000), 30, zoom=0.5)[0])
    told = run(embedded, "slides", "locate", field, "--slide", "ribbon", "--section", status=1)
    assert "several places fit equally" in told and told.count("ribbon at") == 2
