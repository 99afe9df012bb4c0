"""Learn which edges of a 4x4 grid are open from nothing but whether a path joins two of its corners.

Each edge is shown as a handwritten digit, and is open if that is 4 or more.
"""

import handwriting
import jax.numpy as jnp
import numpy as np
from scipy.sparse.csgraph import connected_components

import symvqa

DOMAIN = symvqa.load_domain(
    {"attributes": {"kind": {"values": ["node"]}}, "relations": {"link": {"symmetric": True}}}
)
CROSSES = symvqa.pack("among(object(15), reach(object(0), link))", DOMAIN)
NODES = np.indices((4, 4)).reshape(2, -1).T
EDGES = np.triu(abs(NODES[:, None] - NODES).sum(-1) == 1)


def scenes(logits):
    """From `[batch, 24, 1]`. `possible` says that no other pair can be linked, which `jit` would hide."""
    links = jnp.zeros((len(logits), 16, 16)).at[:, *EDGES.nonzero()].set(logits[..., 0])
    return symvqa.Scenes.from_logits({}, {"link": links}, possible={"link": EDGES}, domain=DOMAIN)


def loss(logits, crosses):
    return symvqa.loss(CROSSES, scenes(logits), crosses)


def has_a_path(digits):
    links = np.zeros((16, 16))
    links[EDGES] = digits >= 4
    parts = connected_components(links, directed=False)[1]
    return parts[0] == parts[15]


def main(data=None, steps=1000, seed=0):
    (training, testing), rng = handwriting.digits(data), np.random.default_rng(seed)
    written = rng.integers(10, size=(12000, 24))
    crosses = np.array([has_a_path(digits) for digits in written])
    examples, tests = training.showing(written[2000:], rng), testing.showing(written[:2000], rng)
    read = handwriting.train(
        loss, training, examples, crosses[2000:], outputs=1, steps=steps, batch=32, seed=seed
    )
    logits = read(testing.pixels[:, 0])
    says_yes = np.exp(symvqa.log_likelihood(CROSSES, scenes(logits[tests]), True)) > 0.5
    edges = (logits[:, 0] > 0) == (testing.labels >= 4)
    return {"edges": edges.mean(), "paths": (says_yes == crosses[:2000]).mean()}


if __name__ == "__main__":
    for name, share in main(**handwriting.options(steps=1000)).items():
        print(f"{name}: {share:.1%}")
