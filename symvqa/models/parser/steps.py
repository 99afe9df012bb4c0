"""The grammar of an open vocabulary: GQA's steps, whose blanks are filled with the question's own words.

"How many teddy bears are on the bed?" is `count`, `relate: {noun},{relation},s`, `phrase:2 word:2`, `on`,
`select: {noun}`, `word:7`. The steps become a program as GQA's own do.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from symvqa.datasets.gqa.programs import translate
from symvqa.datasets.gqa.questions import GqaQuestions
from symvqa.datasets.gqa.steps import Steps
from symvqa.datasets.gqa.vocabulary import QUALITY, SCENE_WEATHER, UNLISTED
from symvqa.datasets.questions import Questions
from symvqa.language.domain import Domain
from symvqa.language.errors import InputError
from symvqa.language.ir import Type, constant
from symvqa.language.program import Program
from symvqa.models.parser.architecture import WORDS
from symvqa.models.parser.grammar import Grammar, Production, Slot, Synonyms
from symvqa.models.parser.open_lexicon import (
    ADJECTIVE,
    KINDS,
    LONGEST_PHRASE,
    NOUN,
    RELATION,
    OpenLexicon,
    word_symbol,
)
from symvqa.models.parser.step_forms import BLANK, FORMS, UNORDERED, StepTree, read_tree, tree_of_steps
from symvqa.models.parser.tokens import LARGEST_NUMBER, Token
from symvqa.models.parser.verbs import ASKED, OpenTerms

_WORD, _PHRASE = Type.LABEL, Type.OPTION

_FILLERS = {
    NOUN: (Type.CONCEPT, _WORD, _PHRASE),
    ADJECTIVE: (Type.PREDICATE, _WORD, _PHRASE),
    RELATION: (Type.RELATION, _WORD, _PHRASE),
    "type": (Type.ATTRIBUTE,),
    "number": (Type.NUMBER,),
}
"""What may fill each kind of blank. The first is the type of its own symbols."""

_IMPLIED = {
    NOUN: "_, scene, person, place, he, she",
    ADJECTIVE: "left, right, middle, top, bottom, indoors, outdoors",
    RELATION: "to the left of, to the right of, in front of, behind, on, in, of, with, near, next to, "
    "on top of, opposite to, in the middle of, above, below, under, wearing, holding",
}
"""Words that have symbols of their own, since questions imply them or put them in many ways."""


class StepGrammar(Grammar[Steps]):
    """It takes what an `OperationGrammar` does."""

    lexicon: OpenLexicon
    kinds = KINDS

    def __init__(
        self, domain: Domain, symbols: Sequence[str] | None = None, synonyms: Synonyms | None = None
    ) -> None:
        self._terms, self.lexicon = OpenTerms(domain), OpenLexicon(domain, synonyms or {})
        types = self._terms.words.attributes.keys() - {QUALITY, SCENE_WEATHER, UNLISTED} | {"place"}
        super().__init__(domain, dict(_productions(sorted(types))), symbols)

    def opens(self, slot: Slot, symbol: str) -> tuple[Slot, ...] | None:
        # A number is no question, and a count is not a number that the question spells.
        spelt = self.productions[symbol].constant is not None
        return (
            None if Type.NUMBER in slot.types and spelt != bool(slot.owner) else super().opens(slot, symbol)
        )

    def written(self, text: str) -> Steps:
        return read_tree(text).steps()

    def given(self, questions: Questions, position: int) -> Steps:
        if not isinstance(questions, GqaQuestions):
            raise InputError("a parser with an open vocabulary learns from GQA's steps")
        return questions.gqa_records[position].steps or ()

    def meaning(self, label: Steps) -> Program:
        return translate(tree_of_steps(label).steps(), self._terms, ASKED)

    def copied(self, tokens: Sequence[Token], symbols: Sequence[str]) -> list[str]:
        places, more = {token.symbol: at for at, token in enumerate(tokens)}, []
        for before, symbol in pairwise(symbols):
            if before.startswith("phrase:") and symbol in places:
                more += [token.symbol for token in tokens[places[symbol] :][1 : int(before[-1])]]
        return [*symbols, *more]

    def spell(self, label: Steps, tokens: Sequence[Token]) -> list[str]:
        return self._spelt(tree_of_steps(label), tokens, set())

    def _spelt(self, tree: StepTree, tokens: Sequence[Token], used: set[int]) -> list[str]:
        """Adjectives, options and operands whose order means nothing come in that of the words."""
        filters = []
        while tree.form.startswith("filter"):
            filters.append([tree.form, *chain(*self._filled(tree, tokens, used))])
            tree = tree.inputs[0]
        words = list(self._filled(tree, tokens, used))
        inputs = [self._spelt(source, tokens, used) for source in tree.inputs]
        if "|" in tree.form:
            words[-2:] = sorted(words[-2:], key=_places)
        if tree.form in UNORDERED:
            inputs.sort(key=_places)
        return [*chain(*sorted(filters, key=_places)), tree.form, *chain(*words, *inputs)]

    def _filled(self, tree: StepTree, tokens: Sequence[Token], used: set[int]) -> Iterator[list[str]]:
        for role, word in zip(BLANK.findall(tree.form), tree.words, strict=True):
            if role == RELATION and (known := self._terms.words.relation(word)):
                word = known.name
            if (symbol := f"{role}:{'name' if (role, word) == ('type', 'type') else word}") in self.numbers:
                yield [symbol]
                continue
            span = self._span(role, word, tokens, used) if _WORD in _FILLERS[role] else None
            if span is None:
                raise InputError(f"the question does not have the program's {role}")
            used.update(span)
            yield [f"phrase:{len(span)}"] * (len(span) > 1) + [tokens[span[0]].symbol]

    def _span(self, role: str, phrase: str, tokens: Sequence[Token], used: set[int]) -> range | None:
        """The words that say a phrase: for choice unused ones, its very words, the longest and the first."""
        words, senses = [token.text for token in tokens], self.lexicon.senses
        wanted = senses(role, phrase)
        spans = [
            (range(start, end), said)
            for start, token in enumerate(tokens)
            for end in range(
                start + 1, min(start + len(phrase.replace("-", " ").split()) + 1, len(words)) + 1
            )
            if end - start <= LONGEST_PHRASE
            and token.symbol.startswith("word:")
            and wanted & senses(role, said := " ".join(words[start:end]))
        ]
        spans.sort(key=lambda found: (found[0][0] in used, found[1] != phrase, -len(found[0])))
        return spans[0][0] if spans else None

    def program(self, symbols: Sequence[str], tokens: Sequence[Token]) -> Program:
        return translate(self._read(iter(symbols), tokens).steps(), self._terms, ASKED)

    def _read(self, symbols: Iterator[str], tokens: Sequence[Token]) -> StepTree:
        form = next(symbols)
        words = tuple(self._phrase(role, symbols, tokens) for role in BLANK.findall(form))
        return StepTree(form, words, tuple(self._read(symbols, tokens) for _ in FORMS[form].inputs))

    def _phrase(self, role: str, symbols: Iterator[str], tokens: Sequence[Token]) -> str:
        kind, _, word = (symbol := next(symbols)).partition(":")
        if kind == role:
            return word
        length, symbol = (int(word), next(symbols)) if kind == "phrase" else (1, symbol)
        start = int(symbol.partition(":")[2])
        if start + length > len(tokens):
            raise InputError("a phrase runs past the end of the question")
        words = tuple(token.text for token in tokens[start:])
        # A relation that stops short of its preposition is completed: "sitting next" is `sitting next to`.
        lengths = range(length, LONGEST_PHRASE + 1) if role == RELATION else ()
        longer = (self.lexicon.meant(role, words[:end]) for end in lengths)
        return next(filter(self._terms.words.relation, longer), self.lexicon.meant(role, words[:length]))


def _places(symbols: list[str]) -> tuple[list[int], list[str]]:
    """Sorts by the words that are copied. What copies none comes last."""
    places = [int(symbol.removeprefix("word:")) for symbol in symbols if symbol.startswith("word:")]
    return sorted(places) or [WORDS], symbols


def _productions(types: Sequence[str]) -> Iterator[tuple[str, Production]]:
    for text, form in FORMS.items():
        fillers = [*(_FILLERS[role] for role in BLANK.findall(text)), *zip(form.inputs)]
        yield text, Production(form.result, tuple(Slot(text, *slot) for slot in enumerate(fillers)))
    own = {role: words.split(", ") for role, words in _IMPLIED.items()}
    own |= {"type": list(types), "number": list(map(str, range(LARGEST_NUMBER + 1)))}
    for role, words in own.items():
        type = _FILLERS[role][0]
        yield from ((f"{role}:{word}", Production(type, (), constant(word, type))) for word in words)
    for length in range(2, LONGEST_PHRASE + 1):
        yield f"phrase:{length}", Production(_PHRASE, (Slot(f"phrase:{length}", 0, (_WORD,)),))
    for position in range(WORDS):
        yield word_symbol(position), Production(_WORD, (), constant("", _WORD), "word", copied=True)
