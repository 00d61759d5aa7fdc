"""`lab.stitch` and `parfocal slides stitch`, as a user meets them."""

import json
import os
import shutil
import subprocess
import sys

import cv2
import numpy as np
import openslide
import pytest

import parfocal
from benchmarks.tiles import Grid
from parfocal.contracts.stitching import DrawScan, NewTile, StitchTiles
from parfocal.errors import BadInput, Cancelled, Conflict, Unknown
from parfocal.images.picture import encode_png, read_picture
from parfocal.tabular import read_rows

GRID = Grid((3, 2), (320, 240), overlap=0.2)


@pytest.fixture(scope="module")
def scanned(smear, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scanned") / "tiles"
    return folder, GRID.write(smear, (600, 500), folder)


@pytest.fixture
def folder(scanned, tmp_path):
    return shutil.copytree(scanned[0], tmp_path / "tiles")


def stitch(lab, folder, name="scan", **options):
    return lab.stitch(folder, positions=folder / "positions.csv", name=name, **options)


def corners(scan):
    return np.array([(tile.x, tile.y) for tile in scan.tiles])


def test_tiles_become_a_slide_on_which_they_are_found(lab, folder, scanned, tmp_path):
    scan = stitch(lab, folder, pixel_size_um=0.5, output=tmp_path / "scan.tiff")
    assert [tile.file for tile in scan.tiles] == [f"{index:04}.jpg" for index in range(6)]
    assert scan.unmatched == []
    assert corners(scan) == pytest.approx(scanned[1] - scanned[1].min(axis=0), abs=0.2)
    assert lab.slide("scan") == scan.slide
    assert lab.locate(folder / "0004.jpg").matrix[:, 2] == pytest.approx(corners(scan)[4], abs=1)
    with openslide.OpenSlide(tmp_path / "scan.tiff") as slide:
        assert slide.dimensions == (scan.slide.width, scan.slide.height)
        assert float(slide.properties["openslide.mpp-x"]) == scan.slide.pixel_size_um == 0.5


def test_the_same_tiles_give_the_same_file_however_the_work_is_shared(laptop, folder, monkeypatch):
    first = stitch(laptop, folder)
    monkeypatch.setattr("parfocal.slides.stitching.layout.BATCH_TILES", 2)
    again = stitch(laptop, folder, "again")
    assert (again.tiles, again.slide.file) == (first.tiles, first.slide.file)


def test_a_distant_blank_tile_is_listed_and_drawn_where_the_stage_says(laptop, folder):
    cv2.imwrite(str(folder / "blank.png"), np.full((240, 320, 3), 225, np.uint8))
    with (folder / "positions.csv").open("a") as listing:
        listing.write("blank.png,0,2900\n")
    scan = stitch(laptop, folder)
    [blank] = scan.unmatched
    assert blank.file == "blank.png"
    assert (blank.x, blank.y) == pytest.approx((4816, 2316), abs=15)
    with openslide.OpenSlide(laptop.file(scan.slide.file)) as slide:
        between = np.asarray(slide.read_region((1000, 1000), 0, (3500, 1200)).convert("L"))
    assert between.min() > 200
    assert np.ptp(between) <= 2


@pytest.mark.parametrize(("level", "count"), [(0, 3), (255, 3), (128, 1)])
def test_featureless_grey_tiles_keep_their_level(laptop, folder, level, count):
    for index in range(count):
        cv2.imwrite(str(folder / f"{index}.png"), np.full((64, 48), level, np.uint8))
    rows = [f"{index}.png,{40 * index},0" for index in range(count)]
    (folder / "positions.csv").write_text("\n".join(["file,x,y", *rows]))
    scan = stitch(laptop, folder)
    assert len(scan.unmatched) == count
    assert read_picture(laptop.file(scan.slide.file)) == pytest.approx(level, abs=1)


def test_real_camera_tiles_join(laptop, data):
    folder = data / "slides" / "tiles"
    scan = stitch(laptop, folder)
    rows = read_rows(folder / "positions.csv", needs_one_of=[{"x", "y"}])
    assert {tile.group for tile in scan.tiles} == {0}
    estimate = np.array([(row.number("x"), row.number("y")) for row in rows])
    assert corners(scan) == pytest.approx(estimate, abs=3)


def test_a_taken_name_passes_only_when_asked(laptop, folder):
    old = laptop.add_slide(folder / "0000.jpg", "scan")
    with pytest.raises(Conflict, match="already named 'scan'"):
        stitch(laptop, folder)
    assert len(laptop.jobs()) == 1
    assert stitch(laptop, folder, replace=True).slide.id != old.id
    assert len(laptop.slides()) == 1


def test_an_unknown_case_is_refused_before_the_work(laptop, folder):
    with pytest.raises(Unknown, match="no case"):
        stitch(laptop, folder, case="S-1")
    assert [job.total for job in laptop.jobs()] == [0]


@pytest.mark.parametrize(
    ("listing", "complaint"),
    [
        ("name,left,top\n0000.jpg,0,0", "no header"),
        ("file,x,y", "lists 0 tiles"),
        ("file,x,y\n0000.jpg,0,", "line 2: y is empty"),
        ("file,x,y\n0000.jpg,nan,0", "line 2: x is 'nan'"),
        ("file,x,y\n0000.jpg,0,0\ngone.jpg,250,0", "line 3: there is no file"),
        ("file,x,y\n0000.jpg,0,0\n0000.jpg,250,0", "listed twice"),
        ("file,x,y\n0000.jpg,0,0\nsmall.png,250,0", "small.png is 20 x 10 pixels"),
        ("file,x,y\nsmall.png,0,0", "too small"),
        ("file,x,y\n0000.jpg,0,0\ncut.jpg,250,0", "cut.jpg: the image is truncated"),
        ("file,x,y\n0000.jpg,0,0\n0001.jpg,1e300,0", "stray value"),
        ("file,x,y\n0000.jpg,0,0\n0001.jpg,90000,90000", "stray value"),
        ("file,x,y\n0000.jpg,0,0\n0001.jpg,0.13,0", "in one place"),
    ],
)
def test_bad_input_is_refused_with_nothing_stored(laptop, embedded, folder, listing, complaint):
    cv2.imwrite(str(folder / "small.png"), np.zeros((10, 20, 3), np.uint8))
    (folder / "cut.jpg").write_bytes((folder / "0001.jpg").read_bytes()[:3000])
    (folder / "positions.csv").write_text(listing)
    with pytest.raises(BadInput, match=complaint):
        stitch(laptop, folder)
    assert laptop.jobs() == []
    assert list((embedded["home"] / "files").iterdir()) == []


def test_a_users_file_is_not_overwritten(laptop, folder):
    with pytest.raises(Conflict, match="already exists"):
        stitch(laptop, folder, output=folder / "0000.jpg")
    with pytest.raises(BadInput, match="folder that exists"):
        stitch(laptop, folder, output=folder / "nowhere" / "scan.tiff")


def test_stored_tiles_are_checked_by_the_job(laptop, folder):
    pixels = read_picture(folder / "0000.jpg")
    tiles = [
        NewTile(name=f"field {x}", file=laptop._node.volume.put_bytes(encode_png(part)), x=x, y=0)
        for x, part in [(0, pixels), (250, pixels[:100])]
    ]
    with pytest.raises(BadInput, match="field 250 is 320 x 100 pixels"):
        laptop._stitch_stored(tiles, "scan")


def test_a_cancelled_job_leaves_no_slide(hospital, serve, folder):
    def cancel(progress):
        if progress.job:
            lab.cancel(progress.job)

    serve(hospital, "case-records")
    with parfocal.connect(progress=cancel, **hospital) as lab:
        with pytest.raises(Cancelled):
            stitch(lab, folder)
        serve(hospital)
        assert lab.slides() == []


def test_the_work_goes_on_to_the_end_without_its_client(hospital, serve, folder):
    def leave(progress):
        if progress.job:
            raise KeyboardInterrupt

    with parfocal.connect(progress=leave, **hospital) as lab, pytest.raises(KeyboardInterrupt):
        stitch(lab, folder)
    serve(hospital)
    with parfocal.connect(**hospital) as lab:
        for title in (StitchTiles.title, DrawScan.title, "add a slide"):
            lab.wait(next(job.id for job in lab.jobs() if job.title == title))
        assert lab.slide("scan").width > 800


def test_the_command(folder, tmp_path):
    def run(*options):
        command = [sys.executable, "-m", "parfocal", "slides", "stitch", folder, *options]
        command += ["--positions", folder / "positions.csv", "--name", "scan"]
        environment = os.environ | {"PARFOCAL_HOME": str(tmp_path / "home")}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    scan = json.loads(run("--json").stdout)
    assert scan["slide"]["name"] == "scan"
    assert scan["tiles"][5].keys() >= {"file", "x", "y", "matched"}
    refused = run()
    assert (refused.returncode, len(refused.stderr.splitlines())) == (2, 1)
