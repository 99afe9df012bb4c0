"""Precomputed object features and boxes, read an image at a time."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np
import safetensors
from jaxtyping import Float, Int, Shaped

from symvqa.datasets.documents import PathLike, read_json
from symvqa.datasets.files import typed
from symvqa.language.errors import InputError, located
from symvqa.scenes.scenes import Image


class Things(NamedTuple):
    """An image's objects.

    Attributes:
        existence: logits, where the objects are not all sure to be there.
    """

    values: Shaped[np.ndarray, "objects ..."]
    boxes: Float[np.ndarray, "objects 4"]
    existence: Float[np.ndarray, " objects"] | None = None


class ThingSource(Protocol):
    """Attributes:
    counts: of each image's objects.
    """

    images: list[Image]
    counts: Int[np.ndarray, " images"]

    def read(self, position: int) -> Things: ...


def open_features(path: PathLike) -> ThingSource:
    """A safetensors file, or the JSON index of GQA's HDF5 files."""
    with located(path):
        return _GqaObjects(Path(path)) if Path(path).suffix.lower() == ".json" else _Safetensors(Path(path))


class _Safetensors:
    def __init__(self, path: Path) -> None:
        try:
            self._path, self._file = path, safetensors.safe_open(path, "numpy")
        except safetensors.SafetensorError as error:
            raise InputError(f"it is not a safetensors file, or is cut off ({error})") from None
        shapes = {name: tuple(self._file.get_slice(name).get_shape()) for name in self._file.keys()}  # noqa: SIM118
        if len(shape := shapes.get("features", ())) != 3 or not all(shape):
            raise InputError("it needs `features`, of shape (images, objects, size)")
        for name, needed in (("boxes", (*shape[:2], 4)), ("counts", shape[:1]), ("image_ids", shape[:1])):
            if shapes.get(name, None if name == "boxes" else needed) != needed:
                raise InputError(f"it needs `{name}` of shape {needed}")
        self.counts = self._whole("counts") if "counts" in shapes else np.full(shape[0], shape[1])
        if not 0 <= self.counts.min() <= self.counts.max() <= shape[1]:
            raise InputError(f"`counts` go from 0 to the {shape[1]} objects that `features` has room for")
        if "image_ids" in shapes:
            self.images = [Image(None, id) for id in self._whole("image_ids").tolist()]
        else:
            self.images = [Image(None, row, image_index=row) for row in range(shape[0])]

    def _whole(self, name: str) -> np.ndarray:
        return self._file.get_tensor(name).astype(np.int64)

    def read(self, position: int) -> Things:
        arrays = (self._file.get_slice(name)[position : position + 1][0] for name in ("features", "boxes"))
        return _checked(
            f"{self._path}: image {position}", *(array[: self.counts[position]] for array in arrays)
        )


class _Entry(msgspec.Struct):
    count: int = msgspec.field(name="objectsNum")
    idx: int
    file: int


class _GqaObjects:
    """`gqa_objects_info.json` says which row of which `gqa_objects_N.h5` beside it holds each image."""

    def __init__(self, path: Path) -> None:
        import h5py

        entries: dict[str, _Entry] = typed(read_json(path), dict[str, _Entry])
        if not entries:
            raise InputError("it lists no images")
        self.images, self._entries = [Image(None, entry) for entry in entries], list(entries.values())
        self.counts = np.array([entry.count for entry in self._entries], int)
        self._files: dict[int, Any] = {}
        for number in sorted({entry.file for entry in self._entries}):
            name = path.with_name(f"{path.stem.removesuffix('_info')}_{number}.h5")
            try:
                file = h5py.File(name, "r")
                self._files[number] = name, file["features"], file["bboxes"]
            except (OSError, KeyError) as error:
                raise InputError(f"it needs {name.name}, with `features` and `bboxes` ({error})") from None
        for image, entry in entries.items():
            name, features, _ = self._files[entry.file]
            if not (0 <= entry.idx < features.shape[0] and 0 <= entry.count <= features.shape[1]):
                raise InputError(f"image {image} lies outside {name.name}, whose shape is {features.shape}")

    def read(self, position: int) -> Things:
        entry = self._entries[position]
        name, *arrays = self._files[entry.file]
        return _checked(f"{name}: row {entry.idx}", *(array[entry.idx, : entry.count] for array in arrays))


def _checked(place: str, features: np.ndarray, boxes: np.ndarray) -> Things:
    things = Things(features.astype(np.float32, copy=False), boxes.astype(np.float32, copy=False))
    if not (np.isfinite(things.values).all() and np.isfinite(things.boxes).all()):
        raise InputError(f"{place}: it has numbers that are not finite")
    return things
