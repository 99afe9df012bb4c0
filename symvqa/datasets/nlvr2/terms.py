"""A program has one module a line, with a dot for each level. Brackets hold words, or tokens' positions.

| module | translation |
|---|---|
| `find[p]`, `filter[p](s)` | `select(p)`, `filter(s, p)`. With no phrase, every object and `s` |
| `with_relation[r](s, t)` | `intersect(s, relate(t, r))`. With no phrase, `r` is `"related to"` |
| `project[p](s)` | `relate(s, "part of") | filter(p)` |
| `intersect`, `union` | The same, or of Bools `and` and `or` |
| `discard(s, t)`, `discard(s)` | `difference(s, t)`, and every other object |
| `count`, `exist`, `sum`, `difference`, `and`, `or`, comparisons | The same |
| `division(a, b)`, compared with `n` | `a` is compared with `n` times `b`, so none is twice as many as none |
| `in_left_image`, `in_right_image` | Every `find` beneath looks in that image. The innermost macro decides |
| `in_each_image`, `in_at_least_one_image` | `and`, `or` of the argument in each image |
| `in_one_other_image` | `or` over both assignments of `in_one_image` and `in_other_image` |

The published programs are irregular, and these readings are ours:

| as written | read as |
|---|---|
| a second argument one dot too deep, under `count` or a macro | The argument that the module above lacks |
| `in_one_image` with no `in_one_other_image` | As if that enclosed the whole program |
| a set where a Bool is needed; `exist` of a Bool | `exist` of the set; the Bool |
| `count` of a Bool | The number of images, of those that it looks in, in which it holds |
| `filter` of a `count` | A filter of the counted set |

Other type errors, and the undocumented module `the`, have no translation. A program that does not say what
its sentence does is run as it is written.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from itertools import permutations, product
from typing import Any, NamedTuple

from symvqa.datasets.nlvr2.modules import COMPARISONS, ModuleCall
from symvqa.language import limits
from symvqa.language.errors import InputError, did_you_mean
from symvqa.language.ir import CONSTANT, Type

PART_OF, RELATED_TO = "part of", "related to"
"""The relations of `project`, and of a `with_relation` that has no phrase."""

PHRASE, RELATION, IMAGE = "phrase", "relation", "image"
"""The operations of names, whose one argument is a word or an image's number."""

_RATIO, _TALLY = "a ratio", "a count of images"
_HOLDS = {"==": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NOUNS: dict[Type | str, str] = {Type.SET: "a set", Type.NUMBER: "a number", Type.BOOL: "a Bool"}


class SentenceTerm(NamedTuple):
    """
    Attributes:
        type: or, for the two kinds of number that only a comparison can take, what they are called.
        images: those that its `find`s look in.
    """

    type: Type | str
    operation: str
    arguments: tuple[Any, ...]
    images: frozenset[int] = frozenset()
    size: int = 1


class Where(NamedTuple):
    """The images that a `find` looks in, and those that are the one and the other."""

    images: tuple[int, ...]
    pair: tuple[int, ...] = ()


class Translation:
    """
    Attributes:
        versions: what each module became, once for each place that a macro put it in.
    """

    def __init__(self, modules: Sequence[ModuleCall], images: int) -> None:
        self.images = tuple(range(images))
        self.versions: list[dict[Where, SentenceTerm]] = [{} for _ in modules]
        everywhere, names = Where(self.images), {module.name for module in modules}
        if "in_one_other_image" not in names and names & {"in_one_image", "in_other_image"}:
            self.root = self._either_way(modules[0], everywhere)
        else:
            self.root = _bool(self._term(modules[0], everywhere), "the program ")

    def _term(self, module: ModuleCall, where: Where) -> SentenceTerm:
        versions = self.versions[module.line]
        if where not in versions:
            versions[where] = self._translate(module, where)
        return versions[where]

    def _translate(self, module: ModuleCall, where: Where) -> SentenceTerm:
        if module.name.isdecimal() and len(module.name) < 10 and not module.arguments:
            return _number(int(module.name))
        if module.name not in _ARGUMENTS:
            hint = did_you_mean(module.name, _ARGUMENTS)
            raise InputError(f"unknown module `{module.name[:60]}`" + (f"; {hint}" if hint else ""))
        least, most = _ARGUMENTS[module.name]
        if not least <= len(module.arguments) <= most:
            raise InputError(f"`{module.name}` cannot take {len(module.arguments)} arguments")
        if module.name.startswith("in_"):
            return self._macro(module.name, module.arguments[0], where)
        if module.name == "find":
            return self._find(module.phrase, where)
        terms = [self._term(argument, where) for argument in module.arguments]
        if module.name == "count" and terms[0].type is Type.BOOL:
            # One that names its own image is the same wherever it stands, and counts once.
            return _call(
                _TALLY, "count", *dict.fromkeys(self._in_each(module.arguments[0], where.images, where))
            )
        try:
            return _applied(module, terms, self._find("", where))
        except InputError as error:
            raise InputError(f"`{module.name}` {error}") from None

    def _find(self, phrase: str, where: Where) -> SentenceTerm:
        names = [SentenceTerm(Type.CONCEPT, PHRASE, (phrase,))] if phrase else []
        if where.images != self.images:
            names.append(SentenceTerm(Type.CONCEPT, IMAGE, where.images))
        return _call(Type.SET, "select" if names else "scene", *names)._replace(
            images=frozenset(where.images)
        )

    def _macro(self, name: str, body: ModuleCall, where: Where) -> SentenceTerm:
        """The innermost macro decides where a `find` looks."""
        if name == "in_one_other_image":
            return self._either_way(body, where)
        if name in ("in_each_image", "in_at_least_one_image"):
            bools = (_bool(term, f"`{name}` ") for term in self._in_each(body, self.images, where))
            return _joined("and" if name == "in_each_image" else "or", bools)
        if name in ("in_left_image", "in_right_image"):
            return self._in_each(body, [self.images[-(name == "in_right_image")]], where)[0]
        if not where.pair:
            raise InputError(f"`{name}` stands outside `in_one_other_image`")
        return self._in_each(body, [where.pair[name == "in_other_image"]], where)[0]

    def _in_each(self, body: ModuleCall, images: Iterable[int], where: Where) -> list[SentenceTerm]:
        return [self._term(body, where._replace(images=(image,))) for image in images]

    def _either_way(self, body: ModuleCall, where: Where) -> SentenceTerm:
        pairs = permutations(self.images, 2)
        terms = [self._term(body, where._replace(pair=pair)) for pair in pairs]
        return _joined("or", (_bool(term, "`in_one_other_image` ") for term in terms))


_MANY = limits.OPERATIONS
_ARGUMENTS = {
    "find": (0, 0),
    "discard": (1, 2),
    **dict.fromkeys(("filter", "project", "count", "exist"), (1, 1)),
    **dict.fromkeys(("with_relation", "difference", "division", *COMPARISONS), (2, 2)),
    **dict.fromkeys(("intersect", "union", "and", "or", "sum"), (2, _MANY)),
    **{
        f"in_{which}_image": (1, 1)
        for which in ("left", "right", "each", "at_least_one", "one_other", "one", "other")
    },
}


def _applied(module: ModuleCall, terms: list[SentenceTerm], everything: SentenceTerm) -> SentenceTerm:
    name, phrase, first = module.name, module.phrase, terms[0]

    def filtered(members: SentenceTerm) -> SentenceTerm:
        return (
            _call(Type.SET, "filter", members, SentenceTerm(Type.CONCEPT, PHRASE, (phrase,)))
            if phrase
            else members
        )

    def related(members: SentenceTerm, word: str) -> SentenceTerm:
        return _call(Type.SET, "relate", members, SentenceTerm(Type.RELATION, RELATION, (word,)))

    if name in ("and", "or") or (name in ("intersect", "union") and any(t.type is Type.BOOL for t in terms)):
        return _joined("and" if name in ("and", "intersect") else "or", map(_bool, terms))
    if name == "exist":
        return _bool(first)
    if name in COMPARISONS:
        return _compared(COMPARISONS[name], *terms)
    if name in ("sum", "difference", "division"):
        _need(Type.NUMBER, terms)
        if name == "division":
            return _call(_RATIO, name, *terms)
        return _folded(Type.NUMBER, "+" if name == "sum" else "-", terms)
    if name == "filter" and first.type is Type.NUMBER and first.operation == "count":
        # "A single bottle is upside down" says more of the things that it has counted.
        return filtered(first.arguments[0])
    _need(Type.SET, terms)
    if name == "filter":
        return filtered(first)
    if name == "project":
        return filtered(related(first, PART_OF))
    if name == "with_relation":
        return _call(Type.SET, "intersect", first, related(terms[1], phrase or RELATED_TO))
    if name == "discard":
        return _call(Type.SET, "difference", *[everything, *terms][-2:])
    return _call(Type.NUMBER if name == "count" else Type.SET, name, *terms)


def _compared(comparison: str, left: SentenceTerm, right: SentenceTerm) -> SentenceTerm:
    if _TALLY in (left.type, right.type):
        cases = product(_cases(left), _cases(right))
        held = [_joined("and", [*a, *b]) for (x, a), (y, b) in cases if _HOLDS[comparison](x, y)]
        return _joined("or", held) if held else _call(Type.BOOL, "<", _number(0), _number(0))
    (a, b), (c, d) = (term.arguments if term.type == _RATIO else (term, _number(1)) for term in (left, right))
    _need(Type.NUMBER, [a, c])
    return _call(Type.BOOL, comparison, _times(a, d), _times(c, b))


def _cases(number: SentenceTerm) -> list[tuple[int, list[SentenceTerm]]]:
    """Each value of a count of images, with the Bools that give it."""
    if number.operation == CONSTANT:
        return [(number.arguments[0], [])]
    if number.type != _TALLY:
        raise InputError("compares a count of Bools with a count of objects")
    sides = [[(0, _call(Type.BOOL, "not", argument)), (1, argument)] for argument in number.arguments]
    return [(sum(n for n, _ in case), [term for _, term in case]) for case in product(*sides)]


def _times(number: SentenceTerm, divisor: SentenceTerm) -> SentenceTerm:
    """One side of a comparison times the other's divisor. The language multiplies by adding."""
    if _subtracts(divisor):
        raise InputError("has a divisor that may be negative")
    factor, term = (divisor, number) if divisor.operation == CONSTANT else (number, divisor)
    if factor.operation != CONSTANT:
        raise InputError("would multiply two counts")
    if term.operation == CONSTANT:
        return _number(factor.arguments[0] * term.arguments[0])
    if factor.arguments[0] >= limits.COUNTS:
        raise InputError(f"would add up more than {limits.COUNTS} counts")
    return _folded(Type.NUMBER, "+", [term] * factor.arguments[0] or [_number(0)])


def _subtracts(number: SentenceTerm) -> bool:
    return number.operation == "-" or (number.operation == "+" and any(map(_subtracts, number.arguments)))


def _bool(term: SentenceTerm, user: str = "") -> SentenceTerm:
    """A set where a Bool is needed says that it has a member."""
    if term.type is Type.SET:
        return _call(Type.BOOL, "exist", term)
    if term.type is not Type.BOOL:
        raise InputError(f"{user}needs a Bool or a set, but has {_NOUNS.get(term.type, term.type)}")
    return term


def _need(type: Type, terms: Iterable[SentenceTerm]) -> None:
    if strays := [term.type for term in terms if term.type is not type]:
        raise InputError(f"needs {_NOUNS[type]}, but has {_NOUNS.get(strays[0], strays[0])}")


def _joined(connective: str, bools: Iterable[SentenceTerm]) -> SentenceTerm:
    return _folded(Type.BOOL, connective, list(bools))


def _folded(type: Type, operation: str, terms: list[SentenceTerm]) -> SentenceTerm:
    """By halves, so that a long list does not nest deeply."""
    if len(terms) == 1:
        return terms[0]
    half = (len(terms) + 1) // 2
    return _call(type, operation, *(_folded(type, operation, part) for part in (terms[:half], terms[half:])))


def _number(value: int) -> SentenceTerm:
    return SentenceTerm(Type.NUMBER, CONSTANT, (value,))


def _call(type: Type | str, operation: str, *arguments: SentenceTerm) -> SentenceTerm:
    size = 1 + sum(argument.size for argument in arguments)
    if size > limits.OPERATIONS:
        raise InputError(f"makes more than {limits.OPERATIONS:,} operations once macros are expanded")
    return SentenceTerm(
        type, operation, arguments, frozenset().union(*(argument.images for argument in arguments)), size
    )
