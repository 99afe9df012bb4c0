"""A semantics: how programs are lowered, and how the machine reads a soft scene."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, ProgramError, Unsupported
from symvqa.language.ir import Node, Type, walk
from symvqa.language.operations import OPERATIONS
from symvqa.language.program import Program
from symvqa.vector.lowering.coverage import first_uncovered

if TYPE_CHECKING:
    from jaxtyping import Array

    from symvqa.vector.layout import Layout
    from symvqa.vector.lowering.lowered import Lowered
    from symvqa.vector.machine import Outcome
    from symvqa.vector.pairing import Pairing


# Methods import the machine when they are called, since a single true answer needs neither it nor JAX.
@dataclass(frozen=True)
class Semantics:
    """A semantics in which sets are vectors of probabilities. With no settings but a name it is `meanfield`.

    `crisp` is `hardened=True`. `threshold` is `folded=False`, and its `unique`, `same` and `query` are those
    of `meanfield`, which is our choice and not Prob-NSVQA's. `loss` refuses any setting but `weighted`.

    Attributes:
        folded: whether a repeated fact counts once. If not, operations run as written, and `count` and
            `exist` take only the objects above 0.7.
        hardened: whether each fact is first replaced by its likeliest outcome: for a Bernoulli, above 0.5.
        worlds: if not zero, how many crisp worlds are sampled and run.
        weighted: whether every operation that can have a weight is lowered with one.
        conjunction: a t-norm on two arrays of one shape, such as `jnp.minimum`. By default it is the product.
            On a crisp scene every t-norm gives the true answer.
    """

    name: str
    folded: bool = True
    hardened: bool = False
    worlds: int = 0
    weighted: bool = False
    conjunction: Callable[[Any, Any], Any] | None = None

    exact: ClassVar[bool] = False
    """Whether results are the true probabilities, which takes the exact engine."""
    logits: ClassVar[bool] = False
    """Whether it reads a scene's scores as they are, and their `modules`."""
    heaviest: ClassVar[int] = 1
    """The most that an operation's weight may be."""

    def weights_of(self, program: Program) -> tuple[float, ...]:
        """For each of `Program.steps`, as set by hand. It is empty if none is and none will be given."""
        given = [step.detail if step.type is Type.SET else None for step in program.steps]
        if not self.weighted and set(given) <= {None}:
            return ()
        weights = tuple(1.0 if weight is None else weight for weight in given) or (1.0,)
        if max(weights) > self.heaviest:
            raise ProgramError(
                f"under `{self.name}` a weight is at most {self.heaviest}, not {max(weights):g}"
            )
        return weights

    def lower(self, program: Program, step: Node | None = None) -> Lowered:
        """A program, or one of its steps as a program of its own that reads the whole one's weights."""
        from symvqa.vector.lowering.lowered import lowered

        if uncovered := first_uncovered(walk(step) if step else program.nodes):
            raise Unsupported(f"`{self.name}` cannot run {uncovered[1]}")
        slots = {
            node: slot
            for slot, node in enumerate(program.steps)
            if OPERATIONS[node.operation].weighted and (self.weighted or node.detail is not None)
        }
        return lowered(self._scope(program.domain, slots), step or program.root, self.weights_of(program))

    def _scope(self, domain: Domain, weights: Mapping[Node, int]) -> Any:
        from symvqa.vector.lowering.lower import Rules, Scope

        return Scope(domain, Rules(self.name, self.folded, not self.conjunction, weights))

    def can_run(self, program: Program) -> bool:
        """Whether it has all of a program's operations."""
        try:
            self.lower(program)
        except ProgramError:
            return False
        return True

    def fitted(self, layout: Layout) -> Layout:
        """With its own kinds of instruction."""
        return layout

    def can_run_code_of(self, other: Semantics) -> bool:
        return other._dialect() == self._dialect()

    def _dialect(self) -> object:
        return self.folded

    def on_the_machine(self) -> Semantics:
        """What the vector machine runs in its place."""
        return self

    def outcome(self, pairing: Pairing, key: Array | None) -> Outcome:
        """In plain probabilities."""
        from symvqa.vector import running

        if self.worlds:
            return running.over_worlds(pairing, self.worlds, key)
        return running.in_probabilities(pairing, self.conjunction, self.hardened)

    @property
    def has_a_likelihood(self) -> bool:
        return self.folded and not (self.hardened or self.worlds or self.conjunction)

    def log_outcome(self, pairing: Pairing) -> Outcome:
        """In logarithms, for the loss."""
        from symvqa.vector import running

        return running.in_logarithms(pairing)


def sampled(worlds: int = 4096) -> Semantics:
    """The `sampled` semantics, with a chosen number of worlds."""
    if worlds < 1:
        raise InputError(f"sampling needs at least one world, not {worlds}")
    return Semantics("sampled", worlds=worlds)
