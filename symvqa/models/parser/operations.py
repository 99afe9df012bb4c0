"""The grammar of a closed domain: the language's operations, some idioms, and the domain's names.

A concept in a Set's slot is a filter, so "how many big cubes are left of the ball?" is
`count large cube relate left unique sphere scene`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

from symvqa.datasets.questions import Questions
from symvqa.language.domain import Concept, Domain
from symvqa.language.errors import InputError
from symvqa.language.frontend.arguments import number_node
from symvqa.language.frontend.checker import Checker, bind, option, parse
from symvqa.language.frontend.signatures import apply, name_node
from symvqa.language.ir import VARIABLE, Node, Type
from symvqa.language.operations import CORE, OPERATIONS
from symvqa.language.program import Program
from symvqa.models.parser.grammar import ROOT, Grammar, Production, Slot, Synonyms
from symvqa.models.parser.lexicon import ClosedLexicon, concept_form, nameable
from symvqa.models.parser.tokens import LARGEST_NUMBER, Token
from symvqa.models.parser.trees import (
    EVERY,
    MIRRORED,
    PREVAILS,
    UNCOMMON,
    Tree,
    functions,
    idioms,
    name_symbol,
    operation_name,
    operation_symbol,
    program_tree,
)

_SCENIC = (Type.SET, Type.OBJECT)
_TALLY = {"+", "-", "count", "scene"}


class OperationGrammar(Grammar[Program]):
    """The productions of a domain, from the table of operations and the idioms.

    Args:
        symbols: those to keep, in their order. By default, all.
        synonyms: more spellings of the domain's names.
    """

    optional = UNCOMMON | {
        EVERY,
        PREVAILS,
        *["counted", "foremost", "ranked", "sharing", "copies", "twins", "uniform"],
    }

    def __init__(
        self, domain: Domain, symbols: Sequence[str] | None = None, synonyms: Synonyms | None = None
    ) -> None:
        offered = dict(_productions(domain))
        self._filtered = next(slot for slot in offered["filter"].slots if slot.position == 0)
        super().__init__(domain, offered, symbols, [self._filtered])
        self.lexicon = ClosedLexicon(domain, synonyms or {})
        constants = {symbol: made.constant for symbol, made in self.productions.items() if made.constant}
        self.kinds = ("", *sorted({constant.type.value for constant in constants.values()}))
        self._concepts = {
            symbol: constant.detail for symbol, constant in constants.items() if constant.type is Type.CONCEPT
        }
        # "How big" uses up "big" by asking for the size.
        self._asked_by = {
            symbol: name_symbol(concept.attribute) for symbol, concept in self._concepts.items()
        }
        self._apply = lru_cache(2**14)(self._applied)

    def opens(self, slot: Slot, symbol: str) -> tuple[Slot, ...] | None:
        if Type.SET in slot.types and symbol in self._concepts:
            return (self._filtered,)
        return super().opens(slot, symbol)

    def written(self, text: str) -> Program:
        return parse(text, self.domain, functions=functions())

    def given(self, questions: Questions, position: int) -> Program:
        return questions.program(position)

    def meaning(self, label: Program) -> Program:
        return self.program(self.spell(label))

    def dropped(self, tokens: Sequence[Token], symbols: Sequence[str]) -> Token | None:
        """A concept, of whose meanings the program has none."""
        written, missing = set(symbols), list[Token]()
        # Whatever is added or taken away is an object: "Add 3 cubes. How many objects are there?"
        if {"+", "-"} & written and {s for s in written if not s.startswith("number:")} <= _TALLY:
            return None
        for at, token in enumerate(tokens):
            if token.symbol in written or self._asked_by.get(token.symbol) in written:
                missing = missing[:-1] if token.also and tokens[at - 1] in missing[-1:] else missing
            elif token.symbol in self._concepts and not token.also:
                missing.append(token)
        return missing[0] if missing else None

    def spell(self, label: Program, tokens: Sequence[Token] = ()) -> list[str]:
        return list(self._spelt(program_tree(label), ROOT))

    def _spelt(self, tree: Tree, slot: Slot) -> Iterator[str]:
        if tree.symbol == "filter" and tree.branches[1].symbol in self._concepts:
            tree = tree.branches[1]._replace(branches=tree.branches[:1])
        slots = self.opens(slot, tree.symbol) if tree.symbol in self.productions else None
        if slots is None or len(slots) != len(tree.branches):
            raise InputError(
                f"the parser cannot write `{tree.symbol}` with {len(tree.branches)} arguments here"
            )
        yield tree.symbol
        for child in slots:
            yield from self._spelt(tree.branches[child.position], child)

    def program(self, symbols: Sequence[str], tokens: Sequence[Token] = ()) -> Program:
        return Program(self._read(iter(symbols), ROOT, None), self.domain)

    def _read(self, symbols: Iterator[str], slot: Slot, bound: Node | None) -> Node:
        if slot.binds:
            return bind(lambda variable: self._read(symbols, slot._replace(binds=False), variable))
        concepts: list[Node] = []
        while True:
            _, slots, constant, *_ = self.productions[symbol := next(symbols)]
            if constant and symbol in self._concepts and Type.SET in slot.types:
                concepts.append(constant)
            elif symbol == "filter":
                concepts.append(self._read(symbols, slots[0], bound))
            else:
                break
        if concepts and symbol == "scene":
            return self._apply("select", *concepts)
        found = bound if symbol == VARIABLE else constant
        if found is None:
            given = {slot.position: self._read(symbols, slot, bound) for slot in slots}
            found = self._apply(symbol, *(given[position] for position in range(len(given))))
        return self._apply("filter", found, *concepts) if concepts else found

    def _applied(self, symbol: str, *arguments: Node) -> Node:
        name = operation_name(symbol)
        if symbol == MIRRORED:
            test = arguments[2]
            sides = test.arguments
            if len(sides) > 1 and sides[0].type is sides[-1].type:
                arguments += (apply(test.operation, sides[::-1], self.domain),)
            else:
                arguments += (apply("not", [test], self.domain),)
        if symbol == PREVAILS:
            members, value = arguments
            commonest = apply(name, [members, name_node(value.detail.attribute)], self.domain)
            name, arguments = "==", (commonest, value)
        if name == "which":
            arguments = tuple(option(arguments[k].detail.name, arguments[k + 2]) for k in range(2))
        made = Checker(self.domain).call(name, arguments, functions(), 0)
        assert isinstance(made, Node)
        return made


def _productions(domain: Domain) -> Iterator[tuple[str, Production]]:
    yield VARIABLE, Production(Type.OBJECT)
    for name, operation in OPERATIONS.items():
        for parameters, result in operation.signatures if name in CORE | UNCOMMON else ():
            # Two Values fit together only if they are of one attribute, which the idiom `alike` sees to.
            if (
                name != "select"
                and Type.VALUE not in parameters
                and not (operation.expand and Type.PREDICATE in parameters)
            ):
                symbol = operation_symbol(name, parameters[0] if parameters else None)
                yield symbol, Production(result, _slots(symbol, parameters, result))
    yield MIRRORED, Production(Type.VALUE, _slots(MIRRORED, (Type.OPTION, Type.OPTION), Type.VALUE)[:-1])
    tested = Slot(PREVAILS, 0, (Type.SET,)), Slot(PREVAILS, 1, (Type.CONCEPT,), plain=True)
    yield PREVAILS, Production(Type.BOOL, tested)
    for name, (holes, pattern) in sorted(idioms(domain).items()):
        yield name, Production(pattern.type, _slots(name, [hole.type for hole in holes], pattern.type))
    for constant in (*map(name_node, nameable(domain)), *map(number_node, range(LARGEST_NUMBER + 1))):
        form = concept_form(constant.detail) if isinstance(constant.detail, Concept) else ""
        yield name_symbol(constant.detail), Production(constant.type, (), constant, form)


def _slots(symbol: str, parameters: Sequence[Type], result: Type) -> tuple[Slot, ...]:
    if Type.OPTION in parameters:
        labels = (Slot(symbol, k, (Type.CONCEPT, Type.RELATION), plain=True, fresh=k > 0) for k in range(2))
        return (*labels, *(Slot(symbol, k, (Type.BOOL,)) for k in (2, 3)))
    slots = []
    for position, type in enumerate(parameters):
        chosen = type is Type.CONCEPT and result is Type.VALUE
        fresh, binds = chosen and parameters[position - 1] is type, type is Type.PREDICATE
        slots.append(Slot(symbol, position, (Type.BOOL if binds else type,), chosen, fresh, binds))
    # English says "left of the cube" and "the color of the cube", but "the cube is red".
    return tuple(slots if result is Type.BOOL else sorted(slots, key=lambda slot: slot.types[0] in _SCENIC))
