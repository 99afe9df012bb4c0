"""What programs, scenes, targets and results share: they are pytrees that slice like arrays."""

from __future__ import annotations

import abc
import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import wrapt

from symvqa.language.errors import InputError

if TYPE_CHECKING:
    from jaxtyping import Int, UInt8

T = TypeVar("T")


def static(**default: Any) -> Any:
    """A field that is part of a pytree's structure, so that a change to it recompiles."""
    return dataclasses.field(metadata={"static": True}, **default)


def pytree(kind: type[T]) -> type[T]:
    """Makes a dataclass a pytree as soon as anything imports JAX, which a single answer never does."""
    wrapt.register_post_import_hook(lambda jax: jax.tree_util.register_dataclass(kind), "jax")
    return kind


class Batch(abc.ABC):
    """A pytree whose arrays all start with the axes in `shape`."""

    @property
    @abc.abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError(f"this {type(self).__name__} is a single one, not a batch")
        return self.shape[0]

    def __iter__(self) -> Iterator[Self]:
        return (self[position] for position in range(len(self)))

    def __getitem__(self, key: Any) -> Self:
        """Index like an array. Indices that are known are checked; traced ones clamp, as in JAX."""
        from symvqa.scenes.indexing import take

        return take(self, key)

    def on_device(self) -> Self:
        """In JAX's arrays."""
        from symvqa.scenes.indexing import placed

        return placed(self)

    def flat(self) -> Self:
        """With exactly one batch axis."""
        return self.reshape((math.prod(self.shape),))

    def reshape(self, shape: tuple[int, ...]) -> Self:
        axes = len(self.shape)
        return self.map(lambda array: array.reshape((*shape, *array.shape[axes:])))

    def map(self, function: Callable[[Any], Any]) -> Self:
        """With a function applied to every array."""

        def mapped(value: Any) -> Any:
            if isinstance(value, tuple):
                return getattr(type(value), "_make", tuple)(map(mapped, value))
            return None if value is None else function(value)

        batch: Any = self
        names = [field.name for field in dataclasses.fields(batch) if not field.metadata.get("static")]
        try:
            return dataclasses.replace(batch, **{name: mapped(getattr(batch, name)) for name in names})
        except TypeError as error:
            # By name, since JAX may not have been imported.
            if type(error).__name__ != "TracerArrayConversionError":
                raise
            raise InputError(
                f"this call reads the numbers of `{type(self).__name__}`, but `jit` or `grad` hides them\n"
                "help: there, use `pack`, `execute` and `loss`, and read the results outside"
            ) from None


def bucket(needed: int, least: int) -> int:
    """The size that makes room for `needed`: `least`, doubled as often as it takes.

    >>> bucket(3, 8), bucket(33, 8)
    (8, 64)
    """
    return least << (max(0, needed - 1) // least).bit_length()


def places_in(lengths: Sequence[int] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For lists of these lengths laid end to end, each item's list and its position there."""
    sizes = np.array(lengths, np.intp)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners]


def padded_rows(lists: Sequence[Sequence[int]], width: int, padding: int) -> Int[np.ndarray, "lists width"]:
    rows = np.full((len(lists), width), padding, np.int32)
    rows[places_in(list(map(len, lists)))] = np.fromiter(chain.from_iterable(lists), np.int32)
    return rows


def text_rows(texts: Sequence[bytes], width: int) -> UInt8[np.ndarray, "texts width"]:
    """Texts as an array, so that they slice with their batch and are no cause to recompile."""
    return np.frombuffer(b"".join(text.ljust(width, b"\0") for text in texts), np.uint8).reshape(
        len(texts), width
    )


def row_text(row: UInt8[np.ndarray, " width"]) -> str:
    return row.tobytes().rstrip(b"\0").decode()
