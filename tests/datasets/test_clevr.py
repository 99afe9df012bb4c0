"""The public CLEVR and CLOSURE files."""

import json

import numpy as np
import pytest

import symvqa
from symvqa.datasets.clevr.programs import steps_from_nodes
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation.accuracy import evaluate
from symvqa.language.answers import answer_text
from symvqa.language.crisp_scene import CrispScene
from symvqa.language.reference import Reference

DOMAIN = symvqa.load_domain()
FILES = {"val": ["val/questions.json", "closure/*.json"], "train": ["train/*questions*.json"]}


def paths(data, split):
    return [path for pattern in FILES[split] for path in sorted((data / "clevr").glob(pattern))]


@pytest.mark.parametrize("semantics", ["probabilistic", "crisp", "threshold", "sampled"])
@pytest.mark.parametrize(("split", "count"), [("val", 6239), ("train", 2250)])
def test_every_answer_is_right(data, split, count, semantics):
    files = [symvqa.read_questions(path) for path in paths(data, split)]
    report = evaluate(files, SceneFile(data / "clevr" / split / "scenes.json", DOMAIN), semantics)
    assert (report.scored.total(), report.accuracy) == (count, 1)


def test_sampling_itself_gets_every_answer(data):
    questions, scenes = (
        symvqa.read_questions(paths(data, "val")[0]),
        symvqa.read_scenes(data / "clevr/val/scenes.json"),
    )
    result = symvqa.execute(questions.pack(symvqa.sampled(2)), scenes, questions.scene_index(scenes))
    assert result.answers() == questions.answers


@pytest.mark.parametrize("split", FILES)
def test_every_recorded_step_in_the_machine_and_the_reference(data, split):
    scenes = symvqa.read_scenes(data / "clevr" / split / "scenes.json")
    records = json.loads((data / "clevr" / split / "scenes.json").read_text())["scenes"]
    crisp = [CrispScene.from_record(record, DOMAIN) for record in records]
    steps = {}
    for path in paths(data, split):
        index = symvqa.read_questions(path).scene_index(scenes).tolist()
        for question, scene in zip(json.loads(path.read_text())["questions"], index, strict=True):
            for given, node in zip(
                question["program"], steps_from_nodes(question["program"], DOMAIN), strict=True
            ):
                if "_output" in given:
                    steps[symvqa.Program(node, DOMAIN), scene] = given["_output"]
    assert len(steps) > 5000
    programs, index = zip(*steps, strict=True)
    answers = symvqa.execute(symvqa.pack(programs), scenes, index).answers()
    for ((program, scene), expected), found in zip(steps.items(), answers, strict=True):
        plain = Reference(program)(crisp[scene]).answer
        if isinstance(expected, list):
            assert found == sorted(plain) == sorted(expected)
        else:
            assert answer_text(found) == answer_text(plain) == answer_text(expected)


def test_relations_follow_from_coordinates(data):
    content = json.loads((data / "clevr/val/scenes.json").read_text())
    listed = symvqa.read_scenes(content).relations
    for dropped in ("relationships", "directions"):
        for scene in content["scenes"]:
            del scene[dropped]
        np.testing.assert_array_equal(symvqa.read_scenes(content).relations, listed)


def test_predicted_scenes_answer_most_questions(data):
    scenes = SceneFile(data / "clevr/val/predicted_scenes.json", DOMAIN)
    assert evaluate([symvqa.read_questions(paths(data, "val")[0])], scenes).accuracy > 0.9
