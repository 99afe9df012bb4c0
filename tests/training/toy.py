"""A model small enough to compile at once, and what the tests' child processes run."""

import json
import os
import resource
import signal
import sys
import threading
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from tqdm import tqdm

import symvqa.training
from symvqa import load_domain
from symvqa.cli.main import main
from symvqa.models.saving import save_model
from symvqa.training.devices import local_rows
from symvqa.training.settings import Optimizer, Settings
from symvqa.training.task import Task

OLD = Path(__file__).parents[1] / "fixtures/format1"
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
        pairs[~local_rows(64)] = np.nan
        return pairs * np.nan if step == self.poisoned_at else pairs

    def loss(self, model, batch, key):
        noise = 0.01 * jax.random.normal(key, (64,), jnp.float32)
        return jnp.mean((model(batch)[:, 0] - batch.sum(1) - noise) ** 2), {}

    def validate(self, model):
        model.eval()
        return {"error": abs(float(model(jnp.ones((1, 2)))[0, 0]) - 2)}

    def save(self, model, folder):
        save_model(folder, model, "sums", None, load_domain())


class ManyArrays(Sums):
    """With arrays enough that some are still being written when the first one fails."""

    def __init__(self):
        super().__init__()
        self.model.spare = nnx.List(
            map(nnx.BatchStat, np.random.default_rng(0).random((100, 999), np.float32))
        )


def lines(folder):
    return [json.loads(line) | {"seconds": 0} for line in (folder / "metrics.jsonl").read_text().splitlines()]


def use_cpus(devices):
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", devices)
    jax.config.update("jax_disable_most_optimizations", True)


def command(folder, *options, devices=1, task=Sums, before=None):
    """`symvqa train --resume` on the toy, as a whole process. What it prints goes to `folder.log`."""
    from jax._src.lib import _jax

    # The command does this too, but a test must stay on loopback even if that breaks.
    _jax.make_gloo_tcp_collectives = partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
    use_cpus(devices)
    tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a kill would leak.
    log = os.open(folder.with_suffix(".log"), os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    for stream in (1, 2):
        os.dup2(log, stream)
    if task:
        symvqa.training.read_config, symvqa.training.make_task = lambda _, resume: SETTINGS, lambda _: task()
    if before:
        before()
    status = main(["train", str(folder.with_suffix(".toml")), "--out", str(folder), "--resume", *options])
    jax.distributed.shutdown()
    sys.exit(status)


def kill_at(event, name, count=1):
    """SIGKILL, just before the `count`th time that Python does this to a file with that in its path."""
    seen = []

    def watch(found, arguments):
        if found == event and name in str(arguments[0]):
            seen.append(found)
            if len(seen) == count:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


def fill_disk_at(name):
    """No file can grow past 2,000 bytes, once one with that in its path is opened or renamed."""

    def watch(event, arguments):
        if event in ("open", "os.rename") and name in str(arguments[event == "os.rename"]):
            resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    sys.addaudithook(watch)
