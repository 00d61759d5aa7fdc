"""A case with one of everything, and all that a laboratory holds."""

import pytest

from parfocal.contracts.cells import Attachment
from parfocal.contracts.results import Examination
from parfocal.images.picture import encode_png
from parfocal.synthetic.smear import PIXEL_SIZE_UM, draw_cell, draw_smear
from tests.specimens import write_slide


@pytest.fixture
def work_on(cell_folder, tmp_path):
    """Gives a case one of everything: a slide, marks, a signed report, a cell, a saved search."""

    def work(lab, accession, patient, seed):
        lab.add_case(accession, patient=patient)
        if not lab.libraries():
            lab.add_cells(cell_folder, "blood", pixel_size_um=PIXEL_SIZE_UM)
        film = draw_smear(1000, 700, seed=seed).image
        name = f"film of {patient}"
        lab.add_slide(
            write_slide(tmp_path / f"{seed}.tiff", film, PIXEL_SIZE_UM), name, case=accession
        )
        mark = lab.add_mark(name, point=(10, 20), description=f"odd cell of {patient}")
        lab.edit_mark(mark, label="blast")
        screen = lab.screen(name, "blood")
        screen = lab.reclassify(screen.id, [cell.id for cell in screen.cells], "neutrophil")
        lab.note_viewed(screen.id, "neutrophil")
        lab.sign(screen.id, conclusion=f"{patient} is well")
        cell = draw_cell("monocyte", 100 + seed).image
        lab.add_cell(cell, "blood", label="monocyte", case=accession, clinical={"of": patient})
        image = Attachment(name=f"{patient}.png", file=lab.keep(encode_png(cell)))
        result = lab.search(cell, "blood", k=20)
        lab.save_result(Examination(image=image, case=accession, result=result))
        return film

    return work


@pytest.fixture
def contents():
    def read(lab):
        return {
            "cases": lab.cases(),
            "slides": {slide.name: (slide.file, lab.marks(slide.name)) for slide in lab.slides()},
            "reports": [lab.report(screen.id) for screen in lab.screens()],
            "cells": list(lab.cells("blood")),
            "results": lab.saved_results(),
        }

    return read
