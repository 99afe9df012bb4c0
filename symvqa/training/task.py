"""What the training loop needs to know of a model."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from symvqa.language.domain import Domain
from symvqa.language.domain_file import load_domain
from symvqa.models.saving import domain_for
from symvqa.training.settings import Settings

M = TypeVar("M", bound=nnx.Module)
Metrics = dict[str, Float[Array, ""]]


class Task(abc.ABC, Generic[M]):
    """A model with its data and objective. A task keeps no state between steps, so a run resumes exactly.

    Attributes:
        model: with its initial weights. The loop trains its `nnx.Param`s, and carries its other variables.
    """

    model: M

    @abc.abstractmethod
    def batch(self, step: int) -> Any:
        """A pytree of host arrays that depends only on the config and the step. Threads call it ahead.

        Devices share each array's first axis. Any but this process's `local_rows` may be left empty.
        """

    def summary(self) -> str:
        """A line on the data that was found, by which a user can tell if some was missed."""
        return ""

    def prepare(self, model: M, batch: Any) -> Any:
        """The batch, after any work outside `jit` that needs the current weights."""
        return batch

    def augment(self, batch: Any, step: int) -> Any:
        """The batch, after any work on the devices that is compiled apart from the step."""
        return batch

    @abc.abstractmethod
    def loss(self, model: M, batch: Any, key: Array) -> tuple[Float[Array, ""], Metrics]:
        """What to minimise, and what else to log. The loop compiles it."""

    @abc.abstractmethod
    def validate(self, model: M) -> dict[str, float]:
        """Figures on held-out data. It leaves the model as it is."""

    @abc.abstractmethod
    def save(self, model: M, folder: Path) -> None:
        """Write the model as users load it. It gets a copy, which it may calibrate."""


def chosen_domain(settings: Settings, started: Domain | None) -> Domain:
    """The config's domain, which has to be that of the model that it starts from."""
    if started is None:
        return load_domain(settings.domain or "clevr")
    return domain_for("`start`", started, settings.domain, "`start`")


def in_batches(images: np.ndarray, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of one size, and which of their images are not padding.

    >>> [real.tolist() for _, real in in_batches(np.arange(3), 2)]
    [[True, True], [True, False]]
    """
    for first in range(0, len(images), size):
        yield np.resize(images[first : first + size], size), first + np.arange(size) < len(images)


def shares(flags: Mapping[str, Sequence[bool]]) -> dict[str, float]:
    """Figures of validation, from whatever was tried."""
    return {name: round(float(np.mean(right)), 6) for name, right in flags.items() if right}


def initialised(build: Callable[..., M], seed: int) -> M:
    """`build(rngs=...)`, with a generator that compiles in a fraction of the default one's time."""
    return nnx.jit(lambda number: build(rngs=nnx.Rngs(jax.random.key(number, impl="unsafe_rbg"))))(seed)
