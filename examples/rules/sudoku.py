"""Learn to tell four digits apart from nothing but whether 4x4 Sudoku boards are valid."""

import itertools

import handwriting
import numpy as np

import symvqa

CELLS = np.arange(16)
GROUPS = {"row": CELLS // 4, "column": CELLS % 4, "block": CELLS // 8 * 2 + CELLS % 4 // 2}
DOMAIN = symvqa.load_domain({"attributes": {name: {"values": [0, 1, 2, 3]} for name in ("digit", *GROUPS)}})
VALID = symvqa.pack(
    """
    def unique_in(x, group) = no(intersect(same(x, group), same(x, digit)))
    all(scene, x => unique_in(x, row) and unique_in(x, column) and unique_in(x, block))
    """,
    DOMAIN,
)
# Bool arrays are certain, even under `jit`.
LAYOUT = {name: np.eye(4, dtype=bool)[groups] for name, groups in GROUPS.items()}


def scenes(logits):
    return symvqa.Scenes.from_logits({"digit": logits} | LAYOUT, domain=DOMAIN)


def loss(logits, valid):
    return symvqa.loss(VALID, scenes(logits), valid)


def boards(count, rng):
    """Half are valid. The others have one cell changed."""
    rows = np.array(list(itertools.permutations(range(4))))
    filled = rows[np.indices([len(rows)] * 4).reshape(4, -1).T].reshape(-1, 16)
    for groups in GROUPS.values():
        filled = filled[(np.sort(groups * 4 + filled, 1) == CELLS).all(1)]
    chosen, valid = rng.choice(filled, count), np.arange(count) % 2 == 0
    chosen[~valid, rng.integers(16, size=count // 2)] += rng.integers(1, 4, count // 2)
    return chosen % 4, valid


def main(data=None, steps=600, seed=0):
    (training, testing), rng = handwriting.digits(data), np.random.default_rng(seed)
    written, valid = boards(2000, rng)
    examples, tests = training.showing(written[:1000], rng), testing.showing(written[1000:], rng)
    read = handwriting.train(
        loss, training, examples, valid[:1000], outputs=4, steps=steps, batch=16, seed=seed
    )
    logits = read(testing.pixels[:, 0])
    says_valid = np.exp(symvqa.log_likelihood(VALID, scenes(logits[tests]), True)) > 0.5
    # The rules treat the digits alike, so they cannot say which is which.
    found, true = logits[testing.labels < 4].argmax(1), testing.labels[testing.labels < 4]
    digits = max((np.array(names)[found] == true).mean() for names in itertools.permutations(range(4)))
    return {"digits, up to their names": digits, "boards": (says_valid == valid[1000:]).mean()}


if __name__ == "__main__":
    for name, share in main(**handwriting.options(steps=600)).items():
        print(f"{name}: {share:.1%}")
