"""What straight-line code gives: every derivative, and loops whose lengths are known beforehand."""

import dataclasses
import re

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import symvqa
from symvqa.vector.layout import Level
from tests import meanfield

ASKED = {
    "the(small) | relate(left) | filter(metal) | count": 1,
    "the(metal) | same(size) | unique | query(material)": "rubber",
    "count(select(small, metal)) > count(select(large, metal))": True,
    "query(the(small), size) == query(the(metal), size)": False,
}
RNG = np.random.default_rng(0)
LEFT, START = RNG.normal(size=(3, 3)).astype(np.float32), RNG.normal(size=(2, 3, 2)).astype(np.float32)


def scene_of(logits):
    return symvqa.Scenes.from_logits({"size": logits[0], "material": logits[1]}, {"left": LEFT})


def test_clevrs_programs_take_one_round():
    assert meanfield.pack(list(ASKED)).layout == symvqa.Layout()


def test_second_derivatives_match_differences_of_gradients():
    programs = meanfield.pack(list(ASKED))
    targets = symvqa.encode(programs, list(ASKED.values()))

    def loss(logits):
        return symvqa.loss(programs, scene_of(logits), targets)

    gradient, direction = jax.jit(jax.grad(loss)), RNG.normal(size=START.shape).astype(np.float32)
    curvature = (gradient(START + 0.01 * direction) - gradient(START - 0.01 * direction)) / 0.02
    assert np.abs(curvature).max() > 0.1
    assert jax.jvp(loss, [START], [direction])[1] == pytest.approx(
        np.vdot(gradient(START), direction), rel=1e-4
    )
    np.testing.assert_allclose(
        np.tensordot(jax.jit(jax.hessian(loss))(START), direction, 3), curvature, atol=2e-3
    )
    twice = jax.jit(jax.grad(lambda logits: jnp.vdot(jax.grad(loss)(logits), direction)))(START)
    np.testing.assert_allclose(twice, curvature, atol=2e-3)


@pytest.mark.parametrize("extended", [False, True])
def test_no_loop_or_branch_depends_on_data(extended):
    levels = Level(1, 1, meanfield.EVERY_KIND), Level(0, 0, meanfield.CORE_KINDS)
    programs = meanfield.pack(
        "count(scene)", layout=symvqa.Layout(steps=2, levels=levels) if extended else None
    )

    def step(logits, programs):
        gradient = jax.grad(lambda given: symvqa.loss(programs, scene_of(given), 1))
        return symvqa.execute(programs, scene_of(logits)), None if extended else gradient(logits)

    text = jax.jit(step).trace(START, programs).lower(lowering_platforms=("cuda",)).as_text()
    assert not re.search(r"stablehlo\.(case|if)\b", text)
    conditions = re.findall(r"cond \{\n(.*?)\} do \{", text, re.DOTALL)
    assert len(conditions) == text.count("stablehlo.while") > 0
    for condition in conditions:
        assert re.findall(r"stablehlo\.(\w+)", condition) == ["constant", "compare", "return"]


@pytest.mark.parametrize(
    ("text", "answer", "expected"),
    [
        ("exist(select(large))", True, -60 + np.log(3)),
        ("select(large, rubber) | count", 2, -240 + np.log(3)),
        ("the(small) | query(material)", "metal", -120 + np.log(3)),
    ],
)
def test_confident_mistakes_keep_their_value_and_gradient(text, answer, expected):
    programs, small_metal = meanfield.pack(text), np.tile(np.float32([[[30, -30]], [[-30, 30]]]), (1, 3, 1))
    value, gradient = _scored(small_metal, programs, symvqa.encode(programs, answer))
    assert value == pytest.approx(expected, abs=1e-3)
    assert (gradient[0, :, 1] > 0.3).all() and (gradient[0, :, 0] < -0.3).all()


@jax.jit
def _scored(logits, programs, targets):
    return jax.value_and_grad(lambda given: symvqa.log_likelihood(programs, scene_of(given), targets))(logits)


def test_counts_add_up_in_the_least_layout_that_holds_them():
    counts = " + ".join(f"count(select({value}))" for value in ("small", "metal", "large"))
    certain = np.float32([[[30, -30]] * 3, [[-30, 30]] * 3])
    assert symvqa.execute(meanfield.pack(counts), scene_of(certain)).answers() == "6"


def test_outliers_run_apart_with_the_same_results_and_gradients():
    rare = [
        "the(small) | same(size) | unique | relate(left) | count",
        "count(scene) + count(select(metal)) * 2",
    ]
    texts = [*list(ASKED)[:1] * 50, *rare * 20, "count(select(small))"]
    apart = meanfield.pack(texts)
    together = meanfield.pack(texts, layout=dataclasses.replace(apart.layout, outliers=False))
    assert apart.layout.outliers

    @jax.jit
    def scores(programs):
        def likelihoods(logits):
            result = symvqa.execute(programs, scene_of(logits))
            return (result.validity * result.distribution[:, 1]).sum(), result

        return jax.grad(likelihoods, has_aux=True)(START)

    chex.assert_trees_all_close(scores(apart), scores(together), atol=1e-4)
