"""What each user has looked at."""

import zlib

import numpy as np
from sqlalchemy import ColumnElement, select

from parfocal.contracts.base import folded
from parfocal.contracts.marks import AddCoverage, ClearCoverage, Coverage, GetCoverage
from parfocal.contracts.slides import Slide
from parfocal.errors import BadInput
from parfocal_records.database import Transaction
from parfocal_records.schema import coverage
from parfocal_records.slides import slide_named


def _get(transaction: Transaction, query: GetCoverage) -> Coverage:
    return _read(transaction, slide_named(transaction, query.slide), query.user or query.actor)


def _add(transaction: Transaction, command: AddCoverage) -> None:
    slide = slide_named(transaction, command.slide)
    seen = _read(transaction, slide, command.actor).seen
    if max(command.squares, default=0) >= seen.size:
        raise BadInput("a square lies off the slide")
    seen.flat[command.squares] = 1
    packed = zlib.compress(np.packbits(seen).tobytes(), 1)
    row = {"slide_id": slide.id, "account": folded(command.actor), "seen": packed}
    transaction.delete(coverage, _own(slide, command.actor))
    transaction.add([(coverage, row)])


def _clear(transaction: Transaction, command: ClearCoverage) -> None:
    transaction.delete(coverage, _own(slide_named(transaction, command.slide), command.actor))


def _read(transaction: Transaction, slide: Slide, user: str) -> Coverage:
    found = Coverage.empty(slide)
    if packed := transaction.value(select(coverage.c.seen).where(_own(slide, user))):
        bits = np.frombuffer(zlib.decompress(packed), np.uint8)
        found.seen.reshape(-1)[:] = np.unpackbits(bits, count=found.seen.size)
    return found


def _own(slide: Slide, user: str) -> ColumnElement[bool]:
    return (coverage.c.slide_id == slide.id) & (coverage.c.account == folded(user))


HANDLERS = {GetCoverage: _get, AddCoverage: _add, ClearCoverage: _clear}
