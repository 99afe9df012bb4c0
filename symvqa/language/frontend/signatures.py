"""Type checking of one operation: which signature fits, and what its names mean."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from symvqa.language import limits
from symvqa.language.domain import Attribute, Concept, Domain, Meaning, Relation, qualified
from symvqa.language.errors import ProgramError, did_you_mean, listing, misspelt
from symvqa.language.frontend.arguments import OF_AN_ATTRIBUTE, Argument, Word, coerced, misuse
from symvqa.language.ir import CONSTANT, Node, Type, constant, node, walk
from symvqa.language.operations import OPERATIONS, REGIONS, Operation
from symvqa.language.printer import print_expression


class Mismatch(ProgramError):
    """A fault in the argument at `position`."""

    def __init__(self, position: int, message: str, help: str | None = None) -> None:
        super().__init__(message, help=help)
        self.position = position


_TYPES = {Concept: Type.CONCEPT, Relation: Type.RELATION, Attribute: Type.ATTRIBUTE}
_PHRASES = {
    Type.SET: "a Set",
    Type.OBJECT: "an Object",
    Type.NUMBER: "a Number",
    Type.BOOL: "a Bool",
    Type.VALUE: "a Value",
    Type.CONCEPT: "a concept",
    Type.RELATION: "a relation",
    Type.ATTRIBUTE: "an attribute",
    Type.LABEL: "a label",
    Type.PREDICATE: "a predicate (`x => ...`)",
    Type.OPTION: "an option (`label: ...`)",
}
_FIXES = {
    (Type.OBJECT, Type.SET): 'add `| unique` ("the") or `| pick` (any one of them)',
    (Type.NUMBER, Type.VALUE): "values have no order here; a relation compares them: `related(a, larger, b)`",
    (Type.NUMBER, Type.SET): "add `| count`",
    (Type.BOOL, Type.SET): "add `| exist`; sets are combined with `union`, `intersect` and `difference`",
    (Type.SET, Type.CONCEPT): "`select(...)` gives the objects that have a concept",
    (Type.OBJECT, Type.CONCEPT): "`select(...) | unique` gives the object that has a concept",
    (Type.CONCEPT, Type.RELATION): "use `relate` to follow a relation",
    (Type.NUMBER, Type.BOOL): "`if(b, 1, 0)` makes a Number of a Bool",
    (Type.ATTRIBUTE, Type.CONCEPT): "use `verify` to ask whether an object has a concept",
}


def name_node(meaning: Meaning) -> Node:
    return constant(meaning, _TYPES[type(meaning)])


def describe(argument: Argument) -> str:
    return " or ".join(_PHRASES[kind] for kind in _types(argument)) or "an unknown name"


def unknown_name(word: Word, domain: Domain, expected: Sequence[Type] = ()) -> ProgramError:
    kinds = {kind: allowed for kind, allowed in _TYPES.items() if allowed in expected}
    known = domain.spellings(*(kinds or _TYPES))
    noun = " or ".join(kind.value.lower() for kind in kinds.values()) or "name"
    listed = f"the domain is `{domain.name}`, which has: {listing(known)}"
    hint = did_you_mean(word.text.rpartition(".")[2], known) or listed
    return ProgramError(f"unknown {noun} `{word.text}`", help=hint)


def apply(name: str, arguments: Sequence[Argument], domain: Domain) -> Node:
    """The node for an operation on these arguments, or a `ProgramError` that says what does not fit."""
    operation = OPERATIONS[name]
    signatures = operation.signatures
    candidates = [
        (operation.parameters(signature, len(arguments)), signature.result) for signature in signatures
    ]
    if len(candidates[0][0]) != len(arguments):
        least = len(signatures[0].parameters)
        takes = f"{'at least ' if operation.repeats else ''}{least} argument{'s' * (least != 1)}"
        raise ProgramError(
            f"`{name}` takes {takes}, but has {len(arguments)}", help=f"write `{operation.usage}`"
        )
    if name == "-" and domain.meanings(
        joined := "-".join(getattr(argument, "text", "") for argument in arguments)
    ):
        raise ProgramError("`-` subtracts numbers", help=f'a name with a hyphen needs quotes: "{joined}"')
    wanted = list(zip(*(parameters for parameters, _ in candidates), strict=True))
    arguments = [coerced(arguments, at, allowed, domain) for at, allowed in enumerate(wanted)]
    if name in ("==", "!="):
        arguments = [_as_outcome(arguments, 0, domain), _as_outcome(arguments, 1, domain)]
    elif domain.open:
        arguments = [_as_new(at, argument, wanted[at], domain) for at, argument in enumerate(arguments)]
    for position, argument in enumerate(arguments):
        types = _types(argument)
        fitting = [candidate for candidate in candidates if _fits(types, candidate[0][position])]
        if not fitting:
            expected = list(dict.fromkeys(candidate[0][position] for candidate in candidates))
            raise _misfit(operation, position, argument, expected, domain)
        candidates = fitting
    parameters, result = candidates[0]
    nodes = tuple(
        _resolve(position, argument, parameters[position]) for position, argument in enumerate(arguments)
    )
    if name in ("==", "!=") and Type.VALUE in parameters:
        _check_comparable(nodes)
    # The English parser checks its idioms with blanks in place of attributes.
    attribute = nodes[-1].detail if Type.ATTRIBUTE in parameters and nodes[-1].operation == CONSTANT else None
    if attribute and (fault := misuse(name, attribute)):
        raise Mismatch(len(nodes) - 1, *fault)
    if operation.expand and (
        found := operation.expand(lambda name, *given: apply(name, given, domain), *nodes)
    ):
        return found
    if name in OF_AN_ATTRIBUTE:
        is_number = attribute and (attribute.whole or attribute.numeric)
        return node(name, nodes, Type.NUMBER if is_number else result, nodes[-1].detail)
    return node(name, nodes, result, _outcomes(nodes, domain) if result is Type.VALUE else None)


def weighted(name: str, step: Argument, weight: float) -> Node:
    """The result of calling `name`, with a weight set by hand."""
    takers = [operation.name for operation in OPERATIONS.values() if operation.weighted]
    if name not in takers or isinstance(step, Word):
        raise ProgramError(f"`{name}` takes no weight", help=f"these do: {listing(takers)}")
    if not 0 <= weight <= limits.WEIGHT:
        raise ProgramError(f"a weight is from 0 to 1, or under `additive` to {limits.WEIGHT}")
    return node(name, step.arguments, step.type, None if weight == 1 else float(weight))


def _types(argument: Argument) -> list[Type]:
    if isinstance(argument, Node):
        return [argument.type]
    return list(dict.fromkeys(_TYPES[type(meaning)] for meaning in argument.meanings))


def _fits(found: list[Type], parameter: Type) -> bool:
    return parameter in found or (parameter is Type.SET and Type.OBJECT in found)


def _misfit(
    operation: Operation, position: int, argument: Argument, expected: list[Type], domain: Domain
) -> Mismatch:
    found = _types(argument)
    if isinstance(argument, Word) and not found:
        error = unknown_name(argument, domain, expected)
        return Mismatch(position, error.message, error.help)
    expected = [allowed for allowed in expected if allowed is not Type.LABEL]
    fixes = [_FIXES[allowed, found[0]] for allowed in expected if (allowed, found[0]) in _FIXES]
    wanted = " or ".join(_PHRASES[allowed] for allowed in expected)
    usage = f"write `{operation.usage}`" if "(" in operation.usage else None
    message = f"`{operation.name}` needs {wanted}, but this is {describe(argument)}"
    return Mismatch(position, message, fixes[0] if fixes else usage)


def _resolve(position: int, argument: Argument, parameter: Type) -> Node:
    if isinstance(argument, Node):
        return argument
    meanings = [meaning for meaning in argument.meanings if _TYPES[type(meaning)] is parameter]
    if len(meanings) > 1:
        choices = " or ".join(f"`{qualified(meaning)}`" for meaning in meanings)
        raise Mismatch(position, f"`{argument.text}` has several meanings", f"write {choices}")
    return name_node(meanings[0])


def _as_new(position: int, argument: Argument, wanted: Sequence[Type], domain: Domain) -> Argument:
    parameter = next((type for type in wanted if type in (Type.CONCEPT, Type.RELATION)), None)
    if isinstance(argument, Node) or not argument.open or parameter in (None, *_types(argument)):
        return argument
    kind = Concept if parameter is Type.CONCEPT else Relation
    _check_spelling(position, argument, kind, domain)
    return name_node(domain.unlisted(kind, argument.text))


def _check_spelling(position: int, word: Word, kind: type, domain: Domain) -> None:
    if not word.quoted and (close := misspelt(word.text, domain.spellings(kind))):
        hint = f'did you mean `{close}`? A new word that is so like a known one needs quotes: "{word.text}"'
        raise Mismatch(position, f"unknown {kind.__name__.lower()} `{word.text}`", hint)


def _as_outcome(arguments: Sequence[Argument], position: int, domain: Domain) -> Argument:
    """A name that is compared with a Value means one of that Value's outcomes."""
    argument, other = arguments[position], arguments[1 - position]
    if isinstance(argument, Node) and argument.operation == CONSTANT and argument.type is Type.CONCEPT:
        argument = Word(argument.detail.name, (argument.detail,))
    if not (isinstance(argument, Word) and isinstance(other, Node) and other.type is Type.VALUE):
        return argument
    concepts = [meaning for meaning in argument.meanings if isinstance(meaning, Concept)]
    if isinstance(other.detail, Attribute):
        matching = [concept for concept in concepts if concept.attribute == other.detail]
        if argument.open and not concepts and other.detail.name in (domain.open or ()):
            _check_spelling(position, argument, Concept, domain)
            return name_node(Concept(argument.text, other.detail, 0))
        return name_node(matching[0]) if matching else argument
    for label in (argument.text, *(concept.name for concept in concepts)):
        if label in other.outcomes:
            return constant(label, Type.LABEL)
    raise Mismatch(
        position, f"the other side is never `{argument.text}`", f"it is one of: {listing(other.outcomes)}"
    )


def _check_comparable(sides: tuple[Node, ...]) -> None:
    attributes = set()
    for side in sides:
        if side.type is Type.CONCEPT:
            if any(part.operation in REGIONS for part in walk(side)):
                raise Mismatch(1, "a value is never a region of the picture", "use `verify`")
            attributes |= {node.detail.attribute for node in walk(side) if node.operation == CONSTANT}
        elif isinstance(side.detail, Attribute):
            attributes.add(side.detail)
    if len(attributes) > 1:
        first, second, *_ = sorted(attribute.name for attribute in attributes)
        raise Mismatch(1, f"a {first} is never equal to a {second}", "compare values of one attribute")
    if any(side.type is Type.CONCEPT for side in sides) and any(isinstance(s.detail, tuple) for s in sides):
        raise Mismatch(1, "a label cannot be compared with a formula", "compare it with one label at a time")


def _outcomes(arguments: tuple[Node, ...], domain: Domain) -> Any:
    """A Value's attribute, or its labels."""
    if values := [argument.detail for argument in arguments if argument.type is Type.VALUE]:
        if values[0] != values[-1]:
            raise Mismatch(len(arguments) - 1, "the branches give values of different kinds")
        return values[0]
    labels: list[str] = []
    for position, argument in enumerate(arguments):
        if argument.type is Type.OBJECT:
            continue
        if argument.type is Type.OPTION:
            label = argument.detail
        elif argument.operation == CONSTANT:
            label = argument.detail.name
        else:
            label = print_expression(argument, domain).replace('"', "'").replace("\n", "; ")
        if label in labels:
            raise Mismatch(position, f"`{label}` is given twice")
        labels.append(label)
    return tuple(labels)
