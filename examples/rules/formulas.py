"""Learn to read digits and operators from nothing but the values of formulas such as 7 - 3 / 4 * 2."""

from fractions import Fraction

import handwriting
import numpy as np

import symvqa

DOMAIN = symvqa.load_domain(
    {
        "attributes": {
            "digit": {"values": list(range(1, 10))},
            "operator": {"values": handwriting.OPERATORS},
        },
        # `term` is the product so far, once operator i is read. `ended` is one that this operator ends, or 0.
        "definitions": """
            def at(i) = query(object(i), digit)
            def is(i, c) = verify(object(i), c)
            def term(t, i) = if(is(i, times), t * at(i + 1), if(is(i, div), t / at(i + 1),
                                if(is(i, plus), at(i + 1), -at(i + 1))))
            def ended(t, i) = if(is(i, plus or minus), t, 0)
        """,
    }
)
PROGRAMS = {
    3: "ended(at(0), 1) + term(at(0), 1)",
    5: "let a = at(0); let b = term(a, 1); ended(a, 1) + ended(b, 3) + term(b, 3)",
    7: "let a = at(0); let b = term(a, 1); let c = term(b, 3); "
    "ended(a, 1) + ended(b, 3) + ended(c, 5) + term(c, 5)",
}


def scenes(logits):
    return symvqa.Scenes.from_logits({"digit": logits[..., :9], "operator": logits[..., 9:]}, domain=DOMAIN)


def value(labels):
    terms = [Fraction(labels[0])]
    for operator, digit in zip(labels[1::2], map(Fraction, labels[2::2]), strict=True):
        last = terms.pop()
        terms += ([last, digit], [last, -digit], [last * digit], [last / digit])[operator - 10]
    return sum(terms)


def main(data=None, length=3, steps=600, seed=0):
    (training, testing), rng = handwriting.digits_and_operators(data), np.random.default_rng(seed)
    is_digit = np.arange(length) % 2 == 0
    written, tests = rng.integers(np.where(is_digit, 1, 10), np.where(is_digit, 10, 14), (2, 5000, length))
    packed = symvqa.pack(PROGRAMS[length], DOMAIN)
    read = handwriting.train(
        lambda logits, values: symvqa.loss(packed, scenes(logits), values),
        training,
        training.showing(written, rng),
        symvqa.encode(packed, [value(labels) for labels in written.tolist()]),
        outputs=13,
        steps=steps,
        batch=32,
        seed=seed,
    )
    logits = read(testing.pixels[:, 0])[testing.showing(tests, rng)]
    found = np.where(is_digit, 1 + logits[..., :9].argmax(-1), 10 + logits[..., 9:].argmax(-1))
    right = [value(ours) == value(true) for ours, true in zip(found.tolist(), tests.tolist(), strict=True)]
    return {"symbols": (found == tests).mean(), "values": np.mean(right)}


if __name__ == "__main__":
    for name, share in main(**handwriting.options(length=3, steps=600)).items():
        print(f"{name}: {share:.1%}")
