"""Five of Super-CLEVR's vehicles, as a few rounded boxes each, under that data set's ids."""

from typing import NamedTuple

HALF_LENGTHS = {"small": 0.8, "large": 1.2}
CENTRE_HEIGHT = 0.42
"""Like all measures here, in half-lengths."""

BODY, GLASS = "body", "glass"


class Piece(NamedTuple):
    """A box with a centre, half-sides and a radius of its edges. x points ahead, y to the left and z up."""

    name: str
    x: float
    y: float
    z: float
    half_x: float
    half_y: float
    half_z: float
    radius: float = 0.02


def _pair(name: str, x: float, y: float, *rest: float) -> list[Piece]:
    return [Piece(name.format("left"), x, y, *rest), Piece(name.format("right"), x, -y, *rest)]


def _wheels(front: str, back: str) -> list[Piece]:
    return _pair(front, 0.62, 0.35, *[0.22] * 5) + _pair(back, -0.62, 0.35, *[0.22] * 5)


VEHICLES = {
    "sedan": [
        Piece(BODY, 0, 0, 0.34, 1, 0.42, 0.18, 0.08),
        Piece(BODY, -0.18, 0, 0.62, 0.42, 0.36, 0.18, 0.08),
        Piece(GLASS, 0.24, 0, 0.62, 0.08, 0.32, 0.13, 0.06),
        Piece("roof", -0.18, 0, 0.8, 0.33, 0.28, 0.025),
        Piece("hood", 0.66, 0, 0.52, 0.28, 0.33, 0.025),
        Piece("trunk", -0.82, 0, 0.44, 0.2, 0.33, 0.11),
        *_pair("front_{}_door", 0.05, 0.42, 0.36, 0.3, 0.025, 0.15),
        *_wheels("front_{}_wheel", "back_{}_wheel"),
    ],
    "truck": [
        Piece(BODY, 0, 0, 0.34, 1, 0.42, 0.16, 0.04),
        Piece(BODY, 0.55, 0, 0.72, 0.4, 0.42, 0.28, 0.05),
        Piece(GLASS, 0.94, 0, 0.76, 0.04, 0.34, 0.15),
        Piece("roof", 0.55, 0, 1.0, 0.32, 0.34, 0.025),
        Piece("trunk", -0.45, 0, 0.52, 0.48, 0.33, 0.04),
        *_pair("front_{}_door", 0.5, 0.42, 0.7, 0.25, 0.025, 0.21),
        *_wheels("front_{}_wheel", "back_{}_wheel"),
    ],
    "school": [
        Piece(BODY, -0.15, 0, 0.58, 0.85, 0.4, 0.42, 0.08),
        Piece(BODY, 0.8, 0, 0.36, 0.2, 0.36, 0.2, 0.06),
        Piece(GLASS, 0.69, 0, 0.76, 0.04, 0.33, 0.15),
        Piece("roof", -0.15, 0, 1.0, 0.6, 0.26, 0.025),
        Piece("bumper_back", -1.0, 0, 0.3, 0.05, 0.38, 0.13),
        Piece("door_mid_left", -0.1, 0.4, 0.55, 0.22, 0.025, 0.32),
        Piece("door_front_right", 0.2, -0.4, 0.55, 0.2, 0.025, 0.32),
        *_wheels("wheel_front_{}", "wheel_back_{}"),
    ],
    "jet": [
        Piece(BODY, 0, 0, 0.36, 1.05, 0.24, 0.24, 0.24),
        Piece(GLASS, 0.62, 0, 0.54, 0.22, 0.14, 0.14, 0.14),
        Piece("fin", -0.78, 0, 0.8, 0.22, 0.05, 0.26, 0.04),
        *_pair("wing_{}", 0.0, 0.42, 0.34, 0.26, 0.24, 0.04),
        *_pair("engine_{}", -0.66, 0.34, 0.4, 0.28, 0.14, 0.14, 0.14),
    ],
    "scooter": [
        Piece(BODY, -0.1, 0, 0.42, 0.62, 0.24, 0.24, 0.12),
        Piece(BODY, 0.52, 0, 0.72, 0.12, 0.2, 0.4, 0.1),
        Piece(GLASS, 0.66, 0, 0.9, 0.04, 0.18, 0.17, 0.04),
        Piece("seat", -0.3, 0, 0.72, 0.36, 0.2, 0.08, 0.07),
        Piece("wheel_front", 0.74, 0, *[0.28] * 5),
        Piece("wheel_back", -0.74, 0, *[0.28] * 5),
        *_pair("handle_{}", 0.5, 0.28, 1.12, 0.1, 0.22, 0.1, 0.1),
    ],
}
"""The first piece of each is its hull, which alone casts shadows."""
