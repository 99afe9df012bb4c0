"""Template folders in CLEVR's format."""

import json
import re
from collections import Counter, defaultdict

import pytest

from symvqa.datasets.clevr.programs import steps_from_nodes
from symvqa.language.crisp_scene import CrispScene
from symvqa.language.domain_file import load_domain
from symvqa.language.errors import InputError
from symvqa.language.program import Program
from symvqa.language.reference import Reference
from symvqa.synthetic.questions import QuestionGenerator, QuestionOptions
from symvqa.synthetic.scenes import sample_scenes

CLEVR = load_domain("clevr")
SCENES = [scene.to_clevr() for scene in sample_scenes(3, 20)]
TYPES = {"C": "Color", "S": "Shape", "Z": "Size", "M": "Material", "R": "Relation"}


def step(name, inputs=(), slots=""):
    return {"type": name, "inputs": list(inputs), "side_inputs": [f"<{slot}>" for slot in slots.split()]}


def template(text, *nodes, constraints=()):
    names = dict.fromkeys(name for node in nodes for name in node["side_inputs"])
    return {
        "text": [text],
        "nodes": [step("scene"), *nodes],
        "params": [{"name": name, "type": TYPES[name[1]]} for name in names],
        "constraints": [{"type": kind, "params": params} for kind, *params in constraints],
    }


HOP = template(
    "Tally the <Z> <S2>s [lying] <R> the <C> <S>.",
    step("filter_unique", [0], "C S"),
    step("relate_filter_count", [1], "R Z S2"),
)


def generate(folder, *templates, **options):
    if templates:
        (folder / "mine.json").write_text(json.dumps(templates))
    ask = QuestionGenerator(QuestionOptions(templates=folder, **options))
    return [question for scene in SCENES for question in ask(scene)]


@pytest.fixture(scope="module")
def official(data):
    """Questions from the official templates on the official validation scenes."""
    ask = QuestionGenerator(QuestionOptions(templates=data / "clevr/templates"))
    scenes = json.loads((data / "clevr/val/scenes.json").read_text())["scenes"]
    return [(question, scene) for scene in scenes for question in ask(scene)]


def align(nodes, program):
    """Where each node of a template ends in a program, and the parameters that have values."""
    ends, given, at = [], set(), 0
    for node in nodes:
        last = ends[node["inputs"][0]] if node["inputs"] else None
        for part in re.findall(r"filter(?:_(?:size|color|material|shape))?|relate|[a-z]\w*", node["type"]):
            if not part.startswith("filter"):
                assert program[at]["function"] == part
                last, at = at, at + 1
                continue
            while program[at]["function"].startswith(part) and program[at]["inputs"] == [last]:
                kind = program[at]["function"].removeprefix("filter_").title()
                given |= {name for name in node["side_inputs"] if TYPES[name[1]] == kind}
                last, at = at, at + 1
        ends.append(last)
    assert at == len(program)
    return ends, given


def test_all_official_templates_instantiate_and_keep_their_constraints(official, data):
    files = sorted((data / "clevr/templates/CLEVR_1.0_templates").glob("*.json"))
    templates = [load for path in files for load in json.loads(path.read_text())]
    assert {question["question_family_index"] for question, _ in official} == set(range(90))
    for question, scene in official[:2000]:
        used = templates[question["question_family_index"]]
        ends, given = align(used["nodes"], question["program"])
        steps, world = steps_from_nodes(question["program"], CLEVR), CrispScene.from_record(scene, CLEVR)
        for constraint in used["constraints"]:
            if constraint["type"] == "NULL":
                assert constraint["params"][0] not in given, question
            else:
                sides = [Program(steps[ends[param]], CLEVR) for param in constraint["params"]]
                assert Reference(sides[0])(world).answer != Reference(sides[1])(world).answer, question


def commonest_shares(questions):
    answers = defaultdict(Counter)
    for question in questions:
        answers[question["program"][-1]["function"]][question["answer"]] += 1
    return {kind: max(given.values()) / given.total() for kind, given in answers.items()}


@pytest.mark.parametrize("count", [1000, 5000])
def test_the_commonest_answer_is_within_three_points_of_the_official_one(official, data, count):
    theirs = commonest_shares(json.loads((data / "clevr/val/questions.json").read_text())["questions"])
    ours = commonest_shares(question for question, _ in official[:count])
    assert ours.keys() == theirs.keys()
    assert {kind: share for kind, share in ours.items() if share > theirs[kind] + 0.03} == {}


def test_one_template_is_enough_and_relations_read_well_without_synonyms(tmp_path):
    texts = [question["question"] for question in generate(tmp_path, HOP, per_scene=3)]
    assert len(texts) > 50
    assert all(re.search("(left of|right of|in front of|behind) the ", text) for text in texts)
    assert {"lying" in text for text in texts} == {True, False}


@pytest.mark.parametrize("beside", [False, True])
def test_synonyms_are_read_from_the_folder_or_from_beside_it(tmp_path, beside):
    (folder := tmp_path / "templates").mkdir()
    words = {"thing": ["article"], "Left": ["west of"]}
    ((tmp_path if beside else folder) / "synonyms.json").write_text(json.dumps(words), "utf-8-sig")
    (folder / "._mine.json").write_bytes(b"\0\5")
    text = " ".join(question["question"] for question in generate(folder, HOP))
    assert "articles" in text and "west of" in text and "thing" not in text


def test_a_parameter_in_two_nodes_has_one_value_and_neq_keeps_two_apart(tmp_path):
    contest = template(
        "Do <C> <S>s outnumber <C> <S2>s?",
        step("filter_count", [0], "C S"),
        step("filter_count", [0], "C S2"),
        step("greater_than", [1, 2]),
        constraints=[("NEQ", "<S>", "<S2>")],
    )
    questions = generate(tmp_path, contest, per_scene=3)
    assert questions
    for question in questions:
        said = Counter(value for node in question["program"] for value in node["value_inputs"])
        assert all(
            times == (1 if word in ("cube", "sphere", "cylinder") else 2) for word, times in said.items()
        )


def test_a_template_with_one_answer_is_asked_alone_but_seldom_among_others(tmp_path):
    counts = [step("filter_count", [0], "C"), step("filter_count", [0], "S"), step("equal_integer", [1, 2])]
    never = template("As many <C> things as <S>s?", *counts, constraints=[("OUT_NEQ", 1, 2)])
    assert len(generate(tmp_path, never, per_scene=3)) == 60
    assert (
        1 <= sum(question["answer"] == "no" for question in generate(tmp_path, never, HOP, per_scene=2)) <= 5
    )


@pytest.mark.parametrize(
    ("impossible", "cause"),
    [
        (
            template(
                "Which color is the <C> thing?", step("filter_unique", [0], "C"), step("query_color", [1])
            ),
            r"nodes\[1\]: no description",
        ),
        (
            template(
                "Are <S>s as many as <S>s?",
                *(step("filter_count", [0], "S"), step("filter_count", [0], "S"), step("less_than", [1, 2])),
            ),
            r"nodes\[3\]: the text gives the answer",
        ),
        (
            template(
                "Are <S>s as many as <S>s?",
                *(
                    step("filter_count", [0], "S"),
                    step("filter_count", [0], "S"),
                    step("equal_integer", [1, 2]),
                ),
                constraints=[("OUT_NEQ", 1, 2)],
            ),
            "OUT_NEQ: nodes 1 and 2",
        ),
    ],
)
def test_a_template_that_cannot_be_satisfied_gives_the_cause(tmp_path, impossible, cause):
    with pytest.raises(InputError, match=rf"mine.json: template 1: not satisfied .*{cause}"):
        generate(tmp_path, HOP, impossible)


def test_a_length_that_no_template_has_is_refused(tmp_path):
    with pytest.raises(InputError, match="more than 10 steps"):
        generate(tmp_path, HOP, length="long")


def nodes_with(position, **changes):
    return {"nodes": [node | changes if at == position else node for at, node in enumerate(HOP["nodes"])]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"text": []}, r"length >= 1 - at `\$.text`"),
        ({"nodes": 3}, "Expected `array`"),
        ({"text": ["Tally <Z> <S2>s <R> the <C> <S3>."]}, r"text\[0\]: unknown parameter `<S3>`"),
        ({"text": ["Tally <Z> <S2>s <R> the [<C>] <S>."]}, "uses <C>, but the text can leave it out"),
        ({"text": ["Tally [<Z> <S2>s <R> the <C> <S>."]}, "brackets do not match"),
        ({"params": [{"name": "<C>", "type": "Texture"}]}, r"params\[0\]: unknown type `Texture`"),
        ({"params": [{"name": "C", "type": "Color"}]}, "angle brackets"),
        ({"params": []}, r"nodes\[1\]: unknown parameter `<C>`"),
        (nodes_with(0, type="scen"), "did you mean `scene`"),
        (nodes_with(1, inputs=[2]), "2 is not an earlier node"),
        (nodes_with(1, inputs=[0, 0]), "takes 1, but has 2"),
        (nodes_with(1, type="filter"), r"nodes\[2\]: inputs: .* needs one object"),
        (nodes_with(1, side_inputs=["<S>", "<S2>"]), "up to one each"),
        (nodes_with(2, side_inputs=["<Z>"]), "one Relation"),
        (nodes_with(2, type="relate_filter"), "gives objects, not an answer"),
        ({"nodes": [*HOP["nodes"], step("count", [0])]}, r"nodes\[2\]: no later node uses it"),
        ({"nodes": [*HOP["nodes"], step("count", [2])]}, r"nodes\[3\]: inputs"),
        ({"constraints": [{"type": "NUL", "params": ["<C>"]}]}, "did you mean `NULL`"),
        ({"constraints": [{"type": "NULL", "params": ["<R>"]}]}, "Relation cannot be NULL"),
        ({"constraints": [{"type": "OUT_NEQ", "params": [1, 1]}]}, "two different"),
        ({"constraints": [{"type": "OUT_NEQ", "params": [1, 7]}]}, "`7` is not the number of a node"),
    ],
)
def test_a_malformed_template_gives_the_place_and_the_cause(tmp_path, change, message):
    with pytest.raises(InputError, match=f"mine.json: template 0: .*{message}"):
        generate(tmp_path, HOP | change)


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "has no templates"), (b"[{", "truncated"), (b"{}", "Expected `array`"), (b"\xff\xfe[", "UTF-8")],
)
def test_a_folder_without_usable_files_is_refused(tmp_path, content, message):
    if content:
        (tmp_path / "mine.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        generate(tmp_path)
    with pytest.raises(InputError, match="no such folder"):
        generate(tmp_path / "absent")
