"""GQA's steps, restored from a table of its questions with logical forms.

A form lists a program's steps last to first, as in `query(name, $Y) and on($Y, $X) and object(desk, $X)`.
It merges some relations and splits others, so the question's words say which relation was meant.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from symvqa.datasets.gqa.programs import translate
from symvqa.datasets.gqa.steps import GqaStep, Steps, plain
from symvqa.datasets.gqa.terms import Terms
from symvqa.language.domain_file import load_domain
from symvqa.language.errors import InputError, located
from symvqa.language.text import decode

_ATOM = re.compile(r"(\w+)\((.*?)\)(?: and (?=\w+\()|$)")
_ALTERNATIVE = re.compile(r"(?<=\)) or ")
_COMPARATIVE = re.compile(r"less healthy|healthier|older|younger|larger|smaller|taller|shorter|longer")
_VARIABLES = "$X", "$Y", "$Z", "$E", "$R"
_TYPES = {"is": "", "face": "face expression"}

# Questions imply these relations without saying them whole: "left or right of", "his hat".
_IMPLIED = {"left of": "to the left of", "right of": "to the right of", "front of": "in front of", "of": "of"}
_MERGED = {
    "in": ("inside", "within"),
    "on": ("mounted on",),
    "below": ("beneath",),
    "under": ("underneath", "beneath"),
    "near": ("close to",),
    "on side": ("on the side of",),
    "on front": ("on the front of",),
    "on bottom of": ("on the bottom of",),
    "back of": ("on the back of",),
    "hangs on": ("hung on",),
    "looking at": ("staring at",),
}


class _Atom(NamedTuple):
    predicate: str
    arguments: list[str]


def read_forms(path: str | Path) -> Iterator[tuple[str, Steps]]:
    """Each question with its steps, unless they cannot be restored or leave out part of what it says."""
    terms = Terms(load_domain("gqa"))
    with located(path):
        rows = [line.split("\t") for line in decode(Path(path).read_bytes()).splitlines() if line.strip()]
        if not rows or any(len(row) != 3 for row in rows):
            raise InputError("expected the columns question_id, question and form, with tabs between them")
    for _, question, form in rows[1:]:
        with suppress(InputError, LookupError, ValueError):
            translate(steps := restore(question, form), terms)
            yield question, steps


def restore(question: str, form: str) -> Steps:
    """The steps of one form.

    >>> restore("What is inside the box?", "query(name, $Y) and in($Y, $X) and object(box, $X)")[1]
    GqaStep(verb='relate', subject='', argument='_,inside,s', inputs=(0,))
    """
    first, *others = (_Conjunction(question, part).steps for part in _ALTERNATIVE.split(form.strip()))
    if not others:
        return tuple(first)
    (second,) = others
    if first[-1].verb != "exist":
        return *first[:-1], _choice(first[-1], second[-1])
    shifted = [step._replace(inputs=tuple(len(first) + at for at in step.inputs)) for step in second]
    return *first, *shifted, GqaStep("or", "", "", (len(first) - 1, len(first) + len(second) - 1))


def _choice(one: GqaStep, other: GqaStep) -> GqaStep:
    pairs = zip(one.argument.split(","), other.argument.split(","), strict=True)
    return one._replace(verb="choose", argument=",".join(a if a == b else f"{a}|{b}" for a, b in pairs))


class _Conjunction:
    """The steps of a form that has no `or`."""

    def __init__(self, question: str, form: str) -> None:
        self.question, self.stems, self.choosing = question, _stems(question), " or " in question
        self.atoms = [
            _Atom(plain(predicate.replace("_", " ")), re.sub(r"list\((..)\)", r"\1", inside).split(", "))
            for predicate, inside in _ATOM.findall(form)
        ]
        self.steps: list[GqaStep] = []
        self.sets: dict[str, int] = {}
        self.answer(self.atoms.pop(0))
        if further := self.take("exists") or next((a for a in self.atoms if "verify" in a.predicate), None):
            first = len(self.steps) - 1
            self.atoms = [atom for atom in self.atoms if atom is not further]
            self.add("and", "", "", first, self.answer(further))
        if self.atoms:
            raise InputError(f"`{self.atoms[0].predicate}` belongs to no step")

    def answer(self, atom: _Atom) -> int:
        (verb, _, kind), (word, *rest) = atom.predicate.partition(" "), atom.arguments
        if verb == "exists":
            return self.add("exist", "", "?", self.members(word))
        if verb == "verify":
            return self.add(verb, _TYPES.get(kind, kind), word, self.members(*rest))
        if atom.predicate == "query common":
            return self.add("common", "", "", *map(self.members, atom.arguments))
        if verb == "query" or (verb in ("same", "different") and len(rest) == 1):
            return self.add(verb, "", word, self.members(*rest))
        if verb in ("same", "different"):
            return self.add(verb, word, "", *map(self.members, rest))
        if verb == "cond":
            return self.add(
                "choose", _COMPARATIVE.findall(self.question)[0], "", *map(self.members, _VARIABLES[:2])
            )
        self.atoms.insert(0, atom)
        named = max(atom.arguments, key=_VARIABLES.index)
        argument, source = self.link(atom, named)
        # GQA keeps only the name of the thing that a verified relation leads to, whatever is said of it.
        name, relation, _ = argument.split(",")
        words = _stems(relation).split()
        bare = rf" (th|an?|ani|that|thi|thes|{words[-1]}){_stems(name)}"
        if not self.choosing and not re.search(
            bare + ("$" if named != atom.arguments[0] else words[0]), self.stems
        ):
            raise InputError(f"it says more of the {name} than its form does")
        return self.add("verify", "rel", argument, source)

    def members(self, variable: str) -> int:
        """The step that gives a variable's objects."""
        if variable in self.sets:
            return self.sets[variable]
        earlier = set(_VARIABLES[: _VARIABLES.index(variable)])
        links = (a for a in self.atoms if variable in a.arguments and earlier & {*a.arguments})
        if self.atoms[0].predicate == "equals":
            _, (kind, (_, like)), *self.atoms = self.atoms
            self.take(kind, variable, last=True)
            at = self.add("relate", "", f"{self.name(variable)},same {kind},_", self.members(like))
        elif link := next(links, None):
            at = self.add("relate", "", *self.link(link, variable))
        else:
            at = self.add("select", "", self.name(variable))
        for atom in self.atoms[::-1]:
            word, *described = atom.arguments
            if described == [variable] and word not in _VARIABLES and "verify" not in atom.predicate:
                self.atoms.remove(atom)
                at = self.add("filter", _TYPES.get(atom.predicate, atom.predicate), word, at)
        self.sets[variable] = at
        return at

    def link(self, atom: _Atom, variable: str) -> tuple[str, int]:
        """The argument and the input of the step that leads to a variable along a relation."""
        subject, target = atom.arguments
        del self.atoms[at := self.atoms.index(atom)]
        following = self.atoms[at]
        split = following.predicate == "activity" and following.arguments[1] == subject
        if split and (relation := self.said(f"{following.arguments[0]} {atom.predicate}")):
            del self.atoms[at]
        elif split or not (relation := _IMPLIED.get(atom.predicate) or self.said(atom.predicate)):
            raise InputError(f"the question does not say `{atom.predicate}`")
        role, source = ("s", target) if variable == subject else ("o", subject)
        return f"{self.name(variable)},{relation},{role}", self.members(source)

    def said(self, predicate: str) -> str | None:
        """The one relation in the question that a predicate may stand for."""
        found = {_stems(meant): meant for meant in _meanings(predicate) if _stems(meant) in self.stems}
        whole = [meant for stems, meant in found.items() if sum(stems in other for other in found) == 1]
        if not found and " wher " in self.stems and predicate in _meanings(predicate):
            return predicate
        return whole[0] if len(whole) == 1 else None

    def name(self, variable: str) -> str:
        atom = self.take("object", variable)
        return atom.arguments[0].replace("_", " ") if atom else "_"

    def take(self, predicate: str, variable: str | None = None, *, last: bool = False) -> _Atom | None:
        found = [a for a in self.atoms if a.predicate == predicate and variable in (None, a.arguments[-1])]
        if not found:
            return None
        self.atoms.remove(atom := found[-last])
        return atom

    def add(self, verb: str, subject: str, argument: str, *inputs: int) -> int:
        self.steps.append(GqaStep(verb, subject, plain(argument), inputs))
        return len(self.steps) - 1


@cache
def _meanings(predicate: str) -> list[str]:
    """Those that are merged into it, and those that begin with its verb."""
    first = _stems(predicate).split()[0]
    relations = [relation.name for relation in load_domain("gqa").relations] + ["behind", "below"]
    verbal = re.match(r"\w+(ing|ed|s)\b", predicate)
    alike = [r for r in relations if r == predicate or (verbal and _stems(r).split()[0] == first)]
    return list(dict.fromkeys([*alike, *_MERGED.get(predicate, ())]))


@cache
def _stems(text: str) -> str:
    """Words without their endings, between spaces.

    >>> _stems("lies on") == _stems("Lying on") == _stems("lays on")
    True
    """
    words = (re.sub(r"(?<=..)(ing|es|s|e)$", "", word) for word in re.findall("[a-z]+", text.lower()))
    return " ".join(["", *(re.sub(r"(.)\1$", r"\1", re.sub("a?y$", "i", word)) for word in words), ""])
