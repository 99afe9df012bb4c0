"""The `additive` and `minmax` semantics."""

import dataclasses

import jax
import numpy as np
import pytest
from jax.nn import sigmoid, softmax

import symvqa
from symvqa.inference.joint import Candidate, Reading, reply
from symvqa.vector.baselines.instructions import Module

BAGS = symvqa.load_domain(
    {
        "attributes": {
            "is": {"values": ["bag", "black"], "exclusive": False, "hypernyms": {"either": ["bag", "black"]}}
        },
        "relations": {"on": {}},
    }
)
BAG, NOT_BLACK = np.array([[-7.0, -6.0, 2.1, -9.9], [0.8, 0.7, -1.7, 2.1]], np.float32)
ON = np.arange(16, dtype=np.float32).reshape(4, 4) / 4 - 2
SCENE = symvqa.Scenes.from_logits({"is": np.stack([BAG, -NOT_BLACK], 1)}, {"on": ON}, domain=BAGS)


def shared(programs):
    """The two semantics differ in their lowering alone, so they can share a compilation."""
    return dataclasses.replace(programs, semantics=symvqa.pack("scene", semantics="additive").semantics)


def result(text, semantics, scene=SCENE, weights=(1.0, 1.0)):
    return symvqa.execute(
        shared(symvqa.pack(text, BAGS, semantics=semantics)), scene, weights=np.float32(weights)
    )


@pytest.mark.parametrize(
    ("weights", "logits", "answer"),
    [((1, 1), [-6.2, -5.3, 0.4, -7.8], "yes"), ((1, 2), [-5.4, -4.6, -1.3, -5.7], "no")],
)
def test_the_bag_that_is_not_black(weights, logits, answer):
    members = result("select(bag) | filter(not black)", "additive", weights=weights).distribution[:4]
    np.testing.assert_allclose(members, sigmoid(np.float32(logits)), rtol=1e-4)
    assert result("select(bag) | filter(not black) | exist", "additive", weights=weights).answers() == answer
    by_hand = f"select(bag) | filter(not black, weight={weights[1]}) | exist"
    assert result(by_hand, "additive").answers() == answer


@pytest.mark.parametrize(
    ("text", "semantics", "logits"),
    [
        ("select(bag) | filter(not black)", "minmax", np.minimum(BAG, NOT_BLACK)),
        ("union(select(bag), select(not black))", "minmax", np.maximum(BAG, NOT_BLACK)),
        ("select(either)", "minmax", np.maximum(BAG, -NOT_BLACK)),
        ("select(bag) | unique | relate(on)", "minmax", np.where(np.arange(4) == 2, -1e3, ON[2])),
        (
            "select(black) | unique | relate(on)",
            "additive",
            softmax(-NOT_BLACK) @ np.where(np.eye(4), -10, ON),
        ),
    ],
)
def test_sets_follow_the_published_formulas(text, semantics, logits):
    np.testing.assert_allclose(result(text, semantics).distribution[:4], sigmoid(logits), atol=1e-5)


def test_a_module_calibrates_only_its_own_steps():
    modules = np.tile(np.float32([1, 0]), (len(Module), 4, 1))
    modules[Module.FILTER, 1] = 2, 0.5
    scene = dataclasses.replace(SCENE, modules=modules)
    members = result("select(black) | filter(black)", "additive", scene).distribution[:4]
    np.testing.assert_allclose(members, sigmoid(-3 * NOT_BLACK + 0.5), rtol=1e-5)


def test_training_keeps_counts_soft():
    programs = symvqa.pack("count(select(not black)) > 2", BAGS, semantics="minmax")

    def loss(scores):
        scene = symvqa.Scenes.from_logits({"is": jax.numpy.stack([BAG, -scores], 1)}, domain=BAGS)
        return symvqa.loss(programs, scene, True)

    def published(scores):
        return -jax.nn.log_sigmoid((sigmoid(scores).sum() - 2 - 0.5) / 0.25)

    for found, wanted in zip(
        *(jax.value_and_grad(function)(NOT_BLACK) for function in (loss, published)), strict=True
    ):
        np.testing.assert_allclose(found, wanted, rtol=1e-4)


def test_crisp_scenes_get_the_official_answers(data):
    questions, scenes = (
        read(data / f"clevr/val/{name}.json")
        for read, name in ((symvqa.read_questions, "questions"), (symvqa.read_scenes, "scenes"))
    )
    for semantics in ("additive", "minmax"):
        found = symvqa.execute(shared(questions.pack(semantics)), scenes, questions.scene_index(scenes))
        assert found.answers() == questions.answers


def test_what_they_do_not_define_is_refused():
    with pytest.raises(symvqa.InputError, match="`minmax` does not define `distinct`"):
        symvqa.pack("distinct(scene, color)", semantics="minmax")
    rivals = [Candidate(symvqa.parse(text, BAGS), 0.5) for text in ("distinct(scene, is)", "count(scene)")]
    assert "cannot run" in reply([Reading(rivals)], SCENE.flat(), [0], "minmax")[0].doubt
    with pytest.raises(symvqa.InputError, match="packed for the `additive`"):
        symvqa.execute(symvqa.pack("scene", BAGS, semantics="additive"), SCENE, semantics="minmax")
