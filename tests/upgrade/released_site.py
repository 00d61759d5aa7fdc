"""Run by the first release: fills an installation, backs it up, and prints all that it shows.

Imported by the tests, `shown` reads the same through today's code.
"""

import json
import sys
from pathlib import Path

from pydantic_core import to_jsonable_python

import parfocal
from parfocal.contracts.cells import Attachment
from parfocal.contracts.results import Examination
from parfocal.contracts.slides import AddSlide
from parfocal.images.picture import encode_png, read_picture
from parfocal.synthetic.smear import draw_cell, draw_smear

PASSWORD = "correct horse battery"
FILMS = {"film of Ada": 1, "film of Bea": 2, "removed film": 3, "film of Eve": 4}

REMADE = {"version", "chunks", "model", "rebuilt_to", "box", "chunk"}  # from the originals


def film(name):
    return draw_smear(1000, 700, seed=FILMS[name]).image


def shown(lab):
    slides, screens = lab.slides(), lab.screens()
    marks = [
        one
        for slide in slides
        for gone in (False, True)
        for one in lab.marks(slide.name, removed=gone)
    ]
    reports = [(one.id, version) for one in screens for version in range(1, one.reports + 1)]
    everything = {
        "cases": lab.cases(),
        "slides": slides,
        "marks": {mark.id: lab.mark_history(mark) for mark in marks},
        "seen": int(lab.coverage("film of Ada").seen.sum()),
        "screens": [lab.get_screen(one.id).model_dump(exclude={"warnings"}) for one in screens],
        "reports": [lab.report(*one) for one in reports],
        "spreadsheet": lab.export_report(screens[-1].id, "csv").decode(),
        "libraries": [one.model_dump(exclude=REMADE) for one in lab.libraries()],
        "cells": [one.model_dump(exclude=REMADE) for one in lab.cells("blood")],
        "results": lab.saved_results(),
        "users": lab.users(),
        "match": lab.search(draw_cell("monocyte", 7).image, "blood").matches[0].id,
        "found on": [lab.locate(film(name)[100:600, 200:900]).slide for name in list(FILMS)[:2]],
    }
    return to_jsonable_python(everything)


def fill(lab, folder):
    from parfocal.bus.service import Context

    from parfocal.contracts.marks import AddCoverage
    from parfocal_indexer import retiring

    def screened(name, case):
        (path := folder / "film.png").write_bytes(encode_png(film(name)))
        lab.add_slide(path, name, case=case)
        screen = lab.screen(name, "blood")
        lab.reclassify(screen.id, [cell.id for cell in screen.cells], "neutrophil")
        lab.audit("saw", f"screen {screen.id} of slide {name} of case {case}")
        return lab.note_viewed(screen.id, "neutrophil")

    lab.add_cells(sys.argv[2], "blood")
    for accession, patient in (("A-1", "Ada"), ("B-2", "Bae"), ("E-9", "Eve")):
        lab.add_case(accession, patient=patient)
    amended = lab.sign(screened("film of Ada", "A-1").id, conclusion="Normal.")
    lab.amend(amended.id, "A blast."), lab.sign(amended.id, conclusion="Refer.")
    retiring.SHARE_OF_CAP, share = 0, retiring.SHARE_OF_CAP
    retiring.retire_maps(Context(lab.settings, lab.node.store, lab.node.volume, "", None))
    retiring.SHARE_OF_CAP = share
    lab.sign(screened("film of Bea", "B-2").id), lab.add_case("B-2", patient="Bea", replace=True)
    lab.comment(screened("removed film", "A-1").id, "A draft.")
    lab.remove_slide("removed film", with_marks=True)
    lab.add_slide(lab.file(lab.slide("film of Bea").file), "second name")
    mark = lab.add_mark(field=film("film of Ada")[100:600, 200:900], description="naïve\0")
    lab.edit_mark(lab.edit_mark(mark, label="blast"), point=(5, 5))
    lab.remove_mark(lab.add_mark("film of Ada", polygon=[(1, 1), (90, 5), (40, 70)]))
    lab._ask(AddCoverage(slide="film of Ada", squares=[0, 7, 99]), type(None))
    cell = draw_cell("monocyte", 7).image
    lab.add_cell(cell, "blood", label="monocyte", case="A-1", clinical={"of": "Ada"})
    image = Attachment(name="cell.png", file=lab.keep(encode_png(cell)))
    lab.save_result(
        Examination(
            image=image, case="B-2", result=lab.search(read_picture(lab.file(image.file)), "blood")
        )
    )
    (
        lab.add_user("ann", PASSWORD, ["pathologist", "administrator"]),
        lab.add_user("vic", None, ["viewer"]),
    )
    lab.share("vic", case="A-1", slide_id=lab.slide("film of Bea").id, library="blood")
    (
        lab.audit("changed", "shared case A-1 with vic"),
        lab.audit("changed", "AddMarks, slide film of Ada"),
    )
    lab.audit("saw", "slide Ada's first name")
    lab.audit("changed", "slide Ada's first name: {'name': 'Ada 2'}")
    lab.audit("changed", "RenameSlide, slide Ada 2, name film of Ada")
    screened("film of Eve", "E-9"), lab.erase_case("E-9")


def main(folder):
    with parfocal.connect() as lab:
        for service in (
            "segmentation-worker",
            "feature-indexer",
            "retrieval",
            "slide-localizer",
            "case-records",
        ):
            lab.node.serve(service, lasting=False)
        fill(lab, folder)
        facts = {
            "token": lab.new_token("vic"),
            "trail": lab.audit_trail().entries,
            "shown": shown(lab),
        }
        lab.back_up(folder / "tape")
        file = lab.keep(encode_png(draw_smear(512, 384, seed=9).image))
    from parfocal.settings import load_settings
    from parfocal.store import jobs, open_store
    from parfocal.store.transaction import transact

    waiting = AddSlide(id="waiting", actor="ann", slide="late", file=file, case="B-2")
    transact(open_store(load_settings()), lambda transaction: jobs.submit(transaction, waiting))
    print(json.dumps(to_jsonable_python(facts)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
