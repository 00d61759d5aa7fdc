"""Mapping a slide block by block. It becomes searchable in one commit at the end, or never."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from parfocal.contracts.slides import (
    AddSlide,
    CheckNewSlide,
    CommitSlide,
    Detector,
    GetSlide,
    GetSlideById,
    IndexBlock,
    MapReference,
    RebuildMap,
    ReindexSlide,
    Slide,
    StoreMap,
    slide_id,
)
from parfocal.errors import BadInput, Unknown
from parfocal.images import slide as reader
from parfocal.jobs.outcomes import Finish, Part, Split
from parfocal.runtime.service import Context
from parfocal.slides.detectors import indexer_for
from parfocal.store import jobs
from parfocal.store.arrays import save_arrays
from parfocal.store.maps import Warm
from parfocal_indexer.catalogue import commit
from parfocal_indexer.retiring import retire_maps


def add(context: Context, command: AddSlide) -> Split | Finish:
    """Map a new slide, or only enter the name and facts of one that is mapped."""
    key = _record(context, command).id
    stored = _stored(context, key)
    if stored and stored.maps["blobs"].version == indexer_for("blobs").VERSION:
        return commit(context, command, CommitSlide(slide_id=key, adding=command))
    context.ask(CheckNewSlide(adding=command))
    return _split(context, command.file, "blobs", command)


def reindex(context: Context, command: ReindexSlide) -> Split:
    """Map a stored slide again."""
    return _split(context, context.ask(GetSlide(slide=command.slide)).file, command.detector, None)


def rebuild(context: Context, command: RebuildMap) -> Split | Finish:
    """Map a stored slide again, unless that map has been replaced meanwhile."""
    slide = _stored(context, command.slide_id)
    if slide and command.replaces in (old.id for old in slide.maps.values()):
        return _split(context, slide.file, command.detector, None)
    return Finish(lambda _: None)


def index(context: Context, step: IndexBlock) -> Part:
    """Extract the features of one block of a slide."""
    with _opened(context, step.file) as slide:
        return Part(step.number, indexer_for(step.detector).index_block(slide, step.block))


def store_map(context: Context, step: StoreMap) -> Finish:
    """Build a map from its blocks, store it, and enter it in the slide catalogue."""
    indexer = indexer_for(step.detector)
    arrays = indexer.build_map(jobs.parts(context.store, step.job_id))
    made = MapReference(
        id=jobs.arrays_name(jobs.get_job(context.store, step.job_id)),
        version=indexer.VERSION,
        nbytes=sum(array.nbytes for array in arrays.values()),
    )
    retire_maps(context, made.nbytes)
    save_arrays(context.store, made.id, arrays)
    key, new = slide_id(step.file), _record(context, step.adding) if step.adding else None
    change = CommitSlide(slide_id=key, new=new, adding=step.adding, maps={step.detector: made})
    warm = Warm(map_id=made.id, slide_id=key, detector=step.detector, nbytes=made.nbytes)
    return commit(context, step, change, warm)


def _stored(context: Context, key: str) -> Slide | None:
    with suppress(Unknown):
        return context.ask(GetSlideById(slide_id=key))
    return None


def _split(context: Context, file: str, detector: Detector, adding: AddSlide | None) -> Split:
    with _opened(context, file) as slide:
        blocks = indexer_for(detector).plan_blocks(slide)
    steps = [
        IndexBlock(number=number, file=file, detector=detector, block=block)
        for number, block in enumerate(blocks)
    ]
    return Split(steps, StoreMap(file=file, detector=detector, adding=adding))


def _record(context: Context, command: AddSlide) -> Slide:
    with _opened(context, command.file) as slide:
        return Slide(
            id=slide_id(command.file),
            name=command.slide,
            file=command.file,
            width=slide.width,
            height=slide.height,
            pixel_size_um=command.pixel_size_um or slide.pixel_size_um,
            bounds_origin=slide.bounds_origin,
            case=None,
            maps={},
            added_by=command.actor,
        )


@contextmanager
def _opened(context: Context, file: str) -> Iterator[reader.Slide]:
    path = context.volume.path(file)
    try:
        with reader.open_slide(path) as slide:
            yield slide
    except BadInput as error:
        raise BadInput(str(error).replace(str(path), AddSlide.THE_FILE)) from None
