"""What people ask of a photograph and GQA does not, as more verbs for GQA's steps."""

from __future__ import annotations

from collections.abc import Callable

from symvqa.datasets.gqa.programs import VERBS, Translation, Verbs
from symvqa.datasets.gqa.steps import GqaStep, options
from symvqa.datasets.gqa.terms import Terms
from symvqa.language.domain import Concept, Relation
from symvqa.language.frontend.arguments import number_node
from symvqa.language.frontend.checker import Checker
from symvqa.language.frontend.signatures import name_node
from symvqa.language.ir import Node
from symvqa.models.parser.trees import functions


class OpenTerms(Terms):
    """A word that the domain lacks stays itself, for the domain to gain."""

    def relation(self, word: str, *, inverse: bool) -> Node:
        named = name_node(self.words.relation(word) or self.domain.unlisted(Relation, word))
        return self.call("inverse", named) if inverse else named

    def _listed(self, found: Concept | None, attribute: str, word: str) -> Node:
        if not found and (meanings := self.words.properties(word)):
            return self._either(meanings)
        return name_node(found or self.words.name(word) or Concept(word, self.words.attributes[attribute], 0))


def _idiom(done: Translation, name: str, *arguments: Node) -> Node:
    made = Checker(done.terms.domain).call(name, arguments, functions(), 0)
    assert isinstance(made, Node)
    return made


def _named(done: Translation, step: GqaStep, members: Node) -> Node:
    noun = done.terms.called(step.argument)
    return done.call("filter", members, noun) if noun else members


def _operation(done: Translation, step: GqaStep, *inputs: Node) -> Node:
    return done.call(step.verb, *inputs)


def _count(done: Translation, step: GqaStep, *sets: Node) -> Node:
    """A Set's size, or its comparison with a number or another's."""
    sizes = [done.call("count", members) for members in sets]
    if not step.subject:
        return sizes[0]
    return done.call(step.subject, sizes[0], sizes[1] if sets[1:] else number_node(int(step.argument)))


def _counted(done: Translation, step: GqaStep, members: Node) -> Node:
    return _idiom(done, "counted", members, number_node(int(step.argument)))


def _between(done: Translation, step: GqaStep, *sides: Node) -> Node:
    return _named(done, step, _idiom(done, step.verb, *sides))


def _by_distance(done: Translation, step: GqaStep, members: Node) -> Node:
    return done.call(step.verb, done.select(step), done.call("pick", members))


def _most(done: Translation, step: GqaStep, members: Node) -> Node:
    relation = step.argument if done.terms.words.relation(step.argument) else f"{step.argument} than"
    return done.call("most", members, done.terms.relation(relation, inverse=False))


def _distinct(done: Translation, step: GqaStep, members: Node) -> Node:
    valued = done.terms.valued(step.argument)
    members = done.call("filter", members, valued) if valued else members
    return done.call("distinct", members, done.terms.attribute(step.argument))


def _all(done: Translation, step: GqaStep, members: Node) -> Node:
    return done.call("all", members, done.concept(step, step.argument))


def _verify_two(connective: str) -> Callable[..., Node]:
    def rule(done: Translation, step: GqaStep, members: Node) -> Node:
        tests = (done.verify(step._replace(argument=word), members) for word in options(step.argument))
        return done.connect(step._replace(verb=connective), *tests)

    return rule


def _choose(done: Translation, step: GqaStep, *inputs: Node) -> Node:
    """Adjectives are of a type that they share: "short or tall" is about height."""
    if not step.subject:
        first, second = (done.terms.words.properties(word) for word in options(step.argument))
        shared = (a.attribute.name for a in first for b in second if a.attribute is b.attribute)
        step = step._replace(subject=next(shared, ""))
    return done.choose(step, *inputs)


def _which(done: Translation, step: GqaStep, subjects: Node, anchors: Node) -> Node:
    """`choose rel`, for a subject of which more is said than its name."""
    ways = done.choose(GqaStep("choose", "rel", f"_,{step.argument},s", ()), anchors).arguments
    related = {way.detail: way.arguments[0].arguments[0] for way in ways}
    return done.which(
        {
            label: done.call("exist", done.call("intersect", subjects, found))
            for label, found in related.items()
        }
    )


ASKED: Verbs = VERBS | {
    **dict.fromkeys(("intersect", "union", "difference"), (_operation, (2,))),
    **dict.fromkeys(("nearest", "farthest"), (_by_distance, (1,))),
    "not": (_operation, (1,)),
    "count": (_count, (1, 2)),
    "counted": (_counted, (1,)),
    "between": (_between, (2,)),
    "amid": (_between, (1,)),
    "most": (_most, (1,)),
    "distinct": (_distinct, (1,)),
    "all": (_all, (1,)),
    "both": (_verify_two("and"), (1,)),
    "either": (_verify_two("or"), (1,)),
    "which": (_which, (2,)),
    "choose": (_choose, (1, 2)),
}
