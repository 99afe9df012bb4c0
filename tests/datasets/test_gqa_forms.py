"""GQA's steps from logical forms."""

import json

import pytest

import symvqa
from symvqa.datasets.gqa.forms import read_forms, restore
from symvqa.datasets.gqa.steps import read_steps

CASES = [
    (
        "What is the old yak lying on top of?",
        "query(name, $Y) and on($X, $Y) and activity(lays, $X) and age(old, $X) and object(yak, $X)",
        "select: yak->filter age: old [0]->relate: _,lying on top of,o [1]->query: name [2]",
    ),
    (
        "Does the clown ride a llama?",
        "rides($X, $Y) and object(llama, $Y) and object(clown, $X)",
        "select: clown->verify rel: llama,riding,o [0]",
    ),
    (
        "Is the tea pot in front or behind the yak?",
        "front_of($Y, $X) and object(tea_pot, $Y) and object(yak, $X)"
        " or behind($Y, $X) and object(tea_pot, $Y) and object(yak, $X)",
        "select: yak->choose rel: tea pot,in front of|behind,s [0]",
    ),
    (
        "Is there a yak, or a llama that is not wet?",
        "exists($X) and object(yak, $X) or exists($Y) and is(not(wet), $Y) and object(llama, $Y)",
        "select: yak->exist: ? [0]->select: llama->filter: not(wet) [2]->exist: ? [3]->or: [1, 4]",
    ),
    (
        "Is the yak wet and red?",
        "verify_is(wet, $X) and object(yak, $X) and verify_color(red , $X)",
        "select: yak->verify: wet [0]->verify color: red [0]->and: [1, 2]",
    ),
    (
        "Which toy has the same color as the yak?",
        "query(name, $Y) and equals($Z, $E) and color($Z, $X) and object(toy, $Y) and object(yak, $X)"
        " and color($E, $Y)",
        "select: yak->relate: toy,same color,_ [0]->query: name [1]",
    ),
    (
        "Which is less healthy, the fig or the pie?",
        "cond(healthier($X, $Y), pie, fig) and object(fig, $X) and object(pie, $Y)",
        "select: fig->select: pie->choose less healthy: [0, 1]",
    ),
    (
        "Are the yaks of one gender?",
        "same(gender, list($X)) and object(yak, list($X))",
        "select: yak->same: gender [0]",
    ),
]


@pytest.mark.parametrize(("question", "form", "steps"), CASES)
def test_steps_are_restored(question, form, steps):
    assert restore(question, form) == read_steps(steps)


def test_forms_that_disagree_with_their_questions_are_skipped(tmp_path):
    form = "on($X, $Y) and object(rug, $Y) and object(yak, $X)"
    questions = "Is the yak on a rug?", "Is the yak by a rug?", "Is the yak on the red rug?"
    rows = ["question_id\tquestion\tform", *(f"1\t{question}\t{form}" for question in questions), "2\tHm?\t("]
    (tmp_path / "forms.tsv").write_text("\n".join(rows))
    assert [question for question, _ in read_forms(tmp_path / "forms.tsv")] == ["Is the yak on a rug?"]


def test_another_table_is_refused(tmp_path):
    (tmp_path / "forms.tsv").write_text("question,form\n")
    with pytest.raises(symvqa.InputError, match="expected the columns"):
        list(read_forms(tmp_path / "forms.tsv"))


def test_restored_steps_are_those_of_gqa(data):
    records = json.loads((data / "gqa/train/programs.json").read_text()).values()
    native = {record["question"]: read_steps(record["semantic"]) for record in records}
    restored = dict(read_forms(data / "gqa/train/forms.tsv"))
    # One wording may have several programs: "doing" asks for a pose or an activity.
    agree = [restored[question] == native[question] for question in native.keys() & restored.keys()]
    assert len(agree) > 200
    assert sum(agree) > 0.95 * len(agree)
