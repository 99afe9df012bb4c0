"""A parser for a new domain, from programs and then from answers."""

import json
from random import Random

import numpy as np
import pytest

import symvqa
from symvqa.cli.main import main
from symvqa.training import train
from symvqa.training.config import make_task, read_config
from symvqa.training.parser.answers import Rewarded, program_weights, resampled

RULES = """
[question]
1 how many {color} {kind} are there => count(select({color}, {kind}))
1 is there a {kind} => exist(select({kind}))
1 is [the|that] {color} one west of the {kind} => related(the({color}), west, the({kind}))
"""
UNTRAINED = """
model = "parser"
domain = "{domain}"
steps = 1
network = {{ width = 32, layers = 1 }}
operations = ["count", "exist", "related", "unique"]
data = [{{ phrasebook = "rules.txt", count = 50 }}]
"""
TUNED = """
model = "parser"
start = "start"
steps = 130
batch = 8
optimizer = { learning_rate = 0.02 }
noise = { garbled = 0 }
answers = { programs = 8, floor = 0, after = 0.7 }
data = [{ questions = "questions.json", scenes = "scenes.json" }, { phrasebook = "rules.txt", count = 300 }]
"""


def test_programs_teach_a_new_domain_and_answers_a_new_word(farm_file, farm, tmp_path):
    (tmp_path / "rules.txt").write_text(RULES)
    (tmp_path / "start.toml").write_text(UNTRAINED.format(domain=farm_file))
    start = make_task(read_config(tmp_path / "start.toml"))
    # A mark that training hardly moves, to show that the run begins from these weights.
    start.model.words.embedding[...] = start.model.words.embedding[...].at[1].set(7.0)
    start.save(start.model, tmp_path / "start")
    assert (
        symvqa.load_parser(tmp_path / "start").parse("Tally each pony").doubt
        == "unknown words `tally`, `each`"
    )

    rng, kinds = Random(0), ("cow", "sheep dog", "pony")
    herds = [rng.choices(kinds, k=6) for _ in range(40)]
    scenes = [{"objects": [{"kind": kind, "color": "white"} for kind in herd]} for herd in herds]
    questions = [
        {"question": f"Tally each {kind}", "answer": herd.count(kind), "image_index": index}
        for index, herd in enumerate(herds)
        for kind in kinds[:2]
    ]
    (tmp_path / "scenes.json").write_text(json.dumps({"scenes": scenes}))
    (tmp_path / "questions.json").write_text(json.dumps({"questions": questions}))
    (tmp_path / "tuned.toml").write_text(TUNED)
    assert main(["train", str(tmp_path / "tuned.toml"), "--out", str(tmp_path / "run")]) == 0
    parser = symvqa.load_parser(tmp_path / "run")
    assert (parser.network.words.embedding[1] > 5).all()
    for question, program in (
        ("Tally each pony", "count(select(pony))"),
        ("How many black sheep dog are there?", 'count(select(black, "sheep dog"))'),
        ("Is the orange one west of the orange?", "related(the(color.orange), west, the(kind.orange))"),
    ):
        assert parser.parse(question).candidates[0].program == symvqa.parse(program, farm)


@pytest.mark.parametrize("estimator", ["marginal", "reinforce"])
def test_the_weights_give_the_gradient_of_their_objective(estimator):
    """With three programs whose logits are the parameters, the gradient of log p(k) is onehot(k) - p."""
    rng, chances, rewards = np.random.default_rng(0), np.array([0.5, 0.3, 0.2]), np.array([0.0, 1.0, 0.5])
    exact = chances * (rewards - chances @ rewards) / (chances @ rewards if estimator == "marginal" else 1)
    count = 20_000
    drawn = (
        np.tile(np.arange(3), (count, 1)) if estimator == "marginal" else rng.choice(3, (count, 4), p=chances)
    )
    tried = Rewarded(drawn[..., None], np.log(chances)[drawn], rewards[drawn])
    rows, columns, weights = resampled(program_weights(tried, estimator), rng)
    assert weights @ (np.eye(3)[drawn[rows, columns]] - chances) / count == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("data = [{ count = 5 }]", "give one of"),
        ('data = [{ grammar = "full" }]', "with `count`"),
        ('data = [{ grammar = "clevr", count = 5, held_out = 5 }]', "none to train on"),
        ('data = [{ grammar = "clevr", count = 5, programs = 0 }]', "no question has a program"),
        ('answers = {}\ndata = [{ grammar = "clevr", count = 5 }]', "needs questions with an answer"),
        ('operations = ["cont"]\ndata = [{ grammar = "clevr", count = 5 }]', "did you mean `count`"),
        ('synonyms = { rde = ["ruby"] }\ndata = [{ grammar = "clevr", count = 5 }]', "did you mean `red`"),
    ],
)
def test_a_config_that_cannot_train_is_refused(tmp_path, lines, message):
    (tmp_path / "parser.toml").write_text(f'model = "parser"\nsteps = 1\n{lines}')
    with pytest.raises(symvqa.InputError, match=message):
        train(tmp_path / "parser.toml", tmp_path / "run")


def test_an_open_vocabulary_with_too_few_questions_is_told_to_give_more(tmp_path):
    (tmp_path / "rules.txt").write_text("[question]\n1 how many dogs are there => select: dogs->count")
    (tmp_path / "parser.toml").write_text(
        'model = "parser"\ndomain = "gqa"\nsteps = 1\nnetwork = { open = true }\n'
        'data = [{ phrasebook = "rules.txt", count = 2 }]'
    )
    with pytest.raises(symvqa.InputError, match="give more questions"):
        train(tmp_path / "parser.toml", tmp_path / "run")
