"""The time from image to suggestion: beside DINOv2-small, and in a library of a million cells."""

import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

import parfocal
from benchmarks import dinov2_peer
from benchmarks.cell_queries import pbc_files, with_faults
from parfocal.cells import layout
from parfocal.cells.attributes import NEIGHBOURS
from parfocal.cells.description import describe
from parfocal.cells.neighbours import smallest
from parfocal.cells.segmentation import segment
from parfocal.client import Lab
from parfocal.images.picture import read_picture
from parfocal.pretrained import network_for
from parfocal.settings import load_settings
from parfocal.store import open_store
from parfocal.store.libraries import LIBRARIES, Chunk, cells_of, read_chunks
from parfocal.store.port import Store
from parfocal.store.revision import Revision
from parfocal.store.transaction import Transaction, transact
from parfocal_retrieval.replica import Replicas

MILLION = 1_000_000
BATCH = 250_000
QUERIES = 80
TURN = 10  # images that one contender takes before the next does
Work = Callable[[np.ndarray], object]


def against_dinov2(lab: Lab, library: str) -> None:
    search = partial(lab.search, library=library)
    if not dinov2_peer.IS_INSTALLED:
        (own,) = _median_ms(search)
        print(f"Image to suggestion: {own:.1f} ms. DINOv2 is not installed (make peers).")
    else:
        own, other = _median_ms(search, dinov2_peer.embed)
        print(
            f"Image to suggestion: {own:.1f} ms; DINOv2-small: {other:.0f} ms; {other / own:.1f}x"
        )


def among_a_million(home: Path, library: str) -> None:
    """Fills the library with blends of its own cells. Takes minutes, and 6 GB of disk."""
    small_ms, _, _ = _in_a_new_process(home, library)
    with closing(open_store(load_settings(home=home, broker_url="", store_url=""))) as store:
        _fill(store, library)
        recall = _recall(store, library)
    large_ms, loading_s, peak_mb = _in_a_new_process(home, library)
    print(
        f"Among a million cells: {large_ms:.1f} ms, {large_ms / small_ms:.2f}x as long; "
        f"recall {recall:.3f}; peak memory {peak_mb:.0f} MB; first search {loading_s:.0f} s"
    )


def _queries() -> list[np.ndarray]:
    files, rng = pbc_files(), np.random.default_rng(0)
    return [with_faults(read_picture(file), rng) for file in files[:: len(files) // QUERIES]]


def _median_ms(*contenders: Work) -> list[float]:
    """CPU time on one thread. They take turns, so that a busy machine slows them alike."""
    cv2.setNumThreads(1)
    images, times = _queries(), [[] for _ in contenders]
    with threadpool_limits(1):
        for start in range(0, len(images), TURN):
            for work, spent in zip(contenders, times, strict=True):
                for image in images[start : start + TURN]:
                    began = time.process_time()
                    work(image)
                    spent.append(time.process_time() - began)
    return [1000 * float(np.median(spent)) for spent in times]


def _in_a_new_process(home: Path, library: str) -> tuple[float, float, float]:
    # A fork server's children do not inherit this process's peak memory.
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(_searching_costs, home, library).result()


def _searching_costs(home: Path, library: str) -> tuple[float, float, float]:
    """Milliseconds a search, seconds for the first one, and megabytes at the peak."""
    with parfocal.connect(home=home, broker_url="", store_url="", query_timeout_s=900) as lab:
        began = time.process_time()
        lab.search(pbc_files()[0], library)
        loading_s = time.process_time() - began
        (search_ms,) = _median_ms(partial(lab.search, library=library))
    return search_ms, loading_s, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _fill(store: Store, name: str) -> None:
    """Vectors go straight into the store: a million images would take hours to describe."""
    library, rng = LIBRARIES.named(store, name), np.random.default_rng(0)
    real = Chunk.join(list(read_chunks(store, library, library.chunks)))
    model_cell = cells_of(library).get(store, real.ids[0].decode())

    def add(transaction: Transaction, count: int) -> None:
        labels, vectors = _blends(real, count, rng)
        ids = [f"{number:016x}" for number in rng.integers(1 << 63, size=count).tolist()]
        cells = [
            model_cell.model_copy(update={"id": key, "label": label})
            for key, label in zip(ids, labels.tolist(), strict=True)
        ]
        revision = Revision(transaction, LIBRARIES.named(transaction, name))
        revision.add(cells, dict(zip(ids, vectors, strict=True)))
        revision.save()

    for size in range(library.size, MILLION, BATCH):
        transact(store, partial(add, count=min(BATCH, MILLION - size)))


def _blends(real: Chunk, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each is a real cell, moved by half the difference between two others of its class."""
    rows = rng.integers(len(real), size=count)
    labels, vectors = real.labels[rows], real.vectors[rows]
    for label in np.unique(labels):
        kin, chosen = real.vectors[real.labels == label, layout.FEATURES], labels == label
        one, other = rng.integers(len(kin), size=(2, chosen.sum()))
        vectors[chosen, layout.FEATURES] += (kin[one] - kin[other]) / 2
    return labels, vectors


def _recall(store: Store, name: str) -> float:
    """The share of the true nearest cells, by a full scan, that the service's index finds."""
    searchable = Replicas(store, 0, lambda *_: None).get(name)[1]
    ids = np.concatenate([block.ids for block in searchable.blocks])
    points, found = np.concatenate([block.index.points() for block in searchable.blocks]), []
    network = network_for(None, searchable.library.described_by)
    for image in _queries():
        cell = describe(image, (seen := segment(image)).objects[0], seen, 0.1, network)
        squares = ((points - searchable.model.embed(cell.vector[None])) ** 2).sum(axis=1)
        true, _ = smallest(np.sqrt(squares), NEIGHBOURS, ids)  # some blends are copies, and tie
        found.append(np.isin(true, searchable.nearest(cell.vector, NEIGHBOURS)[0]))
    return float(np.mean(found))
