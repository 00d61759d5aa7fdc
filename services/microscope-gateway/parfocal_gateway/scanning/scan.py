"""The scan itself."""

import time
from pathlib import Path

import numpy as np

from parfocal.contracts.microscope import OUTAGE_S, Scanned, ScannedTile, ScanSlide
from parfocal.errors import BadInput, NotFound, Unavailable
from parfocal.images.picture import read_picture
from parfocal.images.volume import Files, Volume
from parfocal.slides.sharpness import crispness, find_piece, has_detail, middle, octave_energies
from parfocal_gateway.autofocus import try_autofocus
from parfocal_gateway.description import Objective
from parfocal_gateway.microscope import Microscope
from parfocal_gateway.scanning.grid import MAX_FRAMES, cover, focus_at, spread
from parfocal_gateway.scanning.panorama import take_panorama
from parfocal_gateway.scanning.spool import Plan, Spool
from parfocal_gateway.tasks import Run

OVERLAP = 0.15
FOCUS_POINTS = 9
BLURRED_BELOW = 0.5  # of the usual crispness
UNMOVED_WITHIN = 0.03  # of a frame


def scan(scope: Microscope, command: ScanSlide, spool: Spool, volume: Files, run: Run) -> Scanned:
    """Take and store the tiles of a slide's tissue, resuming an interrupted scan if it can."""
    lens = scope.description.lens(command.objective) if command.objective else scope.lens()
    optics, plan = scope.optics(lens), spool.plan()
    asked = (lens.name, command.region_um, optics)
    if not (
        plan
        and (plan.objective, plan.region_um, plan.optics) == asked
        and _slide_is_unmoved(scope, lens, plan, spool, run)
    ):
        plan = _plan(scope, lens, command, spool, run)
    numbers = range(len(plan.places_um))
    missing = [number for number in numbers if not spool.tile(number).exists()]
    retaken = _take_tiles(scope, plan, missing, spool, run)
    corners = np.array(plan.places_um) @ np.linalg.inv(optics.matrix).T
    tiles = []
    for number, (x, y) in enumerate(corners.tolist()):
        run.progress("store the tiles", number, len(corners))
        tiles.append(ScannedTile(file=_stored(spool.tile(number), volume, run), x=x, y=y))
    return Scanned(
        tiles=tiles,
        pixel_size_um=optics.pixel_size_um,
        panorama=_stored(spool.panorama, volume, run),
        retaken=retaken,
        resumed=len(numbers) - len(missing),
    )


def _stored(path: Path, volume: Files, run: Run) -> str:
    """Store a file, waiting out a workstation outage. After a long one, the spool has it."""
    deadline = time.monotonic() + OUTAGE_S
    while True:
        try:
            return volume.put_file(path)
        except Unavailable:
            if isinstance(volume, Volume) or time.monotonic() > deadline:
                raise
            run.halt.wait(1)
            run.check()


def _plan(scope: Microscope, lens: Objective, command: ScanSlide, spool: Spool, run: Run) -> Plan:
    low, high = _region(scope, command)
    scope.change_objective(_panorama_lens(scope, lens), run)
    panorama = take_panorama(scope, low, high, run)
    optics, size = scope.optics(lens), np.array(scope.grab(run).shape[1::-1])
    places = cover(low, high, optics.matrix, size, OVERLAP)
    places = places[(places == np.clip(places, *scope.travel_um())).all(axis=1)]
    shares = panorama.tissue_shares(places - optics.offset_um[:2], optics.matrix @ size / 2)
    places, shares = places[shares > 0], shares[shares > 0]
    if not len(places):
        raise NotFound("the panorama shows no tissue; check the slide, the lamp and the region")
    if len(places) > MAX_FRAMES:
        raise BadInput(f"the tissue is past the limit of {MAX_FRAMES:,} frames; choose a region")

    scope.change_objective(lens, run)
    rich = places[shares >= np.median(shares)]
    points: list[tuple[float, ...]] = []
    crisp = []
    for done, row in enumerate(
        rows := spread(rich, FOCUS_POINTS) if scope.description.focus else []
    ):
        run.progress("map the focus", done, len(rows))
        _go(scope, rich[row], points, run)
        if (focus_um := try_autofocus(scope, run)) is not None:
            points.append((*rich[row].tolist(), focus_um))
            crisp.append(crispness(octave_energies(scope.grab(run))))
    if scope.description.focus and not points:
        raise NotFound(f"objective {lens.name} found nothing to focus on; focus it roughly first")
    plan = Plan(
        objective=lens.name,
        region_um=command.region_um,
        optics=optics,
        places_um=places.tolist(),
        tissue_shares=shares.tolist(),
        focus_points_um=points,
        crispness=np.median(crisp) if crisp else 0,
    )
    spool.begin(plan, panorama.image)
    return plan


def _region(scope: Microscope, command: ScanSlide) -> tuple[np.ndarray, np.ndarray]:
    least, greatest = scope.travel_um()
    if command.region_um is None:
        return least, greatest
    low, high = np.reshape(command.region_um, (2, 2))
    if not ((least <= low) & (low < high) & (high <= greatest)).all():
        travel = ", ".join(f"{end:g}" for end in (*least, *greatest))
        raise BadInput(f"the region must be a box (x0, y0, x1, y1) within the travel, ({travel})")
    return low, high


def _panorama_lens(scope: Microscope, lens: Objective) -> Objective:
    calibrated = (
        one for one in scope.description.objectives if one.name in scope.calibration.optics
    )
    return min(calibrated, key=lambda one: (one.magnification, one != lens))


def _go(scope: Microscope, place_um: np.ndarray, focus_points: list, run: Run) -> None:
    scope.move_to(place_um, run)
    if focus_points:
        scope.focus_near(focus_at(place_um, np.array(focus_points)), run)


def _take_tiles(scope: Microscope, plan: Plan, numbers: list[int], spool: Spool, run: Run) -> int:
    """Photograph these tiles, and count those that were blurred and taken again."""
    points, retaken = list(plan.focus_points_um), 0
    for done, number in enumerate(numbers, len(plan.places_um) - len(numbers)):
        run.progress("scan", done, len(plan.places_um))
        place = plan.places_um[number]
        _go(scope, np.array(place), points, run)
        frame = scope.grab(run)
        energies = octave_energies(frame)
        blurred = has_detail(energies) and crispness(energies) < BLURRED_BELOW * plan.crispness
        if blurred and (focus_um := try_autofocus(scope, run)) is not None:
            points.append((*place, focus_um))
            frame = scope.grab(run)
            retaken += 1
        spool.write(spool.tile(number), frame)
    return retaken


def _slide_is_unmoved(
    scope: Microscope, lens: Objective, plan: Plan, spool: Spool, run: Run
) -> bool:
    """Look again at the richest tile so far. If it differs, the scan starts afresh."""
    taken = [number for number in range(len(plan.places_um)) if spool.tile(number).exists()]
    if not taken:
        return False
    number = max(taken, key=plan.tissue_shares.__getitem__)
    scope.change_objective(lens, run)
    _go(scope, np.array(plan.places_um[number]), plan.focus_points_um, run)
    frame, tile = scope.grab(run), read_picture(spool.tile(number))
    if frame.shape != tile.shape:
        return False
    offset_px, correlation = find_piece(middle(tile, 0.8), frame)
    return correlation > 0.7 and bool(np.hypot(*offset_px) < UNMOVED_WITHIN * len(frame))
