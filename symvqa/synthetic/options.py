"""What a user can choose about sampled scenes."""

from dataclasses import dataclass
from typing import Literal, get_args

from symvqa.language.errors import InputError

Complexity = Literal["easy", "mid", "hard"]
Distribution = Literal["balanced", "slight", "long", "head", "tail", "opposite"]
Composition = Literal["co-0", "co-1", "co-2"]
Cogent = Literal["A", "B"]

MAX_OBJECTS = 12
"""The most objects that random placement reliably fits under CLEVR's spacing rules."""

MAX_VEHICLES = 8

MAX_VISIBLE_PIXELS = 500
"""About the area of a small sphere in the far corner: no rule can ask more of every object."""

MOSTLY_HIDDEN = 450
"""Pixels. An object that shows fewer is small, and in good part behind another."""


@dataclass(frozen=True, kw_only=True)
class SceneOptions:
    """Options of the scene sampler. The defaults give CLEVR.

    Attributes:
        min_objects: The fewest objects in a scene; the count is uniform up to `max_objects`.
        max_objects: The most objects in a scene. At most 12 fit.
        complexity: `mid` puts stripes, checks, dots or marble on each object. `hard` also adds stains and 5
            to 10 thin sticks to the floor. The three levels share their layouts.
        distribution: How unevenly shapes, colours and materials occur.
        composition: How colour depends on shape.
        cogent: A condition of CLEVR-CoGenT, which limits the colours of cubes and cylinders.
        min_visible_pixels: Scenes with an object that shows less at 480x320 are redrawn. At most 500.
        crowding: The chance that an object is tried just in front of or behind an earlier one.
        occluded: Scenes are redrawn until some object shows less than 450 pixels, which is where perception
            errs. It needs `min_objects` of 6 or more, and `min_visible_pixels` of 250 or less.
    """

    min_objects: int = 3
    max_objects: int = 10
    complexity: Complexity = "easy"
    distribution: Distribution = "balanced"
    composition: Composition = "co-0"
    cogent: Cogent | None = None
    min_visible_pixels: int = 200
    crowding: float = 0.0
    occluded: bool = False

    def __post_init__(self) -> None:
        self._check_choices()
        self._check_numbers()
        shifts = [
            f"{name}={value!r}"
            for name, default in (("distribution", "balanced"), ("composition", "co-0"), ("cogent", None))
            if (value := getattr(self, name)) != default
        ]
        if len(shifts) > 1:
            raise InputError(f"{' and '.join(shifts)} each decide the objects' colours; choose one of them")

    def _check_choices(self) -> None:
        for name, choices in (
            ("complexity", get_args(Complexity)),
            ("distribution", get_args(Distribution)),
            ("composition", get_args(Composition)),
            ("cogent", (*get_args(Cogent), None)),
        ):
            if (value := getattr(self, name)) not in choices:
                raise InputError(f"unknown {name} {value!r}; choose from {', '.join(map(str, choices))}")

    def _check_numbers(self) -> None:
        for name in ("min_objects", "max_objects", "min_visible_pixels"):
            if not isinstance(value := getattr(self, name), int) or value < 0:
                raise InputError(f"{name} is {value!r}; give a whole number, 0 or more")
        if (most := max(self.min_objects, self.max_objects)) > MAX_OBJECTS:
            raise InputError(
                f"{most} objects do not fit: CLEVR keeps every pair 0.4 apart along both axes "
                f"of a 6x6 floor, and random placement runs out of room; ask for at most {MAX_OBJECTS}"
            )
        if self.min_objects > self.max_objects:
            raise InputError(
                f"min_objects ({self.min_objects}) exceeds max_objects ({self.max_objects}); "
                "lower the first or raise the second"
            )
        if self.min_visible_pixels > MAX_VISIBLE_PIXELS:
            raise InputError(
                f"min_visible_pixels is {self.min_visible_pixels}, more than a distant small object covers; "
                f"ask for at most {MAX_VISIBLE_PIXELS}"
            )
        if not 0 <= self.crowding <= 1:
            raise InputError(f"crowding is {self.crowding}, but it is a probability; give 0 to 1")
        if self.occluded and (self.min_objects < 6 or self.min_visible_pixels > 250):
            raise InputError(
                "occluded needs min_objects of 6 or more and min_visible_pixels of 250 or less, "
                "or too few layouts qualify"
            )


@dataclass(frozen=True, kw_only=True)
class VehicleOptions(SceneOptions):
    """Scenes of simple vehicles, in the format of Super-CLEVR-3D. CLEVR's shifts do not apply to them."""

    max_objects: int = 6
    crowding: float = 0.8

    def __post_init__(self) -> None:
        if max(self.min_objects, self.max_objects) > MAX_VEHICLES:
            raise InputError(f"vehicles are larger than CLEVR's objects; ask for at most {MAX_VEHICLES}")
        for name in ("complexity", "distribution", "composition", "cogent", "occluded"):
            if getattr(self, name) != getattr(SceneOptions, name):
                raise InputError(f"{name} is an option of CLEVR's objects, not of vehicles; leave it out")
        super().__post_init__()
