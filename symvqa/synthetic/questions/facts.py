"""A scene's facts as bit sets, and the steps that build well-posed terms from them."""

import operator
from collections.abc import Callable, Mapping
from functools import lru_cache, reduce
from typing import Any

from symvqa.language.crisp_scene import CrispScene, members
from symvqa.language.domain import Relation
from symvqa.language.ir import PREDICATE, Type
from symvqa.synthetic.questions.terms import (
    ATTRIBUTE_OF,
    ATTRIBUTES,
    DIRECTIONS,
    DOMAIN,
    VALUES,
    Subprogram,
    Unfit,
    unfilter,
)

SET, OBJECT, NUMBER, BOOL, VALUE = Type.SET, Type.OBJECT, Type.NUMBER, Type.BOOL, Type.VALUE
CONVERSE = {"left": "right", "front": "behind", "larger": "smaller"}
CONVERSE |= {back: forth for forth, back in CONVERSE.items()}

_STORED = {name: DOMAIN.find(Relation, name) for name in DIRECTIONS}
_PRIORS = {value: 1 / len(VALUES[attribute]) for value, attribute in ATTRIBUTE_OF.items()}
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt,
    ">=": operator.ge, "+": operator.add, "-": operator.sub, "and": operator.and_, "or": operator.or_,
    "intersect": operator.and_, "union": operator.or_, "difference": lambda kept, taken: kept & ~taken,
}  # fmt: skip


class SceneFacts:
    """One scene.

    Attributes:
        holders: For each concept, the objects that have it.
        concepts: For each object, its concepts in the order of `ATTRIBUTES`.
        rows: `rows[r][i]` holds the objects that are `r` of object `i`.
        lookalikes: `lookalikes[i][m]` holds the objects that are like object `i` in the attributes
            whose bits are set in `m`.
    """

    def __init__(self, record: Mapping[str, Any]) -> None:
        scene = CrispScene.from_record(record, DOMAIN)
        self.everything, self.positions = scene.exists, scene.positions
        self.holders = dict(zip(DOMAIN.outcomes, scene.columns, strict=True))
        self.concepts: list[list[str]] = [[] for _ in scene.positions]
        self.lookalikes = [[scene.exists] for _ in scene.positions]
        for attribute in ATTRIBUTES:
            for value in VALUES[attribute]:
                holders = self.holders[value]
                for index in listed(holders):
                    self.concepts[index].append(value)
                    self.lookalikes[index] += [members & holders for members in self.lookalikes[index]]
        self.rows = {
            name: scene.relations[relation.index][relation.flipped] for name, relation in _STORED.items()
        }
        for relation, size in (("larger", "large"), ("smaller", "small")):
            self.rows[relation] = [0 if size in concept else self.holders[size] for concept in self.concepts]

    def scene(self) -> Subprogram:
        return Subprogram("scene", (), SET, self.everything)

    def formula(self, connective: str, *concepts: Subprogram | str) -> Subprogram:
        """`not`, `and` or `or` of concepts."""
        found, priors = zip(*map(self.extent, concepts), strict=True)
        if connective == "not":
            return Subprogram("not", concepts, Type.CONCEPT, self.everything & ~found[0], (), 1 - priors[0])
        prior = priors[0] * priors[1] if connective == "and" else min(1.0, sum(priors))
        return Subprogram(
            connective, concepts, Type.CONCEPT, reduce(_OPERATORS[connective], found), (), prior
        )

    def extent(self, concept: Subprogram | str) -> tuple[int, float]:
        """The objects that have a concept or satisfy a formula, and their expected share."""
        if isinstance(concept, str):
            return self.holders[concept], _PRIORS[concept]
        return concept.value, concept.prior

    def filter(self, source: Subprogram, *concepts: Subprogram | str) -> Subprogram:
        if not concepts:
            return source
        kept, prior = self.everything, source.prior
        for concept in concepts:
            holders, share = self.extent(concept)
            kept &= holders
            prior *= share
        unhopped = source.unhopped and tuple([members & kept for members in source.unhopped])
        return Subprogram("filter", (source, *concepts), SET, source.value & kept, unhopped, prior)

    def hop(self, operation: str, arguments: tuple[Any, ...], found: int, prior: float = 0.5) -> Subprogram:
        """A set that must go on to narrow its description, by more than the objects already named.

        Otherwise "is there a red cube left of the red cube?" would pass.
        """
        named = _named(arguments[0]) | _named(arguments[-1])
        return Subprogram(operation, arguments, SET, found, (self.everything & ~named | found,), prior)

    def relate(self, source: Subprogram, relation: str) -> Subprogram:
        rows, found = self.rows[relation], 0
        for index in listed(needed(source)):
            found |= rows[index]
        return self.hop("relate", (source, relation), found)

    def same(self, source: Subprogram, attribute: str) -> Subprogram:
        bit, found = 1 << ATTRIBUTES.index(attribute), 0
        for index in listed(needed(source)):
            found |= self.lookalikes[index][bit] & ~(1 << index)
        return self.hop("same", (source, attribute), found, 1 / len(VALUES[attribute]))

    def where(
        self, source: Subprogram, variable: str, body: Callable[[Subprogram], Subprogram]
    ) -> Subprogram:
        # The text of the body is the same for every object, so any of them can stand for it.
        found, tested = 0, body(Subprogram(variable, (), OBJECT, 1))
        for index in listed(source.value):
            found |= body(Subprogram(variable, (), OBJECT, 1 << index)).value << index
        return self.hop(
            "where", (source, Subprogram(PREDICATE, (variable, tested), Type.PREDICATE, None)), found
        )

    def tally(self, source: Subprogram, attribute: str) -> dict[str, int]:
        """How many members have each of the values that occur among them."""
        found = needed(source)
        counts = ((value, (found & self.holders[value]).bit_count()) for value in VALUES[attribute])
        return {value: number for value, number in counts if number}

    def query(self, referent: Subprogram, attribute: str) -> Subprogram:
        value = self.concepts[referent.value.bit_length() - 1][ATTRIBUTES.index(attribute)]
        return Subprogram("query", (referent, attribute), VALUE, value)


@lru_cache(maxsize=4096)
def listed(objects: int) -> tuple[int, ...]:
    return tuple(members(objects))


def _named(part: Subprogram | str) -> int:
    """The referents along a chain of steps."""
    found = 0
    while isinstance(part, Subprogram) and part.arguments:
        found |= part.value if part.type is OBJECT else 0
        part = part.arguments[0]
    return found


def contains(wide: Subprogram, narrow: Subprogram) -> bool:
    """Whether the descriptions alone show that one set contains the other, as cubes do red cubes."""
    (source, concepts), (other, more) = unfilter(wide), unfilter(narrow)
    return set(concepts) <= set(more) and (source.operation == "scene" or source == other)


def needed(source: Subprogram) -> int:
    """The members of a set that is now complete."""
    if source.value in source.unhopped:
        raise Unfit("a hop is idle: the description picks out the same objects without it")
    return source.value


def unique(source: Subprogram) -> Subprogram:
    if needed(source).bit_count() != 1:
        raise Unfit("`unique` does not get exactly one object")
    return Subprogram("unique", (source,), OBJECT, source.value)


def count(source: Subprogram) -> Subprogram:
    return Subprogram("count", (source,), NUMBER, needed(source).bit_count())


def exist(source: Subprogram) -> Subprogram:
    return Subprogram("exist", (source,), BOOL, needed(source) != 0)


def negate(truth: Subprogram) -> Subprogram:
    return Subprogram("not", (truth,), BOOL, not truth.value)


def infix(operation: str, left: Subprogram, right: Subprogram | int) -> Subprogram:
    """Arithmetic, a comparison, or a connective of Bools."""
    value = _OPERATORS[operation](left.value, right.value if isinstance(right, Subprogram) else right)
    return Subprogram(operation, (left, right), NUMBER if operation in ("+", "-") else BOOL, value)


def combine(operation: str, left: Subprogram, right: Subprogram) -> Subprogram:
    """The `union`, `intersect` or `difference` of two sets."""
    apply, both = _OPERATORS[operation], left.prior * right.prior
    unhopped = [apply(members, right.value) for members in left.unhopped]
    unhopped += [apply(left.value, members) for members in right.unhopped]
    prior = {"intersect": both, "union": left.prior + right.prior - both, "difference": left.prior - both}
    return Subprogram(
        operation, (left, right), SET, apply(left.value, right.value), (*unhopped,), prior[operation]
    )
