"""Execution and evaluation on four CPU devices, in a process of their own, which this file is too."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec

import symvqa
from symvqa.datasets.scene_files import SceneFile
from symvqa.evaluation.accuracy import evaluate
from symvqa.inference import batches
from symvqa.synthetic import generate
from tests import meanfield

SCENES = 8
LARGE = np.random.default_rng(0).normal(size=(SCENES, 3)).astype(np.float32)
TEXTS, INDEX = ["select(large)", "select(small)"] * 3 + ["select(large)"], np.array([0, 1, 1, 3, 4, 5, 7])


def scenes_of(large):
    return symvqa.Scenes.from_logits({"size": large[..., None] * np.array([[[0, 1]]], np.float32)})


def on(kind, array):
    mesh = jax.make_mesh((2, 2), ("a", "b"), (kind, kind))
    return jax.device_put(array, NamedSharding(mesh, PartitionSpec("a")))


def check_each_device_runs_its_own_scenes():
    programs = meanfield.pack(TEXTS[0]).specialised()
    compiled = jax.jit(lambda large: symvqa.execute(programs, scenes_of(large))).lower(
        on(AxisType.Auto, LARGE)
    )
    compiled = compiled.compile()
    found = compiled(on(AxisType.Auto, LARGE)).distribution
    np.testing.assert_allclose(np.asarray(found)[:, :3], jax.nn.sigmoid(LARGE), atol=1e-6)
    assert {addressable_shard.data.shape[0] for addressable_shard in found.addressable_shards} == {
        SCENES // 4
    }
    assert not re.search(r"f32\[\d+,3,\d+\]\S* all-gather", compiled.as_text())


def check_an_uneven_batch_on_explicit_axes_has_the_loss_and_gradient():
    programs = meanfield.pack(TEXTS, semantics="minmax").specialised()
    targets = symvqa.encode(programs, [[0]] * len(TEXTS))

    def written_out(large):
        signs = np.array([1 if "large" in text else -1 for text in TEXTS])[:, None] * np.array([[1, -1, -1]])
        return -jax.nn.log_sigmoid(signs * large[INDEX]).sum(1).mean()

    found = jax.jit(jax.value_and_grad(lambda large: symvqa.loss(programs, scenes_of(large), targets, INDEX)))
    for actual, expected in zip(
        found(on(AxisType.Explicit, LARGE)), jax.value_and_grad(written_out)(LARGE), strict=True
    ):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def check_evaluation_uses_every_device(folder):
    generate(folder, 20)
    devices, execute = [], batches.execute

    def noting(*arguments, **options):
        result = execute(*arguments, **options)
        devices.append(len(result.status.sharding.device_set))
        return result

    batches.execute = noting
    report = evaluate(
        [symvqa.read_questions(folder / "questions.json")],
        SceneFile(folder / "scenes.json", "clevr"),
        "meanfield",
    )
    assert (report.scored.total(), report.accuracy, devices) == (200, 1, [4])


def test_four_devices_share_the_questions():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    done = subprocess.run(
        [sys.executable, "-m", "tests.executor.test_sharding"],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    check_each_device_runs_its_own_scenes()
    check_an_uneven_batch_on_explicit_axes_has_the_loss_and_gradient()
    with tempfile.TemporaryDirectory() as scratch:
        check_evaluation_uses_every_device(Path(scratch))
