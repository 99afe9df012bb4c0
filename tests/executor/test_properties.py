"""Random well-typed programs, in two layouts so that the machine compiles twice."""

import dataclasses
from functools import cache

import jax
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import symvqa
from symvqa.evaluation.enumeration import distance, true_outcome, worlds
from symvqa.vector.layout import Level
from tests import meanfield, toys

pytestmark = pytest.mark.usefixtures("optimised")

KINDS = meanfield.EVERY_KIND
FLAT = symvqa.Layout(steps=48, masks=32, counts=8, attributes=8, levels=(Level(0, 0, KINDS),))
ROOMY = dataclasses.replace(FLAT, steps=8, counts=4, levels=(Level(2, 2, KINDS), Level(0, 0, KINDS)))
SCENES, OBJECTS = 16, 5


def answers(program, scenes, semantics="meanfield"):
    layout = meanfield.pack(program, semantics=semantics).layout
    assume(FLAT | layout == FLAT or ROOMY | layout == ROOMY)
    packed = meanfield.pack(program, layout=ROOMY if layout.loops else FLAT, semantics=semantics)
    # `threshold` differs in its lowering alone, so it can share the compilation.
    packed = dataclasses.replace(packed, semantics=meanfield.pack("scene").semantics)
    return symvqa.describe(symvqa.execute(packed, scenes), scenes)


@cache
def crisp(seed):
    scenes = toys.random_scenes(seed, SCENES, OBJECTS)
    return scenes, [list(worlds(scene)) for scene in scenes]


@settings(max_examples=500)
@given(toys.programs(), st.integers(0, 3), st.sampled_from(["meanfield", "threshold"]))
def test_the_machine_equals_the_reference_on_crisp_scenes(program, seed, semantics):
    scenes, each_world = crisp(seed)
    for found, world in zip(answers(program, scenes, semantics), each_world, strict=True):
        truth = true_outcome(program, world)
        assert abs(found.validity - truth.validity) < 1e-4
        assert (found.status == "ok") == (truth.validity > 1e-3)
        assert found.status != "ok" or distance(found.distribution, truth.distribution) < 1e-4


@settings(max_examples=150)
@given(toys.programs(depth=3), st.integers(0, 1000))
def test_order_and_padding_change_nothing(program, seed):
    arrays = toys.random_arrays(seed, SCENES, OBJECTS, sharpness=2)
    order = np.random.default_rng(seed).permutation(OBJECTS)
    mask = arrays["mask"][:, order]

    def moved(array):
        there = mask.reshape(*mask.shape, *[1] * (array.ndim - 2))
        return np.where(there, array[:, order], np.nan)

    shuffled = jax.tree.map(moved, arrays) | {"mask": mask}
    shuffled["relations"] = {name: edges[:, :, order] for name, edges in shuffled["relations"].items()}
    first, second = (
        answers(program, symvqa.Scenes.from_probabilities(**given, domain=toys.TOYS))
        for given in (arrays, shuffled)
    )
    for before, after in zip(first, second, strict=True):
        assert abs(before.validity - after.validity) < 1e-4
        if before.validity > 0.01:
            renamed = {k if isinstance(k, str) else int(order[k]): p for k, p in after.distribution.items()}
            assert distance(before.distribution, renamed) < 1e-3


@settings(max_examples=100)
@given(toys.programs(depth=3))
def test_soft_results_are_probabilities(program):
    for answer in answers(program, toys.random_scenes(0, SCENES, OBJECTS, sharpness=2)):
        assert 0 <= answer.validity <= 1
        assert all(0 <= p <= 1 for p in answer.distribution.values())
        if answer.status == "ok" and program.type.value != "Set":
            assert abs(sum(answer.distribution.values()) - 1) < 1e-3
