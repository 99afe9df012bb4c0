"""All on the example scene, so that the cases share their compilations."""

import copy
import dataclasses
import json
import re
from pathlib import Path

import numpy as np
import pytest

import symvqa
from symvqa.cli.main import main
from symvqa.exact.solving import Budget
from symvqa.explain import trace
from symvqa.explain.drawing import draw
from symvqa.explain.facts import _places
from symvqa.explain.things import things_of
from symvqa.inference.joint import Candidate, Reading, reply
from symvqa.inference.steps import run_steps, stand_ins
from symvqa.language.printer import print_expression
from symvqa.scenes.numbers import as_probabilities

RECORD = json.loads((Path(__file__).parents[2] / "examples" / "scene.json").read_text())["scenes"][0]
COUNTED = "the(blue) | relate(left) | filter(red) | count"


@pytest.fixture(scope="module")
def scene():
    return symvqa.read_scenes([RECORD])[0]


def test_each_step_has_its_value(scene):
    traced = trace(COUNTED, scene, facts=False)
    assert [(step.code, step.weight, step.answer) for step in traced.steps] == [
        ("select(blue)", 1, [2]),
        ("#1 | unique", None, 2),
        ("#2 | relate(left)", 1, [0, 1]),
        ("#3 | filter(red)", 1, [0, 1]),
        ("#4 | count", None, "2"),
    ]
    assert traced.answer.distribution == pytest.approx({"2": 0.8, "1": 0.2})
    assert re.search(r'0\.800  object 1: small red rubber sphere, id "b"\n#5', traced.text())
    last = json.loads(json.dumps(traced.as_json()))["steps"][3]["objects"][1]
    assert (last["id"], last["probability"]) == ("b", pytest.approx(0.8))


def test_many_programs_run_together(scene):
    values = run_steps([COUNTED, "3", "exist(select(green))"], scene, positions=[[2, 4], [], [0, 1]])
    assert [value.result.answers() for value in values] == [[[0, 1], "2"], [], [[], "no"]]


def test_each_step_takes_its_own_weight(scene):
    traced = trace("union(select(blue), select(large, weight=0.5))", scene, weights=[1, 0.5], facts=False)
    assert [step.weight for step in traced.steps] == [1, 0.25, None]
    assert [step.distribution.get(1) for step in traced.steps] == [None, 0.75, 0.75]


@pytest.mark.parametrize(
    ("program", "weakest"),
    [
        (COUNTED, [4]),
        ("select(red) | filter(small) | count", [1]),
        # The doubt about object 1's colour does not last.
        ("select(red) | filter(large) | count", []),
        ("select(red) | filter(large) | unique | same(size) | filter(metal) | exist", [5]),
        ("the(green) | same(size) | unique", [2]),
    ],
)
def test_where_confidence_is_lost(scene, program, weakest):
    assert [step.number for step in trace(program, scene, facts=False).steps if step.weakest] == weakest


def test_steps_in_a_where_stand_for_all_its_members():
    program = symvqa.parse("select(small) | where(x => x | same(color) | filter(large) | count >= 1)")
    shown = stand_ins(program)
    assert [
        step in shown and print_expression(shown[step], program.domain) for step in program.steps[1:5]
    ] == [
        "select(small) | same(color)",
        "select(small) | same(color) | filter(large)",
        False,
        str(program),
    ]


def test_a_long_program_is_shown_by_its_ends(scene):
    traced = trace("scene" + " | filter(large)" * 210, scene, facts=False)
    assert (len(traced.steps), traced.omitted, traced.answer.answer) == (200, 11, [0, 2])
    assert "11 more steps" in traced.text()


def test_a_long_list_says_that_it_hides_doubt(scene, monkeypatch):
    monkeypatch.setattr("symvqa.explain.terminal._SHOWN", 1)
    assert "and 2 more, from 1.000 down to 0.800" in trace("select(red)", scene, facts=False).text()


def test_the_doubtful_fact_comes_first_with_its_gradient(scene):
    first, *others = trace(COUNTED, scene).facts
    assert (first.statement, first.otherwise, first.then_answer) == (
        "object 1's color is red",
        "it were brown",
        "1",
    )
    assert (first.probability, first.gradient) == pytest.approx((0.8, 1), abs=0.02)
    assert "object 0 is left of object 2" in [other.statement for other in others]


def test_facts_that_are_too_hard_for_a_diagram_are_sampled(scene, monkeypatch):
    exact = trace(COUNTED, scene).facts[0]
    monkeypatch.setattr(Budget, "among", lambda _: Budget((), 2**16, 2**17, 2**24))
    sampled = trace(COUNTED, scene).facts[0]
    assert (sampled.statement, sampled.sampled, exact.sampled) == (exact.statement, True, False)
    assert sampled.gradient == pytest.approx(exact.gradient, abs=0.03)


def test_like_facts_have_like_gradients(scene):
    gradients = [fact.gradient for fact in trace("the(sphere)", scene).facts]
    assert gradients == pytest.approx([-1] * 4, abs=0.01)


def test_certain_facts_explain_a_failure_and_a_redundant_answer(scene):
    repairs = trace("the(large and blue and cube) | query(material)", scene).facts
    assert {(repair.statement, repair.otherwise, repair.then_answer) for repair in repairs} == {
        ("object 0's color is red", "it were blue", "metal"),
        ("object 2's shape is sphere", "it were cube", "rubber"),
    }
    witnesses = trace("exist(select(large))", scene).facts
    assert {witness.objects[0] for witness in witnesses[:2]} == {0, 2}
    assert {witness.then_answer for witness in witnesses} == {"yes"}


def test_the_image_that_an_object_is_in_is_no_fact():
    pair = as_probabilities(symvqa.read_scenes(Path(__file__).parents[2] / "examples/pair.json", "nlvr2")[0])
    choices = _places(pair, range(len(pair.known)), {}).choices
    assert choices and pair.domain.images not in [attribute for _, attribute in choices]


def test_traces_without_a_run(scene):
    [refused] = reply([Reading((), "unknown word `who`")], scene.flat(), [0])
    assert "Not understood: unknown word <code>who</code>" in refused._repr_html_()
    unknown = dataclasses.replace(scene, known=scene.known.at[0].set(False))
    assert "needs <code>color</code>" in trace("select(red)", unknown).html()
    with pytest.raises(symvqa.InputError, match="one scene"):
        trace("scene", symvqa.read_scenes([RECORD] * 2))


def test_an_answer_shows_its_trace_and_stays_plain(scene):
    answers = symvqa.run(["scene", COUNTED, "scene", "scene"], scene.flat(), np.zeros(4, np.int32))
    plain = symvqa.Answer(**vars(answers[1]))
    assert (plain, repr(plain), copy.deepcopy(answers[1])) == (answers[1], repr(answers[1]), plain)
    assert plain._repr_html_() is None
    first, second = answers[1]._repr_html_(), answers[1]._repr_html_()
    assert "filter(red)" in first and "<script" not in first
    assert set(re.findall(r' id="(.*?)"', first)).isdisjoint(re.findall(r' id="(.*?)"', second))
    readings = [Reading([Candidate(symvqa.parse(text), 0.5) for text in (COUNTED, "count(select(ball))")])]
    assert "or, with probability 0.50" in reply(readings, scene.flat(), [0])[0]._repr_html_()


def marks(objects, image=None):
    plain = as_probabilities(symvqa.read_scenes([{"objects": objects}])[0])
    return draw(plain, things_of(plain), image).marks


def test_objects_are_drawn_where_the_scene_has_them():
    # CLEVR's camera looks along neither axis: the second object is left of the first, and in front.
    world = marks([{"3d_coords": [0, 0, 0]}, {"3d_coords": [2, -2.5, 0]}])
    assert world[1].x < world[0].x and world[1].y > world[0].y
    for box in ([10, 20, 30, 60], [1 / 12, 1 / 4, 1 / 4, 3 / 4]):
        assert marks([{"box": box}], np.zeros((80, 120, 3), np.uint8))[0][:5] == (40, 80, 80, 160, None)
    placeless = marks([{"shape": "cube"}] * 8)
    assert len({place[:2] for place in placeless.values()}) == 8 and placeless[7].solid == "cube"
    assert marks([]) == {}


@pytest.mark.parametrize(
    ("more", "message"), [("--html file/why.html", "cannot write in"), ("--picture a.png", "needs --html")]
)
def test_a_pages_options_are_checked_first(more, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    assert main(["run", "scene", "--scenes", "absent.json", *more.split()]) == 2
    assert message in capsys.readouterr().err
