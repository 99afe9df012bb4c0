"""Programs as data: the module calls of a batch, ordered so that calls of one kind are together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Int

from symvqa.language.domain import Attribute, Concept, Domain, Relation
from symvqa.language.errors import ProgramError
from symvqa.language.ir import Node, Type, is_step, node
from symvqa.language.program import Program

SETS, VALUES, POOLED = range(3)
"""The banks of registers: maps of sets, maps of numbers, truths and values, and the classifier's vectors."""


class Kind(NamedTuple):
    """Modules of one shape: how many inputs they have, and the banks that they read and write."""

    arity: int
    reads: int = SETS
    writes: int = SETS


KINDS = {
    "scene": Kind(0), "filter": Kind(1), "unique": Kind(1), "relate": Kind(1), "same": Kind(1),
    "intersect": Kind(2), "union": Kind(2), "query": Kind(1, SETS, VALUES),
    "compare": Kind(2, VALUES, VALUES), "pool": Kind(1, VALUES, POOLED),
}  # fmt: skip
ANSWERED = (Type.NUMBER, Type.BOOL, Type.VALUE)
_KIND_OF = dict.fromkeys(["count", "exist"], "query") | dict.fromkeys(["==", "<", ">"], "compare")
_SCENE, _WAVES = node("scene", (), Type.SET), 32


class Call(NamedTuple):
    """A module that computes `step`. `module` is its place among its kind, and `token` among all."""

    step: Node
    kind: str
    module: int
    token: int
    inputs: tuple[Node, ...]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Schedule:
    """Attributes:
    calls: each one's module, image, two input registers and output register.
    bounds: where the calls of each kind begin, in waves that depend only on earlier ones.
    sizes: of the banks.
    """

    calls: Int[Any, "calls 5"]
    bounds: Int[Any, "waves kinds"]
    sizes: tuple[int, ...] = field(metadata={"static": True})


Registers = list[dict[tuple[int, Node], int]]
"""For each bank, the register of each image's steps."""


class Vocabulary:
    """A domain's modules, which are CLEVR's functions, and the answers that the classifier chooses from."""

    def __init__(self, domain: Domain, most: int) -> None:
        attributes = [attribute for attribute in domain.attributes if len(attribute.values) > 1]
        tokens = [
            *((name, None) for name in ("scene", "unique", "intersect", "union", "pool", *_KIND_OF)),
            *(("filter", _key(a.concept(at))) for a in attributes for at in range(len(a.values))),
            *(("relate", _key(way)) for r in domain.relations for way in dict.fromkeys([r, r.inverse])),
            *((name, _key(attribute)) for name in ("same", "query", "==") for attribute in attributes),
        ]
        self.domain, self.counts = domain, dict.fromkeys(KINDS, 0)
        self.tokens: dict[tuple[str, Any], tuple[str, int, int]] = {}
        for token in tokens:
            kind = _KIND_OF.get(token[0], token[0])
            self.tokens[token] = kind, self.counts[kind], len(self.tokens)
            self.counts[kind] += 1
        self._numbers = tuple(map(str, range(most + 1)))
        answers = dict.fromkeys(["no", "yes", *self._numbers, *domain.outcomes])
        self.answers = {answer: place for place, answer in enumerate(answers)}
        self.calls = lru_cache(2**17)(lambda program: tuple(self._calls(program)))

    def choices(self, step: Node) -> np.ndarray:
        """Which of the answers a step can give."""
        named = step.outcomes if step.detail else ("no", "yes") if step.type is Type.BOOL else self._numbers
        return np.bincount([self.answers[answer] for answer in named], minlength=len(self.answers)) > 0

    def can_give(self, program: Program, answer: int) -> bool:
        """Whether modules can run a program, and it can have the answer at this place."""
        try:
            self.calls(program)
        except ProgramError:
            return False
        return program.type in ANSWERED and answer >= 0 and bool(self.choices(program.root)[answer])

    def _calls(self, program: Program) -> Iterator[Call]:
        """A step with several concepts or operands is a chain of calls, each of which takes one more."""
        if not program.steps:
            raise ProgramError(f"no neural module computes `{program}`")
        for step in program.steps:
            name, arguments, chain = step.operation, step.arguments, [(step, step.arguments)]
            if name == "select":
                yield Call(_SCENE, *self.tokens["scene", None], ())
                name, arguments = "filter", (_SCENE, *arguments)
            if name in ("filter", "intersect", "union"):
                ends = range(len(step.arguments) - len(arguments) + 2, len(step.arguments))
                parts = [*(node(step.operation, step.arguments[:end], Type.SET) for end in ends), step]
                chain = list(
                    zip(parts, zip([arguments[0], *parts], arguments[1:], strict=False), strict=True)
                )
            for part, given in chain:
                inputs = tuple(filter(is_step, given))
                found = self.tokens.get((name, _key(given[-1].detail) if given else None))
                if not found or not _fit(KINDS[found[0]], step, inputs):
                    raise ProgramError(
                        f"no neural module computes `{Program(part, self.domain)}`",
                        help="there are modules for CLEVR's functions; the symbolic executor runs the rest",
                    )
                yield Call(part, *found, inputs)

    def schedule(self, asked: Sequence[tuple[int, Program]], room: int) -> tuple[Schedule, Registers]:
        """For some images' programs. Equal steps about one image are one call.

        Args:
            room: the questions that a batch usually has. Batches of that size then have arrays of one shape.
        """
        registers: Registers = [{}, {}, {}]
        waves, rows, order = dict[tuple[int, Node], int](), [], {kind: at for at, kind in enumerate(KINDS)}
        for image, program in asked:
            for step, name, module, _, inputs in self.calls(program):
                if (image, step) in waves:
                    continue
                kind, keys = KINDS[name], [(image, source) for source in inputs]
                wave = waves[image, step] = max((waves[key] + 1 for key in keys), default=0)
                out = registers[kind.writes][image, step] = len(registers[kind.writes])
                first, second, *_ = (*(registers[kind.reads][key] for key in keys), 0, 0)
                rows.append((wave, order[name], module, image, first, second, out))
                if kind.writes == VALUES:
                    rows.append((wave, order["pool"], 0, image, out, 0, out))
        registers[POOLED] = registers[VALUES]
        sizes = tuple(_doubled(n * room, len(bank)) for n, bank in zip((10, 2, 2), registers, strict=True))
        table = np.array(sorted(rows), np.int32).reshape(-1, 7)
        starts = np.arange(_doubled(_WAVES, max(waves.values(), default=0) + 1))[:, None] * len(KINDS)
        bounds = np.searchsorted(table[:, 0] * len(KINDS) + table[:, 1], starts + np.arange(len(KINDS) + 1))
        calls = np.pad(table[:, 2:], [(0, sum(sizes) - len(table)), (0, 0)])
        return Schedule(calls, bounds.astype(np.int32), sizes), registers


def _key(detail: Any) -> Any:
    """What tells a function's modules apart, whatever a domain calls it."""
    if isinstance(detail, Concept):
        return detail.attribute.index, detail.mask
    if isinstance(detail, Relation):
        return detail.index, detail.flipped
    return detail.index if isinstance(detail, Attribute) else detail


def _fit(kind: Kind, step: Node, inputs: tuple[Node, ...]) -> bool:
    """Whether a step is as in CLEVR: with no weight, and comparing only counts or one attribute's values."""
    if kind.reads == VALUES:
        compared = {(source.type, source.detail) for source in inputs}
        return len(inputs) == 2 and len(compared) == 1 and inputs[0].type in (Type.NUMBER, Type.VALUE)
    return len(inputs) == kind.arity and (step.type is not Type.SET or step.detail is None)


def _doubled(size: int, needed: int) -> int:
    return size << max(0, -(-needed // size) - 1).bit_length()
