"""Marks and their history. Removing one only hides it."""

from collections.abc import Sequence

from parfocal.contracts.base import content_id, folded, new_id
from parfocal.contracts.marks import Mark, NewMark
from parfocal.errors import Unknown
from parfocal.store.port import Reader, Store
from parfocal.store.tables import Table
from parfocal.store.transaction import Transaction

_SLIDE_OF = "slide of mark"
_STAMPS = "marks stamp"  # changes with any mark of a slide, so that removing the slide notices


def marks_on(slide_id: str) -> Table[Mark]:
    return Table(f"marks/{slide_id}", Mark)


def coverage_of(slide_id: str) -> str:
    """The table of what each user has looked at: a bit for each square, row by row, deflated."""
    return f"coverage/{slide_id}"


def live_marks(store: Store, slide_id: str) -> list[Mark]:
    return [mark for mark in marks_on(slide_id).scan(store) if not mark.removed]


def get_mark(reader: Reader, mark_id: str) -> Mark:
    (slide_id,) = reader.get(_SLIDE_OF, [mark_id])
    if not slide_id or (mark := marks_on(slide_id.decode()).get(reader, mark_id)) is None:
        raise Unknown(f"there is no mark {mark_id!r}")
    return mark


def history(store: Store, mark_id: str) -> list[Mark]:
    """Every revision, the first one first."""
    mark = get_mark(store, mark_id)
    keys = [f"{mark.id}/{revision}" for revision in range(1, mark.revision)]
    return [*_past(mark.slide_id).many(store, keys).values(), mark]


def add_marks(transaction: Transaction, slide_id: str, marks: Sequence[Mark]) -> list[Mark]:
    """Store those that the slide lacks. Returns each as stored."""
    prints = [_fingerprint(mark) for mark in marks]
    found = zip(prints, transaction.get(_prints(slide_id), prints), strict=True)
    known = {fingerprint: mark_id.decode() for fingerprint, mark_id in found if mark_id}
    stored = marks_on(slide_id).many(transaction, list(known.values()))
    for fingerprint, mark in zip(prints, marks, strict=True):
        if known.setdefault(fingerprint, mark.id) not in stored:
            stored[mark.id] = mark
            _put(transaction, mark, fingerprint)
    return [stored[known[fingerprint]] for fingerprint in prints]


def revise(transaction: Transaction, old: Mark, new: Mark) -> None:
    _past(old.slide_id).put(transaction, f"{old.id}/{old.revision}", old)
    if transaction.get(_prints(old.slide_id), [_fingerprint(old)]) == [old.id.encode()]:
        transaction.put(_prints(old.slide_id), _fingerprint(old), None)
    _put(transaction, new, _fingerprint(new))


def marks_stamp(reader: Reader, slide_id: str) -> str:
    return (reader.get(_STAMPS, [slide_id])[0] or b"").decode()


def hold_marks(transaction: Transaction, slide_id: str) -> list[Mark]:
    """All the slide's marks, removed ones too. The transaction runs again if any changes."""
    marks_stamp(transaction, slide_id)
    return list(marks_on(slide_id).scan(transaction.store))


def erase_marks(transaction: Transaction, slide_id: str, marks: Sequence[Mark]) -> None:
    for mark in marks:
        transaction.put(_SLIDE_OF, mark.id, None)
    transaction.put(_STAMPS, slide_id, None)
    for table in (
        marks_on(slide_id).name,
        _past(slide_id).name,
        _prints(slide_id),
        coverage_of(slide_id),
    ):
        transaction.drop(table)


def _put(transaction: Transaction, mark: Mark, fingerprint: str) -> None:
    marks_on(mark.slide_id).put(transaction, mark.id, mark)
    transaction.put(_SLIDE_OF, mark.id, mark.slide_id.encode())
    transaction.put(_STAMPS, mark.slide_id, new_id().encode())
    if not mark.removed:
        transaction.put(_prints(mark.slide_id), fingerprint, mark.id.encode())


def _past(slide_id: str) -> Table[Mark]:
    return Table(f"past marks/{slide_id}", Mark)


def _prints(slide_id: str) -> str:
    return f"mark fingerprints/{slide_id}"


def _fingerprint(mark: NewMark) -> str:
    """The same for a mark that was exported and read again, from any corner and either way."""
    vertices = [point for ring in (mark.figure.points, *mark.figure.holes) for point in ring]
    places = sorted({(round(x, 2) + 0.0, round(y, 2) + 0.0) for x, y in vertices})
    words = (folded(mark.label or ""), " ".join(mark.description.split()))
    return content_id(str(mark.figure.kind == "line"), str(places), *words)
