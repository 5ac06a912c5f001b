"""Opening an image as a person would see it."""

import io
import struct
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from pipeline.errors import UserError

MOST_PIXELS = 100_000_000
Image.MAX_IMAGE_PIXELS = MOST_PIXELS
# Not EPS, which Pillow would hand to an interpreter.
FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")
# The side, in pixels, that the backbones read.
SIZE = 224
# What undoes each EXIF orientation.
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# The value of white: in floats, and at 8, 10, 12, 14 and 16 bits.
WHITES = (1, 255, 1023, 4095, 16383, 65535)
HEIC_MARKS = (b"ftyphei", b"ftyphev", b"ftypmif1", b"ftypmsf1")


@dataclass(frozen=True, eq=False)
class Decoded:
    """An image that has been opened, so that each backbone need not open it again."""

    source: Path | bytes
    pixels: np.ndarray  # at SIZE


ImageSource = Path | bytes | Decoded


def decode(source: ImageSource) -> Decoded:
    return source if isinstance(source, Decoded) else Decoded(source, np.asarray(open_image(source)))


def open_image(source: ImageSource, size: int = SIZE) -> Image.Image:
    """The first frame, upright, in RGB on white, resized to a square."""
    if isinstance(source, Decoded):
        return Image.fromarray(source.pixels) if size == SIZE else open_image(source.source, size)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS) as file:
                file.draft(None, (2 * size, 2 * size))
                image = _upright(file)
            if image.mode.startswith(("I", "F")):
                image = _in_8_bits(image)
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            return image.convert("RGB").resize((size, size), Image.Resampling.BICUBIC, reducing_gap=3)
    except Image.DecompressionBombWarning, Image.DecompressionBombError:
        raise UserError(f"over {MOST_PIXELS:,} pixels") from None
    except OSError, ValueError, SyntaxError:
        if (source if isinstance(source, bytes) else _start(source)).startswith(HEIC_MARKS, 4):
            raise UserError("a HEIC photo, which is not read: save it as JPEG") from None
        raise UserError("not a readable image") from None


def suffix_for(data: bytes) -> str:
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as file:
            return f".{file.format}".lower().replace("mpo", "jpeg")
    except OSError, ValueError, Image.DecompressionBombError:
        return ".jpeg"  # `open_image` says what is wrong with it


def _start(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(16)
    except OSError:
        return b""


def _upright(file: Image.Image) -> Image.Image:
    """Not `exif_transpose`, which writes the other tags back and fails on one of the wrong type."""
    file.load()
    try:
        turn = UPRIGHT.get(file.getexif().get(ExifTags.Base.Orientation, 1))
    except SyntaxError, ValueError, TypeError, struct.error:
        turn = None
    return file.copy() if turn is None else file.transpose(turn)


def _in_8_bits(image: Image.Image) -> Image.Image:
    """A file seldom says how many of its bits it uses, so white is the least usual value that holds every pixel."""
    values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
    black, brightest = min(0.0, float(values.min())), float(values.max())
    white = next((white for white in WHITES if brightest <= white and not black), brightest)
    return Image.fromarray(np.interp(values, (black, white), (0, 255)).round().astype(np.uint8))
