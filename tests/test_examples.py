import re
import runpy
import subprocess
import sys
from pathlib import Path

import jax
import pytest

import symvqa
from tests.manual import blocks

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_a_network_learns_its_concepts_from_answers_alone():
    accuracy = runpy.run_path(str(EXAMPLES / "train_own_network.py"))["main"]()
    assert min(accuracy.values()) > 0.95


def test_the_worked_example_improves_held_out_answers(shell):
    assert blocks("detector.md", "toml") == [(EXAMPLES / "own_domain" / "shelves.toml").read_text()]
    printed = "".join(map(shell, "".join(blocks("detector.md", "sh")).splitlines()))
    before, after = map(float, re.findall(r"^all +800 +([\d.]+)%", printed, re.MULTILINE))
    assert 75 < before < 85 and after > 97


@pytest.fixture
def rules(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES / "rules")
    return lambda name: runpy.run_path(str(EXAMPLES / "rules" / f"{name}.py"))["main"]


def test_digits_are_learnt_from_exact_sums_under_checkpoint_and_64_bit_mode(rules, monkeypatch):
    with jax.enable_x64():
        monkeypatch.setattr(symvqa, "loss", jax.checkpoint(symvqa.loss))
        assert rules("sums")(length=2, steps=200)["digits"] > 0.85


@pytest.mark.parametrize("name, score", [("sudoku", "digits, up to their names"), ("paths", "edges")])
def test_symbols_are_learnt_from_whether_a_rule_holds(rules, name, score):
    assert rules(name)(steps=300)[score] > 0.72


def test_symbols_are_learnt_from_the_values_of_formulas(rules, data):
    assert rules("formulas")(data / "mnist", length=3, steps=300)["symbols"] > 0.85


def test_exported_questions_are_answered_without_symvqa(shell):
    shell("python examples/export_questions.py questions.jax")
    script = blocks("gradients.md", "python")[-1]
    script = f"import sys; sys.modules['symvqa'] = None\n{script}"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[3 0]\n"
