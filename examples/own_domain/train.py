"""Correct a detector's class scores from the answers to questions, in bare JAX with Optax.

It reads the folder that make_data.py writes, and saves the corrected scenes there. Given no folder, it
first makes the data itself.
"""

import dataclasses
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import make_data
import numpy as np
import optax

import symvqa

DOMAIN = symvqa.load_domain(Path(__file__).with_name("shelves.toml"))
PRODUCT = DOMAIN.attributes[0]
BATCH, STEPS = 64, 300
OPTIMIZER = optax.adam(0.02)


def corrected(weights, scenes, embeddings):
    """The scenes with new product scores. Boxes, relations and confidences stay the detector's."""
    logits = jnp.log(scenes.concepts[..., PRODUCT.columns] + 1e-4) + embeddings @ weights
    concepts = scenes.concepts.at[..., PRODUCT.columns].set(jax.nn.softmax(logits))
    return dataclasses.replace(scenes, concepts=concepts)


@jax.jit
def step(weights, state, programs, scenes, embeddings, targets):
    def loss(weights):
        return symvqa.loss(programs, corrected(weights, scenes, embeddings), targets)

    value, gradients = jax.value_and_grad(loss)(weights)
    updates, state = OPTIMIZER.update(gradients, state)
    return optax.apply_updates(weights, updates), state, value


def main(folder):
    questions = symvqa.read_questions(folder / "train.json", DOMAIN)
    scenes = symvqa.read_detections(folder / "detections.json", DOMAIN, images=questions.images)
    # Repeated boxes are gone. An object's id is the position of its record in the file.
    records = np.where(scenes.mask, scenes.object_ids(), 0).astype(int)
    embeddings = np.load(folder / "embeddings.npy")[records]

    # A data set's programs are many and varied, so they train under the approximation.
    programs, index = questions.pack("meanfield").specialised(), questions.scene_index(scenes)
    targets = symvqa.encode(programs, questions.answers)
    batches = np.random.default_rng(0).choice(len(index), (STEPS, BATCH))

    weights = jnp.zeros((embeddings.shape[-1], len(PRODUCT.values)))
    state = OPTIMIZER.init(weights)
    for number, batch in enumerate(batches):
        photos = index[batch]
        weights, state, value = step(
            weights, state, programs[batch], scenes[photos], embeddings[photos], targets[batch]
        )
        if number % 100 == 0:
            print(f"step {number}: loss {value:.3f}")
    symvqa.save_scenes(corrected(weights, scenes, embeddings), folder / "corrected.json")


if __name__ == "__main__":
    if not sys.argv[1:]:
        make_data.main(make_data.FOLDER)
    main(Path(sys.argv[1]) if sys.argv[1:] else make_data.FOLDER)
