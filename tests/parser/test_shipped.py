"""The shipped parser, from Python and from the command line."""

import json
from pathlib import Path

import pytest

import symvqa
from symvqa.cli.main import main
from symvqa.models.parser.tokens import split
from symvqa.models.saving import SHIPPED

ROOT = Path(__file__).parents[2]
QUESTION = "How many red things are left of the big ball?"


@pytest.fixture(scope="module")
def parser():
    return symvqa.load_parser()


@pytest.fixture
def command(parser, monkeypatch, capsys):
    """Runs a command. The parser is loaded once for all of them, since each load compiles again."""
    monkeypatch.setattr("symvqa.models.parser.parser.load_parser", lambda folder, domain: parser)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("question", "program"),
    [
        (QUESTION, "select(large, sphere) | unique | relate(left) | filter(red) | count"),
        ("What's the colour of the leftmost cube?", "select(cube) | most(left) | query(color)"),
        ("Are all of the shiny things blue?", "select(metal) | all(blue)"),
        ("Is the golden block matte or glossy?", "select(yellow, cube) | unique | choose(rubber, metal)"),
        ("Which objects are not red?", "select(not red)"),
        ("Are there more than 12 teal objects?", "select(cyan) | count > 12"),
        (
            "What color is the ball farthest from the cube?",
            "farthest(select(sphere), the(cube)) | query(color)",
        ),
        (
            "Is there a red cube or is there a blue ball?",
            "exist(select(red, cube)) or exist(select(blue, sphere))",
        ),
        (
            "Are most of the objects metallic or matte?",
            "let a = count(select(metal)); let b = count(select(rubber)); which(metal: a > b, rubber: b > a)",
        ),
        (
            "Does every cube have a sphere to its right?",
            "all(select(cube), x => exist(relate(x, right) | filter(sphere)))",
        ),
        (
            "How many cubes have no ball in front of them?",
            "select(cube) | where(x => no(relate(x, front) | filter(sphere))) | count",
        ),
        ("Add 3 cubes. How many cubes are there?", "count(select(cube)) + 3"),
        ("Subtract 2 small things. How many objects are left?", "count(scene) - 2"),
        (
            "What color are the two cubes?",
            "given(select(cube), count(select(cube)) == 2) | pick | query(color)",
        ),
        ("What color is the object?", "scene | unique | query(color)"),
        ("What shape is the third thing from the left?", "nth(scene, 3, left) | query(shape)"),
        (
            "what shape is closest to the tiny cylinder",
            "nearest(scene, unique(select(small, cylinder))) | query(shape)",
        ),
        (
            "What size is the thing between the green ball and the cube?",
            "between(unique(select(green, sphere)), the(cube)) | unique | query(size)",
        ),
    ],
)
def test_everyday_wording(parser, question, program):
    assert parser.parse(question).candidates[0].program == symvqa.parse(program)


@pytest.mark.parametrize("relation", ["left of", "right of", "behind", "in front of"])
@pytest.mark.parametrize(
    ("word", "side"), [("leftmost", "left"), ("rightmost", "right"), ("rearmost", "behind")]
)
def test_a_superlative_keeps_its_own_direction_after_a_relation(parser, relation, word, side):
    named = relation.removeprefix("in ").removesuffix(" of")
    program = f"select(cube) | most({side}) | relate({named}) | filter(red) | exist"
    reading = parser.parse(f"Is there a red thing {relation} the {word} cube?")
    assert reading.candidates[0].program == symvqa.parse(program)


@pytest.mark.parametrize(
    "typed",
    [
        "  HOW many RED things,  are left of the big ball ?!",
        "how many red things are left of the big ball",
        "How mnay red thigns are left of the big bal?",
        "How many rde things are leftof teh big balll?",
        "How\tmany r\u00e9d things\nare left of the \u201cbig\u201d ball\uff1f",
    ],
)
def test_case_punctuation_and_slips_change_nothing(parser, typed):
    assert parser.parse(typed) == parser.parse(QUESTION)


@pytest.mark.parametrize(
    ("question", "doubt"),
    [
        ("", "no words"),
        (" ?! ", "no words"),
        ("What is the weather?", "unknown word `weather`"),
        ("How many black cubes are there?", "`black`"),
        ("Is there a kite behind the lube?", "unknown words `kite`, `lube`"),
        ("How many cats are there?", "`cats`"),
        ("Are there > 2 cubes?", "`>`"),
        ("\u6709\u51e0\u4e2a\u7acb\u65b9\u4f53", "unknown word"),
        ("What color is the", "no program"),
        ("cube the of many is left red", "no program"),
        ("How many cubes are there? What color is the ball?", "no program"),
        ("How many " + "red " * 70 + "cubes?", "longer than 64 words"),
        ("x" * 10**6, "longer than"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_not_understood(parser, question, doubt):
    reading = parser.parse(question)
    assert not reading.candidates
    assert doubt in reading.doubt


def test_a_referent_that_is_not_there_is_not_guessed(parser):
    scene = symvqa.read_scenes(ROOT / "examples" / "scene.json")[0]
    replies = parser.ask(
        ["What size is the green cube?", "What color is the ball?", "How many balls?"], scene
    )
    assert [reply.status for reply in replies] == ["no_referent", "ambiguous", "ok"]


def test_bad_arguments(parser, farm):
    scenes = symvqa.read_scenes(ROOT / "examples" / "scene.json")
    for call, message in (
        (lambda: parser.parse([None]), "a question is text"),
        (lambda: parser.parse(QUESTION, beam=0), "the beam is 0"),
        (lambda: parser.parse(QUESTION, confidence=70), "the confidence is 70"),
        (lambda: parser.ask([QUESTION] * 3, scenes, [0, 0]), "3 questions for 2 scenes"),
        (lambda: symvqa.load_parser(domain=farm), "train a model for that one"),
        (lambda: symvqa.load_parser(SHIPPED / "clevr-perception"), "not a parser model"),
    ):
        with pytest.raises(symvqa.InputError, match=message):
            call()


def test_ask(command, data):
    image = min((data / "clevr" / "train" / "images").iterdir())
    scenes = json.loads((data / "clevr" / "train" / "scenes.json").read_text())["scenes"]
    objects = next(scene for scene in scenes if scene["image_filename"] == image.name)["objects"]
    status, out, _ = command("ask", image, "How many cylinders are there?", "--json")
    got = json.loads(out)
    assert (status, got["answer"]) == (0, str(sum(entity["shape"] == "cylinder" for entity in objects)))
    assert (got["program"], got["status"]) == ("select(cylinder) | count", "ok")
    assert got["probability"] > 0.9
    assert command("ask", image, "what is the weather?")[:2] == (
        1,
        "not understood: unknown word `weather`\n",
    )
    assert command("ask", "absent.png", QUESTION)[0] == 2


def test_eval_from_text_ignores_programs(command, data, tmp_path):
    train = data / "clevr" / "train"
    questions = json.loads((train / "questions.json").read_text())["questions"]
    # One length of question is enough here, and each other would be compiled too.
    asked = [
        question | {"program": "nonsense"}
        for question in questions
        if 16 < len(split(question["question"])) <= 24
    ][:300]
    asked += [asked[0] | {"question": "Who is there?"}, asked[0] | {"question": None}]
    (tmp_path / "questions.json").write_text(json.dumps({"questions": asked}))
    arguments = "eval", "--questions", tmp_path / "questions.json", "--scenes", train / "scenes.json"
    status, out, err = command(*arguments, "--from-text", "--json")
    got = json.loads(out)
    assert (status, got["count"], got["accuracy"], got["failures"]) == (
        0,
        301,
        300 / 301,
        {"not_understood": 1},
    )
    assert "1 with no text" in err
    assert "needs --from-text" in command(*arguments, "--parser", "folder")[2]


@pytest.mark.parametrize(
    ("text", "trained", "tested"),
    [
        ("clevr/human_questions.txt", "parser-labels.json", "human_labels.json"),
        ("gqa/train/daquar_questions.txt", "photograph-labels.json", "daquar_labels.json"),
    ],
)
def test_training_labels_leave_out_the_lines_that_test_the_parser(data, text, trained, tested):
    lines = (data / text).read_text().splitlines()
    trained, tested = (
        {tuple(split(lines[label["line"] - 1])) for label in json.loads(path.read_text())["labels"]}
        for path in (ROOT / "benchmarks" / "shipped" / trained, ROOT / "benchmarks" / "english" / tested)
    )
    assert len(trained) > 3000 and len(tested) > 190
    assert not trained & tested


@pytest.mark.parametrize("name", ["clevr-parser", "photograph-parser"])
def test_the_weights_are_small(name):
    assert sum(path.stat().st_size for path in (SHIPPED / name).iterdir()) < 8_000_000


@pytest.mark.parametrize(
    ("question", "program"),
    [
        ("Are only the cubes shiny?", "select(metal) | all(cube)"),
        ("Is neither cube red?", "no(given(select(cube), count(select(cube)) == 2) | filter(red))"),
        ("Aren't there any green things?", "exist(select(green))"),
        ("Are there 2 or 3 cubes?", "count(select(cube)) == 2 or count(select(cube)) == 3"),
        ("Is the cube closer to the camera than the ball?", "related(the(cube), front, the(sphere))"),
        ("What is the second most common color?", None),
        ("Are there twenty one cubes?", None),
        ("Is the big ball red, green or blue?", None),
        ("Which color is not present?", None),
        ("Is the picture red?", None),
        ("Add 3 cubes. How many balls are there?", None),
    ],
)
def test_a_question_is_not_answered_as_something_near(parser, question, program):
    found = [candidate.program for candidate in parser.parse(question).candidates]
    assert found[:1] in ([], [program and symvqa.parse(program)])


def test_no_rival_brings_in_a_number_or_an_attribute(parser):
    for question in ("Are there no cubes?", "Are there more than 5 objects?"):
        assert len(parser.parse(question).candidates) == 1


@pytest.fixture(scope="module")
def photographs():
    return symvqa.load_parser(domain="gqa")


@pytest.mark.parametrize(
    ("question", "program"),
    [
        (
            "How many dogs are left of the man in the red shirt?",
            "select(shirt) | filter(red) | relate(in) | filter(man) | relate(left) | filter(dogs) | count",
        ),
        (
            "What's the woman holding?",
            "select(woman) | relate(inverse(holding)) | pick | query(name)",
        ),
        ("Is there a marmoset or a TV?", "exist(select(marmoset)) or exist(select(television))"),
        ("How many maroon bean bags are there?", 'select("bean bags") | filter(maroon) | count'),
        ("Is the boy's hat not blue?", "not (select(boy) | relate(of) | filter(hat) | pick | verify(blue))"),
    ],
)
def test_questions_about_photographs(photographs, question, program):
    assert photographs.parse(question).candidates[0].program == symvqa.parse(program, "gqa")


@pytest.mark.parametrize(
    "question",
    [
        "Why is the dog barking?",
        "What is the third book from the left about?",
        "Tell me a joke",
        "cat the of",
        "",
    ],
)
def test_what_no_program_asks_of_a_photograph(photographs, question):
    assert not photographs.parse(question).candidates


def test_new_words_share_one_domain(photographs):
    first, second, known = (
        reading.candidates[0].program
        for reading in photographs.parse(
            ["Is there a quokka?", "How many theremins are there?", "Is there a cat?"]
        )
    )
    assert first.domain is second.domain and first.domain.meanings("quokka")
    assert known.domain is photographs.domain
