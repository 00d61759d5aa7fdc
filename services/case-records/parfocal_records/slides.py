"""The slide catalogue, as it is stored and read."""

from collections.abc import Sequence

from sqlalchemy import Select, select

from parfocal.contracts import slides as messages
from parfocal.contracts.base import folded, new_id
from parfocal.contracts.cases import case_id
from parfocal.contracts.slides import Slide, SlideChanges
from parfocal.errors import Unknown
from parfocal_records.database import PAGE, Rows, Transaction
from parfocal_records.indexes import file_rows, term_rows
from parfocal_records.schema import cases, slide_changes, slide_names, slides

_STORED = [name for name in Slide.model_fields if name in slides.c]
SLIDES = select(*(slides.c[name] for name in _STORED), cases.c.accession.label("case")).select_from(
    slides.outerjoin(cases, cases.c.id == slides.c.case_id)
)
OLD_MAPS_AT_ONCE = 50


def read_slides(transaction: Transaction, query: Select) -> list[Slide]:
    """Read what a query that is built on SLIDES selects."""
    return [Slide(**row._mapping) for row in transaction.rows(query)]


def id_of(name: str) -> Select:
    """Select the id of the slide that has a name."""
    return select(slide_names.c.owner).where(slide_names.c.folded_name == folded(name))


def find_slide(transaction: Transaction, slide_id: str | Select) -> Slide | None:
    """Read a slide, if it is there."""
    key = slide_id if isinstance(slide_id, str) else slide_id.scalar_subquery()
    return next(iter(read_slides(transaction, SLIDES.where(slides.c.id == key))), None)


def slide_named(transaction: Transaction, name: str) -> Slide:
    """Read a slide by any of its names, or raise `Unknown`."""
    if (slide := find_slide(transaction, id_of(name))) is None:
        raise Unknown(f"there is no slide named {name!r}")
    return slide


def slide_with_id(transaction: Transaction, slide_id: str) -> Slide:
    """Read a slide by its id, or raise `Unknown`."""
    if (slide := find_slide(transaction, slide_id)) is None:
        raise Unknown("the slide was removed meanwhile")
    return slide


def rows_of(slide: Slide) -> Rows:
    """Give the rows that hold a slide."""
    derived = {
        "folded_name": folded(slide.name),
        "case_id": slide.case and case_id(slide.case),
        "map_version": slide.maps["blobs"].version,
        "marks_stamp": new_id(),
    }
    yield slides, {name: getattr(slide, name) for name in _STORED} | derived
    for name in slide.names:
        yield slide_names, {"folded_name": folded(name), "owner": slide.id}
        yield from term_rows(slide.id, "slide", name)
    retired = [reference.file for reference in slide.maps.values() if reference.file]
    yield from file_rows(slide.id, [slide.file, *retired])


def save(transaction: Transaction, slide: Slide) -> Slide:
    """Write a slide, new or changed."""
    transaction.count("slides", 1 - transaction.remove(slides, slides.c.id == slide.id))
    transaction.add(rows_of(slide))
    note_changes(transaction, [slide.id])
    return slide


def note_changes(transaction: Transaction, slide_ids: Sequence[str]) -> None:
    """Tell the localizers of slides that were added, changed or removed."""
    last = transaction.counter("slide changes")
    transaction.count("slide changes", len(slide_ids))
    transaction.delete(slide_changes, slide_changes.c.id.in_(slide_ids))
    transaction.add(
        (slide_changes, {"id": key, "position": position})
        for position, key in enumerate(slide_ids, last + 1)
    )


def _follow(transaction: Transaction, query: messages.FollowSlides) -> SlideChanges:
    identity = str(transaction.setting("identity"))
    after = query.cursor[1] if query.cursor[0] == identity else 0
    position = slide_changes.c.position
    changes = transaction.rows(
        select(slide_changes).where(position > after).order_by(position).limit(PAGE)
    )
    changed: dict[str, Slide | None] = dict.fromkeys(row.id for row in changes)
    if changed:
        found = read_slides(transaction, SLIDES.where(slides.c.id.in_(changed)))
        changed |= {slide.id: slide for slide in found}
    cursor = (identity, changes[-1].position if changes else after)
    return SlideChanges(slides=changed, cursor=cursor, more=len(changes) == PAGE)


def _with_old_maps(transaction: Transaction, query: messages.ListOldMaps) -> list[Slide]:
    old = SLIDES.where(slides.c.map_version < query.version, slides.c.id > query.after)
    return read_slides(transaction, old.order_by(slides.c.id).limit(OLD_MAPS_AT_ONCE))


HANDLERS = {
    messages.GetSlide: lambda transaction, query: slide_named(transaction, query.slide),
    messages.GetSlideById: lambda transaction, query: slide_with_id(transaction, query.slide_id),
    messages.ListSlides: lambda t, _: read_slides(t, SLIDES.order_by(slides.c.folded_name)),
    messages.FollowSlides: _follow,
    messages.ListOldMaps: _with_old_maps,
}
