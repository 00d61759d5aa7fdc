import csv
import io
import json
from html.parser import HTMLParser

import pytest
from fhir.resources.R4B.diagnosticreport import DiagnosticReport

from parfocal import BadInput, Conflict

MARKUP = '</style><script>alert("1")</script>'
FORMULA = "=SUM(1)"


@pytest.fixture
def signed(ann, screen, ready):
    first, second, *_ = (cell.id for cell in screen.cells if cell.label)
    ann.reclassify(screen.id, [first], MARKUP, role="per 100 white cells")
    ann.comment(screen.id, MARKUP)
    ready(ann, ann.reclassify(screen.id, [second], FORMULA))
    ann.set_screen_case(screen.id, ann.add_case(MARKUP, patient=MARKUP).accession)
    return ann.sign(screen.id, conclusion=MARKUP)


def test_the_table_keeps_machine_and_person_apart(ann, signed):
    text = ann.export_report(signed.id, "csv").decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    cells = [row for row in rows if row["row"] == "cell"]
    assert [row["suggestion"] for row in cells] == [c.suggestion.label or "" for c in signed.cells]
    assert {row["decision"] for row in cells} == {"", "rejected", MARKUP, f"'{FORMULA}"}
    white = [float(r["percent"]) for r in rows if (r["row"], r["role"]) == ("class", "white cell")]
    assert sum(white) == pytest.approx(100, abs=0.3)


def test_the_fhir_report_is_valid_in_each_version(ann, signed):
    assert (
        DiagnosticReport.model_validate_json(ann.export_report(signed.id, "fhir")).status == "final"
    )
    ann.amend(signed.id, "A second look.")
    ann.sign(signed.id)
    first, second = (
        DiagnosticReport.model_validate_json(ann.export_report(signed.id, "fhir", version))
        for version in (1, 2)
    )
    assert (first.status, second.status) == ("entered-in-error", "amended")
    assert "superseded" in first.conclusion and "A second look." in second.conclusion
    assert [one.reference for one in second.result] == [f"#{one.id}" for one in second.contained]
    total, *shares = second.contained
    assert total.valueInteger == signed.differential.white_cells
    for observation, share in zip(shares, signed.differential.classes, strict=True):
        assert observation.code.text.startswith(share.label)
        assert float(observation.valueQuantity.value) == round(share.percent, 1)


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(content.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_holds_every_picture_and_shows_markup_as_text(ann, signed):
    page = Page(ann.export_report(signed.id, "html"))
    assert "script" not in page.tags and MARKUP in page.text
    assert [source[:15] for source in page.sources] == ["data:image/jpeg"] * len(signed.cells)
    assert signed.provenance.library_version in page.text and signed.warnings[0] in page.text
    with pytest.raises(BadInput, match="format"):
        ann.export_report(signed.id, "pdf")


def test_a_report_outlives_its_slide_its_library_and_a_sweep(
    laptop, cell_folder, scrap_file, ready, monkeypatch
):
    laptop.add_cells(cell_folder, "blood")
    laptop.add_case("A-1")
    laptop.add_case("B-2")
    laptop.add_slide(scrap_file, "scrap", case="A-1")
    screen = ready(laptop, laptop.screen("scrap", "blood"))
    with pytest.raises(Conflict, match="belongs to case 'A-1'"):
        laptop.set_screen_case(screen.id, "B-2")
    laptop.rename_slide("scrap", "film 1")
    assert laptop.sign(screen.id).slide == "film 1"
    page = laptop.export_report(screen.id, "html")
    laptop.remove_slide("film 1", with_marks=True)
    laptop.remove_library("blood")
    monkeypatch.setattr("parfocal.images.volume.GRACE_S", -1)
    assert laptop.sweep().files
    assert laptop.export_report(screen.id, "html") == page
    assert [one.id for one in laptop.screens(case="A-1")] == [screen.id]


def test_from_screen_to_report_at_the_command_line(ann, run, tmp_path):
    screen = json.loads(run("screen", "scrap", "--library", "blood", "--all", "--json"))
    key, undecided = screen["id"], [cell["id"] for cell in screen["cells"] if not cell["label"]]
    assert key in run("list", "--slide", "scrap")
    assert "cannot be signed yet" in run("show", key)
    assert "no decision" in run("cells", key).splitlines()[1]
    run("reject", key, *undecided)
    assert "per 100" in run("reclassify", key, undecided[0], "--as", "x", "--role", "per-100")
    run("add-cell", key, "--point", "320,330", "--as", "blast")
    run("comment", key, "Two odd cells.")
    run("viewed", key, *(share.label for share in ann.get_screen(key).differential.classes))
    run("set-case", key, "A-1")
    assert "signed" in run("sign", key, "--conclusion", "Refer.")
    assert "amending" in run("amend", key, "--reason", "Wrong slide.")
    run("export", key, tmp_path / "report.json")
    assert json.loads((tmp_path / "report.json").read_text())["conclusion"] == "Refer."
