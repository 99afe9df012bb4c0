"""Noun phrases: groups of objects, and the ways to refer to one.

`depth` is how many clauses may still nest, and `hidden` names the attributes that a phrase must not
give away about its own objects.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from symvqa.language.ir import Type
from symvqa.synthetic.questions.descriptions import DescriptionSampler
from symvqa.synthetic.questions.facts import CONVERSE, combine, contains, unique
from symvqa.synthetic.questions.grammar.lexicon import SUPERLATIVE
from symvqa.synthetic.questions.grammar.phrases import Clause, PluralPhrase, SingularPhrase
from symvqa.synthetic.questions.terms import DIRECTIONS, Subprogram, Unfit

T = TypeVar("T")
Hidden = tuple[str, ...]
ClauseRule = Callable[["Speaker", int, Hidden], Clause]

_CLEARLY_FARTHER = 1.25
_EXTREMES = {
    "left": "leftmost", "right": "rightmost", "front": "frontmost", "behind": "backmost",
    "larger": "largest", "smaller": "smallest",
}  # fmt: skip


class Speaker:
    """Draws phrases about one scene.

    Attributes:
        extended: Whether it may go beyond what CLEVR's functions can say.
        nesting: How many clauses enclose the phrase that it is drawing.
    """

    def __init__(
        self,
        describer: DescriptionSampler,
        clauses: Sequence[ClauseRule],
        depths: Sequence[int],
        extended: bool,
    ) -> None:
        self.describer, self.facts, self.extended = describer, describer.facts, extended
        self.choose, self.random = describer.choose, describer.random
        self._clauses, self._depths = clauses, depths
        self.nesting = 0

    def depth(self, most: int = 3) -> int:
        return min(most, self.choose(self._depths))

    def group(self, depth: int, hidden: Hidden = (), *, least: int = 0, bare: bool = True) -> PluralPhrase:
        """A set of at least `least` objects. Only if `bare` may it be just "things"."""
        clause, pool, hidden = self._pool(depth, hidden)
        concepts = self.describer.narrow(pool, hidden, least=least, bare=bare or clause is not None)
        return self._group(concepts, clause)

    def two_groups(self, first: int, second: int) -> tuple[PluralPhrase, PluralPhrase]:
        one, other = self.group(first, bare=False), self.group(second, bare=False)
        if contains(one.term, other.term) or contains(other.term, one.term):
            raise Unfit("one description includes the other")
        return one, other

    def referent(self, depth: int, hidden: Hidden = ()) -> SingularPhrase:
        if self.extended and self.random() < 0.15:
            return self.nearest(depth, hidden) if depth else self.extreme(hidden)
        return self.described(depth, hidden)

    def two_referents(
        self, first: int, second: int, hidden: Hidden = ()
    ) -> tuple[SingularPhrase, SingularPhrase]:
        one, other = self.referent(first, hidden), self.referent(second, hidden)
        if one.term.value == other.term.value:
            raise Unfit("both descriptions are of one object")
        return one, other

    def described(self, depth: int, hidden: Hidden = ()) -> SingularPhrase:
        """The only object that fits a description."""
        clause, pool, hidden = self._pool(depth, hidden)
        return self.the(self.describer.single_out(pool, hidden), clause)

    def the(self, concepts: Sequence[str], clause: Clause | None = None) -> SingularPhrase:
        group = self._group(concepts, clause)
        return SingularPhrase(unique(group.term), group)

    def extreme(self, hidden: Hidden = ()) -> SingularPhrase:
        """The leftmost or the largest of several objects, or the second from one side."""
        relation = self.choose(DIRECTIONS if "size" in hidden else tuple(_EXTREMES))
        name = _EXTREMES[relation]
        second = relation in DIRECTIONS and self.random() < 0.15
        for target in self.describer.shuffled(self.facts.everything):
            ahead = self.describer.shuffled(self.facts.rows[relation][target])[:1] if second else []
            if second and not ahead:
                continue
            beaten = self.facts.rows[CONVERSE[relation]][target]
            if group := self._contest(target, beaten, hidden, [1 << index for index in ahead]):
                if not second:
                    return SingularPhrase(
                        _object(name, target, group.term), group, self.choose(SUPERLATIVE[relation])
                    )
                rest = combine("difference", group.term, _object(name, ahead[0], group.term))
                frame = f"second {{}} from the {'back' if relation == 'behind' else relation}"
                return SingularPhrase(_object(name, target, rest), group, frame)
        raise Unfit("no object stands out")

    def nearest(self, depth: int, hidden: Hidden = ()) -> SingularPhrase:
        """The nearest of several objects, by a margin that a picture shows."""
        anchor = self._nested(Speaker.referent, depth, ())
        here = self.facts.positions[anchor.term.value.bit_length() - 1]
        distances = [math.dist(here, position) for position in self.facts.positions]
        for target in self.describer.shuffled(self.facts.everything & ~anchor.term.value):
            limit = distances[target] * _CLEARLY_FARTHER
            beaten = sum(1 << index for index, distance in enumerate(distances) if distance > limit)
            if group := self._contest(target, beaten, hidden, [], ignored=anchor.term.value):
                frame = f"{{}} [that is] [closest to|closest to|nearest to|nearest] {anchor}"
                return SingularPhrase(_object("nearest", target, group.term, anchor.term), group, frame)
        raise Unfit("no object is clearly the nearest")

    def _group(self, concepts: Sequence[str], clause: Clause | None = None) -> PluralPhrase:
        pool = clause.term if clause else self.facts.scene()
        return PluralPhrase(self.facts.filter(pool, *concepts), concepts, clause)

    def _pool(self, depth: int, hidden: Hidden) -> tuple[Clause | None, Subprogram, Hidden]:
        if not depth:
            return None, self.facts.scene(), hidden
        clause = self._nested(self.choose(self._clauses), depth, hidden)
        return clause, clause.term, hidden + clause.settles

    def _nested(self, rule: Callable[["Speaker", int, Hidden], T], depth: int, hidden: Hidden) -> T:
        self.nesting += 1
        phrase = rule(self, depth - 1, hidden)
        self.nesting -= 1
        return phrase

    def _contest(
        self, target: int, beaten: int, hidden: Hidden, included: list[int], ignored: int = 0
    ) -> PluralPhrase | None:
        """A group of the target, the `included` objects, and otherwise only some that it beats."""
        ruled_out = ~(beaten | 1 << target | sum(included) | ignored)
        concepts = self.describer.separate(target, ruled_out, [beaten, *included], hidden)
        return None if concepts is None else self._group(concepts)


def _object(operation: str, index: int, *arguments: Subprogram) -> Subprogram:
    return Subprogram(operation, arguments, Type.OBJECT, 1 << index)
