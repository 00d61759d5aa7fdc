import numpy as np

from parfocal.cells.description import VERSION
from parfocal.contracts.cells import Attachment
from parfocal.contracts.libraries import Library, LibraryCell
from parfocal.store import revision
from parfocal.store.libraries import LIBRARIES, cells_of, read_chunks, sample
from parfocal.store.transaction import transact

PER_CLASS = 3


class Unfitted:
    def to_arrays(self):
        return {}


def test_the_kept_sample_is_what_a_full_scan_gives_and_spares_most_scans(laptop, monkeypatch):
    def change(transaction):
        library = LIBRARIES.get(transaction, "1") or Library(
            id="1", name="a", version=VERSION, pixel_size_um=None
        )
        changing, there = (
            revision.Revision(transaction, library),
            list(cells_of(library).scan(store)),
        )
        some = [there[row] for row in rng.permutation(len(there))[:2]]
        if turn % 3 == 0 or not some:
            new = [cell(rng.bytes(8).hex(), rng.choice(["x", "y"])) for _ in range(12)]
            changing.add(new, {one.id: vector() for one in new})
        elif turn % 3 == 1:
            changing.remove(some)
        else:
            changing.relabel(some, rng.choice(["x", "y", "a longer name"]), None)
        return changing.save()

    def cell(key, label):
        image = Attachment(name="a", file="0" * 64)
        return LibraryCell(id=key, label=label, image=image, box=(0, 0, 1, 1), added_by="a")

    def vector():
        """From one of three microscopes."""
        return np.array([rng.choice([0.06, 0.1, 0.25]), *[1] * 8, rng.random()], np.float16)

    def counting(*_):
        scans.append(turn)
        return chain(*_)

    store, rng, scans, chain = laptop.node.store, np.random.default_rng(0), [], revision.chain
    monkeypatch.setattr(revision, "FIT_CELLS_PER_CLASS", PER_CLASS)
    monkeypatch.setattr(revision, "fit", lambda *_: Unfitted())
    monkeypatch.setattr(revision, "chain", counting)
    for turn in range(90):  # noqa: B007
        library = transact(store, change)
        whole = sample(read_chunks(store, library, library.chunks), PER_CLASS)
        assert library.model == f"model {whole.key()}"
    assert 3 < len(scans) < 30
