"""The symbols that a parser writes, and how a sequence of them stands for a program.

A program is written from the top down. Each symbol fills the next open slot and opens one for each of its
arguments. A concept in a Set's slot is a filter, so "how many big cubes are left of the ball?" is
`count large cube relate left unique sphere scene`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from symvqa.language.domain import Attribute, Domain, Meaning
from symvqa.language.errors import InputError, unknown
from symvqa.language.frontend.arguments import number_node
from symvqa.language.frontend.checker import Checker, bind, option
from symvqa.language.frontend.signatures import apply, name_node
from symvqa.language.ir import RUNNABLE, VARIABLE, Node, Type
from symvqa.language.operations import CORE, OPERATIONS
from symvqa.language.program import Program
from symvqa.models.parser.trees import (
    MIRRORED,
    Tree,
    functions,
    idioms,
    name_symbol,
    operation_symbol,
    program_tree,
)

END, REFUSE = "<end>", "<refuse>"
LARGEST_NUMBER = 20

_SCENIC = (Type.SET, Type.OBJECT)


class Slot(NamedTuple):
    """The place of an argument.

    Attributes:
        types: of what may fill it.
        plain: only a name may.
        fresh: the name has to differ from the one before it, as the options of a choice do.
        binds: a `where`'s variable may be used inside it.
    """

    owner: str
    position: int
    types: tuple[Type, ...]
    plain: bool = False
    fresh: bool = False
    binds: bool = False


ROOT, DONE = Slot("", 0, RUNNABLE), Slot(END, 0, ())


class Production(NamedTuple):
    """What a symbol stands for. Its slots are in the order in which they are filled."""

    type: Type | None
    slots: tuple[Slot, ...] = ()
    constant: Node | None = None


class Grammar:
    """The productions of a domain, from the table of operations and the idioms.

    Args:
        symbols: those to keep, in their order. By default, all.
    """

    def __init__(self, domain: Domain, symbols: Sequence[str] | None = None) -> None:
        offered = dict(_productions(domain))
        if strays := [symbol for symbol in symbols or () if symbol not in offered]:
            raise unknown("symbol", strays[0], offered)
        self.domain, self.symbols = domain, tuple(symbols or offered)
        self.productions = {symbol: offered[symbol] for symbol in self.symbols}
        self.numbers = {symbol: number for number, symbol in enumerate(self.symbols)}
        self._filtered = next(slot for slot in offered["filter"].slots if slot.position == 0)
        opened = [slot for production in self.productions.values() for slot in production.slots]
        self.slots = tuple(dict.fromkeys([DONE, ROOT, self._filtered, *opened]))
        self._apply = lru_cache(2**14)(self._applied)

    def opens(self, slot: Slot, symbol: str) -> tuple[Slot, ...] | None:
        """The slots that a symbol opens by filling one, or None if it does not fit there."""
        type, slots, constant = self.productions[symbol]
        if type is None:
            return () if (symbol, slot) in ((END, DONE), (REFUSE, ROOT)) else None
        if Type.SET in slot.types and type is Type.CONCEPT and constant:
            return (self._filtered,)
        fits = type in slot.types or (type is Type.OBJECT and Type.SET in slot.types)
        return slots if fits and (constant or not slot.plain) else None

    def spell(self, program: Program) -> list[str]:
        """The symbols of a program, or an `InputError` if it has something that none stands for."""
        return list(self._spelt(program_tree(program), ROOT))

    def _spelt(self, tree: Tree, slot: Slot) -> Iterator[str]:
        if tree.symbol == "filter" and not tree.branches[1].branches:
            tree = tree.branches[1]._replace(branches=tree.branches[:1])
        slots = self.opens(slot, tree.symbol) if tree.symbol in self.productions else None
        if slots is None or len(slots) != len(tree.branches):
            raise InputError(
                f"the parser cannot write `{tree.symbol}` with {len(tree.branches)} arguments here"
            )
        yield tree.symbol
        for child in slots:
            yield from self._spelt(tree.branches[child.position], child)

    def program(self, symbols: Sequence[str]) -> Program:
        """The inverse of `spell`, up to the order of filters."""
        return Program(self._read(iter(symbols), ROOT, None), self.domain)

    def _read(self, symbols: Iterator[str], slot: Slot, bound: Node | None) -> Node:
        if slot.binds:
            return bind(lambda variable: self._read(symbols, slot._replace(binds=False), variable))
        concepts: list[Node] = []
        while True:
            type, slots, constant = self.productions[symbol := next(symbols)]
            if constant and type is Type.CONCEPT and Type.SET in slot.types:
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
        name = symbol.partition("/")[0]
        if symbol == MIRRORED:
            test = arguments[2]
            sides = test.arguments
            if len(sides) > 1 and sides[0].type is sides[-1].type:
                arguments += (apply(test.operation, sides[::-1], self.domain),)
            else:
                arguments += (apply("not", [test], self.domain),)
        if name == "which":
            arguments = tuple(option(arguments[k].detail.name, arguments[k + 2]) for k in range(2))
        made = Checker(self.domain).call(name, arguments, functions(), 0)
        assert isinstance(made, Node)
        return made


def nameable(domain: Domain) -> list[Meaning]:
    """The names that narrow anything down, which a domain's only sort does not."""
    meanings = dict.fromkeys(meaning for found in domain.names.values() for meaning in found)
    idle = domain.sort if len(domain.sort.values) == 1 else None
    kept = [
        meaning
        for meaning in meanings
        if (idle is None or idle not in (meaning, getattr(meaning, "attribute", None)))
        and meaning not in domain.measurements
    ]
    return sorted(kept, key=lambda meaning: (not isinstance(meaning, Attribute), name_symbol(meaning)))


def _productions(domain: Domain) -> Iterator[tuple[str, Production]]:
    yield from ((END, Production(None)), (REFUSE, Production(None)), (VARIABLE, Production(Type.OBJECT)))
    for name, operation in OPERATIONS.items():
        for parameters, result in operation.signatures if name in CORE else ():
            # Two Values fit together only if they are of one attribute, which the idiom `alike` sees to.
            if (
                name != "select"
                and Type.VALUE not in parameters
                and not (operation.expand and Type.PREDICATE in parameters)
            ):
                symbol = operation_symbol(name, parameters[0] if parameters else None)
                yield symbol, Production(result, _slots(symbol, parameters, result))
    yield MIRRORED, Production(Type.VALUE, _slots(MIRRORED, (Type.OPTION, Type.OPTION), Type.VALUE)[:-1])
    for name, (holes, pattern) in sorted(idioms(domain).items()):
        yield name, Production(pattern.type, _slots(name, [hole.type for hole in holes], pattern.type))
    for constant in (*map(name_node, nameable(domain)), *map(number_node, range(LARGEST_NUMBER + 1))):
        yield name_symbol(constant.detail), Production(constant.type, constant=constant)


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
