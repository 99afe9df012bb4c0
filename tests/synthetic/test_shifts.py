import math
from collections import Counter
from functools import cache

import numpy as np
import pytest

from symvqa.synthetic.options import SceneOptions
from symvqa.synthetic.scenes import sample_scenes
from symvqa.synthetic.shifts import COLORS, MATERIALS, SHAPES, TEXTURES

CONCEPTS = {"shape": SHAPES, "color": COLORS, "material": MATERIALS}


@cache
def objects(**options):
    scenes = sample_scenes(0, 800, SceneOptions(min_objects=5, max_objects=5, **options))
    return [item for scene in scenes for item in scene.objects]


def shares(items, attribute):
    counts = Counter(getattr(item, attribute) for item in items)
    return np.array([counts[concept] for concept in CONCEPTS[attribute]]) / len(items)


def colors_by_shape(**options):
    items = objects(**options)
    return {shape: shares([item for item in items if item.shape == shape], "color") for shape in SHAPES}


@pytest.mark.parametrize("attribute", CONCEPTS)
@pytest.mark.parametrize(("name", "base"), [("balanced", 1), ("slight", 1.3), ("long", 2), ("opposite", 0.5)])
def test_distribution_sets_the_frequency_of_each_concept(attribute, name, base):
    weights = float(base) ** -np.arange(len(CONCEPTS[attribute]))
    assert shares(objects(distribution=name), attribute) == pytest.approx(weights / weights.sum(), abs=0.025)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("head", {"cube", "sphere", "gray", "red", "blue", "green", "rubber"}),
        ("tail", {"sphere", "cylinder", "brown", "purple", "cyan", "yellow", "metal"}),
    ],
)
def test_head_and_tail_keep_one_half_of_the_concepts(name, expected):
    assert {getattr(item, key) for item in objects(distribution=name) for key in CONCEPTS} == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [("co-0", [False, False, False]), ("co-1", [True, True, True]), ("co-2", [True, True, False])],
)
def test_composition_decides_which_shapes_differ_in_colour(name, expected):
    cube, sphere, cylinder = colors_by_shape(composition=name).values()
    distances = [abs(a - b).sum() / 2 for a, b in ((cube, sphere), (cube, cylinder), (sphere, cylinder))]
    for distance, differs in zip(distances, expected, strict=True):
        assert distance > 0.6 if differs else distance < 0.1


@pytest.mark.parametrize(("name", "first", "second"), [("A", "cube", "cylinder"), ("B", "cylinder", "cube")])
def test_cogent_limits_the_colours_of_cubes_and_cylinders(name, first, second):
    table = colors_by_shape(cogent=name)
    palettes = {shape: {COLORS[index] for index in np.flatnonzero(row)} for shape, row in table.items()}
    assert palettes[first] == {"gray", "blue", "brown", "yellow"}
    assert palettes[second] == {"red", "green", "purple", "cyan"}
    assert palettes["sphere"] == set(COLORS)


def levels():
    return (list(sample_scenes(0, 30, SceneOptions(complexity=name))) for name in ("easy", "mid", "hard"))


def test_complexity_adds_textures_then_clutter_to_the_same_layouts():
    easy, mid, hard = levels()
    assert {item.texture for scene in mid for item in scene.objects} == set(TEXTURES)
    for plain, textured, littered in zip(easy, mid, hard, strict=True):
        assert plain.objects == tuple(item._replace(texture=None) for item in textured.objects)
        assert textured.objects == littered.objects
        assert len(plain.clutter) == len(textured.clutter) == 0 < len(littered.clutter)


def test_clutter_is_thin_and_touches_no_object():
    *_, hard = levels()
    for scene in hard:
        for stick in scene.clutter:
            assert stick.radius <= min(0.05, stick.half_length / 10)
            for along in np.linspace(-stick.half_length, stick.half_length, 9):
                point = (stick.x + along * math.cos(stick.angle), stick.y + along * math.sin(stick.angle))
                for item in scene.objects:
                    assert math.dist(point, item.position[:2]) > math.sqrt(2) * item.position[2]
