"""What programs, scenes, targets and results share: they are pytrees that slice like arrays."""

from __future__ import annotations

import abc
import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import UInt8


def static() -> Any:
    """A field that is part of a pytree's structure, so that a change to it recompiles."""
    return dataclasses.field(metadata={"static": True})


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
        traced = any(
            isinstance(each, jax.core.Tracer) for each in jax.tree.leaves(key, lambda x: type(x) is list)
        )
        positions = (jax.numpy if traced else np).arange(math.prod(self.shape)).reshape(self.shape)[key]
        return _take(self, positions)

    def flat(self) -> Self:
        """With exactly one batch axis."""
        return self.reshape((math.prod(self.shape),))

    def reshape(self, shape: tuple[int, ...]) -> Self:
        axes = len(self.shape)
        return jax.tree.map(lambda each: each.reshape((*shape, *each.shape[axes:])), self)


@jax.jit
def _take(batch: Any, positions: Any) -> Any:
    return jax.tree.map(lambda each: each[positions], batch.flat())


def bucket(needed: int, least: int) -> int:
    """The size that makes room for `needed`: `least`, doubled as often as it takes.

    >>> bucket(3, 8), bucket(33, 8)
    (8, 64)
    """
    return least << (max(0, needed - 1) // least).bit_length()


def text_rows(texts: Sequence[bytes], width: int) -> UInt8[np.ndarray, "texts width"]:
    """Texts as an array, so that they slice with their batch and are no cause to recompile."""
    return np.frombuffer(b"".join(text.ljust(width, b"\0") for text in texts), np.uint8).reshape(
        len(texts), width
    )


def row_text(row: UInt8[np.ndarray, " width"]) -> str:
    return row.tobytes().rstrip(b"\0").decode()
