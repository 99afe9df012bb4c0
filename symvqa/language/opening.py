"""Open vocabularies: domains that gain words, and programs that move between such domains."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

from symvqa.language.domain import NONE, UNLISTED, Attribute, Concept, Domain, Meaning, Relation, qualified
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError
from symvqa.language.ir import CONSTANT, Node, Program, Type, node, walk
from symvqa.language.text import fold


def with_words(
    domain: DomainLike, values: Mapping[str, Iterable[str]] | None = None, relations: Iterable[str] = ()
) -> Domain:
    """A domain with more values, by attribute, and more relations. They follow its own, in the order given.

    >>> with_words("clevr", {"size": ["huge", "big"]}).attributes[1].values
    ('small', 'large', 'huge')
    """
    domain = load_domain(domain)
    tables = tables_with(domain, values or {}, relations)
    return domain if tables == domain.tables else load_domain(tables)


def tables_with(domain: Domain, values: Mapping[str, Iterable[str]], relations: Iterable[str]) -> Any:
    """A copy of a domain's tables, with those of the words that it lacks."""
    tables = deepcopy(dict(domain.tables))
    by_name = {fold(name): table for name, table in tables["attributes"].items()}
    for name, words in values.items():
        attribute = domain.find(Attribute, name)
        table = by_name[attribute.name]
        key = next(each for each in table if fold(each) == "values")
        table[key] = [*table[key]] + [
            word
            for word in dict.fromkeys(map(fold, words))
            if not _concepts(domain, word, attribute.name) and not (word == NONE and attribute.optional)
        ]
    tables["relations"] |= {word: {} for word in map(fold, relations) if not _relation(domain, word)}
    return tables


def are_akin(first: Domain, second: Domain) -> bool:
    """Whether two domains may be one open domain, with different words."""
    return first.name == second.name and bool(first.open or second.open)


def program_over(program: Program, domain: Domain) -> Program:
    """The same program over another domain. A word that the domain lacks stands for `unlisted`."""
    if program.domain is domain or program.domain == domain:
        return program
    if not are_akin(program.domain, domain):
        raise InputError(f"a program is over the domain `{program.domain.name}`, not `{domain.name}`")
    return _moved(program, domain)


def with_new_words(program: Program) -> Program:
    """A program that has just been read, over a domain that has its new words."""
    if not program.domain.open or all(
        each in program.domain.meanings(each.name) for each in _names(program.root)
    ):
        return program
    return _moved(program, _holding([program], program.domain))


def over_one_domain(programs: Sequence[Program], domain: Domain) -> list[Program]:
    """The programs over this domain, with any of their words that it lacks if it is open."""
    distinct = dict.fromkeys(programs)
    domain = _holding([each for each in distinct if are_akin(each.domain, domain)], domain)
    moved = {each: program_over(each, domain) for each in distinct}
    return [moved[each] for each in programs]


def meaning_in(domain: Domain, given: Concept | Relation) -> Concept | Relation:
    """What a concept's or relation's name means in a domain, or else what stands for it."""
    return _known(given, domain) or domain.unlisted(type(given), given.name)


def unlisted_words(program: Program) -> list[str]:
    """The words of a program that its domain lacks, which only `Program.over` leaves."""
    return [each.name for each in _names(program.root) if not _known(each, program.domain)]


def _holding(programs: Sequence[Program], domain: Domain) -> Domain:
    if not domain.open:
        return domain
    values: dict[str, list[str]] = {}
    relations: list[str] = []
    for program in programs:
        new = [each for each in _names(program.root) if not _known(each, domain)]
        relations += [each.name for each in new if isinstance(each, Relation)]
        concepts = [each for each in new if isinstance(each, Concept)]
        typed = {each.name for each in concepts if each.attribute.name != UNLISTED}
        nouns = _nouns(program.root, domain.open.names) if concepts and len(set(domain.open)) > 1 else set()
        for each in concepts:
            if each.attribute.name != UNLISTED:
                values.setdefault(each.attribute.name, []).append(each.name)
            elif each.name not in typed:
                attribute = domain.open.names if each in nouns else domain.open.concepts
                values.setdefault(attribute, []).append(each.name)
    if not values and not relations:
        return domain
    return replace(with_words(domain, values, relations), given=domain.given or domain)


def _moved(program: Program, domain: Domain) -> Program:
    def meaning(given: Meaning) -> Meaning:
        if isinstance(given, Attribute):
            return domain.find(Attribute, given.name)
        return meaning_in(domain, given)

    def outcome(attribute: Attribute, given: Meaning) -> Meaning:
        return next(iter(_concepts(domain, given.name, attribute.name)), Concept(given.name, attribute, 0))

    def rewritten(root: Node, rename: Callable[[Meaning], Meaning]) -> Node:
        made: dict[Node, Node] = {}
        for each in walk(root):
            arguments = [made[argument] for argument in each.arguments]
            if each.operation in ("==", "!=") and Type.CONCEPT in (types := [a.type for a in arguments]):
                # What a Value is compared with stays among that Value's outcomes.
                at = types.index(Type.CONCEPT)
                arguments[at] = rewritten(each.arguments[at], partial(outcome, arguments[1 - at].detail))
            detail = rename(each.detail) if isinstance(each.detail, Meaning) else each.detail
            made[each] = node(each.operation, tuple(arguments), each.type, detail)
        return made[root]

    return Program(rewritten(program.root, meaning), domain)


def _names(root: Node) -> list[Concept | Relation]:
    return [each.detail for each in walk(root) if isinstance(each.detail, Concept | Relation)]


def _concepts(domain: Domain, word: str, attribute: str | None = None) -> list[Concept]:
    found = [each for each in domain.meanings(word) if isinstance(each, Concept)]
    return [each for each in found if attribute in (None, each.attribute.name)]


def _relation(domain: Domain, word: str) -> Relation | None:
    return next((each for each in domain.meanings(word) if isinstance(each, Relation)), None)


def _known(given: Concept | Relation, domain: Domain) -> Concept | Relation | None:
    """What a word means in a domain. A program can only guess a new word's attribute, so any will do."""
    if isinstance(given, Relation):
        return _relation(domain, given.name)
    found = _concepts(domain, given.name, given.attribute.name) or [
        each for each in _concepts(domain, given.name) if each.attribute is not domain.sort
    ]
    if len(found) > 1:
        raise InputError(f"`{given.name}` has several meanings: {', '.join(map(qualified, found))}")
    return found[0] if found else None


def _nouns(root: Node, names: str) -> set[Concept]:
    """The new words that name what is selected.

    Names exclude one another, so those are in the first new argument of a `select` whose objects no other
    argument or filter names.
    """
    source: dict[Node, Node | None] = {}
    firsts: dict[Node | None, list[Concept]] = {}
    named = set()
    for step in walk(root):
        if step.operation not in ("select", "filter"):
            continue
        source[step] = step if step.operation == "select" else source.get(step.arguments[0])
        for argument in step.arguments[step.operation == "filter" :]:
            affirmed = walk(argument, lambda each: each.operation != "not")
            concepts = [each.detail for each in affirmed if each.operation == CONSTANT]
            new = [each for each in concepts if each.attribute.name == UNLISTED]
            if new and step.operation == "select":
                firsts.setdefault(step, new if argument.operation == "or" else new[:1])
            if argument.operation != "or" or not new:
                named |= {source[step] for each in concepts if each.attribute.name == names}
    return {each for step, new in firsts.items() if step not in named for each in new}
