"""The loss and its gradient. The tests share a few compilations, which is where their time goes."""

import dataclasses
import random
from functools import partial

import jax
import numpy as np
import pytest

import symvqa
from symvqa.inference.semantics import MEANFIELD
from symvqa.scenes.numbers import LEAST
from symvqa.vector.instructions import Kind, bits
from symvqa.vector.layout import Level, needed_layout
from tests import meanfield, toys

BATCH, OBJECTS = 48, 4
CORE = symvqa.Layout(steps=6, masks=16, counts=4, attributes=8, levels=(Level(kinds=meanfield.CORE_KINDS),))
BODY = bits(Kind.TERM, Kind.BOUND, Kind.FOLLOW, Kind.ANY, Kind.ABOUT)
FULL = CORE | symvqa.Layout(levels=(Level(1, 1, meanfield.EVERY_KIND), Level(0, 0, BODY)))


quick_jit = partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})


@quick_jit
def scored(numbers, programs, scenes, targets):
    def total(numbers):
        scores = symvqa.log_likelihood(programs, dataclasses.replace(scenes, **numbers), targets)
        return scores.sum(), scores

    return jax.grad(total, has_aux=True)(numbers)


@quick_jit
def projected(numbers, programs, scenes):
    """A smooth function of each result, and its gradient."""

    def total(numbers):
        result = symvqa.execute(programs, dataclasses.replace(scenes, **numbers))
        scores = result.validity * (result.distribution @ np.cos(np.arange(result.distribution.shape[1])) + 1)
        return scores.sum(), scores

    return jax.grad(total, has_aux=True)(numbers)


def numbers_of(scenes):
    return {name: np.asarray(getattr(scenes, name)) for name in ("existence", "concepts", "relations")}


def random_batch(seed, layout):
    choose, texts = random.Random(seed).choice, []
    while len(texts) < BATCH:
        text = toys.random_program(choose, extended=layout is FULL, depth=3)
        if needed_layout([MEANFIELD.lower(symvqa.parse(text, toys.TOYS))], toys.TOYS) | layout == layout:
            texts.append(text)
    return texts, meanfield.pack(texts, toys.TOYS, layout=layout)


def logit_scenes(seed, sharpness=1.0):
    arrays = toys.random_arrays(seed, BATCH, OBJECTS, sharpness=1)
    for name in ("attributes", "relations", "existence"):
        arrays[name] = jax.tree.map(lambda p: sharpness * np.log(p / (1 - p)), arrays[name])
    return symvqa.Scenes.from_logits(**arrays | {"mask": None}, domain=toys.TOYS)


def likeliest(programs, scenes):
    result = symvqa.execute(programs, scenes, min_validity=0)
    fallbacks = {"Set": [], "Object": 0, "Number": 0, "Bool": True}
    kinds = [list(fallbacks)[code] if code < 4 else None for code in result.type.tolist()]
    found = result.answers()
    usable = np.array([gradient is not None for gradient in found])
    spare = dataclasses.replace(result, outcome=result.outcome * 0).answers()
    given = [
        a if a is not None else fallbacks.get(kind, b) for a, b, kind in zip(found, spare, kinds, strict=True)
    ]
    return symvqa.encode(programs, given), result, usable


def check_against_differences(function, numbers, seed, step):
    gradients, _ = function(numbers)
    rng = np.random.default_rng(seed)
    direction = {name: rng.normal(size=array.shape).astype(np.float32) for name, array in numbers.items()}
    slopes = sum((gradients[name] * direction[name]).reshape(BATCH, -1).sum(1) for name in numbers)
    up, down = (
        function({k: numbers[k] + sign * step * direction[k] for k in numbers})[1] for sign in (1, -1)
    )
    assert np.abs(slopes).max() > 0.1
    np.testing.assert_allclose(slopes, (up - down) / (2 * step), atol=0.01, rtol=0.02)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("sharpness", [1, 0], ids=["random", "all tied"])
def test_every_kernels_gradient_matches_finite_differences(seed, sharpness):
    programs, scenes = random_batch(seed, FULL)[1], logit_scenes(seed, sharpness)
    check_against_differences(
        lambda numbers: projected(numbers, programs, scenes), numbers_of(scenes), seed, 1e-3
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sharpness", [1e3, 1e9])
def test_every_kernels_gradient_is_finite_on_certain_and_empty_scenes(seed, sharpness):
    programs, scenes = random_batch(seed, FULL)[1], logit_scenes(seed, sharpness)
    numbers = numbers_of(scenes)
    numbers["existence"] = np.where(np.arange(BATCH)[:, None] % 4, numbers["existence"], -np.inf)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(projected(numbers, programs, scenes)))


@pytest.mark.parametrize("seed", range(3))
def test_the_likelihood_is_that_of_the_result_and_so_is_its_gradient(seed):
    programs, scenes = random_batch(seed, CORE)[1], logit_scenes(seed)
    targets, result, usable = likeliest(programs, scenes)
    weights = np.asarray(result.distribution)
    chosen = np.where(result.type == 0, np.maximum(weights, 1 - weights).prod(1), weights.max(1))
    found = scored(numbers_of(scenes), programs, scenes, targets)[1]
    np.testing.assert_allclose(found[usable], result.log_validity[usable] + np.log(chosen[usable]), atol=2e-3)
    assert (found[~usable] == LEAST).all()
    check_against_differences(lambda n: scored(n, programs, scenes, targets), numbers_of(scenes), seed, 2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_step_along_the_gradient_helps_wrong_answers_at_logits_of_30(seed):
    programs, scenes = random_batch(seed, CORE)[1], logit_scenes(seed)
    targets = likeliest(programs, logit_scenes(seed + 100))[0]
    numbers = {
        name: np.where(array > 0.3, 30, -30).astype(np.float32) for name, array in numbers_of(scenes).items()
    }
    gradients, before = scored(numbers, programs, scenes, targets)
    after = scored({k: numbers[k] + 0.1 * gradients[k] for k in numbers}, programs, scenes, targets)[1]
    wrong = (before < -20) & (before > LEAST)
    assert wrong.sum() > 10
    assert all(np.isfinite(gradient).all() for gradient in gradients.values())
    assert (after[wrong] > before[wrong] + 0.005).all()


def test_gradients_are_finite_at_probabilities_of_0_and_1():
    for seed in range(3):
        (texts, programs), scenes = random_batch(seed, CORE), toys.random_scenes(seed, BATCH, OBJECTS)
        assert not scenes.mask.any(1).all()
        targets = likeliest(programs, logit_scenes(seed))[0]
        gradients, found = scored(numbers_of(scenes), programs, scenes, targets)
        assert {
            round(score, 3) for score, text in zip(found.tolist(), texts, strict=True) if "pick" not in text
        } == {0, LEAST}
        assert all(
            np.isfinite(gradient).all() and np.abs(gradient).max() < 100 for gradient in gradients.values()
        )


def test_the_loss_is_the_mean_and_so_is_its_gradient_for_specialised_programs_too():
    texts = [f"count(select({value})) + 1" for value in toys.TOYS.attributes[0].values[:2]] * (BATCH // 2)
    programs, scenes = meanfield.pack(texts, toys.TOYS, layout=CORE), logit_scenes(0, sharpness=20)
    targets, numbers = likeliest(programs, logit_scenes(100))[0], numbers_of(scenes)
    expected, scores = scored(numbers, programs, scenes, targets)
    assert ((scores < -18) & (scores > LEAST)).any()
    assert (scores > -18).any()
    loss = quick_jit(
        jax.value_and_grad(
            lambda n: symvqa.loss(programs.specialised(), dataclasses.replace(scenes, **n), targets)
        )
    )
    value, gradients = loss(numbers)
    assert float(value) == pytest.approx(-float(scores.mean()), rel=1e-5)
    for name, gradient in gradients.items():
        np.testing.assert_allclose(gradient, -expected[name] / BATCH, atol=1e-5)


def test_a_nan_reaches_only_its_own_likelihood():
    programs, scenes = random_batch(0, CORE)[1], logit_scenes(0)
    numbers = jax.tree.map(np.array, numbers_of(scenes))
    numbers["concepts"][3, 0, 0] = np.nan
    gradients, found = scored(numbers, programs, scenes, likeliest(programs, scenes)[0])
    assert np.flatnonzero(np.isnan(found)).tolist() == [3]
    assert all(np.isfinite(gradient).all() for gradient in gradients.values())
