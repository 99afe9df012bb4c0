"""Questions and GQA's steps to symbols that copy words, and back."""

from itertools import islice
from pathlib import Path

import pytest

import symvqa
from symvqa.datasets.gqa.steps import read_steps
from symvqa.models.parser.steps import StepGrammar
from symvqa.synthetic.questions.phrasebook import Phrasebook
from symvqa.training.parser.task import outline

CONFIGS = Path(__file__).parents[2] / "benchmarks" / "shipped"


@pytest.fixture(scope="module")
def grammar():
    return StepGrammar(symvqa.load_domain("gqa"))


def tokens(grammar, question):
    lexicon = grammar.lexicon
    return lexicon.tokens(lexicon.split(question))


@pytest.mark.parametrize(
    ("question", "steps", "program"),
    [
        (
            "How many teddy bears are on the bed?",
            "select: bed->relate: teddy bear,on,s->count",
            'select(bed) | relate(on) | filter("teddy bear") | count',
        ),
        (
            "Who rides the man's horse?",
            "select: man->relate: horse,of,s->relate: person,riding,s->exist",
            "select(man) | relate(of) | filter(horse) | relate(riding) | filter(person) | exist",
        ),
        (
            "Is the T-shirt wet and red?",
            "select: t-shirt->verify: red->select: t-shirt->verify: wet->and",
            'select("t-shirt") | pick | verify(wet and red)',
        ),
        (
            "Is the girl short or tall?",
            "select: girl->choose: tall|short",
            "select(girl) | pick | choose(height.short, tall)",
        ),
        ("Are there more than 2 cats?", "select: cats->count >: 2", "count(select(cats)) > 2"),
    ],
)
def test_words_are_copied_in_the_domains_spelling(grammar, question, steps, program):
    read = tokens(grammar, question)
    assert grammar.program(grammar.spell(grammar.written(steps), read), read) == symvqa.parse(program, "gqa")


def test_gqas_own_steps_keep_their_program(grammar):
    steps = "select: cat (1)->relate: sofa,on,o (2) [0]->filter color: not(red) [1]->query: material [2]"
    read = tokens(grammar, "What is the sofa that is not red and that the cat is on made of?")
    assert grammar.program(grammar.spell(read_steps(steps), read), read) == symvqa.program_from_gqa(steps)


def test_the_words_of_a_phrase_are_all_accounted_for(grammar):
    read = tokens(grammar, "Is there a purple garbage can lid?")
    symbols = grammar.spell(grammar.written("select: garbage can lid->exist"), read)
    assert [token.text for token in grammar.uncopied(read, symbols)] == ["is", "there", "a", "purple"]


def test_the_phrasebook_keeps_its_meaning(grammar):
    drawn = islice(Phrasebook(CONFIGS / "photograph-phrasebook.txt", grammar.domain).draw(0), 400)
    kept = 0
    for question, text in ((question, text) for question, text in drawn if text):
        read, steps = tokens(grammar, question), grammar.written(text)
        try:
            symbols = grammar.spell(steps, read)
        except symvqa.InputError as error:
            assert "the question does not have" in str(error)
        else:
            kept += outline(grammar.program(symbols, read).root) == outline(grammar.meaning(steps).root)
    assert kept > 360


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("select: cat->jump", "no step like"),
        ("count", "takes a Set"),
        ("select: cat->exist->count", "takes a Set"),
        ("select: cat->select: dog->count", "no step takes the result"),
    ],
)
def test_faulty_steps_are_refused(grammar, steps, message):
    with pytest.raises(symvqa.InputError, match=message):
        grammar.written(steps)
