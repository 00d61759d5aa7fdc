"""Records written straight into the database: a large archive without pixels, and stuck work."""

from contextlib import closing
from datetime import timedelta

from parfocal.cells.description import VERSION
from parfocal.contracts.base import content_id, now
from parfocal.contracts.cases import Case, case_id
from parfocal.contracts.cells import Attachment
from parfocal.contracts.jobs import DeadLetter, Failure, Sweep
from parfocal.contracts.libraries import Library, LibraryCell
from parfocal.contracts.screens import Counting, Differential, Fields, Provenance, Screen
from parfocal.contracts.slides import AddSlide, MapReference, Slide
from parfocal.slides import indexing
from parfocal.store import dead_letters, jobs
from parfocal.store.libraries import LIBRARIES, cells_of
from parfocal.store.transaction import transact
from parfocal_records import cases, screens, slides
from parfocal_records.database import Database

MADE = Provenance(
    library="blood",
    library_id="blood",
    library_version="1",
    library_size=1,
    classes=["cell"],
    software="1",
    pixel_size_um=0.25,
    pixel_size_assumed=False,
)
COUNT = Differential(
    white_cells=100,
    undecided=0,
    undecided_percent=0,
    rejected=0,
    classes=[],
    wanted=100,
    shortfall=0,
)


def fill_archive(lab, size):
    """Cases H-0, H-1, ..., oldest first, each with a slide, a screen and a cell of library blood.

    Only the oldest screen is unsigned.
    """
    library = Library(
        id="blood",
        name="blood",
        version=VERSION,
        pixel_size_um=None,
        size=size,
        classes={"cell": size},
    )
    began = now() - timedelta(minutes=size)

    def add(records, transaction, number):
        case, at = f"H-{number}", began + timedelta(minutes=number)
        key = content_id(case)
        opened = Case(
            id=case_id(case), accession=case, patient=f"P{number}", opened_by="a", opened=at
        )
        slide = Slide(
            id=key,
            name=f"smear {number}",
            file=2 * key,
            width=9000,
            height=9000,
            pixel_size_um=0.25,
            bounds_origin=(0, 0),
            case=case,
            maps={"blobs": MapReference(id=key, version=indexing.VERSION, nbytes=0)},
            added_by="a",
            added=at,
        )
        screen = Screen(
            id=key[:12],
            cells=[],
            counting=Counting(),
            provenance=MADE,
            fields=Fields(),
            slide_id=key,
            slide=slide.name,
            case=case,
            differential=COUNT,
            state="signed" if number else "open",
            screened_by="a",
            screened=at,
            changed_by="a",
            changed=at,
        )
        image = Attachment(name="cell.png", file=2 * key)
        cell = LibraryCell(
            id=key[:16], label="cell", case=case, image=image, box=None, added_by="a"
        )
        records.add([*cases.rows_of(opened), *screens.rows_of(screen)])
        slides.save(records, slide)
        cells_of(library).put(transaction, cell.id, cell)
        return slide

    def fill(transaction):
        LIBRARIES.put(transaction, library.id, library)
        LIBRARIES.claim(transaction, library.name, library.id)
        return [add(records, transaction, number) for number in range(size)]

    with closing(Database.of(lab.settings)) as database, database.writing() as records:
        records.count("cases", size), records.count("screens", size)
        return transact(lab.node.store, fill)


def add_waiting_job(lab):
    """It has no step, so no worker ends it."""

    def add(transaction):
        job = jobs.submit(transaction, AddSlide(actor="ben", slide="secret", file="0" * 64))
        jobs.steps_of(job.id).put(transaction, job.id, None)
        return job

    return transact(lab.node.store, add)


def add_dead_letter(lab, reason="its worker stopped 5 times while working on it"):
    """Of a job that succeeds when it is tried again."""

    def add(transaction):
        job = jobs.submit(transaction, Sweep(actor="ben"), join=False)
        facts = {"service": job.service, "what": job.title, "sender": job.actor, "job": job.id}
        letter = DeadLetter(id=job.id[:12], reason=reason, **facts)
        dead_letters.keep(transaction, letter, jobs.command_of(transaction, job.id))
        jobs.abandon(transaction, job.id, Failure(error="Unavailable", message=reason))
        return letter

    return transact(lab.node.store, add)
