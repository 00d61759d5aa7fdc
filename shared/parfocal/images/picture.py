"""Picture files to RGB arrays, and back."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from parfocal.contracts.base import MAX_PIXELS, content_id
from parfocal.errors import BadInput, ParfocalError, file_errors
from parfocal.files import write_file
from parfocal.images import jpeg_frame
from parfocal.images.samples import to_8_bits

SUFFIXES = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    "PNG": (".png",),
    "TIFF": (".tif", ".tiff", ".btf"),
    "BMP": (".bmp",),
    "WEBP": (".webp",),
    "GIF": (".gif",),
    "JPEG2000": (".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx"),
    "PPM": (".ppm", ".pgm", ".pbm", ".pnm"),
}
FORMAT_OF = {suffix: kind for kind, suffixes in SUFFIXES.items() for suffix in suffixes}
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
HEAD_BYTES = 1 << 18  # room for a JPEG's EXIF and colour profile

# Pillow warns from 89 megapixels and refuses from twice that, far below a plain-image slide.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", module=r"PIL\.")


def read_picture(path: Path) -> np.ndarray:
    """Read the picture as RGB uint8, upright, with transparent areas white."""
    with file_errors(path), Path(path).open("rb") as file:
        if not (head := file.read(HEAD_BYTES)):
            raise BadInput(f"{path}: the file is empty")
        if head[4:11] in (b"ftyphei", b"ftypmif", b"ftypavi"):
            raise BadInput(f"{path}: HEIC and AVIF pictures cannot be read; save it as JPEG")
        with decoding(path, "image"):
            tiff = _decode_tiff(file) if head.startswith(TIFF_SIGNATURES) else None
            picture, orientation = tiff or _decode(file, head)
            if picture.has_transparency_data:
                glass = Image.new("RGBA", picture.size, "white")
                picture = Image.alpha_composite(glass, picture.convert("RGBA"))
            rgb = np.array(picture if picture.mode == "RGB" else picture.convert("RGB"))
            return upright(rgb, orientation)


@contextmanager
def decoding(path: Path, what: str) -> Iterator[None]:
    """Turn a decoder's complaint into one of ours."""
    try:
        yield
    except ParfocalError:
        raise
    except UnidentifiedImageError:
        raise BadInput(f"{path}: not an image, or damaged at its start") from None
    except Image.DecompressionBombError:
        raise BadInput(f"{path}: past the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except MemoryError:
        raise BadInput(f"{path}: the {what} is too large for the free memory") from None
    except Exception as error:  # a damaged file makes the decoders raise almost anything
        cause = " ".join(str(error).split())
        raise BadInput(f"{path}: the {what} is truncated or damaged ({cause})") from error


def upright(pixels: np.ndarray, orientation: object) -> np.ndarray:
    """Undo one of EXIF's eight orientations."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(pixels[::down, ::across])


def pixels_id(image: np.ndarray) -> str:
    """Derive an id that is the same for every lossless form of a picture."""
    return content_id(str(image.shape), image.tobytes())


def is_tiff(path: Path) -> bool:
    """Tell whether the file begins as a TIFF does, whatever its name."""
    with file_errors(path), path.open("rb") as file:
        return file.read(4) in TIFF_SIGNATURES


def _decode_tiff(file: BinaryIO) -> tuple[Image.Image, object] | None:
    from tifffile import TiffFile

    from parfocal.images.tiff import images_of

    with TiffFile(file, offset=0) as tiff:
        image = images_of(tiff)[0]
        _check_size(*image.size)
        image.check()
        if not image.is_readable:
            return None
        return _as_picture(image.whole(image.white())), image.orientation


def _decode(file: BinaryIO, head: bytes) -> tuple[Image.Image, object]:
    frame = jpeg_frame.jpeg_frame(head) if head.startswith(jpeg_frame.SIGNATURE) else None
    header = file
    if frame and frame.bits > 8:  # Pillow will read its header only if that says 8
        header = io.BytesIO(head[: frame.bits_at] + b"\x08" + head[frame.bits_at + 1 :])
    picture = Image.open(header, formats=tuple(SUFFIXES))
    _check_size(*picture.size)
    if header is not file or _loses_depth(picture):
        samples = _deep_samples(picture, file)
        colours = 1 if samples.shape[2] < 3 else 3
        parts = [to_8_bits(part) for part in np.dsplit(samples, [colours])]
        return _as_picture(np.dstack(parts)), _orientation(picture)
    picture.load()
    deep_grey = picture.mode.startswith(("I", "F"))
    plain = Image.fromarray(to_8_bits(np.asarray(picture))) if deep_grey else picture
    return plain, _orientation(picture)


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise Image.DecompressionBombError


def _loses_depth(picture: ImageFile.ImageFile) -> bool:
    # Pillow keeps only the high byte of colour, which leaves a 12-bit picture nearly black.
    if picture.mode not in ("RGB", "RGBA", "LA"):
        return False
    how = str([(tile.codec_name, tile.args) for tile in picture.tile])
    return {
        "PNG": ";16" in how,
        "PPM": "'ppm'" in how and "65535" in how,
        "JPEG2000": True,
    }.get(str(picture.format), False)


def _deep_samples(picture: ImageFile.ImageFile, file: BinaryIO) -> np.ndarray:
    import imagecodecs

    if picture.format == "PPM":
        file.seek(picture.tile[0].offset)
        raw = file.read(6 * picture.width * picture.height)
        return np.frombuffer(raw, ">u2").reshape(picture.height, picture.width, 3)
    file.seek(0)
    codec = {"PNG": "png", "JPEG2000": "jpeg2k"}.get(str(picture.format), "jpeg")
    return np.atleast_3d(getattr(imagecodecs, f"{codec}_decode")(file.read()))


def _as_picture(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _orientation(picture: Image.Image) -> object:
    try:
        return picture.getexif().get(ExifTags.Base.Orientation)
    except SyntaxError:  # viewers too show such a picture as it is stored
        return None


def is_named_as_picture(path: Path) -> bool:
    """Tell whether the extension is that of a picture format that can be read and written."""
    return path.suffix.lower() in FORMAT_OF


def encode_png(image: np.ndarray) -> bytes:
    """Encode as PNG, for speed rather than size."""
    encoded = io.BytesIO()
    Image.fromarray(image).save(encoded, "PNG", compress_level=1)
    return encoded.getvalue()


def write_picture(path: Path, image: np.ndarray, *, overwrite: bool = False) -> None:
    """Write in the format that the name's extension says."""
    if not is_named_as_picture(path):
        raise BadInput(f"{path}: name the picture .png, .jpg or .tiff")
    kind, encoded = FORMAT_OF[path.suffix.lower()], io.BytesIO()
    Image.fromarray(image).save(encoded, kind, **({"quality": 95} if kind == "JPEG" else {}))
    write_file(path, encoded.getvalue(), overwrite=overwrite)
