"""Storing a finished screen together with its marks."""

from datetime import datetime

from parfocal.contracts.base import content_id, now
from parfocal.contracts.marks import FOUND_BY_SCREENING, Figure, Mark
from parfocal.contracts.screening import Sighting, StoreLiveScreen, StoreScreen
from parfocal.contracts.screens import Screen, ScreenedCell, ScreenSummary
from parfocal.jobs.outcomes import Finish
from parfocal.runtime.service import Context
from parfocal.smears.counting import differential
from parfocal.smears.groups import with_groups
from parfocal.smears.tally import Tally
from parfocal.store.findings import findings_of
from parfocal_records import schema, screens
from parfocal_records.cases import get_case
from parfocal_records.database import Transaction
from parfocal_records.marks import add_marks
from parfocal_records.review import cell_id, summed_up
from parfocal_records.slides import slide_with_id


def store_from_map(context: Context, step: StoreScreen) -> Finish:
    """End a screening job with what its steps have found."""
    fields = with_groups(step.plan, list(findings_of(context.store, step.job_id)))
    summary = context.commit(step, StoreLiveScreen(plan=step.plan, fields=fields))
    return Finish(lambda _: summary)


def _store(transaction: Transaction, command: StoreLiveScreen) -> ScreenSummary:
    plan, actor, time = command.plan, command.actor, now()
    screen_id = content_id("screen", actor, command.id)[:16]
    for stored in screens.summaries(
        transaction, screens.SUMMARIES.where(schema.screens.c.id == screen_id)
    ):
        return stored  # the request came twice
    slide, tally = slide_with_id(transaction, plan.slide_id), Tally(plan, command.fields)
    # As the slide is filed now: it may have moved while it was being screened.
    case = get_case(transaction, accession) if (accession := slide.case or plan.case) else None
    cells = [_cell(cell_id(screen_id, n), sighting) for n, sighting in enumerate(tally.cells)]
    # With no library every cell is undecided, so marks would single out nothing.
    marked = (None, *plan.mark_classes) if plan.provenance.has_library else ()
    chosen = [cell for cell in cells if cell.label in marked]
    marks = add_marks(transaction, slide.id, [_mark(one, slide.id, actor, time) for one in chosen])
    mark_of = {cell.id: mark.id for cell, mark in zip(chosen, marks, strict=True)}
    screen = Screen(
        id=screen_id,
        slide_id=slide.id,
        slide=slide.name,
        case=case and case.accession,
        patient=case and case.patient,
        differential=differential(cells, plan.counting, plan.count),
        screened_by=actor,
        screened=time,
        changed_by=actor,
        changed=time,
        cells=[cell.model_copy(update={"mark": mark_of.get(cell.id)}) for cell in cells],
        counting=plan.counting,
        provenance=plan.provenance,
        fields=tally.fields,
    )
    transaction.add(screens.rows_of(screen := summed_up(screen)))
    transaction.count("screens", 1)
    return screens.summary_of(screen)


def _cell(key: str, sighting: Sighting) -> ScreenedCell:
    label = sighting.suggestion.label
    standing = "suggested" if label else "undecided"
    seen = {name: value for name, value in sighting if name != "traits"}
    return ScreenedCell(**seen, id=key, label=label, standing=standing)


def _mark(cell: ScreenedCell, slide_id: str, actor: str, time: datetime) -> Mark:
    return Mark(
        id=content_id("mark", slide_id, cell.id)[:16],
        slide_id=slide_id,
        figure=Figure(kind="point", points=[cell.centre]),
        label=cell.label or cell.standing,
        description=FOUND_BY_SCREENING,
        author=actor,
        created=time,
        changed_by=actor,
        changed=time,
    )


HANDLERS = {StoreLiveScreen: _store}
