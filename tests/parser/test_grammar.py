"""Programs to symbols and back, and that the decoder can write nothing else."""

import re
from itertools import islice
from pathlib import Path
from random import Random

import jax
import numpy as np
import pytest

import symvqa
from symvqa.inference.semantics import MEANFIELD
from symvqa.language.crisp_scene import CrispScene
from symvqa.language.operations import CORE
from symvqa.language.reference import Reference
from symvqa.models.parser.architecture import SYMBOLS
from symvqa.models.parser.automaton import Automaton
from symvqa.models.parser.grammar import REFUSE
from symvqa.models.parser.operations import OperationGrammar
from symvqa.models.parser.tokens import split
from symvqa.synthetic.questions.phrasebook import Phrasebook
from symvqa.synthetic.scenes import sample_scene
from symvqa.training.parser.config import TextSource
from symvqa.training.parser.examples import aligned
from symvqa.training.parser.recombination import Recombiner
from symvqa.training.parser.sources import records

CLEVR = symvqa.load_domain()
GRAMMAR = OperationGrammar(CLEVR)
LEXICON = GRAMMAR.lexicon
CONFIGS = Path(__file__).parents[2] / "benchmarks" / "shipped"


def example(question, program):
    return aligned(LEXICON.tokens(split(question)), GRAMMAR.spell(symvqa.parse(program)), GRAMMAR)


def short(symbols):
    return " ".join(symbol.rpartition(":")[2].rpartition(".")[2] for symbol in symbols)


def test_every_core_operation_has_a_symbol():
    assert {symbol.partition("/")[0] for symbol in GRAMMAR.symbols} >= CORE - {"select"}


@pytest.mark.parametrize(
    "source",
    [
        TextSource(grammar="full", count=300),
        TextSource(phrasebook=CONFIGS / "parser-phrasebook.txt", count=400),
    ],
)
def test_symbols_keep_the_meaning_of_programs(source):
    scenes = [CrispScene.from_record(sample_scene(1, index).to_clevr(), CLEVR) for index in range(8)]
    programs = [record for record in records(source, GRAMMAR, 0) if record.program]
    assert len(programs) > 250
    for question, program, *_ in programs:
        again = GRAMMAR.program(example(question, str(program))[0].symbols)
        assert list(map(Reference(again), scenes)) == list(map(Reference(program), scenes)), question


@pytest.mark.parametrize(
    ("question", "program", "symbols"),
    [
        (
            "How many big cubes are left of the ball?",
            "the(sphere) | relate(left) | filter(cube, large) | count",
            "count large cube relate left unique sphere scene",
        ),
        (
            "Count what is behind the ball and left of the cube.",
            "intersect(the(cube) | relate(left), the(sphere) | relate(inverse(front))) | count",
            "count intersect relate behind unique sphere scene relate left unique cube scene",
        ),
        (
            "Do the cube and the ball differ in size?",
            "query(the(cube), size) != query(the(sphere), size)",
            "not/Bool alike unique cube scene unique sphere scene size",
        ),
    ],
)
def test_symbols_follow_the_order_of_the_words(question, program, symbols):
    assert short(example(question, program)[0].symbols) == symbols


@pytest.mark.parametrize(
    "program",
    [
        "count(scene) > 21",
        "commonest(scene, color) == query(the(cube), color)",
        "which(many: count(scene) > 3, few: count(scene) <= 3)",
        "scene | where(x => exist(scene | where(y => related(x, left, y))))",
    ],
)
def test_a_program_without_symbols_is_refused(program):
    with pytest.raises(symvqa.InputError, match="the parser"):
        GRAMMAR.spell(symvqa.parse(program))


@pytest.mark.parametrize("bare", [False, True])
def test_any_path_through_the_automaton_is_a_well_typed_program(farm, bare):
    grammar = OperationGrammar(
        symvqa.load_domain({"attributes": {"state": {"values": ["on"]}}}) if bare else farm
    )
    automaton, rng, count = Automaton(grammar), np.random.default_rng(0), 300
    allowed, advance = jax.jit(automaton.allowed), jax.jit(automaton.advance)
    # Each path has its own liking for operations, so that some run into the limit on length.
    liking = np.outer(
        rng.uniform(-2, 3, count), [bool(production.slots) for production in grammar.productions.values()]
    )
    progress, written = automaton.start((count,)), []
    for step in range(SYMBOLS):
        scores = np.where(allowed(progress, step), liking + rng.gumbel(size=liking.shape), -np.inf)
        assert np.isfinite(scores.max(-1)).all()
        written.append(scores.argmax(-1).astype(np.int32))
        progress = advance(progress, written[-1])
    assert not np.asarray(progress.stack).any()

    paths = [[grammar.symbols[symbol] for symbol in row if symbol] for row in np.transpose(written)]
    assert max(map(len, paths)) == SYMBOLS
    assert bare or set().union(*paths) >= set(grammar.symbols[1:])
    for path in (path for path in paths if path != [REFUSE]):
        try:
            # Each step goes through the type checker.
            if MEANFIELD.can_run(program := grammar.program(path)):
                MEANFIELD.lower(program)
        except symvqa.InputError as error:
            # A long path may pass one of the language's limits on size, but never fail its types.
            assert re.search("more than (4,096 operations|7 picks)", str(error))
            assert len(path) > SYMBOLS / 2


def test_recombining_moves_a_clause_with_its_own_words():
    recombiner = Recombiner(
        [
            example(
                "How many things are left of the cube and are behind the ball?",
                "intersect(the(cube) | relate(left), the(sphere) | relate(behind)) | count",
            ),
            example(
                "Is there a ball with the same size as the cube?",
                "the(cube) | same(size) | filter(sphere) | exist",
            ),
            example(
                "Count the balls with the same size as the cube.",
                "the(cube) | same(size) | filter(sphere) | count",
            ),
        ]
    )
    rng = Random(0)
    made = {
        (" ".join(short([token.symbol]) or token.form for token in tokens), short(symbols))
        for tokens, symbols in (recombiner.draw(rng, 1) for _ in range(1000))
    }
    assert (
        "how many <sort>s are left of the cube and with the same size as the cube",
        "count intersect relate left unique cube scene same size unique cube scene",
    ) in made
    for words, symbols in made:
        names = [symbol for symbol in symbols.split() if symbol in CLEVR.names]
        assert [word for word in words.split() if word in CLEVR.names] == names
        assert ("and" in words.split()) == ("intersect" in symbols)


def test_phrases_that_could_be_either_mention_are_not_recombined():
    program = "the(cube) | relate(left) | filter(cube) | count"
    assert example("How many cubes are left of the cube?", program)[1]
    assert not example("There is a cube; how many cubes are left of it?", program)[1]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("[noun]\n1 a => b", r"needs a section \[question\]"),
        ("[question]\nhow many => count(scene)", "line 2: expected"),
        (
            "[question]\n1 {colr} => exist(select({colr}))",
            "line 2: unknown section `colr`; did you mean `color`",
        ),
        ("[question]\n1 {color} => count({color})", r"rules.txt: \w+: `count` needs a Set"),
        ("[question]\n1 very {question} => {question}", "nest more than"),
    ],
)
def test_a_faulty_phrasebook_is_refused(tmp_path, rules, message):
    (tmp_path / "rules.txt").write_text(rules)
    with pytest.raises(symvqa.InputError, match=message):
        records(TextSource(phrasebook=tmp_path / "rules.txt", count=1), GRAMMAR, 0)


def test_a_phrasebook_inflects_and_fills_its_programs(tmp_path):
    (tmp_path / "rules.txt").write_text(
        "[question]\n1 count {noun+} {place+} => {place:{noun}}->count\n1 why => !\n"
        "[place]\n1 that <is/are> on a {noun-} => select: {noun}->relate: $,on,s\n"
        "[noun]\n1 box</es>, m<an/en>"
    )
    drawn = dict(islice(Phrasebook(tmp_path / "rules.txt", CLEVR).draw(0), 100))
    assert len(drawn) == 5
    assert drawn["Count men that are on a box"] == "select: box->relate: men,on,s->count"
    assert drawn["Why"] is None
