"""The kinds of landmark that a slide can be mapped with."""

from types import ModuleType

from parfocal.contracts.slides import Detector
from parfocal.slides import indexing


def indexer_for(detector: Detector) -> ModuleType:
    """The module with this detector's VERSION, plan_blocks, index_block and build_map."""
    return indexing
