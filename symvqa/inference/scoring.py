"""Scenes from a callable that scores only what each question names."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import NamedTuple, Unpack

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from symvqa.language.errors import InputError
from symvqa.scenes.known import Known
from symvqa.scenes.scenes import Objects, Scenes
from symvqa.vector.programs import Programs


class Request(NamedTuple):
    """What each question needs, in shapes that the programs' layout fixes.

    Padding repeats a valid index, and its scores are ignored.

    Attributes:
        attributes: indices into `domain.attributes`.
        concepts: each attribute's values, as indices into `domain.outcomes`.
        relations: indices into `domain.relations`.
    """

    attributes: Int[Array, "*batch attributes"]
    concepts: Int[Array, "*batch attributes values"]
    relations: Int[Array, "*batch relations"]


Scorer = Callable[
    [Request],
    tuple[Float[Array, "*batch objects attributes values"], Float[Array, "*batch relations objects objects"]],
]
"""Gives the logit of each concept for each object, and at `[r, i, j]` that j is relation r of i."""


def score_scenes(programs: Programs, scorer: Scorer, **objects: Unpack[Objects]) -> Scenes:
    """A scene for each program, holding only the attributes and relations that the program names.

    The other keywords are those of `Scenes.from_logits`.

    Args:
        scorer: takes a `Request`, and returns two arrays of logits: `[*batch, objects, attributes, values]`,
            and `[*batch, relations, objects, objects]`, where `[r, i, j]` is that j is relation r of i.

    >>> from symvqa import pack
    >>> programs = pack(["select(small) | count", "the(large) | query(material)"])
    >>> features = jnp.ones((2, 5, 16))  # Questions, objects, channels.
    >>> concepts = jnp.ones((len(programs.domain.outcomes), 16))
    >>> relations = jnp.ones((len(programs.domain.relations), 16))
    >>> def scorer(request):
    ...     return (
    ...         jnp.einsum("boc,bavc->boav", features, concepts[request.concepts]),
    ...         jnp.einsum("bic,brc,bjc->brij", features, relations[request.relations], features),
    ...     )
    >>> score_scenes(programs, scorer)
    Scenes(shape=(2,), objects=5, domain='clevr')
    """
    domain, layout, named = programs.domain, programs.layout, Known.of(programs.named, programs.domain)
    scored = domain.attributes if len(domain.sort.values) > 1 else domain.attributes[:-1]
    attributes, attribute_slots = named_places(named.attributes[..., : len(scored)], layout.attributes)
    relations, relation_slots = named_places(named.relations, layout.relations)
    values = np.arange(max(len(attribute.outcomes) for attribute in scored))
    table = np.array(
        [attribute.column + np.minimum(values, len(attribute.outcomes) - 1) for attribute in scored], np.int32
    )
    scores = scorer(Request(attributes, jnp.asarray(table)[attributes], relations))
    if not isinstance(scores, tuple | list) or len(scores) != 2:
        raise InputError("a scorer gives a pair: the logits of the concepts, and those of the relations")
    concept_logits, relation_logits = scores

    slots = concept_logits.shape[-3] if concept_logits.ndim >= 3 else 0
    wanted = (*programs.shape, slots, attributes.shape[-1], len(values)), (*relations.shape, slots, slots)
    if (concept_logits.shape, relation_logits.shape) != wanted:
        raise InputError(
            f"the scorer gave the shapes {concept_logits.shape} and {relation_logits.shape}, "
            f"but the request needs {wanted[0]} and {wanted[1]}"
        )

    def logits_of(index: int) -> Array:
        found = jnp.take_along_axis(concept_logits, attribute_slots[..., None, index, None, None], -2)
        return found[..., 0, : len(scored[index].outcomes)]

    logits = {attribute.name: logits_of(attribute.index) for attribute in scored}
    scenes = Scenes.from_logits(logits, domain=domain, **objects)
    scenes = scenes.knowing(attributes=named.attributes, relations=named.relations)
    if not domain.relations:
        return scenes
    related = dataclasses.replace(
        scenes, relations=relation_logits.astype(jnp.float32), relation_slots=relation_slots
    )
    return related.without_padding()


def named_places(
    named: Bool[Array, "*batch all"], most: int
) -> tuple[Int[Array, "*batch most"], Int[Array, "*batch all"]]:
    """The places that are true, and where in that list each place is."""
    listed = jnp.argsort(~named, -1)[..., :most].astype(jnp.int32)
    slots = jnp.where(named, named.cumsum(-1, dtype=jnp.int32) - 1, 0)
    return jnp.where(jnp.take_along_axis(named, listed, -1), listed, listed[..., :1]), slots
