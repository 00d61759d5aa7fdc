"""Stitching tiles into a slide: aligned in batches, drawn in blocks, and handed on to be mapped."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from parfocal.contracts.slides import AddSlide, CheckNewSlide
from parfocal.contracts.stitching import (
    Aligned,
    Canvas,
    DrawBlock,
    DrawScan,
    LitTile,
    MatchTiles,
    NewTile,
    PlacedTile,
    PlaceTiles,
    Size,
    StitchTiles,
    WriteScan,
    check_layout,
    check_size,
)
from parfocal.errors import BadInput
from parfocal.images import pyramid
from parfocal.images.picture import read_picture
from parfocal.jobs.outcomes import Finish, Part, Split
from parfocal.runtime.service import Context
from parfocal.slides.stitching.blending import Layer, blend, canvas_size, tiles_by_block
from parfocal.slides.stitching.layout import batches
from parfocal.slides.stitching.lighting import estimate_lighting, thumbnail
from parfocal.slides.stitching.placement import place_tiles
from parfocal.slides.stitching.registration import register_pairs
from parfocal.slides.stitching.shading import flat_field
from parfocal.slides.stitching.texture import Texture, fixed_pattern, pattern_sample
from parfocal.store import jobs
from parfocal.store.arrays import StoredArrays, array_table, pack, save_arrays, unpack
from parfocal.store.transaction import Transaction

BLOCK_SIDE = 6 * pyramid.TILE_SIDE  # larger blocks read fewer tiles twice, and take more memory


def plan_matching(context: Context, command: StitchTiles) -> Split:
    """Check the tiles' layout, estimate their fixed pattern, and share out pairs to match."""
    context.ask(CheckNewSlide(adding=command.adding()))
    tiles, stage = command.tiles, _positions(command.tiles)
    height, width = _read(context, tiles[0]).shape[:2]
    size = (width, height)
    check_layout(stage.tolist(), size)
    sample = (_read(context, tiles[index], size) for index in pattern_sample(len(tiles)))
    save_arrays(context.store, command.id, {"pattern": fixed_pattern(sample)})
    steps = [
        MatchTiles(
            number=number,
            size=size,
            tiles={index: tiles[index] for index in np.union1d(own, pairs).tolist()},
            own=own.tolist(),
            pairs=pairs.tolist(),
        )
        for number, (own, pairs) in enumerate(batches(stage, size))
    ]
    return Split(steps, PlaceTiles(size=size, stitching=command))


def match(context: Context, step: MatchTiles) -> Part:
    """Register one batch of overlapping pairs, and make thumbnails of its own tiles."""
    pattern = StoredArrays(context.store, step.job_id)["pattern"]
    textures, thumbnails = {}, {}
    for index, tile in step.tiles.items():
        pixels = _read(context, tile, step.size)
        textures[index] = Texture.of(pixels, pattern)
        if index in step.own:
            thumbnails[index] = thumbnail(pixels)
    stage = {index: np.array([tile.x, tile.y]) for index, tile in step.tiles.items()}
    pairs, matches = register_pairs(textures, stage, step.pairs)
    seen = {"tiles": np.array([*thumbnails]), "thumbnails": np.stack([*thumbnails.values()])}
    return Part(step.number, {"pairs": pairs, "matches": matches, **seen})


def place(context: Context, step: PlaceTiles) -> Finish:
    """Work out every tile's position and lighting, and start the job that draws them."""
    tiles, parts = step.stitching.tiles, list(jobs.parts(context.store, step.job_id))
    found = {key: np.concatenate([part.pop(key) for part in parts]) for key in list(parts[0])}
    placement = place_tiles(_positions(tiles), step.size, found["pairs"], found["matches"])
    thumbnails = found.pop("thumbnails")[np.argsort(found["tiles"])]
    lighting = estimate_lighting(thumbnails, placement, step.size)
    canvas = Canvas(
        size=canvas_size(placement.positions, step.size),
        tile_size=step.size,
        shading=lighting.shading.tolist(),
        glass=lighting.glass,
    )
    places = zip(tiles, placement.positions, lighting.gains, placement.matched, strict=True)
    lit = [
        LitTile(name=tile.name, file=tile.file, x=x, y=y, gain=gain.tolist(), matched=bool(matched))
        for tile, (x, y), gain, matched in places
    ]
    placed = [
        PlacedTile(file=tile.name, x=tile.x, y=tile.y, matched=tile.matched, group=group)
        for tile, group in zip(lit, placement.groups.tolist(), strict=True)
    ]
    drawing = DrawScan(canvas=canvas, tiles=lit, **step.stitching.destination())

    def write(transaction: Transaction) -> Aligned:
        transaction.drop(array_table(step.job_id))
        jobs.submit(transaction, drawing)
        return Aligned(tiles=placed, drawing=drawing)

    return Finish(write)


def plan_drawing(_: Context, command: DrawScan) -> Split:
    """Split the canvas into blocks, each a step with the tiles that touch it."""
    canvas, tiles = command.canvas, command.tiles
    blocks = tiles_by_block(_positions(tiles), canvas.tile_size, BLOCK_SIDE)
    steps = [
        DrawBlock(number=number, corner=corner, canvas=canvas, tiles=[tiles[i] for i in touching])
        for number, (corner, touching) in enumerate(blocks.items())
    ]
    return Split(steps, WriteScan(canvas=canvas, adding=command.adding()))


def draw(context: Context, step: DrawBlock) -> Part:
    """Blend one block into JPEG tiles. They wait in the volume, as the store may be memory."""
    canvas, (left, top) = step.canvas, step.corner

    def layer(tile: LitTile) -> Layer:
        pixels = _read(context, tile, canvas.tile_size)
        return Layer(pixels, np.array([tile.x, tile.y]), tile.gain, tile.matched)

    picture = blend(
        map(layer, step.tiles),
        flat_field(np.array(canvas.shading), canvas.tile_size),
        canvas.glass,
        (left, top, min(left + BLOCK_SIDE, canvas.size[0]), min(top + BLOCK_SIDE, canvas.size[1])),
    )
    encoded = {
        _key(left + column * pyramid.TILE_SIDE, top + row * pyramid.TILE_SIDE): _array(tile)
        for row, tiles in enumerate(pyramid.encode_tiles(picture))
        for column, tile in enumerate(tiles)
    }
    context.volume.check_room(len(packed := pack(encoded)))
    file = context.volume.put_bytes(packed)
    return Part(step.number, {"corner": np.array(step.corner), "file": np.array([file])})


def write_scan(context: Context, step: WriteScan) -> Finish:
    """Write the drawn blocks as a pyramidal TIFF, and start the job that adds it as a slide."""
    write_tiff = partial(
        pyramid.write_pyramid,
        rows=_rows(context, step),
        size=step.canvas.size,
        pixel_size_um=step.adding.pixel_size_um,
    )
    adding = step.adding.model_copy(update={"file": context.volume.put_written(write_tiff)})

    def write(transaction: Transaction) -> AddSlide:
        jobs.submit(transaction, adding)
        return adding

    return Finish(write)


def _rows(context: Context, step: WriteScan) -> Iterator[pyramid.Row]:
    """Yield the drawn tiles, with glass between them, holding one row of blocks at a time."""
    width, height = step.canvas.size
    blocks = list(jobs.parts(context.store, step.job_id))
    [[glass]] = pyramid.encode_tiles(np.array([[step.canvas.glass]], np.uint8))
    for block_top in range(0, height, BLOCK_SIDE):
        drawn = {}
        for block in blocks:
            if block["corner"][1] == block_top:
                drawn.update(unpack(context.volume.path(block["file"].item()).read_bytes()))
        for top in range(block_top, min(block_top + BLOCK_SIDE, height), pyramid.TILE_SIDE):
            lefts = range(0, width, pyramid.TILE_SIDE)
            yield [bytes(drawn.get(_key(left, top), glass)) for left in lefts]


def _key(left: int, top: int) -> str:
    return f"{left},{top}"


def _array(content: bytes) -> np.ndarray:
    return np.frombuffer(content, np.uint8)


def _positions(tiles: Sequence[NewTile]) -> np.ndarray:
    return np.array([(tile.x, tile.y) for tile in tiles])


def _read(context: Context, tile: NewTile, size: Size | None = None) -> np.ndarray:
    path = context.volume.path(tile.file)
    try:
        pixels = read_picture(path)
    except BadInput as error:
        raise BadInput(str(error).replace(str(path), tile.name)) from None
    if size:
        check_size(tile.name, (pixels.shape[1], pixels.shape[0]), size)
    return pixels
