"""Questions from a file of rules that pair phrases with programs. They are about no scene in particular.

    [question]
    3 how many {things+} are there => count({things})
    1 why is {thing} here => !

A rule has a weight, words in the patterns of `wording`, and a program as text, which the caller parses.
`{name}` is a phrase from the section of that name, `{name2}` is another, and `+` or `-` makes it plural or
singular, in its program too. `{name:text}` is the phrase's program with the text in place of its `$`. Each of
the domain's attributes is a section that has its values. A program of `!` makes the question one to refuse.
A rule without `=>` lists words, between commas, that are their own programs.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

from symvqa.language.domain import Domain
from symvqa.language.errors import InputError, located, unknown
from symvqa.language.frontend.signatures import name_node
from symvqa.language.printer import print_expression
from symvqa.language.text import decode
from symvqa.synthetic.questions.wording import inflect, sentence

_START, _REFUSAL = "question", "!"
_DEEPEST, _ATTEMPTS = 24, 1000
_SECTION = re.compile(r"\[(\w+)\]")
_RULE = re.compile(r"([1-9]\d{0,8})\s(.*?)(?:=>(.*))?")
_PHRASE = re.compile(r"\{(([a-z_]+)\d?)([+-]?)[}:]")
_MENTION = re.compile(r"\{([a-z_]+\d?)([+-]?)\}")
_FILLED = re.compile(r"\{([a-z_]+\d?):([^{}]*)\}")


class _Phrasing(NamedTuple):
    weight: int
    words: str
    program: str
    line: int = 0


class _Unusable(Exception):
    """A draw nests too deeply, or says one value twice where it needs two."""


class Phrasebook:
    """A checked file of rules."""

    def __init__(self, path: Path, domain: Domain) -> None:
        self._path = path
        self._values = {
            attribute.name: [
                _Phrasing(1, value, print_expression(name_node(attribute.concept(position)), domain))
                for position, value in enumerate(attribute.values)
            ]
            for attribute in domain.attributes
        }
        with located(path):
            self._sections = self._values | _sections(decode(path.read_bytes()))
            if _START not in self._sections:
                raise InputError(f"it needs a section [{_START}] with a rule in it")
            for rule in (rule for rules in self._sections.values() for rule in rules):
                with located(f"line {rule.line}"):
                    for _, name, _ in _PHRASE.findall(rule.words + rule.program):
                        if name not in self._sections:
                            raise unknown("section", name, self._sections)

    def draw(self, seed: int) -> Iterator[tuple[str, str | None]]:
        """Questions without end, each with its program unless it is to be refused."""
        rng, failures = Random(f"phrasebook {seed}"), 0
        while failures < _ATTEMPTS:
            try:
                rule = self._expanded(_START, rng, 0)
            except _Unusable:
                failures += 1
                continue
            program = None if rule.program == _REFUSAL else inflect(rule.program, plural=False)
            failures = 0
            yield sentence(inflect(rule.words, plural=False), rng), program
        raise InputError(
            f"{self._path}: its rules nest more than {_DEEPEST} deep, or never have different phrases"
        )

    def _expanded(self, name: str, rng: Random, depth: int) -> _Phrasing:
        if depth > _DEEPEST:
            raise _Unusable
        rule = rng.choices(self._sections[name], [phrasing.weight for phrasing in self._sections[name]])[0]
        phrases: dict[str, _Phrasing] = {}
        for key, section, sign in _PHRASE.findall(rule.words + rule.program):
            if key not in phrases:
                phrase = self._expanded(section, rng, depth + 1)
                phrases[key] = phrase._replace(program=_inflected(phrase.program, sign))
        meanings = [
            (key.rstrip("0123456789"), phrasing.program)
            for key, phrasing in phrases.items()
            if phrasing.program
        ]
        if len(set(meanings)) < len(meanings):
            raise _Unusable
        words = _MENTION.sub(lambda found: _inflected(phrases[found[1]].words, found[2]), rule.words)
        program = _MENTION.sub(lambda found: phrases[found[1]].program, rule.program)
        program = _FILLED.sub(lambda found: phrases[found[1]].program.replace("$", found[2]), program)
        refused = any(phrase.program == _REFUSAL for phrase in phrases.values())
        return rule._replace(words=words, program=_REFUSAL if refused else program)


def _inflected(pattern: str, sign: str) -> str:
    return inflect(pattern, plural=sign == "+") if sign else pattern


def _sections(text: str) -> dict[str, list[_Phrasing]]:
    sections: dict[str, list[_Phrasing]] = {}
    name = None
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if heading := _SECTION.fullmatch(line):
            name = heading[1]
        elif name and (rule := _RULE.fullmatch(line)):
            pairs = [(word, word) for word in rule[2].split(",")] if rule[3] is None else [(rule[2], rule[3])]
            sections.setdefault(name, []).extend(
                _Phrasing(int(rule[1]), words.strip(), program.strip(), number) for words, program in pairs
            )
        elif line and not line.startswith("#"):
            raise InputError(f"line {number}: expected `[section]`, or under one `weight words => program`")
    return sections
