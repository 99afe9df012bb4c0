"""What the executor gives: arrays that work under `jit`, and the answers that they stand for."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt8

from symvqa.executor.batch import Batch, row_text, static
from symvqa.language.domain import Domain
from symvqa.language.ir import RUNNABLE, Type


class Status(enum.IntEnum):
    """Whether there is an answer, and if not why."""

    OK = 0
    NO_REFERENT = enum.auto()
    """A presupposition fails, most likely because nothing fits."""
    AMBIGUOUS = enum.auto()
    """A presupposition fails, most likely because several things fit."""
    UNDETERMINED = enum.auto()
    """The presuppositions held in none of the sampled worlds."""
    MISSING_FACTS = enum.auto()
    """The program names an attribute, a relation or positions that the scene was not given."""
    INVALID_INPUT = enum.auto()
    """The scene has a NaN or numbers that are not probabilities, or its index is out of range."""
    OUT_OF_DOMAIN = enum.auto()
    """The image is not of the kind that the perception model knows."""
    TOO_MANY_OBJECTS = enum.auto()
    """The image has an object for every one of the perception model's slots, and perhaps more."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Result(Batch):
    """The answers' probabilities, given that the presuppositions hold.

    Attributes:
        distribution: over no and yes for a Bool, numbers from `first` up, a Value's outcomes, or objects.
            For a Set it holds each object's membership. The rest is zero.
        log_validity: the log-probability that the presuppositions hold.
        status: a `Status`.
        outcome: the likeliest place in `distribution`, or -1 if there is no answer.
        type: the program's place in `RUNNABLE`.
        first: what place 0 stands for: a number, or a column of the domain.
        scene: the scene's place in its flattened batch.
    """

    distribution: Float[Array, "*batch outcomes"]
    log_validity: Float[Array, "*batch"]
    status: Int[Array, "*batch"]
    outcome: Int[Array, "*batch"]
    type: Int[Array, "*batch"]
    first: Int[Array, "*batch"]
    scene: Int[Array, "*batch"]
    labels: UInt8[Array, "*batch bytes"]
    domain: Domain = static()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.status.shape

    @property
    def validity(self) -> Float[Array, "*batch"]:
        return jnp.exp(self.log_validity)

    @property
    def codes(self) -> Int[Array, "*batch"]:
        """The likeliest answers as `Targets.code`s. Where there is none, it is one that no answer has."""
        codes = self.outcome + jnp.where(self.type == RUNNABLE.index(Type.NUMBER), self.first, 0)
        return jnp.where(self.outcome >= 0, codes, -(2**31))

    def answers(self) -> Any:
        """The likeliest answers, nested as the batch is.

        Each is text (`"yes"`, `"3"`, `"red"`), an Object's index, a Set's indices, or None.
        """
        host = on_host(self)
        answers = np.full(len(host), None, object)
        answered, is_set = host.outcome >= 0, host.type == RUNNABLE.index(Type.SET)
        for lane in np.flatnonzero(answered & is_set):
            answers[lane] = np.flatnonzero(host.distribution[lane] > 0.5).tolist()
        # Lanes without labels of their own have few answers between them, so each is named once.
        lanes = np.flatnonzero(answered & ~is_set)
        first: Any = np.where(host.labels[lanes, 0] != 0, -1 - lanes, host.first[lanes].astype(np.int64))
        keys = (first << 23) + (np.asarray(host.outcome)[lanes] << 3) + host.type[lanes]
        _, examples, kinds = np.unique(keys, return_index=True, return_inverse=True)
        names = [outcome_name(host, lane, int(host.outcome[lane])) for lane in lanes[examples]]
        answers[lanes] = np.array(names, object)[kinds]
        return answers.reshape(self.shape).tolist()

    def confidences(self) -> Float[np.ndarray, "*batch"]:
        """The probability of each of `answers`, or 0. For a Set it is that of exactly those members."""
        host = on_host(self)
        weights, is_set = np.asarray(host.distribution), host.type == RUNNABLE.index(Type.SET)
        found = weights[np.arange(len(host)), host.outcome]
        found[is_set] = np.maximum(weights[is_set], 1 - weights[is_set]).prod(1)
        return np.where(host.outcome >= 0, found, 0).reshape(self.shape)


def on_host(result: Result) -> Result:
    """A flat batch of NumPy arrays."""
    return jax.tree.map(np.asarray, result).flat()


def outcome_name(result: Result, lane: int, outcome: int) -> str | int:
    """What a place in one lane's distribution stands for."""
    type, first = RUNNABLE[result.type[lane]], int(result.first[lane])
    if type is Type.BOOL:
        return "yes" if outcome else "no"
    if type is Type.NUMBER:
        return str(first + outcome)
    if type is not Type.VALUE:
        return outcome
    return result.domain.outcomes[first + outcome] if first >= 0 else labels_of(result.labels[lane])[outcome]


def labels_of(row: Any) -> list[str]:
    return row_text(row).split('"')
