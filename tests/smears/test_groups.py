"""Screening with no library, and cells that a library leaves undecided."""

import json
import math
from collections import Counter

import cv2
import numpy as np
import pytest

from parfocal import BadInput, Unknown
from parfocal.cells.outline import NUCLEUS, Outline, Segmentation
from parfocal.cells.vote import Decision, Reason
from parfocal.synthetic.smear import PIXEL_SIZE_UM, draw_cell
from tests.specimens import write_slide


@pytest.fixture(scope="module")
def grouped(ann, film_file):
    return ann.screen(ann.add_slide(film_file, "film").name, count=None)


def test_with_no_library_like_cells_are_grouped_and_none_is_marked(ann, film, grouped):
    assert len(grouped.cells) == len(film.cells) == grouped.differential.undecided
    assert {cell.suggestion.reason for cell in grouped.cells} == {"no_library"}
    assert ann.marks("film") == [] and grouped.warnings == []
    sizes = [len(ids) for ids in grouped.groups.values()]
    assert list(grouped.groups) == [*range(1, len(sizes) + 1)] and len(sizes) < len(film.cells) / 2
    assert sizes == sorted(sizes, reverse=True) and sum(sizes) == len(film.cells)
    truth = {
        cell.id: min(film.cells, key=lambda true: math.dist(true.centre, cell.centre)).label
        for cell in grouped.cells
    }
    right = sum(max(Counter(map(truth.get, ids)).values()) for ids in grouped.groups.values())
    assert right >= 0.8 * len(film.cells)


def test_groups_are_named_at_the_command_line_and_the_report_says_so(ann, grouped, run):
    key, (odd, *others) = grouped.id, grouped.groups[1]
    assert f"1 ({len(others) + 1} cells)" in run("show", key)
    listed = run("cells", key, "--group", 1).splitlines()[1:]
    assert [line.split()[:2] for line in listed] == [[one, "1"] for one in (odd, *others)]
    run("reclassify", key, "--group", 1, "--except", odd, "--as", "neutrophil")
    screen = ann.get_screen(key)
    assert [cell.id for cell in screen.cells if cell.label] == others and screen.groups[1] == [odd]
    with pytest.raises(Unknown, match="no undecided cell in a group 99"):
        run("reject", key, "--group", 99)
    with pytest.raises(Unknown, match="no undecided cell of a group"):
        run("reject", key, "--group", 2, "--except", odd)
    with pytest.raises(BadInput, match="--group"):
        run("reject", key)
    run("reject", key, *(f"--group={number}" for number in screen.groups))
    run("viewed", key, "neutrophil"), run("set-case", key, "A-1"), run("sign", key)
    for kind in ("html", "csv", "fhir"):
        text = ann.export_report(key, kind).decode()
        assert "none; a person named every cell" in text
        assert "None" not in text and "suggested" not in text


def test_a_library_with_no_cells_is_as_none(ann):
    ann.add_cell(draw_cell("monocyte", 0).image, "new", label="monocyte")
    ann.remove_cells([cell.id for cell in ann.cells("new")], "new")
    screen, without = ann.screen("scrap", "new", per_100=["Gumi"]), ann.screen("scrap")
    assert [(cell.suggestion, cell.group) for cell in screen.cells] == [
        (cell.suggestion, cell.group) for cell in without.cells
    ]
    assert (screen.provenance.library, without.provenance.library) == ("new", None)
    (named,) = ann.reclassify(screen.id, screen.groups[1], "gumi").differential.classes
    assert (named.label, named.role) == ("Gumi", "per 100 white cells")


def test_undecided_cells_have_groups_and_their_likeliest_classes(ann, run, monkeypatch):
    chances = {"monocyte": 0.55, "blast": 0.3}
    decision = Decision(None, 0, reason=Reason.TIE, likeliest=chances)
    monkeypatch.setattr("parfocal_retrieval.screening.decide_by_model", lambda *_, **__: decision)
    screen = ann.screen("scrap", "blood")
    assert all(cell.group and cell.label is None for cell in screen.cells)
    assert "no decision. Likeliest: monocyte 55%, blast 30% " in run("cells", screen.id)
    cell = json.loads(run("cells", screen.id, "--json").splitlines()[0])
    assert cell["suggestion"]["likeliest"] == chances and "traits" not in cell


def test_platelets_are_no_white_cells_and_only_the_giant_are_shown(
    ann, film, tmp_path, monkeypatch
):
    def disc(x, diameter_px, nucleated):
        radius = diameter_px // 2
        mask = cv2.circle(
            np.zeros((diameter_px,) * 2, np.uint8), (radius,) * 2, radius, NUCLEUS, -1
        )
        return Outline((x, 99, x + diameter_px, 99 + diameter_px), mask, nucleated, cut_off=False)

    outlines = [
        disc(50, 12, False),
        disc(150, 28, False),
        disc(250, 44, False),
        disc(400, 60, True),
    ]
    found = Segmentation(outlines, (240, 240, 240), red_cell_diameter_px=36)
    monkeypatch.setattr("parfocal.smears.finding.segment", lambda _: found)
    screen = ann.screen(
        ann.add_slide(
            write_slide(tmp_path / "field.tiff", film.image[:600, :600], PIXEL_SIZE_UM)
        ).name
    )
    giant, cell = screen.cells
    assert (giant.suggestion.reason, cell.suggestion.reason) == ("no_nucleus", "no_library")
    counts = screen.differential
    assert (counts.white_cells, counts.undecided, len(screen.groups)) == (1, 2, 2)
    assert ann.reclassify(screen.id, [giant.id], "lymphocyte").differential.white_cells == 2
