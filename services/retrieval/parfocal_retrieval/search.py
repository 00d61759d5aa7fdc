"""One search."""

from functools import partial
from typing import Any

import numpy as np

from parfocal.cells.close_up import PIXEL_UM
from parfocal.cells.conditions import usual_pixel_size_um
from parfocal.cells.description import describe
from parfocal.cells.neighbours import attribute_distances, paper_distances, smallest
from parfocal.cells.scale import scale_of
from parfocal.cells.vote import Reason, decide
from parfocal.contracts.cells import CellFacts, Match, Search, SearchResult
from parfocal.examination import measured, outline_at
from parfocal.pretrained import network_for
from parfocal.runtime.service import Context
from parfocal.store.arrays import Replaced
from parfocal.store.libraries import case_key, cells_of, in_batches, read_chunks, vectors_of
from parfocal.store.port import Store
from parfocal_retrieval.fields import RecentFields
from parfocal_retrieval.replica import Replicas, Searchable


def search(
    context: Context, replicas: Replicas, fields: RecentFields, query: Search
) -> SearchResult:
    """Describe the picked cell, find the most similar in a library, and suggest a class."""
    library, searchable = replicas.get(query.library)
    found = fields.segmentation(query.image, query.pick)
    usual_um = library.pixel_size_um or PIXEL_UM
    if searchable and not query.pixel_size_um:
        usual_um = usual_pixel_size_um(found, searchable.model.regression.conditions)
    size_um, source = scale_of(query.pixel_size_um, found.red_cell_diameter_px, usual_um)
    result = partial(
        SearchResult,
        library=library.name,
        left_out=searchable.size_of_case(query.exclude_case)
        if searchable and query.exclude_case
        else 0,
        classes=list(searchable.model.classes) if searchable else [],
        pixel_size_assumed=source != "stated",
        pixel_size_source=source,
        assumed_pixel_size_um=None if source == "stated" else size_um,
    )
    if (outline := outline_at(query.image, query.pick, found)) is None:
        return result(**_because(Reason.NO_CELL))
    network = network_for(context.settings.cell_model, library.described_by)
    description = describe(query.image, outline, found, size_um, network)
    verdict = (
        _because(Reason.CLUMP)
        if outline.clump
        else _judge(context.store, searchable, query, description.vector, source != "unknown")
    )
    return result(cell=measured(outline, description, query.pixel_size_um), **verdict)


def _judge(
    store: Store, searchable: Searchable | None, query: Search, vector: np.ndarray, to_scale: bool
) -> dict[str, Any]:
    """Give the fields of a `SearchResult` that say what a described cell is, and why."""
    model = searchable.model_without(store, query.exclude_case) if searchable else None
    if not (searchable and model and (matches := _matches(store, searchable, query, vector))):
        return _because(Reason.SMALL_LIBRARY)
    if not query.clinical:
        matches = [match.without_clinical_facts() for match in matches]
    matches, further = matches[: query.k], matches[query.k :]
    decision = decide(model, vector, [match.label for match in matches], to_scale=to_scale)
    verdict = {"suggestion": decision.suggestion, "confidence": decision.confidence}
    return {
        **{name: getattr(decision, name) for name in ("votes", "likeliest", "unfamiliar")},
        "matches": matches,
        "further_matches": further,
        **(_because(decision.reason) if decision.reason else verdict),
    }


def _because(reason: Reason) -> dict[str, Any]:
    return {"reason": reason.value, "explanation": reason.sentence}


def _matches(
    store: Store, searchable: Searchable, query: Search, vector: np.ndarray
) -> list[Match]:
    if query.attributes:
        ids, distances = _by_attributes(store, searchable, query, vector)
    else:
        ids, distances = searchable.nearest(vector, query.k + query.further, query.exclude_case)
    if not len(ids):
        return []
    cells = cells_of(searchable.library).many(store, ids.astype(str).tolist())
    if len(cells) < len(ids):
        raise Replaced
    vectors = vectors_of(store, searchable.library, list(cells.values()))
    apart = attribute_distances(searchable.model, vector, vectors, query.texture)
    return [
        Match(
            **{name: getattr(cell, name) for name in CellFacts.model_fields},
            id=cell.id,
            image=cell.image,
            box=cell.box,
            pixel_size_um=cell.pixel_size_um
            or cell.estimated_pixel_size_um
            or searchable.library.pixel_size_um,
            videos=cell.videos,
            distance=distances[row],
            attribute_distances={name: values[row] for name, values in apart.items()},
        )
        for row, cell in enumerate(cells.values())
    ]


def _by_attributes(
    store: Store, searchable: Searchable, query: Search, vector: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    # Whole vectors are too large to keep, so this reads them all.
    ids, distances = [], []
    for cells in in_batches(read_chunks(store, searchable.library, searchable.library.chunks)):
        if query.exclude_case:
            cells = cells[cells.cases != case_key(query.exclude_case)]
        if cells:
            attributes = set(query.attributes or ())
            ids.append(cells.ids)
            distances.append(
                paper_distances(searchable.model, vector, cells.vectors, attributes, query.texture)
            )
    if not ids:
        return np.array([]), np.array([])
    return smallest(np.concatenate(distances), query.k + query.further, np.concatenate(ids))
