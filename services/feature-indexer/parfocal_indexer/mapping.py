"""Mapping a slide block by block. It becomes searchable in the last transaction, or never."""

from collections.abc import Iterator
from contextlib import contextmanager

from parfocal.contracts.slides import (
    AddSlide,
    Detector,
    IndexBlock,
    MapReference,
    ReindexSlide,
    Slide,
    StoreMap,
)
from parfocal.errors import BadInput
from parfocal.images import slide as reader
from parfocal.runtime.service import Context, Finish, Part, Split
from parfocal.slides.detectors import indexer_for
from parfocal.store import jobs
from parfocal.store.arrays import save_arrays
from parfocal.store.maps import WARM, Warm, drop_map
from parfocal.store.slides import SLIDES, slide_id, slide_with_id
from parfocal.store.transaction import Transaction
from parfocal_indexer.catalogue import shelve
from parfocal_indexer.retiring import retire_maps


def add(context: Context, command: AddSlide) -> Split | Finish:
    slide = _record(context, command)
    stored = SLIDES.get(context.store, slide.id)
    if stored and stored.maps["blobs"].version == indexer_for("blobs").VERSION:
        return Finish(lambda t: shelve(t, slide_with_id(t, slide.id), command))
    shelve(Transaction(context.store), stored or slide, command)  # a rehearsal, to refuse early
    return _split(context, command.file, "blobs", command)


def reindex(context: Context, command: ReindexSlide) -> Split:
    return _split(context, SLIDES.named(context.store, command.slide).file, command.detector, None)


def index(context: Context, step: IndexBlock) -> Part:
    with _opened(context, step.file) as slide:
        return Part(step.number, indexer_for(step.detector).index_block(slide, step.block))


def store_map(context: Context, step: StoreMap) -> Finish:
    indexer = indexer_for(step.detector)
    arrays = indexer.build_map(jobs.parts(context.store, step.job_id))
    made = MapReference(
        id=jobs.arrays_name(jobs.get_job(context.store, step.job_id)),
        version=indexer.VERSION,
        nbytes=sum(array.nbytes for array in arrays.values()),
    )
    retire_maps(context, made.nbytes)
    save_arrays(context.store, made.id, arrays)
    new = _record(context, step.adding) if step.adding else None

    def write(transaction: Transaction) -> Slide:
        key = slide_id(step.file)
        slide = (SLIDES.get(transaction, key) or new) or slide_with_id(transaction, key)
        # The gland map is made on request, so remaking the main one discards it too.
        kept = {} if step.detector == "blobs" else {"blobs": slide.maps["blobs"]}
        for detector, old in slide.maps.items():
            if detector not in kept:
                drop_map(transaction, old.id)
        warm = Warm(map_id=made.id, slide_id=key, detector=step.detector, nbytes=made.nbytes)
        WARM.put(transaction, made.id, warm)
        slide = slide.model_copy(update={"maps": kept | {step.detector: made}})
        if step.adding:
            return shelve(transaction, slide, step.adding)
        SLIDES.put(transaction, key, slide)
        return slide

    return Finish(write)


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
