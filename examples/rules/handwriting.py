"""What the examples in this folder share: handwritten symbols, a small network and its training.

Without a folder of MNIST's files they use scikit-learn's copy of the UCI optical digits, by E. Alpaydin and
C. Kaynak, and operators that are drawn here. They need `pip install equinox scikit-learn`.
"""

import argparse
import gzip
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import optax
from PIL import Image, ImageDraw, ImageOps

try:
    import equinox as eqx
    from sklearn.datasets import load_digits
except ModuleNotFoundError as error:
    raise SystemExit(f"{error}; run `pip install equinox scikit-learn`") from None

OPERATORS = ["plus", "minus", "times", "div"]
STROKES = {
    "plus": [(-1, 0, 1, 0), (0, -1, 0, 1)],
    "minus": [(-1, 0, 1, 0)],
    "times": [(-1, -1, 1, 1), (-1, 1, 1, -1)],
    "div": [(-1, 0, 1, 0), (0, -1.1, 0, -0.7), (0, 0.7, 0, 1.1)],
}
"""Each operator's lines, from one point to another."""
SHIFTS = [(0, 0), *((down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right)]


class Symbols(NamedTuple):
    """`pixels` is `[images, shifts, features]`. The first shift leaves an image where it is."""

    pixels: np.ndarray
    labels: np.ndarray

    def showing(self, labels, rng):
        """For each of an array of labels, the place of some image that has it."""
        order = np.argsort(self.labels, kind="stable")
        first, last = (np.searchsorted(self.labels[order], labels, side) for side in ("left", "right"))
        return order[rng.integers(first, last)]


def options(**more):
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path, help="a folder with mnist_5k.csv.gz, t10k-* and symbols.npz")
    for name, default in {"seed": 0, **more}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    return vars(parser.parse_args())


def digits(folder=None):
    """Those to train on, and those to test on."""
    if folder is None:
        data = load_digits()
        pixels = data.data[:, None].astype(np.float32) / 16
        return Symbols(pixels[400:], data.target[400:]), Symbols(pixels[:400], data.target[:400])
    rows = np.loadtxt(folder / "mnist_5k.csv.gz", np.uint8, delimiter=",")
    images, labels = (
        np.frombuffer(
            gzip.decompress((folder / f"t10k-{name}-ubyte.gz").read_bytes()), np.uint8, offset=start
        )
        for name, start in (("images-idx3", 16), ("labels-idx1", 8))
    )
    return _symbols(rows[:, :-1], rows[:, -1], SHIFTS), _symbols(images, labels, SHIFTS[:1])


def digits_and_operators(folder=None):
    """The same, with operators as the labels 10 to 13."""
    pairs = zip(digits(folder), _hasy_operators(folder) if folder else _drawn_operators(), strict=True)
    return [Symbols(*map(np.concatenate, zip(*pair, strict=True))) for pair in pairs]


def _drawn_operators(count=640):
    """Unsteady strokes, at the 8x8 pixels of the optical digits. A quarter are for testing."""
    rng, labels, images = np.random.default_rng(0), np.arange(count) % len(OPERATORS), []
    for label in labels:
        image, centre, radius = Image.new("L", (32, 32)), rng.normal(16, 1.5, 2), rng.uniform(8, 12)
        for stroke in STROKES[OPERATORS[label]]:
            ends = centre + radius * np.reshape(stroke, (2, 2)) + rng.normal(size=(2, 2))
            ImageDraw.Draw(image).line(ends.ravel().tolist(), 255, width=int(rng.integers(3, 6)))
        images.append(np.asarray(image.reduce(4), np.float32).reshape(1, -1) / 255)
    pixels, held = np.stack(images), count // 4
    return Symbols(pixels[held:], 10 + labels[held:]), Symbols(pixels[:held], 10 + labels[:held])


def _hasy_operators(folder):
    """Every fifth is for testing."""
    data = np.load(folder / "symbols.npz")
    kept = np.isin(data["labels"], OPERATORS)
    small = (ImageOps.invert(Image.fromarray(image)).resize((20, 20)) for image in data["images"][kept])
    images = np.stack([ImageOps.expand(image, 4) for image in small])
    labels = np.array([10 + OPERATORS.index(name) for name in data["labels"][kept]])
    held = np.arange(len(labels)) % 5 == 0
    return _symbols(images[~held], labels[~held], SHIFTS), _symbols(images[held], labels[held], SHIFTS[:1])


def _symbols(images, labels, shifts):
    images = images.reshape(-1, 28, 28).astype(np.float32) / 255
    halved = [np.roll(images, shift, (1, 2)).reshape(-1, 14, 2, 14, 2).mean((2, 4)) for shift in shifts]
    return Symbols(np.stack(halved, 1).reshape(len(images), len(shifts), -1), labels.astype(int))


def train(loss, symbols, examples, answers, *, outputs, steps, batch, seed):
    """A function from pixels to logits, trained by `loss(logits, answers)`.

    Each row of `examples` has the places of some images, and is all that its answer is about.
    """
    rng, (_, shifts, features) = np.random.default_rng(seed), symbols.pixels.shape
    network = eqx.nn.MLP(features, outputs, width_size=256, depth=1, key=jax.random.key(seed))
    optimizer = optax.adamw(optax.cosine_decay_schedule(1e-2, steps), weight_decay=0.1)

    def read(network, pixels):
        return jax.vmap(network)(pixels.reshape(-1, features)).reshape(*pixels.shape[:-1], outputs)

    @eqx.filter_jit
    def step(network, state, pixels, answers):
        gradients = eqx.filter_grad(lambda network: loss(read(network, pixels), answers))(network)
        updates, state = optimizer.update(gradients, state, eqx.filter(network, eqx.is_array))
        return eqx.apply_updates(network, updates), state

    state = optimizer.init(eqx.filter(network, eqx.is_array))
    for rows in rng.integers(len(examples), size=(steps, batch)):
        pixels = symbols.pixels[examples[rows], rng.integers(shifts, size=examples[rows].shape)]
        network, state = step(network, state, pixels, answers[rows])
    return lambda pixels: np.asarray(read(network, pixels))
