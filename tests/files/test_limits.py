"""Input past a limit is refused, in a process that has too little memory to try it."""

import io
import json
import os
import re
import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

SPARE_BYTES = 400 << 20
CAPPED = f"""
import json, pathlib, resource, sys
import parfocal
from parfocal.client.cell_files import list_cells as cells
from parfocal.images.picture import read_picture as picture
from parfocal.images.slide import open_slide
from parfocal.marks.geojson import read_geojson as geojson
from parfocal.marks.spreadsheet import read_csv as marks
from parfocal_gateway.description import read_description as microscope

def slide(path):
    open_slide(path).view([[1, 0, 0], [0, 1, 0]], (8, 8))

used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + {SPARE_BYTES},) * 2)
answers = {{}}
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        answers[path.name] = next(iter(globals()[path.name.split()[0]](path))).reason
    except Exception as error:
        answers[path.name] = str(error) if isinstance(error, parfocal.BadInput) else "crashed"
print(json.dumps(answers))
"""
BLANK = np.zeros((16, 16, 3), np.uint8)


def png(side):
    header = b"IHDR" + struct.pack(">II5B", side, side, 8, 2, 0, 0, 0)
    small = imagecodecs.png_encode(BLANK)
    return small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]


def enlarged(jpeg):
    return jpeg.replace(b"\0\x10\0\x10\x03", b"\xf0\0\xf0\0\x03")


def bmp():
    Image.fromarray(BLANK).save(file := io.BytesIO(), "BMP")
    return file.getvalue()[:18] + struct.pack("<ii", 90_000, 90_000) + file.getvalue()[26:]


def tiff(side=16, tile=16, codec="zlib", content=None, software=None):
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        iter([content]) if content else BLANK,
        **{"shape": BLANK.shape, "dtype": np.uint8, "tile": (16, 16), "metadata": None},
        compression=codec,
        software=software,
        description="OverlapsXY=0 0" if software else None,
    )
    file.seek(0)
    with tifffile.TiffFile(file) as opened:
        sides = {"ImageWidth": side, "ImageLength": side, "TileWidth": tile, "TileLength": tile}
        for name, value in sides.items():
            opened.pages.first.tags[name].overwrite(value)
    return file.getvalue()


def sparse(size):
    return lambda path: (path.touch(), os.truncate(path, size))


def line(corners):
    return '{"type": "LineString", "coordinates": [' + "[1,2]," * corners + "[3,4]]}"


# The first word names the reader.
CASES = {
    "picture png": (lambda _: png(60_000), "250 megapixels"),
    "picture within the limit": (lambda _: png(15_000), "too large for the free memory"),
    "picture jpeg": (lambda _: enlarged(imagecodecs.jpeg8_encode(BLANK)), "250 megapixels"),
    "picture bmp": (lambda _: bmp(), "250 megapixels"),
    "picture tiff": (lambda _: tiff(60_000, 60_000), "250 megapixels"),
    "picture tile": (lambda _: tiff(16, 15_008), "tiles are far larger"),
    "picture of no size": (lambda _: tiff(0), "no width"),
    "picture of nothing": (sparse(8 << 30), "not an image"),
    "slide wide": (lambda _: tiff(2**31), "1,000,000 pixels a side"),
    "slide hollow": (lambda _: tiff(900_000), "too few tiles"),
    "slide of one tile": (lambda _: tiff(60_000, 60_000), "250 megapixels"),
    "slide tile": (lambda _: tiff(16, 60_000), "tiles are far larger"),
    "slide for openslide": (lambda _: tiff(20_000, 20_000, software="MedScan"), "pixels a tile"),
    "slide jpeg tile": (lambda _: enlarged(tiff(codec="jpeg")), "larger than its directory"),
    "slide png tile": (lambda _: tiff(codec="png", content=png(9000)), "larger than its directory"),
    "slide zlib tile": (lambda _: tiff(content=zlib.compress(bytes(1 << 24))), "damaged"),
    "marks large": (sparse(8 << 30), "64 MiB"),
    "marks rows": (lambda _: "x,y\n" + "1,2\n" * 4_000_000, "100,000 rows"),
    "marks line": (lambda _: "x,y\n" + "1," * 15_000_000, "line 2.*characters in a row"),
    "marks no header": (lambda _: "1," * 15_000_000, "no header"),
    "marks nesting": (lambda _: "wkt\n" + "GEOMETRYCOLLECTION(" * 100_000, "8 collections"),
    "cells columns": (lambda _: "file,label," + ",".join(map(str, range(10**6))), "1,000 columns"),
    "geojson large": (sparse(8 << 30), "64 MiB"),
    "geojson nesting": (lambda _: "[" * 100_000, "nested too deeply"),
    "geojson lists": (lambda _: "[" + "[]," * 10_000_000 + "[]]", "lists and objects"),
    "geojson features": (lambda _: "[" + "{}," * 100_000 + "{}]", "100,000 marks"),
    "geojson corners": (lambda _: line(100_000), "at most 100000"),
    "microscope large": (sparse(8 << 30), "64 KiB"),
    "microscope key": (lambda _: "a." * 30_000 + "a = 1", "line 1.*1,000 characters"),
    "microscope nesting": (lambda _: "a = " + "[\n" * 20_000, "nested too deeply"),
}


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, (make, _) in CASES.items():
        if isinstance(content := make(folder / name), str | bytes):
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    capped = subprocess.run([sys.executable, "-c", CAPPED, folder], capture_output=True, text=True)
    for path in folder.iterdir():
        path.unlink()
    assert capped.returncode == 0, capped.stderr
    return json.loads(capped.stdout)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize("name", CASES)
def test_it_is_refused_with_its_cause(answers, name):
    assert re.search(CASES[name][1], answers[name])
