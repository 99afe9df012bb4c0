"""The manual's examples run, and its tables say what the code does."""

import doctest
import json
import re
from pathlib import Path

import pytest

import symvqa
from symvqa.datasets import scene_files
from symvqa.language import limits, operations
from symvqa.language.frontend.checker import prelude
from symvqa.language.operations import OPERATIONS
from symvqa.language.reference.rules import RULES
from tests.manual import PAGES, ROOT, blocks

LANGUAGE = PAGES["language.md"]


def test_the_programs_of_the_language_reference_and_of_the_examples_give_their_answers():
    shown = [example for block in blocks("language.md", "svq") for example in block.strip().split("\n\n")]
    expected = dict(re.split(r"\s*# gives ", example) for example in shown)
    records = json.loads((ROOT / "examples/questions.json").read_text())["questions"]
    assert len(expected) >= 10 and len(records) == 30
    expected |= {record["program_text"]: str(record["answer"]) for record in records}
    for name, answer in (("more_reds", "yes"), ("odd_one_out", "[2, 3, 4]")):
        expected[(ROOT / f"examples/programs/{name}.svq").read_text()] = answer
    answers = symvqa.run(list(expected), symvqa.read_scenes(ROOT / "examples/scene.json")[0])
    found = [str(answer.status if answer.answer is None else answer.answer) for answer in answers]
    assert dict(zip(expected, found, strict=True)) == expected


def test_the_reference_has_a_row_for_each_operation_and_definition():
    for operation in OPERATIONS.values():
        row = (
            f"`{operation.usage}`",
            "that of `x`" if operation.name in ("if", "given") else operation.signatures[0].result.value,
            operation.meaning,
            operation.presupposes or "",
        )
        assert f"| {' | '.join(row)} |" in LANGUAGE
    for name, (definition, _) in prelude().items():
        assert f"`{name}({', '.join(parameter.word for parameter in definition.parameters)})`" in LANGUAGE
    for limit in (limits.OPERATIONS, limits.NESTING, limits.OBJECTS, limits.PASSES, limits.INSTRUCTIONS):
        assert f"| {limit:,} |" in LANGUAGE


def test_the_domain_page_shows_a_valid_domain(tmp_path):
    (tmp_path / "street.toml").write_text(blocks("domains.md", "toml")[0])
    program = symvqa.parse(
        "select(part, wheel) | relate(having) | filter(auto) | largest", tmp_path / "street.toml"
    )
    assert str(program) == "select(part, wheel) | relate(having) | filter(car) | largest"


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if ">>>" in text])
def test_python_sessions(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    session = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, page, None, 0)
    assert doctest.DocTestRunner().run(session).failed == 0


@pytest.mark.parametrize("page", ["index.md", "detector.md"])
def test_commands_print_what_is_shown(page, shell):
    (session,) = blocks(page, "console")
    line, shown = session.removeprefix("$ ").split("\n", 1)
    assert shell(line) == shown


def test_the_readmes_rule_gives_a_gradient():
    exec(blocks("README.md", "python")[0], names := {})
    assert names["gradient"].shape == (2, 10) and abs(names["gradient"]).max() > 0.01


def test_the_recipe_for_an_operation():
    row, rule, _ = blocks("architecture.md", "python")
    try:
        exec(row + rule, vars(operations) | {"RULES": RULES})
        scene = symvqa.Scenes.from_probabilities({"size": [[0.5, 0.5]], "material": [[0.4, 0.6]]})
        assert symvqa.run("subset(select(small), select(metal))", scene).probability == 0.8
        assert RULES["subset"](None, 0b01, 0b11) and not RULES["subset"](None, 0b11, 0b01)
        with pytest.raises(symvqa.InputError, match="`subset`"):
            symvqa.run("subset(scene, select(metal))", scene, semantics="meanfield")
    finally:
        del OPERATIONS["subset"], RULES["subset"]


def test_the_recipe_for_a_format(shell, monkeypatch):
    exec(blocks("architecture.md", "python")[-1], names := {})
    monkeypatch.setattr(scene_files, "FORMATS", (names["TABLE"], *scene_files.FORMATS))
    Path("things.csv").write_text(
        "Picture;Color;Shape\r\na.png;red;cube\r\na.png;red;sphere\r\n", "utf-8-sig"
    )
    assert shell("symvqa run 'select(red) | count' --scenes things.csv").startswith("2 ")


def test_every_file_and_benchmark_that_is_named_exists():
    text = "".join(PAGES.values())
    paths = re.findall(r"\b(?:examples|recipes|benchmarks|symvqa|tests|docs)/[\w./-]*\w", text)
    modules = [name.replace(".", "/") + ".py" for name in re.findall(r"\bbenchmarks\.[a-z][\w.]*\w", text)]
    assert paths and [path for path in paths + modules if not (ROOT / path).exists()] == []
