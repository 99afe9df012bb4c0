"""Kernels that count, and that compare numbers."""

from __future__ import annotations

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from symvqa.vector.algebra import LINEAR, Chance, Weight
from symvqa.vector.instructions import FALSE, MEMBER_OPERANDS, TRUE, Link, Tally
from symvqa.vector.kernels.convolution import convolve, zero
from symvqa.vector.kernels.sets import as_bool
from symvqa.vector.step import PARTS, Code, Operands
from symvqa.vector.xla import matched, stored, transposed


def number_onto(step: Operands) -> Float[Array, "lanes width"]:
    """The number that a step adds to, which is zero if `onto` names none."""
    return jnp.where(
        step["onto"] == 0, zero(step.algebra, step.build.width, [1]).T, step.distribution("onto")
    )


def tally(step: Operands) -> Float[Array, "lanes width"]:
    """Each object adds 0, 1 or 2 to the number `onto`, by `how` it is in `members` and `others`."""
    algebra, (first, second, both) = step.algebra, (stored(rows.T) for rows in _memberships(step))
    only_first, only_second = algebra.minus(first, both), algebra.minus(second, both)
    leads = first >= second
    likelier, remainder = jnp.where(leads, first, second), jnp.where(leads, only_second, only_first)
    outside = algebra.opposite(likelier)
    if algebra.sides == 2:
        # Where this difference is all rounding, a little is left, so that it has a gradient.
        remainder = jnp.where(
            remainder < outside - 1e-6, remainder, jnp.minimum(outside * (1 + 1e-6), outside - 1e-6)
        )
    neither = algebra.minus(outside, remainder)

    def by_how(*, of_sum: Weight, of_union: Weight, of_difference: Weight) -> Weight:
        how = step["how"].T
        return jnp.where(how == Tally.SUM, of_sum, jnp.where(how == Tally.UNION, of_union, of_difference))

    addends = [
        by_how(of_sum=neither, of_union=neither, of_difference=only_second),
        algebra.plus(
            by_how(of_sum=only_first, of_union=first, of_difference=neither),
            by_how(of_sum=only_second, of_union=only_second, of_difference=both),
        ),
        by_how(of_sum=both, of_union=jnp.float32(algebra.zero), of_difference=only_first),
    ]
    start = number_onto(step).T if step.build.general else zero(algebra, step.build.width, first.shape[1:])
    return transposed(convolve(algebra, start, addends))


def _memberships(step: Operands) -> tuple[Weight, Weight, Weight]:
    """That each object is among the `members`, among the `others`, and among both."""
    algebra, ours, theirs = step.algebra, step.operands("members"), step.operands("others")
    links = step["links"].T >> 2 * jnp.arange(MEMBER_OPERANDS, dtype=jnp.int32)[:, None] & 3
    first, second = step.conjunction(ours), step.conjunction(theirs)
    given = jnp.where(links == Link.INDEPENDENT, theirs.words, jnp.where(links == Link.DISJOINT, FALSE, TRUE))
    if ours.weighing is None or theirs.weighing is None:
        return first, second, algebra.times(first, step.conjunction(Code(given, None)))
    facts = PARTS[0]

    @partial(jax.checkpoint, prevent_cse=False)
    def of_facts(applies: Array, matters: Array) -> Weight:
        """That the second set's facts hold or do not matter, given that the first's do."""
        link, (mine, other) = (
            links[facts, :, None],
            (step.plain_fact(side.words[facts]) for side in (ours, theirs)),
        )
        applies, passes = matched(applies, mine.yes), algebra.relaxed(mine, applies).yes
        tested, untested = (stored(LINEAR.over(part, passes)) for part in (applies * mine.yes, 1 - applies))
        after = other.where(link == Link.INDEPENDENT, LINEAR.certain(link != Link.DISJOINT))
        chances = Chance(
            *(
                jnp.where(tested + untested > 0.5, tested * a + untested * b, b)
                for a, b in zip(after, other, strict=True)
            )
        )
        return algebra.conjoined_plain(
            algebra.relaxed(chances, jnp.where(link == Link.IDENTICAL, 0, matters)), 0
        )

    held = Code(given.at[facts].set(TRUE), jnp.where(links == Link.INDEPENDENT, theirs.weighing, 0))
    linked = of_facts(*(stored(step.weight(side[facts])) for side in (ours.weighing, theirs.weighing)))
    return first, second, algebra.times(first, algebra.times(stored(linked), step.conjunction(held)))


def in_range(step: Operands) -> Chance:
    """That the outcome of `onto`, less `subtracted` times the object slots, is from `least` to `most`."""
    algebra, weights = step.algebra, transposed(step.distribution("onto"))
    outcomes = step.places(step.build.width).T - step["subtracted"].T * step.build.objects
    inside = (outcomes >= step["least"].T) & (outcomes <= step["most"].T)
    return as_bool(Chance(*(algebra.sum(algebra.only(side, weights), 0) for side in (inside, ~inside))))
