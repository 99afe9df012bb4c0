"""Without a picture, a scene is drawn from its boxes, else its `pixel_coords`, else its positions.

Objects that have no location, such as parts, go in rows below.
"""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from PIL import Image

from symvqa.datasets.inputs.images import ImageLike, read_image
from symvqa.explain.things import Thing
from symvqa.scenes.geometry import areas
from symvqa.scenes.plans import from_above

WIDTH = 480
"""Of every drawing, in its own units, so that lines and labels have one size."""

_HEIGHT, _MARGIN, _CELL, _PIXELS = 320, 14, 80, 960
_RADII = {"large": 30, "small": 17, None: 23}
_ROOMY = 24
"""Past so many objects, they are drawn smaller."""

_SOLIDS = ("cube", "sphere", "cylinder")


class Mark(NamedTuple):
    """An object's place. `solid` is what to draw there, or None where the picture shows it."""

    x: float
    y: float
    width: float
    height: float
    solid: str | None
    color: str | None
    shiny: bool


@dataclass(frozen=True)
class Drawing:
    """The scene as a page shows it.

    Attributes:
        picture: a `data:` address, or None.
        picture_height: or the drawing's. Marks below it are of objects that have no place there.
        marks: by object index, from the back to the front.
        attention: by step number, the address of a neural module's map, which is opaque where it attends.
    """

    height: float
    picture: str | None
    picture_height: float
    marks: dict[int, Mark]
    caption: str
    attention: dict[int, str] = field(default_factory=dict)


def draw(scene: Any, things: Sequence[Thing], image: ImageLike | None, points: Any = None) -> Drawing:
    """For a scene `as_probabilities`. `points` are the objects' centres in the image, if it has no boxes."""
    radii = np.array([_RADII.get(thing.attributes.get("size"), _RADII[None]) for thing in things])[:, None]
    boxes = np.array([thing.box or [np.nan] * 4 for thing in things], float).reshape(-1, 4)
    indices = [thing.index for thing in things]
    centres = np.full((len(things), 2), np.nan) if points is None else np.asarray(points, float)[indices, :2]
    boxed, picture, height = not np.isnan(boxes).all(), None, 0.0
    if image is not None:
        picture, size = embedded(image)
        height, scale = WIDTH * size[1] / size[0], WIDTH / size[0]
        # Boxes may be in shares of the image.
        boxes *= np.tile(size, 2) * scale if boxed and np.nanmax(boxes) <= 1 else scale
        boxes = np.where(np.isnan(boxes), _around(centres * scale, radii), boxes)
        caption = "The picture"
    elif boxed:
        if images := scene.domain.images:
            # Each image has its own coordinates, so they go side by side.
            shifts = scene.concepts[indices, images.columns].argmax(1) * 1.1 * np.nanmax(boxes[:, 2])
            boxes[:, ::2] += shifts[:, None]
        corners, height = _fitted(boxes.reshape(-1, 2), _MARGIN)
        boxes, caption = corners.reshape(-1, 4), "A drawing from the objects' boxes"
    else:
        caption = "A drawing from the objects' places in the picture"
        if np.isnan(centres).all() and scene.knows.positions and things:
            centres, caption = _apart(scene, indices), "A drawing from the objects' positions"
        if np.isnan(centres).all():
            caption = "The objects in order, since the scene gives no places" if things else "No objects"
        else:
            centres, height = _fitted(centres, _MARGIN + _RADII["large"])
            boxes = _around(centres, radii * min(1, math.sqrt(_ROOMY / len(things))))
    loose = np.isnan(boxes).any(1)
    cells, below = _grid(radii[loose])
    boxes[loose] = cells + np.array([0, height] * 2)
    if loose.any() and height:
        caption += ", and below it the objects that have no place there"
    marks = [
        _mark(thing, box, drawn=picture is None or apart, framed=boxed and not apart)
        for thing, box, apart in zip(things, boxes, loose, strict=True)
    ]
    solid = all(mark.solid in _SOLIDS for mark in marks)
    order = np.argsort(boxes[:, 3] if solid else -areas(boxes), kind="stable")
    placed = {indices[at]: marks[at] for at in order}
    return Drawing(round(max(height + below, _CELL), 1), picture, round(height, 1), placed, caption)


def embedded(image: ImageLike) -> tuple[str, Float[np.ndarray, " 2"]]:
    """A copy of bounded size and without metadata, and the size that the image's own pixels have."""
    picture = read_image(image)
    size = np.array(picture.size, float)
    picture.thumbnail((_PIXELS, _PIXELS))
    picture.info.clear()
    return data_address(picture, "JPEG"), size


def data_address(picture: Image.Image, kind: str) -> str:
    picture.save(file := io.BytesIO(), kind, quality=88)
    return f"data:image/{kind.lower()};base64,{base64.b64encode(file.getvalue()).decode()}"


def _apart(scene: Any, indices: list[int]) -> Float[np.ndarray, "things 2"]:
    points, centres = scene.positions[indices], from_above(scene, indices)
    # Things in one place, such as an object and its parts, would hide one another.
    hidden = np.triu((points[:, None] == points).all(-1), 1).any(0)
    return np.where(hidden[:, None], np.nan, centres)


def _fitted(points: Float[np.ndarray, "points 2"], margin: float) -> tuple[np.ndarray, float]:
    """The points in the middle of a drawing, in proportion, and its height."""
    low, high = np.nanmin(points, 0), np.nanmax(points, 0)
    frame = np.array([WIDTH, _HEIGHT])
    scale = min((frame - 2 * margin) / np.maximum(high - low, 1e-9))
    return (points - (low + high) / 2) * scale + frame / 2, _HEIGHT


def _around(centres: np.ndarray, radii: np.ndarray) -> Float[np.ndarray, "things 4"]:
    return np.concatenate([centres - radii, centres + radii], 1)


def _grid(radii: Float[np.ndarray, "things 1"]) -> tuple[Float[np.ndarray, "things 4"], float]:
    """Boxes in rows, and the height that they take."""
    columns = max(WIDTH // _CELL, math.ceil(math.sqrt(2 * len(radii))))
    cell, (row, column) = WIDTH / columns, np.divmod(np.arange(len(radii)), columns)
    boxes = _around((np.column_stack([column, row]) + 0.5) * cell, radii * cell / _CELL)
    return boxes, cell * math.ceil(len(radii) / columns)


def _mark(thing: Thing, box: np.ndarray, *, drawn: bool, framed: bool) -> Mark:
    x, y, width, height = np.round([*box[:2], *(box[2:] - box[:2])], 1).tolist()
    solid = thing.noun if thing.noun in _SOLIDS else "frame" if framed else "tile"
    shiny = thing.attributes.get("material") == "metal"
    return Mark(x, y, width, height, solid if drawn else None, thing.attributes.get("color"), shiny)
