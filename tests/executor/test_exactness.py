"""What the meaning calls exact, against every world and against ProbLog."""

import numpy as np
import pytest
from problog import get_evaluatable
from problog.program import PrologString

import symvqa
from symvqa.evaluation.enumeration import distance, true_outcome, worlds
from tests import meanfield

DOMAIN = symvqa.load_domain(
    {
        "attributes": {
            "color": {"values": ["red", "blue", "green"], "hypernyms": {"cool": ["blue", "green"]}},
            "shape": {"values": ["cube", "ball"], "order": {"less": "smaller", "more": "larger"}},
        },
        "relations": {"left": {"converse": "right"}},
    }
)
EXACT = [
    "select(red, red) | count",
    "select(red, blue) | count",
    "select(not (red or blue) and cube) | count",
    "union(select(red), select(blue)) | count",
    "union(select(red, cube), select(cool), select(ball, red)) | count",
    "difference(select(cool), select(blue, ball))",
    "intersect(select(red or cube), select(blue or cube)) | exist",
    "all(select(cube), red)",
    "all(select(cool), blue or ball)",
    "not exist(select(red)) and not exist(select(cube))",
    "exist(select(red)) or exist(select(cube))",
    "select(cube) | unique",
    "the(cube) | query(color)",
    "the(cool) | query(color)",
    "the(red or cube) | query(shape)",
    "the(red or cube) | verify(red)",
    "let o = the(cool or ball); verify(o, blue) or not verify(o, cube) and query(o, color) != green",
    "let o = the(cube); query(o, color) == query(o, color)",
    "the(cube) == the(cube)",
    "count(select(red)) > count(select(cube))",
    "count(select(red)) == count(select(blue))",
    "count(select(cube)) == count(select(cube, red))",
    "count(select(red, cube)) <= count(select(cool, cube))",
    "count(select(red)) - count(select(ball))",
    "count(scene) + count(select(red)) - 7",
    "count(select(red)) >= 1 and count(select(red)) < 3",
    "select(cube) | pick",
    "select(cool or cube) | pick | query(color)",
    "scene | largest | query(shape)",
    "select(red) | smallest",
    "exist(select(red)) and verify(the(red), cube)",
    "count(select(red)) > 0 and verify(the(red), cube)",
    "exist(select(red)) and count(select(red)) == 0",
    "the(red) | filter(blue) | unique",
    "the(cool) | filter(blue or cube) | unique | query(color)",
    "choose(the(cube), red, blue)",
    "where(scene, x => verify(x, red) or query(x, shape) == cube) | count",
]


def soft_scene(seed, objects=3):
    rng = np.random.default_rng(seed)
    attributes = {"color": rng.dirichlet(np.ones(3), objects), "shape": rng.dirichlet(np.ones(2), objects)}
    return attributes, rng.uniform(0.3, 1, objects)


@pytest.fixture(scope="module", params=[0, 1])
def answered(request):
    attributes, existence = soft_scene(request.param)
    scene = symvqa.Scenes.from_probabilities(attributes, existence=existence, domain=DOMAIN)
    return dict(zip(EXACT, meanfield.run(EXACT, scene), strict=True)), list(worlds(scene))


@pytest.mark.parametrize("text", EXACT)
def test_exact_cases_agree_with_enumeration(answered, text):
    found, truth = answered[0][text], true_outcome(symvqa.parse(text, DOMAIN), answered[1])
    assert found.validity == pytest.approx(truth.validity, abs=1e-5)
    assert distance(found.distribution, truth.distribution) < 1e-5


RULES = r"""
is(X, C) :- there(X), has(X, C).
other(X, C) :- is(Y, C), obj(X), X \= Y.
the(X, C) :- is(X, C), \+ other(X, C).
referent :- the(_, cube).
stray :- is(X, cube), \+ has(X, red).
n(-1, _, 0).
n(X, C, N) :- obj(X), W is X - 1, n(W, C, M), is(X, C), N is M + 1.
n(X, C, N) :- obj(X), W is X - 1, n(W, C, N), \+ is(X, C).
""".replace("is(", "it(")


@pytest.mark.parametrize(
    ("text", "answer", "goal", "evidence"),
    [
        ("exist(select(red, cube))", "yes", "it(X, red), it(X, cube)", ""),
        ("all(select(cube), red)", "yes", r"\+ stray", ""),
        ("the(cube) | query(color)", "blue", "the(X, cube), has(X, blue)", "evidence(referent)."),
        ("select(red) | count", "2", "n(2, red, 2)", ""),
        ("count(select(red)) > count(select(cube))", "yes", "n(2, red, A), n(2, cube, B), A > B", ""),
    ],
)
def test_a_sample_agrees_with_problog(text, answer, goal, evidence):
    attributes, existence = soft_scene(2)
    lines = [f"obj({i}). {p:.12f}::there({i})." for i, p in enumerate(existence)]
    for attribute in DOMAIN.attributes[:-1]:
        for i, row in enumerate(attributes[attribute.name] * (1 - 1e-10)):
            lines.append(
                "; ".join(f"{p:.12f}::has({i}, {v})" for v, p in zip(attribute.values, row, strict=True))
                + "."
            )
    model = PrologString("\n".join([*lines, RULES, f"goal :- {goal}.", evidence, "query(goal)."]))
    (expected,) = get_evaluatable().create_from(model).evaluate().values()
    scene = symvqa.Scenes.from_probabilities(attributes, existence=existence, domain=DOMAIN)
    found = meanfield.run([text, *EXACT[1:]], scene)[0]
    assert found.distribution[answer] == pytest.approx(expected, abs=1e-5)


def test_sampling_converges_on_the_truth_across_hops():
    attributes, existence = soft_scene(3)
    left = np.triu(np.full((3, 3), 0.7), 1)
    scene = symvqa.Scenes.from_probabilities(attributes, {"left": left}, existence=existence, domain=DOMAIN)
    texts = [
        "the(cube) | relate(left) | filter(cube or red) | count",
        "the(ball) | same(color) | unique | query(color)",
    ]
    every = list(worlds(scene))
    for text, found in zip(texts, meanfield.run(texts, scene, semantics=symvqa.sampled(40_000)), strict=True):
        truth = true_outcome(symvqa.parse(text, DOMAIN), every)
        assert found.validity == pytest.approx(truth.validity, abs=0.01)
        assert distance(found.distribution, truth.distribution) < 0.03


def test_values_of_a_wide_attribute_all_count():
    classes = [np.eye(80)[[*range(12), *more]] for more in ([12], [11])]
    scenes = symvqa.Scenes.from_probabilities({"category": np.stack(classes)}, domain="coco")
    programs = meanfield.pack(["distinct(scene, category)", "all_different(scene, category)"], "coco")
    assert symvqa.execute(programs[:, None], scenes).answers() == [["13", "12"], ["yes", "no"]]


def test_unique_holds_up_with_1024_objects_at_one_half():
    scene = symvqa.Scenes.from_probabilities({"shape": np.full((1024, 2), 0.5)}, domain=DOMAIN)
    result = symvqa.execute(meanfield.pack("the(cube)", DOMAIN), scene, min_validity=0)
    np.testing.assert_allclose(result.distribution[:1024], 1 / 1024, rtol=1e-4)
    assert result.log_validity == pytest.approx(np.log(1024) + 1024 * np.log(0.5), rel=1e-4)
    assert result.status == symvqa.Status.OK
