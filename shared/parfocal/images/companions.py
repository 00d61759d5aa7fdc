"""Scanner formats that spread one slide over several files, all within the slide's folder."""

import html
import os
import re
from pathlib import Path

from parfocal.errors import BadInput, file_errors
from parfocal.files import read_bytes
from parfocal.images.picture import is_tiff
from parfocal.images.slide_openslide import vendor_of

MAX_INDEX_BYTES = 1 << 20  # as OpenSlide's
HAMAMATSU_KEYS = (b"ImageFile", b"MapFile", b"MacroImage", b"OptimisationFile")
MIRAX_KEYS = (b"INDEXFILE", b"FILE_")
OME_NAME = re.compile(r"""\b(?:FileName|MetadataFile)\s*=\s*(?:"([^"]*)|'([^']*))""")


def companions(slide: Path) -> dict[str, Path]:
    """Find the other files that OpenSlide will read, by their relative names.

    The format is told by content, as OpenSlide tells it. A name or a link that leads out of the
    slide's folder is refused.
    """
    folder, vendor = slide.parent, vendor_of(slide)
    with file_errors(slide):
        if vendor == "mirax":
            data = slide.name.removesuffix(".mrxs")
            index = _inside(slide, f"{data}/Slidedat.ini")
            names = [f"{data}/{name}" for name in (index.name, *_named_in(index, MIRAX_KEYS))]
        elif vendor == "hamamatsu" and not is_tiff(slide):
            names = _named_in(slide, HAMAMATSU_KEYS)
        elif vendor == "dicom":
            series = _series_of(slide)  # the folder may hold other patients' too
            names = [
                path.name
                for path in folder.iterdir()
                if path.is_file() and series and _series_of(path) == series
            ]
        else:
            names = []
        files = [_inside(slide, name) for name in names if name != slide.name]
        return {path.relative_to(folder).as_posix(): path for path in files if path.is_file()}


def check_ome_names(slide: Path, description: str) -> None:
    """Refuse an OME description that names a file outside the slide's folder.

    Such files are never opened here, but a viewer that is given the slide would open them.
    """
    if "<OME" in description:
        for name in {double or single for double, single in OME_NAME.findall(description)}:
            _inside(slide, html.unescape(name))


def _named_in(index: Path, keys: tuple[bytes, ...]) -> list[str]:
    """List every value of these keys, in any group and however often a key is repeated."""
    lines = (line.strip() for line in read_bytes(index, MAX_INDEX_BYTES).split(b"\n"))
    return [os.fsdecode(line.partition(b"=")[2].strip()) for line in lines if line.startswith(keys)]


def _inside(slide: Path, name: str) -> Path:
    folder, path = slide.parent, slide.parent / name
    plain = not re.search(r"[\\\0]|^/|//|(^|/)\.\.(/|$)", name)
    if not (plain and Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))):
        raise BadInput(f"{slide}: it needs {name[:200]!r}, which leads out of the slide's folder")
    return path


def _series_of(path: Path) -> str | None:
    import pydicom

    try:
        facts = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=["SeriesInstanceUID"])
        return facts.SeriesInstanceUID
    except Exception:  # whatever else lies in the folder
        return None
