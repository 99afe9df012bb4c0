"""Each question on a copy of its scene that has only the phrases that it names.

A file has thousands of phrases and a program a few. Numbering each program's own from 0 keeps arrays narrow,
makes their shapes the same for any file, and leaves far fewer distinct programs to lower.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from symvqa.datasets.nlvr2.programs import build
from symvqa.datasets.nlvr2.terms import PHRASE, RELATION, SentenceTerm
from symvqa.datasets.open_scenes import OpenScenes
from symvqa.datasets.scene_files import SceneFile
from symvqa.language.domain import Domain, Relation
from symvqa.language.errors import InputError
from symvqa.language.opening import with_words
from symvqa.language.program import Program
from symvqa.language.text import fold
from symvqa.scenes.batch import bucket
from symvqa.scenes.scenes import Scenes

Slots = dict[str, dict[str, str]]
"""For phrases and for relations, what each word of the file that a program names is called instead."""


class NumberedSentences:
    """A source of scenes, with one for each question.

    Attributes:
        programs: each question's, over `domain`.
    """

    numbered = True

    def __init__(
        self, terms: Sequence[SentenceTerm], file: SceneFile, words: OpenScenes, index: Sequence[int]
    ) -> None:
        assert words.declared.open
        self._file, self._words, self._index, self._fold = file, words, index, cache(fold)
        self._declared, self._listed = _words(words.declared), _words(words.domain)
        self.images, self.slots = [file.images[at] for at in index], [file.slots[at] for at in index]
        numbered: dict[int, tuple[SentenceTerm, Slots]] = {}
        for term in terms:
            if id(term) not in numbered:
                slots: Slots = {PHRASE: {}, RELATION: {}}
                numbered[id(term)] = self._numbered(term, slots), slots
        self._slots = [numbered[id(term)][1] for term in terms]
        phrases, relations = (
            map(_slot, range(bucket(max(len(slot[kind]) for slot in self._slots), least)))
            for kind, least in ((PHRASE, 16), (RELATION, 4))
        )
        self.domain = with_words(words.declared, {words.declared.open.concepts: phrases}, relations)
        program = cache(lambda term: Program(build(term, self.domain), self.domain))
        programs = {key: program(term) for key, (term, _) in numbered.items()}
        self.programs = [programs[id(term)] for term in terms]

    def scenes(self, positions: Sequence[int], slots: int | None = None) -> Scenes:
        slots = slots or max(self.slots[position] for position in positions)
        records = {str(position): self.record(position) for position in positions}
        try:
            return self._words.scenes(records, self.domain, slots)
        except InputError:
            # The message is to have the file's own places and words.
            for position in positions:
                self._file.scenes([self._index[position]])
            raise

    def _numbered(self, term: SentenceTerm, slots: Slots) -> SentenceTerm:
        if (kind := term.operation) not in slots:
            inner = (self._numbered(a, slots) if isinstance(a, SentenceTerm) else a for a in term.arguments)
            return term._replace(arguments=tuple(inner))
        numbers, (word,) = slots[kind], term.arguments
        if word in self._declared[kind] or word not in self._listed[kind]:
            return term
        return term._replace(arguments=(numbers.setdefault(word, _slot(len(numbers))),))

    def record(self, position: int) -> dict[str, Any]:
        record, slots = self._file.records[self._index[position]], self._slots[position]
        keys = self._words.keys.keys()
        objects = [
            entity | {key: self._phrases(entity[key], slots) for key in keys & entity.keys()}
            for entity in record["objects"]
        ]
        relationships = self._kept(record["relationships"], slots, RELATION)
        return record | {"objects": objects, "relationships": relationships}

    def _phrases(self, given: Any, slots: Slots) -> Any:
        words = [given] if isinstance(given, str) else given
        if not isinstance(words, list | dict) or set(map(type, words)) - {str}:
            return given
        if isinstance(words, dict):
            return self._kept(words, slots, PHRASE)
        return list(self._kept(dict.fromkeys(words), slots, PHRASE))

    def _kept(self, given: Mapping[str, Any], slots: Slots, kind: str) -> dict[str, Any]:
        numbers, declared = slots[kind], self._declared[kind]
        return {
            numbers.get(word, word): value
            for word, value in zip(map(self._fold, given), given.values(), strict=True)
            if word in numbers or word in declared
        }


def _words(domain: Domain) -> dict[str, set[str]]:
    """The words that a scene can give as phrases, and as relations."""
    assert domain.open
    attribute = domain.open.concepts
    phrases = {word for word in domain.names if domain.meanings(word, attribute)}
    return {PHRASE: phrases, RELATION: set(domain.spellings(Relation))}


def _slot(number: int) -> str:
    return f"slot #{number}"
