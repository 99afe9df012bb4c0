"""The one training loop."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from orbax.checkpoint import v1 as orbax
from tqdm import tqdm

from symvqa.datasets.prefetch import cores, prefetched
from symvqa.language.errors import InputError
from symvqa.training import records
from symvqa.training.settings import Settings
from symvqa.training.task import Metrics, Task


class Diverged(InputError):
    """The loss or the weights stopped being finite."""


class State(NamedTuple):
    """Everything that a step changes."""

    weights: Any
    others: Any
    optimizer: Any


def fit(task: Task[Any], settings: Settings, out: Path, *, progress: bool = False) -> dict[str, Any]:
    """Train from the folder's last checkpoint, or from the start, and give the last line of the metrics."""
    graph, state, advance = stepping(task, settings)
    prepares = type(task).prepare is not Task.prepare

    def model() -> Any:
        return nnx.merge(graph, state.weights, state.others, copy=True)

    pause = 0.1 if sys.stderr.isatty() else 10
    records.write_config(out, settings)
    keep = orbax.training.preservation_policies.LatestN(2)
    with orbax.training.Checkpointer(
        (out / records.CHECKPOINTS).resolve(), preservation_policy=keep, cleanup_tmp_directories=True
    ) as checkpoints:
        first = saved = checkpoints.latest.step if checkpoints.latest else 0
        if first:
            try:
                state = _filled(state, checkpoints.load(first, _arrays(state)))
            except Exception as error:
                place = out / records.CHECKPOINTS / str(first)
                raise InputError(
                    f"{place} is damaged, or does not fit this model ({type(error).__name__}); "
                    "remove it to go on from the checkpoint before"
                ) from error
        log, recent = records.Log(out, first), list[Metrics]()
        began = time.monotonic() - (log.rows[-1]["seconds"] if log.rows else 0)
        batches = prefetched(
            lambda step: jax.device_put(task.batch(step)),
            range(first, settings.steps),
            settings.workers or cores(),
        )
        with (
            closing(batches),
            tqdm(
                total=settings.steps, initial=first, unit="step", disable=not progress, mininterval=pause
            ) as bar,
        ):
            for step, batch in enumerate(batches, first + 1):
                prepared = task.prepare(model(), batch) if prepares else batch
                state, metrics = advance(state, prepared, settings.seed, step)
                # Waiting for the step before this one keeps the device busy, and the queue short.
                jax.block_until_ready(recent[-1:])
                recent.append(metrics)
                bar.update()
                due = step % settings.checkpoint_every == 0 or step == settings.steps
                if not due and step % settings.log_every:
                    continue
                row: dict[str, Any] = {"step": step, "train": _means(recent, step, saved)}
                if due:
                    # A step's loss is that of the weights before it, so these have not been tried yet.
                    _means([advance(state, prepared, settings.seed, step)[1]], step, saved)
                    row["validation"] = task.validate(model())
                log.add(row | {"seconds": round(time.monotonic() - began, 1)})
                bar.set_postfix(loss=row["train"]["loss"], refresh=False)
                recent = []
                if due:
                    # The checkpoint comes last: if it exists, so does all else of its step.
                    task.save(model(), out)
                    log.plot()
                    checkpoints.save(step, _arrays(state), force=True)
                    saved = step
    return log.rows[-1] if log.rows else {}


def _split(model: nnx.Module) -> Any:
    return nnx.split(model, nnx.Param, ...)


def _optimizer(settings: Settings) -> optax.GradientTransformation:
    chosen = settings.optimizer
    rate = optax.warmup_cosine_decay_schedule(
        chosen.learning_rate / 100, chosen.learning_rate, int(chosen.warmup * settings.steps), settings.steps
    )

    def matrices(weights: Any) -> Any:
        return jax.tree.map(lambda each: each.ndim > 1, weights)

    return optax.chain(
        optax.clip_by_global_norm(chosen.clip),
        optax.adamw(rate, b2=0.99, weight_decay=chosen.weight_decay, mask=matrices),
    )


def stepping(task: Task[Any], settings: Settings) -> tuple[Any, State, Callable[..., tuple[State, Metrics]]]:
    """The model's graph, the first state, and the compiled step."""
    (graph, weights, others), optimizer = _split(task.model), _optimizer(settings)

    def advance(state: State, batch: Any, seed: Any, step: Any) -> tuple[State, Metrics]:
        def objective(weights: Any) -> Any:
            model = nnx.merge(graph, weights, state.others, copy=True)
            loss, metrics = task.loss(model, batch, jax.random.fold_in(jax.random.key(seed), step))
            return loss, ({"loss": loss, **metrics}, _split(model)[2])

        gradients, (metrics, others) = jax.grad(objective, has_aux=True)(state.weights)
        updates, moments = optimizer.update(gradients, state.optimizer, state.weights)
        weights = optax.apply_updates(state.weights, updates)
        norms = {"gradient_norm": optax.tree.norm(gradients), "weight_norm": optax.tree.norm(weights)}
        return State(weights, others, moments), metrics | norms

    return graph, State(weights, others, jax.jit(optimizer.init)(weights)), jax.jit(advance)


def _means(recent: list[Metrics], step: int, saved: int) -> dict[str, float]:
    """Of the steps up to `step`, if all is finite."""
    rows = jax.device_get(recent)
    for at, row in enumerate(rows, step + 1 - len(rows)):
        for name in ("loss", "gradient_norm", "weight_norm"):
            if not math.isfinite(row[name]):
                kept = (
                    f"the checkpoint and model of step {saved} are kept" if saved else "nothing was saved yet"
                )
                raise Diverged(
                    f"the {name.replace('_', ' ')} is {row[name]} at step {at}, so training stopped; {kept}. "
                    "A lower `learning_rate` may help"
                )
    return {name: float(f"{np.mean([row[name] for row in rows]):.6g}") for name in rows[0]}


def _arrays(state: State) -> dict[str, Any]:
    """By path, so that a checkpoint does not depend on the classes of Flax or Optax."""
    return {
        jax.tree_util.keystr(path, simple=True, separator=":"): jax.random.key_data(leaf)
        if _is_key(leaf)
        else leaf
        for path, leaf in jax.tree.leaves_with_path(state)
    }


def _filled(state: State, arrays: dict[str, Any]) -> State:
    leaves, structure = jax.tree.flatten(state)
    return jax.tree.unflatten(
        structure,
        [
            jax.random.wrap_key_data(arrays[name]) if _is_key(old) else arrays[name]
            for name, old in zip(_arrays(state), leaves, strict=True)
        ],
    )


def _is_key(leaf: Any) -> bool:
    return bool(jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key))
