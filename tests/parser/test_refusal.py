"""What makes a parser refuse: words that a program does not account for, and members that disagree."""

import math
from random import Random

import pytest

import symvqa
from symvqa.models.parser.architecture import ParserArchitecture, ParserDescription
from symvqa.models.parser.operations import OperationGrammar
from symvqa.models.parser.refusal import Judge
from symvqa.models.parser.tokens import split
from symvqa.training.parser.coverage import fit_coverage

GRAMMAR = OperationGrammar(symvqa.load_domain())
FRAMES = {
    "is there a {a} or a {b}": "exist(select({a})) or exist(select({b}))",
    "is there a {a} and a {b}": "exist(select({a})) and exist(select({b}))",
    "is there no {a}": "not exist(select({a}))",
    "is there a {a}": "exist(select({a}))",
    "is there a {b}": "exist(select({b}))",
    "how many {a}s are there": "count(select({a}))",
    "add {n} {a}s how many are there": "count(select({a})) + {n}",
}


def pair(question, program):
    return GRAMMAR.lexicon.tokens(split(question)), GRAMMAR.spell(symvqa.parse(program))


def bags(frames):
    rng = Random(0)
    for question, program in list(frames.items()) * 30:
        a, b = rng.sample(["cube", "sphere", "cylinder"], 2)
        blanks = {"a": a, "b": b, "n": rng.randint(3, 9)}
        yield GRAMMAR.bags(*pair(question.format(**blanks), program.format(**blanks)))


@pytest.fixture(scope="module")
def judge():
    coverage = fit_coverage(list(bags(FRAMES)), None)
    description = ParserDescription(
        architecture=ParserArchitecture(), words=(), synonyms={}, symbols=GRAMMAR.symbols, coverage=coverage
    )
    return Judge(GRAMMAR, description)


def reading(judge, question, program, chances=(1.0,), confidence=0.7):
    tokens, symbols = pair(question, program)
    return judge.reading(tokens, [(symbols, list(map(math.log, chances)))], confidence)


@pytest.mark.parametrize(
    ("question", "program", "doubt"),
    [
        ("is there a cube or a ball", "exist(select(cube)) and exist(select(sphere))", "accounts for `or`"),
        ("is there no cube", "exist(select(cube))", "accounts for `no`"),
        ("add 17 cubes how many are there", "count(select(cube)) + 3", "`17`"),
        ("is there a red cube", "exist(select(cube))", "accounts for `red`"),
        ("is there a cube", "not exist(select(cube))", "no program is likely"),
    ],
)
def test_a_sure_program_is_refused_if_it_does_not_match_the_words(judge, question, program, doubt):
    assert doubt in reading(judge, question, program).doubt


def test_what_was_counted_passes_with_other_names(judge):
    for question, program in FRAMES.items():
        blanks = {"a": "red", "b": "metal", "n": 20}
        assert reading(judge, question.format(**blanks), program.format(**blanks)).candidates


def test_every_member_has_to_find_a_program_likely(judge):
    asked = "is there a cube", "exist(select(cube))"
    assert reading(judge, *asked, chances=(0.8, 0.9)).candidates
    assert not reading(judge, *asked, chances=(1.0, 0.3)).candidates


def test_with_no_confidence_asked_the_best_guess_stands(judge):
    [guess] = reading(judge, "is there no cube", "exist(select(cube))", confidence=0).candidates
    assert guess.program == symvqa.parse("exist(select(cube))")


def test_more_training_only_widens_what_a_word_needs(judge):
    more = {
        "how many {a}s or {b}s": "count(union(select({a}), select({b})))",
        "is there a {a}": "exist(select({a}))",
    }
    widened = fit_coverage(list(bags(more)), judge.coverage)
    assert set(widened.words["or"]) > set(judge.coverage.words["or"])
    assert widened.words["no"] == judge.coverage.words["no"]


def test_a_number_in_a_description_is_presupposed():
    cubes = symvqa.Scenes.from_probabilities({"shape": [[1, 0, 0], [1e-4, 1 - 1e-4, 0]]}, domain="clevr")
    assert symvqa.run(GRAMMAR.written("counted(select(cube), 2) | count"), cubes).answer is None
    assert symvqa.run("given(count(scene), count(select(cube)) == 2)", cubes).answer == "2"


def test_a_word_that_goes_with_a_query_may_stand_in_a_comparison():
    more = {"tell the {a}": "the({a}) | query(color)", "show the {a}": "the({a})"}
    more["it has which color {a}"] = "select({a}) | distinct(color)"
    coverage = fit_coverage(list(bags(FRAMES | more)), None)
    assert coverage.words["tell"] == ("alike", "query")


def test_a_rare_word_is_taken_to_matter():
    usual = list(bags(FRAMES)) * 60
    rare = GRAMMAR.bags(*pair("is there a cone", "exist(select(cylinder))"))
    assert fit_coverage([*usual, rare], None, ["cone", "there"]).words["cone"] == ()
    assert "cone" not in fit_coverage([*usual[:100], rare], None, ["cone"]).words
