"""The parts that a researcher can combine, each by itself."""

import json

import h5py
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy
from flax import nnx

import symvqa
from symvqa.datasets.inputs.features import open_features
from symvqa.datasets.inputs.located import patches_at
from symvqa.datasets.inputs.word_vectors import phrase_vectors
from symvqa.evaluation.pruning import pruned
from symvqa.models.concepts import ConceptEmbeddings
from symvqa.models.reasoner.counting import COUNTS
from symvqa.models.reasoner.weights import OperationWeights, step_tokens

CLEVR, RNG = symvqa.load_domain(), np.random.default_rng(0)
OBJECTS, PAIRS = jnp.array(RNG.normal(size=(3, 8))), jnp.array(RNG.normal(size=(3, 3, 4)))


@pytest.mark.parametrize(("scoring", "factor"), [("normalised", 1), ("unnormalised", 3), ("calibrated", 1)])
def test_only_unnormalised_scores_follow_a_vectors_length(scoring, factor):
    model = ConceptEmbeddings(CLEVR, 8, 4, scoring=scoring, rngs=nnx.Rngs(0))
    before = model(OBJECTS, PAIRS)
    model.vectors[...] *= 3
    for found, old in zip(model(OBJECTS, PAIRS), before, strict=True):
        np.testing.assert_allclose(found, factor * old, atol=1e-5)


def test_calibration_is_applied_by_the_model_or_left_to_the_executor():
    shared, apart = (
        ConceptEmbeddings(CLEVR, 8, 4, per_module=per_module, rngs=nnx.Rngs(0))
        for per_module in (False, True)
    )
    plain = shared(OBJECTS, PAIRS)
    for model in (shared, apart):
        model.calibration[...] += 0.1
    scale, shift = apart.modules()[0, 0]
    assert scale > 1 and shift > 0
    np.testing.assert_allclose(shared(OBJECTS, PAIRS)[0], scale * plain[0] + shift, rtol=1e-4)
    np.testing.assert_allclose(apart(OBJECTS, PAIRS, jnp.array([1]))[1], plain[1][1:], atol=1e-5)


def test_a_phrase_is_the_mean_of_its_own_words(tmp_path):
    (tmp_path / "a.txt").write_bytes("3 2\r\nschool 1 0\r\nBus 0 1\r\nbus 9 9\r\n".encode("utf-8-sig"))
    assert phrase_vectors(tmp_path / "a.txt", ["school bus", "bus", "tram"]).tolist() == [
        [0.5, 0.5],
        [0, 1],
        [0, 0],
    ]
    (tmp_path / "a.txt").write_text("school 1 0\nbus 1")
    with pytest.raises(symvqa.InputError, match=r"a\.txt:2: expected as many"):
        phrase_vectors(tmp_path / "a.txt", ["school bus"])


def test_a_steps_weight_depends_on_both_sides_and_not_on_padding():
    model = OperationWeights(CLEVR, most=1.4, rngs=nnx.Rngs(0))
    texts = [
        "select(red) | filter(cube) | count",
        "select(blue) | filter(cube) | count",
        "select(red) | filter(cube) | exist",
    ]
    tokens, weigh = step_tokens(list(map(symvqa.parse, texts)), 6), nnx.jit(OperationWeights.__call__)
    np.testing.assert_allclose(weigh(model, tokens), 1, atol=1e-6)
    model.head.kernel[...] += 0.1
    weights = np.asarray(weigh(model, tokens))
    assert len(set(weights[:, 1].tolist())) == 3
    np.testing.assert_allclose(weigh(model, tokens[:, :3]), weights[:, :3], atol=1e-5)


def test_pruning_takes_the_lightest_and_only_steps_with_a_weight():
    programs = [symvqa.parse("select(red) | unique | relate(left) | filter(cube) | count")]
    weights = np.array([[0.9, 0.1, 0.5, 0.7, 0.2]])
    assert pruned(programs, weights, 2 / 3).tolist() == [[0.9, 0.1, 0, 0, 0.2]]
    assert pruned(programs, weights, 1, RNG).tolist() == [[0, 0.1, 0, 0, 0.2]]


@pytest.mark.parametrize(("kind", "count"), [("sum", 3), ("layer", 3), ("graph", 2)])
def test_only_the_graph_count_sees_that_two_boxes_are_one_object(kind, count):
    boxes = jnp.array([[[0.0, 0, 1, 1], [0, 0, 1, 1], [2, 0, 3, 1], [5, 5, 6, 6]]])
    model = COUNTS[kind](4, rngs=nnx.Rngs(0))
    found, gradient = jax.jit(jax.value_and_grad(lambda members: model(members, boxes)[0]))(
        jnp.array([[1.0, 1, 1, 0]])
    )
    assert found == pytest.approx(count, abs=1e-2) and np.isfinite(gradient).all()


def test_patches_are_centred_on_their_points():
    image = np.zeros((640, 960, 3), np.uint8)
    image[180:220, 580:620] = 255
    things = patches_at(image, np.array([[600.0, 200.0], [0, 0]]))
    assert (
        things.values[0, 16, 16].min() == 255 and not things.values[0, 0].any() and not things.values[1].any()
    )


def test_both_feature_formats_give_the_same_objects(tmp_path):
    features, boxes = RNG.random((2, 3, 5), np.float32), RNG.random((2, 3, 4), np.float32)
    arrays = {"features": features, "boxes": boxes, "counts": np.array([3, 2]), "image_ids": np.array([7, 9])}
    safetensors.numpy.save_file(arrays, tmp_path / "a.safetensors")
    index = {"7": {"objectsNum": 3, "idx": 0, "file": 4}, "9": {"objectsNum": 2, "idx": 1, "file": 4}}
    (tmp_path / "gqa_objects_info.json").write_text(json.dumps(index))
    with pytest.raises(symvqa.InputError, match=r"needs gqa_objects_4\.h5"):
        open_features(tmp_path / "gqa_objects_info.json")
    with h5py.File(tmp_path / "gqa_objects_4.h5", "w") as file:
        file["features"], file["bboxes"] = features, boxes
    for source in map(open_features, (tmp_path / "a.safetensors", tmp_path / "gqa_objects_info.json")):
        assert [str(image.id) for image in source.images] == ["7", "9"]
        np.testing.assert_array_equal(source.read(1).values, features[1, :2])
        np.testing.assert_array_equal(source.read(1).boxes, boxes[1, :2])
    safetensors.numpy.save_file({"features": features}, tmp_path / "b.safetensors")
    with pytest.raises(symvqa.InputError, match=r"`boxes` of shape \(2, 3, 4\)"):
        open_features(tmp_path / "b.safetensors")
