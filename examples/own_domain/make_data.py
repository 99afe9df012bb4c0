"""Make up a shop's data: what a detector saw in photos of shelves, and questions with their true answers.

There are no real photos and no real detector. The simulated one often takes juice for milk, and water for
cola. Its embeddings tell the products apart better than its class scores do.
It writes to the folder that it is given, or to build/shelves.
"""

import json
import sys
from pathlib import Path

import numpy as np

FOLDER = Path("build/shelves")
PRODUCTS = ["milk", "juice", "cola", "water", "cereal"]
PHOTOS, HELD_OUT, QUESTIONS, FEATURES = 600, 200, 4, 16
# Row k holds the detector's mean logits for product k.
LOGITS = np.array([[4, 1, 0, 0, 0], [3, 3, 0, 0, 0], [0, 0, 4, 1, 0], [0, 0, 3, 3, 0], [0, 0, 0, 0, 4]])


def detect(rng, photo, shelf):
    """Each record with the product that it shows. Some boxes come twice, and are then less sure."""
    for place, product in enumerate(map(PRODUCTS.index, shelf)):
        scores = np.exp(LOGITS[product] + rng.normal(size=len(PRODUCTS)))
        classes = dict(enumerate((scores / scores.sum()).round(4).tolist(), 1))
        for score in [rng.uniform(0.95, 1), rng.uniform(0.05, 0.6)][: rng.choice([1, 2], p=[0.8, 0.2])]:
            box = rng.normal([10 + 90 * place, 40, 70, 160], 1.5).round(1).tolist()
            yield {"image_id": photo, "bbox": box, "score": round(score, 3), "class_scores": classes}, product


def ask(rng, shelf):
    """A program and its true answer."""
    product, other = rng.choice(PRODUCTS, 2, replace=False).tolist()
    count = shelf.count(product)
    questions = [
        (f"select({product}) | count", count),
        (f"low_on({product})", count <= 1),
        (f"count(select({product})) > count(select({other}))", count > shelf.count(other)),
    ]
    if shelf.count(other) == 1:
        before = shelf[: shelf.index(other)]
        questions.append((f"the({other}) | relate(left) | filter({product}) | count", before.count(product)))
    return questions[rng.integers(len(questions))]


def main(folder):
    rng = np.random.default_rng(0)
    detections, questions = [], {"train": [], "held_out": []}
    for photo in range(PHOTOS):
        shelf = rng.choice(PRODUCTS, rng.integers(3, 9)).tolist()
        detections += detect(rng, photo, shelf)
        questions["held_out" if photo < HELD_OUT else "train"] += [
            {"image_id": photo, "program_text": text, "answer": answer}
            for text, answer in (ask(rng, shelf) for _ in range(QUESTIONS))
        ]
    records, products = zip(*detections, strict=True)
    looks = rng.normal(size=(len(PRODUCTS), FEATURES))[list(products)]
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "embeddings.npy", rng.normal(looks).astype(np.float32))
    (folder / "detections.json").write_text(json.dumps(records))
    for name, asked in questions.items():
        (folder / f"{name}.json").write_text(json.dumps({"questions": asked}))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else FOLDER)
