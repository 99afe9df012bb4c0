"""Pictures, masks, boxes and visibility for scenes in CLEVR's format."""

import io
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt8
from PIL import Image

from symvqa.datasets.inputs.prefetch import cores, prefetched
from symvqa.language.errors import InputError
from symvqa.synthetic.camera import HEIGHT, WIDTH, check_size, scene_camera
from symvqa.synthetic.rendering.film import BATCH, develop, expose_bodies, expose_floor
from symvqa.synthetic.rendering.silhouettes import silhouettes
from symvqa.synthetic.rendering.stage import Stage, build_stage, check_scene, pixels_near_bodies

# Where a pixel on an edge is sampled besides its centre, in pixels. No two points share a row or a
# column, and together with `develop` they match the pixel filter of real images.
_EXTRA_ANGLES = 0.26 + np.arange(5) * 2 * np.pi / 5
_EXTRA = (0.46 * np.stack([np.cos(_EXTRA_ANGLES), np.sin(_EXTRA_ANGLES)])).astype(np.float32)
_EDGE_CONTRAST = 0.05  # A step in the square root of brightness that calls for more samples.
_GRAIN = 0.015  # The relative noise that a path tracer leaves on the objects.
_BRIGHTEST = 6.0  # Keeps a single sample on a highlight from whitening its pixel.


@dataclass(frozen=True)
class Rendering:
    """A picture and its annotations. Clutter counts as background.

    Attributes:
        image: sRGB pixels.
        labels: The index of the object at each pixel's centre, or -1.
        boxes: (x0, y0, x1, y1) round each object's visible pixels, x1 and y1 exclusive; zeros if it has none.
        visible_pixels: The area of each object's mask.
        visibility: That area over what it would be with nothing in front of the object, within the frame.
    """

    image: UInt8[np.ndarray, "height width 3"]
    labels: Int[np.ndarray, "height width"]
    boxes: Int[np.ndarray, "objects 4"]
    visible_pixels: Int[np.ndarray, " objects"]
    visibility: Float[np.ndarray, " objects"]

    @property
    def masks(self) -> Bool[np.ndarray, "objects height width"]:
        """The visible pixels of each object."""
        return self.labels == np.arange(len(self.boxes))[:, None, None]

    def png(self) -> bytes:
        """The picture as a PNG file."""
        return _png(self.image)

    def mask_png(self) -> bytes:
        """The masks as one grey PNG file: 0 for the background, and i + 1 for object i."""
        return _png((self.labels + 1).astype(np.uint8))


def _png(pixels: UInt8[np.ndarray, "height width ..."]) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=1, compress_type=zlib.Z_RLE)
    return buffer.getvalue()


def render(
    scene: Mapping[str, Any], *, width: int = WIDTH, height: int = HEIGHT, seed: int | None = None
) -> Rendering:
    """Draw a scene in CLEVR's format, from `Scene.to_clevr` or from a scene file.

    For an official scene the camera is recovered from `pixel_coords`. The horizontal field of view is the
    same at every size. `seed` moves the lamps and changes the grain; it defaults to the scene's
    `render_seed`, or else its `image_index`.
    """
    check_size(width, height)
    check_scene(scene)
    if seed is None:
        seed = scene.get("render_seed", scene.get("image_index", 0))
    rng = np.random.default_rng(seed)
    camera = scene_camera(scene)
    stage = build_stage(scene, camera, rng)
    rendering = draw(stage, len(scene["objects"]), width, height, rng)
    if stage.count == stage.hulls:
        return rendering
    # `draw` counts the rays that cross each body, and a vehicle is several.
    areas = [max(len(pixels), 1) for pixels, _, _ in silhouettes(scene, width, height)]
    return replace(rendering, visibility=rendering.visible_pixels / areas)


def render_many(
    scenes: Iterable[Mapping[str, Any]],
    *,
    width: int = WIDTH,
    height: int = HEIGHT,
    workers: int | None = None,
) -> Iterator[Rendering]:
    """`render` each scene, in order, on `workers` threads (one per core) that run only a little ahead."""
    if workers is not None and workers < 1:
        raise InputError(f"workers is {workers}; give 1 or more")
    yield from prefetched(partial(render, width=width, height=height), scenes, workers or cores())


def draw(stage: Stage, objects: int, width: int, height: int, rng: np.random.Generator) -> Rendering:
    """Light the floor, send a ray through each pixel near a body, then more through those on an edge."""
    pixels, owners = pixels_near_bodies(stage, width, height), stage.owners
    stage = jax.device_put(stage)
    backdrop, floor = expose_floor(stage, width, height)
    bare = np.asarray(backdrop).reshape(3, -1)
    radiance, labels = bare.copy(), np.full(height * width, -1, np.int8)

    def sample(pixels: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows, columns = np.divmod(pixels, width)
        centres = np.array([columns + (1 - width) / 2, rows + (1 - height) / 2], np.float32)
        colors, bodies, crossings = _expose(stage, floor, (centres[:, :, None] + offsets[:, None]) / width)
        colors = np.where(bodies < 0, bare.take(pixels, axis=1)[:, :, None], np.minimum(colors, _BRIGHTEST))
        return np.einsum("cps->cp", colors), bodies[:, 0], crossings

    colors, bodies, crossings = sample(pixels, np.zeros((2, 1), np.float32))
    colors *= 1 + _GRAIN * rng.standard_normal(len(pixels), np.float32) * (bodies >= 0)
    radiance[:, pixels], labels[pixels] = colors, bodies
    edges = _edges(radiance.reshape(3, height, width), labels.reshape(height, width)).take(pixels)
    radiance[:, pixels[edges]] = (colors[:, edges] + sample(pixels[edges], _EXTRA)[0]) / (1 + _EXTRA.shape[1])

    image = np.stack(tuple(np.asarray(develop(radiance.reshape(3, height, width)))), axis=-1)
    bodies = np.where(bodies < 0, -1, owners[bodies])
    labels[pixels] = np.where(bodies < objects, bodies, -1)
    boxes, areas = np.zeros((objects, 4), int), np.zeros(objects, int)
    for index in range(objects):
        rows, columns = np.divmod(pixels[bodies == index], width)
        if len(rows):
            boxes[index] = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
            areas[index] = len(rows)
    visibility = areas / np.maximum(crossings[:objects], 1)
    return Rendering(image, labels.reshape(height, width), boxes, areas, visibility)


def _expose(
    stage: Stage, floor: Float[Array, "2 3 cells"], points: Float[np.ndarray, "2 pixels samples"]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Run any number of points through the one compiled batch size."""
    shape, count = points.shape[1:], points[0].size
    padded = np.full((2, max(-(-count // BATCH), 1) * BATCH), np.nan, np.float32)
    padded[:, :count] = points.reshape(2, -1)
    batches = [
        expose_bodies(stage, floor, batch) for batch in np.split(padded, len(padded[0]) // BATCH, axis=1)
    ]
    colors, bodies, crossings = jax.tree.map(lambda *parts: np.concatenate(parts), *batches)
    return (
        np.stack(tuple(colors))[:, :count].reshape(3, *shape),
        bodies[:count].reshape(shape),
        crossings.reshape(len(batches), -1).sum(axis=0),
    )


def _edges(
    radiance: Float[np.ndarray, "3 height width"], labels: Int[np.ndarray, "height width"]
) -> Bool[np.ndarray, "height width"]:
    """Pixels that differ from a neighbour in their body, or sharply in brightness."""
    brightness = np.sqrt(radiance[0] + radiance[1] + radiance[2])
    edges = np.zeros(labels.shape, bool)
    for one, next_one in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        step = labels[one] != labels[next_one]
        step |= abs(brightness[one] - brightness[next_one]) > _EDGE_CONTRAST
        edges[one] |= step
        edges[next_one] |= step
    return edges
