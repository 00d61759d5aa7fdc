"""Calibrating, focusing, scanning, going back and following, against the simulator's truth."""

import math

import numpy as np
import openslide
import pytest

import parfocal
from parfocal.client import navigation
from parfocal_gateway.scanning import scan
from tests.servers import until


def miss_um(lab, mark):
    truth = lab.by_hand()
    return math.dist(truth.centre, mark.figure.centre) * truth.um_per_slide_px


@pytest.mark.parametrize(("angle_deg", "flipped"), [(7, False), (-115, True)])
def test_calibration_recovers_the_instrument(bench, angle_deg, flipped):
    lab = bench(camera_angle_deg=angle_deg, flipped=flipped, backlash_um=[9, 4])
    found = lab.calibrate()
    assert found.backlash_um == pytest.approx((9, 4), abs=0.1)
    for magnification in (10, 20, 40):
        optics = found.optics[f"{magnification}x"]
        assert optics.pixel_size_um == pytest.approx(10 / magnification, rel=2e-3)
        assert (optics.camera_angle_deg, optics.flipped) == pytest.approx(
            (angle_deg, flipped), abs=0.1
        )
    lab.objective("20x")
    lab.autofocus()
    before = lab.by_hand().centre
    lab.objective("40x")
    lab.move(-30, 20, relative=True)
    lab.move(30, -20, relative=True)
    after = lab.by_hand()
    assert math.dist(before, after.centre) * 0.5 < 0.5 and abs(after.defocus_um) < 1.5


@pytest.mark.parametrize(("objective", "off_um"), [("10x", 90), ("40x", -60), ("100x", 20)])
def test_autofocus_ends_within_the_depth_of_field(bench, objective, off_um):
    lab = bench()
    lab.objective(objective)
    lab.by_hand(defocus_um=off_um)
    lab.autofocus()
    assert abs(lab.by_hand().defocus_um) < {"10x": 4, "40x": 0.6, "100x": 0.4}[objective]


def test_on_bare_glass_autofocus_and_calibration_admit_it(bench):
    lab = bench()
    lab.move(-1000, -1000)
    for attempt in (lab.autofocus, lab.calibrate):
        with pytest.raises(parfocal.NotFound, match="nothing to focus on"):
            attempt()
    assert lab.microscope().focus_um == 1000 and not lab.microscope().calibration.optics


def test_go_to_a_mark_after_the_slide_was_put_back(lab, mode, serve, microscope_file, smear_file):
    settings = mode | {"microscope_file": microscope_file()}
    if "broker_url" in mode:
        serve(settings, "microscope-gateway")
    lab.add_slide(smear_file)
    mark = lab.add_mark("smear", point=(700, 1200))
    with parfocal.connect(**settings, prompt=lambda _: True) as scope:
        with pytest.raises(parfocal.BadInput, match="10x is not calibrated"):
            scope.go_to_mark(mark)
        scope.calibrate(["10x", "40x", "100x"])
        for objective, shift_um, turn_deg in (("10x", (200, -150), 170), ("100x", (-90, 40), 33)):
            scope.by_hand(shift_um=shift_um, turn_deg=turn_deg, defocus_um=25)
            arrival = scope.go_to_mark(mark.id, objective=objective)
            assert miss_um(scope, mark) < 0.5 and arrival.moves <= 3
            assert arrival.frame.position.objective == objective
        assert abs(scope.by_hand().defocus_um) < 0.5


def test_on_glass_it_searches_and_on_the_wrong_slide_it_says_which(
    bench, smear_file, other_smear_file, monkeypatch
):
    lab = bench()
    lab.calibrate(["10x", "20x"])
    lab.add_slide(smear_file)
    mark = lab.add_mark("smear", point=(1500, 600))
    lab.by_hand(shift_um=(1300, 300))
    assert lab.go_to_mark(mark, objective="20x").searched > 1
    assert miss_um(lab, mark) < 0.5

    lab.by_hand(slide=other_smear_file)
    monkeypatch.setattr(navigation, "SEARCH_STOPS", 2)
    with pytest.raises(parfocal.NotFound, match="looks like slide 'smear'"):
        lab.go_to_mark(mark)
    lab.add_slide(other_smear_file)
    with pytest.raises(parfocal.NotFound, match="on the stage is 'other', not 'smear'"):
        lab.go_to_mark(mark)


REGION_UM = (-300, -300, 1900, 1500)


def test_a_scan_takes_only_the_tissue_and_becomes_a_slide(bench, islands_file):
    lab = bench(slide=islands_file, tilt_um_per_mm=[12, -8])
    lab.move(270, 250)
    lab.calibrate(["10x", "20x"])
    result = lab.scan("scan", objective="20x", region_um=REGION_UM)
    every_frame = 2200 * 1800 / (320 * 240 * 0.85**2)
    assert len(result.tiles) < 0.6 * every_frame and result.resumed == 0
    assert result.slide.pixel_size_um == pytest.approx(0.5, rel=2e-3)
    with openslide.OpenSlide(lab.file(result.slide.file)) as written:
        assert written.dimensions == (result.slide.width, result.slide.height)

    # Distances within an island are true, and both islands are on the map.
    centres = []
    for place in ((150, 130), (400, 380), (1380, 1000)):
        lab.move(*place)
        lab.autofocus()
        centres.append((lab.locate(lab.capture().image, "scan").centre, lab.by_hand().centre))
    (scanned_a, true_a), (scanned_b, true_b), _ = centres
    assert math.dist(scanned_a, scanned_b) == pytest.approx(math.dist(true_a, true_b), abs=1)
    with pytest.raises(parfocal.Conflict):
        lab.scan("scan")


@pytest.mark.parametrize("moved", [False, True])
def test_an_interrupted_scan_resumes_unless_the_slide_has_moved(bench, monkeypatch, moved):
    def write_then_fail(spool, path, image):
        if path.name == "4.jpg":
            raise parfocal.Unavailable("the power failed")
        write(spool, path, image)

    write, options = scan.Spool.write, {"objective": "20x", "region_um": (200, 200, 900, 700)}
    with bench() as lab, monkeypatch.context() as patch:
        lab.calibrate(["10x", "20x"])
        patch.setattr(scan.Spool, "write", write_then_fail)
        with pytest.raises(parfocal.Unavailable, match="power"):
            lab.scan("scan", **options)
        assert lab.slides() == []
    lab = bench()
    if moved:
        lab.by_hand(shift_um=(20, 0))
    result = lab.scan("scan", **options)
    assert result.resumed == (0 if moved else 4) and all(tile.matched for tile in result.tiles)


def test_a_blurred_tile_is_taken_again(bench, monkeypatch):
    lab = bench()
    lab.calibrate(["10x", "20x"])
    focus_at, calls = scan.focus_at, []

    def wrong_once_in_the_tiles(place_um, known):
        calls.append(place_um)
        return focus_at(place_um, known) + 40 * (len(calls) == scan.FOCUS_POINTS + 2)

    monkeypatch.setattr(scan, "focus_at", wrong_once_in_the_tiles)
    assert lab.scan("scan", objective="20x", region_um=(150, 150, 1050, 750)).retaken == 1


def test_stop_cancels_a_workflow(bench):
    lab = bench(progress=lambda progress: progress.title.startswith("calibrate") and lab.stop())
    with pytest.raises(parfocal.Cancelled):
        lab.calibrate()
    until(lambda: not lab.microscope().busy)
    assert not lab.microscope().calibration.optics


def test_following_a_microscope_without_motors(bench, connect, smear_file):
    lab = bench(by_hand=["stage", "focus", "lamp", "nosepiece"], stale_frames=0, sensor_pixel_um=14)
    lab.add_slide(smear_file)
    near, far = (lab.add_mark("smear", point=point) for point in ((600, 600), (2000, 1400)))
    views = lab.follow("smear")

    def look(**hand):
        truth = lab.by_hand(**hand)
        view = next(views)
        assert view.fix is None or math.dist(view.fix.centre, truth.centre) < 1
        return view

    assert look(objective="10x", defocus_um=0).why_not_counted == "too weak an objective"
    assert look(objective="20x", stage_um=(900, 600), defocus_um=25).why_not_counted == "blurred"
    lost = look(stage_um=(-900, 0), defocus_um=0)
    assert (lost.fix, lost.next_mark, lost.counted) == (None, None, False)
    assert not lab.coverage("smear").seen.any()
    view = look(stage_um=(300, 300), defocus_um=0)
    assert view.counted and [seen.mark for seen in view.inside] == [near]
    assert look(stage_um=(600, 300), defocus_um=0).next_mark.mark == far
    views.close()

    coverage = lab.coverage("smear")
    seen_px2, field_px2 = coverage.seen.sum() * coverage.square_px**2, 640 * 480 * 1.4**2
    assert 1.5 * field_px2 < seen_px2 < 1.8 * field_px2
    assert coverage.seen[tuple(np.array([600, 600]) // coverage.square_px)]
    assert not connect(user="another").coverage("smear").seen.any()
    lab.clear_coverage("smear")
    assert not lab.coverage("smear").seen.any()
