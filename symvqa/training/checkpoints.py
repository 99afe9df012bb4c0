"""A run's last two Orbax checkpoints. They hold host arrays, so any devices can go on from them."""

from __future__ import annotations

import errno
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from orbax.checkpoint import v1 as orbax

from symvqa.language.errors import InputError
from symvqa.training.records import CHECKPOINTS
from symvqa.training.step import State

Arrays = dict[str, Any]

_OPTIONAL = ":inspector:"
"""The part of a perception model that checkpoints of version 0.1 lack. It starts from its first values."""


def arrays_of(state: State) -> Arrays:
    """By path, so that a checkpoint does not depend on the classes of Flax or Optax."""
    return {
        jax.tree_util.keystr(path, simple=True, separator=":"): np.asarray(
            jax.random.key_data(leaf) if _is_key(leaf) else leaf
        )
        for path, leaf in jax.tree.leaves_with_path(state)
    }


def filled(state: State, arrays: Arrays) -> State:
    def leaf(path: Any, old: Any) -> Any:
        array = arrays[jax.tree_util.keystr(path, simple=True, separator=":")]
        return jax.random.wrap_key_data(array, impl=jax.random.key_impl(old)) if _is_key(old) else array

    return jax.tree.map_with_path(leaf, state)


def latest(out: Path, first: Arrays) -> tuple[int, Arrays]:
    """The last checkpoint's step and arrays, or else 0 and the `first` ones."""
    with _opened(out) as checkpoints:
        if not checkpoints.latest:
            return 0, first
        step = checkpoints.latest.step
        try:
            saved = checkpoints.metadata(step).metadata
            wanted = {name: array for name, array in first.items() if name in saved or _OPTIONAL not in name}
            return step, first | checkpoints.load(step, wanted)
        except Exception as error:
            raise InputError(
                f"{out / CHECKPOINTS / str(step)} is damaged, or does not fit this model "
                f"({type(error).__name__}); remove it to go on from the checkpoint before"
            ) from error


def save(out: Path, step: int, arrays: Arrays) -> None:
    """The checkpoint gets its name only once it is whole, and an older one goes only after that."""
    try:
        with _one_error(out), _opened(out) as checkpoints:
            checkpoints.save(step, arrays, force=True)
    except (OSError, ValueError) as error:
        # TensorStore reports the system's errors as text.
        for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            if os.strerror(code) in str(error):
                raise OSError(code, os.strerror(code), str(out / CHECKPOINTS)) from error
        raise


@contextmanager
def _one_error(out: Path) -> Iterator[None]:
    """Hides the echoes of a failed save, whose first error is raised.

    Orbax's threads log that error. Then it closes its event loop on the writes of the other arrays, and each
    reports its own failure, or the closed loop, at some later time. So after a failure those two stay hidden.
    """
    folder, report = str((out / CHECKPOINTS).resolve()), sys.unraisablehook

    def has_no_traceback(record: logging.LogRecord) -> bool:
        return not record.exc_info

    def is_of_other_work(record: logging.LogRecord) -> bool:
        return not record.exc_info or folder not in str(record.exc_info[1])

    def report_others(error: sys.UnraisableHookArgs) -> None:
        if (error.exc_type, str(error.exc_value)) != (RuntimeError, "Event loop is closed"):
            report(error)

    logging.getLogger("absl").addFilter(has_no_traceback)
    logging.getLogger("asyncio").addFilter(is_of_other_work)
    sys.unraisablehook = report_others
    try:
        yield
    finally:
        logging.getLogger("absl").removeFilter(has_no_traceback)
    logging.getLogger("asyncio").removeFilter(is_of_other_work)
    sys.unraisablehook = report


def _opened(out: Path) -> Any:
    context = orbax.Context()
    if jax.process_count() > 1:
        context.multiprocessing.active_processes = {0}
    return orbax.training.Checkpointer(
        (out / CHECKPOINTS).resolve(),
        context=context,
        preservation_policy=orbax.training.preservation_policies.LatestN(2),
        cleanup_tmp_directories=True,
    )


def _is_key(leaf: Any) -> bool:
    return bool(jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key))
