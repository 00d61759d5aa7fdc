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
    prints = [_fingerprints(mark)[-1] for mark in marks]
    found = zip(prints, transaction.get(_prints(slide_id), prints), strict=True)
    known = {fingerprint: mark_id.decode() for fingerprint, mark_id in found if mark_id}
    stored = marks_on(slide_id).many(transaction, list(known.values()))
    for fingerprint, mark in zip(prints, marks, strict=True):
        if known.setdefault(fingerprint, mark.id) not in stored:
            stored[mark.id] = mark
            _put(transaction, mark)
    return [stored[known[fingerprint]] for fingerprint in prints]


def revise(transaction: Transaction, old: Mark, new: Mark) -> None:
    _past(old.slide_id).put(transaction, f"{old.id}/{old.revision}", old)
    for fingerprint in _fingerprints(old):
        if transaction.get(_prints(old.slide_id), [fingerprint]) == [old.id.encode()]:
            transaction.put(_prints(old.slide_id), fingerprint, None)
    _put(transaction, new)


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


def _put(transaction: Transaction, mark: Mark) -> None:
    marks_on(mark.slide_id).put(transaction, mark.id, mark)
    transaction.put(_SLIDE_OF, mark.id, mark.slide_id.encode())
    transaction.put(_STAMPS, mark.slide_id, new_id().encode())
    for fingerprint in () if mark.removed else _fingerprints(mark):
        transaction.put(_prints(mark.slide_id), fingerprint, mark.id.encode())


def _past(slide_id: str) -> Table[Mark]:
    return Table(f"past marks/{slide_id}", Mark)


def _prints(slide_id: str) -> str:
    return f"mark fingerprints/{slide_id}"


def _fingerprints(mark: NewMark) -> list[str]:
    """The first is the same for a mark that was exported and read again, from any corner and
    either way round. A mark with a snapshot has a second, which tells it from every other.
    """
    edges = set()
    for ring in (mark.figure.points, *mark.figure.holes):
        places = [(round(x, 2) + 0.0, round(y, 2) + 0.0) for x, y in ring]
        ends = places[1:] if mark.figure.kind == "line" else places[1:] + places[:1]
        edges |= {(min(edge), max(edge)) for edge in zip(places, ends, strict=False)}
    words = (folded(mark.label or ""), " ".join(mark.description.split()))
    plain = content_id(str(sorted(edges)), *words)
    if mark.snapshot is None:
        return [plain]
    return [plain, content_id(plain, mark.snapshot.model_dump_json(), mark.author or "")]
