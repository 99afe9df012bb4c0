"""The loop, on a model small enough to compile at once."""

import json
import shutil

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
import pytest
from flax import nnx
from PIL import Image

from symvqa import InputError, load_domain
from symvqa.models.saving import load_weights, save_model
from symvqa.training.loop import fit
from symvqa.training.records import check_folder
from symvqa.training.settings import Optimizer, Settings
from symvqa.training.task import Task

SETTINGS = Settings(steps=60, log_every=5, checkpoint_every=20, optimizer=Optimizer(learning_rate=0.1))


def network():
    rngs = nnx.Rngs(0)
    return nnx.Sequential(
        nnx.BatchNorm(2, rngs=rngs), nnx.Dropout(0.02, rngs=rngs), nnx.Linear(2, 1, rngs=rngs)
    )


class Sums(Task):
    def __init__(self, *, killed_at=None, poisoned_at=None):
        self.model, self.killed_at, self.poisoned_at = network(), killed_at, poisoned_at

    def batch(self, step):
        if step == self.killed_at:
            raise KeyboardInterrupt
        pairs = np.random.default_rng(step).normal(size=(64, 2)).astype(np.float32)
        return pairs * np.nan if step == self.poisoned_at else pairs

    def loss(self, model, batch, key):
        noise = 0.01 * jax.random.normal(key, (64,), jnp.float32)
        return jnp.mean((model(batch)[:, 0] - batch.sum(1) - noise) ** 2), {}

    def validate(self, model):
        model.eval()
        return {"error": abs(float(model(jnp.ones((1, 2)))[0, 0]) - 2)}

    def save(self, model, folder):
        save_model(folder, model, "sums", None, load_domain())


def lines(folder):
    return [json.loads(line) | {"seconds": 0} for line in (folder / "metrics.jsonl").read_text().splitlines()]


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    last = fit(Sums(), SETTINGS, whole)
    assert last["validation"]["error"] < 0.2 and Image.open(whole / "curves.png").width > 100
    assert [line["step"] for line in lines(whole)] == list(range(5, 61, 5))

    with pytest.raises(KeyboardInterrupt):
        fit(Sums(killed_at=33), SETTINGS, broken)
    with (broken / "metrics.jsonl").open("a") as file:
        file.write('{"step": 35, "tra')
    fit(Sums(killed_at=19), SETTINGS, broken)
    assert (broken / "weights.safetensors").read_bytes() == (whole / "weights.safetensors").read_bytes()
    assert lines(broken) == lines(whole)
    assert fit(Sums(killed_at=59), SETTINGS, whole) == last

    with pytest.raises(InputError, match="pass --resume"):
        check_folder(whole, SETTINGS, resume=False)
    with pytest.raises(InputError, match="another `seed`"):
        check_folder(whole, msgspec.structs.replace(SETTINGS, seed=1), resume=True)
    check_folder(whole, msgspec.structs.replace(SETTINGS, workers=7), resume=True)

    for each in (broken / "checkpoints/60").rglob("d/*"):
        each.write_bytes(b"")
    with pytest.raises(InputError, match="60 is damaged"):
        fit(Sums(), SETTINGS, broken)
    shutil.rmtree(whole / "checkpoints")
    with pytest.raises(InputError, match="lost its checkpoints"):
        check_folder(whole, SETTINGS, resume=True)


def test_a_loss_that_is_not_finite_stops_with_the_last_good_checkpoint(tmp_path):
    with pytest.raises(InputError, match=r"loss is nan at step 38.*step 20 are kept"):
        fit(Sums(poisoned_at=37), SETTINGS, tmp_path)
    assert [each.name for each in (tmp_path / "checkpoints").iterdir() if each.name.isdigit()] == ["20"]
    assert np.isfinite(load_weights(tmp_path, network).layers[2].kernel[...]).all()


def test_other_files_are_never_overwritten(tmp_path):
    (tmp_path / "model.json").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        check_folder(tmp_path, SETTINGS, resume=True)
