"""The typed IR back to text that parses to the same program."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

from symvqa.language.domain import Concept, Domain, Meaning
from symvqa.language.idioms import with_idioms
from symvqa.language.ir import CONSTANT, OPTION, PREDICATE, RUNNABLE, VARIABLE, Node, Type, walk
from symvqa.language.text import number_text

_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _PIPE, _ATOM = range(9)
_INFIX = {
    "or": _OR,
    "and": _AND,
    "+": _SUM,
    "-": _SUM,
    "*": _PRODUCT,
    "/": _PRODUCT,
    "%": _PRODUCT,
} | dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), _COMPARISON)
_NEVER_PIPED = (
    "union", "intersect", "difference", "related", "given",
    "no", "others", "among", "between", "between_along", "alike",
)  # fmt: skip
_RESERVED = re.compile(r"let|def|and|or|not|scene|[vx]\d+")
_DEEPEST = 40


class _Text(NamedTuple):
    text: str
    tightness: int = _ATOM
    depth: int = 0

    def within(self, tightness: int) -> str:
        """As an operand. A pipeline needs no brackets there, but `a | count > b | count` misleads without."""
        return self.text if tightness <= self.tightness != _PIPE else f"({self.text})"


def print_expression(root: Node, domain: Domain) -> str:
    nodes = walk(root := with_idioms(root, domain))
    uses = Counter(argument for node in nodes for argument in node.arguments)
    printed: dict[Node, _Text] = {}
    lines: list[str] = []
    for node in nodes:
        arguments = [printed[argument] for argument in node.arguments]
        text = _print(node, arguments, domain)
        if node.arguments and not node.free and node.type in (*RUNNABLE, Type.CONCEPT, Type.RELATION):
            shared = uses[node] > 1 and (node.type is Type.OBJECT or len(text.text) > 24)
            if shared or (text.depth > _DEEPEST and node is not root):
                lines.append(f"let v{len(lines) + 1} = {text.text}")
                text = _Text(f"v{len(lines)}")
        printed[node] = text
    return "\n".join([*lines, printed[root].text])


def _print(node: Node, arguments: list[_Text], domain: Domain) -> _Text:
    name = node.operation
    depth = max((argument.depth for argument in arguments), default=0) + 2
    if name == CONSTANT:
        if node.type is Type.NUMBER:
            return _Text(number_text(node.detail), _ATOM if node.detail >= 0 else _SIGN)
        return _Text(_quote(node.detail) if node.type is Type.LABEL else _name(node.detail, domain))
    if name == VARIABLE:
        # A trace puts the author's name for a variable in place of its number.
        return _Text(node.detail if isinstance(node.detail, str) else f"x{node.detail}")
    if name == PREDICATE:
        return _Text(f"{arguments[0].text} => {arguments[1].text}", depth=depth)
    if name == OPTION:
        return _Text(f"{_quote(node.detail)}: {arguments[0].text}", depth=depth)
    if name == "not":
        return _Text(f"not {arguments[0].within(_NOT)}", _NOT, depth)
    if name in _INFIX:
        tightness = _INFIX[name]
        left = arguments[0].within(tightness + (tightness == _COMPARISON))
        return _Text(f"{left} {name} {arguments[1].within(tightness + 1)}", tightness, depth)
    if not arguments:
        # Bare, the name of a region may be one of the domain's words.
        taken = node.type is Type.CONCEPT and (
            domain.open or domain.meanings(name.replace("_", " ")) or domain.meanings(name)
        )
        return _Text(f"{name}()" if taken else name)
    first = node.arguments[0]
    if node.type is Type.SET and node.detail is not None:
        arguments = [*arguments, _Text(f"weight={node.detail!r}")]
    if first.type in (Type.SET, Type.OBJECT) and first.operation != VARIABLE and name not in _NEVER_PIPED:
        rest = f"({', '.join(argument.text for argument in arguments[1:])})" if arguments[1:] else ""
        depth = max([arguments[0].depth, *(argument.depth + 2 for argument in arguments[1:])])
        return _Text(f"{arguments[0].text} | {name}{rest}", _PIPE, depth)
    return _Text(f"{name}({', '.join(argument.text for argument in arguments)})", depth=depth)


def _name(meaning: Meaning, domain: Domain) -> str:
    concepts = sum(isinstance(other, Concept) for other in domain.meanings(meaning.name))
    if isinstance(meaning, Concept) and concepts > 1:
        return f"{_quote(meaning.attribute.name)}.{_quote(meaning.name)}"
    # Quotes mark a new word, and let the text be read over the domain that it was written for.
    if domain.open and type(meaning) not in map(type, (domain.given or domain).meanings(meaning.name)):
        return f'"{meaning.name}"'
    return _quote(meaning.name)


def _quote(word: str) -> str:
    return word if re.fullmatch(r"[^\W\d]\w*", word) and not _RESERVED.fullmatch(word) else f'"{word}"'
