"""Erasing a case: its records and vectors in one transaction, and then its files."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from parfocal.contracts.base import Model, folded
from parfocal.contracts.cases import EraseCase, Erased, case_id
from parfocal.contracts.cells import Match
from parfocal.contracts.screens import Screen
from parfocal.contracts.slides import Slide
from parfocal.errors import Conflict, Unknown
from parfocal.images.volume import digests
from parfocal.runtime.service import Context, Finish
from parfocal.store import dead_letters, jobs
from parfocal.store.accounts import CREDENTIALS, audit
from parfocal.store.cases import CASES
from parfocal.store.libraries import LIBRARIES, cells_of
from parfocal.store.marks import hold_marks
from parfocal.store.references import files_in_use, files_of_cell, files_of_slide
from parfocal.store.results import RESULTS
from parfocal.store.screens import SUMMARIES, erase_reports, erase_screen, get_screen
from parfocal.store.slides import SLIDES, slide_with_id
from parfocal.store.tables import Table
from parfocal.store.transaction import Transaction, transact
from parfocal_indexer.catalogue import erase_slide
from parfocal_indexer.revision import Revision


class _Erasure(Model):
    """Stored until the files have gone, so that a crash cannot leave them behind."""

    erased: Erased = Erased()
    files: frozenset[str] = frozenset()


_ERASURES = Table("erasure", _Erasure)


def erase(context: Context, command: EraseCase) -> Finish:
    store, key = context.store, case_id(command.accession)
    context.volume.refuse_other_stores()
    with context.volume.spared():
        # Again until nothing is left, for what was added to the case meanwhile.
        while transact(store, partial(_erase_records, command)):
            pass
        if (erasure := _ERASURES.get(store, key)) is None:
            raise Unknown(f"there is no case {command.accession!r}")
        doomed = erasure.files - files_in_use(store)
        context.volume.delete(doomed)
    store.scrub()
    audit(store, command.actor, "changed", f"erased case {command.accession}")

    def write(transaction: Transaction) -> Erased:
        _ERASURES.put(transaction, key, None)
        return erasure.erased.model_copy(update={"files": len(doomed)})

    return Finish(write)


def _erase_records(command: EraseCase, transaction: Transaction) -> bool:
    """Whether there were any."""
    case = _Case(transaction, command.accession)
    key = case_id(command.accession)
    if CASES.get(transaction, key):
        CASES.put(transaction, key, None)
    slides, screens = case.slides_and_screens()
    files, marks = [cell.picture for screen in screens for cell in screen.cells], 0
    for screen in screens:
        erase_screen(transaction, screen)
    erase_reports(transaction, case.owns)
    for slide in slides:
        held = hold_marks(transaction, slide.id)
        erase_slide(transaction, slide, held)
        files += files_of_slide(slide, held)
        marks += len(held)
    cells, results = case.erase_cells(), case.erase_results()
    files += [file for one in (*cells, *results) for file in one]
    case.unshare({slide.id for slide in slides})
    if not transaction.batch.writes:
        return False
    signs = [
        command.accession,
        *files,
        *(slide.id for slide in slides),
        *(one.id for one in screens),
    ]
    _forget_jobs(transaction, signs, [slide.name for slide in slides])
    before = _ERASURES.get(transaction, key) or _Erasure()
    counts = {"slides": len(slides), "marks": marks, "screens": len(screens)}
    counts |= {"cells": len(cells), "saved_results": len(results)}
    erased = Erased(
        **{kind: count + getattr(before.erased, kind) for kind, count in counts.items()}
    )
    _ERASURES.put(transaction, key, _Erasure(erased=erased, files=before.files | digests(files)))
    return True


@dataclass(frozen=True)
class _Case:
    transaction: Transaction
    accession: str

    def owns(self, case: str | None) -> bool:
        return folded(case or "") == folded(self.accession)

    def slides_and_screens(self) -> tuple[list[Slide], list[Screen]]:
        """A slide of no case goes too, if it was screened for this one and for no other."""
        summaries = list(SUMMARIES.scan(self.transaction.store))
        ours = {one.slide_id for one in summaries if self.owns(one.case)}
        ours -= {one.slide_id for one in summaries if one.case and not self.owns(one.case)}
        slides = {
            slide.id: slide_with_id(self.transaction, slide.id)
            for slide in SLIDES.scan(self.transaction.store)
            if self.owns(slide.case) or (slide.case is None and slide.id in ours)
        }
        return list(slides.values()), [
            get_screen(self.transaction, one.id)
            for one in summaries
            if self.owns(one.case) or (one.case is None and one.slide_id in slides)
        ]

    def erase_cells(self) -> list[list[str]]:
        """The files of each."""
        store = self.transaction.store
        files: list[list[str]] = []
        for library in LIBRARIES.scan(store):
            if ids := [cell.id for cell in cells_of(library).scan(store) if self.owns(cell.case)]:
                revision = Revision(
                    self.transaction, LIBRARIES.named(self.transaction, library.name)
                )
                cells = list(cells_of(library).many(self.transaction, ids).values())
                revision.remove(cells)
                revision.save()
                files += map(files_of_cell, cells)
        return files

    def erase_results(self) -> list[list[str]]:
        """The files of each. Other cases' results lose only their matches from this one."""

        def others(matches: list[Match]) -> list[Match]:
            return [match for match in matches if not self.owns(match.case)]

        store, files = self.transaction.store, []
        for key, saved in RESULTS.many(store, store.keys(RESULTS.name)).items():
            if self.owns(saved.case):
                RESULTS.put(self.transaction, key, None)
                files.append([saved.image.file])
            elif result := saved.result:
                kept = {
                    name: others(getattr(result, name)) for name in ("matches", "further_matches")
                }
                if (cleaned := result.model_copy(update=kept)) != result:
                    RESULTS.put(self.transaction, key, saved.model_copy(update={"result": cleaned}))
        return files

    def unshare(self, slide_ids: set[str]) -> None:
        keys = self.transaction.store.keys(CREDENTIALS.name)
        for key, old in CREDENTIALS.many(self.transaction, keys).items():
            kept = {
                "shared_cases": [one for one in old.account.shared_cases if not self.owns(one)],
                "shared_slides": [one for one in old.account.shared_slides if one not in slide_ids],
            }
            if (account := old.account.model_copy(update=kept)) != old.account:
                CREDENTIALS.put(self.transaction, key, old.model_copy(update={"account": account}))


def _forget_jobs(transaction: Transaction, signs: list[str], names: list[str]) -> None:
    """Results, failures and dead letters can name the case too."""
    store = transaction.store
    for job in jobs.JOBS.scan(store):
        if job.ended:
            if _names_any(job.model_dump_json(include={"result", "failure"}), signs + names):
                jobs.JOBS.put(transaction, job.id, None)
        elif job.title != EraseCase.title and _names_any(jobs.command_of(store, job.id), signs):
            raise Conflict(f"job {job.id} is still at work on this case; wait, or cancel it")
    for key in store.keys(dead_letters.LETTERS.name):
        if _names_any(dead_letters.read(store, key)[1], signs):
            dead_letters.drop(transaction, key)


def _names_any(text: str | bytes, words: Iterable[str]) -> bool:
    """As a whole string in either kind of quotes, at any depth of escaping."""

    def pieces(quoted: str) -> set[str]:
        return set(re.split("[\"']", folded(quoted).replace("\\", "")))

    found = pieces(text if isinstance(text, str) else text.decode(errors="replace"))
    return any(pieces(word) <= found for word in words)
