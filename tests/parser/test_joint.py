"""Joint inference, against sums done by hand."""

import pytest

import symvqa
from symvqa.inference.joint import Candidate, Reading, reply

SCENES = symvqa.read_scenes(
    [
        {
            "objects": [
                {"shape": "cube", "color": "red", "confidence": 0.5},
                {"shape": "sphere", "color": {"red": 0.2, "blue": 0.8}},
            ]
        }
    ]
)


def replied(*candidates):
    reading = Reading([Candidate(symvqa.parse(program), probability) for program, probability in candidates])
    return reply([reading], SCENES, [0])[0]


def test_programs_are_weighed_by_their_presuppositions_and_summed():
    got = replied(("the(cube) | query(color)", 0.6), ("the(sphere) | query(color)", 0.4))
    assert got.validity == pytest.approx(0.6 * 0.5 + 0.4)
    assert got.distribution == pytest.approx({"red": (0.3 + 0.4 * 0.2) / 0.7, "blue": 0.32 / 0.7}, abs=1e-5)
    assert (got.answer, got.program) == ("red", symvqa.parse("the(cube) | query(color)"))
    assert [candidate.probability for candidate in got.candidates] == pytest.approx([4 / 7, 3 / 7], abs=1e-5)


def test_a_reading_that_refers_to_nothing_gives_way():
    got = replied(("the(cylinder) | query(color)", 0.9), ("the(sphere) | query(color)", 0.1))
    assert (got.answer, got.probability, got.validity) == ("blue", pytest.approx(0.8), pytest.approx(0.1))


def test_if_no_reading_refers_there_is_no_answer():
    got = replied(("the(cylinder) | query(color)", 0.9), ("the(green) | query(shape)", 0.1))
    assert (got.answer, got.status, got.program) == (
        None,
        "no_referent",
        symvqa.parse("the(cylinder) | query(color)"),
    )


def test_memberships_mix_with_one_another_but_not_with_answers():
    got = replied(("select(red)", 0.6), ("select(sphere)", 0.3), ("count(scene)", 0.1))
    assert got.distribution == pytest.approx({0: 1 / 3, 1: 0.2 * 2 / 3 + 1 / 3}, abs=1e-5)
    assert (got.answer, got.probability) == ([], pytest.approx(2 / 3 * 0.5 * 0.8, abs=1e-5))


def test_a_question_without_programs_is_not_understood():
    [got] = reply([Reading((), "why")], SCENES, [0])
    assert (got.answer, got.status, got.doubt) == (None, "not_understood", "why")
