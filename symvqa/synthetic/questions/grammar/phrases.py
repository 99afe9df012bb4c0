"""The pieces that sentences are made of: each is a term with the words that say it."""

from collections.abc import Sequence
from typing import NamedTuple

from symvqa.synthetic.questions.grammar.lexicon import noun_phrase
from symvqa.synthetic.questions.terms import Subprogram
from symvqa.synthetic.questions.wording import inflect


class Clause(NamedTuple):
    """Something that can be said of objects, and the set of those of which it is true.

    Attributes:
        verb: With `rest`, a predicate: "<is/are>" and "left of the cube".
        reducible: Whether `rest` can follow a noun without "that is".
        settles: Attributes that the noun must not mention as well.
        excludes_anchor: Whether a bare noun needs "other" before it.
    """

    term: Subprogram
    rest: str
    verb: str = "<is/are>"
    reducible: bool = True
    settles: tuple[str, ...] = ()
    excludes_anchor: bool = False

    @property
    def relative(self) -> str:
        link = f"[that|that|that|which] {self.verb}"
        return f"[{link}|] {self.rest}" if self.reducible else f"{link} {self.rest}"


class PluralPhrase(NamedTuple):
    """A set: the objects that have some concepts and of which a clause, if any, is true."""

    term: Subprogram
    concepts: Sequence[str]
    clause: Clause | None = None

    @property
    def noun(self) -> str:
        other = self.clause and self.clause.excludes_anchor and not self.concepts
        return ("other " if other else "") + noun_phrase(self.concepts)

    def said(self, *, plural: bool) -> str:
        return inflect(f"{self.noun} {self.clause.relative}" if self.clause else self.noun, plural=plural)

    @property
    def one(self) -> str:
        """As in "cube that is left of the ball"."""
        return self.said(plural=False)

    @property
    def many(self) -> str:
        """As in "cubes that are left of the ball"."""
        return self.said(plural=True)

    @property
    def nouns(self) -> str:
        """As in "cubes"."""
        return inflect(self.noun, plural=True)

    @property
    def are(self) -> str:
        """As in "are left of the ball", or else "are there"."""
        predicate = f"{self.clause.verb} {self.clause.rest}" if self.clause else "are there"
        return inflect(predicate, plural=True)


class SingularPhrase(NamedTuple):
    """One object: "the", then the group in the singular within a `frame` such as "leftmost {}"."""

    term: Subprogram
    group: PluralPhrase
    frame: str = "{}"

    def __str__(self) -> str:
        only = "[|||||||||only] " if self.frame == "{}" else ""
        return f"the {only}{self.frame.replace('{}', self.group.one)}"

    @property
    def introduction(self) -> str:
        """A sentence after which the object can be called "it"."""
        if self.frame == "{}":
            return f"[Look at the|Find the|Consider the|There is a|There is one|I see a] {self.group.one}."
        return f"[Look at|Find|Consider] {self}."
