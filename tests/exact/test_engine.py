"""What the exact engine promises beyond its numbers: transformations, budgets and refusals."""

import itertools
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import symvqa
from symvqa.exact import solving
from symvqa.exact.booleans import time_limit
from symvqa.inference.result import Method
from tests.conftest import ROOT

BOTH = "exist(select(cube)) and exist(select(cylinder))"
SUDOKU = symvqa.load_domain(
    {
        "attributes": {
            "digit": {"values": ["one", "two", "three", "four"]},
            **{name: {"values": [f"{name}{at}" for at in range(4)]} for name in ("row", "column", "block")},
        }
    }
)
CELLS = np.arange(16)
GROUPS = {"row": CELLS // 4, "column": CELLS % 4, "block": CELLS // 8 * 2 + CELLS % 4 // 2}
VALID = " and ".join(f"all_different(select({name}{at}), digit)" for name in GROUPS for at in range(4))


def shapes(*rows, **more):
    return symvqa.Scenes.from_probabilities({"shape": np.array(rows, np.float32)}, **more)


def vague(objects, seed=0):
    rng = np.random.default_rng(seed)
    attributes = {name: rng.normal(size=(objects, size)) for name, size in (("color", 8), ("shape", 3))}
    relations = {"left": rng.normal(-2, 1, (objects, objects))}
    return symvqa.Scenes.from_logits(attributes, relations, positions=rng.random((objects, 2)))


def test_one_object_cannot_have_two_shapes():
    scene, packed = shapes([0.5, 0, 0.5]), symvqa.pack(BOTH)
    assert symvqa.run(BOTH, scene).distribution == {"no": 1}
    assert symvqa.run(BOTH, scene, semantics="meanfield").method == "approximate"
    assert jax.jit(symvqa.execute)(packed, scene).distribution[1] == 0
    assert symvqa.log_likelihood(packed, scene, True) == -1e6


def test_a_set_has_the_probability_of_exactly_its_members():
    # Both are in or neither is, so the pair is no less likely than each of them.
    program = "scene | where(x => exist(same(x, shape)))"
    scene = shapes([0.8, 0.2, 0], [1, 0, 0])
    assert (answer := symvqa.run(program, scene)).answer == [0, 1] and answer.probability == 0.8
    packed = symvqa.pack([program] * 3)
    assert jax.jit(symvqa.execute)(packed, scene).probability.tolist() == pytest.approx([0.8] * 3)
    scores = symvqa.log_likelihood(packed, scene, symvqa.encode(packed, [[0, 1], [0], [0, 1, 7]]))
    assert np.exp(scores).tolist() == pytest.approx([0.8, 0, 0])


def test_a_weight_is_one_fact_for_each_object():
    program = "let s = select(cube, weight=0.25); exist(s) == (count(s) > 0) and count(s) == 2"
    scene, dropped = shapes([0, 1, 0], [0.5, 0.5, 0]), 0.25 * np.array([1, 0.5])
    assert symvqa.run(program, scene).distribution["yes"] == pytest.approx((1 - dropped).prod())
    packed = symvqa.pack(program, weighted=True)
    value, slope = jax.value_and_grad(lambda w: symvqa.log_likelihood(packed, scene, True, weights=w))(
        jnp.array([0.5])
    )
    assert np.exp(value) == pytest.approx((1 - dropped / 2).prod())
    assert slope[0] == pytest.approx(-(dropped / (1 - dropped / 2)).sum())
    assert symvqa.run(program, scene, weights=[0.5]).distribution["yes"] == pytest.approx(np.exp(value))
    assert symvqa.run(program, scene, weights=[5]).status == "invalid_input"


def test_every_transformation_works_on_the_loss():
    packed, logits = symvqa.pack(BOTH), jnp.array(np.random.default_rng(0).normal(size=(2, 3)), jnp.float32)

    def loss(logits):
        return symvqa.loss(packed, symvqa.Scenes.from_logits({"shape": logits}), True)

    def by_hand(logits):
        first, second = jax.nn.softmax(logits)
        return -jnp.log(first[0] * second[2] + first[2] * second[0])

    def transformed(function):
        exported = jax.export.export(jax.jit(jax.grad(function)), platforms=["cpu", "cuda", "tpu"])(logits)
        return (
            jax.vmap(function)(jnp.stack([logits, 2 * logits])),
            jax.jvp(function, (logits,), (logits,))[1],
            jax.hessian(function)(logits),
            jax.export.deserialize(exported.serialize()).call(logits),
        )

    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        found = transformed(loss)
    for ours, wanted in zip(found, transformed(by_hand), strict=True):
        np.testing.assert_allclose(ours, wanted, atol=1e-5)


def test_a_confident_mistake_has_a_gradient():
    logits = jnp.array([[30.0, -30, -30], [30, -30, -30]])
    loss = jax.value_and_grad(
        lambda x: symvqa.loss(symvqa.pack(BOTH), symvqa.Scenes.from_logits({"shape": x}), True)
    )
    value, gradient = loss(logits)
    assert value == pytest.approx(60 - np.log(2))
    np.testing.assert_allclose(gradient, [[0.5, 0, -0.5]] * 2, atol=1e-5)


def test_sudoku_is_exact_with_its_layout_as_bool_arrays():
    logits = np.random.default_rng(0).normal(size=(3, 16, 4)).astype(np.float32)
    layout = {name: np.eye(4, dtype=bool)[groups] for name, groups in GROUPS.items()}
    packed = symvqa.pack(VALID, SUDOKU)

    @jax.jit
    def scores(logits, layout=layout):
        return symvqa.log_likelihood(
            packed, symvqa.Scenes.from_logits({"digit": logits} | layout, domain=SUDOKU), True
        )

    rows = list(itertools.permutations(range(4)))
    boards = np.array([sum(board, ()) for board in itertools.product(rows, repeat=2)])
    boards = np.concatenate([np.repeat(boards, len(boards), 0), np.tile(boards, (len(boards), 1))], 1)
    for groups in (GROUPS["column"], GROUPS["block"]):
        boards = boards[(np.sort(groups * 4 + boards, 1) == CELLS).all(1)]
    assert len(boards) == 288
    wanted = jax.nn.logsumexp(jax.nn.log_softmax(logits)[:, CELLS, boards].sum(-1), 1)
    np.testing.assert_allclose(scores(logits), wanted, atol=1e-5)


def test_scenes_that_differ_in_what_is_certain_get_their_own_circuits():
    # With the relation as variables, this is far past the budget.
    order = np.random.default_rng(0).random((4, 24))
    left, packed = order[:, None] < order[:, :, None], symvqa.pack("leftmost(scene) | query(size)")
    logits = jnp.array(np.random.default_rng(1).normal(size=(4, 24, 2)), jnp.float32)
    found = jax.jit(lambda x: symvqa.execute(packed, symvqa.Scenes.from_logits({"size": x}, {"left": left})))(
        logits
    )
    np.testing.assert_allclose(
        found.distribution[:, :2], jax.nn.softmax(logits[np.arange(4), order.argmin(1)]), atol=1e-6
    )


def test_a_hard_program_is_sampled_and_its_loss_is_refused(monkeypatch):
    monkeypatch.setattr("symvqa.exact.compiling._BUDGETS", (2**14,))
    monkeypatch.setattr(solving.Budget, "among", lambda _: solving.Budget((2**14,), 2**14, 2**15, 2**20))
    program, scene = "relate(relate(select(cube), left), left) | count", vague(16)
    first, again, other = (symvqa.run(program, scene, key=key) for key in (None, None, jax.random.key(1)))
    assert first.method == "sampled" and 0 < first.error < 0.005
    assert first == again != other
    assert other.distribution[first.answer] == pytest.approx(first.probability, abs=6 * first.error)
    assert "sampled with a standard error" in symvqa.trace(program, scene, facts=False).text()
    for call in (jax.jit(symvqa.execute), lambda *given: symvqa.loss(*given, 3)):
        with pytest.raises(symvqa.InputError, match="`meanfield`"):
            call(symvqa.pack(program), scene)


def nearly_certain(objects=14):
    """Objects in a row, which are cubes with a probability of 2e-9. Only their sizes are in doubt."""
    order = np.arange(objects)
    attributes = {
        "size": np.tile([0, np.log(3)], (objects, 1)),
        "shape": np.tile([-20, 0, -20], (objects, 1)),
    }
    return symvqa.Scenes.from_logits(attributes, {"left": np.where(order < order[:, None], 25.0, -25.0)})


def test_negligible_outcomes_do_not_send_a_question_to_sampling():
    answer = symvqa.run("select(sphere) | leftmost | query(size)", nearly_certain())
    assert answer.method == "exact" and answer.validity == pytest.approx(1, abs=1e-6)
    assert answer.distribution == pytest.approx({"small": 0.25, "large": 0.75}, abs=1e-6)


def test_outcomes_are_not_negligible_if_the_question_rests_on_them(monkeypatch):
    monkeypatch.setattr(solving, "_SLOW_DIAGRAM", 2**14)
    answer = symvqa.run("select(cube) | leftmost | query(size)", nearly_certain(8), min_validity=0)
    assert answer.method == "exact" and answer.validity == pytest.approx(8 * np.exp(-20), rel=1e-3)


def test_what_even_sampling_cannot_do_is_refused(monkeypatch):
    monkeypatch.setattr("symvqa.exact.solving._DIAGRAM_SECONDS", -1)
    monkeypatch.setattr("symvqa.exact.worlds.MEMORY", 10_000)
    with pytest.raises(symvqa.InputError, match=r"even by sampling\nhelp: .*`meanfield`"):
        symvqa.run("relate(scene, left) | count", vague(30))


def test_a_trace_has_one_time_limit_for_all_its_steps():
    scene = symvqa.Scenes.from_probabilities({"size": [[0.5, 0.5]]})
    with time_limit(-1), pytest.raises(symvqa.InputError, match="meanfield"):
        symvqa.trace("exist(select(small))", scene)
    assert symvqa.trace("exist(select(small))", scene).answer.probability == 0.5


def test_nearest_on_a_large_scene():
    scene = vague(300)
    points, red = np.asarray(scene.positions), np.asarray(jax.nn.softmax(scene.concepts[:, :8]))[:, 1]
    nearest = (((points[:, None] - points) ** 2).sum(-1) + np.eye(300)).argmin(1)
    answer = symvqa.run("scene | where(x => verify(nearest(scene, x), red)) | count", scene)
    assert sum(int(count) * p for count, p in answer.distribution.items()) == pytest.approx(
        red[nearest].sum(), abs=0.1
    )


def test_a_data_set_under_jit_is_refused_at_once():
    packed = symvqa.pack([f"count(select(cube)) == {count}" for count in range(1100)])
    with pytest.raises(symvqa.InputError, match='semantics="meanfield"'):
        jax.jit(symvqa.loss)(packed[:2], shapes([0.5, 0.5, 0]), True)
    assert symvqa.loss(packed[:2], shapes([0.5, 0.5, 0]), True) == pytest.approx(np.log(2))


def test_many_crisp_scenes_are_exact_even_where_picks_make_members_depend_on_one_another():
    scenes = shapes([1, 0, 0], [1, 0, 0], [0, 1, 0])
    texts = [
        "count(select(cube))",
        "same(pick(scene), shape)",
        "union(pick(select(cube)), pick(select(cube)))",
    ]
    result = symvqa.execute(symvqa.pack(texts * 100), scenes)
    assert (result.method == Method.EXACT).all() and (result.error == 0).all()
    assert symvqa.describe(result[:3], scenes) == symvqa.run(texts, scenes)


def test_one_program_on_many_scenes():
    chances = np.random.default_rng(0).dirichlet(np.ones(3), (2100, 2))
    answers = symvqa.run(BOTH, symvqa.Scenes.from_probabilities({"shape": chances}))
    wanted = chances[:, 0, 0] * chances[:, 1, 2] + chances[:, 0, 2] * chances[:, 1, 0]
    np.testing.assert_allclose([answer.distribution.get("yes", 0) for answer in answers], wanted, atol=1e-5)


def test_a_semantics_is_known_by_its_settings_and_not_its_name():
    godel = symvqa.Semantics("probabilistic", conjunction=jnp.minimum)
    with pytest.raises(symvqa.InputError, match="likelihood needs"):
        symvqa.loss(symvqa.pack(BOTH, semantics=godel), shapes([1, 0, 0]), True)
    with pytest.raises(symvqa.InputError, match='pack them with semantics="probabilistic"'):
        symvqa.execute(symvqa.pack(BOTH, semantics="meanfield"), shapes([1, 0, 0]), semantics="probabilistic")


def test_a_new_word_compiles_nothing(caplog):
    with jax.log_compiles():
        for word in ("zarf", "quoit"):
            scene = symvqa.read_scenes([{"objects": [{"name": {word: 0.75, "cup": 0.25}}]}], "gqa")[0]
            assert symvqa.run(f"exist(select({word}))", scene).probability == 0.75
    assert "ompil" not in caplog.text


def test_the_command_imports_no_jax():
    command = ["run", "the(sphere) | relate(left) | count", "--scenes", str(ROOT / "examples/scene.json")]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "symvqa", *command], capture_output=True, text=True
    )
    assert "more than one sphere" in done.stdout and " jax\n" not in done.stderr


@pytest.mark.parametrize(
    "program, verdict",
    [
        ("the(red and cube) | query(shape)", "exact"),
        ("count(select(red)) > count(select(cube))", "exact"),
        (
            "the(cube) | relate(left) | count",
            "approximates at step 3, `the(cube) | relate(left)`",
        ),
        (BOTH, "approximates at step 5"),
    ],
)
def test_check_says_where_meanfield_approximates(shell, program, verdict):
    assert f"# meanfield: {verdict}" in shell(f"symvqa check '{program}'")


def test_weights_and_probabilities_of_0_and_1_have_gradients():
    weighted, plain = (symvqa.pack("exist(select(large))", weighted=flag) for flag in (True, False))
    scene = symvqa.Scenes.from_probabilities({"size": [[0.8, 0.2]]})
    by_weight = jax.jit(jax.grad(lambda weights: symvqa.loss(weighted, scene, True, weights=weights)))
    assert [float(by_weight(np.float32([at]))[0]) for at in (0, 1)] == pytest.approx([0.8, 4], rel=1e-4)

    def scene_of(existence):
        return symvqa.Scenes.from_probabilities({"size": [[0.5, 0.5]] * 2}, existence=existence)

    by_existence = jax.grad(lambda existence: symvqa.loss(plain, scene_of(existence), True))
    assert by_existence(np.float32([0, 1])).tolist() == pytest.approx([-0.5, -1], rel=1e-4)
    assert not by_existence(np.float32([0, 0])).any()
    of_yes = jax.grad(lambda existence: symvqa.execute(plain, scene_of(existence)).distribution[1])
    assert of_yes(np.float32([0, 0])).tolist() == pytest.approx([0.5, 0.5], rel=1e-4)


def test_a_large_crisp_batch_gives_what_a_small_one_does():
    def scene_of(left):
        return symvqa.Scenes.from_probabilities(
            {"size": [[1, 0]] * len(left)}, {"left": np.array(left, bool)}
        )

    nested = "where(scene, x => any(scene, y => any(relate(y, left), z => related(z, left, x)))) | count"
    programs, scene = symvqa.pack([nested] + ["count(scene)"] * 255), scene_of(np.eye(60, k=1))
    assert symvqa.execute(programs, scene).answers()[:2] == ["59", "60"]
    cyclic = symvqa.execute(symvqa.pack(["most(scene, left)"] * 256), scene_of([[0, 1], [1, 0]]))
    assert set(cyclic.status.tolist()) == {symvqa.Status.NO_REFERENT}
