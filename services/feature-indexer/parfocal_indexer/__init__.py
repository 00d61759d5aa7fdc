"""feature-indexer: the one writer of what can be rebuilt: vectors, models, maps, mosaics."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from parfocal.contracts import libraries as cells
from parfocal.contracts import slides
from parfocal.contracts import stitching as scans
from parfocal.contracts.cases import EraseCase
from parfocal.contracts.jobs import Sweep
from parfocal.contracts.learning import LearnFromSlide, SetLearning, StoreLearned
from parfocal.runtime.service import Context, Service
from parfocal.store.libraries import LIBRARIES, cells_of
from parfocal.store.port import Store
from parfocal.store.tables import Table


def start(context: Context) -> Service:
    """Give the indexer's handlers: library queries, job steps and housekeeping."""
    store = context.store

    def step(handler: str) -> Callable[..., Any]:
        """Import a handler at first use, so that listing a catalogue loads no compiler."""
        module, function = f"{__name__}.{handler}".rsplit(".", 1)
        return lambda *message: getattr(import_module(module), function)(context, *message)

    return Service(
        requests={
            cells.GetLibrary: lambda query: LIBRARIES.named(store, query.library),
            cells.ListLibraries: lambda _: sorted(LIBRARIES.scan(store), key=_by_name),
            cells.ListCellIds: lambda query: store.keys(_cells(store, query.library).name),
            cells.GetCells: lambda query: [
                *_cells(store, query.library).many(store, query.cells).values()
            ],
        },
        steps={
            cells.AddCells: step("importing.plan"),
            cells.StoreCells: step("importing.store_cells"),
            cells.RebuildLibrary: step("rebuilding.plan"),
            cells.StoreRebuilt: step("rebuilding.store_rebuilt"),
            cells.RelabelCells: step("editing.relabel"),
            cells.RemoveCells: step("editing.remove_cells"),
            cells.RemoveLibrary: step("editing.remove_library"),
            SetLearning: step("learning.set_learning"),
            LearnFromSlide: step("learning.plan"),
            StoreLearned: step("learning.store_learned"),
            cells.EvaluateLibrary: step("evaluating.plan"),
            cells.JudgeFold: step("evaluating.judge"),
            cells.SummariseFolds: step("evaluating.conclude"),
            slides.AddSlide: step("mapping.add"),
            slides.ReindexSlide: step("mapping.reindex"),
            slides.RebuildMap: step("mapping.rebuild"),
            slides.IndexBlock: step("mapping.index"),
            slides.StoreMap: step("mapping.store_map"),
            slides.RenameSlide: step("catalogue.rename"),
            slides.RemoveSlide: step("catalogue.remove"),
            scans.StitchTiles: step("stitching.plan_matching"),
            scans.MatchTiles: step("stitching.match"),
            scans.PlaceTiles: step("stitching.place"),
            scans.DrawScan: step("stitching.plan_drawing"),
            scans.DrawBlock: step("stitching.draw"),
            scans.WriteScan: step("stitching.write_scan"),
            Sweep: step("sweeping.sweep"),
            EraseCase: step("erasing.erase"),
        },
        housekeeping=step("housekeeping.keep_house"),
    )


def _by_name(record: cells.Library) -> str:
    return record.name.casefold()


def _cells(store: Store, library: str) -> Table[cells.LibraryCell]:
    return cells_of(LIBRARIES.named(store, library))
