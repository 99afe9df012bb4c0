"""Each model's step, without running it: the data that a process reads, and what an accelerator is given."""

import re
from concurrent.futures import ProcessPoolExecutor
from unittest.mock import patch

import jax
import msgspec
import numpy as np
import pytest
from flax import nnx

from symvqa.datasets.inputs.images import read_picture
from symvqa.training.config import make_task, read_config
from symvqa.training.devices import Devices
from symvqa.training.step import stepping
from tests.training.toy import OLD, SETTINGS, Sums, use_cpus

FILES = f"questions = '{OLD}/data/questions.json', scenes = '{OLD}/data/scenes.json'"
CONFIGS = {
    "perception": f"""start = '{OLD}/perception'
precision = "bfloat16"
cache_gb = 0
objectives = {{ answers = 1, questions = 2 }}
augmentation = {{ compress = 0.7 }}
data = [{{ folder = '{OLD}/data' }}]""",
    "parser": f"start = '{OLD}/parser'\nprecision = 'tensorfloat32'\ndata = [{{ {FILES} }}]",
    "reasoner": f"""questions = 2
cache_gb = 0
network = {{ semantics = "minmax", weights = true }}
data = [{{ {FILES}, images = '{OLD}/data/images' }}]""",
    "joint": f"""questions = 1
after = 0
parser = "parser.toml"
network = {{ semantics = "minmax" }}
data = [{{ {FILES} }}]""",
}


def task_of(kind, folder):
    for name, text in CONFIGS.items():
        (folder / f"{name}.toml").write_text(f'model = "{name}"\nsteps = 9\nbatch = 4\n{text}')
    # Compiling a model's initialisers takes longer than all that is tested here.
    with (
        patch("symvqa.training.parser.task.initialised", zeros),
        patch("symvqa.training.reasoner.task.initialised", zeros),
    ):
        return make_task(read_config(folder / f"{kind}.toml"))


def zeros(build, seed):
    graph, state = nnx.split(nnx.eval_shape(lambda: build(rngs=nnx.Rngs(0))))
    return nnx.merge(
        graph, jax.device_put(jax.tree.map(lambda array: np.zeros(array.shape, array.dtype), state))
    )


def no_programs(graph, weights, tokens, beam, *_):
    shape = len(tokens.forms), beam
    return jax.device_put((np.zeros((*shape, 64), np.int32), np.full(shape, -np.inf)))


def lowered(kind, folder):
    task = task_of(kind, folder)
    _, state, advance = stepping(task, task.config)
    with patch("symvqa.training.reasoner.joint.search", no_programs):
        batch = Devices(task.config).divided(task.prepare(task.model, task.batch(0)))
    exported = jax.export.export(advance, platforms=["cuda", "tpu"])(state, batch, 0, 1)
    return (
        exported.nr_devices,
        {out_aval.dtype.name for out_aval in exported.out_avals},
        exported.mlir_module(),
    )


@pytest.fixture(scope="module")
def four_devices(processes):
    with ProcessPoolExecutor(1, processes, use_cpus, (4,)) as pool:
        yield pool


@pytest.mark.parametrize("kind", CONFIGS)
def test_it_lowers_for_four_gpus_or_tpus_at_the_stated_precision(kind, tmp_path, four_devices):
    devices, types, module = four_devices.submit(lowered, kind, tmp_path).result()
    assert (devices, types) == (4, {"float32", "int32"})
    assert "manual_computation" in module, "each device should run loops of its own"
    assert not re.search(r"custom_call @\w*callback|stablehlo\.(infeed|outfeed|send|recv)", module)

    products = re.findall(r"stablehlo\.(?:dot_general|convolution)\b.*", module)
    halved = [product for product in products if "bf16" in product]
    assert bool(halved) == (kind == "perception") and products
    assert sum("bf16" in line for line in module.splitlines() if "stablehlo.while" in line) == 0
    stated = r"\bHIGH\b" if kind == "parser" else "HIGHEST"
    assert [product for product in products if product not in halved and not re.search(stated, product)] == []


@pytest.mark.parametrize(
    ("kind", "reader"), [("perception", "training.perception.data"), ("reasoner", "datasets.inputs.located")]
)
def test_two_processes_each_read_a_part_of_the_same_batch(kind, reader, tmp_path, monkeypatch):
    task, read = task_of(kind, tmp_path), []
    if kind == "reasoner":
        task.data._devices = 2
    whole = jax.tree.leaves(task.batch(3))
    monkeypatch.setattr(
        f"symvqa.{reader}.read_picture", lambda *given: read.append(1) or read_picture(*given)
    )
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    for process in range(2):
        monkeypatch.setattr(jax, "process_index", lambda index=process: index)
        read.clear()
        for found, wanted in zip(jax.tree.leaves(task.batch(3)), whole, strict=True):
            np.testing.assert_array_equal(np.split(found, 2)[process], np.split(wanted, 2)[process])
        assert 2 <= len(read) <= (2 if kind == "perception" else 3)


def test_a_step_in_bfloat16_moves_nothing_and_stays_close_to_float32():
    losses = []
    for precision in ("float32", "bfloat16"):
        settings = msgspec.structs.replace(SETTINGS, precision=precision)
        (_, state, advance), devices = stepping(Sums(), settings), Devices(settings)
        given = (
            jax.device_put(state, devices.everywhere),
            *devices.divided((Sums().batch(0), np.int32(0), np.int32(1))),
        )
        with jax.transfer_guard("disallow"):
            metrics = advance(*given)[1]
        losses.append(float(metrics["loss"]))
    assert losses[0] != losses[1] == pytest.approx(losses[0], rel=0.02)
