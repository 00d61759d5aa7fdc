import pytest

from parfocal import BadInput, Conflict
from parfocal.images import picture
from parfocal.images.picture import read_picture, write_picture
from parfocal.synthetic.smear import draw_cell

RGB = draw_cell("neutrophil", 0).image[:, :150]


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
