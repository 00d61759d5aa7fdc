"""Storing a finished screen together with its marks."""

from datetime import datetime

from parfocal.contracts.base import content_id, now
from parfocal.contracts.marks import Figure, Mark
from parfocal.contracts.screening import Plan, Sighting, StoreLiveScreen, StoreScreen
from parfocal.contracts.screens import Screen, ScreenedCell, ScreenSummary
from parfocal.runtime.service import Finish
from parfocal.smears.counting import differential
from parfocal.smears.review import cell_id, summed_up
from parfocal.smears.tally import Tally
from parfocal.store.marks import add_marks
from parfocal.store.port import Store
from parfocal.store.screens import SUMMARIES, findings_of, put_screen
from parfocal.store.slides import slide_with_id
from parfocal.store.transaction import Transaction, transact

MARK_DESCRIPTION = "Found by screening. The label is the machine's; the screen holds the review."


def store_from_map(store: Store, step: StoreScreen) -> Finish:
    tally = Tally(step.plan, findings_of(store, step.job_id))
    return Finish(lambda transaction: _put(transaction, step.job_id, step.actor, step.plan, tally))


def store_live(store: Store, query: StoreLiveScreen) -> ScreenSummary:
    tally = Tally(query.plan, query.fields)
    return transact(
        store, lambda transaction: _put(transaction, query.id, query.actor, query.plan, tally)
    )


def _put(
    transaction: Transaction, request_id: str, actor: str, plan: Plan, tally: Tally
) -> ScreenSummary:
    screen_id, time = content_id("screen", request_id)[:12], now()
    if stored := SUMMARIES.get(transaction, screen_id):  # the request came twice
        return stored
    slide = slide_with_id(transaction, plan.slide_id)
    cells = [_cell(cell_id(screen_id, n), sighting) for n, sighting in enumerate(tally.cells)]
    chosen = [cell for cell in cells if cell.label in (None, *plan.mark_classes)]
    marks = add_marks(transaction, slide.id, [_mark(one, slide.id, actor, time) for one in chosen])
    mark_of = {cell.id: mark.id for cell, mark in zip(chosen, marks, strict=True)}
    screen = Screen(
        id=screen_id,
        slide_id=slide.id,
        slide=slide.name,
        case=plan.case,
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
    return put_screen(transaction, summed_up(screen))


def _cell(key: str, sighting: Sighting) -> ScreenedCell:
    label = sighting.suggestion.label
    standing = "suggested" if label else "undecided"
    return ScreenedCell(**dict(sighting), id=key, label=label, standing=standing)


def _mark(cell: ScreenedCell, slide_id: str, actor: str, time: datetime) -> Mark:
    return Mark(
        id=content_id("mark", slide_id, cell.id)[:16],
        slide_id=slide_id,
        figure=Figure(kind="point", points=[cell.centre]),
        label=cell.label or cell.standing,
        description=MARK_DESCRIPTION,
        author=actor,
        created=time,
        changed_by=actor,
        changed=time,
    )
