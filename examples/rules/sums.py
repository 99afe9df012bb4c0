"""Learn to read handwritten digits from nothing but the sums of two numbers, of any length."""

import handwriting
import numpy as np

import symvqa

DOMAIN = symvqa.load_domain({"attributes": {"digit": {"values": list(range(10))}}})


def program(length):
    """The objects are the first number's digits as they are written, and then the second's."""
    places = [10 ** (length - 1 - at % length) for at in range(2 * length)]
    return " + ".join(f"{place} * query(object({at}), digit)" for at, place in enumerate(places))


def loss_for(length):
    packed = symvqa.pack(program(length), DOMAIN)

    def loss(logits, sums):
        return symvqa.loss(packed, symvqa.Scenes.from_logits({"digit": logits}, domain=DOMAIN), sums)

    return packed, loss


def sums_of(digits):
    length = digits.shape[1] // 2
    return (digits[:, :length] + digits[:, length:]) @ 10 ** np.arange(length)[::-1]


def main(data=None, length=1, steps=2000, seed=0):
    (training, testing), rng = handwriting.digits(data), np.random.default_rng(seed)
    # Each image is in just one sum.
    examples, tests = (
        rng.permutation(len(labels))[len(labels) % (2 * length) :].reshape(-1, 2 * length)
        for labels in (training.labels, testing.labels)
    )
    packed, loss = loss_for(length)
    answers = symvqa.encode(packed, sums_of(training.labels[examples]))
    read = handwriting.train(
        loss, training, examples, answers, outputs=10, steps=steps, batch=max(8, 64 // length), seed=seed
    )
    found = read(testing.pixels[:, 0]).argmax(1)
    right_sums = sums_of(found[tests]) == sums_of(testing.labels[tests])
    return {"digits": (found == testing.labels).mean(), "sums": right_sums.mean()}


if __name__ == "__main__":
    for name, share in main(**handwriting.options(length=1, steps=2000)).items():
        print(f"{name}: {share:.1%}")
