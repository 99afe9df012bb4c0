import pytest

import symvqa
from tests import meanfield

TEXTS = [
    "select(red) | count",
    "select(red, cube) | count",
    "the(cube) | query(color)",
    "the(blue)",
    "the(sphere)",
]
SCENE = {
    "objects": [
        {"color": {"red": 0.8, "brown": 0.2}, "shape": {"cube": 0.8, "sphere": 0.2}},
        {"color": {"red": 0.6, "brown": 0.4}, "shape": "sphere"},
        {"color": "green", "shape": "sphere"},
    ]
}


def run(semantics):
    return meanfield.run(TEXTS, symvqa.read_scenes(SCENE)[0], semantics=semantics)


def test_meanfield_gives_distributions_and_tells_failures_apart():
    counted, _, queried, nothing, several = run("meanfield")
    assert counted.distribution == pytest.approx({"2": 0.48, "1": 0.44, "0": 0.08})
    assert (queried.answer, queried.probability, queried.validity) == pytest.approx(("red", 0.8, 0.8))
    assert (nothing.answer, nothing.status, several.answer, several.status) == (
        None,
        "no_referent",
        None,
        "ambiguous",
    )


def test_crisp_hardens_the_scene():
    assert [answer.distribution for answer in run("crisp")[:3]] == [{"2": 1}, {"1": 1}, {"red": 1}]


def test_threshold_counts_products_above_seven_tenths():
    assert [answer.distribution for answer in run("threshold")[:2]] == [{"1": 1}, {"0": 1}]


def test_sampled_is_undetermined_when_no_world_is_accepted():
    found = run("sampled")
    assert found[0].distribution == pytest.approx({"2": 0.48, "1": 0.44, "0": 0.08}, abs=0.03)
    assert found[3].status == "undetermined"


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("exist(scene) or verify(the(blue), cube)", "no_referent"),
        ("not verify(the(blue), cube)", "no_referent"),
        ("the(sphere) | same(color) | unique | query(shape)", "ambiguous"),
        ("let unused = the(blue); count(scene)", "ok"),
    ],
)
def test_presuppositions_are_strict(text, status):
    assert meanfield.run([text] * len(TEXTS), symvqa.read_scenes(SCENE)[0])[0].status == status
