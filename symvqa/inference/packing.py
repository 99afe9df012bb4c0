"""Programs in any form to arrays."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import jax
import numpy as np

from symvqa.inference.semantics import find_semantics
from symvqa.language.domain import Domain
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.frontend.checker import parse
from symvqa.language.frontend.forms import OnDemand, ProgramLike, checked
from symvqa.language.ir import Node
from symvqa.language.program import Program
from symvqa.vector.layout import Layout
from symvqa.vector.packing.calls import calls_of
from symvqa.vector.packing.packer import MANY, Packer
from symvqa.vector.packing.texts import calls_in
from symvqa.vector.programs import Programs, pack_lowered
from symvqa.vector.semantics import Semantics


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
        weighted: allow the `weights` of `execute` and `loss`, which cost time.

    >>> pack(["select(red) | count", "exist(select(cube))"]).shape
    (2,)
    """
    given: list[Any] = [programs] if isinstance(programs, ProgramLike) else list(programs)
    chosen = find_semantics(semantics, weighted)
    if (
        len(given) >= MANY
        and set(map(type, given)) == {str}
        and not (found := load_domain(domain or "clevr")).open
    ):
        parsed = lru_cache(None)(lambda at: parse(given[at], found, name=f"programs[{at}]"))
        packer = Packer(
            OnDemand(len(given), parsed), found, chosen, layout, calls=lambda: calls_in(given, found)
        )
        packed = packer.pack(np.arange(len(given)))
    else:
        packed = pack_on_host(checked(given, domain), chosen, layout)
    # Under `jit` too, the arrays are constants that `encode` can read.
    with jax.ensure_compile_time_eval():
        return jax.device_put(packed.reshape(()) if isinstance(programs, ProgramLike) else packed)


def pack_on_host(programs: Sequence[Program], semantics: Semantics, layout: Layout | None = None) -> Programs:
    """As `pack`, leaving NumPy arrays."""
    domain = programs[0].domain
    if len(programs) == 1:
        packed = pack_lowered([semantics.lower(programs[0])], domain, semantics, layout)
        return packed.with_sources(tuple(programs), np.array([0]))
    packer, positions = packer_of(programs, domain, semantics, layout)
    return packer.pack(positions)


def packer_of(
    programs: Sequence[Program], domain: Domain, semantics: Semantics, layout: Layout | None = None
) -> tuple[Packer, np.ndarray]:
    """A packer of the distinct programs, and each program's place among them."""
    places: dict[Program, int] = {}
    positions = np.array([places.setdefault(program, len(places)) for program in programs])
    distinct, firsts = tuple(places), np.unique(positions, return_index=True)[1]

    def place(at: int) -> str:
        return f"programs[{firsts[at]}]"

    packer = Packer(distinct, domain, semantics, layout, place, calls=lambda: calls_of(distinct, domain))
    return packer, positions


_lowered = lru_cache(2**14)(Semantics.lower)


def pack_steps(packed: Programs, programs: Sequence[Program], steps: Sequence[Node]) -> Programs:
    """A step of each program as a program of its own, which takes the whole one's weights."""
    # A set that was folded into the next step may need instructions of its own.
    layout = packed.layout | Layout(steps=packed.layout.steps + 1, masks=packed.layout.masks + 4)
    lowered = [_lowered(packed.semantics, *pair) for pair in zip(programs, steps, strict=True)]
    return pack_lowered(lowered, packed.domain, packed.semantics, layout)
