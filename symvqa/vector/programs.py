"""Programs as arrays."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt8

from symvqa.language.domain import Domain, named_slot
from symvqa.language.domain_file import DomainLike
from symvqa.language.forms import ProgramLike, checked
from symvqa.language.ir import RUNNABLE, Program
from symvqa.scenes.batch import Batch, places_in, static, text_rows
from symvqa.vector.instructions import Instruction, Kind, Unit
from symvqa.vector.layout import Layout, label_text, needed_layout
from symvqa.vector.lowering.lower import lower
from symvqa.vector.lowering.lowered import Lowered
from symvqa.vector.semantics import Semantics, find_semantics


class Units(NamedTuple):
    """The units at one depth of `where`, with an axis of bodies for each level above.

    Attributes:
        length: 0 where there is no unit.
        rank: units with like instructions have close ranks.
    """

    code: Int[Array, "*units steps fields"]
    masks: Bool[Array, "*units masks window"]
    length: Int[Array, "*units"]
    picks: Int[Array, "*units"]
    rank: Int[Array, "*units"]


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class Programs(Batch):
    """Packed programs, made by `pack`.

    Attributes:
        reading: each program's place in `RUNNABLE`, and its `Lowered.first` and `Lowered.subtracted`.
        named: by `named_slot`, what each program needs a scene to know.
        weights: as set by hand, for each of `Program.steps`.
        sources: under `probabilistic`, the programs themselves, for the exact engine.
        source: each program's place in `sources`.
        unused: a bit for each kind of instruction that is left out of the compilation.
    """

    units: tuple[Units, ...]
    reading: Int[Array, "*batch 3"]
    labels: UInt8[Array, "*batch bytes"]
    named: Bool[Array, "*batch slots"]
    weights: Float[Array, "*batch steps"] | None
    domain: Domain = static()
    layout: Layout = static()
    semantics: Semantics = static()
    unused: int = static(default=0)
    sources: Sequence[Program] | None = static(default=None)
    source: Int[Array, "*batch"] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.reading.shape[:-1]

    @property
    def kinds(self) -> tuple[Kind, ...]:
        return tuple(each for each in self.layout.kinds if not self.unused >> each & 1)

    def specialised(self) -> Programs:
        """The same programs, to be compiled with only the instructions that they use. Call it outside `jit`.

        That compilation is shorter and serves their slices, but not other programs.
        """
        used = {kind for each in self.units for kind in np.unique(np.asarray(each.code)[..., 0]).tolist()}
        unused = sum(1 << each for each in set(self.layout.kinds) - used - {Kind.WEIGHT})
        return dataclasses.replace(self, unused=unused)

    def with_sources(self, sources: Sequence[Program], source: np.ndarray) -> Programs:
        """Only the exact engine needs them, and under `jit` new ones are a cause to recompile."""
        if not self.semantics.exact:
            return self
        return dataclasses.replace(self, sources=sources, source=source.astype(np.int32))  # type: ignore[arg-type]

    def for_the_machine(self) -> Programs:
        if not self.semantics.exact:
            return self
        semantics = find_semantics("meanfield", self.semantics.weighted)
        return dataclasses.replace(self, sources=None, source=None, semantics=semantics)

    def __repr__(self) -> str:
        return f"Programs(shape={self.shape}, domain={self.domain.name!r}, semantics={self.semantics.name!r})"


def pack(
    programs: ProgramLike | Iterable[ProgramLike],
    domain: DomainLike | None = None,
    *,
    semantics: Semantics | str = "probabilistic",
    layout: Layout | None = None,
    weighted: bool = False,
) -> Programs:
    """Turn one program, or many, into arrays.

    Args:
        domain: for programs given as text. By default that of the other programs, or CLEVR.
        layout: pins the shapes, so that batches packed apart share one compilation.
        weighted: make room for the `weights` of `execute` and `loss`.

    >>> pack(["select(red) | count", "exist(select(cube))"]).shape
    (2,)
    """
    given = [programs] if isinstance(programs, ProgramLike) else list(programs)
    packed = pack_on_host(checked(given, domain), find_semantics(semantics, weighted), layout)
    # Under `jit` too, the arrays are constants that `encode` can read.
    with jax.ensure_compile_time_eval():
        return jax.device_put(packed.reshape(()) if isinstance(programs, ProgramLike) else packed)


def pack_on_host(programs: Sequence[Program], semantics: Semantics, layout: Layout | None = None) -> Programs:
    """As `pack`, leaving NumPy arrays."""
    places: dict[Program, int] = {}
    positions = [places.setdefault(program, len(places)) for program in programs]
    lowered = [lower(program, semantics) for program in places]
    packed = pack_lowered(lowered, programs[0].domain, semantics, layout)
    packed = packed.with_sources(tuple(places), np.arange(len(places)))
    return packed if len(places) == len(programs) else jax.tree.map(lambda each: each[positions], packed)


def pack_lowered(
    programs: Sequence[Lowered], domain: Domain, semantics: Semantics, layout: Layout | None = None
) -> Programs:
    needed = needed_layout(programs, domain)
    layout = dataclasses.replace(layout, logits=needed.logits) if layout else needed.rounded_up()
    layout.check_holds(needed)
    units, shape = [], [len(programs)]
    layer = dict(enumerate(program.unit for program in programs))
    for level in layout.levels:
        units.append(_pack_units(layer, shape, layout))
        shape = [*shape, level.bodies]
        layer = {
            at * level.bodies + k: body for at, unit in layer.items() for k, body in enumerate(unit.bodies)
        }
    named = np.zeros((len(programs), named_slot(domain, None) + 1), bool)
    named[
        places_in([len(each.named) for each in programs])[0],
        [slot for each in programs for slot in each.named],
    ] = True
    reading = np.array(
        [(RUNNABLE.index(each.type), each.first, each.subtracted) for each in programs], np.int32
    )
    labels = text_rows([label_text(each) for each in programs], layout.labels)
    weights = np.ones((len(programs), layout.weights), np.float32)
    weights[places_in([len(each.weights) for each in programs])] = [
        w for each in programs for w in each.weights
    ]
    arrays: dict[str, Any] = {"reading": reading, "labels": labels, "named": named}
    arrays["weights"] = weights if layout.weights else None
    return Programs(tuple(units), **arrays, domain=domain, layout=layout, semantics=semantics)


def _pack_units(layer: dict[int, Unit], shape: list[int], layout: Layout) -> Units:
    count, units, at = np.prod(shape), list(layer.values()), np.array(list(layer), np.intp)
    fields = len(Instruction._fields)
    code = np.zeros((count, layout.steps, fields), np.int32)
    owners, steps = places_in([len(unit.instructions) for unit in units])
    numbers = chain.from_iterable(chain.from_iterable(unit.instructions for unit in units))
    code[at[owners], steps] = np.fromiter(numbers, np.int32).reshape(-1, fields)

    masks = np.zeros((count, layout.masks, layout.window), bool)
    owners, slots = places_in([len(unit.masks) for unit in units])
    size, full = (layout.window + 7) // 8, (1 << layout.window) - 1
    rows = text_rows([(mask & full).to_bytes(size, "little") for unit in units for mask in unit.masks], size)
    masks[at[owners], slots] = np.unpackbits(rows, 1, layout.window, "little")

    kinds = [tuple(each.kind for each in unit.instructions) for unit in units]
    ranks = {
        each: rank
        for rank, each in enumerate(
            sorted(set(kinds), key=lambda each: (sorted(set(each), reverse=True), len(each), each))
        )
    }
    headers = np.zeros((3, count), np.int32)
    headers[:, at] = (
        [len(each) for each in kinds],
        [unit.picks for unit in units],
        [ranks[each] for each in kinds],
    )
    arrays: Any = [each.reshape(*shape, *each.shape[1:]) for each in (code, masks, *headers)]
    return Units(*arrays)
