"""What the detector has to look for and score, for some programs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from symvqa.language.domain import UNLISTED, Attribute, Concept, Domain
from symvqa.language.program import Program
from symvqa.models.photographs.lexicon import LEXICON, spoken
from symvqa.models.photographs.mentions import Mention, Mentions, Usage, Use
from symvqa.models.photographs.nouns import are_nouns
from symvqa.models.photographs.priors import Embed


@dataclass(eq=False)
class Subject:
    """A noun, or with none anything at all.

    Attributes:
        values: what is said of it.
        links: each relation's phrase, whether this is its subject, and the nouns at its other end.
    """

    noun: Concept | None
    usage: Usage
    presupposed: bool = False
    values: list[str] = field(default_factory=list)
    links: list[tuple[str, bool, tuple[Concept, ...]]] = field(default_factory=list)

    @property
    def is_a_name(self) -> bool:
        """Whether its noun rules out other names, unlike one that holds or not by itself."""
        return bool(self.noun and self.noun.attribute.index == 0 and self.noun.attribute.exclusive)

    def includes(self, other: Subject) -> bool:
        """Whether a box that is the other may thereby be this."""
        if self.noun and other.noun and self.is_a_name and other.is_a_name:
            return not other.noun.mask & ~self.noun.mask
        return True


class Request(NamedTuple):
    """Attributes:
    values: the positions of those that are scored, by attribute.
    relations: the same of stored relations.
    whole: whether those are all that can be seen, or only those that the programs need.
    """

    domain: Domain
    mentions: Mentions
    subjects: list[Subject]
    values: dict[Attribute, list[int]]
    relations: list[int]
    whole: bool


def request_for(
    programs: Sequence[Program], domain: Domain, base: Domain, embed: Embed, *, whole: bool
) -> Request:
    """Args:
    domain: the programs', which may have the words of other programs too.
    base: the detector's own.
    """
    mentions, values = Mentions(programs), {}
    nouns = _nouns(mentions, domain, base, embed)
    used = {
        node.detail for program in programs for node in program.nodes if isinstance(node.detail, Attribute)
    }
    for attribute, listed in zip(domain.attributes[:-1], base.attributes, strict=False):
        if not is_seen(attribute, domain) or (attribute.index == 0 and attribute.exclusive):
            continue
        asked = {at for c in mentions.concepts if c.attribute == attribute for at in c.positions}
        if whole or attribute in used or (attribute.exclusive and attribute in mentions.attributes):
            asked |= {*range(len(listed.values))}
        if kept := sorted(asked - {noun.positions[0] for noun in nouns if noun.attribute == attribute}):
            values[attribute] = kept
    stored = range(len(domain.relations)) if whole else sorted(mentions.relations)
    relations = [index for index in stored if domain.relations[index].name != UNLISTED]
    return Request(domain, mentions, _subjects(mentions, nouns, domain), values, relations, whole)


def is_seen(attribute: Attribute, domain: Domain) -> bool:
    return (
        attribute.name not in (UNLISTED, *LEXICON.withheld)
        and not attribute.numeric
        and attribute != domain.images
    )


def _subjects(mentions: Mentions, nouns: set[Concept], domain: Domain) -> list[Subject]:
    """Narrow nouns come first, so that a class adds to a box only what its members have not given it."""
    found: dict[Concept | None, Subject] = {}

    def called(mention: Mention) -> list[Concept]:
        return [noun for clause in mention.clauses if nouns.issuperset(clause) for noun in clause]

    for mention in mentions.sets:
        keys: list[Concept | None] = [*called(mention)] or [None]
        for noun in keys:
            subject = found.setdefault(noun, Subject(noun, mention.usage))
            if mention.usage.use is Use.COUNTED:
                subject.usage = mention.usage
            subject.presupposed |= mention.presupposed
            subject.values += [c[0].name for c in mention.clauses if len(c) == 1 and c[0] not in nouns]
            subject.links += [
                (spoken(domain.relations[relation.index].name), not relation.flipped, tuple(called(other)))
                for relation, other in mention.links
                if not relation.order
            ]
    for noun in sorted(nouns, key=lambda noun: noun.name):
        found.setdefault(noun, Subject(noun, mentions.concepts.get(noun, Usage(Use.COUNTED))))
    found = found or {None: Subject(None, Usage(Use.COUNTED))}
    return sorted(
        found.values(), key=lambda x: (not x.noun, not x.is_a_name, x.noun and x.noun.mask.bit_count())
    )


def _nouns(mentions: Mentions, domain: Domain, base: Domain, embed: Embed) -> set[Concept]:
    """The concepts that need boxes of their own. An open domain may have filed a new one as a quality."""
    first = domain.attributes[0]
    if not domain.open and not first.exclusive:
        return {first.concept(at) for at in range(len(first.values))}
    free = [
        concept
        for concept in mentions.concepts
        if domain.open
        and not concept.attribute.exclusive
        and concept.attribute.name in domain.open
        and not (first.exclusive and base.meanings(concept.name))
    ]
    nounlike = are_nouns([spoken(concept.name) for concept in free], embed) if free else []
    names = {c for c in mentions.concepts if c.attribute == first and first.exclusive}
    return names | {concept for concept, is_noun in zip(free, nounlike, strict=True) if is_noun}
