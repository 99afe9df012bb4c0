"""Programs built from Python expressions, checked as they are built."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from numbers import Real
from typing import Any, NoReturn

from symvqa.language import limits
from symvqa.language.domain import Domain
from symvqa.language.domain_file import DomainLike, load_domain
from symvqa.language.errors import ProgramError
from symvqa.language.frontend.arguments import Argument, Word, number_node
from symvqa.language.frontend.checker import Checker, bind, functions_of, option
from symvqa.language.frontend.signatures import unknown_name, weighted
from symvqa.language.ir import too_long
from symvqa.language.operations import CORE, OPERATIONS
from symvqa.language.program import Program
from symvqa.language.text import fold, number_text, read_number


class Builder:
    """Builds programs in Python, and type-checks each step as it is built.

    Operations and the domain's names are its attributes, and `q["school bus"]` reaches any name. `x.f(a)` is
    `f(x, a)`. `&`, `|` and `~` are `and`, `or` and `not`, and `q.if_` is `if`. A Python function is a
    predicate, and keywords are the labels of `which`. An expression's `.program()` gives its `Program`.

    Args:
        domain: a domain, or what `load_domain` takes.

    >>> q = Builder("clevr")
    >>> reds = q.select(q.large, q.sphere).unique().relate(q.left).filter(q.red & ~q.cube)
    >>> print((reds.count() > 1).program())
    (select(large, sphere) | unique | relate(left) | filter(red and not cube) | count) > 1
    """

    def __init__(self, domain: DomainLike = "clevr") -> None:
        self._domain = load_domain(domain)

    def __getitem__(self, name: str) -> Expression:
        return _named(self._domain, name, quoted=True)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "scene":
            return _call(self._domain, name)
        return _function_or_name(self._domain, name, lambda: _named(self._domain, name))


def _operator(name: str, reflected: bool = False) -> Callable[[Expression, Any], Expression]:
    def method(self: Expression, other: Any) -> Expression:
        return _call(self._domain, name, *((other, self) if reflected else (self, other)))

    return method


class Expression:
    """Part of a program. `x.f(a)` is `f(x, a)`; `&`, `|` and `~` are `and`, `or` and `not`."""

    def __init__(self, domain: Domain, value: Argument) -> None:
        self._domain = domain
        self._value = value

    def program(self) -> Program:
        program = Checker(self._domain).program(self._value)
        if len(program.steps) > limits.OPERATIONS:
            raise too_long()
        return program

    def __getitem__(self, name: str) -> Expression:
        """A value of this attribute: `q.color["orange"]`, or `q.color.orange`."""
        if not isinstance(self._value, Word):
            raise ProgramError(f"unknown operation `{name}`")
        return _named(self._domain, name, self._value.text)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _function_or_name(self._domain, name, lambda: self[name], self)

    def __bool__(self) -> NoReturn:
        raise ProgramError(
            "Python cannot tell whether this holds", help="write `&`, `|` and `~`, with brackets"
        )

    def __invert__(self) -> Expression:
        return _call(self._domain, "not", self)

    def __neg__(self) -> Expression:
        return _call(self._domain, "-", 0, self)

    __and__, __or__ = _operator("and"), _operator("or")
    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __mod__, __rmod__ = _operator("%"), _operator("%", reflected=True)
    __lt__, __le__, __gt__, __ge__ = _operator("<"), _operator("<="), _operator(">"), _operator(">=")
    __eq__: Any = _operator("==")
    __ne__: Any = _operator("!=")
    __hash__: Any = None


class _Homonym(Expression):
    """A word of the domain that is an operation too, as `object` is. Called, it is the operation."""

    def __init__(self, word: Expression, function: Callable[..., Expression]) -> None:
        super().__init__(word._domain, word._value)
        self._function = function

    def __call__(self, *arguments: Any, **options: Any) -> Expression:
        return self._function(*arguments, **options)


def _function_or_name(domain: Domain, name: str, named: Callable[[], Expression], *first: Expression) -> Any:
    if name in CORE or name in functions_of(domain):
        return partial(_call, domain, name, *first)
    if (operation := "if" if name == "if_" else name) not in OPERATIONS:
        return named()
    function = partial(_call, domain, operation, *first)
    try:
        return _Homonym(named(), function)
    except ProgramError:
        return function


def _named(domain: Domain, name: str, qualifier: str | None = None, quoted: bool = False) -> Expression:
    word = Checker(domain).word(fold(name), qualifier, quoted)
    if word.unknown:
        raise unknown_name(word, domain)
    return Expression(domain, word)


def _call(domain: Domain, name: str, /, *arguments: Any, **options: Any) -> Expression:
    values = [_argument(domain, argument) for argument in arguments]
    # The options of `which` are labels, and one may be called "weight".
    weight = None if name == "which" else options.pop("weight", None)
    values += [option(fold(label), _argument(domain, body)) for label, body in options.items()]
    result = Checker(domain).call(name, values, functions_of(domain), 0)
    return Expression(domain, result if weight is None else weighted(name, result, weight))


def _argument(domain: Domain, given: Any) -> Argument:
    if isinstance(given, Expression):
        if given._domain != domain:
            raise ProgramError(f"this is from the domain `{given._domain.name}`, not `{domain.name}`")
        return given._value
    if isinstance(given, str):
        return Checker(domain).word(fold(given), quoted=True)
    if isinstance(given, Fraction) and "/" in number_text(given):
        return _call(domain, "/", given.numerator, given.denominator)._value
    if isinstance(given, Real) and not isinstance(given, bool):
        return number_node(read_number(str(given)))
    if callable(given):
        return bind(lambda bound: _argument(domain, given(Expression(domain, bound))))
    raise ProgramError(f"a program cannot hold a {type(given).__name__}")
