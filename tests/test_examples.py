import re
import runpy
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np

import symvqa
from tests.manual import blocks

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_a_network_learns_its_concepts_from_answers_alone():
    accuracy = runpy.run_path(str(EXAMPLES / "train_own_network.py"))["main"]()
    assert min(accuracy.values()) > 0.95


def test_the_tutorial_answers_as_shown_and_training_improves_held_out_answers(shell):
    assert blocks("tutorial.md", "toml") == [(EXAMPLES / "own_domain" / "shelves.toml").read_text()]
    for session in blocks("tutorial.md", "console"):
        line, shown = session.removeprefix("$ ").split("\n", 1)
        assert shell(line) == shown
    printed = "".join(map(shell, "".join(blocks("tutorial.md", "sh")).splitlines()))
    before, after = map(float, re.findall(r"^all +800 +([\d.]+)%", printed, re.MULTILINE))
    assert 75 < before < 85 and after > 97


def test_digits_are_learnt_from_exact_sums_under_checkpoint_and_64_bit_mode(monkeypatch):
    with jax.enable_x64():
        monkeypatch.setattr(symvqa, "loss", jax.checkpoint(symvqa.loss))
        example = runpy.run_path(str(EXAMPLES / "digit_sums.py"))
        assert example["accuracy"](0, steps=200) > 0.9
        first, second = np.random.default_rng(0).dirichlet(np.ones(10), (2, 1))
        pair = symvqa.Scenes.from_probabilities({"first": first, "second": second}, domain=example["DOMAIN"])
        found = symvqa.execute(example["PROGRAMS"], pair).distribution[:, 1]
    np.testing.assert_allclose(found, np.convolve(first[0], second[0]), atol=1e-6)


def test_exported_questions_are_answered_without_symvqa(shell):
    shell("python examples/export_questions.py questions.jax")
    script = blocks("embedding.md", "python")[-1]
    script = f"import sys; sys.modules['symvqa'] = None\n{script}"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[3 0]\n"
