"""A slide of several files is kept whole, and leads to nothing outside its folder."""

import re
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from parfocal import BadInput
from parfocal.contracts.slides import AddSlide
from parfocal.images.companions import companions
from parfocal.images.slide import open_slide

OUTSIDE = "leads out of the slide's folder"
WHOLE_SLIDE = b"1.2.840.10008.5.1.4.1.1.77.1.6"
VMS = """[Virtual Microscope Specimen]
NoLayers=1
NoJpegColumns=1
NoJpegRows=1
ImageFile={}
MapFile=map.jpg
"""


@pytest.fixture
def folder(tmp_path, smear_image):
    """With a Hamamatsu slide's pictures in it, and one beside it."""
    (folder := tmp_path / "scan").mkdir()
    picture = Image.fromarray(smear_image[:512, :512])
    for path in (folder / "pixels.jpg", tmp_path / "private.jpg"):
        picture.save(path, restart_marker_blocks=8, subsampling=0)
    picture.reduce(8).save(folder / "map.jpg", restart_marker_blocks=8, subsampling=0)
    return folder


def mirax(folder, line, name="a"):
    (folder / name).mkdir(exist_ok=True)
    (folder / name / "Slidedat.ini").write_text(f"\ufeff[DATAFILE]\r\nFILE_COUNT = 1\r\n{line}\r\n")
    (slide := folder / f"{name}.mrxs").write_bytes((folder / "map.jpg").read_bytes())
    return slide


@pytest.mark.parametrize("name", ["a.vms", "a.VMS", "a.txt"])
def test_a_hamamatsu_slide_is_kept_with_just_the_files_that_it_names(laptop, folder, name):
    (folder / name).write_text(VMS.format("pixels.jpg"))
    (folder / "a letter.doc").write_text("private")
    slide = laptop.add_slide(folder / name)
    assert {path.name for path in laptop.file(slide.file).parent.iterdir()} == {
        *(name, "pixels.jpg", "map.jpg")
    }
    expected = imagecodecs.imread(folder / "pixels.jpg")
    assert np.abs(laptop.view("a", np.eye(2, 3), (512, 512)) - expected.astype(int)).mean() < 1


@pytest.mark.parametrize(
    "name",
    [
        "../private.jpg",
        " ../private.jpg\r",
        "../scan/pixels.jpg",
        "..\\\\private.jpg",
        "{}/private.jpg",
        "link.jpg",
        "up/private.jpg",
        "pixels.jpg\n ImageFile = ../private.jpg",
        "pixels.jpg\nImageFile(1,0)=../private.jpg",
        "pixels.jpg\nMacroImage=../private.jpg",
        "pixels.jpg\nOptimisationFile=../private.jpg",
    ],
)
def test_a_name_or_a_link_that_leads_out_is_refused(folder, name):
    (folder / "link.jpg").symlink_to(folder.parent / "private.jpg")
    (folder / "up").symlink_to(folder.parent)
    (folder / "a.png").write_text(VMS.format(name.format(folder.parent)), newline="")
    for read in (open_slide, companions):
        with pytest.raises(BadInput, match=OUTSIDE):
            read(folder / "a.png")


def test_a_worker_refuses_it_too(laptop):
    file = laptop._node.volume.put_bytes(VMS.format("../../../private.jpg").encode())
    with pytest.raises(BadInput, match=OUTSIDE):
        laptop._run(AddSlide(slide="a", file=file))


@pytest.mark.parametrize("key", ["FILE_0", "INDEXFILE"])
def test_a_mirax_slide_keeps_to_its_folder(folder, key):
    slide = mirax(folder, f"{key} = Data0.dat")
    for name in ("Data0.dat", "Thumbs.db"):
        (folder / "a" / name).touch()
    assert set(companions(slide)) == {"a/Slidedat.ini", "a/Data0.dat"}
    for slide in (mirax(folder, f"{key} = ../../private.jpg"), mirax(folder, "", name="..")):
        with pytest.raises(BadInput, match=OUTSIDE):
            open_slide(slide)


def test_a_dicom_slide_is_kept_with_its_own_series_and_no_link_out(folder):
    def element(number, kind, value):
        return struct.pack("<HH2sH", 2, number, kind, len(value)) + value

    facts = element(2, b"UI", WHOLE_SLIDE) + element(0x10, b"UI", b"1.2.840.10008.1.2.1\0")
    length = element(0, b"UL", struct.pack("<I", len(facts)))
    series = {folder / "1.2.3": b"1.77", folder / "1.2.4": b"1.77", folder / "1.2.5": b"1.88"}
    for path, uid in (series | {folder.parent / "private.dcm": b"1.77"}).items():
        body = element(0x13, b"SH", b"ab") + struct.pack("<HH2sH", 0x20, 0xE, b"UI", 4) + uid
        path.write_bytes(bytes(128) + b"DICM" + length + facts + body)
    assert set(companions(folder / "1.2.3")) == {"1.2.4"}
    (folder / "link.dcm").symlink_to(folder.parent / "private.dcm")
    with pytest.raises(BadInput, match=OUTSIDE):
        companions(folder / "1.2.3")


def test_a_mirax_preview_is_not_taken_for_the_slide(folder):
    with pytest.raises(BadInput, match="needs its data folder"):
        open_slide((folder / "map.jpg").rename(folder / "alone.mrxs"))


@pytest.mark.parametrize("name", ["b.ome.tif", "../b.ome.tif", "..&#47;b.ome.tif", "/b.ome.tif"])
def test_an_ome_tiff_is_read_alone(folder, name):
    tifffile.imwrite(folder / "b.ome.tif", np.full((64, 64), 9, np.uint8))
    other = f'<TiffData><UUID FileName="{name}">urn:uuid:1</UUID></TiffData>'
    text = re.sub("<TiffData[^>]*>", other, tifffile.tiffcomment(folder / "b.ome.tif"))
    own = np.full((64, 64), 200, np.uint8)
    tifffile.imwrite(folder / "a.svs", own, description=text, metadata=None)
    if name == "b.ome.tif":
        assert (open_slide(folder / "a.svs").view(np.eye(2, 3), (64, 64)) == 200).all()
    else:
        with pytest.raises(BadInput, match=OUTSIDE):
            open_slide(folder / "a.svs")
