"""From what a cell says to an image as a person would see it."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps

from pipeline.datasets.image_names import ImageFinder
from pipeline.errors import UserError
from pipeline.items.images import open_image

NOISE = np.random.default_rng(0).integers(20, 230, (40, 40), dtype=np.uint8)


def picture(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(NOISE).save(path)
    return path


def difference(source, expected):
    return np.abs(np.asarray(open_image(source, 40), dtype=int) - np.asarray(expected.convert("RGB"))).mean()


def test_image_cells(tmp_path):
    first, second, odd = (picture(tmp_path / name) for name in ("real/1.jpg", "deep/er/two.PNG", "a, b.png"))
    for name in ("x/same.png", "y/same.png"):
        picture(tmp_path / name)
    cells = {
        "real\\1.jpg": [first],
        "C:\\old\\real\\1.jpg": [first],
        "two": [second],
        "a, b.png": [odd],
        "1.jpg; two.png": [first, second],
        "['1.jpg', 'two.png']": [first, second],
        "1.jpg two.png": [first, second],
        "https://example.org/real/1.jpg?size=large": [first],
        "https://[removed]/none.jpg": [None],
        "/data/upload/7/0a1b2c3d-two.png": [second],
        "fake/1.jpg": [None],
        "same.png": [None],
        "n/a": [],
    }
    assert {cell: list(ImageFinder([tmp_path]).find(cell).values()) for cell in cells} == cells


def test_every_kind_of_image_looks_the_same(tmp_path):
    upright = Image.new("RGB", (40, 40), "white")
    upright.paste("black", (0, 0, 40, 20))
    for mode, suffix in (("L", "png"), ("P", "gif"), ("CMYK", "jpg"), ("1", "bmp")):
        upright.convert(mode).save(tmp_path / f"{mode}.{suffix}")
    Image.merge("LA", [Image.new("L", (40, 40)), ImageOps.invert(upright.convert("L"))]).save(tmp_path / "clear.png")
    upright.save(tmp_path / "moving.gif", save_all=True, append_images=[upright.rotate(180)])
    upright.save(tmp_path / "misnamed.jpg", "PNG")
    for path in tmp_path.iterdir():
        assert difference(path, upright) < 3, path.name


@pytest.mark.parametrize(
    ("dtype", "scale"), [(np.float32, 1 / 255), (np.float32, 1), (np.int32, 1), (np.uint16, 16), (np.uint16, 257)]
)
def test_deep_images_keep_their_brightness(tmp_path, dtype, scale):
    Image.fromarray((NOISE.astype(float) * scale).astype(dtype)).save(tmp_path / "a.tif")
    assert difference(tmp_path / "a.tif", Image.fromarray(NOISE)) < 1


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_orientation_is_undone_as_pillow_does(tmp_path, orientation, suffix):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[274] = orientation
    Image.fromarray(NOISE).save(path, exif=exif)
    with Image.open(path) as file:
        assert difference(path, ImageOps.exif_transpose(file)) == 0


def test_a_tag_of_the_wrong_type_does_no_harm():
    exif, file = Image.Exif(), io.BytesIO()
    exif[274], exif[305] = 3, "editor"
    # Software's tag becomes XResolution's, which then holds a text where a fraction belongs.
    damaged = exif.tobytes().replace(b"\x01\x31\x00\x02", b"\x01\x1a\x00\x02")
    assert damaged != exif.tobytes()
    Image.fromarray(NOISE).rotate(180).save(file, "JPEG", quality=100, exif=damaged)
    assert difference(file.getvalue(), Image.fromarray(NOISE)) < 1


def test_images_that_are_refused(tmp_path):
    Image.new("1", (11_000, 10_000)).save(tmp_path / "huge.png")
    with pytest.raises(UserError, match="over 100,000,000 pixels"):
        open_image(tmp_path / "huge.png", 8)
    with pytest.raises(UserError, match="not a readable image"):
        open_image(picture(tmp_path / "cut.png").read_bytes()[:200], 8)


def test_a_heic_photo_is_found_and_named_until_it_is_converted(tmp_path):
    (tmp_path / "phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    with pytest.raises(UserError, match=r"HEIC.*JPEG"):
        open_image(ImageFinder([tmp_path]).one("phone"))
    converted = picture(tmp_path / "phone.jpg")
    assert ImageFinder([tmp_path]).one("phone") == converted
