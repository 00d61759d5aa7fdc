"""Retrieval's copy of a library follows its changes."""

import threading
from contextlib import closing

import numpy as np
import pytest

from parfocal.cells.description import VERSION
from parfocal.cells.fitting import fit
from parfocal.cells.model import Model
from parfocal.contracts.libraries import Library
from parfocal.settings import load_settings
from parfocal.store import open_store
from parfocal.store.arrays import Replaced, pack
from parfocal.store.libraries import LIBRARIES, Chunk, arrays_of, case_key
from parfocal.store.transaction import transact
from parfocal_retrieval import replica
from parfocal_retrieval.replica import Replicas
from tests.cells.made_up import LYMPHOID, cells, no_cases
from tests.servers import until

VECTORS, LABELS = cells(LYMPHOID, 30)
MODEL = fit(VECTORS, LABELS, no_cases(LABELS))
# Every vector is there twice, so that every answer has ties to break.
CELLS = Chunk(
    ids=np.array([f"{number:016x}" for number in range(240)], "S16"),
    labels=np.tile(LABELS, 2),
    cases=np.array([case_key(f"A-{number % 7}") for number in range(240)], "S16"),
    vectors=np.tile(VECTORS, (2, 1)),
)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(replica, "BLOCK_CHUNKS", 4)
    with closing(open_store(load_settings(home=tmp_path, broker_url="", store_url=""))) as store:
        yield store


@pytest.fixture
def embedded(monkeypatch):
    """The sizes of the batches."""
    sizes, embed = [], Model.embed
    monkeypatch.setattr(Model, "embed", lambda self, v: sizes.append(len(v)) or embed(self, v))
    return sizes


def publish(store, groups, model=MODEL, withheld=()):
    """A library with a chunk for each group of rows of CELLS."""
    chunks = [CELLS[np.array(rows, int)] for rows in groups]
    keys = [chunk.key() for chunk in chunks]
    library = Library(
        id="1", name="blood", version=VERSION, pixel_size_um=None, chunks=keys, model=str(id(model))
    ).model_copy(update={"size": sum(map(len, chunks)), "classes": dict.fromkeys(model.classes, 1)})

    def write(transaction):
        transaction.put(arrays_of(library), library.model, pack(model.to_arrays()))
        for number, (key, chunk) in enumerate(zip(keys, chunks, strict=True)):
            transaction.put(arrays_of(library), key, None if number in withheld else chunk.packed())
        LIBRARIES.claim(transaction, library.name, library.id)
        LIBRARIES.put(transaction, library.id, library)

    transact(store, write)


def check(replicas, groups, model=MODEL):
    searchable = replicas.get("blood")[1]
    present = CELLS[np.sort(np.concatenate(groups).astype(int))]
    assert searchable.size_of_case("A-3") == (present.cases == case_key("A-3")).sum()
    for case in (None, "A-3"):
        allowed = present[present.cases != case_key(case)]
        for vector in VECTORS[::17]:
            apart = np.linalg.norm(model.embed(allowed.vectors) - model.embed(vector[None]), axis=1)
            expected = allowed.ids[np.argsort(apart, kind="stable")[:9]]
            assert searchable.nearest(vector, 9, case)[0].tolist() == expected.tolist()


def test_after_any_changes_the_answers_are_a_full_scans(store):
    rng, replicas, groups = np.random.default_rng(0), Replicas(store, 0, lambda *_: None), [[0]]
    waiting = (1 + rng.permutation(239)).tolist()
    while waiting:
        groups[-1].append(waiting.pop())
        groups += [[waiting.pop() for _ in range(7) if waiting] for _ in range(rng.integers(4))]
        del groups[rng.integers(len(groups))][rng.integers(8) :]
        publish(store, groups)
        check(replicas, groups)
    publish(store, groups, refitted := fit(VECTORS[::2], LABELS[::2], no_cases(LABELS[::2])))
    check(replicas, groups, refitted)


def test_an_addition_remakes_one_chunk_of_one_block(store, embedded):
    replicas, groups = Replicas(store, 0, lambda *_: None), np.arange(200).reshape(-1, 10).tolist()
    publish(store, groups)
    before = replicas.get("blood")[1]
    embedded.clear()
    groups[-1].append(200)
    publish(store, groups)
    after = replicas.get("blood")[1]
    assert embedded == [11]
    assert after.blocks[:-1] == before.blocks[:-1]
    assert [sum(len(block.ids) for block in each.blocks) for each in (before, after)] == [200, 201]


def test_a_load_that_a_change_interrupts_keeps_what_it_had_done(store, embedded):
    replicas, groups = Replicas(store, 0, lambda *_: None), np.arange(200).reshape(-1, 10).tolist()
    publish(store, groups, withheld=[5])
    with pytest.raises(Replaced):
        replicas.get("blood")
    publish(store, groups)
    replicas.get("blood")
    assert sum(embedded) == 200
    check(replicas, groups)


def test_a_large_library_is_searched_under_its_last_model_until_the_next_is_loaded(
    store, monkeypatch
):
    def embed_when_allowed(self, *arguments):
        assert threading.current_thread() is threading.main_thread() or allowed.wait(30)
        return embed(self, *arguments)

    allowed, embed = threading.Event(), replica._Follower._embed
    monkeypatch.setattr(replica._Follower, "_embed", embed_when_allowed)
    monkeypatch.setattr(replica, "WAITED_FOR_CELLS", 100)
    replicas, groups = (
        Replicas(store, 0, lambda *_: None, hurried=True),
        np.arange(200).reshape(-1, 10).tolist(),
    )
    publish(store, groups)
    replicas.get("blood")
    groups.append(list(range(200, 240)))
    publish(store, groups, refitted := fit(VECTORS[::2], LABELS[::2], no_cases(LABELS[::2])))
    check(replicas, groups)
    allowed.set()
    until(lambda: replicas.get("blood")[1].model.counts.sum() == refitted.counts.sum())
    check(replicas, groups, refitted)
