"""Programs as trees of symbols, in a normal form that stays close to how questions put them.

An operation's symbol is its name, with the type of its first parameter where that tells signatures apart.
A name's is its kind and its qualified name, as in `concept:color.red`.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, reduce
from pathlib import Path
from typing import NamedTuple

from symvqa.language.domain import Attribute, Concept, Domain, Meaning, Relation, qualified
from symvqa.language.errors import InputError, ProgramError
from symvqa.language.frontend.checker import Checker, Function, bind, definitions, prelude
from symvqa.language.frontend.signatures import apply
from symvqa.language.ir import CONSTANT, OPTION, PREDICATE, VARIABLE, Node, Type, node
from symvqa.language.operations import CORE, OPERATIONS, REGIONS
from symvqa.language.program import Program
from symvqa.language.text import Rational

MIRRORED = "which/mirrored"
"""A `which` whose second test is its first with the sides swapped: "more cubes or more balls?"."""

EVERY = "all/predicate"
"""`all` with a predicate, which the checker writes out with its Set twice."""

PREVAILS = "commonest/is"
"""Whether a concept is the commonest value of its attribute."""

UNCOMMON = frozenset({"*", "/", "%", "farthest", *REGIONS})
"""The operations beyond `CORE` that have a symbol."""

_HOLE = "?"
_PARAMETERS = {
    **dict.fromkeys(("s", "t"), Type.SET),
    **dict.fromkeys(("o", "a", "b"), Type.OBJECT),
    **dict.fromkeys(("attribute", "attribute2"), Type.ATTRIBUTE),
    "c": Type.CONCEPT,
    "r": Type.RELATION,
    "n": Type.NUMBER,
}


class Tree(NamedTuple):
    symbol: str
    type: Type
    branches: tuple[Tree, ...] = ()


class Idiom(NamedTuple):
    """A definition that repeats a parameter, and what it expands to."""

    holes: tuple[Tree, ...]
    pattern: Tree


def name_symbol(name: Meaning | Rational) -> str:
    """The symbol of a name or a number."""
    if isinstance(name, Rational):
        return f"number:{name}"
    return f"{type(name).__name__.lower()}:{qualified(name)}"


def operation_symbol(name: str, first: Type | None) -> str:
    """The symbol of an operation whose first argument has some type."""
    firsts = {signature.parameters[:1] for signature in OPERATIONS[name].signatures}
    return f"{name}/{first.value}" if first and len(firsts) > 1 and (Type.SET,) not in firsts else name


def operation_name(symbol: str) -> str:
    return symbol.partition("/")[0] or symbol


@cache
def functions() -> Mapping[str, Function]:
    return definitions(Path(__file__).with_name("idioms.svq"), prelude())


@cache
def idioms(domain: Domain) -> dict[str, Idiom]:
    """The idioms that a domain can say. Each comes before those that it is built on."""
    found = {}
    for name, function in reversed(list(functions().items())):
        words = [parameter.word for parameter in function.definition.parameters]
        holes = [node(_HOLE, (), _PARAMETERS[word], word) for word in words]
        try:
            expansion = Checker(domain).call(name, holes, functions(), 0)
        except ProgramError:
            continue
        assert isinstance(expansion, Node)
        pattern = _plain(expansion, domain, None)
        if _holes(pattern) > len(holes):
            found[name] = Idiom(tuple(_plain(hole, domain, None) for hole in holes), pattern)
    members, test = node(_HOLE, (), Type.SET, "s"), node(_HOLE, (), Type.BOOL, "b")
    every = apply("all", [members, bind(lambda _: test)], domain)
    holes = [members, node(_HOLE, (), Type.PREDICATE, "b")]
    found[EVERY] = Idiom(tuple(_plain(hole, domain, None) for hole in holes), _plain(every, domain, None))
    return dict(sorted(found.items(), key=lambda item: len(item[1].holes)))


def program_tree(program: Program) -> Tree:
    """The normal form: operations are binary, `select` is `filter` of `scene`, and idioms are one symbol."""
    return _folded(_plain(program.root, program.domain, None), idioms(program.domain))


def _plain(step: Node, domain: Domain, bound: Node | None) -> Tree:
    name, arguments = step.operation, step.arguments
    if name == _HOLE:
        return Tree(_HOLE + step.detail, step.type)
    if name == CONSTANT and step.type is not Type.LABEL:
        return Tree(name_symbol(step.detail), step.type)
    if name == VARIABLE and step is bound:
        return Tree(name, step.type)
    if name == PREDICATE:
        return _plain(arguments[1], domain, arguments[0])
    if name == OPTION:
        return _plain(arguments[0], domain, bound)
    # `given` has no symbol, but is part of an idiom.
    if name in OPERATIONS and name not in CORE | UNCOMMON | {"given"}:
        raise InputError(f"the parser cannot write `{name}`")
    if name not in OPERATIONS:
        raise InputError("the parser cannot write a comparison with a label, or an outer `where`'s variable")
    branches = tuple(_plain(argument, domain, bound) for argument in arguments)
    if name == "inverse" and isinstance(arguments[0].detail, Relation):
        if converse := _converse(arguments[0].detail, domain):
            return Tree(name_symbol(converse), step.type)
    elif name in ("select", "filter"):
        whole = (Tree("scene", Type.SET),) if name == "select" else ()
        idle = name_symbol(domain.sort.concept(0)) if len(domain.sort.values) == 1 else None
        return _chain("filter", [*whole, *(branch for branch in branches if branch.symbol != idle)])
    elif name in ("union", "intersect"):
        return _chain(name, list(branches))
    elif name == "which":
        labels = tuple(_label(argument.detail, domain) for argument in arguments)
        if len(branches) == 2 and _mirrors(*branches, domain):
            return Tree(MIRRORED, step.type, (*labels, branches[0]))
        return Tree(name, step.type, labels + branches)
    elif name == "!=" and arguments[0].type is Type.VALUE:
        equal = _plain(node("==", arguments, Type.BOOL), domain, bound)
        return Tree(operation_symbol("not", Type.BOOL), Type.BOOL, (equal,))
    elif name == "==" and arguments[0].operation == "query" and arguments[1].type is Type.CONCEPT:
        return Tree("verify", Type.BOOL, (branches[0].branches[0], branches[1]))
    elif name == "==" and arguments[0].operation == "commonest" and arguments[1].type is Type.CONCEPT:
        return Tree(PREVAILS, Type.BOOL, (branches[0].branches[0], branches[1]))
    return Tree(operation_symbol(name, arguments[0].type if arguments else None), step.type, branches)


def _chain(symbol: str, branches: list[Tree]) -> Tree:
    return reduce(lambda left, right: Tree(symbol, Type.SET, (left, right)), branches)


def _converse(relation: Relation, domain: Domain) -> Relation | None:
    wanted = (relation.index, relation.order, not relation.flipped)
    relations = (
        meaning for found in domain.names.values() for meaning in found if isinstance(meaning, Relation)
    )
    return next(
        (relation for relation in relations if (relation.index, relation.order, relation.flipped) == wanted),
        None,
    )


def _label(label: str, domain: Domain) -> Tree:
    named = [meaning for meaning in domain.meanings(label) if not isinstance(meaning, Attribute)]
    if not named:
        raise InputError(f"the parser's labels are the domain's concepts and relations, and `{label}` is not")
    return Tree(name_symbol(named[0]), Type.CONCEPT if isinstance(named[0], Concept) else Type.RELATION)


def _mirrors(first: Tree, second: Tree, domain: Domain) -> bool:
    if first.symbol != second.symbol or len(first.branches) < 2:
        return False
    if first.symbol == "related" and first.branches[::2] == second.branches[::2]:
        relations = domain.meanings(first.branches[1].symbol.partition(":")[2])
        converses = [_converse(relation, domain) for relation in relations if isinstance(relation, Relation)]
        return second.branches[1].symbol in [name_symbol(converse) for converse in converses if converse]
    return first.branches == second.branches[::-1]


def _holes(tree: Tree) -> int:
    return tree.symbol.startswith(_HOLE) + sum(map(_holes, tree.branches))


def _folded(tree: Tree, known: Mapping[str, Idiom]) -> Tree:
    if not tree.branches:
        return tree
    for name, (holes, pattern) in known.items():
        filled: dict[str, Tree] = {}
        if pattern.symbol == tree.symbol and _matches(pattern, tree, filled):
            return Tree(name, tree.type, tuple(_folded(filled[hole.symbol], known) for hole in holes))
    if tree.symbol != "filter":
        return tree._replace(branches=tuple(_folded(branch, known) for branch in tree.branches))
    # Formulas go inside plain concepts, as "that is not red" comes after "the big cube".
    concepts: list[Tree] = []
    while tree.symbol == "filter":
        tree, concept = tree.branches
        if concept.symbol == "and/Concept":
            tree = _chain("filter", [tree, *concept.branches])
        else:
            concepts.append(concept)
    concepts.sort(key=lambda tree: ":" not in tree.symbol)
    return _chain("filter", [_folded(tree, known), *reversed(concepts)])


def _matches(pattern: Tree, tree: Tree, filled: dict[str, Tree]) -> bool:
    if pattern.symbol.startswith(_HOLE):
        fits = tree.type is pattern.type or (tree.type, pattern.type) == (Type.OBJECT, Type.SET)
        return fits and filled.setdefault(pattern.symbol, tree) == tree
    return pattern.symbol == tree.symbol and all(
        _matches(one, other, filled) for one, other in zip(pattern.branches, tree.branches, strict=True)
    )
