"""What the executor gives: arrays that work under `jit`, and the answers that they stand for."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from symvqa.language.domain import Domain
from symvqa.language.errors import InputError
from symvqa.language.ir import RUNNABLE, Type
from symvqa.scenes.batch import Batch, pytree, row_text, static
from symvqa.scenes.numbers import IMPOSSIBLE, namespace

if TYPE_CHECKING:
    from jaxtyping import Array, Float, Int, UInt8


class Method(enum.IntEnum):
    """How probabilities were computed."""

    EXACT = 0
    """The true distribution."""
    SAMPLED = enum.auto()
    """From sampled worlds, with a standard error."""
    APPROXIMATE = enum.auto()
    """By a semantics that does not promise the true distribution."""


class Status(enum.IntEnum):
    """Whether there is an answer, and if not why."""

    OK = 0
    """There is an answer."""
    NO_REFERENT = enum.auto()
    """A presupposition fails, most likely because nothing fits."""
    AMBIGUOUS = enum.auto()
    """A presupposition fails, most likely because several things fit."""
    UNDETERMINED = enum.auto()
    """The presuppositions held in none of the sampled worlds."""
    MISSING_FACTS = enum.auto()
    """The program names an attribute, a relation or positions that the scene was not given."""
    INVALID_INPUT = enum.auto()
    """The scene has a NaN or numbers that are not probabilities, or an index or weight is out of range."""
    OUT_OF_DOMAIN = enum.auto()
    """The image is not of the kind that the perception model knows."""
    TOO_MANY_OBJECTS = enum.auto()
    """The image has an object for every one of the perception model's slots, and perhaps more."""


@pytree
@dataclass(frozen=True, eq=False)
class Result(Batch):
    """The answers' probabilities, given that the presuppositions hold.

    Attributes:
        distribution: over no and yes for a Bool, numbers from `first` up, a Value's outcomes, or objects.
            For a Set it holds each object's membership. The rest is zero. Numbers that are not whole, or lie
            far apart, are in increasing order instead, and `outcomes` names them.
        log_validity: the log-probability that the presuppositions hold.
        status: a `Status`.
        outcome: the likeliest place in `distribution`, or -1 if there is no answer.
        probability: of the likeliest answer, or 0 if there is none. For a Set, of exactly those members.
        method: a `Method`.
        error: the largest standard error of any of its probabilities: 0 if exact, and NaN if approximate.
        first: what place 0 stands for: a number, or a column of the domain.
        scene: the scene's place in its flattened batch.
    """

    distribution: Float[Array, "*batch outcomes"]
    log_validity: Float[Array, "*batch"]
    status: Int[Array, "*batch"]
    outcome: Int[Array, "*batch"]
    probability: Float[Array, "*batch"]
    method: Int[Array, "*batch"]
    error: Float[Array, "*batch"]
    type: Int[Array, "*batch"]
    """The program's place in `RUNNABLE`."""
    first: Int[Array, "*batch"]
    scene: Int[Array, "*batch"]
    labels: UInt8[Array, "*batch bytes"]
    """The outcomes as text, if they are neither counted from `first` nor an attribute's."""
    domain: Domain = static()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.status.shape

    @property
    def validity(self) -> Float[Array, "*batch"]:
        """The probability that the presuppositions hold."""
        return namespace(self.log_validity).exp(self.log_validity)

    @property
    def codes(self) -> Int[Array, "*batch"]:
        """The likeliest answers as numbers, as in `Targets.code`.

        It is -2^31 if there is no answer, or if the answer is a number that `outcomes` has to name.
        """
        xp = namespace(self.outcome)
        number = self.type == RUNNABLE.index(Type.NUMBER)
        coded = (self.outcome >= 0) & ~(number & (self.labels[..., 0] != 0))
        return xp.where(coded, self.outcome + xp.where(number, self.first, 0), -(2**31))

    def outcomes(self) -> list[str | int]:
        """For a single result, what the first places of its `distribution` stand for.

        >>> from symvqa import Scenes, execute, pack
        >>> scene = Scenes.from_probabilities({"size": [[0.5, 0.5]]})
        >>> result = execute(pack("count(select(small)) / 2"), scene)
        >>> result.outcomes(), result.distribution[:2].tolist()
        (['0', '0.5'], [0.5, 0.5])
        """
        if self.shape:
            raise InputError("each result of a batch has its own outcomes; index it first")
        host, type = on_host(self), RUNNABLE[int(self.type)]
        count = 2 if type is Type.BOOL else host.distribution.shape[1]
        if host.labels[0, 0]:
            return [*labels_of(host.labels[0])]
        if type is Type.VALUE:
            count = next(
                len(found.outcomes) for found in self.domain.attributes if found.column == host.first[0]
            )
        return outcome_names(host, 0, range(count))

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
        first: Any = np.where(
            host.labels[lanes, 0] != 0, -(2**32) - lanes, host.first[lanes].astype(np.int64)
        )
        keys = (first << 23) + (np.asarray(host.outcome)[lanes] << 3) + host.type[lanes]
        _, examples, kinds = np.unique(keys, return_index=True, return_inverse=True)
        names = [outcome_names(host, lane, [int(host.outcome[lane])])[0] for lane in lanes[examples]]
        answers[lanes] = np.array(names, object)[kinds]
        return answers.reshape(self.shape).tolist()


def status_of(
    log_validity: Any,
    ambiguous: Any,
    method: Any,
    *,
    min_validity: Any,
    informed: Any,
    usable: Any,
    refusal: Any,
) -> Any:
    """Each lane's `Status`, in NumPy or JAX arrays.

    Args:
        ambiguous: whether the presupposition that is likeliest to fail does so because several things fit.
        informed: whether the scene has everything that the program names.
        usable: whether the scene's numbers, its index and the weights are in range.
        refusal: as in `Scenes`.
    """
    xp, possible = namespace(log_validity), log_validity > IMPOSSIBLE / 2
    status = xp.where(ambiguous, int(Status.AMBIGUOUS), int(Status.NO_REFERENT))
    for holds, instead in (
        (~possible & (method == int(Method.SAMPLED)), Status.UNDETERMINED),
        (possible & (xp.exp(log_validity) >= min_validity), Status.OK),
        (~informed, Status.MISSING_FACTS),
        (~usable, Status.INVALID_INPUT),
    ):
        status = xp.where(holds, int(instead), status)
    return (status if refusal is None else xp.where(refusal > 0, refusal, status)).astype(xp.int32)


def widened(rows: Any, width: int) -> Any:
    """With zeros at the end of each row, up to a width."""
    return namespace(rows).pad(rows, ((0, 0), (0, max(0, width - rows.shape[1]))))


def on_host(result: Result) -> Result:
    """A flat batch of NumPy arrays."""
    return result.map(np.asarray).flat()


def outcome_names(result: Result, lane: int, places: Iterable[int]) -> list[str | int]:
    """What some places in one lane's distribution stand for."""
    type, first = RUNNABLE[result.type[lane]], int(result.first[lane])
    if result.labels[lane, 0]:
        labels = labels_of(result.labels[lane])
        return [labels[place] for place in places]
    if type is Type.BOOL:
        return ["yes" if place else "no" for place in places]
    if type is Type.NUMBER:
        return [str(first + place) for place in places]
    return [result.domain.outcomes[first + place] if type is Type.VALUE else place for place in places]


def labels_of(row: Any) -> list[str]:
    return row_text(row).split('"')
