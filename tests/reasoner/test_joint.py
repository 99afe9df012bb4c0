"""A parser and a reasoner together."""

import jax
import numpy as np
from flax import nnx

from symvqa.models.saving import SHIPPED
from symvqa.synthetic import QuestionOptions, generate
from symvqa.training.config import make_task, read_config

JOINT = """
model = "joint"
steps = 10
batch = 2
questions = 2
beam = 2
parser = "parser.toml"
network = { semantics = "minmax", features = 8, embedding = 8 }
data = [{ questions = "questions.json", scenes = "scenes.json" }]
"""
PARSER = f"""
model = "parser"
steps = 1
batch = 2
start = '{SHIPPED / "clevr-parser"}'
data = [{{ questions = "questions.json", programs = 4 }}]
"""


def test_the_answers_gradient_reaches_both_models(tmp_path):
    generate(tmp_path, 4, question_options=QuestionOptions(per_scene=2, length="short"))
    (tmp_path / "joint.toml").write_text(JOINT)
    (tmp_path / "parser.toml").write_text(PARSER)
    task = make_task(read_config(tmp_path / "joint.toml"))
    assert task.batch(2)[1] is None
    batch = jax.device_put(task.prepare(task.model, task.batch(3)))
    assert batch[1].asked.real.reshape(4, 2)[:, 0].all()

    def from_answers(model):
        return task.loss(model, batch, jax.random.key(0))[1]["answers"]

    gradients = nnx.jit(nnx.grad(from_answers))(task.model)
    for part in ("parser", "reasoner"):
        sizes = [np.abs(leaf).max() for leaf in jax.tree.leaves(gradients[part])]
        assert np.isfinite(sizes).all() and max(sizes) > 0
