import pytest

import symvqa
from symvqa.models.photographs.mentions import Mentions, Usage, Use


def usages(*texts):
    mentions = Mentions([symvqa.parse(text, "gqa") for text in texts])
    return {concept.name: usage for concept, usage in mentions.concepts.items()}


@pytest.mark.parametrize(
    ("program", "uses"),
    [
        ("the(man) | relate(left) | filter(dog) | count", {"man": Use.REFERENT, "dog": Use.COUNTED}),
        ("select(man) | relate(left) | filter(dog) | count", {"man": Use.COUNTED, "dog": Use.COUNTED}),
        ("select(man) | relate(left) | filter(dog) | exist", {"man": Use.REFERENT, "dog": Use.TESTED}),
        (
            "select(hat) | pick | choose(red, blue)",
            {"hat": Use.REFERENT, "red": Use.CHOSEN, "blue": Use.CHOSEN},
        ),
        ("most(select(cat), left) | verify(black)", {"cat": Use.COUNTED, "black": Use.TESTED}),
    ],
)
def test_a_word_is_used_as_the_steps_after_it_say(program, uses):
    assert {word: usage.use for word, usage in usages(program).items()} == uses


def test_negation_and_connectives_are_noted():
    assert usages("exist(select(cat, not black)) or exist(select(dog))")["black"] == Usage(Use.TESTED, -1, -1)


def test_a_count_goes_before_any_other_use():
    assert usages("the(dog) | query(color)", "select(dog) | count")["dog"].use is Use.COUNTED


def test_only_what_a_program_needs_for_an_answer_is_presupposed():
    sets = Mentions([symvqa.parse("the(man) | relate(left) | filter(dog) | exist", "gqa")]).sets
    assert [(mention.clauses[0][0].name, mention.presupposed) for mention in sets] == [
        ("man", True),
        ("dog", False),
    ]
    assert [(relation.flipped, other) for relation, other in sets[1].links] == [(False, sets[0])]
