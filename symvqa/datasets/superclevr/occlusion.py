"""A scene's `occlusion` table, whose levels and occluders may be uncertain."""

from __future__ import annotations

from collections.abc import Mapping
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
        if strays := [each for each in table if not 0 <= each < objects]:
            raise InputError(f"it has object {strays[0]}, but needs indices below {objects}")
        return [fields(table[each]) if each in table else {} for each in range(objects)]


def of_object(entry: Any, index: int, objects: int) -> Occlusion:
    """An object counts as occluded only as far as it has an occluder."""
    levels, occluders = _read(entry, objects)
    if occluders.get(index):
        raise InputError("an object cannot be its own occluder")
    share = sum(occluders.values())
    return _occlusion(levels, share, occluders, 1)


def of_part(entry: Any, owner: Occlusion, objects: int) -> Occlusion:
    """A part is hidden whatever hides it, but it has an occluder only as far as its owner has one."""
    levels, occluders = _read(entry, objects)
    return _occlusion(levels, 1, occluders, sum(owner.occluders.values()))


def _occlusion(levels: dict[int, float], share: float, occluders: dict[int, float], most: float) -> Occlusion:
    hidden = {_LEVELS[level]: share * weight for level, weight in levels.items() if level and share * weight}
    chance = min(1 - levels.get(0, 0), most)
    total = sum(hidden.values())
    visibility = next(iter(hidden), _LEVELS[0]) if total in (0, 1) and len(hidden) < 2 else None
    return Occlusion(
        visibility or {_LEVELS[0]: max(0, 1 - total), **hidden},
        {each: chance * weight for each, weight in occluders.items()},
    )


def _read(entry: Any, objects: int) -> tuple[dict[int, float], dict[int, float]]:
    if not isinstance(entry, list) or not 1 <= len(entry) <= 4:
        raise InputError(f"expected [level, mask, flag, occluder], not {shown(entry)}")
    occluder = entry[3] if len(entry) == 4 else None
    return (
        _choice("level", entry[0], len(_LEVELS), whole=True),
        {} if occluder is None else _choice("occluder", occluder, objects, whole=False),
    )


def _choice(name: str, value: Any, count: int, *, whole: bool) -> dict[int, float]:
    """A number below `count`, or such numbers with probabilities. Unless `whole`, there may be none."""
    try:
        given = typed(value, int | dict[int, Any])
        weights = {given: 1.0} if isinstance(given, int) else {k: probability(p) for k, p in given.items()}
        if strays := [each for each in weights if not 0 <= each < count]:
            raise InputError(f"it is {strays[0]}, but needs to be from 0 to {count - 1}")
        total = sum(weights.values())
        if total > 1 + TOLERANCE + 1e-9 or (whole and total < 1 - TOLERANCE - 1e-9):
            raise InputError(f"the probabilities sum to {total:.4g}, not 1")
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return {each: weight / (total if whole else max(total, 1)) for each, weight in weights.items()}
