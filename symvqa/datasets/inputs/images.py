"""PNG, JPEG, WebP, BMP, GIF, TIFF and PPM files are read, of any depth or palette, up to 80 million pixels.

EXIF rotation is applied, transparency becomes black, and an animation or a stack gives its first frame. A
truncated or damaged file is an error, and so is HEIC or AVIF.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8
from PIL import ExifTags, Image, ImageChops, TiffImagePlugin, UnidentifiedImageError

from symvqa.datasets.documents import PathLike
from symvqa.datasets.inputs.pixels import from_array
from symvqa.language import limits
from symvqa.language.errors import InputError, located

ImageLike = PathLike | Image.Image | np.ndarray
Box = tuple[int, int, int, int]

_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "PPM")
_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".ppm")
_LIMIT = f"the limit is {limits.PIXELS:,}, so scale it down"
_FLAT = 12  # Levels by which compression may disturb a plain border.
_SAME_SHAPE = 0.03
_LOADING = threading.Lock()
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Picture(NamedTuple):
    """An image fitted into a frame. A point (x, y) of the upright image is at `(x, y) * scale + offset`."""

    pixels: UInt8[np.ndarray, "height width 3"]
    scale: Float[np.ndarray, " 2"]
    offset: Float[np.ndarray, " 2"]
    size: Float[np.ndarray, " 2"]


def read_picture(source: ImageLike, size: tuple[int, int]) -> Picture:
    """An image scaled to fit (width, height).

    Nothing is stretched: what an image of another shape leaves of the frame is black.
    """
    return fitted(read_image(source), size)


def read_image(source: ImageLike) -> Image.Image:
    """A file, a Pillow image or an array, upright and in RGB."""
    if isinstance(source, str | os.PathLike):
        with located(source), Path(source).open("rb") as file, _decoding():
            return _upright_rgb(_opened(file))
    if not isinstance(source, Image.Image):
        source = from_array(np.asarray(source))
    # An image that Pillow has opened decodes on first use, which two threads must not do at once.
    with _LOADING, _decoding():
        return _upright_rgb(source)


def _opened(file: BinaryIO) -> Image.Image:
    try:
        return Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        file.seek(0)
        if file.read(4) not in TiffImagePlugin.PREFIXES:
            raise
    file.seek(0)
    return _float_tiff(file)


def _float_tiff(file: BinaryIO) -> Image.Image:
    """Pillow has no mode for floats in colour, or of other than 32 bits."""
    import tifffile

    try:
        page = tifffile.TiffFile(file).pages.first
        _check_size(page.imagewidth, page.imagelength * page.imagedepth)
        if page.photometric.name not in ("RGB", "MINISBLACK") or page.samplesperpixel > 4:  # type: ignore[attr-defined]
            raise ValueError("its channels are neither gray nor RGB")
        levels = page.asarray()
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"the TIFF is damaged, or of a kind that is not read ({error}); save it as PNG"
        ) from None
    image = from_array(levels)
    image.getexif()[ExifTags.Base.Orientation] = page.tags.valueof("Orientation", 1)
    return image


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"it has too many pixels; {_LIMIT}") from None
    except UnidentifiedImageError:
        raise InputError(
            f"it is not an image in one of the formats {', '.join(_FORMATS)}; "
            "save a picture of another, such as a phone's HEIC, as JPEG"
        ) from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise InputError(f"the image is cut off or damaged ({error})") from None


def _check_size(width: int, height: int) -> None:
    if width * height > limits.PIXELS:
        raise InputError(f"it has {width:,} x {height:,} pixels; {_LIMIT}")


def _upright_rgb(image: Image.Image) -> Image.Image:
    _check_size(*image.size)
    # Loading turns a TIFF upright. `ImageOps.exif_transpose` would do the rest, but it writes the EXIF data
    # out again, which fails on any tag of the wrong type.
    image.load()
    if (turn := _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))) is not None:
        image = image.transpose(turn)
    # Pillow clips deep gray where it should scale it.
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        image = from_array(np.asarray(image))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if image.getchannel("A").getextrema() != (255, 255):
            image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image)
    image = image.convert("RGB")
    # With its orientation left in, the image would be turned again by whatever reads it next.
    image.info = {}
    return image


def fitted(image: Image.Image, size: tuple[int, int]) -> Picture:
    """In its own proportions. Plain bars go, if they are all that keeps it from having the frame's shape."""
    box = (0, 0, *image.size)
    if not has_shape(image.size, size):
        inner = inside_border(image)
        # Bars leave one side whole. Without that, the plain part may be the scene's own background.
        if has_shape(_sides(inner), size) and (_sides(inner) == image.size).any():
            box = inner
    shown = _sides(box)
    return _placed(image, size, box, np.maximum(np.rint(shown * min(size / shown)), 1).astype(int))


def stretched(image: Image.Image, size: tuple[int, int], box: Box) -> Picture:
    """A part of an image, over the whole frame."""
    return _placed(image, size, box, np.array(size))


def _placed(image: Image.Image, size: tuple[int, int], box: Box, sides: Int[np.ndarray, " 2"]) -> Picture:
    corner, scale, frame = (size - sides) // 2, sides / _sides(box), image
    if image.size != size or box != (0, 0, *size):
        frame = Image.new("RGB", size)
        scaled = image.crop(box).resize(tuple(sides.tolist()), Image.Resampling.LANCZOS, reducing_gap=3)
        frame.paste(scaled, tuple(corner.tolist()))
    return Picture(np.asarray(frame), scale, corner - np.array(box[:2]) * scale, np.array(image.size, float))


def _sides(box: Box) -> Int[np.ndarray, " 2"]:
    return np.subtract(box[2:], box[:2])


def has_shape(sides: tuple[int, int] | np.ndarray, size: tuple[int, int]) -> bool:
    return bool(abs(sides[0] * size[1] / (sides[1] * size[0]) - 1) <= _SAME_SHAPE)


def inside_border(image: Image.Image) -> Box:
    """The box round all that differs from the last pixel's colour, or the whole of a blank image."""
    border = Image.new("RGB", image.size, image.getpixel((image.width - 1, image.height - 1)))
    box = ImageChops.difference(image, border).point(lambda level: level > _FLAT).getbbox()
    return box or (0, 0, *image.size)


def list_images(folder: PathLike) -> list[Path]:
    """The image files of a folder, by name. Hidden files, such as macOS's `._` copies, are not among them."""
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.name.lower().endswith(_SUFFIXES)]
    found = [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
    if not found:
        raise InputError(f"{folder}: it holds no images ({', '.join(_SUFFIXES)})")
    return found
