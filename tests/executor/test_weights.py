"""Operation weights under `meanfield`."""

import dataclasses
import random

import jax
import numpy as np
import pytest

import symvqa
from symvqa.evaluation.enumeration import true_outcome, worlds
from symvqa.inference.semantics import MEANFIELD
from symvqa.language.ir import Type, node, walk
from symvqa.language.operations import OPERATIONS
from symvqa.vector.layout import Level
from tests import meanfield, toys

LAYOUT = symvqa.Layout(
    steps=32, masks=16, counts=8, attributes=8, weights=48, levels=(Level(kinds=meanfield.EVERY_KIND),)
)
COUNT = 200


@pytest.fixture(scope="module")
def programs():
    """Random ones without loops, after some in which a later step reads the attribute that was filtered."""
    ends = [
        "unique | same(color) | count",
        "same(color)",
        "distinct(color)",
        "repeated(color)",
        "commonest(color)",
    ]
    found, rng = [symvqa.parse(f"select(warm) | {end}", toys.TOYS) for end in ends], random.Random(0)
    while len(found) < COUNT:
        program = symvqa.parse(toys.random_program(rng.choice, extended=False, depth=3), toys.TOYS)
        found += [] if MEANFIELD.lower(program).unit.picks else [program]
    return found


def answers(programs, scenes, weights=None, weighted=True):
    packed = meanfield.pack(programs, layout=LAYOUT, weighted=weighted)
    # Every call has the same arguments, so that there is one compilation.
    packed = dataclasses.replace(packed, semantics=meanfield.pack("scene", weighted=True).semantics)
    weights = np.ones((COUNT, LAYOUT.weights), np.float32) if weights is None else weights
    return symvqa.describe(symvqa.execute(packed, scenes, weights=weights), scenes)


def assert_alike(found, wanted, program):
    assert found.validity == pytest.approx(wanted.validity, abs=1e-4), program
    for outcome in found.distribution.keys() | wanted.distribution.keys() if wanted.validity > 0.01 else ():
        assert found.distribution.get(outcome, 0) == pytest.approx(
            wanted.distribution.get(outcome, 0), abs=1e-4
        ), program


def by_hand(program, weights):
    """The program with the same weights written into it."""
    given, made = dict(zip(program.steps, weights.tolist(), strict=False)), {}
    for step in walk(program.root):
        takes = step in given and OPERATIONS[step.operation].weighted
        detail = given[step] if takes else step.detail
        made[step] = node(step.operation, tuple(made[a] for a in step.arguments), step.type, detail)
    return symvqa.Program(made[program.root], program.domain)


def test_all_ones_change_nothing(programs):
    scenes = toys.random_scenes(0, COUNT, 5, sharpness=2)
    for case in zip(
        answers(programs, scenes), answers(programs, scenes, weighted=False), programs, strict=True
    ):
        assert_alike(*case)


def test_zeros_remove_steps_as_in_the_reference(programs):
    scenes, weights = toys.random_scenes(1, COUNT, 5), np.random.default_rng(0).integers(0, 2, (COUNT, 48))
    found = answers(programs, scenes, weights.astype(np.float32))
    for program, weight, scene, answer in zip(programs, weights, scenes, found, strict=True):
        truth = true_outcome(by_hand(program, weight), list(worlds(scene)))
        assert answer.validity == pytest.approx(truth.validity, abs=1e-4), program
        if truth.validity == 1 and "pick" not in str(program) and program.type is Type.NUMBER:
            assert answer.answer == str(*truth.distribution), program


def test_a_weight_is_the_chance_that_a_step_applies_to_each_object():
    scene = symvqa.Scenes.from_probabilities({"color": np.eye(8)[[1, 2]] * 0.8 + 0.2 * np.eye(8)[3]})
    texts = [
        "select(red, weight=0.5)",
        "select(red, weight=0.5) | filter(blue, weight=0.25)",
        "select(red, weight=0)",
    ]
    found = [
        list(dict(sorted(answer.distribution.items())).values()) for answer in meanfield.run(texts, scene)
    ]
    both = 0.2 * 0.5 * 0.75
    np.testing.assert_allclose(found, [[0.9, 0.5], [0.8 * 0.75 + both, 0.8 * 0.5 + both], [1, 1]], atol=1e-6)
    crisp = meanfield.run(texts, scene, semantics="crisp")
    assert [answer.answer for answer in crisp] == [[0, 1]] * 3
    sampled = meanfield.run(texts, scene, semantics="sampled")
    assert sampled[1].distribution == pytest.approx(dict(enumerate(found[1])), abs=0.03)


def test_weights_have_gradients_and_a_range():
    scene = symvqa.Scenes.from_probabilities({"size": [[0.9, 0.1], [0.2, 0.8]]})
    programs = meanfield.pack("select(small) | count", weighted=True)

    def both_count(weights):
        return symvqa.execute(programs, scene, weights=weights).distribution[2]

    assert jax.grad(both_count)(np.float32([0.5]))[0] == pytest.approx(-0.1 * 0.6 - 0.8 * 0.95)
    assert symvqa.execute(programs, scene, weights=np.float32([1.5])).status == symvqa.Status.INVALID_INPUT
    with pytest.raises(symvqa.InputError, match="weighted=True"):
        symvqa.execute(meanfield.pack("scene"), scene, weights=[1.0])


def test_a_weight_prints_and_builds():
    program, q = (
        symvqa.parse("filter(scene, red, WEIGHT = .5) | relate(left, weight=1e-05)"),
        symvqa.Builder(),
    )
    assert symvqa.parse(str(program)) == program
    assert q.scene.filter(q.red, weight=0.5).relate(q.left, weight=1e-5).program() == program
    assert symvqa.parse("select(red, weight=1)") == symvqa.parse("select(red)")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("count(scene, weight=0.5)", "`count` takes no weight"),
        ("select(weight=0.5, red)", "only the last argument"),
        ("select(red, wieght=0.5)", "only `weight` is set"),
        ("select(red, weight=-1)", "expected a weight from 0 up"),
        ("select(color=red)", "to compare, write `==`"),
        ("select(red, weight=2)", "under `meanfield` a weight is at most 1"),
        ("count(scene) > 1.5", "cannot run the number 1.5"),
    ],
)
def test_bad_weights(text, message):
    with pytest.raises(symvqa.InputError, match=message):
        meanfield.pack(text)
