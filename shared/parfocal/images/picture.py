"""Picture files to RGB arrays, and back."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from parfocal.contracts.base import MAX_PIXELS
from parfocal.errors import BadInput, file_errors
from parfocal.files import write_file

FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "JPEG2000", "PPM")
CAMERA_DEPTHS = (8, 10, 12, 14, 16)

# Pillow warns from 89 megapixels and refuses from twice that, far below a plain-image slide.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", module=r"PIL\.")


def read_picture(path: Path) -> np.ndarray:
    """The picture as RGB uint8, upright, with transparent areas white."""
    with file_errors(path), Path(path).open("rb") as file:
        if not file.peek(1):
            raise BadInput(f"{path}: the file is empty")
        try:
            return _decode(file)
        except UnidentifiedImageError:
            raise BadInput(f"{path}: not an image, or damaged at its start") from None
        except Image.DecompressionBombError:
            raise BadInput(f"{path}: past the limit of {MAX_PIXELS // 10**6} megapixels") from None
        except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
            raise BadInput(f"{path}: the image is truncated or damaged ({error})") from None


def _decode(file: io.BufferedReader) -> np.ndarray:
    picture: Image.Image = Image.open(file, formats=FORMATS)
    if picture.width * picture.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if _is_deep_colour(picture):
        picture = _reread_deep_colour(picture, file)
    ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode.startswith(("I", "F")):
        picture = Image.fromarray(_to_8_bits(np.asarray(picture)))
    if picture.has_transparency_data:
        glass = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(glass, picture.convert("RGBA"))
    return np.array(picture if picture.mode == "RGB" else picture.convert("RGB"))


def _is_deep_colour(picture: Image.Image) -> bool:
    tiles = getattr(picture, "tile", ())
    return picture.mode in ("RGB", "RGBA") and any(";16" in str(tile.args) for tile in tiles)


def _reread_deep_colour(picture: Image.Image, file: io.BufferedReader) -> Image.Image:
    """Pillow keeps only the high byte, which leaves a 12-bit camera's picture nearly black."""
    import imagecodecs

    if picture.format not in ("PNG", "TIFF"):
        return picture
    file.seek(0)
    decode = imagecodecs.png_decode if picture.format == "PNG" else imagecodecs.tiff_decode
    samples = decode(file.read())
    if samples.shape[:2] != (picture.height, picture.width) and samples.shape[0] in (3, 4):
        samples = np.moveaxis(samples, 0, -1)
    colour = _to_8_bits(samples[..., :3])
    deep = Image.fromarray(np.dstack([colour, _to_8_bits(samples[..., 3:])]))
    deep.info["exif"] = picture.getexif().tobytes()
    return deep


def _to_8_bits(samples: np.ndarray) -> np.ndarray:
    """Scale by the least camera depth that holds the samples: bright fields fill their range."""
    peak = samples.max(initial=0)
    if samples.dtype.kind == "f" and peak <= 1:
        white = 1
    else:
        white = next((2**bits - 1 for bits in CAMERA_DEPTHS if peak < 2**bits), peak)
    return np.rint(np.nan_to_num(samples).clip(0) * np.float32(255 / white)).astype(np.uint8)


def is_named_as_picture(path: Path) -> bool:
    return Image.registered_extensions().get(path.suffix.lower()) in FORMATS


def encode_png(image: np.ndarray) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(image).save(encoded, "PNG", compress_level=1)
    return encoded.getvalue()


def write_picture(path: Path, image: np.ndarray, *, overwrite: bool = False) -> None:
    """Write in the format that the name's extension says."""
    if not is_named_as_picture(path):
        raise BadInput(f"{path}: name the picture .png, .jpg or .tiff")
    kind, encoded = Image.registered_extensions()[path.suffix.lower()], io.BytesIO()
    Image.fromarray(image).save(encoded, kind, **({"quality": 95} if kind == "JPEG" else {}))
    write_file(path, encoded.getvalue(), overwrite=overwrite)
