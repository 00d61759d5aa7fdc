"""Having the slide catalogue changed, and dropping the maps that it then no longer names."""

from parfocal.contracts.cases import Commit
from parfocal.contracts.message import Step
from parfocal.contracts.slides import (
    CatalogueChange,
    CommitName,
    CommitRemoval,
    RemoveSlide,
    RenameSlide,
    Slide,
)
from parfocal.jobs.outcomes import Finish
from parfocal.runtime.service import Context
from parfocal.store.maps import WARM, Warm, drop_map
from parfocal.store.transaction import Transaction


def commit(context: Context, step: Step, change: Commit, made: Warm | None = None) -> Finish:
    """End a job with a change to the catalogue. `made` is a map that it has stored."""
    changed: CatalogueChange = context.commit(step, change)

    def write(transaction: Transaction) -> Slide:
        if made:
            WARM.put(transaction, made.map_id, made)
        for map_id in changed.unused_maps:
            drop_map(transaction, map_id)
        return changed.slide

    return Finish(write)


def rename(context: Context, command: RenameSlide) -> Finish:
    """Give a slide another name."""
    return commit(context, command, CommitName(slide=command.slide, name=command.name))


def remove(context: Context, command: RemoveSlide) -> Finish:
    """Take a name from a slide, which goes with its last."""
    return commit(
        context, command, CommitRemoval(slide=command.slide, with_marks=command.with_marks)
    )
