from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

from parfocal.errors import BadInput
from parfocal.images.slide import Slide, open_slide
from parfocal.images.slide_cache import ByteCache
from parfocal.images.slide_openslide import open_with_openslide
from parfocal.slides.pose import similarity

WIDTH, HEIGHT = 1403, 1101
TILED = {"tile": (256, 256), "metadata": None}


def scene(matrix, size):
    """A smooth picture that is known at every point."""
    u, v = np.meshgrid(np.arange(size[0]) + 0.5, np.arange(size[1]) + 0.5)
    x, y = np.einsum("ij,jkl->ikl", matrix, [u, v, np.ones_like(u)])
    waves = np.dstack([np.sin(x / 30), np.sin(y / 30), np.sin((x - y) / 45)])
    return np.rint(128 + 100 * waves).astype(np.uint8)


PICTURE = scene(similarity(1, 0), (WIDTH, HEIGHT))


def write_pyramid(path, subifds=None, **options):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(PICTURE, subifds=subifds, **TILED, **options)
        quarter = scene(similarity(4, 0), (351, 276))  # rounded up, so the sizes' ratio is not 4
        tiff.write(quarter, subfiletype=1, **TILED, **options)


WRITERS = {
    "pyramid.tiff": write_pyramid,
    "jpeg.tiff": lambda path: write_pyramid(path, compression="jpeg"),
    "subifds.tiff": lambda path: write_pyramid(path, subifds=1),
    "tiled.tiff": lambda path: tifffile.imwrite(path, PICTURE, compression="zlib", **TILED),
    "strips.tiff": lambda path: tifffile.imwrite(path, PICTURE, rowsperstrip=7),
    "lzw.tiff": lambda path: tifffile.imwrite(path, PICTURE, rowsperstrip=7, compression="lzw"),
    "planar.tiff": lambda path: tifffile.imwrite(
        path, PICTURE.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
    ),
    "picture.png": lambda path: Image.fromarray(PICTURE).save(path, compress_level=1),
}
VIEWS = [
    similarity(1, 100 + 50j),
    similarity(0.3 * np.exp(2j), 700 + 500j),
    similarity(2.7 * np.exp(0.3j), 900 + 300j, mirrored=True),
    similarity(4, 1000 + 800j),
    similarity(9, 300 + 200j),
]


def assert_shows_the_scene(slide):
    assert (slide.width, slide.height) == (WIDTH, HEIGHT)
    for matrix in VIEWS:
        expected = scene(matrix, (90, 70))
        assert cv2.absdiff(slide.view(matrix, (90, 70)), expected).mean() < 1.3
        luma = cv2.cvtColor(expected, cv2.COLOR_RGB2GRAY)
        assert cv2.absdiff(slide.view(matrix, (90, 70), grey=True), luma).mean() < 0.9


@pytest.mark.parametrize("name", WRITERS)
def test_a_view_shows_what_lies_under_its_matrix(tmp_path, name):
    WRITERS[name](tmp_path / name)
    with open_slide(tmp_path / name) as slide:
        assert_shows_the_scene(slide)


def test_so_does_a_view_through_openslide(tmp_path):
    write_pyramid(tmp_path / "slide.tiff")
    assert_shows_the_scene(Slide(open_with_openslide(tmp_path / "slide.tiff")))


def test_an_aperio_file_reads_as_in_openslide(data):
    path = data / "slides" / "cmu_small_region.svs"
    expected = openslide.OpenSlide(path).read_region((900, 1500), 0, (600, 500)).convert("RGB")
    with open_slide(path) as slide:
        assert np.array_equal(slide.view(similarity(1, 900 + 1500j), (600, 500)), expected)
        assert slide.pixel_size_um == pytest.approx(0.499)


def test_detail_too_fine_for_a_view_is_averaged():
    stripes = np.zeros((600, 600, 3), np.uint8)
    stripes[:, ::2] = 200
    for step in (1.7, 2, 3.3):
        assert Slide.of_picture(stripes).view(similarity(step, 9 + 9j), (99, 99)).std() < 20


def test_outside_and_transparent_are_glass(tmp_path):
    half = np.zeros((512, 512, 4), np.uint8)
    half[:, :256, 3] = 255
    tifffile.imwrite(tmp_path / "half.tiff", half, **TILED)
    with open_slide(tmp_path / "half.tiff") as slide:
        view = slide.view(similarity(1, -100), (700, 10))
        assert (view[:, 100:356] == 0).all()
        assert (view[:, :100] == 255).all() and (view[:, 356:] == 255).all()
        assert (slide.view(similarity(1, 1e7), (8, 8)) == 255).all()


@pytest.mark.parametrize(
    ("per_unit", "unit", "expected"),
    [(20_000, "CENTIMETER", 0.5), (72, "INCH", None), (10, "CENTIMETER", None), (1, "NONE", None)],
)
def test_an_absurd_pixel_size_is_unknown(tmp_path, per_unit, unit, expected):
    path = tmp_path / "slide.tiff"
    tifffile.imwrite(path, PICTURE[:64, :64], resolution=(per_unit,) * 2, resolutionunit=unit)
    assert open_slide(path).pixel_size_um == expected


@pytest.mark.parametrize("name", ["jpeg.tiff", "strips.tiff", "picture.png"])
@pytest.mark.parametrize("share", [0.0001, 0.5, 0.9, 0.99])
def test_a_truncated_file_is_refused_at_once(tmp_path, name, share):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(BadInput, match=r"truncated|damaged") as refusal:
        open_slide(path)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "No such file"), (b"", "empty"), (b"a letter", "not an image")]
)
def test_what_is_no_slide_is_refused(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "slide.svs").write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        open_slide(tmp_path / "slide.svs")


def test_a_damaged_tile_is_reported_and_the_others_stay_readable(tmp_path):
    path = tmp_path / "slide.tiff"
    write_pyramid(path, compression="jpeg")
    with tifffile.TiffFile(path) as tiff, path.open("r+b") as file:
        file.seek(tiff.pages.first.dataoffsets[0])
        file.write(bytes(500))
    for slide in (open_slide(path), Slide(open_with_openslide(path))):
        with pytest.raises(BadInput, match="damaged"):
            slide.view(similarity(1, 0), (50, 50))
        assert slide.view(similarity(1, 700 + 700j), (50, 50)).any()


def test_threads_see_the_same_pixels(tmp_path):
    write_pyramid(tmp_path / "slide.tiff")
    corners = [complex(x, y) for x in range(0, 1200, 200) for y in range(0, 900, 200)]
    with open_slide(tmp_path / "slide.tiff") as slide, ThreadPoolExecutor(6) as pool:
        views = pool.map(lambda corner: slide.view(similarity(1, corner), (200, 200)), corners)
        for corner, view in zip(corners, views, strict=True):
            assert np.array_equal(view, PICTURE[int(corner.imag) :, int(corner.real) :][:200, :200])


def test_an_uncompressed_tiff_may_be_larger_than_any_picture(tmp_path):
    pixels = tifffile.memmap(tmp_path / "a.tiff", shape=(20_000, 20_000, 3), dtype=np.uint8)
    pixels[-50:, -50:] = PICTURE[:50, :50]
    with open_slide(tmp_path / "a.tiff") as slide:
        corner = slide.view(similarity(1, 19_950 + 19_950j), (50, 50))
    assert np.array_equal(corner, PICTURE[:50, :50])


def test_the_cache_forgets_what_was_used_longest_ago():
    cache, made = ByteCache(250), []
    for key in "abacab":
        cache.get(key, lambda key=key: made.append(key) or np.zeros(100, np.uint8))
        assert cache.nbytes <= 250
    assert made == list("abcb")
