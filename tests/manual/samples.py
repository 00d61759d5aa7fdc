"""The files that the manual's examples name, and the laboratory that its pages take for granted."""

import shutil

import cv2
import numpy as np

import parfocal
from parfocal.images.picture import write_picture
from parfocal.synthetic.smear import draw_cell, draw_smear
from tests.specimens import cut, write_slide


def blotches():
    """Pale and dark regions as large as glands."""
    grains = np.random.default_rng(0).integers(60, 250, (50, 50, 1), np.uint8).repeat(3, axis=2)
    return cv2.resize(grains, (2000, 2000), interpolation=cv2.INTER_CUBIC)


def write_files(folder, cell_folder):
    biopsy = draw_smear(2400, 1800, seed=5)
    write_slide(folder / "biopsy.svs", biopsy.image, 0.5)
    write_slide(folder / "rescan.tiff", np.rot90(biopsy.image).copy(), 0.5)
    write_slide(folder / "film.tiff", draw_smear(1600, 1200, seed=6).image, 0.2)
    middle = min(
        (cell.centre for cell in biopsy.cells), key=lambda at: np.hypot(at[0] - 1200, at[1] - 900)
    )
    for name, cell_at in (("field.jpg", (250, 230)), ("field.png", (410, 220))):
        write_picture(folder / name, cut(biopsy.image, np.add(middle, (320, 240)) - cell_at, 0)[0])
    write_picture(folder / "photo.jpg", cut(biopsy.image, middle, 40)[0])
    write_picture(folder / "cell.jpg", draw_cell("monocyte", 99).image)
    shutil.copytree(cell_folder, folder / "pbc")

    section = blotches()
    write_slide(folder / "level-2.tiff", section)
    write_picture(folder / "glands.png", cut(section, (1000, 1000), 30, zoom=0.5)[0])

    (folder / "tiles").mkdir()
    corners = [(x, y) for y in (0, 300) for x in (0, 400)]
    tiles = draw_smear(920, 690, seed=7).image
    for x, y in corners:
        write_picture(folder / "tiles" / f"{x}-{y}.png", tiles[y : y + 384, x : x + 512])
    texts = {
        "tiles.csv": "file,x,y\n" + "".join(f"{x}-{y}.png,{x},{y}\n" for x, y in corners),
        "cells.csv": "file,label\ncell.jpg,CLL\n",
        "findings.csv": "x,y,label\n700,500,mitosis\n",
    }
    for name, text in texts.items():
        (folder / name).write_text(text)


def furnish(folder):
    with parfocal.connect(
        home=folder / "home", simulated_slide=folder / "film.tiff", prompt=lambda _: True
    ) as lab:
        lab.add_cells(folder / "pbc", "blood", pixel_size_um=0.2)
        lab.add_case("H27-14", patient="4471")
        lab.add_slide(folder / "biopsy.svs", "biopsy")
        lab.add_slide(folder / "rescan.tiff", "rescan")
        lab.add_slide(folder / "film.tiff", "film-1")
        lab.add_slide(folder / "level-2.tiff", "level-2")
        lab.calibrate(["40x", "100x"])
        lab.release_controls()
