"""Soft scenes as arrays, and how a caller's own arrays become them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypedDict, Unpack

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, UInt8

from symvqa.executor.algebra import IMPOSSIBLE
from symvqa.executor.batch import Batch, row_text, static
from symvqa.executor.geometry import box_logits, centres
from symvqa.executor.promotion import usual_promotion
from symvqa.executor.sharding import with_automatic_axes
from symvqa.language import limits
from symvqa.language.domain import Attribute, Domain, Relation
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError


class Image(NamedTuple):
    """What a file calls the image of a scene or a question."""

    filename: str | None
    id: int | str | None


class Objects(TypedDict, total=False):
    """What else may be said of the objects.

    Attributes:
        existence: `[*batch, objects]`, that each is there at all. By default it is.
        mask: `[*batch, objects]`, false for padding, whose other numbers are ignored.
        positions: `[*batch, objects, 1 to 3]`, for `nearest`. By default the boxes' centres.
        boxes: `[*batch, objects, 4]` as (x0, y0, x1, y1). Relations that are not given follow from them.
    """

    existence: ArrayLike | None
    mask: ArrayLike | None
    positions: ArrayLike | None
    boxes: ArrayLike | None


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False, repr=False)
class Scenes(Batch):
    """Soft scenes, padded to one number of objects. Padding does not exist, and nothing is related to itself.

    Attributes:
        concepts: a column for each of `domain.outcomes`.
        relations: at `[r, i, j]`, that object j is stored relation r of object i.
        known: by `named_slot`, what was given. A program that needs anything else gets no answer.
        ids: each object's id as JSON text.
        images: each scene's `Image` as JSON text.
        relation_slots: if `relations` holds only some of the domain's, where each one is.
        logits: whether the numbers are logits rather than probabilities.
        refusal: 0, or the `Status` that every question gets because perception could not read the image.
        modules: for `additive` and `minmax`, the scale and shift that each `Module` gives each concept's
            logit, and then each stored relation's.
    """

    existence: Float[Array, "*batch objects"]
    mask: Bool[Array, "*batch objects"]
    concepts: Float[Array, "*batch objects columns"]
    relations: Float[Array, "*batch relations objects objects"]
    known: Bool[Array, "*batch slots"]
    positions: Float[Array, "*batch objects 3"]
    boxes: Float[Array, "*batch objects 4"] | None
    ids: UInt8[Array, "*batch objects bytes"] | None
    images: UInt8[Array, "*batch bytes"] | None
    relation_slots: Int[Array, "*batch stored"] | None
    domain: Domain = static()
    logits: bool = static()
    refusal: Int[Array, "*batch"] | None = None
    modules: Float[Array, "*batch modules facts 2"] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mask.shape[:-1]

    @property
    def objects(self) -> int:
        return self.mask.shape[-1]

    def __repr__(self) -> str:
        return f"Scenes(shape={self.shape}, objects={self.objects}, domain={self.domain.name!r})"

    def image_names(self) -> list[Image]:
        """For each scene, its file name and its `image_id` or `image_index`, as far as a file gave them."""
        if self.images is None:
            return [Image(None, None)] * len(self.flat())
        return [Image(*json.loads(row_text(row))) for row in np.asarray(self.flat().images)]

    def object_ids(self) -> np.ndarray:
        """`[*batch, objects]`, each object's id as a Python value. It is None where there is none."""
        ids = np.full(self.mask.shape, None)
        if self.ids is not None:
            rows = np.asarray(self.ids)
            for place in np.ndindex(ids.shape):
                ids[place] = json.loads(row_text(rows[place]) or "null")
        return ids

    def anonymous(self) -> Scenes:
        """Without what only describes results, whose shapes would be one more cause to recompile."""
        if self.boxes is None and self.ids is None and self.images is None:
            return self
        return replace(self, boxes=None, ids=None, images=None)

    @staticmethod
    def from_probabilities(
        attributes: Mapping[str, ArrayLike],
        relations: Mapping[str, ArrayLike] | None = None,
        *,
        domain: DomainLike = "clevr",
        **objects: Unpack[Objects],
    ) -> Scenes:
        """Scenes from probabilities of any float type. A bool array is certain.

        Args:
            attributes: by name, `[*batch, objects, values]` in the domain's order.
            relations: by name, `[*batch, objects, objects]`, where `[i, j]` is that j is the relation of i.
                A relation and its converse are one fact, so if both are given they are averaged.

        >>> Scenes.from_probabilities({"size": [[0.9, 0.1], [0.2, 0.8]]})
        Scenes(shape=(), objects=2, domain='clevr')
        """
        return _from_arrays(load_domain(domain), False, attributes, relations or {}, objects)

    @staticmethod
    def from_logits(
        attributes: Mapping[str, ArrayLike],
        relations: Mapping[str, ArrayLike] | None = None,
        *,
        domain: DomainLike = "clevr",
        **objects: Unpack[Objects],
    ) -> Scenes:
        """As `from_probabilities`, with a softmax over each exclusive attribute and a sigmoid on all else."""
        return _from_arrays(load_domain(domain), True, attributes, relations or {}, objects)


def check_objects(count: int) -> None:
    if count > limits.OBJECTS:
        raise InputError(f"a scene has {count:,} objects; the limit is {limits.OBJECTS:,}")


def _from_arrays(
    domain: Domain,
    logits: bool,
    attributes: Mapping[str, Any],
    relations: Mapping[str, Any],
    objects: Objects,
) -> Scenes:
    if strays := objects.keys() - Objects.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(strays)!r}")
    given = [
        dict(attributes),
        dict(relations),
        {name: each for name, each in objects.items() if each is not None},
    ]
    arrays = [
        {k: v if isinstance(v, jax.Array) else np.asarray(v) for k, v in each.items()} for each in given
    ]
    return _assemble(domain, logits, *arrays)


@partial(jax.jit, static_argnums=(0, 1))
def _assemble(domain: Domain, logits: bool, *arrays: dict[str, Array]) -> Scenes:
    return with_automatic_axes(partial(_assembled, domain, logits), *arrays)


@usual_promotion()
def _assembled(
    domain: Domain,
    logits: bool,
    attributes: dict[str, Array],
    relations: dict[str, Array],
    more: dict[str, Array],
) -> Scenes:
    shapes = [each.shape[:-1] for each in (*attributes.values(), *relations.values())]
    shapes += [each.shape[: -1 if name in ("positions", "boxes") else None] for name, each in more.items()]
    if not shapes or not shapes[0]:
        raise InputError("a scene needs an attribute with the shape [*batch, objects, values]")
    *batch, count = shape = shapes[0]
    check_objects(count)

    def fitted(name: str, array: Array, *last: int) -> Array:
        if array.shape != (*shape, *last):
            raise InputError(f"`{name}` has the shape {array.shape}, but needs {(*shape, *last)}")
        return array

    def belief(array: Array) -> Array:
        if array.dtype == bool and logits:
            return jnp.where(array, jnp.float32(-IMPOSSIBLE), jnp.float32(IMPOSSIBLE))
        return array.astype(jnp.float32)

    columns = {
        domain.sort: belief(
            jnp.broadcast_to(jnp.arange(len(domain.sort.values)) == 0, (*shape, len(domain.sort.values)))
        )
    }
    for name, array in attributes.items():
        attribute = domain.find(Attribute, name)
        columns[attribute] = belief(fitted(name, array, len(attribute.outcomes)))

    edges: dict[int, list[Array]] = {}
    for name, array in relations.items():
        relation = stored_relation(domain, name)
        array = belief(fitted(name, array, count))
        edges.setdefault(relation.index, []).append(array.swapaxes(-1, -2) if relation.flipped else array)

    mask = fitted("mask", more.get("mask", jnp.ones(shape, bool))).astype(bool)
    boxes, positions = more.get("boxes"), more.get("positions")
    if boxes is not None:
        boxes = jnp.where(mask[..., None], fitted("boxes", boxes, 4).astype(jnp.float32), 0)
        positions = centres(boxes) if positions is None else positions
        for index, geometry in enumerate(domain.geometry):
            if geometry.box and index not in edges:
                found = box_logits(geometry.box, boxes)
                edges[index] = [found if logits else jax.nn.sigmoid(found)]
    known = [each in columns for each in domain.attributes] + [
        each.index in edges for each in domain.relations
    ]
    known.append(positions is not None)
    points = jnp.zeros((*shape, 3), jnp.float32)
    if positions is not None:
        axes = min(3, positions.shape[-1])
        points = points.at[..., :axes].set(fitted("positions", positions, axes).astype(jnp.float32))

    def unknown(attribute: Attribute) -> Array:
        return jnp.full((*shape, len(attribute.outcomes)), 1 / len(attribute.outcomes), jnp.float32)

    blank = [jnp.zeros((*shape, count), jnp.float32)]
    stored = [edges.get(index, blank) for index in range(max(1, len(domain.relations)))]
    scenes = Scenes(
        existence=belief(fitted("existence", more.get("existence", mask))),
        mask=mask,
        concepts=jnp.concatenate([columns[a] if a in columns else unknown(a) for a in domain.attributes], -1),
        relations=jnp.stack([sum(each[1:], each[0]) / len(each) for each in stored], -3),
        known=jnp.broadcast_to(jnp.array(known), (*batch, len(known))),
        positions=points,
        boxes=boxes,
        ids=None,
        images=None,
        relation_slots=None,
        domain=domain,
        logits=logits,
    )
    return without_padding(scenes)


@usual_promotion()
def without_padding(scenes: Scenes) -> Scenes:
    """Whatever stood in the padding, and in an object's relation to itself, becomes impossible."""
    mask, never = scenes.mask, IMPOSSIBLE if scenes.logits else 0.0
    pairs = mask[..., :, None] & mask[..., None, :] & ~jnp.eye(scenes.objects, dtype=bool)
    return replace(
        scenes,
        existence=jnp.where(mask, scenes.existence, never),
        concepts=jnp.where(mask[..., None], scenes.concepts, never),
        relations=jnp.where(pairs[..., None, :, :], scenes.relations, never),
        positions=jnp.where(mask[..., None], scenes.positions, 0),
    )


def stored_relation(domain: Domain, name: str) -> Relation:
    relation = domain.find(Relation, name)
    if relation.order:
        raise InputError(f"`{name}` follows from each object's {relation.order.name}; give that instead")
    return relation
