"""The kinds of landmark that a slide can be mapped with."""

from importlib import import_module
from types import ModuleType

from parfocal.contracts.slides import Detector

# Imported when first needed, so that a search by blobs does not wait for scipy.
INDEXERS: dict[Detector, str] = {
    "blobs": "parfocal.slides.indexing",
    "glands": "parfocal.slides.glands.indexing",
}


def indexer_for(detector: Detector) -> ModuleType:
    """Import the module with this detector's VERSION, plan_blocks, index_block and build_map."""
    return import_module(INDEXERS[detector])
