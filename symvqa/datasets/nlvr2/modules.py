"""An NLVR2 program as it is written: a tree of modules, one a line, with a dot for each level."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from symvqa.language import limits
from symvqa.language.errors import InputError
from symvqa.language.text import fold

Tokens = str | Sequence[str] | Mapping[int, str]

COMPARISONS = {"equal": "==", "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}

_LINE = re.compile(r"(\.*) *(\w+) *(?:\[([^\[\]]*)\])?")
_ENTRY = re.compile(r"(?:^\{|,) *[0-9]+ *: *")
_PAIRED = (*COMPARISONS, "and", "or")
_UNARY = ("count", "in_at_least_one_image", "in_each_image")


@dataclass(eq=False, slots=True)
class ModuleCall:
    """
    Attributes:
        line: its place in the program, from 0.
        words: those of its phrase.
    """

    line: int
    name: str
    words: tuple[str, ...]
    arguments: list[ModuleCall] = field(default_factory=list)

    @property
    def phrase(self) -> str:
        # No name has a double quote.
        return fold(" ".join(self.words).replace('"', " "))


def read_tokens(given: Tokens) -> list[str]:
    """A sentence's words, from a `tokens` cell, which may lack its quotes, or from the sentence itself.

    >>> read_tokens("{0: 'two', 1: ',', 2: dogs}"), read_tokens("Two dogs.")
    (['two', ',', 'dogs'], ['Two', 'dogs', '.'])
    """
    if not isinstance(given, str):
        return list(given.values() if isinstance(given, Mapping) else given)
    if not _ENTRY.match(given := given.strip()):
        return re.findall(r"\w+|'\w+|\S", given)
    words = (entry.strip() for entry in _ENTRY.split(given.removesuffix("}"))[1:])
    return [word[1:-1] if len(word) > 2 and word[0] == word[-1] in "'\"" else word for word in words]


def read_modules(text: str, tokens: Tokens | None = None) -> list[ModuleCall]:
    """The modules in order, from the root. Brackets hold positions among `tokens`, or else words."""
    words = None if tokens is None else read_tokens(tokens)
    modules: list[ModuleCall] = []
    above: list[ModuleCall] = []
    for line in filter(None, map(str.strip, text.splitlines())):
        if not (found := _LINE.fullmatch(line)):
            raise InputError(f"expected a module such as `..find[3]`, not `{line[:60]}`")
        depth = len(found[1])
        if depth > len(above) or (modules and not depth):
            raise InputError(f"`{line[:60]}` is not one dot deeper than a module above it")
        if depth > limits.NESTING // 2 or len(modules) >= limits.OPERATIONS:
            raise InputError(f"it has over {limits.OPERATIONS:,} modules or {limits.NESTING // 2} levels")
        module = ModuleCall(len(modules), found[2].lower(), _words(found[3] or "", words))
        del above[depth:]
        if above:
            above[-1].arguments.append(module)
        above.append(module)
        modules.append(module)
    if not modules:
        raise InputError("it has no modules")
    for module in modules:
        _mend_indentation(module)
    return modules


def _words(brackets: str, tokens: list[str] | None) -> tuple[str, ...]:
    parts = [item for item in map(str.strip, brackets.split(",")) if item]
    if not all(part.isdecimal() for part in parts):
        return tuple(parts)
    if parts and tokens is None:
        raise InputError(f"[{brackets[:60]}] are positions in the sentence, so the program needs `tokens`")
    if any(len(part) > 9 or int(part) >= len(tokens or ()) for part in parts):
        raise InputError(f"[{brackets[:60]}] goes past the sentence's {len(tokens or ())} tokens")
    return tuple(tokens[int(part)] for part in parts) if tokens else ()


def _mend_indentation(module: ModuleCall) -> None:
    """A second argument is sometimes written a dot too deep, under a first that has no room for it."""
    if module.name in _PAIRED and len(module.arguments) == 1:
        first = module.arguments[0]
        if first.name in _UNARY and len(first.arguments) == 2:
            module.arguments.append(first.arguments.pop())
