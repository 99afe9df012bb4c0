"""Generated scenes with noisy object features, for the benchmarks of learned concepts."""

import json

import numpy as np
import safetensors.numpy

import symvqa
from symvqa.synthetic import generate


def write_features(scenes, path, size=256, noise=1.0):
    """Each object is 3 times its one-hot attributes plus Gaussian noise, turned into `size` dimensions."""
    truth, rng = symvqa.read_scenes(scenes), np.random.default_rng(0)
    facts = 3 * np.asarray(truth.concepts)[..., :-1]
    turn = np.linalg.qr(rng.normal(size=(size, facts.shape[-1])))[0].T
    centres = np.zeros((*truth.mask.shape, 2))
    for row, scene in zip(centres, json.loads(scenes.read_text())["scenes"], strict=True):
        row[: len(scene["objects"])] = [entity["pixel_coords"][:2] for entity in scene["objects"]]
    arrays = {
        "features": np.ascontiguousarray((facts + noise * rng.normal(size=facts.shape)) @ turn, np.float32),
        "boxes": np.concatenate([centres - 20, centres + 20], -1).astype(np.float32),
        "counts": np.asarray(truth.mask).sum(1),
    }
    safetensors.numpy.save_file(arrays, path)


def data_table(folder, scenes, held_out, noise=1.0, **options):
    """Generates a data set once, and gives its table for a config."""
    if not (folder / "features.safetensors").exists():
        generate(folder, scenes, overwrite=True, **options)
        write_features(folder / "scenes.json", folder / "features.safetensors", noise=noise)
    files = {"questions": "questions.json", "features": "features.safetensors", "scenes": "scenes.json"}
    return (
        "[[data]]\n"
        + "".join(f"{k} = '{folder / v}'\n" for k, v in files.items())
        + f"held_out = {held_out}\n"
    )
