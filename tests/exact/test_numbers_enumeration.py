"""Numbers, closure, evidence, branches and regions against enumeration, on random programs."""

import math
import random

import jax
import numpy as np
import pytest

import symvqa
from symvqa.evaluation.enumeration import worlds
from symvqa.exact.solving import Budget
from symvqa.inference.engines.exact_host import exact_results
from symvqa.language.answers import answer_text
from symvqa.language.ir import Type
from symvqa.language.operations import OPERATIONS
from symvqa.language.reference import Reference
from tests.exact.enumerated import assert_close, assert_true, doubtful_arrays, scene_of, truth
from tests.toys import GAMES, random_program


@pytest.fixture(scope="module")
def cases():
    found = []
    for seed in range(900):
        text = random_program(random.Random(seed).choice, depth=1 + seed % 3, exact_only=True)
        program = symvqa.parse(text, GAMES)
        arrays, _ = doubtful_arrays(program, seed, facts=5)
        found.append((program, arrays, truth(program, scene_of(arrays))))
    return found


@pytest.fixture(scope="module")
def doubtful(cases):
    return [case for case in cases if len(case[2].joint) > 1]


def test_every_operation_is_in_a_program_whose_answer_is_in_doubt(doubtful):
    used = {node.operation for program, _, _ in doubtful for node in program.nodes}
    assert used >= {name for name, operation in OPERATIONS.items() if not operation.expand} - {"<=", ">"}


def test_programs_print_as_text_that_parses_to_them(cases):
    assert [program for program, _, _ in cases if symvqa.parse(str(program), GAMES) != program] == []


def test_run_gives_the_distribution_and_validity(cases):
    for program, arrays, true in cases:
        assert_true(symvqa.run(program, scene_of(arrays), min_validity=0), program, true)


def test_sampling_is_within_its_stated_error(doubtful):
    for program, arrays, true in doubtful[::3]:
        scene, budget = scene_of(arrays), Budget((), 2**13, 2**15, 2**24)
        [answer] = symvqa.describe(
            exact_results([program], scene, np.zeros(1, int), None, 0, None, budget), scene
        )
        assert answer.method == "sampled" and answer.distribution.keys() <= true.distribution(program).keys()
        assert_close(answer.distribution, true.distribution(program), 5 * answer.error)


def test_execute_and_the_likelihood_with_and_without_jit(doubtful):
    chosen = doubtful[:120]
    arrays = jax.tree.map(lambda *parts: np.stack(parts), *(arrays for _, arrays, _ in chosen))
    packed, prices = symvqa.pack([program for program, _, _ in chosen]), arrays["attributes"].pop("price")
    answers = [min(true.joint, key=true.joint.get) for _, _, true in chosen]
    # Each scene has its own prices, so each gets its own circuit. All else but the mask is traced.
    mask = arrays.pop("mask")

    def both(arrays, targets):
        scenes = scene_of(arrays | {"attributes": arrays["attributes"] | {"price": prices}, "mask": mask})
        return (
            symvqa.execute(packed, scenes, min_validity=0),
            symvqa.log_likelihood(packed, scenes, targets),
            scenes,
        )

    for function in (both, jax.jit(both)):
        result, scores, scenes = function(arrays, symvqa.encode(packed, answers))
        for found, (program, _, true) in zip(symvqa.describe(result, scenes), chosen, strict=True):
            assert_true(found, program, true)
        wanted = [math.log(true.joint[answer]) for (_, _, true), answer in zip(chosen, answers, strict=True)]
        np.testing.assert_allclose(scores, wanted, atol=2e-5)


def facts_of(world, objects):
    rows = [*world.columns, *(row for rows, _ in world.relations for row in rows)]
    return np.array([[row >> index & 1 for index in range(objects)] for row in rows], float)


def test_the_posterior_and_the_likeliest_world(doubtful):
    for program, arrays, true in doubtful:
        scene, reference, answer = scene_of(arrays), Reference(program), min(true.joint, key=true.joint.get)
        name = answer_text if program.type not in (Type.SET, Type.OBJECT) else lambda given: given

        def chance(world, reference=reference, name=name, answer=answer):
            outcome = reference(world)
            return outcome.validity * sum(
                p for given, p in outcome.distribution.items() if name(given) == answer
            )

        weighted = [(world, weight, chance(world)) for world, weight in worlds(scene)]
        wanted = (
            sum(weight * share * facts_of(world, 3) for world, weight, share in weighted) / true.joint[answer]
        )
        given = symvqa.posterior(program, scene, answer)
        found = np.concatenate([given.scene.concepts.T, given.scene.relations.reshape(-1, 3)])
        np.testing.assert_allclose(found, wanted, atol=1e-5, err_msg=str(program))
        assert (given.probability, given.error) == (pytest.approx(true.joint[answer], abs=1e-6), 0)

        best = symvqa.likeliest_world(program, scene, answer)
        [(world, _)] = worlds(best.scene)
        assert chance(world) > 0, program
        most = max(weight for _, weight, share in weighted if share)
        assert best.log_probability == pytest.approx(math.log(most), abs=1e-5), program
