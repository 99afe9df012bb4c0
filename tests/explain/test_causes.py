"""What a trace says is to blame, and in what words."""

import json
import random
import re

import numpy as np
import pytest
from rich.cells import cell_len

import symvqa
from symvqa.cli.main import main
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation.true_scenes import TrueScenes
from symvqa.explain import trace, values
from symvqa.explain.mistakes import as_misperception, as_mistake
from symvqa.explain.steps import marked
from symvqa.language.wording import failure
from tests.exact.enumerated import doubtful_arrays
from tests.exact.enumerated import scene_of as soft_scene
from tests.toys import GAMES, random_program

PLAIN = {"shape": "cube", "size": "large", "material": "metal", "color": "gray"}


def record(*objects):
    return {"objects": [PLAIN | {"position": [2 * at, 0, 0]} | more for at, more in enumerate(objects)]}


def scene_of(*objects):
    return symvqa.read_scenes([record(*objects)])[0]


def maybe(color, chance):
    return {"color": {color: chance, "gray": 1 - chance}}


def blamed(traced):
    return [step.code for step in traced.steps if step.weakest]


@pytest.mark.parametrize("semantics", ["probabilistic", "meanfield"])
@pytest.mark.parametrize(("red", "blue", "branch"), [(0.6, 0.1, "red"), (0.1, 0.3, "blue")])
def test_the_branch_to_blame_is_the_same_in_either_order(red, blue, branch, semantics):
    scene, branches = (
        scene_of(maybe("red", red), maybe("blue", blue)),
        ["exist(select(red))", "exist(select(blue))"],
    )
    for program in (" or ".join(branches), " or ".join(branches[::-1])):
        assert blamed(trace(program, scene, semantics=semantics, facts=False)) == [f"select({branch})"]


@pytest.mark.parametrize(
    ("program", "step"),
    [
        # Object 0 is the more doubtful, but it is small.
        ("select(red) | filter(large) | count", "#1 | filter(large)"),
        ("select(red) | filter(large)", "#1 | filter(large)"),
        ("select(red) | filter(large) | unique | query(shape)", "#1 | filter(large)"),
        # Every object's place is certain.
        ("leftmost(select(red)) | query(size)", "select(red)"),
        ("scene | pick", "#1 | pick"),
        ("where(scene, x => verify(x, red)) | count", "#1 | where(x => #2)"),
    ],
)
def test_only_doubt_that_reaches_the_answer_is_to_blame(program, step):
    scene = scene_of(
        maybe("red", 0.5) | {"size": "small"}, {"color": "red", "size": {"large": 0.9, "small": 0.1}}
    )
    assert blamed(trace(program, scene, facts=False)) == [step]


@pytest.mark.parametrize("resolved", ["exist(select(red) | filter(large))", "exist(select(red))"])
def test_a_branch_that_resolves_a_doubt_is_not_to_blame_for_another_that_has_it(resolved):
    scene = scene_of({"color": "red"}, maybe("red", 0.8) | {"size": "small"})
    branches = [resolved, "exist(select(small) | filter(red))"]
    for program in (" and ".join(branches), " and ".join(branches[::-1])):
        traced = trace(program, scene, facts=False)
        assert blamed(traced)[0].endswith("filter(red)") and "as much" not in traced.verdict


def test_the_doubt_that_matters_is_listed_first():
    scene = scene_of(*[maybe("red", 0.99)] * 12, maybe("red", 0.82), maybe("red", 0.5) | {"size": "small"})
    traced = trace("select(red) | filter(large) | count", scene, facts=False)
    assert traced.doubts[0] == (12, pytest.approx(0.82)) and 13 not in dict(traced.doubts)
    assert "where object 12 is a member with probability 0.82" in traced.text()


def test_a_fact_has_its_true_posterior_and_says_what_validity_would_do():
    scene = scene_of({"color": "red"}, {"color": {"red": 0.2, "blue": 0.8}, "confidence": 0.95})
    traced = trace("the(red) | query(size)", scene)
    fact = traced.facts[0]
    assert (fact.statement, fact.then_answer, fact.error) == ("object 1's color is blue", "large", 0)
    assert (fact.posterior, fact.then_validity) == pytest.approx((0.8 / 0.81, 0.05), abs=1e-5)
    assert "validity would fall from 0.81 to <b>0.05</b>" in traced.html()
    assert "gradient" not in traced.html().lower()


def test_a_step_with_nothing_to_choose_from_outlines_nothing():
    traced = trace("the(red) | relate(left) | unique", scene_of({"color": "red"}, {}))
    assert "sv-likely" not in traced.html().partition("<figure")[2].partition("</figure")[0]


def test_the_top_picture_does_not_number_what_is_probably_not_there():
    looks = [{"color": "red"}, {}, {"confidence": 0.02}]
    scene = scene_of(*(more | {"box": [30 * at, 30, 30 * at + 20, 50]} for at, more in enumerate(looks)))
    page = trace("select(red)", scene, image=np.zeros((80, 120, 3), np.uint8), facts=False).html()
    labels = re.findall(r'sv-label sv-(\w+)" data-object="(\d)', page.partition("</figure")[0])
    assert sorted(labels) == [("likely", "0"), ("quiet", "1")]


def test_figures_that_are_not_exact_say_so():
    assert (
        "approximate"
        in trace("count(select(red))", scene_of(maybe("red", 0.6), {}), semantics="meanfield").text()
    )


TYPED = """let Reds = select(red)  # as typed
def twins(o) = o | same(size)
Reds | where(one => exist(where(twins(one), other => related(other, left, one))))
| count > count(the(blue))"""


def test_steps_are_marked_in_the_text_and_keep_its_names():
    traced = trace(TYPED, scene_of({"color": "red"}, {"color": "blue"}), facts=False)
    pieces = list(marked(traced.source, traced.steps))
    assert "".join(piece for piece, _ in pieces) == TYPED
    assert [(piece, *numbers) for piece, numbers in pieces if numbers] == [
        *[("select", 1), ("same", 2), ("where", 6), ("exist", 5), ("where", 4), ("twins", 2), ("related", 3)],
        *[("count", 7), (">", 11), ("count", 10), ("the", 8, 9)],
    ]
    assert [step.code for step in traced.steps[1:4]] == [
        "same(one, size)",
        "related(other, left, one)",
        "#2 | where(other => #3)",
    ]
    assert traced.text().startswith("let Reds = select(red)  # as typed\n           #1\n")
    assert "Reds = select(red)" in traced.text().partition("operation")[2]


def test_a_narrow_table_folds_its_cells_within_their_columns():
    scene = scene_of(maybe("red", 0.8) | {"id": "立方体" * 5}, {})
    text = trace("let 赤い立方体 = select(red, cube, metal); unique(赤い立方体)", scene, facts=False).text(60)
    heading, _, *rows = text.split("\n\n")[1].splitlines()
    assert max(map(cell_len, rows)) <= 60 and "".join(rows).count("立") == 1 + 2 * 5
    leads = [cell_len(row.partition("object 0")[0]) for row in rows if "object 0" in row]
    assert leads == [heading.index("value") + len("0.800  ")] * 2


def test_a_program_that_was_built_is_marked_in_its_normal_form():
    q = symvqa.Builder()
    traced = trace(q.the(q.red).query(q.size), scene_of({"color": "red"}), facts=False)
    assert [traced.source[slice(*step.spans[0])] for step in traced.steps] == ["the", "the", "query"]


@pytest.mark.parametrize(
    ("program", "least", "cause"),
    [
        ("select(red) | filter(small) | unique", 0.01, "there is probably no small red thing"),
        ("the(green and sphere)", 0.01, "there is no green sphere"),
        ("the(cube)", 0.01, "there is more than one cube"),
        ("the(blue)", 0.9, "there may be no blue thing"),
        (
            "the(blue) | relate(right) | filter(red or cyan) | pick",
            0.01,
            "there is no red or cyan thing right of the blue thing",
        ),
        ("rightmost(select(green, not cube))", 0.01, "there is no rightmost green thing that is not cube"),
        (
            "unique(intersect(select(blue), select(red)))",
            0.01,
            "there is no thing that is a blue thing and a red thing",
        ),
        ("if(exist(scene), the(green), the(cyan))", 0.01, "there is no green thing"),
        ("if(exist(select(red)), 1, count(same(the(cube), size)))", 0.01, "there is more than one cube"),
        ("1 / count(select(green))", 0.01, "the divisor is zero"),
        ("given(count(scene), exist(select(red)))", 0.01, "the evidence is probably false"),
    ],
)
def test_a_failure_is_said_in_english(program, least, cause):
    scene = scene_of(maybe("red", 1e-4) | {"size": "small"}, maybe("blue", 0.8))
    traced = trace(program, scene, min_validity=least, facts=False)
    assert traced.cause == cause and cause in traced.verdict
    assert "is the probability that the" in traced.validity_meaning


@pytest.mark.parametrize(
    ("domain", "objects", "program", "descriptions"),
    [
        (
            "gqa",
            [
                {"name": name, "color": "black", "material": "metal", "pose": "standing"}
                for name in ("man", "hand", "car")
            ],
            "select(black) | filter(standing or metal) | count",
            ["standing man", "standing hand", "black standing metal car"],
        ),
        (
            "gqa",
            [{"name": name, "color": "black"} for name in ("nurse", "man in a suit", "chef hat", "race car")],
            "select(black)",
            ["nurse", "man in a suit", "black chef hat", "black race car"],
        ),
        ("gqa", [{"name": "car", "color": "red", "size": "large"}], "scene | count", ["car"]),
        ("gqa", [{"name": "car", "color": "red", "size": "large"}], "the(car) | query(color)", ["red car"]),
        (
            {
                "attributes": {
                    "class": {"values": ["old woman", "van"]},
                    "paint": {"values": ["white", "wet"]},
                }
            },
            [{"class": name, "paint": "white"} for name in ("old woman", "van")],
            "select(white)",
            ["old woman", "white van"],
        ),
    ],
)
def test_an_object_goes_by_its_name_and_the_programs_concepts(domain, objects, program, descriptions):
    traced = trace(program, symvqa.read_scenes([{"objects": objects}], domain)[0], facts=False)
    assert [thing.description for thing in traced.objects.values()] == descriptions


TRUE = [{"color": "red"}, {"shape": "cylinder"}, {"color": "blue", "size": "small"}]


@pytest.mark.parametrize(
    ("seen", "program", "verdict", "step", "right"),
    [
        (
            # The first error does no harm, and the objects come in another order.
            [
                {"color": "green", "size": "small", "position": [4.1, 0, 0]},
                {},
                {"color": "red", "position": [0, 0.1, 0]},
            ],
            "select(not blue) | filter(cylinder) | count",
            "Object 1 was seen as a cube and is a cylinder",
            "#1 | filter(cylinder)",
            "object 1",
        ),
        (
            TRUE[:2],
            "scene | filter(small) | filter(cube)",
            "A small blue metal cube was missed",
            "#2 | filter(cube)",
            "the missed small blue metal cube",
        ),
        (
            TRUE[:2],
            "the(red) | relate(right) | count",
            "A small blue metal cube was missed",
            "#2 | relate(right)",
            "object 1 and the missed small blue metal cube",
        ),
        (
            [*TRUE, {"color": "red"}],
            "the(red) | query(size)",
            "Object 3, a large red metal cube, was seen and is not there",
            "select(red)",
            "object 0",
        ),
        (
            [TRUE[0] | {"position": [1.2, 0, 0]}, TRUE[1] | {"position": [0.8, 0, 0]}, TRUE[2]],
            "the(red) | relate(left) | exist",
            "Object 1 was wrongly seen as left of object 0",
            "#2 | relate(left)",
            "no objects",
        ),
    ],
)
def test_a_mistake_names_what_was_seen_wrongly(seen, program, verdict, step, right):
    files = [SceneFile([record(*objects)], "clevr") for objects in (TRUE, seen)]
    true, scene = (file.scenes([0]) for file in files)
    traced = as_mistake(trace(program, scene, facts=False), "unread", "perception")
    traced = as_misperception(traced, symvqa.parse(program), scene, true, TrueScenes(*files).partners(0))
    [number] = [step.number for step in traced.steps if step.weakest]
    assert traced.verdict == f"{verdict}, so step #{number} goes wrong." and traced.verdict in traced.text()
    assert (blamed(traced), traced.correction.steps[number]) == ([step], right)


def test_a_mistake_under_an_open_vocabulary_is_found_by_words():
    seen, true = (
        symvqa.read_scenes([{"objects": [{"name": name, "box": [0, 0, 9, 9]} for name in names]}], "gqa")
        for names in (["gizmo", "dog"], ["cat", "dog", "widget"])
    )
    program = symvqa.parse("exist(select(cat))", "gqa")
    traced = as_mistake(trace(program, seen, facts=False), "yes", "perception")
    traced = as_misperception(traced, program, seen, true, np.arange(2))
    assert traced.verdict == "Object 0 was seen as a gizmo and is a cat, so step #1 goes wrong."


def test_steps_that_there_is_no_time_for_are_left_out(monkeypatch):
    scene = scene_of({}, {})
    monkeypatch.setattr(values, "_LIGHT", scene.objects)
    monkeypatch.setattr(values, "has_time", lambda: False)
    traced = trace("where(scene, x => exist(same(x, size))) | count", scene, facts=False)
    assert [step.status for step in traced.steps] == ["ok", "ok", "too_slow", "too_slow", "ok"]
    assert traced.answer.answer == "2" and "#3, #4 would take too long" in traced.text()


@pytest.mark.parametrize("option", ["--trace", "--html=why.html"])
def test_the_answer_does_not_wait_for_its_trace(option, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.json").write_text(json.dumps({"scenes": [record(maybe("red", 0.7))]}))
    printed = []

    def traced(*arguments, **options):
        printed.append(capsys.readouterr().out)
        return trace(*arguments, **options)

    monkeypatch.setattr("symvqa.explain.trace", traced)
    assert main(["run", "the(red) | query(size)", "--scenes", "s.json", option]) == 0
    assert re.match(
        r"large .* validity 0.7\)\nvalidity is the probability that there is exactly one red", *printed
    )


def test_any_program_has_a_page_with_every_step_marked_and_a_cause_for_its_doubt():
    for seed in range(30):
        text = random_program(random.Random(seed).choice, depth=1 + seed % 3, exact_only=True)
        program = symvqa.parse(text, GAMES)
        traced = trace(program, soft_scene(doubtful_arrays(program, seed, facts=5)[0]))
        assert all(step.spans for step in traced.steps) and traced.html() and traced.text(), text
        confidence = (traced.answer.probability or 0) * traced.answer.validity
        assert "could not" not in traced.verdict, text
        assert len(blamed(traced)) == (confidence <= 0.995 and bool(traced.steps)), (text, traced.verdict)


def test_a_scene_that_holds_only_some_relations_has_causes_too():
    def graph(*relations):
        objects = {
            "1": {"name": "cup", "relations": [{"name": name, "object": "2"} for name in relations]},
            "2": {"name": "table", "relations": []},
        }
        return symvqa.read_scenes({"7": {"objects": objects}}, "gqa")

    seen, true = graph("near"), graph("on")
    program = symvqa.parse("related(the(cup), on, the(table))", "gqa")
    assert true.facts("on").sum() == 1
    traced = as_mistake(trace(program, seen, facts=False), "yes", "perception")
    traced = as_misperception(traced, program, seen, true, np.arange(2))
    assert traced.verdict == "Object 0 is on object 1 but was not seen to be, so step #5 goes wrong."


def test_any_value_of_an_attribute_is_not_worded_as_an_adjective():
    program = symvqa.parse('select(giraffe) | filter("any color") | pick', "gqa")
    cause = failure(program.root, program.domain, "no_referent", 0.01)
    assert cause == "there is probably no giraffe that has a color"


def test_a_set_with_evidence_is_worded_as_the_set():
    program = symvqa.parse("given(select(cube), count(select(cube)) == 2) | filter(red) | pick")
    assert failure(program.root, program.domain, "no_referent", 0) == "there is no red cube"
