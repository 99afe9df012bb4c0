"""Numbers by example: long sums, exact answers, closure, evidence, and what other semantics make of them."""

import json
from fractions import Fraction
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import symvqa
from symvqa import InputError, Scenes
from symvqa.exact.solving import Budget
from symvqa.inference.engines.exact_host import exact_results

SHOP = symvqa.load_domain(
    {
        "attributes": {"digit": {"values": list(range(10))}, "price": {"numeric": True}},
        "relations": {"link": {"symmetric": True}},
    }
)


def long_sum(length, sign="+"):
    first, second = (
        " + ".join(f"{10 ** (length - 1 - at)} * query(object({start + at}), digit)" for at in range(length))
        for start in (0, length)
    )
    return f"({first}) {sign} ({second})"


def digits(logits):
    return Scenes.from_logits({"digit": logits}, domain=SHOP)


def log_chance_of_sum(logits, total):
    """As on paper: from the last column, with a carry."""
    first, second = np.split(np.asarray(jax.nn.softmax(logits), float), 2)
    carries = np.array([1.0, 0.0])
    for ours, theirs in zip(first[::-1], second[::-1], strict=True):
        total, digit = divmod(total, 10)
        carries = np.convolve(np.convolve(ours, theirs), carries)[[digit, digit + 10]]
    return np.log(carries[total])


def test_sums_of_15_digits_have_an_exact_loss_with_one_compilation():
    logits, traces = np.random.default_rng(0).normal(size=(3, 30, 10)).astype(np.float32), []
    packed = symvqa.pack(long_sum(15), SHOP)

    @jax.jit
    def scores(logits, targets):
        traces.append(targets)
        return symvqa.log_likelihood(packed, digits(logits), targets)

    for totals in ([1234567890123456, 7, 999999999999999], [1999999999999998, 0, 10**15]):
        wanted = list(map(log_chance_of_sum, logits, totals))
        np.testing.assert_allclose(scores(logits, symvqa.encode(packed, totals)), wanted, rtol=2e-6)
    assert scores(logits, symvqa.encode(packed, [-5, 2.5, 10**16 + 1])).tolist() == [-1e6] * 3
    assert len(traces) == 1
    np.testing.assert_allclose(
        symvqa.log_likelihood(packed, digits(logits), np.array(totals)), wanted, rtol=2e-6
    )


def test_a_long_difference_may_be_negative_and_answers_may_be_traced_integers():
    logits = np.random.default_rng(1).normal(size=(4, 10)).astype(np.float32)
    packed, totals = symvqa.pack(long_sum(2, "-"), SHOP), np.arange(-99, 100, dtype=np.int32)
    found = jax.jit(lambda x, answers: symvqa.log_likelihood(packed, digits(x), answers))(
        np.tile(logits, (199, 1, 1)), totals
    )
    first, second = (np.outer(*pair).ravel() for pair in np.split(np.asarray(jax.nn.softmax(logits)), 2))
    np.testing.assert_allclose(np.exp(found), np.convolve(first, second[::-1]), rtol=1e-4)


def test_a_long_sum_is_compared_explained_and_traced_but_not_listed():
    logits = 3 * np.random.default_rng(2).normal(size=(30, 10)).astype(np.float32)
    scene, text, total = digits(logits), long_sum(15), 1234567890123456
    with pytest.raises(InputError, match="up to 1,999,999,999,999,999 possible values"):
        symvqa.run(text, scene)
    assert symvqa.run(f"{text} < {10**15}", scene).method == "exact"
    assert np.log(symvqa.posterior(text, scene, total).probability) == pytest.approx(
        log_chance_of_sum(logits, total)
    )
    assert symvqa.run(text, symvqa.likeliest_world(text, scene, total).scene).answer == str(total)
    steps = symvqa.trace(f"{long_sum(6)} < 900000", scene, facts=False).steps
    assert steps[-1].method == "exact" and "too many values" in steps[-2].note


@pytest.mark.parametrize(
    "text, message",
    [
        (" * ".join(f"({long_sum(3)} + {k})" for k in (1, 2)), "possible values; at most 65,536"),
        ("let a = 999999999\n" + "let a = a * a\n" * 20 + "a", "more than 1,000 digits"),
    ],
    ids=["product", "power"],
)
def test_numbers_past_the_limits_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        symvqa.run(text, digits(np.zeros((6, 10))))


@pytest.mark.parametrize(
    "answers",
    [["1/3", "2.5"], [Fraction(1, 3), Fraction(5, 2)], [1 - 2 / 3, 2.5], np.float32([1 / 3, 2.5])],
    ids=["text", "fractions", "floats", "float32"],
)
def test_an_answer_is_the_number_that_it_stands_for(answers):
    packed = symvqa.pack("query(object(0), digit) / query(object(1), digit)", SHOP)
    scenes = digits(np.zeros((2, 2, 10)))
    for given in [symvqa.encode(packed, answers)] + [answers] * (not isinstance(answers[0], str)):
        assert np.exp(symvqa.log_likelihood(packed, scenes, given)).tolist() == pytest.approx([0.03, 0.01])


def test_a_result_names_its_outcomes():
    texts, scene = ["query(object(0), digit) / 4", long_sum(1)], digits(np.zeros((2, 10)))
    for execute in (symvqa.execute, jax.jit(symvqa.execute)):
        quarters, sums = execute(symvqa.pack(texts, SHOP), scene)
        assert quarters.outcomes()[:5] == ["0", "0.25", "0.5", "0.75", "1"] and quarters.codes == -(2**31)
        assert (sums.outcomes()[9], sums.distribution[9], sums.codes) == ("9", pytest.approx(0.1), 9)


def test_files_keep_measurements_whole_numbers_symmetric_edges_and_places(tmp_path, shell):
    objects = [
        {"digit": 0, "price": 1234567.89, "box": [0, 0, 10, 10]},
        {"digit": {"3": 0.5, "4": 0.5}, "price": 0.01, "box": [70, 0, 90, 10]},
    ]
    record = {"objects": objects, "relationships": {"link": [[], {"0": 0.25}]}, "width": 100, "height": 50}
    scene = symvqa.read_scenes([record], SHOP)[0]
    symvqa.save_scenes(scene, tmp_path / "saved.json")
    both_ways = "related(the(0), link, the(not 0)) and related(the(not 0), link, the(0))"
    for given in (scene, symvqa.read_scenes(tmp_path / "saved.json", SHOP)[0]):
        found = symvqa.run(
            ["sum(scene, price)", "mean(scene, digit)", both_ways, "select(top and right)"], given
        )
        wanted = [{"1234567.9": 1}, {"1.5": 0.5, "2": 0.5}, {"no": 0.75, "yes": 0.25}, {1: 1}]
        assert [answer.distribution for answer in found] == wanted
    assert symvqa.run(both_ways, scene, semantics="sampled").distribution["yes"] == pytest.approx(
        0.25, abs=0.03
    )
    assert "(price 0.01)" in symvqa.trace("max(scene, price)", scene).objects[1].description
    with pytest.raises(InputError, match=r"objects\[0\]: price: a measurement is one known number"):
        symvqa.read_scenes([{"objects": [{"price": "cheap"}]}], SHOP)


def test_what_a_scene_does_not_say_is_missing():
    scene = symvqa.read_scenes([{"objects": [{"digit": 1, "box": [0, 0, 10, 10]}]}], SHOP)[0]
    assert [answer.status for answer in symvqa.run(["sum(scene, price)", "select(left)"], scene)] == [
        "missing_facts"
    ] * 2
    result = jax.jit(symvqa.execute)(symvqa.pack(["select(left)", "select(1)"], SHOP), scene)
    assert result.status.tolist() == [symvqa.Status.MISSING_FACTS, symvqa.Status.OK]
    with pytest.raises(InputError, match="`width` and `height`"):
        symvqa.posterior("select(left)", scene)


def test_a_question_file_may_mix_what_the_machine_can_and_cannot_run(shell):
    texts = {
        "count(select(red))": 1,
        "count(scene) / 4": 0.5,
        "object(1) | query(color)": "blue",
        "2 * count(scene)": 4,
    }
    asked = [{"image_index": 0, "program_text": text, "answer": answer} for text, answer in texts.items()]
    scenes = [{"image_index": 0, "objects": [{"color": "red"}, {"color": "blue"}]}]
    Path("questions.json").write_text(json.dumps({"questions": asked * 80}))
    Path("scenes.json").write_text(json.dumps({"scenes": scenes}))
    assert (
        json.loads(shell("symvqa eval --questions questions.json --scenes scenes.json --json"))["accuracy"]
        == 1
    )


@pytest.mark.parametrize("semantics", ["meanfield", "crisp", "sampled", "minmax"])
def test_other_semantics_refuse_by_name(semantics):
    with pytest.raises(InputError, match=f"`{semantics}` cannot run `reach`"):
        symvqa.pack("reach(scene, link)", SHOP, semantics=semantics)
    if semantics != "minmax":
        with pytest.raises(InputError, match=f"`{semantics}` cannot run the number 2.5"):
            symvqa.execute(
                symvqa.pack("count(scene) < 2.5", SHOP), digits(np.zeros((1, 10))), semantics=semantics
            )


@pytest.mark.parametrize("semantics", ["probabilistic", "meanfield"])
def test_operations_that_others_can_say(semantics):
    order = np.array([2, 0, 3, 1])
    scene = Scenes.from_probabilities({"size": np.eye(2)[[0, 0, 1, 1]]}, {"left": order < order[:, None]})
    wanted = {
        "nth(scene, 2, left)": 3,
        "nth(scene, count(select(small)), right)": 0,
        "nth(select(small), 3, left)": None,
        "any(select(small), x => count(relate(x, left)) == 2)": "yes",
        "all(select(small), x => exist(relate(x, left)))": "no",
        "all(select(large), x => verify(relate(x, left) | filter(small) | unique, small))": "no",
        "implies(exist(select(small and large)), no(scene))": "yes",
        "3 * count(select(large)) - 1": "5",
    }
    assert [answer.answer for answer in symvqa.run(list(wanted), scene, semantics=semantics)] == [
        *wanted.values()
    ]


def test_a_graph_under_jit_has_only_its_possible_edges():
    ring = np.roll(np.eye(20, dtype=bool), 1, 1)
    packed, half = symvqa.pack("among(object(10), reach(object(0), link))", SHOP), 0.9**10

    def chance(edges, **more):
        scenes = Scenes.from_probabilities({}, {"link": edges}, domain=SHOP, **more)
        return jnp.exp(symvqa.log_likelihood(packed, scenes, True))

    dense = jax.jit(lambda edges: chance(edges, possible={"link": ring}))(np.full((20, 20), 0.9))
    value, slopes = jax.value_and_grad(chance)(0.9 * ring)
    assert [dense, value] == pytest.approx([2 * half - half**2] * 2)
    np.testing.assert_allclose(slopes, ring * 0.9**9 * (1 - half), atol=1e-6)


def test_evidence_for_a_batch():
    scenes = Scenes.from_probabilities({"size": [[[0.5, 0.5], [0.2, 0.8]]] * 2})
    given = symvqa.posterior("count(select(small))", scenes, [1, 2])
    np.testing.assert_allclose(given.scene.facts("size")[..., 0], [[0.8, 0.2], [1, 1]], atol=1e-6)
    assert given.probability.tolist() == pytest.approx([0.5, 0.1])
    conditional = symvqa.run("given(select(small), count(select(small)) == 1)", scenes[0])
    assert (conditional.distribution, conditional.validity) == ({0: 0.8, 1: 0.2}, 0.5)
    for ask in (symvqa.posterior, symvqa.likeliest_world):
        with pytest.raises(InputError, match=r"scenes\[1\]: no world"):
            ask("count(select(small))", scenes, [1, 3])


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda packed, x: symvqa.encode(packed, x[0, 0]), "call it outside"),
        (lambda packed, x: symvqa.encode(symvqa.pack("count(scene)"), 2.5), "a whole number"),
        (lambda packed, x: symvqa.loss(packed, digits(x), x[0, 0]), "a float cannot say"),
        (lambda packed, x: symvqa.run("count(scene)", digits(x)), "`jit` or `grad` hides"),
        (lambda packed, x: symvqa.execute(packed, digits(x)).answers(), "`jit` or `grad` hides"),
        (lambda packed, x: symvqa.posterior("scene", digits(x)), "`jit` or `grad` hides"),
        (lambda packed, x: symvqa.execute(packed, digits(x), key=0), "jax.random.key"),
        (lambda packed, x: Scenes.from_logits({"price": x[0]}, domain=SHOP), "`price` is a measurement"),
        (lambda packed, x: digits([[0.0], [0.0, 1.0]]), "differ in length"),
        (lambda packed, x: Scenes.from_logits(x), "arrays by name"),
    ],
)
def test_misuse_under_jit_names_the_cause(call, message):
    packed = symvqa.pack(long_sum(1), SHOP)
    with pytest.raises(InputError, match=message):
        jax.eval_shape(lambda x: call(packed, x), np.zeros((2, 10), np.float32))


def test_measurements_cannot_be_arguments_of_jit():
    scene = Scenes.from_probabilities({"price": [2.5, 1.0]}, domain=SHOP)
    with pytest.raises(InputError, match="`price` is a measurement"):
        jax.jit(symvqa.execute)(symvqa.pack("sum(scene, price)", SHOP), scene)


@pytest.mark.parametrize("comparison", ["< 2.5", "== 0.07", ">= -3"])
def test_a_sum_with_many_values_is_compared_by_sampling(comparison):
    rng = np.random.default_rng(0)
    prices = np.append([0.03, 0.04], rng.integers(-999, 1000, 11) / 100)
    odds = np.append([0.9, 0.9], np.full(11, 0.2))[:, None]
    scene = Scenes.from_probabilities(
        {"digit": odds * np.eye(10)[1] + (1 - odds) * np.eye(10)[2], "price": prices}, domain=SHOP
    )
    program = symvqa.parse(f"sum(select(1), price) {comparison}", SHOP)
    found = exact_results([program], scene, np.zeros(1, int), None, 0, None, Budget((), 2**15, 2**15, 2**24))
    true = symvqa.run(program, scene)
    assert true.method == "exact" and 0.02 < true.distribution["yes"] < 0.98
    assert found.distribution[0, 1] == pytest.approx(true.distribution["yes"], abs=4 * float(found.error[0]))


def test_unlikely_evidence_still_gives_an_answer():
    seen = " and ".join(f"query(object({at}), digit) == 3" for at in range(4))
    text = f"given(query(object(4), digit) > 6, {seen})"
    scene = Scenes.from_logits({"digit": np.zeros((5, 10))}, domain=SHOP)
    assert symvqa.run(text, scene).distribution == pytest.approx({"no": 0.7, "yes": 0.3})
    assert jax.jit(symvqa.execute)(symvqa.pack(text, SHOP), scene).answers() == "no"
    assert symvqa.run(text, scene, min_validity=0.01).answer is None


def test_an_unsigned_answer_does_not_wrap():
    scene = Scenes.from_logits({"digit": np.zeros((1, 10))}, domain=SHOP)
    programs = symvqa.pack("sum(scene, digit) * 1000000000", SHOP)
    assert symvqa.loss(programs, scene, np.uint32(3 * 10**9)) == pytest.approx(np.log(10))
