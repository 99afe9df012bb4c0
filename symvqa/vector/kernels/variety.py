"""Kernels about which values a set's members have between them.

The commonest values are followed exactly, as a distribution over the subsets of them that have been seen.
Any others count as independent, which they nearly are when each belongs to objects of its own.
"""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from symvqa.vector.algebra import Chance, Weight
from symvqa.vector.kernels.numbers import counts, number_onto
from symvqa.vector.kernels.sets import as_bool, members_by_value
from symvqa.vector.step import Step

_FOLLOWED = 8
_SUBSETS = np.arange(1 << _FOLLOWED)
_HAS = (_SUBSETS >> np.arange(_FOLLOWED)[:, None] & 1).astype(bool)


def _seen(step: Step, *, repeats: bool) -> tuple[Float[Array, "subsets lanes"], Weight, Chance]:
    """Each subset's weight, that of a repeat unless `repeats` are let be, and the other values' holders."""
    algebra, window, members = step.algebra, step.window(), members_by_value(step)
    held = algebra.both(members, window)
    mass = lax.stop_gradient(algebra.plain(held.yes).sum(-1))
    chosen = lax.top_k(mass, _FOLLOWED)[1]
    followed = (chosen[..., None] == jnp.arange(step.build.window)).any(1)[..., None]
    idle = algebra.dot(window.yes, jnp.where(followed, members.no, algebra.one), 1)
    values = jnp.take_along_axis(held.yes, chosen[..., None], 1)

    def add_object(
        state: tuple[Weight, Weight], own: tuple[Weight, Weight]
    ) -> tuple[tuple[Weight, Weight], None]:
        (seen, repeated), having = state, algebra.only(_HAS[..., None], own[1][:, None])
        again = algebra.times(seen, algebra.sum(having, 0))
        fresh = algebra.dot(seen[_SUBSETS ^ 1 << np.arange(_FOLLOWED)[:, None]], having, 0)
        seen = algebra.plus(algebra.times(seen, own[0]), fresh)
        if repeats:
            return (algebra.plus(seen, again), repeated), None
        return (seen, algebra.plus(repeated, algebra.sum(again, 0))), None

    start = algebra.certain(jnp.broadcast_to(_SUBSETS[:, None] == 0, (len(_SUBSETS), len(mass))))
    (seen, repeated), _ = lax.scan(add_object, (start.yes, start.no[0]), (idle.T, values.T))
    return seen, repeated, held.where(~followed, algebra.certain(False))


def distinct(step: Step) -> Float[Array, "lanes width"]:
    """Adds to `onto` how many of the mask's values the members have, or with `a` the slots less that."""
    algebra, objects = step.algebra, step.build.objects
    seen, _, rest = _seen(step, repeats=True)
    sizes = _HAS.sum(0) == np.arange(_FOLLOWED + 1)[:, None]
    followed, others = (
        algebra.sum(algebra.only(sizes[..., None], seen[None]), 1),
        counts(algebra, algebra.any(rest)),
    )
    # Independence could give more values than there are objects, which is taken as all of them.
    totals = np.minimum(np.arange(len(followed))[:, None] + np.arange(len(others)), objects).ravel()
    numbers = np.arange(totals.max() + 1)
    pairs = algebra.times(followed[:, None], others[None]).reshape(len(totals), -1)
    weights = algebra.sum(algebra.only((totals == numbers[:, None])[..., None], pairs[None]), 1)
    sources = (
        step.places(step.build.width)[:, None]
        - jnp.where(step["a"] == 0, numbers, objects - numbers)[..., None]
    )
    shifted = jnp.take_along_axis(number_onto(step)[:, None], jnp.maximum(sources, 0), 2)
    return algebra.dot(weights.T[..., None], algebra.only(sources >= 0, shifted), 1)


def repeated(step: Step) -> Chance:
    """That two members have the same one of the mask's values."""
    algebra = step.algebra
    seen, repeats, rest = _seen(step, repeats=False)
    tallies = counts(algebra, rest)
    twice = algebra.sum(algebra.only(np.arange(len(tallies))[:, None, None] > 1, tallies), 0)
    others = algebra.any(Chance(twice, algebra.plus(tallies[0], tallies[1])))
    return as_bool(algebra.either(Chance(repeats, algebra.sum(seen, 0)), others))
