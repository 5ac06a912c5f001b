"""Opening an image as a person would see it."""

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from pipeline.datasets import limits
from pipeline.errors import UserError

Image.MAX_IMAGE_PIXELS = limits.IMAGE_PIXELS
# Not EPS, which Pillow would hand to an interpreter.
FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")
# The side, in pixels, that the backbones read.
SIZE = 224


def open_image(source: Path | bytes, size: int = SIZE) -> Image.Image:
    """The first frame, upright, in RGB on white, resized to a square."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS) as file:
                file.draft(None, (2 * size, 2 * size))
                image = ImageOps.exif_transpose(file)
            if image.mode.startswith("I"):
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            return image.convert("RGB").resize((size, size), Image.Resampling.BICUBIC, reducing_gap=3)
    except (Image.DecompressionBombWarning, Image.DecompressionBombError):
        raise UserError(f"over {limits.IMAGE_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError):
        raise UserError("not a readable image") from None
