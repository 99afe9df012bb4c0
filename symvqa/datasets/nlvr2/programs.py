"""NLVR2's programs as nodes of the IR."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from symvqa.datasets.nlvr2.modules import Tokens, read_modules
from symvqa.datasets.nlvr2.terms import IMAGE, PHRASE, RELATION, Term, Translation
from symvqa.language.domain import Attribute, Concept, Domain, Relation
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError
from symvqa.language.ir import CONSTANT, Node, Program, Type, walk
from symvqa.language.opening import meaning_in, with_new_words
from symvqa.language.signatures import apply, name_node, number_node


class ModuleSteps(NamedTuple):
    """A line of a program.

    Attributes:
        steps: for each image, the step of the program that applies the module to it, if any does.
    """

    name: str
    words: tuple[str, ...]
    steps: tuple[Program | None, ...]

    def __str__(self) -> str:
        return f"{self.name}[{','.join(self.words)}]" if self.words else self.name


class Annotation:
    """A program as it is written, which is translated when it is first needed."""

    def __init__(self, text: str, tokens: Tokens | None, domain: Domain) -> None:
        self.text, self.tokens, self.images = text, tokens, len(images_of(domain).values)

    @cached_property
    def term(self) -> Term:
        return Translation(read_modules(self.text, self.tokens), self.images).root

    @cached_property
    def problem(self) -> str | None:
        """Why it has no translation."""
        try:
            return self.term and None
        except InputError as error:
            return str(error)

    def program(self, domain: Domain) -> Program:
        return Program(build(self.term, domain), domain)

    def modules(self, domain: Domain) -> list[ModuleSteps]:
        modules = read_modules(self.text, self.tokens)
        translation = Translation(modules, self.images)
        nodes = set(walk(build(translation.root, domain)))

        def step(versions: list[Term], image: int) -> Program | None:
            fitting = [each for each in versions if isinstance(each.type, Type) and image in each.images]
            built = (build(each, domain) for each in sorted(fitting, key=lambda each: len(each.images)))
            return next((Program(each, domain) for each in built if each in nodes), None)

        return [
            ModuleSteps(
                each.name, each.words, tuple(step([*found.values()], at) for at in range(self.images))
            )
            for each, found in zip(modules, translation.versions, strict=True)
        ]


def program_from_nlvr2(
    annotation: str, tokens: Tokens | None = None, domain: DomainLike = "nlvr2"
) -> Program:
    """One program, over a domain that has its phrases.

    Args:
        tokens: the sentence's words, if brackets hold positions among them.

    >>> print(program_from_nlvr2("in_each_image\\n.exist\\n..find[1]", "Both dogs"))
    select("dogs", left_image) | exist and select("dogs", right_image) | exist
    """
    domain = load_domain(domain)
    return with_new_words(Annotation(annotation, tokens, domain).program(domain))


def images_of(domain: Domain) -> Attribute:
    if not domain.open or not domain.images or len(domain.images.values) < 2:
        raise InputError(f"NLVR2's format needs the domain `nlvr2` or one made from it, not `{domain.name}`")
    return domain.images


def _meaning(name: Term, domain: Domain) -> Concept | Relation:
    """What a phrase is in a domain, where one that it lacks stands for `unlisted`."""
    assert domain.open
    if name.operation == RELATION:
        return meaning_in(domain, Relation(name.arguments[0]))
    return meaning_in(domain, Concept(name.arguments[0], domain.find(Attribute, domain.open.concepts), 0))


def build(term: Term, domain: Domain) -> Node:
    """A term's node, type-checked."""
    made: dict[int, Node] = {}

    def node(each: Term) -> Node:
        if id(each) not in made:
            if each.operation == CONSTANT:
                made[id(each)] = number_node(each.arguments[0])
            elif each.operation == IMAGE:
                made[id(each)] = name_node(images_of(domain).concept(each.arguments[0]))
            elif each.operation in (PHRASE, RELATION):
                made[id(each)] = name_node(_meaning(each, domain))
            else:
                made[id(each)] = apply(each.operation, list(map(node, each.arguments)), domain)
        return made[id(each)]

    return node(term)
