"""NLVR2's programs as nodes of the IR."""

from __future__ import annotations

from functools import cached_property, lru_cache
from typing import NamedTuple

from symvqa.datasets.nlvr2.modules import Tokens, read_modules
from symvqa.datasets.nlvr2.terms import IMAGE, PHRASE, RELATION, SentenceTerm, Translation
from symvqa.language.domain import Attribute, Concept, Domain, Relation
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError
from symvqa.language.frontend.arguments import number_node
from symvqa.language.frontend.signatures import apply, name_node
from symvqa.language.ir import CONSTANT, Node, Type, walk
from symvqa.language.opening import meaning_in
from symvqa.language.program import Program, with_new_words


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
    def term(self) -> SentenceTerm:
        return Translation(read_modules(self.text, self.tokens), self.images).root

    @cached_property
    def problem(self) -> str | None:
        """Why it has no translation."""
        try:
            return self.term and None
        except InputError as error:
            return str(error)

    def program(self, domain: Domain) -> Program:
        return _program(self.term, domain)

    def modules(self, domain: Domain) -> list[ModuleSteps]:
        modules = read_modules(self.text, self.tokens)
        translation = Translation(modules, self.images)
        nodes = set(walk(build(translation.root, domain)))

        def step(versions: list[SentenceTerm], image: int) -> Program | None:
            fitting = [
                version for version in versions if isinstance(version.type, Type) and image in version.images
            ]
            built = (build(term, domain) for term in sorted(fitting, key=lambda term: len(term.images)))
            return next((Program(node, domain) for node in built if node in nodes), None)

        return [
            ModuleSteps(
                module.name, module.words, tuple(step([*found.values()], at) for at in range(self.images))
            )
            for module, found in zip(modules, translation.versions, strict=True)
        ]


@lru_cache(2**12)
def _program(term: SentenceTerm, domain: Domain) -> Program:
    return Program(build(term, domain), domain)


def program_from_nlvr2(
    annotation: str, tokens: Tokens | None = None, domain: DomainLike = "nlvr2"
) -> Program:
    """Translate a program of Subramanian et al. (2020). The result's domain gains its phrases.

    Args:
        annotation: one module a line, with a dot for each level.
        tokens: the sentence or its words, if brackets hold positions among them.
        domain: `nlvr2`, or one made from it.

    >>> print(program_from_nlvr2("in_each_image\\n.exist\\n..find[1]", "Both dogs"))
    (select("dogs", left_image) | exist) and (select("dogs", right_image) | exist)
    """
    domain = load_domain(domain)
    return with_new_words(Annotation(annotation, tokens, domain).program(domain))


def images_of(domain: Domain) -> Attribute:
    if not domain.open or not domain.images or len(domain.images.values) < 2:
        raise InputError(f"NLVR2's format needs the domain `nlvr2` or one made from it, not `{domain.name}`")
    return domain.images


def _meaning(name: SentenceTerm, domain: Domain) -> Concept | Relation:
    """What a phrase is in a domain, where one that it lacks stands for `unlisted`."""
    assert domain.open
    if name.operation == RELATION:
        return meaning_in(domain, Relation(name.arguments[0]))
    return meaning_in(domain, Concept(name.arguments[0], domain.find(Attribute, domain.open.concepts), 0))


def build(term: SentenceTerm, domain: Domain) -> Node:
    """A term's node, type-checked."""
    made: dict[int, Node] = {}

    def node(term: SentenceTerm) -> Node:
        if id(term) not in made:
            if term.operation == CONSTANT:
                made[id(term)] = number_node(term.arguments[0])
            elif term.operation == IMAGE:
                made[id(term)] = name_node(images_of(domain).concept(term.arguments[0]))
            elif term.operation in (PHRASE, RELATION):
                made[id(term)] = name_node(_meaning(term, domain))
            else:
                made[id(term)] = apply(term.operation, list(map(node, term.arguments)), domain)
        return made[id(term)]

    return node(term)
