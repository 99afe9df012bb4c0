"""What holds of generated questions, from the grammar and from the official templates alike."""

import re
import subprocess
import sys
from collections import Counter, defaultdict
from functools import cache
from statistics import mean

import pytest

from symvqa.datasets.clevr.programs import program_from_nodes
from symvqa.language.answers import answer_text
from symvqa.language.crisp_scene import CrispScene
from symvqa.language.domain import Concept
from symvqa.language.domain_file import load_domain
from symvqa.language.errors import InputError
from symvqa.language.frontend.checker import parse
from symvqa.language.ir import CONSTANT, Type, node, walk
from symvqa.language.operations import CORE
from symvqa.language.program import Program
from symvqa.language.reference import Reference
from symvqa.synthetic.options import SceneOptions
from symvqa.synthetic.questions import QuestionGenerator, QuestionOptions
from symvqa.synthetic.questions.families import LONGEST_SHORT
from symvqa.synthetic.scenes import sample_scene, sample_scenes

CLEVR = load_domain("clevr")
SCENE = parse("scene").root


@cache
def scenes(count):
    return [scene.to_clevr() for scene in sample_scenes(5, count)]


@cache
def asked(count=30, **options):
    """Each question's record, with its parsed program and its scene."""
    ask = QuestionGenerator(QuestionOptions(**{"language": "full"} | options))
    worlds = [(ask(scene), CrispScene.from_record(scene, CLEVR)) for scene in scenes(count)]
    return [(question, read(question), world) for questions, world in worlds for question in questions]


def read(question):
    assert ("program" in question) != ("program_text" in question)
    return (
        program_from_nodes(question["program"]) if "program" in question else parse(question["program_text"])
    )


def value(step, world):
    return Reference(Program(step, CLEVR))(world).answer


def replace(step, old, new):
    """The set with one of its own steps replaced. Referents stay as they are."""
    if step is old:
        return new
    if step.type is not Type.SET:
        return step
    return node(step.operation, tuple(replace(argument, old, new) for argument in step.arguments), step.type)


@pytest.fixture(params=["grammar", "templates"])
def source(request):
    if request.param == "grammar":
        return {}
    return {"templates": request.getfixturevalue("data") / "clevr" / "templates"}


@pytest.mark.parametrize(
    "options", [{"count": 300}, {"redundancy": "rd-"}, {"redundancy": "rd+"}, {"length": "long"}], ids=str
)
def test_the_reference_is_certain_of_every_answer(source, options):
    for question, program, world in asked(**options, **source):
        outcome = Reference(program)(world)
        assert outcome.validity == pytest.approx(1), question
        assert [answer_text(answer) for answer in outcome.distribution] == [question["answer"]], question


def test_no_hop_is_idle(source):
    checked = 0
    for question, program, world in asked(count=300, **source)[:1500]:
        # These are spelt with several steps, of which only the whole has to be needed.
        if re.search("between|where|others|all_different", question.get("program_text", "")):
            continue
        steps = [step for step in program.steps if step.type is not Type.SET]
        sets = [argument for step in steps for argument in step.arguments if argument.type is Type.SET]
        hops = [step for step in program.steps if step.operation in ("relate", "same")]
        sets += [hop.arguments[0] for hop in hops if hop.arguments[0].type is Type.SET]
        for hop in hops:
            assert any(value(replace(s, hop, SCENE), world) != value(s, world) for s in sets), question
            checked += 1
    assert checked > 500


def test_a_query_does_not_mention_its_answer(source):
    for question, program, _ in asked(count=300, **source):
        for query in (step for step in program.steps if step.operation == "query"):
            described = query.arguments[0].arguments[0]
            said = [
                argument.detail for argument in described.arguments if isinstance(argument.detail, Concept)
            ]
            assert query.detail not in [concept.attribute for concept in said], question


def test_the_text_is_a_clean_sentence_about_the_programs_colors(source):
    color = CLEVR.attributes[0]
    for question, program, _ in asked(count=300, **source):
        text = question["question"]
        assert re.fullmatch(r"[A-Z][\w',;:.?-]*( \w[\w',;:.?-]*)+", text), text
        assert not re.search(r"\ba [aeio]|\b(a|the|is|has|that) \1\b", text), text
        words = [meaning for word in re.findall(r"\w+", text.lower()) for meaning in CLEVR.meanings(word)]
        constants = [node.detail for node in walk(program.root) if node.operation == CONSTANT]
        in_text, in_program = (
            {meaning.mask for meaning in found if isinstance(meaning, Concept) and meaning.attribute == color}
            for found in (words, constants)
        )
        assert in_text == in_program, question


def test_every_family_is_asked_and_balanced(source):
    answers = defaultdict(Counter)
    for question, _, _ in asked(count=300, **source):
        answers[question["question_family_index"]][question["answer"]] += 1
    families = QuestionGenerator(QuestionOptions(language="full", **source)).families
    assert answers.keys() == families.keys()
    for number, given in answers.items():
        assert max(given.values()) <= min(0.5, families[number].share) * given.total() + 2, families[
            number
        ].name


def test_the_number_of_adjectives_does_not_tell_whether_something_exists():
    ask, answers = QuestionGenerator(QuestionOptions(language="clevr", length="short")), defaultdict(list)
    for question in (question for scene in scenes(300) for question in ask(scene)):
        functions = [step["function"] for step in question["program"]]
        if functions[-1] == "exist" and "unique" not in functions:
            answers[len(functions) > 4].append(question["answer"] == "yes")
    assert [mean(answers[detailed]) for detailed in (False, True)] == pytest.approx([0.5, 0.5], abs=0.1)


def test_the_grammar_uses_every_core_operation_and_nests_where():
    steps = [step for _, program, _ in asked(count=300) for step in walk(program.root)]
    assert {step.operation for step in steps} >= CORE
    assert any(step.operation == "where" and step.height > 1 for step in steps)


def test_the_default_language_gives_only_node_lists():
    assert QuestionOptions().language == "clevr"
    assert all("program" in question for question, _, _ in asked(language="clevr"))
    assert any("program_text" in question for question, _, _ in asked(count=300))


def spare_concepts(program, world):
    """For each "the", how many of its concepts could each be dropped."""
    for step in program.steps:
        if step.operation == "unique":
            chain, spare = [step.arguments[0]], 0
            while chain[-1].operation == "filter":
                spare += len(value(replace(chain[0], chain[-1], chain[-1].arguments[0]), world)) == 1
                chain.append(chain[-1].arguments[0])
            yield spare


def test_redundancy_sets_how_many_concepts_are_spare(source):
    spare = {}
    for level in ("rd-", "rd", "rd+"):
        questions = asked(redundancy=level, language="clevr", **source)
        spare[level] = mean(n for _, program, world in questions for n in spare_concepts(program, world))
    assert spare["rd-"] == 0
    assert 0.3 < spare["rd"] < spare["rd+"] - 0.7


@pytest.mark.parametrize("length", ["short", "long"])
def test_length_sets_the_number_of_steps(source, length):
    questions = asked(length=length, **source)
    assert len(questions) > 285
    longer = {len(q["program"]) > LONGEST_SHORT for q, _, _ in questions if "program" in q}
    assert longer == {length == "long"}
    steps = mean(len(program.steps) for _, program, _ in questions)
    assert steps > 10 if length == "long" else steps < 8


def test_a_seed_fixes_the_questions(source):
    def run(seed):
        return list(map(QuestionGenerator(QuestionOptions(**source), seed), scenes(5)))

    assert run(1) == run(1) != run(2)


def test_questions_need_no_jax_and_are_the_same_in_every_process():
    script = (
        "import sys; from symvqa.synthetic.questions import *; from symvqa.synthetic.scenes import *;"
        "ask = QuestionGenerator(QuestionOptions());"
        "print([ask(scene.to_clevr()) for scene in sample_scenes(5, 40)]); assert 'jax' not in sys.modules"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert printed.strip() == str(list(map(QuestionGenerator(QuestionOptions()), scenes(40))))


@pytest.mark.parametrize("objects", [0, 1, 2, 12])
def test_a_scene_gets_the_questions_that_it_allows_and_none_twice(source, objects):
    scene = sample_scene(0, 0, SceneOptions(min_objects=objects or 1, max_objects=objects or 1)).to_clevr()
    if not objects:
        scene |= {"objects": [], "relationships": {}}
    questions = QuestionGenerator(QuestionOptions(per_scene=150, **source))(scene)
    assert len(questions) == {0: 0, 12: 150}.get(objects, len(questions))
    assert len({str(question.get("program") or question["program_text"]) for question in questions}) == len(
        questions
    )
    world = CrispScene.from_record(scene, CLEVR)
    assert all(
        answer_text(Reference(read(question))(world).answer) == question["answer"] for question in questions
    )


def test_skewed_scenes_still_get_their_questions(source):
    ask = QuestionGenerator(QuestionOptions(**source))
    skewed = sample_scenes(0, 60, SceneOptions(distribution="long"))
    assert sum(len(ask(scene.to_clevr())) for scene in skewed) > 590


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"per_scene": -1}, "0 or more"),
        ({"redundancy": "rd++"}, "did you mean `rd\\+`"),
        ({"length": "x"}, "short"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        QuestionOptions(**options)
