"""The manual's examples run, and its tables say what the code does."""

import doctest
import json
import re

import pytest

import symvqa
from symvqa.language import limits
from symvqa.language.frontend.checker import prelude
from symvqa.language.operations import OPERATIONS
from tests.manual import PAGES, ROOT, blocks

LANGUAGE = PAGES["language.md"]


def test_the_programs_of_the_language_reference_and_of_the_examples_give_their_answers():
    shown = [example for block in blocks("language.md", "svq") for example in block.strip().split("\n\n")]
    expected = dict(re.split(r"\s*# gives ", example) for example in shown)
    records = json.loads((ROOT / "examples/questions.json").read_text())["questions"]
    assert len(expected) > 10 and len(records) == 30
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


def test_every_link_leads_to_a_file_and_a_heading():
    for name, text in PAGES.items():
        folder = ROOT if name == "README.md" else ROOT / "docs"
        for target, heading in re.findall(
            r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", re.sub(r"`[^`]*`", "", text)
        ):
            path = folder / (target or name)
            assert path.exists(), (name, target)
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if heading else [""]
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], (
                name
            )
