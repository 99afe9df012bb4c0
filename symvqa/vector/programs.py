"""Programs as arrays."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt8

from symvqa.language.domain import Domain, named_slot
from symvqa.language.ir import RUNNABLE
from symvqa.language.program import Program
from symvqa.scenes.batch import Batch, places_in, static, text_rows
from symvqa.vector.instructions import KINDS, MOST_SLOTS, REGISTER, WEIGHED, Kind, Unit
from symvqa.vector.layout import Layout, Plan, label_text, needed_layout
from symvqa.vector.lowering.lowered import Lowered

if TYPE_CHECKING:
    from symvqa.vector.semantics import Semantics


class Units(NamedTuple):
    """The units at one depth of `where`, with an axis of bodies for each level above.

    Attributes:
        weighing: if there are weights, the step that each word of `code` is relaxed by, or 0.
        answer: the words of each one's `ANSWER`.
        uses: each one's kinds of instruction.
        plain: as in `Unit`.
    """

    code: Int[Array, "*units rounds words"]
    weighing: Int[Array, "*units rounds words"] | None
    answer: Int[Array, "*units fields"]
    masks: Bool[Array, "*units masks window"]
    picks: Int[Array, "*units"]
    uses: Bool[Array, "*units kinds"]
    plain: Bool[Array, "*units"]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class Programs(Batch):
    """Packed programs, made by `pack`. Slices of one `Programs` share a compilation.

    Attributes:
        layout: the shape that they are padded to.
        semantics: the one that they were packed for.
        weights: as written in the programs, for each of `Program.steps`.
    """

    units: tuple[Units, ...]
    reading: Int[Array, "*batch 3"]
    """Each program's place in `RUNNABLE`, and its `Lowered.first` and `Lowered.subtracted`."""
    labels: UInt8[Array, "*batch bytes"]
    named: Bool[Array, "*batch slots"]
    """By `named_slot`, what each program needs a scene to know."""
    weights: Float[Array, "*batch steps"] | None
    domain: Domain = static()
    layout: Layout = static()
    semantics: Semantics = static()
    unused: int = static(default=0)
    """A bit for each kind of instruction that is left out of the compilation."""
    sources: Sequence[Program] | None = static(default=None)
    """Under `probabilistic`, the programs themselves, for the exact engine."""
    source: Int[Array, "*batch"] | None = None
    """Each program's place in `sources`."""
    exact_only: Bool[Array, "*batch"] | None = None
    """If there are any, the programs that the vector machine cannot run."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.reading.shape[:-1]

    def specialised(self) -> Programs:
        """The same programs, to be compiled with only the instructions that they use. Call it outside `jit`.

        That compilation is shorter, its code is quicker, and it serves their slices, but not other programs.
        """
        used = np.any([np.asarray(units.uses).reshape(-1, len(KINDS)).any(0) for units in self.units], 0)
        unused = sum(kind.bit for kind in KINDS if not used[kind.number])
        return dataclasses.replace(self, unused=unused)

    def with_sources(self, sources: Sequence[Program], source: np.ndarray) -> Programs:
        """Only the exact engine needs them, and under `jit` new ones are a cause to recompile."""
        if not self.semantics.exact:
            return self
        return dataclasses.replace(self, sources=sources, source=source.astype(np.int32))  # type: ignore[arg-type]

    def for_the_machine(self) -> Programs:
        if not self.semantics.exact:
            return self
        return dataclasses.replace(
            self, sources=None, source=None, exact_only=None, semantics=self.semantics.on_the_machine()
        )

    def __repr__(self) -> str:
        return f"Programs(shape={self.shape}, domain={self.domain.name!r}, semantics={self.semantics.name!r})"


def pack_lowered(
    programs: Sequence[Lowered], domain: Domain, semantics: Semantics, layout: Layout | None = None
) -> Programs:
    needed = needed_layout(programs, domain)
    layout = semantics.fitted(layout or needed.rounded_up())
    layout.check_holds(needed)
    units, shape = [], [len(programs)]
    layer = dict(enumerate(program.unit for program in programs))
    for depth, level in enumerate(layout.levels):
        units.append(_pack_units(layer, shape, layout, layout.plan(depth)))
        shape = [*shape, level.bodies]
        layer = {
            at * level.bodies + k: body for at, unit in layer.items() for k, body in enumerate(unit.bodies)
        }
    named = np.zeros((len(programs), named_slot(domain, None) + 1), bool)
    owners = places_in([len(program.named) for program in programs])[0]
    named[owners, [slot for program in programs for slot in program.named]] = True
    reading = np.array(
        [(RUNNABLE.index(program.type), program.first, program.subtracted) for program in programs], np.int32
    )
    labels = text_rows([label_text(program) for program in programs], layout.labels)
    weights = np.ones((len(programs), layout.weights), np.float32)
    places = places_in([len(program.weights) for program in programs])
    weights[places] = [weight for program in programs for weight in program.weights]
    arrays: dict[str, Any] = {"reading": reading, "labels": labels, "named": named}
    arrays["weights"] = weights if layout.weights else None
    if any(exact_only := [program.exact_only for program in programs]):
        arrays["exact_only"] = np.array(exact_only)
    return Programs(tuple(units), **arrays, domain=domain, layout=layout, semantics=semantics)


def _pack_units(layer: dict[int, Unit], shape: list[int], layout: Layout, plan: Plan) -> Units:
    count, units, at = np.prod(shape), list(layer.values()), np.array(list(layer), np.intp)
    instructions = [instruction for unit in units for instruction in unit.instructions]
    owners = np.repeat(at, [len(unit.instructions) for unit in units])
    starts = [plan.word(instruction) for instruction in instructions]
    instruction, offset = places_in([instruction.kind.words for instruction in instructions])
    places = owners[instruction], np.array(starts, np.intp)[instruction] + offset
    words = np.fromiter(chain.from_iterable(instruction.words for instruction in instructions), np.int64)
    operands = np.array([operand for kind in plan.starts for operand in kind.operands * kind.slots], bool)
    operands = operands[places[1] % max(1, plan.words)]

    code = np.zeros((count, plan.rounds * plan.words), np.int32)
    code[places] = np.where(operands, _located(words * operands, plan), words)
    weighing = None
    if layout.weights:
        weighing = np.zeros(code.shape, np.int16)
        weighing[places] = words * operands >> WEIGHED
    answer, uses = np.zeros((count, Kind.ANSWER.words), np.int32), np.zeros((count, len(KINDS)), bool)
    words = np.array([unit.answer for unit in units], np.int64).reshape(-1, Kind.ANSWER.words)
    answer[at] = np.where(Kind.ANSWER.operands, _located(words * Kind.ANSWER.operands, plan), words)
    uses[owners, [instruction.kind.number for instruction in instructions]] = True
    picks = np.zeros(count, np.int32)
    picks[at] = [unit.picks for unit in units]
    plain = np.zeros(count, bool)
    plain[at] = [unit.plain for unit in units]

    masks = np.zeros((count, layout.masks, layout.window), bool)
    owners, slots = places_in([len(unit.masks) for unit in units])
    size, full = (layout.window + 7) // 8, (1 << layout.window) - 1
    rows = text_rows([(mask & full).to_bytes(size, "little") for unit in units for mask in unit.masks], size)
    masks[at[owners], slots] = np.unpackbits(rows, 1, layout.window, "little")

    rounds = (count, plan.rounds, plan.words)
    arrays: Any = (
        code.reshape(rounds),
        weighing if weighing is None else weighing.reshape(rounds),
        answer,
        masks,
        picks,
        uses,
        plain,
    )
    return jax.tree.map(lambda array: array.reshape(*shape, *array.shape[1:]), Units(*arrays))


def _located(operands: np.ndarray, plan: Plan) -> np.ndarray:
    """Operands without their weights, and with the places that their registers have under a plan."""
    operands = operands & (1 << WEIGHED) - 1
    place, slot = np.divmod((operands >> 2) - 1, MOST_SLOTS)
    round, kind = np.divmod(place, len(KINDS))
    first = np.array([plan.starts.get(kind, (0, 0))[1] for kind in KINDS])
    written = np.array([plan.registers[kind.distributes] for kind in KINDS])
    return np.where(
        operands & REGISTER, 1 + round * written[kind] + first[kind] + slot << 2 | operands & 3, operands
    )
