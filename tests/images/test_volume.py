import pytest

from parfocal import BadInput, Unavailable
from parfocal.contracts.slides import AddSlide
from parfocal.images.volume import Volume


def test_the_same_content_is_kept_once(tmp_path):
    volume = Volume(tmp_path / "home")
    (tmp_path / "a").write_bytes(b"pixels")
    file = volume.put_bytes(b"pixels")
    assert volume.put_file(tmp_path / "a") == file
    assert volume.path(file).read_bytes() == b"pixels"
    assert not list(volume.transit.iterdir())
    with pytest.raises(Unavailable, match="share one PARFOCAL_HOME"):
        Volume(tmp_path / "elsewhere").path(file)


def test_a_slide_of_several_files_stays_together(tmp_path):
    (tmp_path / "scan").mkdir()
    for name in ("scan.mrxs", "scan/Index.dat"):
        (tmp_path / name).write_text(name)
    members = {"scan/Index.dat": tmp_path / "scan/Index.dat"}
    volume = Volume(tmp_path / "home")
    folder = volume.put_folder(members | {"scan.mrxs": tmp_path / "scan.mrxs"})
    assert (
        volume.path(f"{folder}/scan.mrxs").parent / "scan/Index.dat"
    ).read_text() == "scan/Index.dat"


@pytest.mark.parametrize("file", ["/etc/passwd", "../x", "a" * 64 + "/..", "a" * 64 + "/../../x"])
def test_a_message_cannot_name_a_file_outside_the_volume(file):
    with pytest.raises(BadInput, match="file"):
        AddSlide(slide="a", file=file)
