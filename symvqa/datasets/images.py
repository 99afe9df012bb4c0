"""Pictures as arrays of one size."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageChops, ImageOps, UnidentifiedImageError

from symvqa.datasets.files import PathLike
from symvqa.language import limits
from symvqa.language.errors import InputError, located

ImageLike = PathLike | Image.Image | np.ndarray

_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "PPM")
_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".ppm")
_LIMIT = f"the limit is {limits.PIXELS:,}, so scale it down"
_FLAT = 12  # Levels by which compression may disturb a plain border.
_SAME_SHAPE = 0.03
_LOADING = threading.Lock()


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
    return _fitted(read_image(source), size)


def read_image(source: ImageLike) -> Image.Image:
    """A file, a Pillow image or an array of bytes, upright and in RGB."""
    if isinstance(source, str | os.PathLike):
        with located(source), Path(source).open("rb") as file, _decoding():
            return _upright_rgb(Image.open(file, formats=_FORMATS))
    if not isinstance(source, Image.Image):
        array = np.asarray(source)
        if array.dtype != np.uint8 or array.shape[2:] not in ((3,), (4,)) or not array.size:
            raise InputError(
                f"an image is a path, a Pillow image or a uint8 array of shape (height, width, 3 or 4), "
                f"not {array.dtype} of shape {array.shape}"
            )
        source = Image.fromarray(array)
    # An image that Pillow has opened decodes on first use, which two threads must not do at once.
    with _LOADING, _decoding():
        return _upright_rgb(source)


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


def _upright_rgb(image: Image.Image) -> Image.Image:
    if image.width * image.height > limits.PIXELS:
        raise InputError(f"it has {image.width:,} x {image.height:,} pixels; {_LIMIT}")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        # Pillow clips 16-bit grey where it should scale it.
        levels = np.asarray(image)
        deep = image.mode != "I" or levels.max() > 255
        image = Image.fromarray((levels.clip(0, 65535) >> 8 * deep).astype(np.uint8))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if image.getchannel("A").getextrema() != (255, 255):
            image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image)
    return image.convert("RGB")


def _fitted(image: Image.Image, size: tuple[int, int]) -> Picture:
    left, top, right, bottom = content = _within_borders(image, size)
    shown = np.array([right - left, bottom - top])
    inner = np.maximum(np.rint(shown * min(size / shown)), 1).astype(int)
    corner = (size - inner) // 2
    whole = np.array(image.size, float)
    if image.size != size:
        frame = Image.new("RGB", size)
        scaled = image.crop(content).resize(tuple(inner.tolist()), Image.Resampling.LANCZOS, reducing_gap=3)
        frame.paste(scaled, tuple(corner.tolist()))
        image = frame
    return Picture(np.asarray(image), inner / shown, corner - np.array([left, top]) * inner / shown, whole)


def _within_borders(image: Image.Image, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """Where the picture is, if plain borders are all that keeps an image from having the frame's shape."""

    def has_shape(width: int, height: int) -> bool:
        return abs(width * size[1] / (height * size[0]) - 1) <= _SAME_SHAPE

    if not has_shape(*image.size):
        border = Image.new("RGB", image.size, image.getpixel((image.width - 1, image.height - 1)))
        box = ImageChops.difference(image, border).point(lambda level: level > _FLAT).getbbox()
        # Bars leave one side whole. Without that, the plain part may be the scene's own background.
        if box and (sides := (box[2] - box[0], box[3] - box[1])) and has_shape(*sides):
            return box if sides[0] == image.width or sides[1] == image.height else (0, 0, *image.size)
    return 0, 0, *image.size


def list_images(folder: PathLike) -> list[Path]:
    """The image files of a folder, by name. Hidden files, such as macOS's `._` copies, are not among them."""
    with os.scandir(folder) as entries:
        names = [each.name for each in entries if each.name.lower().endswith(_SUFFIXES)]
    found = [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
    if not found:
        raise InputError(f"{folder}: it holds no images ({', '.join(_SUFFIXES)})")
    return found
