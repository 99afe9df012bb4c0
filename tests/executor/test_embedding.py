"""Calling the executor from other JAX code."""

import subprocess
import sys

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import symvqa
from symvqa import InputError, Scenes, Status
from tests import meanfield

TEXTS = [
    "select(red) | count",
    "the(cube) | query(color)",
    "exist(the(cube) | relate(right))",
    "select(sphere)",
]
DOMAIN = symvqa.load_domain()


def logits(seed=0, batch=4, objects=3):
    rng = np.random.default_rng(seed)
    attributes = {
        a.name: 2 * rng.normal(size=(batch, objects, len(a.values))) for a in DOMAIN.attributes[:-1]
    }
    return attributes, {name: 2 * rng.normal(size=(batch, objects, objects)) for name in ("left", "front")}


@pytest.fixture(scope="module")
def batch():
    programs, scenes = meanfield.pack(TEXTS), Scenes.from_logits(*logits())
    return programs, scenes, symvqa.execute(programs, scenes)


def assert_same(found, expected, tolerance=1e-5):
    np.testing.assert_allclose(found.distribution, expected.distribution, atol=tolerance)
    np.testing.assert_allclose(found.validity, expected.validity, atol=tolerance)


def test_vmap_gives_the_batch(batch):
    assert_same(jax.jit(jax.vmap(symvqa.execute))(*batch[:2]), batch[2])


def test_scan_with_a_traced_index_under_strict_promotion(batch):
    programs, scenes, expected = batch
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        _, found = jax.lax.scan(
            lambda _, i: (None, symvqa.execute(programs[i], scenes, i)), None, jnp.arange(4)
        )
    assert_same(found, expected)
    assert found.answers() == expected.answers()


def test_new_programs_and_slices_do_not_recompile(batch):
    programs, scenes, expected = batch
    execute = jax.jit(chex.assert_max_traces(symvqa.execute, 1))
    others = meanfield.pack(
        ["count(select(red)) > count(select(blue, cube))", "the(red) | same(size) | unique"] * 2
    )
    chex.assert_shape(execute(others, scenes).status, (4,))
    assert_same(execute(programs[::-1], scenes[[3, 2, 1, 0]]), expected[::-1])


def test_a_pinned_layout_holds_or_refuses():
    layout = meanfield.pack([*TEXTS, "distinct(scene, color)"]).layout
    assert meanfield.pack(TEXTS[:1], layout=layout).layout == layout
    with pytest.raises(InputError, match="more operations"):
        meanfield.pack("distinct(scene, color)", layout=symvqa.Layout())


def test_slices_are_checked(batch):
    assert [part.shape for part in (batch[0][1], batch[0][1:3], batch[0][:, None])] == [(), (2,), (4, 1)]
    with pytest.raises(IndexError):
        batch[0][4]


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16])
def test_any_float_type(batch, dtype):
    narrow = jax.tree.map(lambda array: jnp.asarray(array, dtype), logits())
    assert_same(symvqa.execute(batch[0], Scenes.from_logits(*narrow)), batch[2], 0.02)


def test_a_converse_is_the_same_fact(batch):
    attributes, relations = logits()
    turned = {"right": relations["left"].swapaxes(1, 2), "front": relations["front"]}
    assert_same(symvqa.execute(batch[0], Scenes.from_logits(attributes, turned)), batch[2])


def test_nan_and_missing_facts_give_a_status(batch):
    attributes, _ = logits()
    attributes["size"][1, 2, 0] = np.nan
    result = symvqa.execute(batch[0], Scenes.from_logits(attributes))
    assert result.status.tolist() == [Status.OK, Status.INVALID_INPUT, Status.MISSING_FACTS, Status.OK]
    assert result.answers()[1:3] == [None, None]
    assert np.isfinite(result.distribution).all()


def test_numbers_that_are_not_probabilities_and_stray_indices_give_a_status():
    sizes = [[[0.5, 0.5]], [[0.9, 0.9]], [[-0.5, 1.5]], [[0.505, 0.505]]]
    result = symvqa.execute(
        meanfield.pack("exist(select(small))"), Scenes.from_probabilities({"size": sizes}), range(-1, 5)
    )
    assert (result.status == Status.OK).tolist() == [False, True, False, False, True, False]
    assert result.distribution[4, 1] == pytest.approx(0.5)


@pytest.mark.parametrize("build", [Scenes.from_probabilities, Scenes.from_logits])
def test_a_scene_of_no_objects(build):
    scene = build({"size": np.zeros((0, 2))})
    found = meanfield.run(["count(scene)", "all(scene, small)", "the(small)"], scene)
    assert found[0].probability == 1
    assert [(answer.answer, answer.status) for answer in found] == [
        ("0", "ok"),
        ("yes", "ok"),
        (None, "no_referent"),
    ]


def test_a_scorer_is_asked_only_for_what_each_question_names(batch):
    attributes, relations = logits()
    concepts = np.concatenate(list(attributes.values()), -1)
    edges = np.stack(list(relations.values()), 1)
    programs = meanfield.pack(TEXTS, layout=symvqa.Layout(steps=2, attributes=2, relations=1))

    def scorer(request):
        assert (request.concepts.shape, request.relations.shape) == ((4, 2, 8), (4, 1))
        return jax.vmap(lambda c, e, r: (c[:, r.concepts], e[r.relations]))(concepts, edges, request)

    assert_same(jax.jit(lambda p: symvqa.execute(p, symvqa.score_scenes(p, scorer)))(programs), batch[2])


def test_answers_of_mixed_types_encode_in_one_call():
    programs = meanfield.pack([*TEXTS, "the(cube)", "which(a: exist(scene), b: no(scene))"])
    targets = symvqa.encode(programs, ["3", "Grey", True, {0, 33}, 2, "b"])
    assert targets.code.tolist() == [3, 0, 1, 0, 2, 1]
    assert targets[3].members[:2].tolist() == [1, 2]
    with pytest.raises(InputError, match=r"answers\[1\]: unknown color `cube`"):
        symvqa.encode(programs[:2], [1, "cube"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p, s: symvqa.execute(p[:3], s), "give `index`"),
        (lambda p, s: symvqa.execute(TEXTS, s), "call `pack` first"),
        (lambda p, s: symvqa.execute(p, s, semantics="threshold"), 'pack them with semantics="threshold"'),
        (lambda p, s: symvqa.execute(meanfield.pack("scene", "coco"), s), "domain `coco`"),
        (lambda p, s: symvqa.loss(p, s, ["1", "red", "yes", "1"]), "need `encode"),
        (lambda p, s: Scenes.from_logits({"color": np.zeros((3, 7))}), r"needs \(3, 8\)"),
        (lambda p, s: Scenes.from_logits({"colr": np.zeros((3, 8))}), "did you mean `color`"),
        (lambda p, s: Scenes.from_logits({"size": np.zeros((1025, 2))}), "the limit is 1,024"),
    ],
)
def test_misuse_names_the_cause(batch, call, message):
    with pytest.raises(InputError, match=message):
        call(*batch[:2])


def test_only_the_models_load_flax_and_nothing_sets_an_option():
    script = (
        "import sys, symvqa; symvqa.parse('scene'); assert 'jax' not in sys.modules\n"
        "MODELS = {'load_modules', 'load_parser', 'load_perception'}\n"
        "import jax; before = dict(jax.config.values)\n"
        "[getattr(symvqa, name) for name in {*symvqa.__all__} - MODELS]\n"
        "assert all(jax.config.values[name] == value for name, value in before.items())\n"
        "assert not {'flax', 'orbax'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
