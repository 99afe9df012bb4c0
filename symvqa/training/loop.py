"""The one training loop."""

from __future__ import annotations

import math
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx
from tqdm import tqdm

from symvqa.datasets.inputs.prefetch import cores, prefetched
from symvqa.language.errors import InputError
from symvqa.training import checkpoints, records
from symvqa.training.devices import Devices, from_leader, leads
from symvqa.training.settings import Settings
from symvqa.training.step import State, stepping
from symvqa.training.task import Metrics, Task


class Diverged(InputError):
    """The loss or the weights stopped being finite."""


def fit(task: Task[Any], settings: Settings, out: Path, *, progress: bool = False) -> dict[str, Any]:
    """Train from the folder's last checkpoint, or from the start, and give the last line of the metrics.

    Of several processes only the first validates and uses the folder. The others give an empty line.
    """
    (graph, state, advance), devices = stepping(task, settings), Devices(settings)
    prepares = type(task).prepare is not Task.prepare
    first, arrays, log = _begun(task, settings, out, state)
    saved, state, recent = first, checkpoints.filled(state, devices.copied(arrays)), list[Metrics]()

    def model(state: State) -> Any:
        return nnx.merge(graph, state.weights, state.others, copy=True)

    began = time.monotonic() - (log.rows[-1]["seconds"] if log and log.rows else 0)
    batches = prefetched(
        task.batch if prepares else lambda step: devices.divided(task.batch(step)),
        range(first, settings.steps),
        settings.workers or cores(),
    )
    hidden = None if progress and log else True  # With None, tqdm draws only on a terminal.
    with (
        closing(batches),
        tqdm(total=settings.steps, initial=first, unit="step", disable=hidden) as bar,
    ):
        for step, drawn in enumerate(batches, first + 1):
            # Devices have to get their work in one order, so no other thread gives them any.
            batch = devices.divided(task.prepare(model(state), drawn)) if prepares else drawn
            batch = task.augment(batch, step - 1)
            state, metrics = advance(state, batch, settings.seed, step)
            # Waiting for the step before this one keeps the device busy, and the queue short.
            jax.block_until_ready(recent[-1:])
            recent.append(metrics)
            bar.update()
            due = step % settings.checkpoint_every == 0 or step == settings.steps
            if not due and step % settings.log_every:
                continue
            row: dict[str, Any] = {"step": step, "train": _means(recent, step, saved)}
            bar.set_postfix(loss=row["train"]["loss"], refresh=False)
            recent = []
            if due:
                # A step's loss is that of the weights before it, so these have not been tried yet.
                _means([advance(state, batch, settings.seed, step)[1]], step, saved)
                local = jax.tree.map(lambda array: array.addressable_data(0), state)
                row["validation"] = task.validate(model(local)) if log else {}
            if log:
                with _writing(out, saved):
                    log.add(row | {"seconds": round(time.monotonic() - began, 1)})
                    if due:
                        # The checkpoint comes last: if it exists, so does all else of its step.
                        task.save(model(local), out)
                        log.plot()
                        checkpoints.save(out, step, checkpoints.arrays_of(local))
            if due:
                saved = int(from_leader(step))
    return log.rows[-1] if log and log.rows else {}


def _begun(
    task: Task[Any], settings: Settings, out: Path, state: State
) -> tuple[int, checkpoints.Arrays, records.Log | None]:
    """The step to go on from. The first process also gets that step's arrays, and the log."""
    if jax.process_count() > 1:
        mark = np.uint32(zlib.crc32(f"{records.essence(settings)} {task.summary()}".encode()))
        if from_leader(mark) != mark:
            raise InputError(f"process {jax.process_index()} has another config or other data than process 0")
    step, arrays, log = 0, checkpoints.arrays_of(state), None
    if leads():
        with _writing(out, None):
            records.prepare_folder(out, settings)
            step, arrays = checkpoints.latest(out, arrays)
            log = records.Log(out, step)
    return int(from_leader(step)), arrays, log


@contextmanager
def _writing(out: Path, saved: int | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kept = f"The checkpoint of step {saved} is kept" if saved else "Nothing that was saved is lost"
        raise InputError(
            f"cannot write {error.filename or out}: {error.strerror or error}. "
            f"{kept}; once that is mended, go on with --resume"
        ) from error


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
