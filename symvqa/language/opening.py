"""An open domain gains the new words of a program or a scene file, as `program.domain` or `scenes.domain`.

Names exclude one another, so a new word in `select` is a name only if nothing else there, or in the filters
after it, is one. Otherwise it is a new concept. Qualify it to choose: `quality.gizmo`.

Programs and scenes that were read separately are matched by word:

- `run` and the commands move each program to the scenes' domain, so a new word causes no compilation.
  `program.over(scenes.domain)` does the same. A word that the scenes lack becomes `unlisted`, a concept and a
  relation that every open domain has and that hold of nothing.
- `pack` gives the programs one domain with all of their words.
- `execute` and `loss` move the scenes to the packed programs' domain. If they lack a concept and are not
  `complete`, its whole attribute is missing. If they have added exclusive values, pack over `scenes.domain`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from symvqa.language.domain import NONE, UNLISTED, Attribute, Concept, Domain, Meaning, Relation, qualified
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import InputError
from symvqa.language.ir import CONSTANT, Node, Type, node, walk
from symvqa.language.text import fold


def with_words(
    domain: DomainLike, values: Mapping[str, Iterable[str]] | None = None, relations: Iterable[str] = ()
) -> Domain:
    """A domain with more words, which follow its own in the order given. Known words are skipped.

    Args:
        domain: a domain, or what `load_domain` takes.
        values: the new values of each attribute.
        relations: the new relations.

    >>> with_words("clevr", {"size": ["huge", "big"]}).attributes[1].values
    ('small', 'large', 'huge')
    """
    domain = load_domain(domain)
    tables = tables_with(domain, values or {}, relations)
    return domain if tables == domain.tables else load_domain(tables)


def tables_with(domain: Domain, values: Mapping[str, Iterable[str]], relations: Iterable[str]) -> Any:
    """A copy of a domain's tables, with those of the words that it lacks."""
    tables = msgspec.to_builtins(dict(domain.tables))
    by_name = {fold(name): table for name, table in tables["attributes"].items()}
    for name, words in values.items():
        attribute = domain.find(Attribute, name)
        table = by_name[attribute.name]
        key = next(key for key in table if fold(key) == "values")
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


def meaning_in(domain: Domain, given: Concept | Relation) -> Concept | Relation:
    """What a concept's or relation's name means in a domain, or else what stands for it."""
    return _known(given, domain) or domain.unlisted(type(given), given.name)


def unlisted_words(root: Node, domain: Domain) -> list[str]:
    """The words of a program that its domain lacks, which only `Program.over` leaves."""
    return [name.name for name in names_in(root) if not _known(name, domain)]


def holding(roots: Sequence[Node], domain: Domain) -> Domain:
    """The domain, with the words of some programs if it is open."""
    if not domain.open:
        return domain
    values: dict[str, list[str]] = {}
    relations: list[str] = []
    for root in roots:
        new = [name for name in names_in(root) if not _known(name, domain)]
        relations += [meaning.name for meaning in new if isinstance(meaning, Relation)]
        concepts = [meaning for meaning in new if isinstance(meaning, Concept)]
        typed = {concept.name for concept in concepts if concept.attribute.name != UNLISTED}
        nouns = _nouns(root, domain.open.names) if concepts and len(set(domain.open)) > 1 else set()
        for concept in concepts:
            if concept.attribute.name != UNLISTED:
                values.setdefault(concept.attribute.name, []).append(concept.name)
            elif concept.name not in typed:
                attribute = domain.open.names if concept in nouns else domain.open.concepts
                values.setdefault(attribute, []).append(concept.name)
    if not values and not relations:
        return domain
    return replace(with_words(domain, values, relations), given=domain.given or domain)


def moved(root: Node, domain: Domain) -> Node:
    """An expression in the words of another domain."""

    def meaning(given: Meaning) -> Meaning:
        if isinstance(given, Attribute):
            return domain.find(Attribute, given.name)
        return meaning_in(domain, given)

    def outcome(attribute: Attribute, given: Meaning) -> Meaning:
        return next(iter(_concepts(domain, given.name, attribute.name)), Concept(given.name, attribute, 0))

    def rewritten(root: Node, rename: Callable[[Meaning], Meaning]) -> Node:
        made: dict[Node, Node] = {}
        for step in walk(root):
            arguments = [made[argument] for argument in step.arguments]
            if step.operation in ("==", "!=") and Type.CONCEPT in (types := [a.type for a in arguments]):
                # What a Value is compared with stays among that Value's outcomes.
                at = types.index(Type.CONCEPT)
                arguments[at] = rewritten(step.arguments[at], partial(outcome, arguments[1 - at].detail))
            detail = rename(step.detail) if isinstance(step.detail, Meaning) else step.detail
            made[step] = node(step.operation, tuple(arguments), step.type, detail)
        return made[root]

    return rewritten(root, meaning)


def names_in(root: Node) -> list[Concept | Relation]:
    return [node.detail for node in walk(root) if isinstance(node.detail, Concept | Relation)]


def _concepts(domain: Domain, word: str, attribute: str | None = None) -> list[Concept]:
    found = [meaning for meaning in domain.meanings(word) if isinstance(meaning, Concept)]
    return [concept for concept in found if attribute in (None, concept.attribute.name)]


def _relation(domain: Domain, word: str) -> Relation | None:
    return next((meaning for meaning in domain.meanings(word) if isinstance(meaning, Relation)), None)


def _known(given: Concept | Relation, domain: Domain) -> Concept | Relation | None:
    """What a word means in a domain. A program can only guess a new word's attribute, so any will do."""
    if isinstance(given, Relation):
        return _relation(domain, given.name)
    found = _concepts(domain, given.name, given.attribute.name) or [
        concept for concept in _concepts(domain, given.name) if concept.attribute is not domain.sort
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
            affirmed = walk(argument, lambda node: node.operation != "not")
            concepts = [node.detail for node in affirmed if node.operation == CONSTANT]
            new = [concept for concept in concepts if concept.attribute.name == UNLISTED]
            if new and step.operation == "select":
                firsts.setdefault(step, new if argument.operation == "or" else new[:1])
            if argument.operation != "or" or not new:
                named |= {source[step] for concept in concepts if concept.attribute.name == names}
    return {concept for step, new in firsts.items() if step not in named for concept in new}
