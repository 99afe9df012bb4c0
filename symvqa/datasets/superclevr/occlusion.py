"""`occlusion[i][key]` is `[level, mask, flag, occluder]`, for object i (the key `obj`) or one of its parts.

The level and the occluder may be distributions, as in `[{"0": 0.2, "1": 0.8}, "", "True", {"1": 0.9}]`. The
occluder's is conditional on a level above 0, and its remainder is no occluder.

An object is `occluded` if its level is above 0 and it has an occluder. A part is if its level is above 0, and
it has an occluder no more probably than its owner has one.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from symvqa.datasets.files import fields, probability, shown, typed
from symvqa.language.errors import InputError, located
from symvqa.language.limits import TOLERANCE

WHOLE = "obj"
"""The key of an object's own entry, among those of its parts."""

_LEVELS = ("clear", "partly occluded", "fully occluded")


class Occlusion(NamedTuple):
    """An entity's `visibility`, and the probability that each object is its occluder."""

    visibility: str | dict[str, float]
    occluders: dict[int, float]


CLEAR = Occlusion(_LEVELS[0], {})


def entries_of(record: Mapping[str, Any], objects: int) -> list[dict[str, Any]]:
    """For each object, the entries of itself and its parts."""
    with located("occlusion"):
        table = typed(record.get("occlusion", {}), dict[int, dict[str, Any]])
        if strays := [index for index in table if not 0 <= index < objects]:
            raise InputError(f"it has object {strays[0]}, but needs indices below {objects}")
        return [fields(table[position]) if position in table else {} for position in range(objects)]


def read_entry(entry: Any, objects: int, owner: Occlusion | None) -> Occlusion:
    """An object's entry, or with its `owner` a part's."""
    if not isinstance(entry, list) or not 1 <= len(entry) <= 4:
        raise InputError(f"expected [level, mask, flag, occluder], not {shown(entry)}")
    level, occluder = entry[0], entry[3] if len(entry) == 4 else None
    certain = type(level) is int and isinstance(occluder, str | None)
    most = None if owner is None else sum(owner.occluders.values())
    return (_remembered if certain else _occlusion)(level, occluder, objects, most)


def _occlusion(level: Any, occluder: Any, objects: int, most: float | None) -> Occlusion:
    """An object is occluded only as far as it has an occluder.

    A part is hidden whatever hides it, but has an occluder no more surely than its owner does: at `most`.
    """
    levels = _choice("level", level, len(_LEVELS), whole=True)
    occluders = {} if occluder is None else _choice("occluder", occluder, objects, whole=False)
    share = sum(occluders.values()) if most is None else 1
    visibility = {_LEVELS[level]: share * weight for level, weight in levels.items() if level}
    visibility[_LEVELS[0]] = max(0, 1 - sum(visibility.values()))
    hidden = min(1 - levels.get(0, 0), 1 if most is None else most)
    return Occlusion(
        next((name for name, weight in visibility.items() if weight == 1), visibility),
        {occluder: hidden * weight for occluder, weight in occluders.items() if hidden * weight},
    )


_remembered = lru_cache(4096)(_occlusion)


def _choice(name: str, value: Any, count: int, *, whole: bool) -> dict[int, float]:
    """A number below `count`, or such numbers with probabilities. Unless `whole`, there may be none."""
    try:
        given = typed(value, int | dict[int, Any])
        weights = {given: 1.0} if isinstance(given, int) else {k: probability(p) for k, p in given.items()}
        if strays := [weight for weight in weights if not 0 <= weight < count]:
            raise InputError(f"it is {strays[0]}, but needs to be from 0 to {count - 1}")
        total = sum(weights.values())
        if total > 1 + TOLERANCE + 1e-9 or (whole and total < 1 - TOLERANCE - 1e-9):
            raise InputError(f"the probabilities sum to {total:.4g}, not 1")
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return {key: weight / (total if whole else max(total, 1)) for key, weight in weights.items()}
