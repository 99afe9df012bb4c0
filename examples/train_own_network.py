"""Train your own network through the executor, from nothing but the answers to questions.

The network sees a noisy feature vector for each object and has to learn its colour and its shape.
"""

import jax
import numpy as np
import optax
from flax import nnx

import symvqa

OBJECTS, FEATURES, SCENES, BATCH, STEPS = 4, 16, 4000, 128, 400
COLORS, SHAPES = ["red", "green", "blue"], ["cube", "ball"]
DOMAIN = symvqa.load_domain({"attributes": {"color": {"values": COLORS}, "shape": {"values": SHAPES}}})


class Network(nnx.Module):
    def __init__(self, rngs):
        self.hidden = nnx.Linear(FEATURES, 32, rngs=rngs)
        self.color = nnx.Linear(32, len(COLORS), rngs=rngs)
        self.shape = nnx.Linear(32, len(SHAPES), rngs=rngs)

    def __call__(self, features):
        hidden = nnx.relu(self.hidden(features))
        return {"color": self.color(hidden), "shape": self.shape(hidden)}


def make_data(rng):
    """Features, and one question with its answer for each scene. The labels are kept only to score with."""
    colors, shapes = rng.integers(3, size=(SCENES, OBJECTS)), rng.integers(2, size=(SCENES, OBJECTS))
    features = rng.normal(size=(3, FEATURES))[colors] + rng.normal(size=(2, FEATURES))[shapes]
    texts, answers = [], []
    for own_colors, own_shapes in zip(colors, shapes, strict=True):
        color, shape = rng.integers(3), rng.integers(2)
        if rng.random() < 0.5:
            texts.append(f"select({COLORS[color]}) | count")
            answers.append((own_colors == color).sum())
        else:
            texts.append(f"exist(select({COLORS[color]}, {SHAPES[shape]}))")
            answers.append(((own_colors == color) & (own_shapes == shape)).any())
    return (
        features + 0.5 * rng.normal(size=features.shape),
        texts,
        answers,
        {"color": colors, "shape": shapes},
    )


@nnx.jit
def step(network, optimizer, features, programs, targets):
    def loss(network):
        return symvqa.loss(programs, symvqa.Scenes.from_logits(network(features), domain=DOMAIN), targets)

    value, gradients = nnx.value_and_grad(loss)(network)
    optimizer.update(network, gradients)
    return value


def main():
    rng = np.random.default_rng(0)
    features, texts, answers, labels = make_data(rng)
    # Packed together, every slice has the same shapes, so `step` compiles once.
    programs = symvqa.pack(texts, DOMAIN)
    targets = symvqa.encode(programs, answers)
    network = Network(nnx.Rngs(0))
    optimizer = nnx.Optimizer(network, optax.adam(1e-2), wrt=nnx.Param)
    held_out = SCENES // 10
    for number in range(STEPS + 1):
        batch = rng.integers(held_out, SCENES, BATCH)
        value = step(network, optimizer, features[batch], programs[batch], targets[batch])
        if number % 100 == 0:
            print(f"step {number}: loss {value:.3f}")
    guesses = jax.tree.map(lambda logits: logits.argmax(-1), network(features[:held_out]))
    accuracy = {name: float((guesses[name] == labels[name][:held_out]).mean()) for name in labels}
    print("held-out objects:", ", ".join(f"{name} {share:.1%}" for name, share in accuracy.items()))
    return accuracy


if __name__ == "__main__":
    main()
