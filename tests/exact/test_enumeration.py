"""The default semantics against enumeration, on random programs over the whole language."""

import itertools
import math
import random

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symvqa
from symvqa.exact.solving import Budget
from symvqa.inference.engines.exact_host import exact_results
from symvqa.inference.engines.exactness import first_approximation
from symvqa.language.ir import Type
from tests.exact.enumerated import assert_close, assert_true, doubtful_arrays, scene_of, truth
from tests.toys import TOYS, programs, random_arrays, random_program, random_scenes

NO_DIAGRAMS = Budget((), 2**15, 2**17, 2**24)


def drawn(seed, depth=3, domain=TOYS):
    return symvqa.parse(random_program(random.Random(seed).choice, depth=depth), domain)


def answerable(count, depth=3):
    """Programs of each type in turn, with scenes on which their answers are in doubt."""
    types = itertools.cycle([Type.SET, Type.OBJECT, Type.NUMBER, Type.BOOL, Type.VALUE])
    wanted, found = next(types), []
    for seed in itertools.count():
        if (program := drawn(seed, depth)).type is wanted:
            arrays, facts = doubtful_arrays(program, seed, facts=6)
            if len((true := truth(program, scene_of(arrays))).joint) > 1:
                found.append((program, arrays, facts, true))
                wanted = next(types)
        if len(found) == count:
            break
    return found


@pytest.fixture(scope="module")
def cases():
    return answerable(60)


def stacked(cases):
    return jax.tree.map(lambda *arrays: np.stack(arrays), *(arrays for _, arrays, _, _ in cases))


@settings(max_examples=300)
@given(programs(), st.integers(0, 10**6), st.integers(2, 4))
def test_run_gives_the_distribution_and_validity(program, seed, objects):
    scene = scene_of(doubtful_arrays(program, seed, objects, facts=7)[0])
    assert_true(symvqa.run(program, scene, min_validity=0), program, truth(program, scene))


@pytest.mark.parametrize("transform", [lambda function: function, jax.jit], ids=["eager", "jit"])
def test_execute_gives_the_same(cases, transform):
    packed, scenes = symvqa.pack([case[0] for case in cases]), scene_of(stacked(cases))
    result = transform(lambda *given: symvqa.execute(*given, min_validity=0))(packed, scenes)
    for answer, (program, _, _, true) in zip(symvqa.describe(result, scenes), cases, strict=True):
        assert_true(answer, program, true)


def test_the_log_likelihood_and_its_gradient(cases):
    packed, arrays = symvqa.pack([case[0] for case in cases]), stacked(cases)
    answers = [min(true.joint, key=true.joint.get) for *_, true in cases]
    targets, fixed = (
        symvqa.encode(packed, answers),
        {name: arrays.pop(name) for name in ("mask", "positions")},
    )

    def total(arrays):
        scores = symvqa.log_likelihood(packed, scene_of(arrays | fixed), targets)
        return scores.sum(), scores

    gradients, scores = jax.grad(total, has_aux=True)(arrays)
    for lane, ((program, inputs, facts, true), answer) in enumerate(zip(cases, answers, strict=True)):
        assert scores[lane] == pytest.approx(math.log(true.joint[answer]), abs=1e-5)
        slopes = {
            id(a): g[lane]
            for a, g in zip(
                jax.tree.leaves(inputs | dict.fromkeys(fixed)), jax.tree.leaves(gradients), strict=True
            )
        }
        for array, place, other in facts[:3]:
            # The probability is linear in each fact, so its slope follows from the fact's being certain.
            before, chance = array.copy(), float(array[place])
            array[other or place], array[place] = 0, 1
            certain = truth(program, scene_of(inputs)).joint.get(answer, 0)
            array[:] = before
            found = slopes[id(array)][place] - (slopes[id(array)][other] if other else 0)
            wanted = (certain / true.joint[answer] - 1) / (1 - chance)
            assert found == pytest.approx(wanted, abs=1e-5, rel=1e-5), program


def test_sampling_is_within_its_stated_error(cases):
    for program, arrays, _, true in cases:
        scene = scene_of(arrays)
        [answer] = symvqa.describe(
            exact_results([program], scene, np.zeros(1, int), None, 0, None, NO_DIAGRAMS), scene
        )
        assert answer.method == "sampled" and 0 < answer.error < 0.02
        assert answer.distribution.keys() <= true.distribution(program).keys()
        assert_close(answer.distribution, true.distribution(program), 5 * answer.error)
        assert answer.validity == pytest.approx(true.validity, abs=5 * answer.error)


def test_statuses_are_the_same_under_jit():
    given = [drawn(seed) for seed in range(40)]
    scenes, packed = random_scenes(0, len(given), 3), symvqa.pack(given)
    statuses = symvqa.execute(packed, scenes).status.tolist()
    assert len(set(statuses)) == 3 and jax.jit(symvqa.execute)(packed, scenes).status.tolist() == statuses


@pytest.mark.parametrize(
    "first, second",
    [
        ("not (exist(S) and exist(T))", "no(S) or no(T)"),
        ("count(union(S, T)) + count(intersect(S, T))", "count(S) + count(T)"),
        ("difference(S, difference(S, T))", "intersect(T, S)"),
        ("S | where(x => among(x, T))", "intersect(S, T)"),
        ("relate(S, left)", "scene | where(x => exist(intersect(S, relate(x, right))))"),
        ("repeated(S, color)", "distinct(S, color) < count(S)"),
    ],
)
def test_logically_equal_programs_agree(first, second):
    arrays = random_arrays(1, 1, 4, sharpness=0.5)
    del arrays["attributes"]["sort"], arrays["mask"]
    sets = "let S = relate(select(warm), front); let T = same(select(small), color); "
    left, right = (symvqa.run(sets + text, scene_of(arrays)[0]) for text in (first, second))
    assert left.method == right.method == "exact"
    assert_close(left.distribution, right.distribution)


@pytest.mark.parametrize("objects, size", [(3, 30.0), (3, None), (0, 1.0)], ids=["sharp", "crisp", "empty"])
def test_extreme_scenes_stay_finite(cases, objects, size):
    packed = symvqa.pack([case[0] for case in cases[:20]])
    targets = symvqa.encode(packed, [min(true.joint, key=true.joint.get) for *_, true in cases[:20]])
    arrays = random_arrays(2, 20, max(1, objects))
    fixed = {name: arrays.pop(name)[:, :objects] for name in ("mask", "positions")}
    arrays["relations"] = {name: edges[..., :objects] for name, edges in arrays["relations"].items()}
    arrays = jax.tree.map(lambda a: np.float32(size * (2.0 * a - 1) if size else a)[:, :objects], arrays)
    make = symvqa.Scenes.from_logits if size else symvqa.Scenes.from_probabilities

    def loss(arrays):
        return symvqa.loss(packed, make(**arrays, **fixed, domain=TOYS), targets)

    found = (
        jax.value_and_grad(loss)(arrays),
        symvqa.execute(packed, make(**arrays, **fixed, domain=TOYS)).distribution,
    )
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(found))


def test_meanfield_is_exact_wherever_check_says_so():
    tables = {name: TOYS.tables[name] for name in ("attributes", "relations")}
    domain = symvqa.load_domain(tables | {"sorts": {"object": {}, "part": {}}})
    given = {drawn(seed, depth, domain) for seed in range(800) for depth in (1, 2, 3)}
    given = sorted((program for program in given if not first_approximation(program)), key=str)
    assert len(given) > 300 and len({program.type for program in given}) == 5
    arrays = random_arrays(3, 1, 4, sharpness=0.7)
    del arrays["mask"]
    scene = symvqa.Scenes.from_probabilities(**arrays, domain=domain)[0]
    approximate = symvqa.run(given, scene, semantics="meanfield", min_validity=1e-6)
    for program, found, true in zip(
        given, approximate, symvqa.run(given, scene, min_validity=1e-6), strict=True
    ):
        assert found.validity == pytest.approx(true.validity, abs=1e-5), program
        assert found.distribution == pytest.approx(
            {name: true.distribution.get(name, 0) for name in found.distribution}, abs=2e-5
        ), program
