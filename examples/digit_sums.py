"""Learn to read handwritten digits from nothing but the sums of pairs, with a network written in Equinox.

The images are scikit-learn's copy of the UCI optical digits, by E. Alpaydin and C. Kaynak.
It needs `pip install equinox scikit-learn`.
"""

import equinox as eqx
import jax
import numpy as np
import optax
from sklearn.datasets import load_digits

import symvqa

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
# A pair is one object with two attributes.
DOMAIN = symvqa.load_domain({"attributes": {"first": {"values": DIGITS}, "second": {"values": DIGITS}}})
HELD_OUT, BATCH = 397, 64
OPTIMIZER = optax.adamw(3e-3)


def adds_up_to(total):
    ways = [f"first.{DIGITS[a]} and second.{DIGITS[total - a]}" for a in range(10) if 0 <= total - a < 10]
    return f"exist(select({' or '.join(ways)}))"


PROGRAMS = symvqa.pack([adds_up_to(total) for total in range(19)], DOMAIN)


def perceive(network, pairs):
    """From images of shape (pairs, 2, 64), scenes of one object each."""
    logits = jax.vmap(jax.vmap(network))(pairs)
    return symvqa.Scenes.from_logits({"first": logits[:, :1], "second": logits[:, 1:]}, domain=DOMAIN)


@eqx.filter_jit
def step(network, state, pairs, sums):
    # Each pair's sum picks the one whose answer has to be yes.
    gradients = eqx.filter_grad(lambda model: symvqa.loss(PROGRAMS[sums], perceive(model, pairs), True))(
        network
    )
    updates, state = OPTIMIZER.update(gradients, state, eqx.filter(network, eqx.is_array))
    return eqx.apply_updates(network, updates), state


def accuracy(seed, steps=1000):
    """Train on 700 pairs, with each image in one, and score single digits that were in none."""
    rng, data = np.random.default_rng(seed), load_digits()
    images = (data.data / 8 - 1).astype(np.float32)
    held_out, rest = np.split(rng.permutation(len(images)), [HELD_OUT])
    pairs, sums = images[rest.reshape(-1, 2)], data.target[rest.reshape(-1, 2)].sum(1)
    network = eqx.nn.MLP(64, 10, width_size=128, depth=1, key=jax.random.key(seed))
    state = OPTIMIZER.init(eqx.filter(network, eqx.is_array))
    for batch in rng.integers(len(pairs), size=(steps, BATCH)):
        network, state = step(network, state, pairs[batch], sums[batch])
    return float((jax.vmap(network)(images[held_out]).argmax(1) == data.target[held_out]).mean())


if __name__ == "__main__":
    for seed in range(3):
        print(f"seed {seed}: {accuracy(seed):.1%} of {HELD_OUT} held-out digits")
