import json
import runpy
from pathlib import Path

import pytest

import symvqa

pytestmark = pytest.mark.usefixtures("unoptimised")

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_thirty_questions_and_the_program_files():
    records = json.loads((EXAMPLES / "questions.json").read_text())["questions"]
    expected = {each["program_text"]: each["answer"] for each in records}
    assert len(expected) == 30
    for name, answer in (("more_reds", "yes"), ("odd_one_out", [2, 3, 4])):
        expected[(EXAMPLES / "programs" / f"{name}.svq").read_text()] = answer
    answers = symvqa.run(list(expected), symvqa.read_scenes(EXAMPLES / "scene.json")[0])
    assert dict(zip(expected, [each.answer for each in answers], strict=True)) == expected


def test_a_network_learns_its_concepts_from_answers_alone():
    accuracy = runpy.run_path(str(EXAMPLES / "train_own_network.py"))["main"]()
    assert min(accuracy.values()) > 0.95
