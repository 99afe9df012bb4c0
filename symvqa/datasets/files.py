"""Typing the values of JSON files, with errors that say where a bad one is."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from symvqa.language.errors import InputError, located
from symvqa.language.text import fold

T = TypeVar("T")


def typed(value: Any, kind: Any) -> Any:
    """A JSON value as a type, in which `"3"` may stand for 3."""
    try:
        return msgspec.convert(value, kind, strict=False, str_keys=True)
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("`$", "`")) from None


def each_of(values: Sequence[Any], read: Callable[[Any], T], place: Callable[[int], str]) -> list[T]:
    """Reads every value. `place` says where the value at a position is, and is asked only about a bad one."""
    results: list[T] = []
    try:
        results.extend(map(read, values))
    except (InputError, UnicodeEncodeError):
        with located(place(len(results))):
            raise
    return results


def all_typed(values: Sequence[Any], kind: Any, place: Callable[[int], str]) -> list[Any]:
    """As `each_of` with `typed`, in one call to the library while all is well."""
    try:
        return typed(values, list[kind])
    except (InputError, UnicodeEncodeError):
        return each_of(values, lambda value: typed(value, kind), place)


def fields(record: Any) -> dict[str, Any]:
    """A JSON object with its keys folded. A null counts as absent."""
    if not isinstance(record, dict | Mapping):
        raise InputError(f"expected an object in braces, not {shown(record)}")
    return {_key(key): value for key, value in record.items() if value is not None}


@lru_cache(1024)
def _key(key: Any) -> str:
    return fold(str(key))


def probability(value: Any) -> float:
    number = value if type(value) is float else typed(value, float)
    if not 0 <= number <= 1 + 1e-6:
        raise InputError(f"a probability is a number from 0 to 1, not {shown(value)}")
    return min(number, 1.0)


def shown(value: Any) -> str:
    text = json.dumps(value, default=repr, ensure_ascii=False)
    return text if len(text) <= 60 else text[:57] + "..."
