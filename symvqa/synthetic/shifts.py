"""Concept shifts change how often each combination of shape, colour and material occurs.

The rankings are cube, sphere, cylinder; gray, red, blue, green, brown, purple, cyan, yellow; rubber, metal.

| shift | effect |
|---|---|
| `balanced`, `slight`, `long` | The value of rank i has weight a^-i, with a = 1, 1.3 or 2 |
| `opposite` | `long`, reversed |
| `head`, `tail` | Uniform over the first or the last half of each ranking. Spheres are in both |
| `co-1` | Each shape has long-tailed colours, led by gray (cube), green (sphere) and cyan (cylinder) |
| `co-2` | Spheres and cylinders share theirs, led by brown. Cubes' are led by gray |
| CoGenT `A` | Cubes are gray, blue, brown or yellow, cylinders the other four colours, and spheres any |
| CoGenT `B` | Cubes and cylinders swap palettes |
"""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, product

from symvqa.synthetic.options import Distribution, SceneOptions

# Long-tailed distributions rank the concepts in the order given here.
SHAPES = ("cube", "sphere", "cylinder")
COLORS = ("gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow")
MATERIALS = ("rubber", "metal")
HALF_SIZES = {"small": 0.35, "large": 0.7}
TEXTURES = ("stripes", "checks", "dots", "marble")

_COGENT_A_CUBES = ("gray", "blue", "brown", "yellow")
_DECAY = {"balanced": 1.0, "slight": 1.3, "long": 2.0, "opposite": 0.5}
# How far each shape's ranking of the colours is rotated. In co-2 the two round shapes agree.
_FAVOURITE = {
    "co-1": {"cube": 0, "sphere": 3, "cylinder": 6},
    "co-2": {"cube": 0, "sphere": 4, "cylinder": 4},
}

Kind = tuple[str, str, str]


def concept_weights(concepts: Sequence[str], distribution: Distribution) -> dict[str, float]:
    """The probability of each concept: proportional to a^-rank, or uniform over one half of the ranks.

    >>> concept_weights(["cube", "sphere", "cylinder"], "tail")
    {'cube': 0.0, 'sphere': 0.5, 'cylinder': 0.5}
    """
    ranks = range(len(concepts))
    if distribution in ("head", "tail"):
        order = ranks if distribution == "head" else reversed(ranks)
        weights = [float(rank < len(concepts) / 2) for rank in order]
    else:
        weights = [_DECAY[distribution] ** -rank for rank in ranks]
    return {concept: weight / sum(weights) for concept, weight in zip(concepts, weights, strict=True)}


def color_weights(shape: str, options: SceneOptions) -> dict[str, float]:
    """The probability of each colour that a shape can have."""
    if options.cogent and shape != "sphere":
        like_a_cubes = (shape == "cube") == (options.cogent == "A")
        palette = [color for color in COLORS if (color in _COGENT_A_CUBES) == like_a_cubes]
        return concept_weights(palette, "balanced")
    if options.composition != "co-0":
        first = _FAVOURITE[options.composition][shape]
        return concept_weights(COLORS[first:] + COLORS[:first], "long")
    return concept_weights(COLORS, options.distribution)


@cache
def kind_table(options: SceneOptions) -> tuple[tuple[Kind, ...], tuple[float, ...]]:
    """Every possible (shape, colour, material), and their cumulative probabilities."""
    shapes = concept_weights(SHAPES, options.distribution)
    materials = concept_weights(MATERIALS, options.distribution)
    weights = {
        (shape, color, material): weight
        for shape, material in product(SHAPES, MATERIALS)
        for color, share in color_weights(shape, options).items()
        if (weight := shapes[shape] * materials[material] * share) > 0
    }
    return tuple(weights), tuple(accumulate(weights.values()))
