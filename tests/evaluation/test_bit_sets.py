"""`eval` on certain scenes gives what the exact engine does, wherever it answers for itself."""

import json

import numpy as np
import pytest

import symvqa
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation.certain.bit_sets import BitSets
from symvqa.evaluation.running import question_type, run_questions
from symvqa.inference.semantics import PROBABILISTIC


@pytest.mark.parametrize(
    ("questions", "scenes", "status"),
    [
        ("clevr/val/questions.json", "clevr/val/scenes.json", "ambiguous"),
        ("superclevr/questions.json", "superclevr/scenes.json", "no_referent"),
        ("superclevr/questions_part.json", "superclevr/scenes.json", "no_referent"),
        ("superclevr/3d/questions_part_occlusion.json", "superclevr/3d/scenes.json", "no_referent"),
        ("superclevr/3d/questions_occlusion.json", "superclevr/scenes.json", "missing_facts"),
    ],
)
def test_results_are_the_exact_engines(data, questions, scenes, status):
    asked = symvqa.read_questions(data / questions)
    file, asked = SceneFile(data / scenes, asked.domain), asked.only(range(0, len(asked), len(asked) // 80))
    # Every other question is asked of the wrong scene, where its presuppositions often fail.
    index = (asked.scene_index(file.images) + np.arange(len(asked)) % 2) % len(file.images)
    assert BitSets(asked.calls()).last.all()
    ran = run_questions(asked, file, index, PROBABILISTIC)
    exact = symvqa.run(asked.programs, file.scenes(range(len(file.images))), index)
    assert status in ran.statuses
    assert ran.statuses.tolist() == [answer.status for answer in exact]
    assert ran.answers.tolist() == [answer.answer for answer in exact]
    assert [question_type(ran.programs[at]) for at in ran.chosen] == list(map(question_type, asked.programs))


def test_other_programs_and_scenes_are_left_to_the_executor(tmp_path):
    cube = {"color": "red", "shape": "cube", "size": "small"}
    objects = [[cube, cube | {"confidence": 0}], [cube | {"confidence": 0.25}], [cube] * 64]
    file = SceneFile([{"objects": listed} for listed in objects], "clevr")
    texts = [
        "count(select(red))",
        "select(red) | relate(larger)",
        "scene | count == 1",
        "count(count(scene))",
    ]
    (tmp_path / "q.json").write_text(json.dumps([{"program_text": text} for text in texts]))
    asked = symvqa.read_questions(tmp_path / "q.json").only([0, 0, 0, 1, 2, 3])
    ran = run_questions(asked, file, np.array([0, 1, 2, 0, 0, 0]), PROBABILISTIC)
    assert ran.answers.tolist() == ["1", "0", "64", [], "yes", None]
    assert ran.confidences.tolist() == [1, 0.75, 1, 1, 1, 0]
