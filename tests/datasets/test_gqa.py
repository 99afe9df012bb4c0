"""GQA's programs, question files and scene graphs."""

import json
import re
from collections import Counter

import jax
import numpy as np
import pytest

import symvqa
from symvqa.cli.main import main
from symvqa.datasets import entries
from symvqa.datasets.documents import Document
from symvqa.datasets.gqa.programs import program_from_gqa
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation.running import run_questions
from symvqa.inference.semantics import SEMANTICS
from symvqa.language.answers import answer_text
from symvqa.language.crisp_scene import CrispScene
from symvqa.language.reference import Reference
from symvqa.vector.lowering.scopes import shared_picks


def thing(name, attributes="", box=(40, 40, 20, 20), **relations):
    edges = [{"name": relation.replace("_", " "), "object": other} for relation, other in relations.items()]
    described = {"name": name, "attributes": attributes.split(), "relations": edges}
    return described | dict(zip("xywh", box, strict=True))


OBJECTS = {
    "1": thing("man", "tall", (0, 0, 20, 20), wearing="2", to_the_left_of="3", taller_than="3"),
    "2": thing("shirt", "black white zany"),
    "3": thing("girl", "", (80, 80, 20, 20), twirling="4"),
    "4": thing("gizmos", "red round"),
    "5": thing("apples", "red", on="6"),
    "6": thing("kitchen"),
    "7": thing("cake", "brown round"),
    "8": thing("cat", "black"),
    "9": thing("cats", "gray black"),
}
GRAPHS = {"7": {"width": 100, "height": 100, "location": "indoors", "weather": "rainy", "objects": OBJECTS}}

CASES = {
    "select: person (1)->filter hposition: right [0]->query: name [1]": "girl",
    "select: he (-) ->choose vposition: bottom|top [0]": "top",
    "select: shirt->verify vposition: middle [0]": "yes",
    "select: she->query: gender [0]": "female",
    "select: shirt->relate: _,wearing,s (1) [0]->query: name [1]": "man",
    "select: shirt->verify rel: man,wearing,o [0]": "no",
    "select: man->choose rel: girl,to the left of|to the right of,s [0]": "right",
    "select: shirt->verify color: black [0]->verify color: white  [0]->and:  [1, 2]": "yes",
    "select: shirt->query: color [0]": "black/white",
    "select: man->query: color [0]": None,
    "select: food->filter color: not(brown) [0]->query: name [1]": "apples",
    "select: this (5)->choose name: pears|apple [0]": "apple",
    "select: apple->relate: _,same color,_ [0]->query: name [1]": "gizmos",
    "select: apple->select: cake->different color:  [0, 1]": "yes",
    "select: gizmo->select: cake->same shape:  [0, 1]": "yes",
    "select: gizmo->select: cake->common:  [0, 1]": "shape",
    # Values that are partly the same.
    "select: cat->same: type [0]": "yes",
    "select: cat->different: color [0]": "no",
    "select: shirt->select: cat->filter: gray [1]->same color:  [0, 2]": "yes",
    "select: shirt->select: cake->different color:  [0, 1]": "yes",
    "select: cat->filter: not(gray) [0]->relate: clothing,same color,_ [1]->query: name [2]": "shirt",
    "select: shirt->select: cat->common:  [0, 1]": "color",
    "select: person->same: gender [0]": "no",
    "select: man->select: girl->choose younger:  [0, 1]": "girl",
    "select: man->select: girl->choose shorter:  [0, 1]": "girl",
    "select: cake->select: apples->choose less healthy:  [0, 1]": "cake",
    "select: scene->query: room [0]": "kitchen",
    "select: scene->verify place: beach [0]": "no",
    "select: scene->choose location: outdoors|indoors [0]": "indoors",
    "select: scene->query: weather [0]": "rainy",
    # Words that the ontology lacks, some of which the graph has.
    "select: girl->relate: _,twirling,o [0]->query: name [1]": "gizmos",
    "select: shirt->choose: zany|staid [0]": "zany",
    "select: whatsit->exist: ? [0]->select: cake->verify rel: _,toppling,s [2]->or:  [1, 3]": "no",
}


def written(path, content):
    path.write_text(json.dumps(content))
    return path


def sole_answer(program, world):
    """The reference's answer, unless there is none or a tie."""
    likeliest = Counter(Reference(program)(world).distribution).most_common(2)
    tied = len(likeliest) == 2 and likeliest[0][1] == pytest.approx(likeliest[1][1])
    return answer_text(likeliest[0][0]) if likeliest and not tied else None


def test_each_operation_means_what_gqa_does():
    file = SceneFile(GRAPHS, "gqa")
    world = CrispScene.from_record(file.records[0], file.domain)
    assert {case: sole_answer(program_from_gqa(case, file.domain), world) for case in CASES} == CASES


def test_eval_answers_and_writes_a_submission(tmp_path, capsys):
    questions = {
        f"0{at}": {
            "imageId": "7",
            "semanticStr": program,
            "answer": "black" if answer == "black/white" else answer,
        }
        for at, (program, answer) in enumerate(CASES.items())
    }
    asked, graphs = written(tmp_path / "q.json", questions), written(tmp_path / "g.json", GRAPHS)
    files = f"--questions={asked}", f"--scenes={graphs}", f"--predictions={tmp_path / 'out'}"
    assert main(["eval", "--domain", "gqa", "--json", *files]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["count"], report["accuracy"]) == (len(CASES) - 1, 1)
    expected = [
        {"questionId": id, "prediction": question["answer"] or ""} for id, question in questions.items()
    ]
    assert json.loads((tmp_path / "out").read_text()) == expected


@pytest.mark.parametrize(("folder", "right"), [("native", 2), ("converted", 6), ("model_written", 131)])
def test_the_public_graphs(data, folder, right):
    file = SceneFile(data / "gqa" / folder / "sceneGraphs.json", "gqa")
    questions = symvqa.read_questions(data / "gqa" / folder / "questions.json", file.domain)
    worlds = [CrispScene.from_record(record, file.domain) for record in file.records]
    pairs = zip(questions.programs, questions.scene_index(file.images), questions.answers, strict=True)
    assert sum(sole_answer(program, worlds[at]) == truth for program, at, truth in pairs) == right


def test_interpreted_questions_get_the_exact_engines_results(data):
    file = SceneFile(data / "gqa/model_written/sceneGraphs.json", "gqa")
    questions = symvqa.read_questions(data / "gqa/model_written/questions.json", file.domain)
    # Each question is also asked of the next graph, where it often has no referent.
    count = len(file.images)
    index = np.concatenate([(questions.scene_index(file.images) + shift) % count for shift in (0, 1)])
    questions = questions.only([*range(len(questions))] * 2)
    ran = run_questions(questions, file, index, SEMANTICS["probabilistic"])
    exact = symvqa.run(questions.programs, file.scenes(range(count)), index)
    assert {"ok", "no_referent"} <= set(ran.statuses)
    assert ran.statuses.tolist() == [answer.status for answer in exact]
    assert ran.answers.tolist() == [answer.answer for answer in exact]
    assert ran.confidences == pytest.approx([answer.probability or 0 for answer in exact], abs=1e-5)


def test_a_graph_without_boxes_does_not_know_positions():
    scenes = SceneFile({"1": {"objects": {"5": {"name": "tent"}}}}, "gqa").scenes([0])
    unknown = {
        attribute.name for attribute in scenes.domain.attributes if not scenes.known[0, attribute.index]
    }
    assert unknown == {"hposition", "vposition", "location", "scene weather"}


def test_every_testdev_program_translates(data):
    names = "testdev_questions.json", "ood_testdev_head.json", "ood_testdev_tail.json"
    table, *native = (
        symvqa.read_questions(data / "gqa" / name, "gqa") for name in ("testdev_programs_gsvqa.csv", *names)
    )
    assert (len(table.programs), sum(len(file.programs) for file in native)) == (12_421, 3_975)
    assert not any(shared_picks(program.root, set()) for program in table.programs)
    assert all(symvqa.parse(str(program), "gqa") == program for program in table.programs[::40])
    records = json.loads((data / "gqa" / names[0]).read_text()).values()
    assert [program_from_gqa(record["semanticStr"]) for record in records] == native[0].programs


def test_ids_are_stripped_and_negation_is_not():
    programs = {
        program_from_gqa(f"select: cup{ids}->filter: not(open) [0]") for ids in ("", " (-) ", " (0,12)")
    }
    assert programs == {symvqa.parse("select(cup) | filter(not open)", "gqa")}


def test_the_packer_gives_what_pack_does(data):
    questions = symvqa.read_questions(data / "gqa" / "model_written" / "questions.json", "gqa")
    positions = [140, 3, 3, *range(0, 140, 3)]
    packed = questions.only(positions).packer("meanfield").pack(np.arange(len(positions)))
    expected = symvqa.pack(
        [questions.program(position) for position in positions], semantics="meanfield", layout=packed.layout
    )
    assert all(map(np.array_equal, jax.tree.leaves(packed), jax.tree.leaves(expected)))


def test_questions_can_add_their_own_words(tmp_path):
    record = {"semanticStr": "select: gizmo->filter: zany [0]->query: color [1]", "answer": "puce"}
    questions = symvqa.read_questions(written(tmp_path / "q.json", [record | {"questionId": 4}]), "gqa")
    assert str(questions.program(0)).startswith("select(unlisted) | filter(unlisted)")
    questions = questions.with_own_words()
    assert str(questions.program(0)).startswith("select(gizmo) | filter(zany)")
    assert questions.program(0).root.outcomes[-2:] == ("puce", "none")


def test_a_value_may_be_a_hypernym_or_have_a_plural():
    kinds = {
        "values": ["pet", "cat"],
        "hypernyms": {"pet": ["cat"]},
        "plurals": {"cat": "cats"},
        "any": "some",
    }
    domain = symvqa.load_domain({"attributes": {"kind": kinds | {"optional": True}}})
    kind, words = domain.attributes[0], ("pet", "cat", "cats")
    assert [domain.concept(kind, word).positions for word in (*words, "some")] == [
        [0, 1, 2], [1, 2], [1, 2], [0, 1, 2],
    ]  # fmt: skip
    assert [domain.outcome(kind, word) for word in words] == [0, 1, 2]


def test_records_are_read_across_the_window(tmp_path, monkeypatch):
    monkeypatch.setattr(entries, "_CHUNK", 7)
    content = {"a": GRAPHS["7"], "é": {"text": '},"'}}
    (tmp_path / "f.json").write_text(json.dumps(content, indent=1, ensure_ascii=False), "utf-8-sig")
    assert dict(entries.entries(Document(tmp_path / "f.json"))) == content


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"1": {"semanticStr": "select: a"}, "2": {"ima', "not valid JSON, or cut off"),
        ('{"1": {"imageId": "7", "semantic": [{"argument": "cup"}]}}', "question 1: step 0: .*`operation`"),
        ('{"1": {"semanticStr": "select cup"}}', "question 1: a step is `operation: argument"),
        ('{"1": {"semanticStr": "selct: cup"}}', "question 1: step 0: unknown operation `selct`"),
        ('{"1": {"semanticStr": "select: cup->exist: ? [1]"}}', "step 1: dependencies: 1 is not an earlier"),
        ('{"1": {"semanticStr": "select: cup->relate: on,s [0]"}}', "expected `name,relation,role`"),
        ('{"1": {"semanticStr": "select: cup->and: [0, 0]"}}', "step 1: `and` needs a Bool"),
        ("image_id,semantic_str\n7,select: cup\n", "it has no `questionId`"),
    ],
)
def test_bad_questions_are_named(tmp_path, text, message):
    (tmp_path / "q").write_text(text)
    with pytest.raises(symvqa.InputError, match=f"{re.escape(str(tmp_path))}.*{message}"):
        symvqa.read_questions(tmp_path / "q", "gqa").packer()


@pytest.mark.parametrize(
    ("entity", "domain", "message"),
    [
        (thing("cup", on="9"), "gqa", "image 7: object 1: relations: the graph has no object 9"),
        (thing("cup", box=(0, 0, -1, 1)), "gqa", "image 7: object 1: .*>= 0"),
        ({"attributes": []}, "gqa", "image 7: object 1: .*`name`"),
        (thing("cup"), "clevr", "need the domain `gqa`"),
    ],
)
def test_bad_graphs_are_named(tmp_path, entity, domain, message):
    with pytest.raises(symvqa.InputError, match=message):
        SceneFile(written(tmp_path / "g.json", {"7": {"objects": {"1": entity}}}), domain)
