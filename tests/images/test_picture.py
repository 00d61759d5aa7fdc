import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from parfocal import BadInput, Conflict
from parfocal.images import picture
from parfocal.images.picture import read_picture, write_picture
from parfocal.synthetic.smear import draw_cell

RGB = draw_cell("neutrophil", 0).image[:, :150]


def deep(bits):
    return np.rint(RGB / 255 * (2**bits - 1)).astype(np.uint16)


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save(path, exif=exif)


SAVERS = {
    "a.bmp": Image.fromarray(RGB).save,
    "ПРОБА 名.TIF": Image.fromarray(RGB).save,
    "a.webp": lambda path: Image.fromarray(RGB).save(path, lossless=True),
    "alpha.png": Image.fromarray(RGB).convert("RGBA").save,
    "cmyk.tiff": Image.fromarray(RGB).convert("CMYK").save,
    "turned.png": turned,
    "turned.tiff": turned,
    "16.png": lambda path: path.write_bytes(imagecodecs.png_encode(deep(16))),
    "12.png": lambda path: path.write_bytes(imagecodecs.png_encode(deep(12))),
    "12.tiff": lambda path: tifffile.imwrite(path, deep(12)),
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_lossless_form_gives_the_same_pixels(tmp_path, name):
    SAVERS[name](tmp_path / name)
    np.testing.assert_array_equal(read_picture(tmp_path / name), RGB, strict=True)


def test_deep_grey_is_scaled_and_transparent_is_white(tmp_path):
    Image.fromarray(deep(12)[..., 1].copy()).save(tmp_path / "grey.png")
    np.testing.assert_array_equal(read_picture(tmp_path / "grey.png")[..., 0], RGB[..., 1])
    Image.new("RGBA", (4, 4)).save(tmp_path / "clear.png")
    assert (read_picture(tmp_path / "clear.png") == 255).all()


@pytest.mark.filterwarnings("ignore:Truncated File Read")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tiff", ".webp"])
@pytest.mark.parametrize("share", [0.001, 0.5, 0.97])
def test_a_truncated_file_is_refused(tmp_path, suffix, share):
    write_picture(path := tmp_path / f"a{suffix}", RGB)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share) + 1])
    with pytest.raises(BadInput, match=r"truncated|damaged"):
        read_picture(path)


def test_a_picture_past_the_limit_is_refused_before_it_is_decoded(tmp_path, monkeypatch):
    write_picture(tmp_path / "a.png", RGB)
    monkeypatch.setattr(picture, "MAX_PIXELS", 1000)
    with pytest.raises(BadInput, match="past the limit"):
        read_picture(tmp_path / "a.png")


def test_a_picture_is_not_overwritten_unless_told(tmp_path):
    write_picture(tmp_path / "a.png", RGB)
    with pytest.raises(Conflict):
        write_picture(tmp_path / "a.png", RGB[:5])
    write_picture(tmp_path / "a.png", RGB[:5], overwrite=True)
    assert len(read_picture(tmp_path / "a.png")) == 5
