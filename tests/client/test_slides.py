"""Slides and cases, through the client."""

import numpy as np
import pytest

import parfocal
from tests.specimens import cut, write_slide


def test_a_field_is_found_on_its_own_slide_only_and_after_a_restart(
    lab, mode, smear_file, smear_image, other_smear_file
):
    field, truth = cut(smear_image, (1000, 800), 130, zoom=1.5)
    assert lab.locate(field) is None
    lab.add_slide(other_smear_file, name="other")
    assert lab.locate(field) is None
    lab.add_slide(smear_file, name="Smear")
    assert lab.locate(field, slide="other") is None
    with parfocal.connect(**mode) as restarted:
        for fix in (restarted.locate(field), restarted.locate(field, slide="smear")):
            assert fix.slide == "Smear" and fix.relation == "same glass"
            np.testing.assert_allclose(fix.matrix @ (640, 0, 1), truth @ (640, 0, 1), atol=0.5)
            assert (fix.angle_deg, fix.zoom) == pytest.approx((130, 1.5), abs=0.1)
            assert fix.centre_um == pytest.approx((500, 400), abs=0.25) and not fix.mirrored
    lab.remove_slide("smear")
    assert lab.locate(field) is None
    with pytest.raises(parfocal.Unknown, match="no slide named 'smear'"):
        lab.locate(field, slide="smear")


def test_the_same_file_is_stored_once_whatever_it_is_called(laptop, smear_file, smear_image):
    first = laptop.add_slide(smear_file)
    assert laptop.add_slide(smear_file) == first and first.name == "smear"
    assert laptop.add_slide(smear_file, "copy").maps == first.maps
    (only,) = laptop.slides()
    assert only.other_names == ["copy"]
    field = smear_image[400:900, 400:1100]
    assert [laptop.locate(field, name).slide for name in ("copy", None)] == ["copy", "smear"]
    laptop.remove_slide("smear")
    assert laptop.locate(field).slide == "copy"


def test_a_name_is_not_taken_from_another_slide_unless_told(laptop, smear_file, other_smear_file):
    first = laptop.add_slide(smear_file, "a")
    with pytest.raises(parfocal.Conflict, match="already named 'a'"):
        laptop.add_slide(other_smear_file, "A")
    mark = laptop.add_mark("a", point=(5, 5))
    with pytest.raises(parfocal.Conflict, match="marks that would be lost"):
        laptop.add_slide(other_smear_file, "a", replace=True)
    assert laptop.slides() == [first]
    laptop.remove_mark(mark)
    second = laptop.add_slide(other_smear_file, "a", replace=True)
    assert laptop.slides() == [second] and second.id != first.id
    assert not laptop._node.store.keys(f"arrays/{first.maps['blobs'].id}")

    laptop.add_slide(smear_file, "b")
    with pytest.raises(parfocal.Conflict):
        laptop.rename_slide("b", "a")
    assert laptop.rename_slide("b", "c").id == first.id
    assert [slide.name for slide in laptop.slides()] == ["a", "c"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "exist|No such"),
        (lambda whole: b"", "empty"),
        (lambda whole: b"some words", "not an image"),
        (lambda whole: whole[: len(whole) // 2], "truncated|damaged"),
    ],
)
def test_a_bad_slide_file_is_named_and_nothing_is_stored(
    laptop, smear_file, tmp_path, content, cause
):
    path = tmp_path / "bad.tiff"
    if content:
        path.write_bytes(content(smear_file.read_bytes()))
    with pytest.raises(parfocal.BadInput, match=f"bad.tiff.*({cause})"):
        laptop.add_slide(path)
    assert laptop.slides() == [] and not list((tmp_path / "home" / "files").iterdir())


def test_two_places_that_fit_equally_give_no_fix_and_are_listed(laptop, smear_image, tmp_path):
    half = smear_image[:1000, :1200]
    laptop.add_slide(write_slide(tmp_path / "twice.tiff", np.hstack([half, half])))
    field, _ = cut(half, (600, 500), 20)
    assert laptop.locate(field) is None
    places = sorted(place.centre for place in laptop.survey(field).equal_places[:2])
    np.testing.assert_allclose(places, [(600, 500), (1800, 500)], atol=1)


def test_an_unknown_pixel_size_stays_unknown(laptop, smear_image, tmp_path):
    laptop.add_slide(write_slide(tmp_path / "plain.tiff", smear_image))
    fix = laptop.locate(smear_image[400:900, 400:1100], pixel_size_um=0.3)
    assert fix.centre_um is fix.field_pixel_size_um is None


def test_cases_are_opened_once_and_slides_belong_to_them(lab, smear_file):
    with pytest.raises(parfocal.Unknown, match="no case 'H27-1'"):
        lab.add_slide(smear_file, case="H27-1")
    assert lab.slides() == []
    case = lab.add_case("H27-1", patient="P1")
    assert lab.add_case("h27-1") == lab.case(" H27-1") == case and case.opened_by == "tester"
    with pytest.raises(parfocal.Conflict, match="another patient"):
        lab.add_case("H27-1", patient="P2")
    assert lab.add_slide(smear_file, case="h27-1").case == "H27-1"
    lab.add_case("H27-2")
    with pytest.raises(parfocal.Conflict, match="another case"):
        lab.add_slide(smear_file, case="H27-2")
    assert [one.accession for one in lab.cases()] == ["H27-2", "H27-1"]


def test_a_query_fails_at_once_without_its_service(hospital, serve, smear_image):
    with parfocal.connect(**hospital, query_timeout_s=3600) as lab:
        with pytest.raises(parfocal.Unavailable, match="case-records is not running"):
            lab.cases()
        serve(hospital, "case-records")
        for service, ask in {
            "segmentation-worker": lambda: lab.segment(smear_image[:99, :99]),
            "retrieval": lambda: lab.search(smear_image[:99, :99], "blood"),
            "slide-localizer": lambda: lab.locate(smear_image[:99, :99]),
            "microscope-gateway": lambda: lab.move(0, 0),
        }.items():
            with pytest.raises(parfocal.Unavailable, match=f"{service} is not running"):
                ask()
