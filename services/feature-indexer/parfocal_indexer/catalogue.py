"""Slides' names and cases, and removing slides."""

from collections.abc import Sequence

from parfocal.contracts.base import folded
from parfocal.contracts.marks import Mark
from parfocal.contracts.slides import AddSlide, RemoveSlide, RenameSlide, Slide
from parfocal.errors import Conflict
from parfocal.runtime.service import Context, Finish
from parfocal.store.cases import get_case
from parfocal.store.maps import drop_map
from parfocal.store.marks import erase_marks, hold_marks
from parfocal.store.screens import refile_screens
from parfocal.store.slides import SLIDES
from parfocal.store.transaction import Transaction


def shelve(transaction: Transaction, slide: Slide, command: AddSlide) -> Slide:
    """Store the slide under the command's name. The same file under a second name is one slide."""
    holder = SLIDES.find(transaction, command.slide)
    if holder and holder.id != slide.id:
        if not command.replace:
            raise Conflict(
                f"another slide is already named {holder.name!r}; choose a new name, or replace it"
            )
        _take_name(transaction, holder, command.slide)
    case = get_case(transaction, command.case).accession if command.case else None
    facts = {"case": case, "pixel_size_um": command.pixel_size_um}
    changes: dict[str, object] = {fact: value for fact, value in facts.items() if value}
    for fact, value in changes.items():
        if getattr(slide, fact) not in (None, value) and not command.replace:
            raise Conflict(
                f"this file is already slide {slide.name!r}, with another {fact}; "
                "replace it to change that"
            )
    if case and case != slide.case:
        refile_screens(transaction, slide.id, case, command.actor)
    if folded(command.slide) not in map(folded, _names(slide)):
        changes["other_names"] = [*slide.other_names, command.slide]
    SLIDES.claim(transaction, command.slide, slide.id)
    return _put(transaction, slide.model_copy(update=changes))


def rename(_: Context, command: RenameSlide) -> Finish:
    def write(transaction: Transaction) -> Slide:
        slide = SLIDES.named(transaction, command.slide)
        SLIDES.release(transaction, command.slide)
        SLIDES.claim(transaction, command.name, slide.id)
        others = _names(slide, but=(command.slide, command.name))
        return _put(transaction, _with_names(slide, [command.name, *others]))

    return Finish(write)


def remove(_: Context, command: RemoveSlide) -> Finish:
    def write(transaction: Transaction) -> Slide:
        slide = SLIDES.named(transaction, command.slide)
        _take_name(transaction, slide, command.slide, command.with_marks)
        return slide

    return Finish(write)


def _take_name(transaction: Transaction, slide: Slide, name: str, with_marks: bool = False) -> None:
    """A slide goes with its last name."""
    SLIDES.release(transaction, name)
    if others := _names(slide, but=(name,)):
        _put(transaction, _with_names(slide, others))
        return
    marks = hold_marks(transaction, slide.id)
    if (live := sum(not mark.removed for mark in marks)) and not with_marks:
        raise Conflict(
            f"slide {slide.name!r} has marks that would be lost ({live}); "
            "carry or export them, then remove it with its marks"
        )
    erase_slide(transaction, slide, marks)


def erase_slide(transaction: Transaction, slide: Slide, marks: Sequence[Mark]) -> None:
    for name in _names(slide):
        SLIDES.release(transaction, name)
    erase_marks(transaction, slide.id, marks)
    for reference in slide.maps.values():
        drop_map(transaction, reference.id)
    SLIDES.put(transaction, slide.id, None)


def _names(slide: Slide, but: tuple[str, ...] = ()) -> list[str]:
    return [
        name for name in (slide.name, *slide.other_names) if folded(name) not in map(folded, but)
    ]


def _with_names(slide: Slide, names: list[str]) -> Slide:
    return slide.model_copy(update={"name": names[0], "other_names": names[1:]})


def _put(transaction: Transaction, slide: Slide) -> Slide:
    SLIDES.put(transaction, slide.id, slide)
    return slide
