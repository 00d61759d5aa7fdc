"""Changing the slide catalogue: names, cases and maps, and removing slides."""

from collections.abc import Sequence

from sqlalchemy import func, select

from parfocal.contracts import slides as messages
from parfocal.contracts.base import folded
from parfocal.contracts.slides import AddSlide, CatalogueChange, Slide
from parfocal.errors import Conflict
from parfocal_records import schema, screens, slides
from parfocal_records.cases import get_case
from parfocal_records.database import Transaction
from parfocal_records.indexes import term_rows
from parfocal_records.schema import marks


def remove_slides(transaction: Transaction, gone: Sequence[Slide]) -> list[str]:
    """Delete slides with their marks, and give the ids of their maps."""
    ids = [slide.id for slide in gone]
    transaction.remove(marks, marks.c.slide_id.in_(ids))
    transaction.delete(schema.coverage, schema.coverage.c.slide_id.in_(ids))
    transaction.delete(schema.receipts, schema.receipts.c.slide_id.in_(ids))
    # The same file may come back as another patient's.
    transaction.delete(schema.grants, schema.grants.c.target.in_(ids))
    transaction.count("slides", -transaction.remove(schema.slides, schema.slides.c.id.in_(ids)))
    slides.note_changes(transaction, ids)
    return [reference.id for slide in gone for reference in slide.maps.values()]


def count_marks(transaction: Transaction, slide_ids: Sequence[str], *, removed_too: bool) -> int:
    """Count the marks on some slides."""
    query = select(func.count()).where(marks.c.slide_id.in_(slide_ids), marks.c.is_current)
    return transaction.value(query if removed_too else query.where(~marks.c.removed))


def _commit(transaction: Transaction, command: messages.CommitSlide) -> CatalogueChange:
    stored = slides.find_slide(transaction, command.slide_id)
    slide = stored or command.new or slides.slide_with_id(transaction, command.slide_id)
    # The gland map is made on request, so remaking the main one discards it too.
    maps = command.maps if "blobs" in command.maps else slide.maps | command.maps
    unused = [old.id for old in slide.maps.values() if old.id not in (m.id for m in maps.values())]
    slide = slide.model_copy(update={"maps": maps})
    if adding := command.adding:
        if holder := _name_holder(transaction, adding, slide.id):
            unused += _take_name(transaction, holder, adding.slide, with_marks=False)
        slide = _with_facts(transaction, slide, adding)
        if slide.case and slide.case != (stored and stored.case):
            screens.follow_slide(
                transaction, slide.id, get_case(transaction, slide.case), adding.actor
            )
    if slide != stored:
        slides.save(transaction, slide)
    return CatalogueChange(slide=slide, unused_maps=unused)


def _check_new(transaction: Transaction, query: messages.CheckNewSlide) -> None:
    adding = query.adding
    if holder := _name_holder(transaction, adding, messages.slide_id(adding.file)):
        _refuse_loss(transaction, holder, adding.slide)
    if adding.case:
        get_case(transaction, adding.case)


def _rename(transaction: Transaction, command: messages.CommitName) -> CatalogueChange:
    slide = slides.slide_named(transaction, command.slide)
    if transaction.value(slides.id_of(command.name)) not in (None, slide.id):
        raise Conflict(f"another slide is already named {command.name!r}")
    names = [command.name, *_names_but(slide, command.slide, command.name)]
    return CatalogueChange(slide=slides.save(transaction, _with_names(slide, names)))


def _remove(transaction: Transaction, command: messages.CommitRemoval) -> CatalogueChange:
    slide = slides.slide_named(transaction, command.slide)
    unused = _take_name(transaction, slide, command.slide, with_marks=command.with_marks)
    return CatalogueChange(slide=slide, unused_maps=unused)


def _retire_map(transaction: Transaction, command: messages.RetireMap) -> None:
    if slide := slides.find_slide(transaction, command.slide_id):
        maps = {
            detector: old.model_copy(update={"file": command.file})
            if old.id == command.map_id
            else old
            for detector, old in slide.maps.items()
        }
        slides.save(transaction, slide.model_copy(update={"maps": maps}))


def _name_holder(transaction: Transaction, adding: AddSlide, slide_id: str) -> Slide | None:
    """Find another slide that has the name; raise `Conflict` unless it may be replaced."""
    holder = slides.find_slide(transaction, slides.id_of(adding.slide))
    if holder is None or holder.id == slide_id:
        return None
    if not adding.replace:
        raise Conflict(
            f"another slide is already named {holder.name!r}; choose a new name, or replace it"
        )
    return holder


def _with_facts(transaction: Transaction, slide: Slide, adding: AddSlide) -> Slide:
    # The same file under a second name is one slide.
    case = get_case(transaction, adding.case).accession if adding.case else None
    facts = {"case": case, "pixel_size_um": adding.pixel_size_um}
    changes: dict[str, object] = {fact: value for fact, value in facts.items() if value}
    for fact, value in changes.items():
        if getattr(slide, fact) not in (None, value) and not adding.replace:
            raise Conflict(
                f"this file is already slide {slide.name!r}, with another {fact}; "
                "replace it to change that"
            )
    if folded(adding.slide) not in map(folded, slide.names):
        changes["other_names"] = [*slide.other_names, adding.slide]
    return slide.model_copy(update=changes)


def _take_name(transaction: Transaction, slide: Slide, name: str, *, with_marks: bool) -> list[str]:
    """Take a name from a slide, which goes with its last; give the ids of maps that go too."""
    if others := _names_but(slide, name):
        slides.save(transaction, _with_names(slide, others))
        return []
    if not with_marks:
        _refuse_loss(transaction, slide, name)
    own = schema.screens.c.slide_id == slide.id
    transaction.update(schema.screens, own, slide=slide.name)
    for screen_id in transaction.values(select(schema.screens.c.id).where(own)):
        transaction.add(term_rows(screen_id, "removed slide", slide.name))
    return remove_slides(transaction, [slide])


def _refuse_loss(transaction: Transaction, slide: Slide, name: str) -> None:
    if not _names_but(slide, name) and (
        live := count_marks(transaction, [slide.id], removed_too=False)
    ):
        raise Conflict(
            f"slide {slide.name!r} has marks that would be lost ({live}); "
            "carry or export them, then remove it with its marks"
        )


def _names_but(slide: Slide, *unwanted: str) -> list[str]:
    return [name for name in slide.names if folded(name) not in map(folded, unwanted)]


def _with_names(slide: Slide, names: list[str]) -> Slide:
    return slide.model_copy(update={"name": names[0], "other_names": names[1:]})


HANDLERS = {
    messages.CommitSlide: _commit,
    messages.CheckNewSlide: _check_new,
    messages.CommitName: _rename,
    messages.CommitRemoval: _remove,
    messages.RetireMap: _retire_map,
}
