"""CLEVR's rules for where objects may stand, and where litter may lie between them."""

import math
from random import Random
from typing import NamedTuple

from symvqa.synthetic.camera import DIRECTIONS
from symvqa.synthetic.shifts import HALF_SIZES

EXTENT = 3.0  # Centres lie within this of the origin along x and y.
MIN_GAP = 0.25  # Between the circles that two objects' half-sizes describe.
MARGIN = 0.4  # Between two centres along both relation axes, so that no relation is a close call.
TRIES = 50

_MOVES = 500
_SIZES = tuple(HALF_SIZES.items())
_COS, _SIN, _ = DIRECTIONS["right"]
_LITTER_EXTENT = 4.5
_LITTER_COUNT = (5, 10)


class Spot(NamedTuple):
    """A place on the floor, and the size of what stands there."""

    x: float
    y: float
    size: str


class Stick(NamedTuple):
    """A piece of clutter: a twig too thin and too low to be taken for an object, or to hide one."""

    x: float
    y: float
    angle: float
    half_length: float
    radius: float
    rgb: tuple[float, float, float]


def place_objects(rng: Random, count: int, crowding: float) -> list[Spot] | None:
    """Place objects one after another; None if the floor stays too full.

    Where CLEVR clears the floor when an object finds no room, this removes one object at random,
    which reaches full scenes much sooner.
    """
    random = rng.random
    spots: list[Spot] = []
    taken: list[tuple[float, float, float]] = []  # (rightward, backward, half-size with the gap)
    for _ in range(_MOVES):
        if len(spots) == count:
            return spots
        size, half = _SIZES[int(random() * len(_SIZES))]
        # Half of the tries stay uniform, so that crowding cannot make a count unreachable.
        near_tries = TRIES // 2 if crowding and taken and random() < crowding else 0
        for attempt in range(TRIES):
            if attempt < near_tries:
                x, y = _in_line_with(rng, rng.choice(taken))
                if max(abs(x), abs(y)) > EXTENT:
                    continue
            else:
                x, y = EXTENT * (2 * random() - 1), EXTENT * (2 * random() - 1)
            right, back = x * _COS + y * _SIN, y * _COS - x * _SIN
            for other_right, other_back, reach in taken:
                if (
                    -MARGIN < (across := right - other_right) < MARGIN
                    or -MARGIN < (along := back - other_back) < MARGIN
                    or math.hypot(across, along) < reach + half
                ):
                    break
            else:
                spots.append(Spot(x, y, size))
                taken.append((right, back, half + MIN_GAP))
                break
        else:
            evicted = rng.randrange(len(spots))
            del spots[evicted], taken[evicted]
    return None


def _in_line_with(rng: Random, other: tuple[float, float, float]) -> tuple[float, float]:
    """A point nearly on the line of sight through another object."""
    right = other[0] + rng.choice((-1, 1)) * rng.uniform(MARGIN, 2 * MARGIN)
    back = other[1] + rng.uniform(-2, 2)
    return right * _COS - back * _SIN, right * _SIN + back * _COS


def scatter_sticks(rng: Random, spots: list[Spot]) -> list[Stick]:
    """Litter the floor with sticks, at least ten times as long as they are thick, that touch no object."""
    wanted = rng.randint(*_LITTER_COUNT)
    sticks: list[Stick] = []
    for _ in range(wanted * TRIES):
        x, y = (rng.uniform(-_LITTER_EXTENT, _LITTER_EXTENT) for _ in range(2))
        rgb = (rng.uniform(0.05, 0.7), rng.uniform(0.05, 0.6), rng.uniform(0.05, 0.5))
        stick = Stick(x, y, rng.uniform(0, math.pi), rng.uniform(0.5, 1.0), rng.uniform(0.025, 0.05), rgb)
        if all(_clearance(stick, spot) > 0 for spot in spots):
            sticks.append(stick)
            if len(sticks) == wanted:
                break
    return sticks


def _clearance(stick: Stick, spot: Spot) -> float:
    """The gap between a stick and the circle through a cube's corners."""
    x, y = spot.x - stick.x, spot.y - stick.y
    cos, sin = math.cos(stick.angle), math.sin(stick.angle)
    distance = math.hypot(max(abs(x * cos + y * sin) - stick.half_length, 0), y * cos - x * sin)
    return distance - stick.radius - math.sqrt(2) * HALF_SIZES[spot.size]
