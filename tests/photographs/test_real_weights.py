import numpy as np
import pytest

import symvqa
from symvqa.models.photographs.checkpoint import Unavailable
from symvqa.scenes.geometry import sigmoid

TEXTS = ["a photo of a banana", "plate", "T-shirt's café 42?"]

# For each text: its best patch in GQA's image 2386621, with that patch's score and box, as computed by
# transformers 5.27's OwlViTForObjectDetection.
RECORDED = [
    (156, 0.18852, [0.47399, 0.22953, 0.61444, 0.31192]),
    (366, 0.57187, [0.06284, 0.29322, 0.40839, 0.67023]),
    (314, 0.0761, [0.08174, 0.5405, 0.12371, 0.57448]),
]


def test_the_published_model_matches_pytorch_and_finds_things(data):
    domain = {"attributes": {"kind": {"values": ["spoon", "plate", "giraffe"]}}}
    try:
        detector = symvqa.load_perception(domain=domain)
    except Unavailable as error:
        pytest.skip(str(error))
    path = data / "gqa" / "images" / "2386621.jpg"
    patches = detector.look(path).patches
    scores = sigmoid(patches.logits(detector.texts(TEXTS)))
    for column, (patch, score, box) in zip(scores.T, RECORDED, strict=True):
        assert column.argmax() == patch
        np.testing.assert_allclose([column[patch], *patches.boxes[patch]], [score, *box], atol=1e-3)

    scene = detector.scene(path)
    spoons, plates, giraffes = (scene.existence[:, None] * scene.concepts[:, :3]).T
    assert spoons.max() > 0.8 and plates.max() > 0.8 and giraffes.sum() < 0.2
    np.testing.assert_allclose(scene.boxes[spoons.argmax()], [0, 196, 140, 261], atol=12)
