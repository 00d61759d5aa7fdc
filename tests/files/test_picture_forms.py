"""One picture, saved as cameras and programs save it, is one picture: as a field or as a slide."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from parfocal import BadInput
from parfocal.images.picture import is_named_as_picture, read_picture
from parfocal.images.slide import open_slide
from parfocal.synthetic.smear import draw_cell

RGB = draw_cell("neutrophil", 0).image[:170, :150].copy()
PLANES = RGB.transpose(2, 0, 1)
GREY = RGB[..., 1:2]
NONE, HALF, FULL = (np.full_like(GREY, level) for level in (0, 128, 255))
VEILED = RGB * (128 / 255) + 127
INDEXED = Image.fromarray(RGB).quantize()
COLOURMAP = (np.array(INDEXED.getpalette()).reshape(-1, 3).T * 257).astype(np.uint16)
TURNED = {"extratags": [(274, "H", 1, 6, True)]}
TILED = {"tile": (64, 64)}
PLANAR = {"planarconfig": "separate"}


def deep(bits, samples=RGB):
    return np.rint(samples / 255 * (2**bits - 1)).astype(np.uint16)


def pillow(pixels=RGB, mode=None, **options):
    return lambda path: Image.fromarray(pixels).convert(mode).save(path, **options)


def tiff(samples, photometric="rgb", **options):
    samples = np.asarray(samples)
    return lambda path: tifffile.imwrite(path, samples, photometric=photometric, **options)


def encoded(codec, samples, **options):
    encode = getattr(imagecodecs, f"{codec}_encode")
    return lambda path: path.write_bytes(encode(samples, **options))


def ppm(top):
    header = b"P6 150 170 %d\n" % top
    return lambda path: path.write_bytes(header + deep(12).astype(">u2").tobytes())


def thumbnail_first(path):
    with tifffile.TiffWriter(path) as file:
        file.write(RGB[::4, ::4], subfiletype=1, metadata=None)
        file.write(RGB, metadata=None)


LOSSLESS = {
    "a.bmp": pillow(),
    "ПРОБА 名 عينة.TIF": pillow(),
    "a.webp": pillow(lossless=True),
    "a.jp2": pillow(),
    "alpha.png": pillow(mode="RGBA"),
    "alpha.bmp": pillow(mode="RGBA"),
    "cmyk.tiff": pillow(mode="CMYK"),
    "damaged exif.png": pillow(exif=b"Exif\0\0garbage!"),
    "16.png": encoded("png", deep(16)),
    "12.png": encoded("png", deep(12)),
    "12 and alpha.png": encoded("png", np.dstack([deep(12), deep(16, FULL)])),
    "12.jp2": encoded("jpeg2k", deep(12), bitspersample=12),
    "12 in 16.jp2": encoded("jpeg2k", deep(12)),
    "12.ppm": ppm(4095),
    "12 in 16.ppm": ppm(65535),
    "12.tiff": tiff(deep(12), byteorder=">", bigtiff=True),
    "12 packed.tiff": tiff(deep(12), bitspersample=12),
    "12 tiled.tiff": tiff(deep(12), compression="lzw", predictor=True, **TILED),
    "12 planar.tiff": tiff(deep(12, PLANES), rowsperstrip=16, **PLANAR),
    "planar tiled.tiff": tiff(PLANES, **PLANAR, **TILED),
    "float.tiff": tiff((RGB / 255).astype(np.float32)),
    "padded.tiff": tiff(np.dstack([RGB, NONE]), extrasamples=["unspecified"]),
    "16 cmyk.tiff": tiff(deep(16, np.dstack([~RGB, NONE])), "separated", **TILED),
    "turned tiled.tiff": tiff(np.rot90(RGB), **TURNED, **TILED),
    "turned 12.tiff": tiff(deep(12, np.rot90(RGB)), **TURNED),
    "jpeg 2000.tiff": tiff(RGB, compression="jpeg2000"),
    "webp.tiff": tiff(RGB, compression="webp"),
    "imagej.tif": tiff(PLANES, None, imagej=True, metadata={"axes": "CYX"}),
    "channels.ome.tif": tiff(PLANES, "minisblack", metadata={"axes": "CYX"}, **TILED),
    "focal planes.tiff": tiff(np.stack([RGB, ~RGB, ~RGB])),
    "thumbnail first.tiff": thumbnail_first,
}
# How each is saved, what it should show, and the mean error that its form allows.
FORMS = {name: (save, RGB, 0) for name, save in LOSSLESS.items()} | {
    "a.JPG": (pillow(quality=98, subsampling=0, progressive=True), RGB, 2),
    "cmyk.jpeg": (pillow(mode="CMYK", quality=98), RGB, 2),
    "12.jpg": (encoded("jpeg8", deep(12), level=98, bitspersample=12), RGB, 2),
    "ycbcr.tiff": (pillow(mode="YCbCr"), RGB, 2),
    "palette.png": (INDEXED.save, INDEXED.convert("RGB"), 0),
    "palette.tiff": (tiff(INDEXED, "palette", colormap=COLOURMAP), INDEXED.convert("RGB"), 0),
    "12 grey.png": (encoded("png", deep(12, GREY[..., 0])), GREY, 0),
    "12 grey alpha.png": (encoded("png", np.dstack([deep(12, GREY), deep(16, FULL)])), GREY, 0),
    "negative.tiff": (tiff(~deep(16, GREY[..., 0]), "miniswhite"), GREY, 0),
    "clear.png": (pillow(np.dstack([RGB, NONE])), FULL, 0),
    "veiled.tiff": (tiff(np.dstack([RGB, HALF])), VEILED, 0.6),
    "premultiplied.tiff": (tiff(np.dstack([RGB // 2, HALF]), extrasamples=[1]), VEILED, 0.8),
}


def whole_slide(path):
    with open_slide(path) as slide:
        return slide.view(np.eye(2, 3), (slide.width, slide.height))


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_pixels(tmp_path, name):
    save, expected, allowed = FORMS[name]
    save(path := tmp_path / name)
    assert is_named_as_picture(path)
    for pixels in (read_picture(path), whole_slide(path)):
        assert (pixels.shape, pixels.dtype) == (RGB.shape, np.uint8) and pixels.flags.writeable
        assert np.abs(pixels - np.asarray(expected, float)).mean() <= allowed


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff", ".webp"])
@pytest.mark.parametrize("orientation", range(9))
def test_a_picture_stands_as_a_viewer_shows_it(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(RGB[60:90, 50:100]).save(path := tmp_path / f"a{suffix}", exif=exif)
    with path.open("rb") as file:
        np.testing.assert_array_equal(read_picture(path), ImageOps.exif_transpose(Image.open(file)))


def test_a_sample_that_is_no_number_spoils_only_its_pixel(tmp_path):
    samples = (RGB / 255).astype(np.float32)
    samples[0, :2] = [[np.nan], [np.inf]]
    tiff(samples)(tmp_path / "a.tiff")
    np.testing.assert_array_equal(read_picture(tmp_path / "a.tiff")[1:], RGB[1:])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.25}}, 0.25),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.25, "PhysicalSizeXUnit": "mm"}}, None),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "micron"}}, 0.25),
    ],
)
def test_the_pixel_size_of_ome_and_imagej_is_read(tmp_path, options, expected):
    tiff(RGB, **options)(tmp_path / "a.tiff")
    assert open_slide(tmp_path / "a.tiff").pixel_size_um == expected


def test_a_phones_heic_is_named(tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"\0\0\0\x18ftypheic" + bytes(50))
    with pytest.raises(BadInput, match=r"HEIC.*save it as JPEG"):
        read_picture(tmp_path / "a.jpg")


@pytest.mark.filterwarnings("ignore:::PIL.TiffImagePlugin")
@pytest.mark.parametrize("name", ["a.JPG", "12.png", "a.bmp", "12 tiled.tiff", "imagej.tif"])
def test_a_damaged_header_gives_a_picture_or_one_line(tmp_path, name):
    FORMS[name][0](path := tmp_path / name)
    sound, random, refused = np.fromfile(path, np.uint8), np.random.default_rng(1), 0
    for _ in range(40):
        damaged = sound.copy()
        damaged[random.integers(4, 200, 3)] = random.integers(0, 256, 3)
        damaged.tofile(path)
        try:
            assert read_picture(path).shape[2] == 3
            open_slide(path).view(np.eye(2, 3), (200, 200))
        except BadInput as error:
            assert "\n" not in str(error)
            refused += 1
    assert refused
