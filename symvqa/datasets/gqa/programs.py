"""GQA has no `unique`: a step about an object takes any one of those described, which is `pick`.

The answer is the likeliest over them, and a tie goes to the earlier outcome. No pick is used twice, since
that would run the program once for each object.

| GQA | translation |
|---|---|
| `select: n`, `filter T: v`, `exist` | `select(n)`, `filter(v)`, `exist`. `not(v)` is `not v` |
| `he`, `she`, `they`; `this` | Hypernyms; any object |
| `relate: n,r,s` or `r, subject, n` | `relate(r) | filter(n)` |
| `relate: n,r,o` or `r, object, n` | `relate(inverse(r)) | filter(n)` |
| `relate: n,same T,_` | `same(T) | filter(n)` |
| `query: T` | `filter("any T") | pick | query(T)` |
| `verify T: v` | `pick | verify(v)`. Two on one object, under `and` or `or`, become one |
| `verify rel`, `choose rel` | `exist` of the `relate`; `which` of two of those |
| `choose T: a|b` | `pick | choose(a, b)` |
| `same T`, `different T` | `==` and `!=` of two queries. Of one set, `distinct(s, T) <= 1` and its opposite |
| `common` | `which` of colour, material and shape the two share |
| `choose older`, `healthier` and their opposites | `which`, from attributes (`old`) and names (`boy`) |
| other comparatives | `which`, from relations (`taller than`), or else from attributes (`tall`) |
| `filter` or `verify` of `playing baseball` | That attribute, or the relation `playing` to a `baseball` |
| `select: scene` | `location` and `weather` are the picture's. `place` and `room` are objects' names |

Comparatives ignore boxes, since a nearer object looks larger. Positions, pronouns, the picture's own
properties and comparatives other than `older` have been checked only on a synthetic graph.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from symvqa.datasets.gqa.steps import GqaStep, Steps, negated, options, parts, read_steps
from symvqa.datasets.gqa.terms import PLACES, SCENE, Terms
from symvqa.datasets.gqa.vocabulary import COMPARED, NAME, SCENE_WEATHER
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError, unknown
from symvqa.language.frontend.arguments import number_node
from symvqa.language.frontend.checker import option
from symvqa.language.frontend.signatures import Mismatch
from symvqa.language.ir import Node
from symvqa.language.program import Program

Verbs = dict[str, tuple[Callable[..., Node], tuple[int, ...]]]
"""Each verb's rule, and the numbers of inputs that it may have."""

_SHORT = {"to the left of": "left", "to the right of": "right", "in front of": "front"}

# What speaks for being more, and what for being less. Other comparatives are first relations.
_SCALES = {
    ("older", "younger"): (("old",), ("young", "little", "youngster")),
    ("healthier", "less healthy"): (("healthy", "health food"), ("unhealthy", "junk food")),
}
_OPPOSITES = {"shorter": ("taller", "longer"), "taller": ("shorter",), "longer": ("shorter",)}
# Where no relation decides: the attributes that speak for the one, and those that speak against its rival.
_SIZES = {
    "taller": (("tall",), ("short",)),
    "longer": (("long",), ("short",)),
    "shorter": (("short",), ("tall", "long")),
    "larger": (("large", "huge", "giant"), ("small", "little", "tiny")),
    "smaller": (("small", "little", "tiny"), ("large", "huge", "giant")),
}


def program_from_gqa(program: str | list[Any], domain: DomainLike = "gqa") -> Program:
    """Translate the program of one of GQA's questions. Object ids in its arguments are dropped.

    Args:
        program: its `semantic` list, or its `semanticStr`.
        domain: `gqa` or one made from it, such as that of the scenes. A word that it lacks is `unlisted`.

    >>> program_from_gqa("select: grass (5)->relate: cow,on,s (-) [0]->exist: ? [1]")
    Program('select(grass) | relate(on) | filter(cow) | exist')
    """
    return translate(read_steps(program), Terms(load_domain(domain)))


def translate(steps: Steps, terms: Terms, verbs: Verbs | None = None) -> Program:
    if not steps:
        raise InputError("its program has no steps")
    translation = Translation(steps, terms)
    for position, step in enumerate(steps):
        try:
            translation.add(step, verbs or VERBS)
        except InputError as error:
            cause = error.message if isinstance(error, Mismatch) else error
            raise InputError(f"step {position}: {cause}") from None
    return Program(translation.nodes[-1], terms.domain)


class Translation:
    """Each of GQA's verbs is the method of its name, which takes the step and its inputs."""

    def __init__(self, steps: Steps, terms: Terms) -> None:
        self.steps, self.terms, self.call = steps, terms, terms.call
        self.nodes: list[Node] = []

    def add(self, step: GqaStep, verbs: Verbs) -> None:
        if step.verb not in verbs:
            raise unknown("operation", step.verb, verbs)
        rule, counts = verbs[step.verb]
        if len(step.inputs) not in counts:
            takes = " or ".join(map(str, counts))
            raise InputError(f"dependencies: `{step.verb}` takes {takes}, but has {len(step.inputs)}")
        if stray := [source for source in step.inputs if not 0 <= source < len(self.nodes)]:
            raise InputError(f"dependencies: {stray[0]} is not an earlier step")
        self.nodes.append(rule(self, step, *(self.nodes[source] for source in step.inputs)))

    def select(self, step: GqaStep) -> Node:
        named = self.terms.called(step.argument)
        return self.call("select", named) if named else self.call("scene")

    def filter(self, step: GqaStep, members: Node) -> Node:
        if self.terms.activity(step.subject, word := negated(step.argument) or step.argument):
            doers = self.doers(step, members, word)
            return doers if word == step.argument else self.call("difference", members, doers)
        return self.call("filter", members, self.concept(step, step.argument))

    def doers(self, step: GqaStep, members: Node, activity: str) -> Node:
        """A graph may have `playing baseball` as an attribute, or as a relation to a baseball."""
        found = self.call("filter", members, self.concept(step, activity))
        for relation, name in self.terms.activity(step.subject, activity):
            related = self.related(self.call("select", self.terms.name(name)), "_", relation, "s")
            found = self.call("union", found, self.call("intersect", members, related))
        return found

    def relate(self, step: GqaStep, members: Node) -> Node:
        name, relation, role = parts(step)
        return self.related(members, name, relation, role)

    def exist(self, _: GqaStep, members: Node) -> Node:
        return self.call("exist", members)

    def query(self, step: GqaStep, members: Node) -> Node:
        if self.of_scene(step) and step.argument in PLACES:
            return self.value(self.call("select", self.terms.name(step.argument)), NAME)
        if self.of_scene(step) and step.argument == "weather":
            return self.value(members, SCENE_WEATHER)
        return self.value(members, step.argument)

    def verify(self, step: GqaStep, members: Node) -> Node:
        if step.subject == "rel":
            return self.call("exist", self.relate(step, members))
        if self.terms.activity(step.subject, step.argument):
            return self.call("exist", self.filter(step, members))
        concept = self.concept(step, step.argument)
        # The picture is of a kitchen if any of its objects is one.
        if members.operation == "scene" and self.terms.is_naming(step.subject, self.of_scene(step)):
            return self.some(members, concept)
        return self.call("verify", self.call("pick", members), concept)

    def choose(self, step: GqaStep, members: Node, rivals: Node | None = None) -> Node:
        if rivals:
            return self.compare(step, members, rivals)
        if step.subject == "rel":
            name, relations, role = parts(step)
            found = {_SHORT.get(r, r): self.related(members, name, r, role) for r in options(relations)}
            return self.which({label: self.call("exist", node) for label, node in found.items()})
        concepts = {option: self.concept(step, option) for option in options(step.argument)}
        # `choose` answers with its concepts' own names, which are not always the question's words.
        if all(getattr(concept.detail, "name", None) == word for word, concept in concepts.items()):
            return self.call("choose", self.call("pick", members), *concepts.values())
        return self.which({word: self.some(members, concept) for word, concept in concepts.items()})

    def compare(self, step: GqaStep, *sides: Node) -> Node:
        if not step.subject:
            raise InputError("`choose` with two dependencies needs a comparative, as in `choose larger`")
        labels = [self.label(source) for source in step.inputs]
        if labels[0] == labels[1]:
            return self.value(self.call("union", *sides), NAME)
        wins = [self.beats(step.subject, *pair) for pair in (sides, sides[::-1])]
        return self.which(dict(zip(labels, wins, strict=True)))

    def beats(self, comparative: str, members: Node, rivals: Node) -> Node:
        for words, marks in _SCALES.items():
            if comparative in words:
                return self.marked(marks[:: 1 if comparative == words[0] else -1], members, rivals)
        stated = self.stated(comparative, members, rivals)
        if not (sizes := _SIZES.get(comparative)):
            return stated
        against = self.call(
            "or", self.stated(comparative, rivals, members), self.marked(sizes, rivals, members)
        )
        implied = self.call("and", self.marked(sizes, members, rivals), self.call("not", against))
        return self.call("or", stated, implied)

    def marked(self, marks: Sequence[Sequence[str]], members: Node, rivals: Node) -> Node:
        ours, theirs = map(self.terms.any_of, marks)
        return self.call("or", self.some(members, ours), self.some(rivals, theirs))

    def stated(self, comparative: str, members: Node, rivals: Node) -> Node:
        roles = {comparative: "s"} | dict.fromkeys(_OPPOSITES.get(comparative, ()), "o")
        ahead = [self.related(rivals, "_", f"{word} than", role) for word, role in roles.items()]
        either = reduce(lambda a, b: self.call("union", a, b), ahead)
        return self.call("exist", self.call("intersect", members, either))

    def same(self, step: GqaStep, members: Node, others: Node | None = None) -> Node:
        kind = step.subject or step.argument
        # Without their ids, two objects of one description are one set.
        if others is None or others is members:
            if overlap := self.terms.overlap(kind):
                members = self.call("difference", members, self.call("relate", members, overlap))
            return self.call("<=", self.call("distinct", members, self.terms.attribute(kind)), number_node(1))
        equal = self.call("==", self.value(members, kind), self.value(others, kind))
        if partly := self.overlapping(members, kind):
            return self.call("or", equal, self.call("exist", self.call("intersect", partly, others)))
        return equal

    def different(self, step: GqaStep, *inputs: Node) -> Node:
        same = self.same(step, *inputs)
        return self.call("!=", *same.arguments) if same.operation == "==" else self.call("not", same)

    def common(self, _: GqaStep, members: Node, others: Node) -> Node:
        return self.which({kind: self.share(members, others, kind) for kind in COMPARED})

    def connect(self, step: GqaStep, left: Node, right: Node) -> Node:
        if left.operation == right.operation == "verify" and left.arguments[0] is right.arguments[0]:
            concept = self.call(step.verb, left.arguments[1], right.arguments[1])
            return self.call("verify", left.arguments[0], concept)
        return self.call(step.verb, left, right)

    def related(self, members: Node, name: str, relation: str, role: str) -> Node:
        if relation.startswith("same "):
            kind = relation.removeprefix("same ")
            found = self.call("same", members, self.terms.attribute(kind))
            if partly := self.overlapping(members, kind):
                found = self.call("union", found, partly)
        elif role in ("s", "o"):
            found = self.call("relate", members, self.terms.relation(relation, inverse=role == "o"))
        else:
            raise InputError(f"a relation's role is `s` or `o`, not `{role}`")
        named = self.terms.called(name)
        return self.call("filter", found, named) if named else found

    def overlapping(self, members: Node, kind: str) -> Node | None:
        if not (overlap := self.terms.overlap(kind)):
            return None
        ways = overlap, self.call("inverse", overlap)
        return self.call("union", *(self.call("relate", members, way) for way in ways))

    def value(self, members: Node, kind: str) -> Node:
        """Asking for a colour presupposes that there is one."""
        valued = self.terms.valued(kind)
        referent = self.call("pick", self.call("filter", members, valued) if valued else members)
        return self.call("query", referent, self.terms.attribute(kind))

    def share(self, members: Node, others: Node, kind: str) -> Node:
        return self.call(
            "exist", self.call("intersect", self.related(members, "_", f"same {kind}", "_"), others)
        )

    def some(self, members: Node, concept: Node) -> Node:
        return self.call("exist", self.call("filter", members, concept))

    def which(self, labelled: dict[str, Node]) -> Node:
        return self.call("which", *(option(label, holds) for label, holds in labelled.items()))

    def concept(self, step: GqaStep, word: str) -> Node:
        if (opposite := negated(word)) is not None:
            return self.call("not", self.terms.concept(step.subject, opposite, self.of_scene(step)))
        return self.terms.concept(step.subject, word, self.of_scene(step))

    def of_scene(self, step: GqaStep) -> bool:
        return self.steps[step.inputs[0]][:3] == ("select", "", SCENE)

    def label(self, position: int) -> str:
        """What the program calls a step's objects."""
        while (step := self.steps[position]).verb == "filter":
            position = step.inputs[0]
        return step.argument.partition(",")[0]


VERBS: Verbs = {
    "select": (Translation.select, (0,)),
    "filter": (Translation.filter, (1,)),
    "relate": (Translation.relate, (1,)),
    "exist": (Translation.exist, (1,)),
    "query": (Translation.query, (1,)),
    "verify": (Translation.verify, (1,)),
    "choose": (Translation.choose, (1, 2)),
    "same": (Translation.same, (1, 2)),
    "different": (Translation.different, (1, 2)),
    "common": (Translation.common, (2,)),
    "and": (Translation.connect, (2,)),
    "or": (Translation.connect, (2,)),
}
