"""What each user has looked at."""

import zlib

import numpy as np

from parfocal.contracts.base import folded
from parfocal.contracts.marks import AddCoverage, ClearCoverage, Coverage, GetCoverage
from parfocal.contracts.slides import Slide
from parfocal.errors import BadInput
from parfocal.store.marks import coverage_of
from parfocal.store.port import Reader, Store
from parfocal.store.slides import SLIDES
from parfocal.store.transaction import Transaction, transact


def get(store: Store, query: GetCoverage) -> Coverage:
    return _read(store, SLIDES.named(store, query.slide), query.user or query.actor)


def add(store: Store, query: AddCoverage) -> None:
    def write(transaction: Transaction) -> None:
        slide = SLIDES.named(transaction, query.slide)
        seen = _read(transaction, slide, query.actor).seen
        if max(query.squares, default=0) >= seen.size:
            raise BadInput("a square lies off the slide")
        seen.flat[query.squares] = 1
        packed = zlib.compress(np.packbits(seen).tobytes(), 1)
        transaction.put(coverage_of(slide.id), folded(query.actor), packed)

    transact(store, write)


def clear(store: Store, query: ClearCoverage) -> None:
    table = coverage_of(SLIDES.named(store, query.slide).id)
    transact(store, lambda transaction: transaction.put(table, folded(query.actor), None))


def _read(reader: Reader, slide: Slide, user: str) -> Coverage:
    coverage = Coverage.empty(slide)
    if packed := reader.get(coverage_of(slide.id), [folded(user)])[0]:
        bits = np.frombuffer(zlib.decompress(packed), np.uint8)
        coverage.seen.reshape(-1)[:] = np.unpackbits(bits, count=coverage.seen.size)
    return coverage
