import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parfocal.contracts.screens import Counting, ScreenedCell
from parfocal.smears import route
from parfocal.smears.counting import differential, usual_role, with_usual_names

WHITE, PER_100, LEFT_OUT = "white cell", "per 100 white cells", "not counted"


@pytest.mark.parametrize(
    ("role", "labels"),
    [
        (
            LEFT_OUT,
            "PLATELET,Giant_Platelets,GiantPlatelet,thrombocyte clump,Artefacts,RBC,red cell",
        ),
        (PER_100, "Erythroblasts,NRBC,nRBCs,Nucleated red blood cell,smudge_cell,Basket cells"),
        (WHITE, "blast,myeloblast,ig,band,plasma cell,hairy cell,Sézary,basophil,red granules"),
    ],
)
def test_usual_names_are_known_in_any_spelling(role, labels):
    assert {label for label in labels.split(",") if usual_role(label) != role} == set()


def test_the_callers_word_outranks_a_usual_name():
    counting = with_usual_names(Counting(not_counted=["smudge"]), ["smudge", "NRBC", "blast"])
    assert counting == Counting(not_counted=["smudge"], per_100=["NRBC"])


def test_only_white_and_undecided_cells_make_up_the_hundred():
    def cells(count, label, standing="suggested"):
        place = {"id": "", "centre": (0, 0), "radius_px": 1, "picture": "0" * 64}
        return [ScreenedCell(**place, suggestion=None, label=label, standing=standing)] * count

    found = cells(30, "band") + cells(15, "blast") + cells(5, None, "undecided")
    found += cells(60, "NRBC") + cells(9, "platelet") + cells(2, None, "rejected")
    counts = differential(found, Counting(not_counted=["platelet"], per_100=["NRBC"]), 100)
    assert (counts.white_cells, counts.shortfall, counts.rejected) == (50, 50, 2)
    assert counts.undecided_percent == 10
    shares = [(share.label, share.percent) for share in counts.classes]
    assert shares == [("band", 60), ("blast", 30), ("NRBC", 120), ("platelet", None)]
    assert counts.classes[1].interval == pytest.approx((19.1, 43.8), abs=0.1)  # Wilson's, 15 of 50


@given(st.integers(1, 60_000), st.integers(1, 30_000))
def test_the_steps_cover_a_slide_exactly_once(width, height):
    cores = [core for zone in route.zones_of(width, height) for core in route.cores_of(zone)]
    assert [core for step in route.in_steps(cores) for core in step] == cores
    x0, y0, x1, y1 = np.array(cores).T
    assert ((x1 - x0) * (y1 - y0)).sum() == width * height
    for x, y in np.random.default_rng(0).uniform(0, (width, height), (20, 2)):
        assert ((x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)).sum() == 1
