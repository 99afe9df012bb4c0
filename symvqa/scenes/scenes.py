"""Soft scenes as arrays, and how a caller's own arrays become them."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, Unpack

import numpy as np

from symvqa.language.domain import Attribute, Domain
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.text import fold
from symvqa.scenes.batch import Batch, pytree, row_text, static
from symvqa.scenes.known import EVERYTHING, Known
from symvqa.scenes.measurements import as_floats
from symvqa.scenes.numbers import as_probabilities, both_ways, namespace, without_padding

if TYPE_CHECKING:
    from jaxtyping import Array, ArrayLike, Bool, Float, Int, UInt8, UInt32


class Image(NamedTuple):
    """What a file calls the image of a scene or a question. `id` is its own, or else its `image_index`."""

    filename: str | None
    id: int | str | None
    split: str | None = None
    image_index: int | None = None


class Objects(TypedDict, total=False):
    """The keywords of `Scenes.from_logits` and `Scenes.from_probabilities`.

    Attributes:
        existence: `[*batch, objects]`, that each is there at all. By default it is.
        mask: `[*batch, objects]`, false for padding, whose other numbers are ignored even if they are NaN.
        positions: `[*batch, objects, 1 to 3]`, for `nearest`, with no gradient. By default, box centres.
        boxes: `[*batch, objects, 4]` as (x0, y0, x1, y1). Relations that are not given follow from them.
        picture: `[*batch, 2]` or `[2]`, its width and height in the boxes' units, for regions.
        possible: by attribute or relation, a bool array of its shape that is false where a fact cannot hold.
            If it is not traced, it tells a loss under `jit` which edges a graph can have.
    """

    existence: ArrayLike | None
    mask: ArrayLike | None
    positions: ArrayLike | None
    boxes: ArrayLike | None
    picture: ArrayLike | None
    possible: Mapping[str, ArrayLike] | None


@pytree
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scenes(Batch):
    """Uncertain scenes, padded to one number of objects. Nothing is related to itself.

    Attributes:
        mask: false for padding.
        concepts: a column for each of `domain.outcomes`.
        relations: at `[r, i, j]`, that object j is stored relation r of object i.
        logits: whether the numbers are logits rather than probabilities.
    """

    existence: Float[Array, "*batch objects"]
    mask: Bool[Array, "*batch objects"]
    concepts: Float[Array, "*batch objects columns"]
    relations: Float[Array, "*batch relations objects objects"]
    known: Bool[Array, "*batch slots"]
    """By `named_slot`, what was given. A program that needs anything else gets no answer."""
    positions: Float[Array, "*batch objects 3"]
    boxes: Float[Array, "*batch objects 4"] | None = None
    ids: UInt8[Array, "*batch objects bytes"] | None = None
    """Each object's id as JSON text."""
    images: UInt8[Array, "*batch bytes"] | None = None
    """Each scene's `Image` as JSON text."""
    relation_slots: Int[Array, "*batch stored"] | None = None
    """If `relations` holds only some of the domain's, where each one is."""
    domain: Domain = static()
    logits: bool = static()
    refusal: Int[Array, "*batch"] | None = None
    """0, or the `Status` that every question gets because perception could not read the image."""
    modules: Float[Array, "*batch modules facts 2"] | None = None
    """For the semantics on logits, each `Module`'s scale and shift of each concept, then of each relation."""
    origin: Float[Array, "*batch 3"] | None = None
    """If some scenes lie too far from zero for float32, what their `positions` are measured from."""
    measurements: UInt32[Array, "*batch objects measurements 2"] | None = None
    """Of the domain's numeric attributes, `as_words`."""
    places: Float[Array, "*batch objects 2"] | None = None
    """Each object's centre as shares of the picture's width and height, or NaN."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mask.shape[:-1]

    @property
    def objects(self) -> int:
        """The number of object slots."""
        return self.mask.shape[-1]

    def __repr__(self) -> str:
        return f"Scenes(shape={self.shape}, objects={self.objects}, domain={self.domain.name!r})"

    @staticmethod
    def build(
        domain: Domain, *, mask: Any, known: Known = EVERYTHING, logits: bool = False, **arrays: Any
    ) -> Scenes:
        """From the arrays of the fields, whose padding is left as it is. By default every object exists."""
        if "existence" not in arrays:
            arrays["existence"] = mask.astype(np.float32)
        if arrays.get("relation_slots") is None:
            arrays["relations"] = both_ways(arrays["relations"], domain, logits)
        if domain.measurements and arrays.get("measurements") is None:
            listed = np.array([not attribute.numeric for attribute in domain.attributes])
            known = known._replace(attributes=listed & known.attributes)
        slots = known.slots(mask.shape[:-1], domain)
        return Scenes(mask=mask, known=slots, domain=domain, logits=logits, **arrays)

    @property
    def knows(self) -> Known:
        return Known.of(self.known, self.domain)

    def knowing(self, **parts: Any) -> Scenes:
        """With other values for some fields of `knows`."""
        return replace(self, known=self.knows._replace(**parts).slots(self.shape, self.domain))

    def facts(self, name: str) -> np.ndarray:
        """An attribute's or a relation's probabilities, or a measurement, as `from_probabilities` takes them.

        >>> Scenes.from_logits({"size": [[0.0, 0.0]]}).facts("size").tolist()
        [[0.5, 0.5]]
        """
        scenes, domain = as_probabilities(self), self.domain
        if not any(isinstance(meaning, Attribute) for meaning in domain.meanings(fold(name))):
            relation = domain.stored_relation(name)
            if scenes.relation_slots is None:
                edges = scenes.relations[..., relation.index, :, :]
            else:
                slots = scenes.relation_slots[..., relation.index, None, None, None]
                edges = np.take_along_axis(scenes.relations, slots, -3)[..., 0, :, :]
            return edges.swapaxes(-1, -2) if relation.flipped else edges
        if not (attribute := domain.find(Attribute, name)).numeric:
            return scenes.concepts[..., attribute.columns]
        if scenes.measurements is None:
            return np.full(self.mask.shape, np.nan)
        return as_floats(scenes.measurements)[..., domain.measurements.index(attribute)]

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

    def concrete(self) -> Scenes:
        """In NumPy arrays, with NaN for each number that `jit` or `grad` hides."""
        from symvqa.scenes.indexing import is_traced

        def shown(array: Any) -> np.ndarray:
            if not is_traced(array):
                return np.asarray(array)
            return np.broadcast_to(
                np.array(np.nan if array.dtype.kind == "f" else 0, array.dtype), array.shape
            )

        scenes = self.map(shown)
        return (
            replace(scenes, relations=scenes.relations * np.nan) if is_traced(self.relation_slots) else scenes
        )

    def with_a_slot(self) -> Scenes:
        """Scenes of no objects get one slot of padding, so that no array is empty."""
        if self.objects:
            return self
        xp = namespace(self.mask)
        padded = self.map(lambda array: xp.zeros([max(1, size) for size in array.shape], array.dtype))
        kept = {name: getattr(self, name) for name in ("known", "relation_slots", "refusal", "modules")}
        return replace(padded, **kept).without_padding()

    def without_padding(self) -> Scenes:
        numbers = {name: getattr(self, name) for name in ("existence", "concepts", "relations", "positions")}
        return replace(self, **without_padding(self.mask, self.logits, **numbers))

    def anonymous(self) -> Scenes:
        """Without what only describes results, whose shapes would be one more cause to recompile."""
        if self.boxes is None and self.ids is None and self.images is None and self.origin is None:
            return self
        return replace(self, boxes=None, ids=None, images=None, origin=None)

    def for_the_machine(self) -> Scenes:
        """Also without what only the exact engine reads."""
        if self.measurements is None and self.places is None:
            return self.anonymous()
        return replace(self.anonymous(), measurements=None, places=None)

    @staticmethod
    def from_probabilities(
        attributes: Mapping[str, ArrayLike],
        relations: Mapping[str, ArrayLike] | None = None,
        *,
        domain: DomainLike = "clevr",
        **objects: Unpack[Objects],
    ) -> Scenes:
        """Scenes from probabilities of any float type. A bool array is certain, and needs no batch axes.

        Args:
            attributes: by name, `[*batch, objects, values]` in the domain's order. A measurement is
                `[*batch, objects]` or `[objects]`, and is not traced.
            relations: by name, `[*batch, objects, objects]`, where `[i, j]` is that j is the relation of i.
                A relation and its converse are one fact, so if both are given they are averaged. So are
                the two directions of a symmetric one, unless one is impossible.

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


def _from_arrays(
    domain: Domain,
    logits: bool,
    attributes: Mapping[str, Any],
    relations: Mapping[str, Any],
    objects: Objects,
) -> Scenes:
    from symvqa.scenes import assembly
    from symvqa.scenes.indexing import is_traced

    if strays := objects.keys() - Objects.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(strays)!r}")
    given = assembly.prepared(domain, attributes, relations, objects)

    def made_by(assemble: Callable[..., dict[str, Any]]) -> Scenes:
        return Scenes(**assemble(domain, logits, *given), domain=domain, logits=logits)

    scenes = made_by(assembly.assemble)
    if is_traced(given):
        # It is no field, so that scenes which are derived from these cannot inherit it wrongly.
        object.__setattr__(scenes, "concrete", partial(made_by, assembly.assemble_concrete))
    return scenes
